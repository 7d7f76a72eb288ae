//! Decodes a text file, and encodes changed text so that the file's other bytes stay as they were.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet, VecDeque};
use std::ops::Range;
use std::sync::OnceLock;

use crate::encoding::{EncodeError, Encoding, UNDECODABLE, is_binary};
use crate::lines::{LineEndings, line_number, lines, to_lf};

/// The conventions with which a text file was saved.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Conventions {
    pub encoding: Encoding,
    pub bom: bool,
    pub line_endings: LineEndings,
    pub final_newline: bool,
}

/// A decoded text file.
#[derive(Clone, Debug)]
pub struct Document<'a> {
    bom: &'a [u8],
    body: &'a [u8],
    text: Cow<'a, str>,
    encoding: Encoding,
    lossy: bool,
    /// Where in `body` each character first occurs. See [`Self::own_codes`].
    own_codes: OnceLock<HashMap<char, Range<usize>>>,
}

/// Decodes a file, or returns `None` if it is binary. Valid UTF-8 is borrowed, not copied.
pub fn decode(bytes: &[u8]) -> Option<Document<'_>> {
    (!is_binary(bytes)).then(|| decode_even_if_binary(bytes))
}

/// Decodes a file that has to be searched for secrets or settings whatever else it holds.
pub fn decode_even_if_binary(bytes: &[u8]) -> Document<'_> {
    Document::new(bytes, Encoding::detect(bytes))
}

/// Returns whether text can be moved between these versions of a file without altering its bytes,
/// other than to follow a conversion to another encoding.
///
/// It cannot if a version does not encode back to its own bytes. Nor can it if the detector has
/// guessed differently for versions that were saved alike, because they would seem to be converted.
pub fn can_merge_as_text(versions: &[Document<'_>]) -> bool {
    let guessed_apart = |a: &Document<'_>, b: &Document<'_>| match (a.encoding, b.encoding) {
        (a, b) if a == b => false,
        (Encoding::Legacy(_), Encoding::Legacy(_)) => true,
        _ => !a.non_ascii_lines().is_disjoint(&b.non_ascii_lines()),
    };
    versions.iter().all(|version| {
        version.encoding.encode(&version.text).is_some_and(|bytes| bytes == version.body)
            && !versions.iter().any(|other| guessed_apart(version, other))
    })
}

/// The same place in a document's text and in its bytes.
#[derive(Clone, Copy, Default)]
struct Position {
    text: usize,
    byte: usize,
}

impl<'a> Document<'a> {
    pub(crate) fn new(bytes: &'a [u8], encoding: Encoding) -> Self {
        let (bom, body) = bytes.split_at(encoding.bom_length(bytes));
        let (text, lossy) = encoding.decode(body);
        Self { bom, body, text, encoding, lossy, own_codes: OnceLock::new() }
    }

    /// Returns the text with its own line endings and no BOM. Undecodable bytes show as U+FFFD.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Returns the text with LF line endings. Models are shown this form, and line numbers count it.
    pub fn lf_text(&self) -> Cow<'_, str> {
        to_lf(&self.text)
    }

    pub fn has_undecodable_bytes(&self) -> bool {
        self.lossy
    }

    pub fn encoding(&self) -> Encoding {
        self.encoding
    }

    pub fn conventions(&self) -> Conventions {
        Conventions {
            encoding: self.encoding,
            bom: !self.bom.is_empty(),
            line_endings: LineEndings::of(&self.text),
            final_newline: self.text.ends_with(['\n', '\r']),
        }
    }

    /// Encodes `text` with this file's encoding and BOM, and leaves its line endings as they are.
    ///
    /// Unchanged lines get their original bytes, so `encode(text())` returns the original file.
    /// A changed line that has undecodable bytes is refused.
    pub fn encode(&self, text: &str) -> Result<Vec<u8>, EncodeError> {
        let mut out = Vec::with_capacity(self.bom.len() + text.len());
        out.extend_from_slice(self.bom);
        let mut originals = self.original_lines(text);
        for (line, number) in lines(text).zip(1..) {
            match originals.get_mut(line.content).and_then(VecDeque::pop_front) {
                Some(bytes) => out.extend_from_slice(bytes),
                None => self.append(line.content, number, &mut out)?,
            }
            self.append(line.ending_str(), number, &mut out)?;
        }
        Ok(out)
    }

    /// Encodes new text onto `out`. An error gives `line` as the place of the text.
    fn append(&self, text: &str, line: usize, out: &mut Vec<u8>) -> Result<(), EncodeError> {
        let encoding = self.encoding;
        if self.lossy && text.contains(UNDECODABLE) {
            return Err(EncodeError::UndecodableBytes { line });
        }
        if (text.is_ascii() || !encoding.has_irregular_codes())
            && let Some(bytes) = encoding.encode(text)
        {
            out.extend_from_slice(&bytes);
            return Ok(());
        }
        for character in text.chars() {
            let mut buffer = [0; 4];
            let own = self.own_codes().get(&character).map(|code| self.body[code.clone()].into());
            let bytes = own.or_else(|| encoding.encode(character.encode_utf8(&mut buffer)));
            let bytes = bytes.ok_or(EncodeError::Unencodable { character, line, encoding })?;
            out.extend_from_slice(&bytes);
        }
        Ok(())
    }

    /// Returns where the file has a code for each character. New text reuses these codes, so a
    /// character that an edit only repeats keeps its bytes where the encoder would choose others.
    fn own_codes(&self) -> &HashMap<char, Range<usize>> {
        self.own_codes.get_or_init(|| {
            let (mut codes, mut at) = (HashMap::new(), Position::default());
            while self.encoding.has_irregular_codes() && at.text < self.text.len() {
                let next = self.advance(at, at.text + 1);
                let character = self.text.get(at.text..next.text).and_then(|it| it.parse().ok());
                if let Some(character) = character.filter(|it: &char| !it.is_ascii()) {
                    codes.entry(character).or_insert(at.byte..next.byte);
                }
                at = next;
            }
            codes
        })
    }

    /// Collects the lines that may not encode back to their bytes. Each maps to the bytes to write
    /// at its occurrences in `new_text`, in order.
    fn original_lines(&self, new_text: &str) -> HashMap<&str, VecDeque<&'a [u8]>> {
        let mut originals = HashMap::<_, VecDeque<_>>::new();
        if !self.lossy && !self.encoding.has_irregular_codes() {
            return originals;
        }
        let mut end = Position::default();
        for line in lines(&self.text).filter(|line| !line.content.is_ascii()) {
            let start = self.advance(end, line.start);
            end = self.advance(start, line.content_end());
            originals.entry(line.content).or_default().push_back(&self.body[start.byte..end.byte]);
        }
        let mut wanted = HashMap::<_, usize>::new();
        for line in lines(new_text).filter(|line| originals.contains_key(line.content)) {
            *wanted.entry(line.content).or_default() += 1;
        }
        for (content, bytes) in &mut originals {
            let wanted = wanted.get(content).copied().unwrap_or(0);
            match bytes.front() {
                Some(&first) if bytes.iter().all(|&other| other == first) => {
                    bytes.resize(wanted, first);
                }
                // These lines look alike but hide different bytes, and we cannot tell which of
                // them were kept.
                _ if bytes.len() != wanted && content.contains(UNDECODABLE) => bytes.clear(),
                _ => {}
            }
        }
        originals
    }

    fn non_ascii_lines(&self) -> HashSet<&'a [u8]> {
        let lines = self.body.split(|byte| matches!(byte, b'\n' | b'\r'));
        lines.filter(|line| !line.is_ascii()).collect()
    }

    /// Moves forward from `at` to the first boundary of a byte sequence at or after offset `to` of
    /// the text.
    fn advance(&self, mut at: Position, to: usize) -> Position {
        while at.text < to {
            let (bytes, text) = self.encoding.first_sequence(&self.body[at.byte..]);
            at = Position { text: at.text + text, byte: self.body.len().min(at.byte + bytes) };
        }
        at
    }
}

/// A [`Splicer`] remembers one position for every so many bytes of text.
const STRIDE: usize = 64;

/// Builds a new file out of new text and of ranges that are copied from a document byte for byte.
pub(crate) struct Splicer<'a> {
    document: &'a Document<'a>,
    /// Entry `n` is the first position at or after `n * STRIDE` in the text. The table is empty if
    /// offsets in the text and in the bytes are the same.
    positions: Vec<Position>,
    out: Vec<u8>,
}

impl<'a> Splicer<'a> {
    pub(crate) fn new(document: &'a Document<'a>) -> Self {
        let mut positions = Vec::new();
        if let Cow::Owned(text) = &document.text {
            let mut at = Position::default();
            for offset in (0..=text.len()).step_by(STRIDE) {
                at = document.advance(at, offset);
                positions.push(at);
            }
        }
        Self { document, positions, out: document.bom.to_vec() }
    }

    /// Returns the bytes from which a range of the document's text was decoded.
    pub(crate) fn bytes(&self, range: Range<usize>) -> &'a [u8] {
        &self.document.body[self.position(range.start).byte..self.position(range.end).byte]
    }

    fn position(&self, offset: usize) -> Position {
        match self.positions.get(offset / STRIDE) {
            Some(&known) => self.document.advance(known, offset),
            None => Position { text: offset, byte: offset },
        }
    }

    /// Refuses a range of the text that starts or ends in the middle of one byte sequence.
    pub(crate) fn check_boundaries(&self, range: &Range<usize>) -> Result<(), EncodeError> {
        match [range.start, range.end].into_iter().find(|&at| self.position(at).text != at) {
            Some(at) => {
                Err(EncodeError::SplitCharacter { line: line_number(&self.document.text, at) })
            }
            None => Ok(()),
        }
    }

    pub(crate) fn keep(&mut self, range: Range<usize>) {
        self.insert_bytes(self.bytes(range));
    }

    pub(crate) fn insert_bytes(&mut self, bytes: &[u8]) {
        self.out.extend_from_slice(bytes);
    }

    /// Appends `text`. An error gives `line` as its place in the new text.
    pub(crate) fn insert(&mut self, text: &str, line: usize) -> Result<(), EncodeError> {
        self.document.append(text, line, &mut self.out)
    }

    pub(crate) fn finish(self) -> Vec<u8> {
        self.out
    }
}
