//! What a guest may do with a running turn.

use std::time::Duration;

use escrow_sandbox::Status;
use escrow_stage::Stage;
use escrow_store::{ConversationId, TurnId};
use tokio_util::sync::CancellationToken;

use super::MAX_CHECKS;
use crate::event::Event;
use crate::open_turn::Launch;
use crate::options::Mode;
use crate::outcome::{Pending, Sql};
use crate::policy::{Effect, Permit, Taint, TaintSource};
use crate::project::OpenProject;
use crate::tools::{Capture, Failure};
use crate::turn::Turn;

/// A running turn.
#[derive(Clone, Copy)]
pub struct TurnHandle<'a>(pub(super) &'a Turn);

/// A call that policy has allowed.
pub struct ToolRun<'a> {
    /// Its turn.
    pub turn: TurnHandle<'a>,
    /// Its id, as front ends know it.
    pub id: &'a str,
    /// The proof that its effects were allowed.
    pub permit: Permit,
}

/// A confined command that has ended.
#[derive(Debug)]
pub struct Finished {
    /// How it ended.
    pub status: Status,
    /// What it printed, redacted and bounded, and where the sandbox stood in its way.
    pub output: String,
}

impl<'a> TurnHandle<'a> {
    /// Its id.
    pub fn id(self) -> TurnId {
        self.0.open_turn.id
    }

    /// Its conversation.
    pub fn conversation(self) -> Option<ConversationId> {
        self.0.open_turn.session.id()
    }

    /// Its project.
    pub fn project(self) -> &'a OpenProject {
        &self.0.open_turn.project
    }

    /// The project as this turn sees it. Write to it only in a call that declared [`Effect::StagedWrite`].
    pub fn stage(self) -> &'a Stage {
        &self.0.open_turn.stage
    }

    /// What it may do.
    pub fn mode(self) -> Mode {
        self.0.mode
    }

    /// Whether the model writes action tags, and so is offered no tool.
    pub fn acts_by_tags(self) -> bool {
        self.0.model.acts_by_tags
    }

    /// Whether a person is there to answer.
    pub fn is_attended(self) -> bool {
        self.0.open_turn.channel.is_attended()
    }

    /// Whether it will be held, however it goes on.
    pub fn will_wait(self) -> bool {
        self.0.open_turn.will_wait()
    }

    /// Fires when the turn is interrupted.
    pub fn stop(self) -> &'a CancellationToken {
        self.0.open_turn.channel.stop()
    }

    /// The untrusted sources that its conversation has read.
    pub fn sources(self) -> Taint {
        self.0.open_turn.session.state().taint.clone()
    }

    /// Notes that text from `source` is about to reach the model.
    pub fn taint(self, source: TaintSource) {
        self.0.open_turn.taint(source);
    }

    /// Tells the user something.
    pub fn warn(self, message: &str) {
        self.0.open_turn.channel.warn(self.redact(message));
    }

    /// `text` without any known secret.
    pub fn redact(self, text: &str) -> String {
        self.0.open_turn.session.redact(text)
    }

    /// Has the redactor remove `value` from now on.
    pub fn learn_secret(self, value: String) {
        self.0.open_turn.session.learn_secrets([value]);
    }

    /// Whether the user's configuration sets this tool to never.
    pub fn bans(self, tool: &str) -> bool {
        self.0.open_turn.authority.bans(tool)
    }

    /// Has the turn committed whenever it lands, is undone or is redone.
    pub fn always_commit(self) {
        self.0.open_turn.always_commit();
    }

    /// Adds an effect that is due at or after landing.
    pub fn queue(self, pending: Pending) {
        self.0.open_turn.queue(pending);
    }

    /// Its SQL that waits for the landing. It fails while nobody knows whether that has committed.
    pub fn pending_sql(self) -> Result<Vec<Sql>, Failure> {
        let details = self.0.open_turn.details();
        let waiting = details.pending_sql();
        if details.committing.is_some() && !waiting.is_empty() {
            return Err(Failure("It is not known yet whether this turn's earlier SQL has committed, so nothing was run. The user must apply or discard the turn first.".into()));
        }
        Ok(waiting)
    }

    /// The effects of running `command` confined, with whatever access it gets without a question.
    pub fn command_effects(self, tool: &str, command: &str) -> Result<Vec<Effect>, Failure> {
        let mut effects = vec![Effect::Command { command: command.to_owned() }];
        effects.extend(self.0.open_turn.authority.standing_access(tool, command)?);
        Ok(effects)
    }

    /// Takes effects through policy outside a call, asking where it must.
    pub async fn authorize(self, tool: &str, effects: Vec<Effect>) -> Result<Permit, Failure> {
        Ok(self.0.open_turn.authority.authorize(tool, effects, ()).await?.into_parts().1)
    }
}

impl ToolRun<'_> {
    /// Shows the user live output of this call.
    pub fn show(&self, text: &str) {
        let (id, text) = (self.id.to_owned(), self.turn.redact(text));
        self.turn.0.open_turn.channel.emit(Event::ToolOutput { id, text });
    }

    /// Runs a shell script confined, on the stage, with the access that the permit names.
    pub async fn shell(&self, script: &str, timeout: Duration) -> Result<Finished, Failure> {
        let open_turn = &self.turn.0.open_turn;
        let mut capture = Capture::new(open_turn, self.id, self.turn.0.result_bytes());
        let launch = Launch::shell(script, Some(timeout));
        let ran = open_turn
            .run_command(launch, &self.permit, |stream, bytes| capture.push(stream, bytes))
            .await?;
        Ok(Finished { status: ran.status, output: capture.finish() + &ran.notes.join("\n") })
    }
}

impl Turn {
    /// Lets each extension send its guest in.
    pub(crate) fn with_guests(mut self) -> Self {
        let extensions = self.open_turn.project.engine().extensions();
        self.guests = extensions.iter().filter_map(|it| it.join(TurnHandle(&self))).collect();
        self
    }

    pub(crate) fn guest_instructions(&self) -> String {
        let texts = self.guests.iter().map(|guest| guest.instructions(TurnHandle(self)));
        texts.filter(|text| !text.is_empty()).map(|text| format!("\n\n{text}")).collect()
    }

    pub(crate) async fn guest_briefings(&self) -> String {
        let mut text = String::new();
        for guest in &self.guests {
            if let Some(briefing) = guest.briefing(TurnHandle(self)).await {
                let briefing = self.open_turn.session.redact(&briefing);
                text.extend(["\n\n", escrow_text::truncate(&briefing, self.result_bytes())]);
            }
        }
        text
    }

    /// What the guests find wrong with the finished work, if the model is to hear of it.
    pub(crate) async fn objection(&self, sent_back: &mut u32) -> Option<String> {
        if self.mode != Mode::Build || self.open_turn.channel.is_interrupted() {
            return None;
        }
        for guest in &self.guests {
            let Some(text) = guest.check(TurnHandle(self)).await else { continue };
            let first = text.lines().next().unwrap_or_default();
            if *sent_back == MAX_CHECKS {
                TurnHandle(self).warn(first);
                continue;
            }
            *sent_back += 1;
            TurnHandle(self).warn(&format!("{first} The model was asked to put that right."));
            return Some(escrow_text::truncate(&text, self.result_bytes()).to_owned());
        }
        None
    }
}
