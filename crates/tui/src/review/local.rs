//! The changed files that git ignores, as one list, and which of them are chosen.

use escrow_agent::{Change, ChangeKind, RelPath};

use crate::diff;
use crate::text::{self, PLAIN, Row, row, span};

/// The room that a row leaves for its tick.
pub(super) const TICK_COLUMNS: usize = 4;

pub(super) struct Local {
    /// Deletions come first.
    changes: Vec<Change>,
    pub(super) chosen: Vec<bool>,
}

impl Local {
    pub(super) fn of(changes: Vec<&Change>) -> Self {
        Self { chosen: vec![false; changes.len()], changes: changes.into_iter().cloned().collect() }
    }

    pub(super) fn deleted(&self) -> usize {
        self.changes.partition_point(|change| change.kind == ChangeKind::Deleted)
    }

    pub(super) fn selection(&self) -> Vec<(RelPath, Vec<usize>)> {
        let chosen = self.changes.iter().zip(&self.chosen).filter(|(_, chosen)| **chosen);
        chosen.map(|(change, _)| (change.path.clone(), Vec::new())).collect()
    }

    /// Every row, with its file.
    pub(super) fn rows(&self, columns: usize) -> Vec<(usize, Row)> {
        let columns = columns.saturating_sub(TICK_COLUMNS);
        let indent = [span(" ".repeat(TICK_COLUMNS + 2), PLAIN)];
        let rows = |(at, change): (usize, &Change)| {
            let from = change.from.as_ref().map(|from| format!("{from} → ")).unwrap_or_default();
            let name = row([span(format!("{from}{}", change.path), PLAIN)]);
            let rows = text::wrap(name, columns, &[diff::letter(change.kind)], &indent);
            rows.into_iter().map(move |row| (at, row))
        };
        self.changes.iter().enumerate().flat_map(rows).collect()
    }
}
