//! Drawing. Finished lines are printed once and scroll away; only the few rows below them are redrawn.
//!
//! Every move is relative, so the terminal is never asked where its cursor is, and a frame costs
//! the same however long the conversation is. All text passes [`Screen::encode`].

use std::fmt::Write;
use std::io;

use ratatui_core::style::{Color, Modifier, Style};

use super::Graphics;
use crate::text::{self, Row};

/// tmux copies the screen into its history when it is erased from the top left corner.
const ERASE_BELOW: &str = "\r\x1b[C\x1b[J\r\x1b[2K";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Size {
    pub(crate) width: usize,
    pub(crate) height: usize,
}

/// Something for the scrollback.
pub(crate) enum Printed {
    /// The terminal wraps what is too long, so that it copies as one line.
    Row(Row),
    Image(Vec<u8>),
}

#[derive(Default)]
pub(crate) struct Frame {
    pub(crate) rows: Vec<Row>,
    /// Row and column.
    pub(crate) cursor: Option<(usize, usize)>,
}

pub(crate) struct Screen {
    pub(crate) size: Size,
    colour: bool,
    graphics: Option<Graphics>,
    /// The rows on show, each with its width.
    shown: Vec<(String, usize)>,
    cursor: (usize, usize),
    full: bool,
    stale: bool,
}

impl Screen {
    pub(crate) fn new() -> Self {
        Self {
            size: super::size(),
            colour: std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty()),
            graphics: Graphics::detect(|name| std::env::var(name).ok()),
            shown: Vec::new(),
            cursor: (0, 0),
            full: false,
            stale: false,
        }
    }

    /// Takes the window's new size. The terminal has rewrapped the rows above the cursor by now.
    pub(crate) fn measure(&mut self) {
        self.size = super::size();
        let (width, (row, column)) = (self.size.width, self.cursor);
        let above = self.shown.iter().take(row).map(|(_, used)| used.div_ceil(width).max(1));
        self.cursor = (above.sum::<usize>() + column / width, column % width);
        self.shown.clear();
        self.stale = true;
    }

    /// Prints `history` above the live rows, and brings those up to date.
    pub(crate) fn draw(&mut self, history: Vec<Printed>, frame: &Frame) -> io::Result<()> {
        let mut out = String::new();
        self.switch(false, &mut out);
        if self.stale || !history.is_empty() {
            self.erase(&mut out);
        }
        for printed in history {
            let line = match printed {
                Printed::Row(row) => Some(self.encode(&row)),
                Printed::Image(bytes) => {
                    self.graphics.and_then(|graphics| graphics.draw(&bytes, self.size))
                }
            };
            out.extend(line.map(|line| line + "\r\n"));
        }
        self.paint(out, frame)
    }

    /// Shows `frame` on the alternate screen.
    pub(crate) fn draw_full(&mut self, frame: &Frame) -> io::Result<()> {
        let mut out = String::new();
        self.switch(true, &mut out);
        if std::mem::take(&mut self.stale) {
            out.push_str("\x1b[2J\x1b[H");
            (self.shown, self.cursor) = (Vec::new(), (0, 0));
        }
        self.paint(out, frame)
    }

    /// Prints `history` and takes the live rows away, for whoever has the terminal next.
    pub(crate) fn leave(&mut self, history: Vec<Printed>) -> io::Result<()> {
        self.stale = true;
        self.draw(history, &Frame { rows: Vec::new(), cursor: Some((0, 0)) })
    }

    /// Scrolls everything out of sight. The scrollback keeps it.
    pub(crate) fn clear(&mut self) -> io::Result<()> {
        self.leave(Vec::new())?;
        super::write(&format!("{}\x1b[H", "\n".repeat(self.size.height - 1)))
    }

    fn switch(&mut self, full: bool, out: &mut String) {
        if full == self.full {
            return;
        }
        if full {
            self.erase(out);
        }
        out.push_str(if full { "\x1b[?1049h" } else { "\x1b[?1049l" });
        super::note_alternate_screen(full);
        (self.full, self.stale, self.shown, self.cursor) = (full, true, Vec::new(), (0, 0));
    }

    fn erase(&mut self, out: &mut String) {
        up(out, self.cursor.0);
        out.push_str(ERASE_BELOW);
        (self.stale, self.shown, self.cursor) = (false, Vec::new(), (0, 0));
    }

    fn paint(&mut self, mut out: String, frame: &Frame) -> io::Result<()> {
        let hidden = frame.rows.len().saturating_sub(self.size.height);
        let fit = |row: &Row| {
            let row = text::clip(row.clone(), self.size.width);
            (self.encode(&row), text::row_width(&row))
        };
        let rows: Vec<(String, usize)> = frame.rows.iter().skip(hidden).map(fit).collect();
        let last = rows.len().saturating_sub(1);
        let cursor = frame.cursor.map_or((last, 0), |(row, column)| {
            (row.saturating_sub(hidden).min(last), column.min(self.size.width - 1))
        });
        if out.is_empty() && rows == self.shown && cursor == self.cursor {
            return Ok(());
        }
        // With wrapping off, a terminal that disagrees about a character's width cannot shift the rows.
        out.push_str("\x1b[?7l\r");
        up(&mut out, self.cursor.0);
        for (index, row) in rows.iter().enumerate() {
            out.push_str(if index > 0 { "\r\n" } else { "" });
            if self.shown.get(index) != Some(row) {
                out.extend(["\x1b[2K", &row.0]);
            }
        }
        if self.shown.len() > last + 1 {
            out.push_str("\r\n\x1b[J\x1b[A");
        }
        up(&mut out, last - cursor.0);
        let show = if frame.cursor.is_some() { "\x1b[?25h" } else { "" };
        (self.shown, self.cursor) = (rows, cursor);
        let column = cursor.1 + 1;
        super::write(&format!("\x1b[?2026h\x1b[?25l{out}\x1b[{column}G\x1b[?7h{show}\x1b[?2026l"))
    }

    fn encode(&self, row: &Row) -> String {
        let mut out = String::new();
        for span in &row.spans {
            let (codes, content) = (self.codes(span.style), text::clean(&span.content));
            if codes.is_empty() {
                out.push_str(&content);
            } else {
                let _ = write!(out, "\x1b[{codes}m{content}\x1b[0m");
            }
        }
        out
    }

    /// Only the terminal's own palette is used, which suits whatever its background is.
    fn codes(&self, style: Style) -> String {
        let attributes = [
            (Modifier::BOLD, "1"),
            (Modifier::DIM, "2"),
            (Modifier::ITALIC, "3"),
            (Modifier::UNDERLINED, "4"),
            (Modifier::REVERSED, "7"),
            (Modifier::CROSSED_OUT, "9"),
        ];
        let colour = match style.fg.filter(|_| self.colour) {
            Some(Color::Red) => Some("31"),
            Some(Color::Green) => Some("32"),
            Some(Color::Yellow) => Some("33"),
            Some(Color::Blue) => Some("34"),
            Some(Color::Magenta) => Some("35"),
            Some(Color::Cyan) => Some("36"),
            _ => None,
        };
        let set = attributes.into_iter().filter(|(flag, _)| style.add_modifier.contains(*flag));
        set.map(|(_, code)| code).chain(colour).collect::<Vec<_>>().join(";")
    }
}

fn up(out: &mut String, rows: usize) {
    if rows > 0 {
        let _ = write!(out, "\x1b[{rows}A");
    }
}
