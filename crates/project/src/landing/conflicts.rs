//! A turn's conflicts with the user's edits: showing them, and having the model merge them.

use escrow_events::{Cause, Reason};
use escrow_stage::{Conflicts, FileConflict};

use crate::editor::buffers;
use crate::open_turn::OpenTurn;

const NAMED: usize = 30;

/// Puts both sides of each conflict on the stage, and returns what the model must be told.
pub async fn offer_conflicts(open_turn: &OpenTurn) -> escrow_stage::Result<Option<String>> {
    let buffers = buffers(&open_turn.stage, &open_turn.channel).await?;
    let Conflicts { files } = open_turn.stage.mark_conflicts(open_turn.trust(), &buffers)?;
    let in_git = open_turn.stage.git_conflicts()?;
    if files.is_empty() && in_git.is_empty() {
        return Ok(None);
    }
    let describe = |file: &FileConflict| match file.places.iter().any(|place| place.line.is_some())
    {
        true => format!(
            "- {}: it now has both versions between conflict markers. Read it, merge them, and remove the markers.",
            file.path
        ),
        false => format!(
            "- {} {}. Your version is on the stage. If the user moved it, delete yours and repeat your change there; otherwise say what you advise, and the user will choose.",
            file.path, file.reason
        ),
    };
    let mut lines: Vec<_> = files.iter().take(NAMED).map(describe).collect();
    lines
        .extend((files.len() > NAMED).then(|| format!("- and {} more files", files.len() - NAMED)));
    if !in_git.is_empty() {
        lines.push(format!(
            "- In git, {}. Finish or abort an operation of your own. The files of the user's new commits show as changed here. To build on those commits, commit just those files, and then run `git rebase --autostash ID`, which drops that commit.",
            in_git.join("; ")
        ));
    }
    Ok(Some(format!(
        "The user's own edits conflict with your staged changes, which cannot land until that is settled:\n{}",
        lines.join("\n")
    )))
}

/// After a follow-up, the words of a conflict that held the turn may no longer be true.
pub(super) async fn restate_conflict(open_turn: &OpenTurn) {
    if !std::mem::take(&mut open_turn.details().conflicts_offered) {
        return;
    }
    let Ok(buffers) = buffers(&open_turn.stage, &open_turn.channel).await else { return };
    let Ok(Conflicts { files }) = open_turn.stage.conflicts(open_turn.trust(), &buffers) else {
        return;
    };
    let left: Vec<_> =
        files.iter().take(NAMED).map(|it| format!("{} {}", it.path, it.reason)).collect();
    let message = match left.is_empty() {
        true => "its conflicts are merged, and it waits for you to apply it".into(),
        false => format!("nothing was changed, because {}", left.join("; ")),
    };
    if let Some(cause) =
        open_turn.details().cause.as_mut().filter(|it| it.reason == Reason::Conflict)
    {
        *cause = Cause::new(Reason::Conflict, message);
    }
}
