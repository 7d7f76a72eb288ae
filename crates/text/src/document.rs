//! A text file's bytes seen as text, and the way back that loses none of them.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;

use crate::encoding::{EncodeError, Encoding, UNDECODABLE};
use crate::lines::{LineEndings, line_number, lines, to_lf};

/// How a text file was saved.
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
}

/// Decodes a file, or gives `None` if it is binary. Valid UTF-8 is borrowed, not copied.
pub fn decode(bytes: &[u8]) -> Option<Document<'_>> {
    Encoding::detect(bytes).map(|encoding| Document::new(bytes, encoding))
}

/// Whether `bytes` are not text in any encoding. The first 8 KiB decide.
pub fn is_binary(bytes: &[u8]) -> bool {
    Encoding::detect(bytes).is_none()
}

impl<'a> Document<'a> {
    pub(crate) fn new(bytes: &'a [u8], encoding: Encoding) -> Self {
        let bom = if bytes.starts_with(encoding.bom()) { encoding.bom() } else { &[] };
        let (bom, body) = bytes.split_at(bom.len());
        let (text, lossy) = encoding.decode(body);
        Self { bom, body, text, encoding, lossy }
    }

    /// The text, with its own line endings and no BOM. Undecodable bytes show as U+FFFD.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The text with every line ending as LF: the form to show a model, and to number lines by.
    pub fn lf_text(&self) -> Cow<'_, str> {
        to_lf(&self.text)
    }

    /// Whether some bytes could not be decoded.
    pub fn has_undecodable_bytes(&self) -> bool {
        self.lossy
    }

    /// The file's encoding.
    pub fn encoding(&self) -> Encoding {
        self.encoding
    }

    /// How the file was saved.
    pub fn conventions(&self) -> Conventions {
        Conventions {
            encoding: self.encoding,
            bom: !self.bom.is_empty(),
            line_endings: LineEndings::of(&self.text),
            final_newline: self.text.ends_with(['\n', '\r']),
        }
    }

    /// Encodes `text` with this file's encoding and BOM, leaving its line endings as they are.
    ///
    /// `encode(text())` gives the original bytes. A line with undecodable bytes gets them back if
    /// it is unchanged, and is refused otherwise.
    pub fn encode(&self, text: &str) -> Result<Vec<u8>, EncodeError> {
        let mut out = Vec::with_capacity(self.bom.len() + text.len());
        out.extend_from_slice(self.bom);
        let mut done = 0;
        let push = |from: usize, to: usize, out: &mut Vec<u8>| {
            let refusal = |at| self.encoding.refusal(text, from + at, line_number(text, from + at));
            self.encoding.encode(&text[from..to], out).map_err(refusal)
        };
        if self.lossy {
            let mut originals = self.undecodable_lines(text);
            for line in lines(text).filter(|line| line.content.contains(UNDECODABLE)) {
                push(done, line.start, &mut out)?;
                let lost = || EncodeError::UndecodableBytes { line: line_number(text, line.start) };
                out.extend(originals.get_mut(line.content).and_then(Vec::pop).ok_or_else(lost)?);
                done = line.content_end();
            }
        }
        push(done, text.len(), &mut out)?;
        Ok(out)
    }

    /// For each line with U+FFFD, the bytes to write at its occurrences in `text`, last first.
    fn undecodable_lines(&self, text: &str) -> HashMap<&str, Vec<&'a [u8]>> {
        let mut originals = HashMap::<_, Vec<_>>::new();
        let mut rest = self.body;
        for line in lines(&self.text) {
            let bytes = self.take(line.content, &mut rest);
            self.take(line.ending_str(), &mut rest);
            if line.content.contains(UNDECODABLE) {
                originals.entry(line.content).or_default().push(bytes);
            }
        }
        let mut wanted = HashMap::<_, usize>::new();
        for line in lines(text).filter(|line| originals.contains_key(line.content)) {
            *wanted.entry(line.content).or_default() += 1;
        }
        for (content, bytes) in &mut originals {
            let wanted = wanted.get(content).copied().unwrap_or(0);
            match bytes.first() {
                Some(&first) if bytes.iter().all(|&other| other == first) => {
                    bytes.resize(wanted, first);
                }
                _ if bytes.len() == wanted => bytes.reverse(),
                // Lines that look alike but differ: there is no telling which of them were kept.
                _ => bytes.clear(),
            }
        }
        originals
    }

    /// Splits off the bytes at the start of `rest` that were decoded to `text`.
    fn take(&self, text: &str, rest: &mut &'a [u8]) -> &'a [u8] {
        let plain = self.encoding == Encoding::Utf8 && !self.lossy;
        let width = if plain { text.len() } else { self.encoding.width(text, rest) };
        rest.split_off(..width).unwrap_or_default()
    }
}

/// Bytes of text between two entries of a [`Splicer`]'s table of offsets.
const STRIDE: usize = 64;

/// Builds a new file from ranges of a document, copied byte for byte, and new text.
pub(crate) struct Splicer<'a> {
    document: &'a Document<'a>,
    /// Where each stride of text starts in the bytes; empty when the text is the bytes.
    offsets: Vec<usize>,
    out: Vec<u8>,
}

impl<'a> Splicer<'a> {
    pub(crate) fn new(document: &'a Document<'a>) -> Self {
        let mut offsets = Vec::new();
        if let Cow::Owned(text) = &document.text {
            let (mut rest, mut done) = (document.body, 0);
            for at in (0..=text.len()).step_by(STRIDE).map(|at| text.floor_char_boundary(at)) {
                document.take(&text[done..at], &mut rest);
                offsets.push(document.body.len() - rest.len());
                done = at;
            }
        }
        Self { document, offsets, out: document.bom.to_vec() }
    }

    /// The bytes behind a range of the document's text.
    pub(crate) fn bytes(&self, range: Range<usize>) -> &'a [u8] {
        &self.document.body[self.offset(range.start)..self.offset(range.end)]
    }

    fn offset(&self, at: usize) -> usize {
        let Document { text, body, encoding, .. } = self.document;
        self.offsets.get(at / STRIDE).map_or(at, |&known| {
            let from = text.floor_char_boundary(at - at % STRIDE);
            known + encoding.width(&text[from..at], &body[known..])
        })
    }

    pub(crate) fn keep(&mut self, range: Range<usize>) {
        self.insert_bytes(self.bytes(range));
    }

    pub(crate) fn insert_bytes(&mut self, bytes: &[u8]) {
        self.out.extend_from_slice(bytes);
    }

    /// Appends `text`. A refusal names it as line `line` of the new text.
    pub(crate) fn insert(&mut self, text: &str, line: usize) -> Result<(), EncodeError> {
        if self.document.lossy && text.contains(UNDECODABLE) {
            return Err(EncodeError::UndecodableBytes { line });
        }
        let encoding = self.document.encoding;
        encoding.encode(text, &mut self.out).map_err(|at| encoding.refusal(text, at, line))
    }

    pub(crate) fn finish(self) -> Vec<u8> {
        self.out
    }
}
