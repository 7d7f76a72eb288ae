//! Takes each call through policy to its tool, and its result back.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};

use escrow_model::{SafeCall, ToolResult};
use escrow_store::{Actor, AuditRecord, ContentHash};
use futures_util::StreamExt;
use serde_json::Value;

use super::{Thread, Turn};
use crate::event::{self, Event, ToolKind};
use crate::jobs::Changed;
use crate::open_turn::Held;
use crate::outcome::{Cause, Pending, Reason};
use crate::policy::Refusal;
use crate::tools::{self, Action, Call, Failure, Output, Reach};
use crate::transcript::redact_value;

const SIDE_BY_SIDE: usize = 8;
const MAX_REPEATS: u32 = 4;
/// What a result keeps when those before it have used up the step's room.
const LEAST_RESULT_BYTES: usize = 600;

/// Where an action tag came from. Without one of these proofs it cannot run.
#[allow(dead_code, reason = "the fields are proofs, never read")]
pub(super) enum Origin<'a> {
    /// A response that the gate passed.
    Safe(&'a escrow_model::SafeResponse),
    /// An unsafe response, in a turn that can no longer land by itself.
    Kept(&'a Held),
}

/// A call that has been understood, or found wanting.
pub(super) struct Parsed<'a> {
    id: &'a str,
    name: &'a str,
    arguments: &'a Value,
    action: Result<Box<dyn Action>, Failure>,
    is_tag: bool,
    withheld: bool,
}

impl<'a> Parsed<'a> {
    pub(super) fn tag(
        origin: &Origin<'_>,
        id: &'a str,
        name: &'a str,
        arguments: &'a Value,
        action: Result<Box<dyn Action>, Failure>,
    ) -> Self {
        Self {
            id,
            name,
            arguments,
            action,
            is_tag: true,
            withheld: matches!(origin, Origin::Kept(_)),
        }
    }

    fn only_looks(&self) -> bool {
        self.action
            .as_ref()
            .is_ok_and(|action| action.reach() == Reach::Looks || action.kind() == ToolKind::Search)
    }
}

impl Turn {
    /// Runs the calls in order. Neighbours that only look run side by side.
    pub(super) async fn run_calls(
        &self,
        thread: &Thread<'_>,
        calls: &[SafeCall],
    ) -> Vec<ToolResult> {
        let mut parsed = Vec::new();
        for call in calls {
            let action = tools::parse(self, thread.reach(), &call.name, &call.arguments);
            parsed.push(Parsed {
                id: &call.id,
                name: &call.name,
                arguments: &call.arguments,
                action,
                is_tag: false,
                withheld: false,
            });
        }
        let mut results = Vec::with_capacity(calls.len());
        // Compaction keeps the last step whole, so its results together must leave room in the window.
        let room = usize::try_from(self.model.window * 2).unwrap_or(usize::MAX);
        let room = AtomicUsize::new(room.max(2 * self.result_bytes()));
        let mut parsed = parsed.into_iter().peekable();
        while let Some(first) = parsed.next() {
            let together = first.only_looks();
            let mut group = vec![self.perform(thread, first, &room)];
            while let Some(next) = parsed.next_if(|next| together && next.only_looks()) {
                group.push(self.perform(thread, next, &room));
            }
            // Results are told in the order of their calls, whichever ends first.
            let mut ended = futures_util::stream::iter(group).buffered(SIDE_BY_SIDE);
            while let Some((result, event)) = ended.next().await {
                thread.emit(event);
                results.push(result);
            }
        }
        results
    }

    pub(super) async fn run_call(&self, thread: &Thread<'_>, call: Parsed<'_>) -> ToolResult {
        let (result, event) = self.perform(thread, call, &AtomicUsize::new(usize::MAX)).await;
        thread.emit(event);
        result
    }

    /// A call's result for the model, and the event that tells of it.
    async fn perform(
        &self,
        thread: &Thread<'_>,
        call: Parsed<'_>,
        room: &AtomicUsize,
    ) -> (ToolResult, Event) {
        let (id, name, withheld) = (call.id.to_owned(), call.name.to_owned(), call.withheld);
        let session = &self.open_turn.session;
        let (kind, subject) =
            call.action.as_ref().map_or((ToolKind::Other, String::new()), |action| {
                (action.kind(), session.redact(&action.subject()))
            });
        let mut arguments = call.arguments.clone();
        redact_value(&mut arguments, &session.redactor());
        let record =
            AuditRecord::new("tool_call", self.actor()).hashing("arguments", arguments.to_string());
        self.open_turn
            .recorder
            .audit(AuditRecord { detail: format!("{name} {subject}"), ..record });
        thread.emit(Event::ToolCall(event::ToolCall {
            id: id.clone(),
            name: name.clone(),
            arguments,
            kind,
            subject,
            withheld,
        }));

        let mut approver = None;
        let output = self.permit_and_run(thread.reach(), call, &mut approver).await;
        let output =
            output.unwrap_or_else(|failure| Output { failed: true, ..Output::text(failure.0) });
        let mut text = within(room, bounded(&session.redact(&output.text), self.result_bytes()));
        if thread.is_main() && !thread.acts_by_tags() {
            text.push_str(&self.guidance.nested_rules(&self.open_turn, &output.touched).await);
        }
        let ok = !output.failed;
        self.record_result(&name, ok, &text, approver);
        let event = Event::ToolResult(event::ToolResult {
            id: id.clone(),
            ok,
            output: text.clone(),
            edits: output.edits,
            withheld,
        });
        (ToolResult { id, name, ok, text, images: output.images }, event)
    }

    /// A script's call, under the same policy and record as the model's. Its result is whole and unredacted.
    pub(crate) async fn run_nested(
        &self,
        id: &str,
        name: &str,
        arguments: &Value,
        action: Result<Box<dyn Action>, Failure>,
    ) -> Result<Output, Failure> {
        let subject = action.as_ref().map(|action| action.subject()).unwrap_or_default();
        let detail = self
            .open_turn
            .session
            .redact(&format!("{} {subject}", escrow_text::truncate(name, 64)));
        self.open_turn
            .channel
            .emit(Event::ToolOutput { id: id.to_owned(), text: format!("{detail}\n") });
        let record = AuditRecord::new("tool_call", Actor::Tool("run_script".into()));
        let shown = self.open_turn.session.redact(&arguments.to_string());
        self.open_turn.recorder.audit(AuditRecord { detail, ..record.hashing("arguments", shown) });

        let call = Parsed { id, name, arguments, action, is_tag: false, withheld: false };
        let mut approver = None;
        let output = self.permit_and_run(Reach::of(self.mode), call, &mut approver).await;
        let (ok, text) = match &output {
            Ok(output) => (!output.failed, &output.text),
            Err(failure) => (false, &failure.0),
        };
        self.record_result(name, ok, text, approver);
        output
    }

    fn record_result(
        &self,
        name: &str,
        ok: bool,
        text: &str,
        approver: Option<escrow_store::Approver>,
    ) {
        let name = escrow_text::truncate(name, 64);
        let actor = match name.strip_prefix("mcp__").and_then(|rest| rest.split_once("__")) {
            Some((server, _)) => Actor::Server(server.to_owned()),
            None => Actor::Tool(name.to_owned()),
        };
        let record = AuditRecord::new("tool_result", actor).hashing("output", text);
        self.open_turn.recorder.audit(AuditRecord {
            approver,
            detail: if ok { "ok" } else { "failed" }.into(),
            ..record
        });
    }

    async fn permit_and_run(
        &self,
        reach: Reach,
        call: Parsed<'_>,
        approver: &mut Option<escrow_store::Approver>,
    ) -> Result<Output, Failure> {
        let action = call.action?;
        // An interrupted response's complete tags are still staged, so that none of it is lost.
        if self.open_turn.channel.is_interrupted() && !call.withheld {
            return Err(Failure("Not run: the turn was stopped.".into()));
        }
        if self.open_turn.is_handing_off() {
            return Err(Failure(
                "Not run: an unconfined command comes first. Call again once you have its result."
                    .into(),
            ));
        }
        if action.reach() > reach {
            let who = if reach == Reach::Looks {
                "a helper only reads".to_owned()
            } else {
                format!("{} mode changes nothing", self.mode)
            };
            self.open_turn.recorder.audit(AuditRecord {
                detail: who.clone(),
                ..AuditRecord::new("denial", Actor::Tool(call.name.to_owned()))
            });
            return Err(Refusal::Denied(who).into());
        }
        let mut effects = action.effects(self).await?;
        if self.open_turn.authority.asks_about(call.name) {
            effects = effects
                .into_iter()
                .map(|effect| effect.spelt_out(call.name, call.arguments))
                .collect();
        }
        // A native call that is due at once is refused, and the model can do without. A tag has no such second step.
        let deferred = action
            .deferred(&effects)
            .filter(|pending| call.is_tag || matches!(pending, Pending::Unconfined { .. }));
        let deferred =
            deferred.filter(|_| self.open_turn.authority.could_allow(call.name, &effects));
        match deferred {
            Some(pending @ Pending::Unconfined { .. }) if self.open_turn.will_wait() => {
                return self.defer(pending);
            }
            Some(pending) if call.withheld => {
                return action.on_deferred(self).and_then(|()| self.defer(pending));
            }
            _ => {}
        }
        let ((), permit) =
            match (self.open_turn.authority.authorize(call.name, effects, ()).await, deferred) {
                (Err(Refusal::Unattended { .. }), Some(pending)) => {
                    return action.on_deferred(self).and_then(|()| self.defer(pending));
                }
                (permitted, _) => permitted?.into_parts(),
            };
        *approver = Some(permit.approver());
        self.run_beside_jobs(action, Call { turn: self, id: call.id, permit }).await
    }

    /// Background jobs see each change as soon as it is staged, and the model hears of those that end.
    async fn run_beside_jobs(
        &self,
        action: Box<dyn Action>,
        call: Call<'_>,
    ) -> Result<Output, Failure> {
        let jobs = &self.open_turn.session.jobs;
        if action.reach() != Reach::Changes || !jobs.exist() {
            return action.run(call).await;
        }
        let edits = matches!(action.kind(), ToolKind::Edit | ToolKind::Delete | ToolKind::Move);
        self.open_turn.sync_jobs(Changed::Nothing).await;
        let mut output = action.run(call).await;
        self.open_turn.sync_jobs(if edits { Changed::Sources } else { Changed::Anything }).await;
        let (Ok(Output { text, .. }) | Err(Failure(text))) = &mut output;
        text.push_str(&jobs.news());
        output
    }

    fn defer(&self, pending: Pending) -> Result<Output, Failure> {
        self.open_turn.hold(Cause::new(
            Reason::NeedsApproval,
            "Something that it asked for needs your approval.",
        ));
        self.open_turn.queue(pending);
        Err(Failure(DEFERRED.into()))
    }
}

/// The result of a call that waits with the turn.
pub(super) const DEFERRED: &str = "Not run: this needs the user's approval, so it waits with the turn for their review. Go on without it.";

/// The last guard: each tool pages its own output, with room left for its footer.
fn bounded(text: &str, limit: usize) -> String {
    let kept = escrow_text::truncate(text, limit + limit / 4);
    if kept.len() == text.len() {
        text.to_owned()
    } else {
        format!(
            "{kept}\n[{} more bytes were left out. Ask for less at a time.]",
            text.len() - kept.len()
        )
    }
}

/// Takes a result out of the room that its step has left, keeping only its ends if it does not fit.
fn within(room: &AtomicUsize, text: String) -> String {
    let left = room.load(Ordering::Relaxed);
    room.store(left.saturating_sub(text.len()), Ordering::Relaxed);
    let limit = left.max(LEAST_RESULT_BYTES);
    if text.len() <= limit {
        return text;
    }
    let mut ends = escrow_text::HeadTail::new(limit / 2, limit / 2);
    ends.push(&text);
    ends.text()
        + "\n[Cut, because this step's results are too large together. Make fewer such calls at a time.]"
}

/// Notices a model that keeps making a call which keeps failing, with nothing changed in between.
#[derive(Default)]
pub(super) struct Repeats {
    failures: HashMap<ContentHash, u32>,
    stuck_on: Option<String>,
}

impl Repeats {
    pub(super) fn watch(
        &mut self,
        calls: &[SafeCall],
        mut results: Vec<ToolResult>,
    ) -> Vec<ToolResult> {
        let mut counted = Vec::new();
        for (call, result) in calls.iter().zip(&mut results) {
            if result.ok {
                if tools::may_change(&call.name) {
                    self.failures.clear();
                }
                continue;
            }
            let key = ContentHash::of(format!("{} {}", call.name, call.arguments));
            if counted.contains(&key) {
                continue;
            }
            counted.push(key);
            let count = self.failures.entry(key).or_default();
            *count += 1;
            if *count == MAX_REPEATS - 1 {
                result.text.push_str("\n[This same call has failed again. One more time ends the turn: try something else.]");
            } else if *count >= MAX_REPEATS {
                self.stuck_on = Some(escrow_text::truncate(&call.name, 64).to_owned());
            }
        }
        results
    }

    pub(super) fn check(&self) -> Result<(), Cause> {
        let stuck = |name: &String| {
            Cause::new(
                Reason::Budget,
                format!("The model made the same failing {name} call {MAX_REPEATS} times."),
            )
        };
        self.stuck_on.as_ref().map(stuck).map_or(Ok(()), Err)
    }
}
