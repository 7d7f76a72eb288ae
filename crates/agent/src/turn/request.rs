//! One step's request: tried until the gate passes a response, keeps one, or the tries are spent.

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use escrow_model::{Message, Request, Retry, SafeResponse, Verdict, Withheld};
use escrow_store::{Actor, AuditRecord, Durability};

use super::tags::TagRun;
use super::viewer::Viewer;
use super::{Thread, Turn};
use crate::event::Event;
use crate::media::ImageSpool;
use crate::outcome::{Cause, Reason};
use crate::transcript::{Entry, tokens_in};
use crate::usage::Spent;

const FIRST_WAIT: Duration = Duration::from_millis(400);
const LONGEST_BACK_OFF: Duration = Duration::from_secs(15);
/// A server that asks for a longer wait than this ends the turn instead.
const LONGEST_WAIT: Duration = Duration::from_secs(120);
const SHORTER: &str = "Your last response was cut off at the output limit and dropped whole: none of its calls ran. \
    Do the same work in smaller pieces, such as one file or one edit a response.";

/// A response that the turn goes on with.
pub(super) enum Response {
    Safe(SafeResponse),
    /// Unsafe, but it holds action tags.
    Kept(Withheld),
}

impl Turn {
    /// On success the response is stored, before anything in it runs.
    pub(super) async fn request(
        &self,
        thread: &mut Thread<'_>,
        tags: &TagRun,
    ) -> Result<Response, Cause> {
        self.meter.add(Spent { steps: 1, ..Spent::default() });
        let (mut tries, mut compacted, mut told_shorter) = (0, false, false);
        loop {
            let mut spool = ImageSpool::new(self.open_turn.project.data());
            let (verdict, usage) = self.attempt(thread, tags, &mut spool).await?;
            let withheld = match verdict {
                Verdict::Safe(response)
                    if thread.acts_by_tags() && tags.is_open(response.text()) =>
                {
                    Withheld {
                        reason: escrow_model::Reason::Malformed,
                        message: "the response ended in the middle of an action tag".into(),
                        text: response.text().to_owned(),
                        call_names: response.calls().iter().map(|call| call.name.clone()).collect(),
                        usage: response.usage(),
                        retry: Retry::After(None),
                    }
                }
                Verdict::Safe(mut response) => {
                    let entry = self.entry_for(thread, &mut response, spool, usage);
                    thread.push(entry)?;
                    self.recorded(thread, "safe", response.calls().len())?;
                    return Ok(Response::Safe(response));
                }
                Verdict::Unsafe(withheld) => withheld,
            };
            let cause = self.cause_of(&withheld);
            let kept = thread.acts_by_tags() && tags.has_tags(&withheld.text);
            if kept {
                self.open_turn.hold(cause.clone());
            }
            let (model, why, text, calls) = (
                self.model.name.clone(),
                cause.message.clone(),
                withheld.text.clone(),
                withheld.call_names.clone(),
            );
            thread.push(Entry::Withheld {
                model,
                reason: cause.reason,
                why,
                text,
                calls,
                kept,
                usage,
            })?;
            self.recorded(
                thread,
                &format!("unsafe ({}), {}", cause.reason, if kept { "kept" } else { "dropped" }),
                0,
            )?;
            if kept {
                return Ok(Response::Kept(withheld));
            }

            let wait = match withheld.retry {
                Retry::Compact if !compacted && self.shrink(thread).await? => {
                    compacted = true;
                    Duration::ZERO
                }
                Retry::No | Retry::Compact => return Err(cause),
                _ if tries >= self.model.retries => return Err(cause),
                Retry::After(Some(wait)) if wait > LONGEST_WAIT => {
                    let message = format!(
                        "{} The server asks for a wait of {} seconds.",
                        cause.message,
                        wait.as_secs()
                    );
                    return Err(Cause { message, ..cause });
                }
                retry => {
                    tries += 1;
                    if retry == Retry::Shorter && !std::mem::replace(&mut told_shorter, true) {
                        thread.push(Entry::Note { text: SHORTER.into() })?;
                    }
                    wait_before(tries, &retry)
                }
            };
            self.check_stop()?;
            self.meter.check_retry()?;
            let wait_ms = u64::try_from(wait.as_millis()).unwrap_or(u64::MAX);
            thread.emit(Event::Retry {
                reason: cause.reason,
                message: self.open_turn.session.redact(&cause.message),
                wait_ms,
            });
            self.open_turn.channel.stop().run_until_cancelled(tokio::time::sleep(wait)).await;
            self.check_stop()?;
        }
    }

    /// Stages the response's images, so that its entry can refer to them.
    fn entry_for(
        &self,
        thread: &Thread<'_>,
        response: &mut SafeResponse,
        spool: ImageSpool<'_>,
        usage: Spent,
    ) -> Entry {
        let (mut message, images) = (response.message(), response.take_images());
        let mut media = Vec::new();
        if let Message::Assistant { text, .. } = &mut message
            && thread.is_main()
            && !images.is_empty()
        {
            let markers = crate::media::take_markers(text);
            media = self.open_turn.save_media(spool.restore(images), &markers, &self.actor());
        }
        Entry::Response { model: self.model.name.clone(), message, usage, media }
    }

    async fn attempt(
        &self,
        thread: &mut Thread<'_>,
        tags: &TagRun,
        spool: &mut ImageSpool<'_>,
    ) -> Result<(Verdict, Spent), Cause> {
        thread.audit(AuditRecord {
            detail: self.model.client.endpoint().address(),
            ..AuditRecord::new("request", self.actor())
        });
        // The step before is durable before this one begins.
        self.open_turn.recorder.commit()?;
        let tools = thread.tools();
        let cache_key = self.open_turn.session.id().map(|id| id.to_string());
        let request = Request {
            system: &thread.system,
            messages: thread.history.messages(),
            tools: &tools,
            max_output_tokens: self.model.max_output_tokens,
            effort: self.model.effort,
            cache_key: cache_key.as_deref(),
            want_images: self.model.draws && thread.is_main(),
        };
        let mut viewer = Viewer::new(
            thread,
            self.open_turn.session.redactor(),
            thread.acts_by_tags().then(|| tags.parser()),
        );
        let verdict = self
            .model
            .client
            .send_shelving(
                &request,
                self.open_turn.channel.stop(),
                |delta| viewer.push(delta),
                |index, bytes| spool.put(index, bytes),
            )
            .await;
        viewer.finish(matches!(&verdict, Verdict::Safe(response) if response.has_images()));

        let usage = verdict.usage();
        if usage.input_tokens > 0 {
            thread.undercount =
                usage.input_tokens.saturating_sub(thread.tokens() - thread.undercount);
        }
        let sent = || {
            let tools = serde_json::to_vec(&tools).map_or(0, |json| json.len());
            thread.tokens() + tokens_in(tools)
        };
        let spent = self.charge(&verdict, sent);
        Ok((verdict, spent))
    }

    fn recorded(&self, thread: &Thread<'_>, verdict: &str, calls: usize) -> Result<(), Cause> {
        thread.audit(AuditRecord {
            detail: format!("{verdict}; {calls} calls"),
            ..AuditRecord::new("verdict", self.actor())
        });
        // Calls add records of their own, which are synced before anything gets past the stage.
        let durability = if calls > 0 { Durability::Crash } else { Durability::PowerCut };
        self.open_turn.recorder.commit_against(durability)?;
        let (turn, conversation) = (self.meter.spent(), self.meter.total());
        thread.emit(Event::Usage {
            turn,
            conversation,
            context_used: thread.tokens(),
            context_window: self.model.window,
        });
        Ok(())
    }

    /// Counts a response against the budgets. Where a cap needs counts that the server left out, they are
    /// estimated, with `sent` for the request.
    pub(super) fn charge(&self, verdict: &Verdict, sent: impl FnOnce() -> u64) -> Spent {
        let mut usage = verdict.usage();
        let bytes = || match verdict {
            Verdict::Safe(response) => {
                let calls = response.calls().iter().map(|call| call.arguments.to_string().len());
                response.text().len() + calls.sum::<usize>()
            }
            Verdict::Unsafe(withheld) => withheld.text.len(),
        };
        if (usage.input_tokens, usage.output_tokens) == (0, 0)
            && self.meter.needs_counts()
            && let bytes @ 1.. = bytes()
        {
            (usage.input_tokens, usage.output_tokens) = (sent(), tokens_in(bytes));
            if self.meter.is_first_estimate() {
                self.open_turn.channel.warn(
                    "A response came with no token counts, so the caps on tokens and cost go by an estimate.",
                );
            }
        }
        let spent = self.model.price(usage);
        self.meter.add(spent);
        spent
    }

    pub(super) fn cause_of(&self, withheld: &Withheld) -> Cause {
        use escrow_model::Reason as Gate;
        let reason = match withheld.reason {
            Gate::Length => Reason::Length,
            Gate::ContentFilter => Reason::ContentFilter,
            Gate::ProviderError => Reason::ProviderError,
            Gate::Disconnected => Reason::Disconnected,
            Gate::Malformed => Reason::Malformed,
            Gate::UnknownFinish => Reason::UnknownFinish,
            Gate::Aborted => {
                return self
                    .check_stop()
                    .err()
                    .unwrap_or_else(|| Cause::new(Reason::Aborted, &withheld.message));
            }
        };
        Cause::new(reason, sentence(&withheld.message))
    }

    pub(crate) fn actor(&self) -> Actor {
        Actor::Model(self.model.name.clone())
    }
}

fn wait_before(tries: u32, retry: &Retry) -> Duration {
    match retry {
        Retry::After(Some(wait)) => *wait,
        // Jitter keeps the jobs of one CI run from coming back in step.
        Retry::After(None) => {
            let jitter = 0.75 + (RandomState::new().hash_one(tries) % 256) as f64 / 1024.0;
            FIRST_WAIT.saturating_mul(1 << (tries - 1).min(8)).min(LONGEST_BACK_OFF).mul_f64(jitter)
        }
        _ => Duration::ZERO,
    }
}

/// Starts a message with a capital, unless with an address, and ends it with a stop.
pub(crate) fn sentence(message: &str) -> String {
    let mut characters = message.trim().chars();
    // A model's name, an address or a path keeps its case.
    let is_name = message.split_whitespace().next().is_some_and(|word| word.contains('/'));
    let first = if is_name { None } else { characters.next() };
    let mut text: String =
        first.into_iter().flat_map(char::to_uppercase).chain(characters).collect();
    if !text.ends_with(['.', '?', '!']) {
        text.push('.');
    }
    text
}
