//! A text file's bytes seen as text, and the way back that loses none of them.

use std::borrow::Cow;
use std::collections::HashMap;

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
            let refusal = |at| self.encoding.refusal(text, from + at);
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
