//! Splits a body into server-sent events, or JSON lines. Unlike a standard parser, it reports what the standard
//! drops: stray lines, bad UTF-8 and half an event at the end.

use crate::limits::{ERROR_BYTES, EVENT_BYTES};

const BOM: &[u8] = b"\xef\xbb\xbf";

pub(crate) enum Frame<'a> {
    /// An event's joined `data` lines, and whether it was named `error`.
    Event {
        data: &'a str,
        named_error: bool,
    },
    NotUtf8,
}

pub(crate) enum Overflow {
    Event,
    /// So much lies outside any event that this is no event stream.
    Stray,
}

#[derive(Default)]
pub(crate) struct Framer {
    /// The event's data so far, then the line being read: a large event is held only once.
    buffer: Vec<u8>,
    line_start: usize,
    after_cr: bool,
    past_first_line: bool,
    named: bool,
    named_error: bool,
    stray: Vec<u8>,
    /// Each line that begins an object is an event.
    json_lines: bool,
}

/// What was left when the body ended.
pub(crate) struct Leftover {
    /// The data of an event that was begun and not closed.
    pub(crate) unfinished: Option<Vec<u8>>,
    /// Lines that belong to no event.
    pub(crate) stray: String,
}

impl Framer {
    pub(crate) fn of_json_lines() -> Self {
        Self { json_lines: true, ..Self::default() }
    }

    pub(crate) fn push(
        &mut self,
        mut bytes: &[u8],
        emit: &mut dyn FnMut(Frame),
    ) -> Result<(), Overflow> {
        while !bytes.is_empty() {
            if std::mem::take(&mut self.after_cr) {
                bytes = bytes.strip_prefix(b"\n").unwrap_or(bytes);
            }
            let end = memchr::memchr2(b'\n', b'\r', bytes).unwrap_or(bytes.len());
            let (piece, rest) = bytes.split_at(end);
            self.extend(piece)?;
            let Some((ending, rest)) = rest.split_first() else { break };
            self.after_cr = *ending == b'\r';
            self.end_line(emit);
            if self.stray.len() >= ERROR_BYTES {
                return Err(Overflow::Stray);
            }
            bytes = rest;
        }
        Ok(())
    }

    pub(crate) fn finish(mut self) -> Leftover {
        let line = self.line();
        if self.json_lines && line.starts_with(b"{") {
            return Leftover { unfinished: Some(self.buffer), stray: String::new() };
        }
        let cut = [&b"data:"[..], b"event:", b":"]
            .iter()
            .any(|field| !line.is_empty() && (field.starts_with(line) || line.starts_with(field)));
        if !line.is_empty() && (!cut || line.starts_with(b"data:")) {
            self.end_line(&mut |_| {});
        }
        let unfinished = (cut || self.named || !self.buffer.is_empty()).then_some(self.buffer);
        Leftover { unfinished, stray: String::from_utf8_lossy(&self.stray).trim().to_owned() }
    }

    fn extend(&mut self, piece: &[u8]) -> Result<(), Overflow> {
        if self.buffer.len() + piece.len() > EVENT_BYTES {
            return Err(Overflow::Event);
        }
        if self.buffer.capacity() - self.buffer.len() <= piece.len() {
            // Doubling would let an image's event take nearly three times the image.
            self.buffer.reserve_exact(piece.len() + self.buffer.len() / 8 + 1024);
        }
        self.buffer.extend_from_slice(piece);
        Ok(())
    }

    fn line(&self) -> &[u8] {
        let line = self.buffer.get(self.line_start..).unwrap_or_default();
        if self.past_first_line { line } else { line.strip_prefix(BOM).unwrap_or(line) }
    }

    fn end_line(&mut self, emit: &mut dyn FnMut(Frame)) {
        let line = self.line();
        let (name, value) = line.split_at(memchr::memchr(b':', line).unwrap_or(line.len()));
        let value = value.strip_prefix(b": ").or(value.strip_prefix(b":")).unwrap_or(value);
        let (line_at, value_at) = (self.buffer.len() - line.len(), self.buffer.len() - value.len());
        match name {
            _ if line.is_empty() => {
                self.buffer.truncate(self.line_start);
                self.dispatch(emit);
            }
            _ if self.json_lines && line.starts_with(b"{") => {
                self.buffer.drain(..line_at);
                self.dispatch(emit);
            }
            b"data" => {
                self.buffer.drain(self.line_start..value_at);
                self.buffer.push(b'\n');
                self.line_start = self.buffer.len();
            }
            b"event" => (self.named_error, self.named) = (value == b"error", true),
            b"" | b"id" | b"retry" => {}
            _ if line.trim_ascii().is_empty() => {}
            _ => {
                self.stray.extend(self.buffer.iter().skip(line_at).take(ERROR_BYTES));
                self.stray.push(b'\n');
            }
        }
        self.buffer.truncate(self.line_start);
        self.past_first_line = true;
    }

    fn dispatch(&mut self, emit: &mut dyn FnMut(Frame)) {
        match std::str::from_utf8(self.buffer.trim_ascii()) {
            Ok("") if !self.named_error => {}
            Ok(data) => emit(Frame::Event { data, named_error: self.named_error }),
            Err(_) => emit(Frame::NotUtf8),
        }
        self.buffer.clear();
        (self.line_start, self.named, self.named_error) = (0, false, false);
    }
}
