//! What a review shows at one time. A page has parts: hunks, places in conflict, or listed files.

use escrow_agent::RelPath;
use escrow_text::count;

use super::conflict::Conflict;
use super::file::File;
use super::local::Local;
use crate::diff;
use crate::text::{self, BAD, BOLD, DIM, PLAIN, Row, Span, WAITING, row, span};

pub(super) enum Page {
    Conflict(Conflict),
    File(File),
    Local(Local),
    /// A title, and lines that are only read.
    Notes(&'static str, Vec<String>),
}

impl Page {
    pub(super) fn parts(&self) -> usize {
        match self {
            Self::Conflict(conflict) => conflict.kept.len().max(1),
            _ => self.chosen().len().max(1),
        }
    }

    /// By part. It is empty where nothing can be chosen.
    pub(super) fn chosen(&self) -> &[bool] {
        match self {
            Self::File(File { chosen, .. }) | Self::Local(Local { chosen, .. }) => chosen,
            _ => &[],
        }
    }

    pub(super) fn chosen_mut(&mut self) -> &mut [bool] {
        match self {
            Self::File(File { chosen, .. }) | Self::Local(Local { chosen, .. }) => chosen,
            _ => &mut [],
        }
    }

    /// Each chosen path with its hunks, or with none if all of it is chosen.
    pub(super) fn selection(&self) -> Vec<(RelPath, Vec<usize>)> {
        match self {
            Self::File(file) => Vec::from_iter(file.selection()),
            Self::Local(local) => local.selection(),
            _ => Vec::new(),
        }
    }

    /// Its mark and its name.
    pub(super) fn name(&self) -> (Span, String) {
        match self {
            Self::Conflict(it) => (span("! ", BAD.patch(BOLD)), it.file.path.to_string()),
            Self::File(file) => (diff::letter(file.kind), file.path.to_string()),
            Self::Local(_) => (span("", PLAIN), "Ignored by git".into()),
            Self::Notes(title, _) => (span("", PLAIN), (*title).into()),
        }
    }

    pub(super) fn title(&self) -> Row {
        let (mark, name) = self.name();
        let mut title = row([mark, span(name, BOLD)]);
        match self {
            Self::Conflict(_) => title.push_span(span(" · conflict", WAITING)),
            Self::File(file) => title.spans.extend(diff::size(file.diff.added, file.diff.removed)),
            Self::Local(local) => {
                title.push_span(span(format!(" · {}", count(local.chosen.len(), "file")), DIM));
                let deleted = Some(local.deleted()).filter(|deleted| *deleted > 0);
                title.spans.extend(deleted.map(|it| span(format!(", {it} deleted"), BAD)));
            }
            Self::Notes(..) => {}
        }
        title
    }

    /// Every row, with its part.
    pub(super) fn rows(&self, columns: usize) -> Vec<(usize, Row)> {
        match self {
            Self::Conflict(conflict) => conflict.rows(columns),
            Self::File(file) => file.rows(columns),
            Self::Local(local) => local.rows(columns),
            Self::Notes(_, notes) => {
                let rows =
                    notes.iter().flat_map(|it| text::hang(span("· ", DIM), it, PLAIN, columns));
                rows.map(|row| (0, row)).collect()
            }
        }
    }
}
