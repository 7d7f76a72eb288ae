//! The review's layout: why the turn waits, its pages, one page's parts, and the keys.

use escrow_agent::TurnStatus;
use escrow_agent::{Reason, UndoOrRedo};
use escrow_text::count;

use super::file::File;
use super::local::TICK_COLUMNS;
use super::page::Page;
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
        let has_list = size.width >= WIDE && self.pages.len() > 1;
        let columns = if has_list { size.width - LIST_COLUMNS - 2 } else { size.width };
        let mut body = text::wrap(self.page_title(), columns, &[], &[]);
        let height = size.height.saturating_sub(rows.len() + footer.len() + 1);
        let room = height.saturating_sub(body.len());
        body.extend(self.window(columns, room));
        body.resize(height, Row::default());
        let first_listed = (self.page + 1).saturating_sub(height);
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
            TurnStatus::Held => ("◆ Held", WAITING),
            TurnStatus::Running => ("◆ Staged so far", WAITING),
            TurnStatus::Applied if self.is_undone_in_part => ("↶ Undone in part", ACCENT),
            TurnStatus::Applied => ("✓ Applied", GOOD),
            TurnStatus::Undone => ("↶ Undone", ACCENT),
            _ => ("◇ Not landed", WAITING),
        };
        let sum = |side: fn(&File) -> usize| {
            let lines = |page: &Page| if let Page::File(file) = page { side(file) } else { 0 };
            self.pages.iter().map(lines).sum()
        };
        let mut title = row([span(state, tone.patch(BOLD))]);
        if self.files > 0 {
            title.spans.extend([span(" · ", DIM), span(count(self.files, "file"), PLAIN)]);
        }
        title.spans.extend(diff::size(sum(|file| file.diff.added), sum(|file| file.diff.removed)));
        title.push_span(span(format!(" · {}", self.record.turn.summary), DIM));
        let why = text::hang(span("  ", PLAIN), &self.standing(), PLAIN, size.width);
        let rule = text::line("─".repeat(size.width), DIM);
        [title].into_iter().chain(why.into_iter().take(size.height / 4)).chain([rule]).collect()
    }

    /// Why the turn waits, and how far its conflicts are decided.
    fn standing(&self) -> String {
        let cause = self.record.details.cause.as_ref();
        let kept: Vec<_> = self.conflicts().flat_map(|it| &it.kept).collect();
        if kept.is_empty() {
            return cause.map(|cause| text::sentence(&cause.message)).unwrap_or_default();
        }
        let other = cause.filter(|cause| cause.reason != Reason::Conflict);
        let other = other.map(|cause| format!("\n{}", cause.message)).unwrap_or_default();
        let decided = kept.iter().filter(|side| side.is_some()).count();
        format!("{}, {decided} decided.{other}", count(kept.len(), "conflict"))
    }

    fn footer(&self, columns: usize) -> Vec<Row> {
        if let Some(confirm) = self.confirming {
            let question = match confirm {
                Confirm::Discard => "Discard all of these changes? y/n",
                Confirm::DiscardSetAside => "Discard what is set aside, for good? y/n",
                Confirm::RunUnconfined => "Apply all, then run this with all of your access? y/n",
            };
            return text::wrap(text::line(question, BAD.patch(BOLD)), columns, &[], &[]);
        }
        let is_decided = self.has_conflicts() && self.undecided().is_none();
        let advice = self.advice.or(is_decided.then_some("All decided; a applies the turn."));
        let advice = advice.map(|advice| text::line(advice, WAITING.patch(BOLD)));
        advice.into_iter().chain(text::hints(&self.hints(), "", columns)).collect()
    }

    /// The keys that do something on this page.
    fn hints(&self) -> Vec<(&'static str, &'static str)> {
        let (is_held, has_chosen) = (self.is_held(), self.has_chosen());
        let (undoes, redoes) = (self.can_go(UndoOrRedo::Undo), self.can_go(UndoOrRedo::Redo));
        let (chooses, applies) =
            (is_held || undoes || redoes, is_held && self.undecided().is_none());
        let page = self.pages.get(self.page);
        let on_conflict = matches!(page, Some(Page::Conflict(_)));
        let (on_file, on_list) = (matches!(page, Some(Page::File(_))), self.is_on_list());
        let hints = [
            (is_held && has_chosen, "enter", "apply chosen"),
            (applies, "a", "apply all"),
            (on_conflict, "m", "keep mine"),
            (on_conflict, "t", "keep turn's"),
            (on_conflict, "M T", "everywhere"),
            (on_conflict, "b", "model merges both"),
            (undoes, "u", if has_chosen { "undo chosen" } else { "undo" }),
            (redoes, "r", if has_chosen { "redo chosen" } else { "redo" }),
            (is_held && on_file, "space", "choose hunk"),
            (chooses && on_file, "f", "choose file"),
            (chooses && on_list, "space", "choose file"),
            (chooses && on_list, "f", "choose all"),
            (is_held, "d", "discard"),
            (self.has_set_aside, "s", "land set-aside"),
            (self.has_set_aside, "d", "discard set-aside"),
            (applies && self.has_unconfined(), "!", "apply and run"),
            (self.pages.len() > 1, "←→", if on_file { "file" } else { "page" }),
            (on_file, "n p", "hunk"),
            (on_conflict, "n p", "place"),
            (true, "q", "close"),
        ];
        hints.into_iter().filter(|hint| hint.0).map(|(_, key, does)| (key, does)).collect()
    }

    fn page_title(&self) -> Row {
        let place = span(format!("{}/{} ", self.page + 1, self.pages.len()), DIM);
        row([place].into_iter().chain(self.pages.get(self.page).into_iter().flat_map(Page::title)))
    }

    fn list_entry(&self, at: usize) -> Row {
        let (mark, style) =
            if at == self.page { ("› ", ACCENT.patch(BOLD)) } else { ("  ", PLAIN) };
        let Some(page) = self.pages.get(at) else { return Row::default() };
        let (letter, path) = page.name();
        // A path's end says most.
        let pieces = path.char_indices().map(|(at, _)| &path[at..]);
        let end = pieces.rev().take_while(|end| text::width(end) + 10 <= LIST_COLUMNS).last();
        let name = end.filter(|end| *end != path).map_or(path.clone(), |end| format!("…{end}"));
        row([span(mark, style), self.tick(page.chosen()), letter, span(name, style)])
    }

    fn tick(&self, chosen: &[bool]) -> Span {
        match (chosen.contains(&true), chosen.contains(&false)) {
            (true, false) => span("[x] ", GOOD.patch(BOLD)),
            (true, true) => span("[~] ", GOOD),
            (false, true) if self.is_held() => span("[ ] ", DIM),
            (false, _) => span("", PLAIN),
        }
    }

    /// The first row of a part, which shows what is chosen there.
    fn heading(&self, page: &Page, part: usize, content: &Row) -> Row {
        let style = if part == self.part { ACCENT } else { DIM };
        let tick = self.tick(page.chosen().get(part..=part).unwrap_or_default());
        match page {
            Page::Conflict(conflict) => conflict.heading(part, style),
            Page::File(_) => {
                row([tick, span(format!("hunk {} of {}", part + 1, page.parts()), style)])
            }
            Page::Local(_) => {
                let tick = span(format!("{:TICK_COLUMNS$}", tick.content), tick.style);
                row([tick].into_iter().chain(content.clone()))
            }
            Page::Notes(..) => content.clone(),
        }
    }

    fn window(&mut self, columns: usize, height: usize) -> Vec<Row> {
        let Some(page) = self.pages.get(self.page) else { return Vec::new() };
        if self.rows.0 != columns {
            self.rows = (columns, page.rows(columns.saturating_sub(1)));
        }
        let rows = &self.rows.1;
        let start_of = |part: usize| rows.partition_point(|row| row.0 < part);
        if std::mem::take(&mut self.follows_part) {
            let lowest = start_of(self.part + 1).saturating_sub(height);
            self.scroll.top = self.scroll.top.max(lowest).min(start_of(self.part));
        }
        self.scroll.fit(rows.len(), height);
        let show = |(at, (part, content)): (usize, &(usize, Row))| {
            let is_first = at == start_of(*part);
            let content =
                if is_first { self.heading(page, *part, content) } else { content.clone() };
            let is_current = *part == self.part && !matches!(page, Page::Notes(..));
            row([span(if is_current { "▌" } else { " " }, ACCENT)].into_iter().chain(content))
        };
        rows.iter().enumerate().skip(self.scroll.top).take(height).map(show).collect()
    }
}
