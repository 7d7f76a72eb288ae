//! The commit that follows a landing.

use super::OpenTurn;
use crate::git::{Direction, Mixed};
use crate::outcome::Pending;

impl OpenTurn {
    /// Has the turn committed whenever it lands, is undone or is redone.
    pub(crate) fn always_commit(&self) {
        self.amend(|details| details.always_commits = true);
    }

    /// Commits what has landed, if the model or the front end asked for that.
    pub(super) fn commit_landed(&self) {
        let (asked, always) = {
            let mut details = self.details();
            let is_commit = |pending: &mut Pending| matches!(pending, Pending::Commit { .. });
            let asked = details.pending.extract_if(.., is_commit).last();
            (asked, details.always_commits)
        };
        let on_disk = self.project.files().state_of(&self.id.to_string());
        if !matches!(on_disk, Ok(escrow_stage::StageState::Landed)) {
            if asked.is_some() {
                self.channel.warn("Nothing was committed: the turn changed nothing.");
            }
            return;
        }
        if asked.is_none() && !always {
            return;
        }
        // The trailer must cover the landing.
        let turn = match self.recorder.commit().and_then(|()| self.project.store().turn(self.id)) {
            Ok(turn) => turn,
            Err(error) => {
                return self.channel.warn(format!(
                    "The changes are in the project, but were not committed: {error}"
                ));
            }
        };
        let message = match &asked {
            Some(Pending::Commit { message }) => message,
            _ => &turn.summary,
        };
        let mixed = if always { Mixed::CommitWhole } else { Mixed::LeaveOut };
        let commit =
            self.project.commit(&turn, message, Direction::Forward, mixed, None, &self.channel);
        self.details().commit = commit;
    }
}
