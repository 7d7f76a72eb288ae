//! The text of files before and after a call, for a front end to show as a diff.

use std::collections::BTreeMap;

use escrow_events::FileEdit;
use escrow_stage::{ChangeKind, CommandChanges, RelPath};

use crate::open_turn::OpenTurn;

/// A front end gets no before and after for a larger file.
pub const SHOWN_BYTES: usize = 1 << 20;

/// The most files of one command for which an editor gets a diff.
const SHOWN_FILES: usize = 100;

/// What was staged before a command. `None` is a file that was not kept, and so gets no diff.
pub struct StagedBefore(BTreeMap<RelPath, Option<Vec<u8>>>);

/// What [`OpenTurn::edits_since`] needs. Only an editor shows a command's diffs, so only then is it gathered.
pub fn before_command(open_turn: &OpenTurn) -> Option<StagedBefore> {
    open_turn.channel.editor()?;
    let changes = open_turn.stage.changes().ok()?;
    let staged = changes.changes().iter().enumerate().map(|(count, change)| {
        let kept = (count < SHOWN_FILES)
            .then(|| open_turn.stage.peek(&change.path, SHOWN_BYTES as u64).ok());
        (change.path.clone(), kept.flatten())
    });
    Some(StagedBefore(staged.collect()))
}

/// Before and after of the text files that a command changed.
pub fn edits_since(
    open_turn: &OpenTurn,
    earlier: StagedBefore,
    changes: &CommandChanges,
) -> Vec<FileEdit> {
    let (StagedBefore(mut staged), limit) = (earlier, SHOWN_BYTES as u64);
    let edit = |(path, kind): &(RelPath, ChangeKind)| {
        let before = match (kind, staged.remove(path)) {
            (ChangeKind::Added, _) => None,
            (_, Some(kept)) => Some(kept?),
            (_, None) => Some(open_turn.project.files().read(path, limit).ok()?),
        };
        let after = match kind {
            ChangeKind::Deleted => None,
            _ => Some(open_turn.stage.peek(path, limit).ok()?),
        };
        file_edit(open_turn, path, before.as_deref(), after.as_deref())
            .filter(|edit| edit.before != edit.after)
    };
    changes.files.iter().take(SHOWN_FILES).filter_map(edit).collect()
}

/// Before and after for a front end, unless the file is binary or large.
pub fn file_edit(
    open_turn: &OpenTurn,
    path: &RelPath,
    before: Option<&[u8]>,
    after: Option<&[u8]>,
) -> Option<FileEdit> {
    let text = |bytes: Option<&[u8]>| match bytes {
        None => Some(None),
        Some(bytes) if bytes.len() > SHOWN_BYTES => None,
        Some(bytes) => escrow_text::decode(bytes)
            .map(|document| Some(open_turn.session.redact(&document.lf_text()))),
    };
    Some(FileEdit { path: path.to_string(), before: text(before)?, after: text(after)? })
}
