//! The commit that follows a landing.

use escrow_events::Pending;
use escrow_git::{Direction, Inseparable};

use crate::commits::commit_turn;
use crate::open_turn::OpenTurn;

/// Commits what has landed, in an app of the builder, or for a turn that an earlier release held with a commit.
pub(super) fn commit_landed(open_turn: &OpenTurn) {
    let (asked, always) = {
        let mut details = open_turn.details();
        let is_commit = |pending: &mut Pending| matches!(pending, Pending::Commit { .. });
        let asked = details.pending.extract_if(.., is_commit).last();
        (asked, details.always_commits)
    };
    let on_disk = open_turn.project.files().state_of(&open_turn.id.to_string());
    if !matches!(on_disk, Ok(escrow_stage::StageState::Landed)) {
        if asked.is_some() {
            open_turn.channel.warn("Nothing was committed: the turn changed nothing.");
        }
        return;
    }
    if asked.is_none() && !always {
        return;
    }
    // The trailer must cover the landing.
    let turn = match open_turn
        .recorder
        .commit()
        .and_then(|()| open_turn.project.store().turn(open_turn.id))
    {
        Ok(turn) => turn,
        Err(error) => {
            return open_turn
                .channel
                .warn(format!("The changes are in the project, but were not committed: {error}"));
        }
    };
    let message = match &asked {
        Some(Pending::Commit { message }) => message,
        _ => &turn.summary,
    };
    let inseparable = if always { Inseparable::CommitWhole } else { Inseparable::LeaveOut };
    let commit = commit_turn(
        &open_turn.project,
        &turn,
        message,
        Direction::Forward,
        inseparable,
        None,
        &open_turn.channel,
    );
    if commit.is_some() {
        // The branch has moved past where the turn left it, so its undo is a new commit too.
        if let Err(error) = open_turn.project.files().keep_landed_git(&open_turn.id.to_string()) {
            open_turn.channel.warn(format!("The turn may not be undoable: {error}."));
        }
        open_turn.details().commit = commit;
    }
}
