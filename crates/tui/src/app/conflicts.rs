//! A held turn's conflicts: saying what the ways out are, and having the model merge them.

use escrow_agent::TurnId;
use escrow_agent::{Channel, Mode, OpenProject};

use super::App;
use crate::composer::Draft;

const MERGE_PROMPT: &str = "Merge the conflicts.";

impl App {
    /// A turn can be held for a conflict that is settled by now, so the stage is asked.
    pub(super) fn tell_ways_out(&mut self, turn: TurnId) {
        let find = async move |project: OpenProject| {
            project.review().conflicts(turn, &Channel::unattended(drop)).await
        };
        self.look(find, |app, found| app.chat.ways_out(found.map_or(0, |it| it.places())));
    }

    pub(super) fn merge_command(&mut self, advice: &str) {
        if !self.is_free() {
            return;
        }
        match self.status.held {
            Some(turn) => self.merge(turn, advice),
            None => self
                .chat
                .note("No turn of this conversation is held, so there is nothing to merge."),
        }
    }

    /// The engine shows the model both sides with any prompt that follows a held turn.
    pub(super) fn merge(&mut self, turn: TurnId, advice: &str) {
        if self.status.held != Some(turn) {
            return self.chat.note("That turn is another conversation's. /resume it, then /merge.");
        } else if self.options.mode != Mode::Build {
            return self.chat.note("Merging changes files, so it needs /mode build.");
        }
        let text = format!("{MERGE_PROMPT} {advice}").trim_end().to_owned();
        let project = self.project.clone();
        let find = async move |channel| project.review().conflicts(turn, &channel).await;
        self.work("Comparing", find, |app, conflicts| match app.or_report(conflicts) {
            Some(conflicts) if conflicts.files.is_empty() => {
                app.chat.note("The held turn has no conflict. /apply lands it.");
            }
            Some(_) => app.queue.push_front(Draft { text, attachments: Vec::new() }),
            None => {}
        });
    }
}
