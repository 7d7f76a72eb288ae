//! A turn's conflicts with the user's edits: showing them, and having the model merge them.

use escrow_stage::{Buffers, Conflicts, FileConflict, Stage};

use super::OpenTurn;
use crate::channel::Channel;
use crate::outcome::{Cause, Reason};

const NAMED: usize = 30;

/// The editor's text for each source file that `stage` changes, if `channel` has an editor.
pub(crate) async fn buffers(stage: &Stage, channel: &Channel) -> escrow_stage::Result<Buffers> {
    let mut buffers = Buffers::new();
    let Some(editor) = channel.editor().filter(|editor| editor.takes_writes()) else {
        return Ok(buffers);
    };
    for change in stage.changes()?.source() {
        // An editor reads a missing file as an empty one.
        if stage.project().root().join(&change.path).is_file()
            && let Some(Ok(Some(text))) =
                channel.stop().run_until_cancelled(editor.read(&change.path)).await
        {
            buffers.insert(change.path.clone(), text);
        }
    }
    Ok(buffers)
}

impl OpenTurn {
    /// Puts both sides of each conflict on the stage, and returns what the model must be told.
    pub(crate) async fn offer_conflicts(&self) -> escrow_stage::Result<Option<String>> {
        let buffers = buffers(&self.stage, &self.channel).await?;
        let Conflicts { files } = self.stage.mark_conflicts(self.trust(), &buffers)?;
        if files.is_empty() {
            return Ok(None);
        }
        let describe = |file: &FileConflict| match file
            .places
            .iter()
            .any(|place| place.line.is_some())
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
        lines.extend(
            (files.len() > NAMED).then(|| format!("- and {} more files", files.len() - NAMED)),
        );
        Ok(Some(format!(
            "The user's own edits conflict with your staged changes, which cannot land until that is settled:\n{}",
            lines.join("\n")
        )))
    }

    /// After a follow-up, the words of a conflict that held the turn may no longer be true.
    pub(super) async fn restate_conflict(&self) {
        if !std::mem::take(&mut self.details().conflicts_offered) {
            return;
        }
        let Ok(buffers) = buffers(&self.stage, &self.channel).await else { return };
        let Ok(Conflicts { files }) = self.stage.conflicts(self.trust(), &buffers) else { return };
        let left: Vec<_> =
            files.iter().take(NAMED).map(|it| format!("{} {}", it.path, it.reason)).collect();
        let message = match left.is_empty() {
            true => "its conflicts are merged, and it waits for you to apply it".into(),
            false => format!("nothing was changed, because {}", left.join("; ")),
        };
        if let Some(cause) =
            self.details().cause.as_mut().filter(|it| it.reason == Reason::Conflict)
        {
            *cause = Cause::new(Reason::Conflict, message);
        }
    }
}
