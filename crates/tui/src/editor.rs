//! Text with a cursor, edited by the keys that shells use.

use std::ops::Range;

use unicode_segmentation::UnicodeSegmentation;

use crate::terminal::{Frame, Key};
use crate::text::{self, PLAIN, Span, row, span};

/// Only this much on either side of the cursor is laid out, so that a frame's cost has a limit.
const WINDOW_BYTES: usize = 4096;

#[derive(Default)]
pub(crate) struct Editor {
    text: String,
    cursor: usize,
    /// What was cut last, for Ctrl+Y.
    cut: String,
}

impl Editor {
    pub(crate) fn text(&self) -> &str {
        &self.text
    }

    pub(crate) fn before_cursor(&self) -> &str {
        &self.text[..self.cursor]
    }

    pub(crate) fn set(&mut self, text: String) -> String {
        self.cursor = text.len();
        std::mem::replace(&mut self.text, text)
    }

    pub(crate) fn insert(&mut self, text: &str) {
        self.replace_back(0, text);
    }

    /// Puts `text` in place of the `bytes` before the cursor.
    pub(crate) fn replace_back(&mut self, bytes: usize, text: &str) {
        let start = self.text.floor_char_boundary(self.cursor.saturating_sub(bytes));
        self.text.replace_range(start..self.cursor, text);
        self.cursor = start + text.len();
    }

    pub(crate) fn key(&mut self, key: &Key) {
        let here = self.cursor;
        match key {
            Key::Char(character) => self.insert(character.encode_utf8(&mut [0; 4])),
            Key::Left | Key::Ctrl('b') => self.cursor = self.previous(),
            Key::Right | Key::Ctrl('f') => self.cursor = self.next(),
            Key::Alt('b') => self.cursor = self.word_start(),
            Key::Alt('f') => self.cursor = self.word_end(),
            Key::Home | Key::Ctrl('a') => self.cursor = self.line().start,
            Key::End | Key::Ctrl('e') => self.cursor = self.line().end,
            Key::Backspace => drop(self.remove(self.previous()..here)),
            Key::Delete | Key::Ctrl('d') => drop(self.remove(here..self.next())),
            Key::Ctrl('w') => self.cut = self.remove(self.word_start()..here),
            Key::Alt('d') => self.cut = self.remove(here..self.word_end()),
            Key::Ctrl('u') => self.cut = self.remove(self.line().start.min(self.previous())..here),
            Key::Ctrl('k') => self.cut = self.remove(here..self.line().end.max(self.next())),
            Key::Ctrl('y') => self.insert(&self.cut.clone()),
            _ => {}
        }
    }

    /// Moves a row up or down, and says whether there was one.
    pub(crate) fn move_by_row(&mut self, step: isize, columns: usize) -> bool {
        let (rows, at, column) = self.layout(columns);
        let Some(target) = at.checked_add_signed(step).and_then(|at| rows.get(at)) else {
            return false;
        };
        let mut used = 0;
        let mut characters = self.text[target.clone()].grapheme_indices(true);
        let beyond = characters.find(|(_, character)| {
            used += text::width(character);
            used > column
        });
        self.cursor = beyond.map_or(target.end, |(offset, _)| target.start + offset);
        // The end of a wrapped row is the start of the next.
        if beyond.is_none() && self.cursor != self.line().end {
            self.cursor = self.previous();
        }
        true
    }

    /// At most `height` rows around the cursor, after a `mark` two columns wide.
    pub(crate) fn view(&self, mark: &Span, columns: usize, height: usize) -> Frame {
        let (rows, at, column) = self.layout(columns);
        let first = (at + 1).saturating_sub(height.max(1));
        let show = |(index, range): (usize, Range<usize>)| {
            let mark = if index == 0 { mark.clone() } else { span("  ", PLAIN) };
            row([mark, span(&self.text[range], PLAIN)])
        };
        let rows = rows.into_iter().enumerate().skip(first).take(height.max(1)).map(show).collect();
        Frame { rows, cursor: Some((at - first, column + 2)) }
    }

    /// The rows near the cursor, the one that it is on, and its column there.
    fn layout(&self, columns: usize) -> (Vec<Range<usize>>, usize, usize) {
        let first = (self.cursor / WINDOW_BYTES).saturating_sub(1) * WINDOW_BYTES;
        let mut start = self.text.floor_char_boundary(first);
        let end = self.text.floor_char_boundary(self.cursor + WINDOW_BYTES);
        let mut rows = Vec::new();
        for line in self.text[start..end].split('\n') {
            let pieces = text::breaks(line, columns.saturating_sub(3).max(2));
            rows.extend(pieces.into_iter().map(|piece| start + piece.start..start + piece.end));
            start += line.len() + 1;
        }
        let at = rows.iter().rposition(|row| row.start <= self.cursor).unwrap_or_default();
        let column = rows.get(at).map_or(0, |row| text::width(&self.text[row.start..self.cursor]));
        (rows, at, column)
    }

    fn remove(&mut self, range: Range<usize>) -> String {
        self.cursor = range.start;
        self.text.drain(range).collect()
    }

    fn previous(&self) -> usize {
        self.cursor - self.before_cursor().graphemes(true).next_back().map_or(0, str::len)
    }

    fn next(&self) -> usize {
        self.cursor + self.text[self.cursor..].graphemes(true).next().map_or(0, str::len)
    }

    fn word_start(&self) -> usize {
        self.before_cursor().trim_end().trim_end_matches(|it: char| !it.is_whitespace()).len()
    }

    fn word_end(&self) -> usize {
        let after = self.text[self.cursor..].trim_start();
        self.text.len() - after.trim_start_matches(|it: char| !it.is_whitespace()).len()
    }

    fn line(&self) -> Range<usize> {
        let end =
            self.text[self.cursor..].find('\n').map_or(self.text.len(), |at| self.cursor + at);
        self.before_cursor().rfind('\n').map_or(0, |at| at + 1)..end
    }
}
