//! Edits that do exactly what was asked, or refuse and say why.

mod elision;
mod error;
pub(crate) mod find;
mod nearest;
mod replace;

pub use elision::refuse_elision;
pub use error::EditError;
pub use nearest::Nearest;

use crate::document::{Document, Splicer, decode};
use crate::encoding::is_binary;
use crate::lines::{LineEndings, line_number, lines, to_lf};
use crate::secrets::REDACTED;
use find::{Found, Scope};
use replace::Replacement;

/// The most that one edit may add to a file.
const MAX_GROWTH: usize = 256 << 20;
/// An edit keeps tables of lines and of matches, which for tiny ones are many times the size of the file.
const MAX_LINES: usize = 2_000_000;
const MAX_MATCHES: usize = 1_000_000;

/// The result of an edit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Edited {
    /// The whole new file.
    pub bytes: Vec<u8>,
    /// How many places were replaced.
    pub replacements: usize,
    /// The 1-based line where the first of them starts.
    pub line: usize,
    /// False if trailing space or typographic characters had to be folded to find them.
    pub exact: bool,
}

/// Replaces the one place where `old` occurs, or with `replace_all` every place, by `new`.
///
/// Any line ending matches any other. Only if there is no exact match are trailing space and then
/// typographic characters folded. Lines that `old` and `new` share keep the file's own bytes, as
/// does everything outside the match.
pub fn edit(original: &[u8], old: &str, new: &str, replace_all: bool) -> Result<Edited, EditError> {
    let document = editable(original)?;
    let old = to_lf(old);
    if old.is_empty() {
        return Err(EditError::EmptySearch);
    }
    if old == to_lf(new) {
        return Err(EditError::NoChange);
    }
    let text = document.text();
    let found = find::find(text, &old, Scope::Anywhere)?
        .ok_or_else(|| EditError::not_found(text, &old, new))?;
    let found = if replace_all { found.without_overlaps() } else { only_match(text, found)? };
    replace_found(&document, &found, &old, new)
}

/// The text of a file that may be edited.
pub(crate) fn editable(original: &[u8]) -> Result<Document<'_>, EditError> {
    let document = decode(original).ok_or(EditError::Binary)?;
    if original.len() > MAX_LINES && lines(document.text()).nth(MAX_LINES).is_some() {
        return Err(EditError::TooManyLines);
    }
    Ok(document)
}

pub(crate) fn only_match(text: &str, found: Found) -> Result<Found, EditError> {
    if found.ranges.len() == 1 {
        return Ok(found);
    }
    let lines = found.ranges.iter().map(|range| line_number(text, range.start));
    Err(EditError::ambiguous(found.ranges.len(), lines))
}

pub(crate) fn replace_found(
    document: &Document,
    found: &Found,
    old: &str,
    new: &str,
) -> Result<Edited, EditError> {
    if found.ranges.len().saturating_mul(new.len()) > MAX_GROWTH {
        return Err(EditError::TooLarge { limit_mib: MAX_GROWTH >> 20 });
    }
    let text = document.text();
    let mut replacement = Replacement::new(text, old, new);
    let mut out = Splicer::new(document);
    let mut done = 0;
    for range in &found.ranges {
        out.check_boundaries(range)?;
        out.keep(done..range.start);
        replacement.write(range.clone(), &mut out)?;
        done = range.end;
    }
    out.keep(done..text.len());
    Ok(Edited {
        bytes: out.finish(),
        replacements: found.ranges.len(),
        line: found.ranges.first().map_or(1, |range| line_number(text, range.start)),
        exact: found.exact,
    })
}

/// The bytes to store when a whole file is replaced by `content`.
///
/// The encoding, BOM and line endings stay, and unchanged lines keep their bytes. A file of two
/// lines or more also keeps its final newline, or its lack of one. Content that puts a redaction mark
/// over a secret is refused.
pub fn rewrite(original: &[u8], content: &str) -> Result<Vec<u8>, EditError> {
    if original.is_empty() || is_binary(original) {
        return Ok(content.into());
    }
    let document = editable(original)?;
    let (text, conventions) = (document.text(), document.conventions());
    let content = content.strip_prefix('\u{FEFF}').filter(|_| conventions.bom).unwrap_or(content);
    if let Some(at) = content.find(REDACTED).filter(|_| !text.contains(REDACTED)) {
        return Err(EditError::Redacted { line: line_number(content, at) });
    }
    let mut out = Splicer::new(&document);
    if conventions.line_endings == LineEndings::None && content != text {
        for (index, line) in content.split_inclusive('\n').enumerate() {
            out.insert(line, index + 1)?;
        }
        return Ok(out.finish());
    }
    let has_convention = lines(text).nth(1).is_some();
    let content = match lines(content).last() {
        Some(last) if has_convention && !conventions.final_newline => {
            content[..last.content_end()].to_owned()
        }
        Some(last) if has_convention && last.ending.is_none() => format!("{content}\n"),
        _ => content.to_owned(),
    };
    Replacement::new(text, &to_lf(text), &content).write(0..text.len(), &mut out)?;
    Ok(out.finish())
}
