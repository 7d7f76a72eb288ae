//! The turn loop. It knows no provider, front end or operating system.

mod calls;
mod compact;
mod confinement;
mod meter;
mod request;
mod tags;
mod thread;
mod viewer;

use std::sync::Arc;

use self::calls::Repeats;
pub(crate) use self::meter::Meter;
use self::request::Response;
use self::tags::TagRun;
pub(crate) use self::thread::Thread;
use crate::guidance::Guidance;
use crate::models::Model;
use crate::open_turn::OpenTurn;
use crate::options::Mode;
use crate::outcome::{Cause, Reason};
use crate::tools::RESULT_BYTES;
use crate::transcript::Entry;

/// One turn of a conversation: its work, and the model that does it.
pub(crate) struct Turn {
    pub(crate) open_turn: OpenTurn,
    pub(crate) model: Arc<Model>,
    pub(crate) meter: Arc<Meter>,
    pub(crate) guidance: Guidance,
    pub(crate) mode: Mode,
    /// Whether the project has other conversations to search.
    pub(crate) has_past: bool,
    pub(crate) guests: Vec<Arc<dyn crate::extension::TurnExtension>>,
}

impl Turn {
    /// Asks the model and runs what it asks for, until it gives a safe final response. Returns that response's text.
    pub(crate) async fn converse(&self, thread: &mut Thread<'_>) -> Result<String, Cause> {
        let mut repeats = Repeats::default();
        let mut tags = TagRun::default();
        let mut sent_back = 0;
        loop {
            thread.take_steering()?;
            self.check_limits()?;
            self.fit_window(thread).await?;

            let response = match self.request(thread, &tags).await? {
                Response::Safe(response) => response,
                Response::Kept(withheld) => {
                    let note = tags.keep(self, thread, withheld).await?;
                    thread.push(Entry::Note { text: note })?;
                    continue;
                }
            };

            if thread.is_main() && !thread.acts_by_tags() {
                tags::warn_of_idle_tags(self, response.text());
            }
            let note =
                if thread.acts_by_tags() { tags.act(self, thread, &response).await } else { None };
            let finished = note.is_none() && response.calls().is_empty();
            if !response.calls().is_empty() {
                let results = self.run_calls(thread, response.calls()).await;
                thread
                    .push(Entry::Results { results: repeats.watch(response.calls(), results) })?;
                repeats.check()?;
            }
            if let Some(text) = note {
                thread.push(Entry::Note { text })?;
            }

            if self.open_turn.is_handing_off() || (finished && !thread.is_steered()) {
                self.check_stop()?;
                tags.check()?;
                if finished && let Some(text) = self.objection(&mut sent_back).await {
                    thread.push(Entry::Note { text })?;
                    continue;
                }
                if finished && self.model.draws && thread.is_main() {
                    self.open_turn.note_missing_image();
                }
                return Ok(response.text().to_owned());
            }
        }
    }

    /// Runs before each request, so that a cap is overrun by one response at most.
    fn check_limits(&self) -> Result<(), Cause> {
        self.check_stop()?;
        self.meter.check()
    }

    fn check_stop(&self) -> Result<(), Cause> {
        if !self.open_turn.channel.is_interrupted() {
            return Ok(());
        }
        self.meter.check_time()?;
        Err(Cause::new(Reason::Aborted, "It was interrupted."))
    }

    /// The most bytes of one tool result: a small window gets smaller pages.
    pub(crate) fn result_bytes(&self) -> usize {
        RESULT_BYTES.min(usize::try_from(self.model.window / 2).unwrap_or(RESULT_BYTES)).max(2048)
    }
}
