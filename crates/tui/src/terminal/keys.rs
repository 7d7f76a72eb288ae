//! Bytes from the terminal, as keys.
//!
//! The UI reads the terminal itself, so that it knows what was typed before a question appeared,
//! and so that a paste has a limit.

pub(crate) const MAX_PASTE_BYTES: usize = 8 << 20;
const MAX_SEQUENCE_BYTES: usize = 64;
const PASTE_END: &[u8] = b"\x1b[201~";
const ESC: u8 = 0x1b;
const SHIFT: u32 = 1;
const ALT: u32 = 2;
const CTRL: u32 = 4;
const KEYPAD_ENTER: u32 = 57414;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Key {
    Char(char),
    Ctrl(char),
    Alt(char),
    Enter,
    /// Enter with a modifier, or Ctrl+J.
    Newline,
    Tab,
    BackTab,
    Backspace,
    Delete,
    Esc,
    Up,
    Down,
    Left,
    Right,
    Home,
    End,
    PageUp,
    PageDown,
    Paste(String),
    /// A paste over [`MAX_PASTE_BYTES`].
    OversizedPaste,
    /// The window has gained the focus, or lost it.
    Focus(bool),
}

#[derive(Default)]
pub(crate) struct Decoder {
    /// The start of a sequence or of a character.
    pending: Vec<u8>,
    paste: Option<Paste>,
}

#[derive(Default)]
struct Paste {
    bytes: Vec<u8>,
    oversized: bool,
}

impl Decoder {
    pub(crate) fn push(&mut self, bytes: &[u8]) -> Vec<Key> {
        let mut keys = Vec::new();
        bytes.iter().for_each(|&byte| self.take(byte, &mut keys));
        keys
    }

    /// Whether only a pause can tell Esc from the start of a sequence.
    pub(crate) fn is_undecided(&self) -> bool {
        matches!(self.pending[..], [ESC] | [ESC, b'[' | b'O'])
    }

    /// The pause has come.
    pub(crate) fn settle(&mut self) -> Option<Key> {
        (std::mem::take(&mut self.pending) == [ESC]).then_some(Key::Esc)
    }

    fn take(&mut self, byte: u8, keys: &mut Vec<Key>) {
        if let Some(paste) = &mut self.paste {
            if let Some(key) = paste.take(byte) {
                keys.push(key);
                self.paste = None;
            }
            return;
        }
        if byte == ESC {
            keys.extend(self.settle());
        }
        self.pending.push(byte);
        let key = match &self.pending[..] {
            [ESC] | [ESC, b'[' | b'O'] => return,
            b"\x1b[200~" => {
                self.paste = Some(Paste::default());
                None
            }
            [ESC, b'[' | b'O', parameters @ .., last @ b'@'..=b'~'] => sequence(parameters, *last),
            [ESC, b'[', .., b' '..=b'?'] if self.pending.len() < MAX_SEQUENCE_BYTES => return,
            [ESC, byte] => modified((*byte).into(), ALT),
            [ESC, ..] => None,
            bytes => match str::from_utf8(bytes) {
                Ok(text) => text.chars().next().and_then(|only| modified(only.into(), 0)),
                Err(error) if error.error_len().is_none() => return,
                Err(_) if bytes.len() > 1 => {
                    self.pending.clear();
                    return self.take(byte, keys);
                }
                Err(_) => None,
            },
        };
        self.pending.clear();
        keys.extend(key);
    }
}

impl Paste {
    fn take(&mut self, byte: u8) -> Option<Key> {
        self.bytes.push(byte);
        if byte == b'~'
            && let Some(text) = self.bytes.strip_suffix(PASTE_END)
        {
            let text = || Key::Paste(String::from_utf8_lossy(text).into_owned());
            return Some(if self.oversized { Key::OversizedPaste } else { text() });
        }
        if self.bytes.len() > MAX_PASTE_BYTES + PASTE_END.len() {
            self.bytes.drain(..MAX_PASTE_BYTES);
            self.oversized = true;
        }
        None
    }
}

fn sequence(parameters: &[u8], last: u8) -> Option<Key> {
    let fields: Vec<&str> = str::from_utf8(parameters).ok()?.split(';').collect();
    let number = |field: usize, part: usize| -> Option<u32> {
        fields.get(field)?.split(':').nth(part)?.parse().ok()
    };
    let modifiers = number(1, 0).unwrap_or(1).saturating_sub(1);
    let by_word = modifiers & (ALT | CTRL) != 0;
    Some(match (last, number(0, 0)) {
        (b'A', _) => Key::Up,
        (b'B', _) => Key::Down,
        (b'C', _) if by_word => Key::Alt('f'),
        (b'D', _) if by_word => Key::Alt('b'),
        (b'C', _) => Key::Right,
        (b'D', _) => Key::Left,
        (b'H', _) | (b'~', Some(1 | 7)) => Key::Home,
        (b'F', _) | (b'~', Some(4 | 8)) => Key::End,
        (b'I' | b'O', None) => Key::Focus(last == b'I'),
        (b'Z', _) => Key::BackTab,
        (b'~', Some(3)) => Key::Delete,
        (b'~', Some(5)) => Key::PageUp,
        (b'~', Some(6)) => Key::PageDown,
        (b'~', Some(27)) => return modified(number(2, 0)?, modifiers),
        // On a layout that is not Latin, the third part names the key as on a US keyboard.
        (b'u', Some(code)) => {
            return modified(number(0, 2).filter(|_| code > 0x7f).unwrap_or(code), modifiers);
        }
        _ => return None,
    })
}

fn modified(code: u32, modifiers: u32) -> Option<Key> {
    let held = |modifier: u32| modifiers & modifier != 0;
    let character = if code == KEYPAD_ENTER { '\r' } else { char::from_u32(code)? };
    Some(match character {
        '\r' if held(SHIFT | ALT | CTRL) => Key::Newline,
        '\r' => Key::Enter,
        '\n' => Key::Newline,
        'j' if held(CTRL) => Key::Newline,
        '\t' if held(SHIFT) => Key::BackTab,
        '\t' => Key::Tab,
        '\x7f' | '\x08' if held(ALT | CTRL) => Key::Ctrl('w'),
        '\x7f' | '\x08' => Key::Backspace,
        '\x1b' => Key::Esc,
        '\x01'..='\x1a' => Key::Ctrl(char::from_u32(code + 0x60)?),
        _ if character.is_control() => return None,
        // Kitty's numbers for keys that type nothing.
        '\u{e000}'..='\u{e0ff}' => return None,
        _ if held(CTRL) => Key::Ctrl(character),
        _ if held(ALT) => Key::Alt(character),
        _ => Key::Char(character),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_are_the_same_wherever_the_input_splits() {
        let input = "é\x1b[1;5D\x1b[13;2u\x1b[1089::99;5u\x1bOA\x1b\r\x1b[200~a\r\x1b[Ab\x1b[201~\x1b\x1b[Z\x03";
        let expected = [
            Key::Char('é'),
            Key::Alt('b'),
            Key::Newline,
            Key::Ctrl('c'),
            Key::Up,
            Key::Newline,
            Key::Paste("a\r\x1b[Ab".into()),
            Key::Esc,
            Key::BackTab,
            Key::Ctrl('c'),
        ];
        for size in 1..input.len() {
            let mut decoder = Decoder::default();
            let keys: Vec<Key> =
                input.as_bytes().chunks(size).flat_map(|chunk| decoder.push(chunk)).collect();
            assert_eq!(keys, expected);
        }
    }

    #[test]
    fn a_broken_character_costs_only_itself() {
        assert_eq!(Decoder::default().push(b"\xe2\x82a\xffb"), [Key::Char('a'), Key::Char('b')]);
    }

    #[test]
    fn nothing_of_an_oversized_paste_becomes_a_key() {
        let input = format!("\x1b[200~{}\x1b[201~x", "y\r".repeat(MAX_PASTE_BYTES / 2 + 9));
        let keys = Decoder::default().push(input.as_bytes());
        assert_eq!(keys, [Key::OversizedPaste, Key::Char('x')]);
    }
}
