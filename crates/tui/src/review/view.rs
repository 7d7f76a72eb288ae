//! The review's layout: why the turn waits, its files, one file's hunks, and the keys.

use escrow_store::TurnState;

use escrow_text::count;

use super::file::File;
use super::{Confirm, Review};
use crate::diff;
use crate::terminal::{Frame, Size};
use crate::text::{self, ACCENT, BAD, BOLD, DIM, GOOD, PLAIN, Row, Span, WAITING, row, span};

/// Narrower windows have no list of files.
const WIDE: usize = 100;
const LIST_COLUMNS: usize = 32;

impl Review {
    pub(crate) fn view(&mut self, size: Size) -> Frame {
        let mut rows = self.header(size);
        let footer = self.footer(size.width);
        let has_list = size.width >= WIDE && self.pages() > 1;
        let columns = if has_list { size.width - LIST_COLUMNS - 2 } else { size.width };
        let mut body = text::wrap(self.file_title(), columns, &[], &[]);
        let height = size.height.saturating_sub(rows.len() + footer.len() + 1);
        let room = height.saturating_sub(body.len());
        body.extend(self.hunk_window(columns, room));
        body.resize(height, Row::default());
        let first_listed = (self.file + 1).saturating_sub(height);
        for (at, mut right) in (first_listed..).zip(body) {
            if has_list {
                let left = text::fill(self.list_entry(at), LIST_COLUMNS);
                right = row(left.into_iter().chain([span("│ ", DIM)]).chain(right));
            }
            rows.push(right);
        }
        rows.push(self.scroll.rule(self.rows.1.len(), size.width));
        rows.extend(footer);
        Frame { rows, cursor: None }
    }

    fn header(&self, size: Size) -> Vec<Row> {
        let (state, tone) = match self.record.turn.state {
            TurnState::Held => ("◆ Held", WAITING),
            TurnState::Running => ("◆ Staged so far", WAITING),
            TurnState::Applied => ("✓ Applied", GOOD),
            _ => ("↶ Undone", ACCENT),
        };
        let sum = |side: fn(&File) -> usize| self.files.iter().map(side).sum();
        let mut title = row([span(state, tone.patch(BOLD)), span(" · ", DIM)]);
        title.push_span(count(self.files.len(), "file"));
        title.spans.extend(diff::size(sum(|file| file.diff.added), sum(|file| file.diff.removed)));
        title.push_span(span(format!(" · {}", self.record.turn.summary), DIM));
        let why = self.record.details.cause.as_ref().map_or("", |cause| &cause.message);
        let why = text::hang(span("  ", PLAIN), why, PLAIN, size.width);
        let rule = text::line("─".repeat(size.width), DIM);
        [title].into_iter().chain(why.into_iter().take(size.height / 4)).chain([rule]).collect()
    }

    fn footer(&self, columns: usize) -> Vec<Row> {
        if let Some(confirm) = self.confirming {
            let question = match confirm {
                Confirm::Discard => "Discard all of these changes? y/n",
                Confirm::RunUnconfined => "Apply all, then run this with all of your access? y/n",
            };
            return text::wrap(text::line(question, BAD.patch(BOLD)), columns, &[], &[]);
        }
        let mut hints = match self.record.turn.state {
            TurnState::Held => {
                vec![
                    ("a", "apply all"),
                    ("space", "choose hunk"),
                    ("f", "choose file"),
                    ("d", "discard"),
                ]
            }
            TurnState::Applied => vec![("u", "undo")],
            TurnState::Undone => vec![("r", "redo")],
            _ => Vec::new(),
        };
        hints.splice(..0, self.has_chosen().then_some(("enter", "apply chosen")));
        hints.extend(self.has_unconfined().then_some(("!", "apply and run")));
        hints.extend([("←→", "file"), ("n p", "hunk"), ("q", "close")]);
        text::hints(&hints, "", columns)
    }

    fn file_title(&self) -> Row {
        let place = span(format!("{}/{} ", self.file + 1, self.pages()), DIM);
        let Some(file) = self.files.get(self.file) else {
            return row([place, span("Besides files", BOLD)]);
        };
        let name = [place, diff::letter(file.kind), span(file.path.to_string(), BOLD)];
        row(name.into_iter().chain(diff::size(file.diff.added, file.diff.removed)))
    }

    fn list_entry(&self, at: usize) -> Row {
        let (mark, style) =
            if at == self.file { ("› ", ACCENT.patch(BOLD)) } else { ("  ", PLAIN) };
        let Some(file) = self.files.get(at) else {
            return row((at < self.pages()).then(|| span(format!("{mark}Besides files"), style)));
        };
        let path = file.path.to_string();
        // A path's end says most.
        let pieces = path.char_indices().map(|(at, _)| &path[at..]);
        let end = pieces.rev().take_while(|end| text::width(end) + 10 <= LIST_COLUMNS).last();
        let name = end.filter(|end| *end != path).map_or(path.clone(), |end| format!("…{end}"));
        row([
            span(mark, style),
            self.tick(&file.chosen),
            diff::letter(file.kind),
            span(name, style),
        ])
    }

    fn tick(&self, chosen: &[bool]) -> Span {
        match (chosen.contains(&true), chosen.contains(&false)) {
            _ if self.record.turn.state != TurnState::Held => span("", PLAIN),
            (true, false) => span("[x] ", GOOD.patch(BOLD)),
            (true, true) => span("[~] ", GOOD),
            (false, _) => span("[ ] ", DIM),
        }
    }

    fn hunk_window(&mut self, columns: usize, height: usize) -> Vec<Row> {
        if self.rows.0 != columns {
            let inner = columns.saturating_sub(1);
            let rows = self.files.get(self.file).map(|file| file.rows(inner));
            self.rows = (columns, rows.unwrap_or_else(|| self.extras(inner)));
        }
        let rows = &self.rows.1;
        let start_of = |hunk: usize| rows.partition_point(|row| row.0 < hunk);
        if std::mem::take(&mut self.follows_hunk) {
            let lowest = start_of(self.hunk + 1).saturating_sub(height);
            self.scroll.top = self.scroll.top.max(lowest).min(start_of(self.hunk));
        }
        self.scroll.fit(rows.len(), height);
        let show = |(at, (hunk, content)): (usize, &(usize, Row))| {
            let is_current = *hunk == self.hunk;
            let content = match self.files.get(self.file).filter(|_| at == start_of(*hunk)) {
                Some(file) => {
                    let words = format!("hunk {} of {}", hunk + 1, file.chosen.len());
                    let tick = self.tick(file.chosen.get(*hunk..=*hunk).unwrap_or_default());
                    row([tick, span(words, if is_current { ACCENT } else { DIM })])
                }
                None => content.clone(),
            };
            row([span(if is_current { "▌" } else { " " }, ACCENT)].into_iter().chain(content))
        };
        rows.iter().enumerate().skip(self.scroll.top).take(height).map(show).collect()
    }

    fn extras(&self, columns: usize) -> Vec<(usize, Row)> {
        let waiting = self.pending().iter().map(|pending| format!("Waits to {pending}"));
        let built =
            self.build_output.iter().map(|path| format!("Build output in {path} is not shown."));
        let mut notes: Vec<String> = waiting.chain(built).collect();
        notes.extend(notes.is_empty().then(|| "Nothing is changed.".to_owned()));
        let rows = text::hang(span(" ", PLAIN), &notes.join("\n"), PLAIN, columns);
        rows.into_iter().map(|row| (0, row)).collect()
    }
}
