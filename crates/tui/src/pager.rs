//! Long text on the whole screen.

use crate::terminal::{Frame, Key, Size};
use crate::text::{self, BOLD, DIM, Row, span};

/// A position in rows that do not all fit.
#[derive(Default)]
pub(crate) struct Scroll {
    pub(crate) top: usize,
    pub(crate) height: usize,
}

impl Scroll {
    pub(crate) fn key(&mut self, key: &Key) {
        let page = self.height.saturating_sub(1).max(1);
        self.top = match key {
            Key::Up | Key::Char('k') => self.top.saturating_sub(1),
            Key::Down | Key::Char('j') => self.top.saturating_add(1),
            Key::PageUp | Key::Ctrl('b' | 'u') => self.top.saturating_sub(page),
            Key::PageDown | Key::Ctrl('f' | 'd') | Key::Char(' ') => self.top.saturating_add(page),
            Key::Home | Key::Char('g') => 0,
            Key::End | Key::Char('G') => usize::MAX,
            _ => self.top,
        };
    }

    /// Settles on a window of `height` in `total` rows.
    pub(crate) fn fit(&mut self, total: usize, height: usize) {
        (self.top, self.height) = (self.top.min(total.saturating_sub(height)), height);
    }

    /// A rule that says where the window is, if there is more than it shows.
    pub(crate) fn rule(&self, total: usize, columns: usize) -> Row {
        let place = format!(" {}-{} of {total} ──", self.top + 1, self.top + self.height);
        let place = if total > self.height { place } else { String::new() };
        text::line("─".repeat(columns.saturating_sub(text::width(&place))) + &place, DIM)
    }
}

pub(crate) struct Pager {
    title: &'static str,
    content: Vec<Row>,
    /// `content`, wrapped to this width.
    wrapped: (usize, Vec<Row>),
    pub(crate) scroll: Scroll,
}

impl Pager {
    pub(crate) fn new(title: &'static str, content: Vec<Row>) -> Self {
        Self { title, content, wrapped: (0, Vec::new()), scroll: Scroll::default() }
    }

    pub(crate) fn view(&mut self, size: Size) -> Frame {
        if self.wrapped.0 != size.width {
            let wrap = |row: &Row| text::wrap(row.clone(), size.width, &[], &[]);
            self.wrapped = (size.width, self.content.iter().flat_map(wrap).collect());
        }
        let hints = text::hints(&[("↑↓ pgup pgdn", "scroll"), ("q", "close")], "", size.width);
        let (total, height) = (self.wrapped.1.len(), size.height.saturating_sub(2 + hints.len()));
        self.scroll.fit(total, height);
        let mut rows = vec![text::row([span(self.title, BOLD)])];
        rows.extend(self.wrapped.1.iter().skip(self.scroll.top).take(height).cloned());
        rows.resize(height + 1, Row::default());
        rows.push(self.scroll.rule(total, size.width));
        rows.extend(hints);
        Frame { rows, cursor: None }
    }
}
