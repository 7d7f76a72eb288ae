//! Character encodings. `chardetng` guesses a file's encoding, and `encoding_rs` converts it.

use std::borrow::Cow;
use std::fmt;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{DecoderResult, UTF_8, UTF_16BE, UTF_16LE};

/// Decoded text has this character wherever the file's bytes are not valid in its encoding.
pub(crate) const UNDECODABLE: char = char::REPLACEMENT_CHARACTER;

/// This many bytes at the start of a file decide whether it is binary.
const BINARY_SAMPLE: usize = 8 << 10;

/// The detector sees this many bytes after the first one that is not ASCII. It runs over twenty
/// decoders on each byte, which is too slow for the whole of a large file.
const DETECTOR_SAMPLE: usize = 64 << 10;

/// No supported encoding takes more bytes than this for one character.
const MAX_SEQUENCE: usize = 4;

/// The character encoding of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    Utf8,
    Utf16Le,
    Utf16Be,
    /// An encoding that extends ASCII and is not Unicode, such as windows-1250 or Shift JIS.
    Legacy(&'static encoding_rs::Encoding),
}

/// The reason why text cannot be stored in a file's encoding.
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
    #[error(
        "the edit would separate a letter from its accent on line {line}, and the file's encoding \
         stores them as one. Nothing was changed. Include both in the text to replace."
    )]
    SplitCharacter { line: usize },
}

impl fmt::Display for Encoding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.codec().name())
    }
}

/// Returns whether `bytes` are not text in any encoding. The first 8 KiB decide.
pub fn is_binary(bytes: &[u8]) -> bool {
    let sample = bytes.get(..BINARY_SAMPLE).unwrap_or(bytes);
    match encoding_rs::Encoding::for_bom(bytes) {
        Some((utf16, _)) if utf16 != UTF_8 => {
            let text = utf16.decode_without_bom_handling(sample).0;
            !bytes.len().is_multiple_of(2) || has_binary_controls(text.as_bytes())
        }
        _ => has_binary_controls(sample),
    }
}

/// Text has no NUL, and few control characters other than white space and ESC.
fn has_binary_controls(sample: &[u8]) -> bool {
    let controls = sample.iter().filter(|byte| matches!(byte, 1..=6 | 0x0E..=0x1A | 0x1C..=0x1F));
    sample.contains(&0) || controls.count() * 10 > sample.len() * 3
}

fn guess(bytes: &[u8]) -> &'static encoding_rs::Encoding {
    // This changes no answer, because the detector also takes valid UTF-8 as UTF-8. It is here for
    // speed: the detector reads about 6 MB a second, and a search decodes every file of a project.
    if str::from_utf8(bytes).is_ok() {
        return UTF_8;
    }
    let end = encoding_rs::Encoding::ascii_valid_up_to(bytes) + DETECTOR_SAMPLE;
    // ISO-2022-JP is valid ASCII, and its bytes change meaning with what came before them.
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    // The input is never marked as complete, because a sample or a log may end inside a character.
    detector.feed(bytes.get(..end).unwrap_or(bytes), false);
    detector.guess(None, Utf8Detection::Allow)
}

impl Encoding {
    /// Returns the encoding that the byte order mark names, or else the detector's guess.
    pub(crate) fn detect(bytes: &[u8]) -> Self {
        match encoding_rs::Encoding::for_bom(bytes).map_or_else(|| guess(bytes), |(it, _)| it) {
            codec if codec == UTF_8 => Self::Utf8,
            codec if codec == UTF_16LE => Self::Utf16Le,
            codec if codec == UTF_16BE => Self::Utf16Be,
            codec => Self::Legacy(codec),
        }
    }

    fn codec(self) -> &'static encoding_rs::Encoding {
        match self {
            Self::Utf8 => UTF_8,
            Self::Utf16Le => UTF_16LE,
            Self::Utf16Be => UTF_16BE,
            Self::Legacy(codec) => codec,
        }
    }

    /// Returns the length of this encoding's byte order mark, or 0 if `bytes` do not start with it.
    pub(crate) fn bom_length(self, bytes: &[u8]) -> usize {
        let bom = encoding_rs::Encoding::for_bom(bytes);
        bom.filter(|&(codec, _)| codec == self.codec()).map_or(0, |(_, length)| length)
    }

    /// Returns whether a character may decode from other bytes than those that it encodes to.
    /// Shift JIS, for example, has two codes for `≒`, and Big5 has codes that can only be read.
    pub(crate) fn has_irregular_codes(self) -> bool {
        matches!(self, Self::Legacy(codec) if !codec.is_single_byte())
    }

    /// Decodes `bytes`, and also returns whether any of them became [`UNDECODABLE`].
    pub(crate) fn decode(self, bytes: &[u8]) -> (Cow<'_, str>, bool) {
        self.codec().decode_without_bom_handling(bytes)
    }

    /// Returns the length of the first byte sequence in `bytes`, and the length of its text.
    /// A sequence is one character, one malformed run, or in Big5 a letter with its accent.
    pub(crate) fn first_sequence(self, bytes: &[u8]) -> (usize, usize) {
        if bytes.first().is_some_and(u8::is_ascii) && self.codec().is_ascii_compatible() {
            return (1, 1);
        }
        let mut decoder = self.codec().new_decoder_without_bom_handling();
        let mut text = [0; 4 * MAX_SEQUENCE];
        for (byte, length) in bytes.chunks(1).take(MAX_SEQUENCE).zip(1..) {
            let last = length == bytes.len();
            match decoder.decode_to_utf8_without_replacement(byte, &mut text, last) {
                (DecoderResult::Malformed(bad, _), ..) => {
                    return (bad.into(), UNDECODABLE.len_utf8());
                }
                (_, _, 0) => {}
                (_, _, written) => return (length, written),
            }
        }
        (bytes.len(), UNDECODABLE.len_utf8())
    }

    /// Returns the bytes for `text`, or `None` if they would not decode to the same text.
    pub(crate) fn encode(self, text: &str) -> Option<Cow<'_, [u8]>> {
        match self {
            Self::Utf8 => Some(text.as_bytes().into()),
            // `encoding_rs` has no encoder for UTF-16.
            Self::Utf16Le => Some(text.encode_utf16().flat_map(u16::to_le_bytes).collect()),
            Self::Utf16Be => Some(text.encode_utf16().flat_map(u16::to_be_bytes).collect()),
            Self::Legacy(codec) => {
                // Some encoders substitute without saying so: Shift JIS writes `¥` as a backslash.
                let (bytes, ..) = codec.encode(text);
                (self.decode(&bytes).0 == text).then_some(bytes)
            }
        }
    }
}
