//! Character encodings: telling them apart, and converting single runs of text.

use std::borrow::Cow;
use std::fmt;

/// Stands, in decoded text, for bytes that mean nothing in the file's encoding.
pub(crate) const UNDECODABLE: char = char::REPLACEMENT_CHARACTER;

/// How much of a file's start decides whether it is binary.
const SAMPLE: usize = 8192;

/// What Windows puts at 0x80..=0x9F, where Latin-1 has control characters that no text uses.
const WINDOWS_1252: [char; 32] = [
    '€', '\u{81}', '‚', 'ƒ', '„', '…', '†', '‡', 'ˆ', '‰', 'Š', '‹', 'Œ', '\u{8d}', 'Ž', '\u{8f}',
    '\u{90}', '‘', '’', '“', '”', '•', '–', '—', '˜', '™', 'š', '›', 'œ', '\u{9d}', 'ž', 'Ÿ',
];

/// How a file's bytes stand for characters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    /// UTF-8, perhaps with stray bytes.
    Utf8,
    Utf16Le,
    Utf16Be,
    /// Latin-1, read as its superset Windows-1252.
    Latin1,
    /// Another extension of ASCII, such as Shift JIS. Only its ASCII can be read or written.
    Unknown,
}

/// Why text cannot be stored in a file's encoding.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum EncodeError {
    #[error(
        "the file is in {encoding}, which cannot hold {character:?} (U+{:04X}, line {line} of the \
         new text). Nothing was changed. Use an escape sequence or another character.",
        u32::from(*.character)
    )]
    Unencodable { character: char, line: usize, encoding: Encoding },
    #[error(
        "line {line} of the new text has U+FFFD, which only stands for bytes of the file that \
         cannot be decoded; writing it would destroy them. Nothing was changed. Edit just the \
         text around those characters."
    )]
    UndecodableBytes { line: usize },
}

impl fmt::Display for Encoding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Utf8 => "UTF-8",
            Self::Utf16Le => "UTF-16 LE",
            Self::Utf16Be => "UTF-16 BE",
            Self::Latin1 => "Latin-1",
            Self::Unknown => "an unknown legacy encoding",
        })
    }
}

impl Encoding {
    /// The encoding of `bytes`, or `None` if they are binary.
    pub(crate) fn detect(bytes: &[u8]) -> Option<Self> {
        let sample = bytes.get(..SAMPLE).unwrap_or(bytes);
        if bytes.len().is_multiple_of(2) {
            let utf16 = [Self::Utf16Le, Self::Utf16Be].into_iter().find(|it| it.is_utf16(sample));
            if utf16.is_some() {
                return utf16;
            }
        }
        if !is_text(sample.iter().map(|&byte| byte.into())) {
            None
        } else if bytes.starts_with(Self::Utf8.bom()) || is_mostly_utf8(bytes) {
            Some(Self::Utf8)
        } else if is_western(bytes) {
            Some(Self::Latin1)
        } else {
            Some(Self::Unknown)
        }
    }

    pub(crate) fn bom(self) -> &'static [u8] {
        match self {
            Self::Utf8 => b"\xEF\xBB\xBF",
            Self::Utf16Le => b"\xFF\xFE",
            Self::Utf16Be => b"\xFE\xFF",
            Self::Latin1 | Self::Unknown => b"",
        }
    }

    fn units(self, bytes: &[u8]) -> impl Iterator<Item = u16> + Clone {
        let read = if self == Self::Utf16Be { u16::from_be_bytes } else { u16::from_le_bytes };
        bytes.as_chunks().0.iter().map(move |&pair| read(pair))
    }

    /// Without a BOM, UTF-16 shows as mostly Latin-1 with a zero beside each byte.
    fn is_utf16(self, sample: &[u8]) -> bool {
        let units = self.units(sample);
        let latin = units.clone().filter(|&unit| unit < 0x100).count();
        let likely = sample.starts_with(self.bom()) || (latin >= 4 && latin * 3 >= sample.len());
        likely && is_text(units)
    }

    /// Decodes `bytes`, and says whether any of them became [`UNDECODABLE`].
    pub(crate) fn decode(self, bytes: &[u8]) -> (Cow<'_, str>, bool) {
        let mut lossy = false;
        let mut undecodable = || {
            lossy = true;
            UNDECODABLE
        };
        let text = match self {
            Self::Utf8 => {
                if let Ok(text) = str::from_utf8(bytes) {
                    return (Cow::Borrowed(text), false);
                }
                let mut text = String::with_capacity(bytes.len());
                for chunk in bytes.utf8_chunks() {
                    text.push_str(chunk.valid());
                    text.extend(chunk.invalid().iter().map(|_| undecodable()));
                }
                text
            }
            Self::Utf16Le | Self::Utf16Be => char::decode_utf16(self.units(bytes))
                .map(|unit| unit.unwrap_or_else(|_| undecodable()))
                .collect(),
            Self::Latin1 => bytes.iter().map(|&byte| latin1_char(byte)).collect(),
            Self::Unknown => bytes
                .iter()
                .map(|&byte| if byte.is_ascii() { byte.into() } else { undecodable() })
                .collect(),
        };
        (Cow::Owned(text), lossy)
    }

    /// How many bytes at the start of `bytes` were decoded to `text`.
    pub(crate) fn width(self, text: &str, bytes: &[u8]) -> usize {
        match self {
            Self::Utf8 => text.chars().fold(0, |at, character| {
                let stray = character == UNDECODABLE
                    && bytes.get(at..at + 3) != Some("\u{FFFD}".as_bytes());
                at + if stray { 1 } else { character.len_utf8() }
            }),
            Self::Utf16Le | Self::Utf16Be => text.encode_utf16().count() * 2,
            Self::Latin1 | Self::Unknown => text.chars().count(),
        }
    }

    /// Appends `text` to `out`, or gives the offset of a character that does not fit.
    pub(crate) fn encode(self, text: &str, out: &mut Vec<u8>) -> Result<(), usize> {
        match self {
            Self::Utf8 => out.extend_from_slice(text.as_bytes()),
            Self::Utf16Le => out.extend(text.encode_utf16().flat_map(u16::to_le_bytes)),
            Self::Utf16Be => out.extend(text.encode_utf16().flat_map(u16::to_be_bytes)),
            Self::Latin1 | Self::Unknown => {
                for (at, character) in text.char_indices() {
                    let fits = self == Self::Latin1 || character.is_ascii();
                    out.push(latin1_byte(character).filter(|_| fits).ok_or(at)?);
                }
            }
        }
        Ok(())
    }

    /// The refusal for the character at offset `at` of `text`.
    pub(crate) fn refusal(self, text: &str, at: usize, line: usize) -> EncodeError {
        let character = text.get(at..).and_then(|rest| rest.chars().next()).unwrap_or(UNDECODABLE);
        EncodeError::Unencodable { character, line, encoding: self }
    }
}

fn latin1_char(byte: u8) -> char {
    WINDOWS_1252.get(usize::from(byte.wrapping_sub(0x80))).copied().unwrap_or(byte.into())
}

fn latin1_byte(character: char) -> Option<u8> {
    let plain = u8::try_from(character).ok().filter(|&byte| latin1_char(byte) == character);
    plain.or_else(|| (0x80..=0x9F).find(|&byte| latin1_char(byte) == character))
}

/// Text has no NUL, and few control characters beyond white space and ESC.
fn is_text(units: impl Iterator<Item = u16>) -> bool {
    let (mut total, mut controls) = (0usize, 0usize);
    for unit in units {
        if unit == 0 {
            return false;
        }
        total += 1;
        controls += usize::from(matches!(unit, 1..=6 | 0x0E..=0x1A | 0x1C..=0x1F));
    }
    controls * 10 <= total * 3
}

/// Legacy encodings rarely form a valid multi-byte sequence by chance.
fn is_mostly_utf8(bytes: &[u8]) -> bool {
    if str::from_utf8(bytes).is_ok() {
        return true;
    }
    let (mut sequences, mut strays) = (0, 0);
    for chunk in bytes.utf8_chunks() {
        sequences += chunk.valid().bytes().filter(|&byte| byte >= 0xC0).count();
        strays += chunk.invalid().len();
    }
    sequences * 2 >= strays
}

/// Western text has accents here and there; other scripts have whole words of high bytes.
fn is_western(bytes: &[u8]) -> bool {
    let runs = || bytes.split(u8::is_ascii).map(<[u8]>::len);
    runs().filter(|&run| run >= 4).sum::<usize>() * 2 <= runs().sum()
}
