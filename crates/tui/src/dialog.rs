//! Whatever asks the user something, in the composer's place: a choice, a line of text, or both.

use std::time::{Duration, Instant};

use crate::editor::Editor;
use crate::terminal::{Frame, Key, Size};
use crate::text::{self, ACCENT, BOLD, DIM, PLAIN, Row, Style, row, span};

const ITEM_ROWS: usize = 9;
const MAX_INPUT_BYTES: usize = 16 << 10;
/// How long the keyboard must be still before a question takes an answer.
const QUIET: Duration = Duration::from_millis(400);
/// The same, for someone who is in the middle of a sentence.
const QUIET_WHILE_DRAFTING: Duration = Duration::from_millis(1500);

#[derive(Clone, Default)]
pub(crate) struct Item {
    pub(crate) label: String,
    pub(crate) hint: String,
    /// Picks it at once.
    pub(crate) key: Option<char>,
    /// Its key only moves to it: the first letter of a sentence must not grant anything that lasts.
    pub(crate) needs_enter: bool,
}

impl Item {
    pub(crate) fn new(label: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { label: label.into(), hint: hint.into(), ..Self::default() }
    }

    pub(crate) fn keyed(key: char, label: impl Into<String>) -> Self {
        Self { key: Some(key), ..Self::new(label, "") }
    }

    pub(crate) fn lasting(key: char, label: impl Into<String>) -> Self {
        Self { needs_enter: true, ..Self::keyed(key, label) }
    }
}

/// What typing does.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Input {
    #[default]
    None,
    Filter,
    /// It narrows the items, and is the answer itself if none is left.
    FilterOrText,
    /// It is an answer in place of the items.
    Text,
    Secret,
}

pub(crate) enum Picked {
    Item(usize),
    Text(String),
    Nothing,
}

impl Picked {
    /// What was picked, of the `values` that the items stood for.
    pub(crate) fn among<'a, T>(&self, values: &'a [T]) -> Option<&'a T> {
        if let Self::Item(at) = self { values.get(*at) } else { None }
    }

    /// The name that was picked, or typed.
    pub(crate) fn or_typed(self, names: &[String]) -> Option<String> {
        match self {
            Self::Text(name) => Some(name).filter(|name| !name.is_empty()),
            picked => picked.among(names).cloned(),
        }
    }
}

/// Keeps keys that were meant for something else from answering a question that came unasked.
#[derive(Clone, Copy, Default, PartialEq)]
enum Guard {
    /// The user opened this dialog.
    #[default]
    Needless,
    /// Not drawn since it was raised, or since the last key.
    Raised,
    Until(Instant),
    Lowered,
}

#[derive(Default)]
pub(crate) struct Dialog {
    title: String,
    tone: Style,
    detail: Vec<Row>,
    /// `detail`, wrapped to this width.
    wrapped: (usize, Vec<Row>),
    scroll: usize,
    page: usize,
    items: Vec<Item>,
    matching: Vec<usize>,
    selected: usize,
    input: Input,
    editor: Editor,
    guard: Guard,
    /// The user has a draft, which any letter may be meant for.
    is_drafting: bool,
    /// Letters that moved to an item, and may yet turn out to start a word.
    letters: String,
}

impl Dialog {
    pub(crate) fn new(title: impl Into<String>, items: Vec<Item>, input: Input) -> Self {
        let matching = (0..items.len()).collect();
        Self { title: title.into(), tone: ACCENT, items, matching, input, ..Self::default() }
    }

    pub(crate) fn explained(self, words: &str) -> Self {
        self.showing(words.lines().map(|line| text::line(line, PLAIN)).collect())
    }

    pub(crate) fn showing(self, detail: Vec<Row>) -> Self {
        Self { detail, ..self }
    }

    pub(crate) fn selecting(self, selected: usize) -> Self {
        Self { selected, ..self }
    }

    /// For a question that the user did not ask for.
    pub(crate) fn guarded(self, tone: Style) -> Self {
        Self { guard: Guard::Raised, tone, ..self }
    }

    pub(crate) fn title(&self) -> &str {
        &self.title
    }

    pub(crate) fn detail(&self) -> &[Row] {
        &self.detail
    }

    pub(crate) fn takes_answers(&self) -> bool {
        matches!(self.guard, Guard::Needless | Guard::Lowered)
    }

    /// Starts the wait for a still keyboard again.
    pub(crate) fn raise_guard(&mut self) {
        if self.guard != Guard::Needless {
            self.guard = Guard::Raised;
        }
    }

    /// Someone who is writing may press Enter to send that, so a question that was in the way moves to No.
    pub(crate) fn mind_draft(&mut self, is_drafting: bool) {
        self.is_drafting = is_drafting && self.guard != Guard::Needless;
        if self.is_drafting && self.guard == Guard::Raised {
            self.selected = self.shortcut(&Key::Char('n')).unwrap_or(self.selected);
        }
    }

    /// The letters that were taken for shortcuts, now that more text has followed them.
    pub(crate) fn take_letters(&mut self) -> String {
        std::mem::take(&mut self.letters)
    }

    /// It has just been drawn. Returns when it will take answers, if it does not yet.
    pub(crate) fn drawn(&mut self) -> Option<Instant> {
        if self.guard == Guard::Raised {
            let quiet = if self.is_drafting { QUIET_WHILE_DRAFTING } else { QUIET };
            self.guard = Guard::Until(Instant::now() + quiet);
        }
        if let Guard::Until(time) = self.guard { Some(time) } else { None }
    }

    /// No key was waiting at `time`.
    pub(crate) fn was_still(&mut self, time: Instant) {
        if matches!(self.guard, Guard::Until(until) if until <= time) {
            self.guard = Guard::Lowered;
        }
    }

    /// Says whether `key` scrolled the detail.
    pub(crate) fn scrolls(&mut self, key: &Key) -> bool {
        match key {
            Key::PageUp => self.scroll = self.scroll.saturating_sub(self.page),
            Key::PageDown => self.scroll += self.page,
            _ => return false,
        }
        true
    }

    /// Whether `key` is text that this dialog has no use for.
    pub(crate) fn passes_on(&self, key: &Key) -> bool {
        let is_text = matches!(key, Key::Char(_) | Key::Paste(_) | Key::Backspace);
        is_text && self.input == Input::None && self.shortcut(key).is_none()
    }

    fn shortcut(&self, key: &Key) -> Option<usize> {
        self.items.iter().position(|item| item.key.map(Key::Char).as_ref() == Some(key))
    }

    pub(crate) fn key(&mut self, key: &Key) -> Option<Picked> {
        let count = self.matching.len().max(1);
        let typed = self.editor.text().trim().to_owned();
        match key {
            Key::Esc | Key::Ctrl('c') => return Some(Picked::Nothing),
            Key::Up | Key::BackTab | Key::Ctrl('p') => {
                self.selected = (self.selected + count - 1) % count
            }
            Key::Down | Key::Tab | Key::Ctrl('n') => self.selected = (self.selected + 1) % count,
            Key::Enter => {
                let item = self.matching.get(self.selected).copied().map(Picked::Item);
                return item.or((self.input != Input::Filter).then_some(Picked::Text(typed)));
            }
            Key::Char(letter) if self.input == Input::None => {
                self.selected = self.shortcut(key)?;
                let is_writing = self.is_drafting || !self.letters.is_empty();
                self.letters.push(*letter);
                let waits = is_writing || self.items.get(self.selected)?.needs_enter;
                return (!waits).then_some(Picked::Item(self.selected));
            }
            _ if self.input == Input::None => return None,
            Key::Paste(text) => {
                let text = escrow_text::truncate(text.trim(), MAX_INPUT_BYTES);
                self.editor.insert(&text.replace(['\r', '\n'], " "));
            }
            _ => self.editor.key(key),
        }
        if self.editor.text().trim() != typed {
            let query = self.editor.text().trim();
            let labels = self.items.iter().map(|item| &*item.label);
            let narrows = self.input != Input::Text || query.is_empty();
            self.matching = crate::fuzzy::rank(query, labels.filter(|_| narrows));
            // A new name must not be taken for a listed one that merely has its letters.
            let has =
                |at: &usize| self.items[*at].label.to_lowercase().contains(&query.to_lowercase());
            self.matching.retain(|at| self.input != Input::FilterOrText || has(at));
            self.selected = 0;
        }
        None
    }

    pub(crate) fn view(&mut self, size: Size) -> Frame {
        let columns = size.width.saturating_sub(2);
        let mut title =
            text::wrap(text::line(&self.title, self.tone.patch(BOLD)), columns, &[], &[]);
        let mut lower = self.item_rows(columns, ITEM_ROWS.min(size.height / 2).max(1));
        let mut cursor = None;
        if self.input != Input::None {
            let field = self.field(columns);
            let at = if self.input == Input::Text { lower.len() } else { 0 };
            cursor = field.cursor.map(|(row, column)| (at + row, column + 2));
            lower.splice(at..at, field.rows);
        }
        lower.extend(self.hints(columns));
        if self.wrapped.0 != columns {
            let wrap = |row: &Row| text::wrap(row.clone(), columns, &[], &[]);
            self.wrapped = (columns, self.detail.iter().flat_map(wrap).collect());
        }
        // The rest of a long title scrolls with the detail.
        let long_title = title.split_off(title.len().min(2));
        let total = long_title.len() + self.wrapped.1.len();
        let room = size.height.saturating_sub(title.len() + lower.len() + 1);
        self.page = if total > room { room.saturating_sub(1).max(1) } else { total };
        self.scroll = self.scroll.min(total - self.page);
        let mut rows = title;
        rows.extend(
            long_title.iter().chain(&self.wrapped.1).skip(self.scroll).take(self.page).cloned(),
        );
        if self.page < total {
            let (first, last) = (self.scroll + 1, self.scroll + self.page);
            rows.push(text::line(
                format!("rows {first}-{last} of {total} · pgup pgdn ctrl+o"),
                self.tone,
            ));
        }
        rows.extend((total > 0).then(Row::default));
        let cursor = cursor.map(|(row, column)| (row + rows.len(), column));
        rows.extend(lower);
        rows.iter_mut().for_each(|row| row.spans.insert(0, span("┃ ", self.tone)));
        Frame { rows, cursor }
    }

    fn field(&self, columns: usize) -> Frame {
        let mark = match self.input {
            _ if self.items.is_empty() => span("› ", DIM),
            Input::Text if self.matching.is_empty() => span("› ", ACCENT.patch(BOLD)),
            Input::Text => span("  ", PLAIN),
            _ => span("/ ", DIM),
        };
        if self.input == Input::Secret {
            let dots = self.editor.text().chars().count().min(columns.saturating_sub(4));
            let rows = vec![row([mark, span("•".repeat(dots), PLAIN)])];
            return Frame { rows, cursor: Some((0, dots + 2)) };
        }
        let is_answer = self.input == Input::Text;
        let mut field = self.editor.view(&mark, columns, 3);
        if self.editor.text().is_empty() && !self.items.is_empty() {
            let invitation = if is_answer { "or type an answer" } else { "type to search" };
            field.rows.iter_mut().for_each(|row| row.push_span(span(invitation, DIM)));
        }
        field
    }

    fn item_rows(&self, columns: usize, height: usize) -> Vec<Row> {
        let items: Vec<&Item> = self.matching.iter().filter_map(|at| self.items.get(*at)).collect();
        let selected = self.takes_answers().then_some(self.selected);
        // Answers are read in full; a list to search is only skimmed.
        list(
            &items,
            selected,
            Size { width: columns, height },
            matches!(self.input, Input::None | Input::Text),
        )
    }

    fn hints(&self, columns: usize) -> Vec<Row> {
        if !self.takes_answers() {
            return vec![text::line("…", DIM)];
        }
        let leave = if self.guard == Guard::Lowered { "decline" } else { "cancel" };
        let hints = [("↑↓", "move"), ("enter", "confirm"), ("esc", leave)];
        text::hints(&hints[usize::from(self.items.is_empty())..], "", columns)
    }
}

/// The items around the selected one, with their hints in a column.
pub(crate) fn list(items: &[&Item], selected: Option<usize>, size: Size, whole: bool) -> Vec<Row> {
    let first = (selected.unwrap_or_default() + 1).saturating_sub(size.height);
    let shown = || items.iter().enumerate().skip(first).take(size.height);
    let widest = shown().map(|(_, item)| text::width(&item.label)).max().unwrap_or_default();
    let mut rows = Vec::new();
    for (at, item) in shown() {
        let (mark, style) = match selected {
            Some(selected) if selected == at => ("› ", ACCENT.patch(BOLD)),
            Some(_) => ("  ", PLAIN),
            None => ("  ", DIM),
        };
        let mut content = text::line(&item.label, style);
        if !item.hint.is_empty() {
            let hint_room = text::width(&item.hint).min(size.width / 2);
            content = text::fill(content, widest.min(size.width.saturating_sub(4 + hint_room)));
            content.push_span(span(format!("  {}", item.hint), DIM));
        }
        let key = item.key.map(|key| span(format!("{key}  "), ACCENT));
        let lead: Vec<_> = [span(mark, style)].into_iter().chain(key).collect();
        let indent = span(" ".repeat(if item.key.is_some() { 5 } else { 2 }), PLAIN);
        let columns = if whole { size.width } else { usize::MAX };
        rows.extend(text::wrap(content, columns, &lead, &[indent]));
    }
    let rest = items.len().saturating_sub(first + size.height);
    rows.extend((rest > 0).then(|| text::line(format!("  … {rest} more"), DIM)));
    rows
}
