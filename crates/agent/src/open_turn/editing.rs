//! A turn's side of an editor: reading its buffers, landing through it, and showing it what commands changed.

use std::collections::{BTreeMap, HashSet};

use escrow_stage::{ChangeKind, CommandChanges, Kind, Landed, RelPath};
use escrow_store::{Actor, AuditRecord};

use super::landing::Landing;
use super::{OpenTurn, listed};
use crate::editor::{EditorWriter, Stopped};
use crate::error::Result;
use crate::event::FileEdit;
use crate::policy::Permit;
use crate::tools::{FILE_BYTES, SHOWN_BYTES, file_edit};

/// The most files of one command for which an editor gets a diff.
const SHOWN_FILES: usize = 100;

/// What was staged before a command. `None` is a file that was not kept, and so gets no diff.
pub(crate) struct Earlier(BTreeMap<RelPath, Option<Vec<u8>>>);

impl OpenTurn {
    /// Has the next read of `path` give the editor's unsaved text.
    pub(crate) async fn consult_editor(&self, path: &RelPath) {
        let Some(editor) = self.channel.editor() else { return };
        // An editor reads a missing file as an empty one, so only the disk can tell.
        let is_file = matches!(self.stage.metadata(path), Ok(Some(it)) if it.kind == Kind::File);
        if !is_file || self.stage.is_staged(path) {
            return;
        }
        let Ok(path) = self.stage.resolve(path) else { return };
        // Without an answer the saved file serves: landing reads the buffer again, and merges.
        if let Some(Ok(Some(text))) =
            self.channel.stop().run_until_cancelled(editor.read(&path)).await
            && let Err(error) = self.stage.set_buffer(&path, &text)
        {
            tracing::debug!(%error, "an editor's buffer was not used");
        }
    }

    /// Renames on the stage. A file takes its unsaved text along, which would else stay behind under the old name.
    pub(crate) async fn rename(&self, from: &RelPath, to: &RelPath) -> escrow_stage::Result<()> {
        let mut shown = None;
        if self.channel.editor().is_some() && self.stage.resolve(from).is_ok_and(|it| it == *from) {
            self.consult_editor(from).await;
            shown = self.stage.peek(from, FILE_BYTES).ok();
        }
        self.stage.rename(from, to)?;
        if let Some(text) = shown
            && self.stage.peek(to, FILE_BYTES).is_ok_and(|moved| moved != text)
            && self.stage.write(to, &text).is_err()
        {
            self.channel.warn(format!("Your unsaved text in {from} was not carried over to {to}."));
        }
        Ok(())
    }

    pub(super) async fn deliver(
        &self,
        writer: EditorWriter<'_>,
        landing: &Landing,
        permit: &Permit,
    ) -> Result<Landed> {
        let mut known = self.known_as_staged()?;
        let delivery =
            self.stage.begin_delivery(&landing.digest, &landing.selection, self.trust())?;
        let landed = match writer.deliver(delivery).await {
            Ok(landed) => landed,
            Err(Stopped { sent, error }) => {
                self.record_part(&sent, permit);
                return Err(error);
            }
        };
        // The editor may have formatted what it saved, which is no more the user's edit than a command's would be.
        for path in &landed.merged {
            known.remove(path);
        }
        for (path, _) in landed.changes.iter().filter(|(path, _)| known.contains(path)) {
            self.consult_editor(path).await;
            if let Ok(now) = self.stage.peek(path, FILE_BYTES) {
                self.saw(path, &now);
            }
        }
        self.session.update(|_| ());
        Ok(landed)
    }

    /// The changed files that the model knows exactly as they are staged.
    fn known_as_staged(&self) -> Result<HashSet<RelPath>> {
        let is_known = |path: &RelPath| {
            let was_seen = self.session.state().seen.contains_key(&path.to_string());
            was_seen && self.stage.peek(path, FILE_BYTES).is_ok_and(|it| !self.is_stale(path, &it))
        };
        let changes = self.stage.changes()?;
        Ok(changes.source().map(|change| change.path.clone()).filter(is_known).collect())
    }

    /// These files have reached the project, and the others still wait.
    fn record_part(&self, sent: &[RelPath], permit: &Permit) {
        if let Ok(rest) = self.changes() {
            self.details().changes = listed(&rest);
        }
        if !sent.is_empty() {
            let lines: Vec<String> = sent.iter().map(|path| format!("delivered {path}")).collect();
            self.recorder.audit(AuditRecord {
                approver: Some(permit.approver()),
                detail: lines.join("\n"),
                ..AuditRecord::new("landing", Actor::Escrow)
            });
        }
    }

    /// What [`OpenTurn::edits_since`] needs. Only an editor shows a command's diffs, so only then is it gathered.
    pub(crate) fn before_command(&self) -> Option<Earlier> {
        self.channel.editor()?;
        let changes = self.stage.changes().ok()?;
        let staged = changes.changes().iter().enumerate().map(|(count, change)| {
            let kept = (count < SHOWN_FILES)
                .then(|| self.stage.peek(&change.path, SHOWN_BYTES as u64).ok());
            (change.path.clone(), kept.flatten())
        });
        Some(Earlier(staged.collect()))
    }

    /// Before and after of the text files that a command changed.
    pub(crate) fn edits_since(&self, earlier: Earlier, changes: &CommandChanges) -> Vec<FileEdit> {
        let (Earlier(mut staged), limit) = (earlier, SHOWN_BYTES as u64);
        let edit = |(path, kind): &(RelPath, ChangeKind)| {
            let before = match (kind, staged.remove(path)) {
                (ChangeKind::Added, _) => None,
                (_, Some(kept)) => Some(kept?),
                (_, None) => Some(self.project.files().read(path, limit).ok()?),
            };
            let after = match kind {
                ChangeKind::Deleted => None,
                _ => Some(self.stage.peek(path, limit).ok()?),
            };
            file_edit(self, path, before.as_deref(), after.as_deref())
                .filter(|edit| edit.before != edit.after)
        };
        changes.files.iter().take(SHOWN_FILES).filter_map(edit).collect()
    }
}
