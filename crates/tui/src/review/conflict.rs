//! One file that the user and the turn both changed, and which side is kept at each place.

use escrow_agent::{FileConflict, Side};

use crate::text::{self, ACCENT, DIM, GOOD, PLAIN, Row, Style, WAITING, row, span};

pub(super) struct Conflict {
    pub(super) file: FileConflict,
    /// By place.
    pub(super) kept: Vec<Option<Side>>,
}

impl Conflict {
    pub(super) fn of(file: FileConflict) -> Self {
        Self { kept: vec![None; file.places.len()], file }
    }

    pub(super) fn heading(&self, at: usize, style: Style) -> Row {
        let choice = match self.kept.get(at).copied().flatten() {
            None => span("[?] ", WAITING),
            Some(Side::Mine) => span("[keep mine] ", GOOD),
            Some(Side::Turn) => span("[keep turn's] ", GOOD),
        };
        let words = match self.file.places.get(at).and_then(|place| place.line) {
            Some(line) => format!("place {} of {}, line {line}", at + 1, self.kept.len()),
            None => "the whole file".into(),
        };
        row([choice, span(words, style)])
    }

    /// Every row, with its place. An empty row is left for each place's heading.
    pub(super) fn rows(&self, columns: usize) -> Vec<(usize, Row)> {
        let mut all = Vec::new();
        for (at, place) in self.file.places.iter().enumerate() {
            let mut rows = vec![Row::default()];
            if place.line.is_none() {
                let why = text::line(format!("It {}.", self.file.reason), WAITING);
                rows.extend(text::wrap(why, columns, &[], &[]));
            }
            rows.extend(labelled("    ", &place.before, DIM, columns));
            for (label, lines, style) in
                [("mine", &place.mine, ACCENT), ("turn", &place.turn, WAITING)]
            {
                rows.extend(match lines.is_empty() {
                    true => vec![row([span(label, style), span("   (no lines)", DIM)])],
                    false => labelled(label, lines, style, columns),
                });
            }
            rows.extend(labelled("    ", &place.after, DIM, columns));
            all.extend(rows.into_iter().map(|row| (at, row)));
        }
        all
    }
}

/// Each line names its side, so that it reads the same without colour.
fn labelled(label: &str, lines: &str, style: Style, columns: usize) -> Vec<Row> {
    let (first, rest) = ([span(format!("{label} │ "), style)], [span("       ", PLAIN)]);
    lines
        .lines()
        .flat_map(|line| text::wrap(text::line(line, style), columns, &first, &rest))
        .collect()
}
