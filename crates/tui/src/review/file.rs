//! One changed file, and which of its hunks are chosen.

use escrow_agent::{Change, ChangeKind, Diff, Kind, RelPath};

use crate::diff;
use crate::text::{self, Row, WAITING};

pub(super) struct File {
    pub(super) path: RelPath,
    pub(super) kind: ChangeKind,
    pub(super) diff: Diff,
    /// What the lines do not show.
    notes: Vec<String>,
    /// By hunk. A file with no hunks is chosen as one.
    pub(super) chosen: Vec<bool>,
}

impl File {
    pub(super) fn of(change: &Change) -> escrow_agent::Result<Self> {
        let diff = change.diff()?;
        let mut notes =
            Vec::from_iter(change.from.iter().map(|from| format!("Renamed from {from}.")));
        let before = change.before.map(|before| (before.kind, before.mode));
        match (before, change.after.map(|after| (after.kind, after.mode))) {
            (_, None) => notes.push("Deleted.".into()),
            (_, Some((Kind::Symlink, _))) if change.leaves_project => {
                notes.push("A symlink that leads out of the project.".into());
            }
            (_, Some((Kind::Symlink, _))) => notes.push("A symlink.".into()),
            (_, Some((Kind::Folder, mode))) => notes.push(format!("A folder, mode {mode:o}.")),
            (Some((kind, _)), Some(_)) if kind != Kind::File => {
                notes.push("Now a plain file.".into())
            }
            (Some((_, old)), Some((_, new))) if old != new => {
                notes.push(format!("Its mode changes from {old:o} to {new:o}."));
            }
            (None, Some((_, mode))) if mode & 0o111 != 0 => notes.push("Executable.".into()),
            _ => {}
        }
        if diff.binary {
            let size = change.after.or(change.before).map_or(0, |side| side.size);
            notes.push(format!("Binary, or too large to show: {size} bytes."));
        }
        let chosen = vec![false; diff.hunks.len().max(1)];
        Ok(Self { path: change.path.clone(), kind: change.kind, diff, notes, chosen })
    }

    pub(super) fn selection(&self) -> Option<(RelPath, Vec<usize>)> {
        let hunks: Vec<usize> = (0..self.chosen.len()).filter(|at| self.chosen[*at]).collect();
        match hunks.len() {
            0 => None,
            all if all == self.chosen.len() => Some((self.path.clone(), Vec::new())),
            _ => Some((self.path.clone(), hunks)),
        }
    }

    /// Every row, with its hunk. An empty row keeps the place of each hunk's heading.
    pub(super) fn rows(&self, columns: usize) -> Vec<(usize, Row)> {
        let note = |note: &String| text::wrap(text::line(note, WAITING), columns, &[], &[]);
        let mut rows = vec![(0, Row::default())];
        rows.extend(self.notes.iter().flat_map(note).map(|row| (0, row)));
        for (at, hunk) in self.diff.hunks.iter().enumerate() {
            rows.extend((at > 0).then(|| (at, Row::default())));
            rows.extend(diff::hunk_rows(hunk, columns).into_iter().map(|row| (at, row)));
        }
        rows
    }
}
