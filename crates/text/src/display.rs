//! Making untrusted text safe to put on a terminal or a page.

use std::borrow::Cow;

/// An escape sequence longer than this is taken to be unterminated, so that it cannot hide the rest.
const MAX_SEQUENCE: usize = 4096;

/// Whether `character` reorders the text around it or takes up no room.
pub(crate) fn is_hidden(character: char) -> bool {
    matches!(character,
        '\u{AD}' | '\u{34F}' | '\u{61C}' | '\u{115F}' | '\u{1160}' | '\u{180E}' | '\u{200B}'
        | '\u{200E}' | '\u{200F}' | '\u{2028}'..='\u{202E}' | '\u{2060}'..='\u{206F}' | '\u{3164}'
        | '\u{FEFF}' | '\u{FFA0}' | '\u{FFF9}'..='\u{FFFB}' | '\u{E0000}'..='\u{E0FFF}')
}

/// Joiners and variation selectors shape emoji and some scripts; after ASCII they only hide.
pub(crate) fn is_joiner(character: char) -> bool {
    matches!(character, '\u{200C}' | '\u{200D}' | '\u{FE00}'..='\u{FE0F}')
}

/// `text` with nothing removed, and every control, bidirectional and invisible character spelled
/// out (`\r`, `\u{1b}`, `\u{202e}`). Line feeds and tabs stay. For what a person must approve.
pub fn visible(text: &str) -> Cow<'_, str> {
    spell_out(text, &['\n', '\t'])
}

/// Like [`visible`], but line feeds and tabs are spelled out too. For paths, names and titles.
pub fn visible_line(text: &str) -> Cow<'_, str> {
    spell_out(text, &[])
}

fn spell_out<'a>(text: &'a str, kept: &[char]) -> Cow<'a, str> {
    let mut out = String::new();
    let (mut done, mut joinable) = (0, false);
    for (at, character) in text.char_indices() {
        let spelled = (character.is_control() && !kept.contains(&character))
            || is_hidden(character)
            || (is_joiner(character) && !joinable);
        if spelled {
            out.push_str(&text[done..at]);
            out.extend(character.escape_default());
            done = at + character.len_utf8();
        }
        joinable = !spelled && !character.is_ascii();
    }
    if done == 0 { Cow::Borrowed(text) } else { Cow::Owned(out + &text[done..]) }
}

/// A whole text through an [`EscapeFilter`].
pub fn strip_escapes(text: &str) -> String {
    EscapeFilter::default().push(text)
}

/// Removes terminal escape sequences and control characters from a stream, wherever its chunks
/// split. Carriage returns become line feeds, and bidirectional overrides are spelled out.
/// Nothing is held back, so there is nothing to flush.
#[derive(Clone, Debug, Default)]
pub struct EscapeFilter {
    state: State,
    sequence_length: usize,
    line: LineState,
}

/// Where the stream is in the grammar of ECMA-48.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum State {
    #[default]
    Text,
    Escape,
    Intermediate,
    ControlSequence,
    ControlString,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum LineState {
    #[default]
    Empty,
    Started,
    /// A carriage return has already been written as this line's line feed.
    Returned,
}

impl EscapeFilter {
    /// The printable part of the next chunk.
    pub fn push(&mut self, chunk: &str) -> String {
        let mut out = String::with_capacity(chunk.len());
        for character in chunk.chars() {
            if !self.is_in_sequence(character) {
                self.print(character, &mut out);
            }
        }
        out
    }

    fn is_in_sequence(&mut self, character: char) -> bool {
        use State::{ControlSequence, ControlString, Escape, Intermediate, Text};
        self.sequence_length = if self.state == Text { 0 } else { self.sequence_length + 1 };
        if self.sequence_length > MAX_SEQUENCE {
            self.state = Text;
        }
        let next = match (self.state, character) {
            (_, '\x1b') => {
                self.sequence_length = 0;
                Some(Escape)
            }
            (Text, '\u{9b}') | (Escape, '[') => Some(ControlSequence),
            (Escape, ']' | 'P' | 'X' | '^' | '_') => Some(ControlString),
            (Escape | Intermediate, ' '..='/') => Some(Intermediate),
            (ControlSequence, ' '..='?') => Some(ControlSequence),
            (Escape | Intermediate | ControlSequence, '0'..='~') => Some(Text),
            (ControlString, '\x07' | '\u{9c}') => Some(Text),
            (ControlString, _) if character != '\n' => Some(ControlString),
            _ => None,
        };
        self.state = next.unwrap_or(Text);
        next.is_some()
    }

    fn print(&mut self, character: char, out: &mut String) {
        match (character, self.line) {
            ('\r', LineState::Started) => {
                out.push('\n');
                self.line = LineState::Returned;
            }
            ('\n', line) => {
                out.extend((line != LineState::Returned).then_some('\n'));
                self.line = LineState::Empty;
            }
            _ if character.is_control() && character != '\t' => {}
            _ => {
                if matches!(character, '\u{202A}'..='\u{202E}' | '\u{2066}'..='\u{2069}') {
                    out.extend(character.escape_default());
                } else {
                    out.push(character);
                }
                self.line = LineState::Started;
            }
        }
    }
}

/// Decodes UTF-8 whose characters may be split across chunks. Invalid bytes become U+FFFD.
#[derive(Clone, Debug, Default)]
pub struct Utf8Stream {
    pending: Vec<u8>,
}

impl Utf8Stream {
    /// The characters that `chunk` completes.
    pub fn push(&mut self, chunk: &[u8]) -> String {
        self.pending.extend_from_slice(chunk);
        let last = &self.pending[self.pending.len().saturating_sub(3)..];
        let partial = last.utf8_chunks().last().map_or(&[][..], |chunk| chunk.invalid());
        let may_go_on = str::from_utf8(partial).is_err_and(|error| error.error_len().is_none());
        let ready = self.pending.len() - if may_go_on { partial.len() } else { 0 };
        let text = String::from_utf8_lossy(&self.pending[..ready]).into_owned();
        self.pending.drain(..ready);
        text
    }

    /// Ends the stream: U+FFFD if it stopped inside a character, else nothing.
    pub fn finish(&mut self) -> String {
        String::from_utf8_lossy(&std::mem::take(&mut self.pending)).into_owned()
    }
}

/// `1 file`, `2 files`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
