//! Three-way merging of text, in whatever encoding it was saved.

use std::collections::HashSet;
use std::ops::Range;

use escrow_text::{Document, Encoding, LineEndings, decode};
use similar::{Algorithm, DiffTag};

use crate::error::ConflictReason;

/// Larger files are neither merged nor shown as lines.
pub(crate) const MAX_TEXT: u64 = 32 << 20;

pub(crate) fn is_utf16(document: &Document<'_>) -> bool {
    matches!(document.conventions().encoding, Encoding::Utf16Le | Encoding::Utf16Be)
}

/// Combines the changes from `base` to `ours` and to `theirs`, which is the user's side.
pub(crate) fn merge(base: &[u8], ours: &[u8], theirs: &[u8]) -> Result<Vec<u8>, ConflictReason> {
    let (Some(b), Some(o), Some(t)) = (decode(base), decode(ours), decode(theirs)) else {
        return Err(ConflictReason::Changed);
    };
    let documents = [&b, &o, &t];
    let encodings = documents.map(|it| (it.conventions().encoding, it.conventions().bom));
    let lossy = documents.iter().any(|it| it.has_undecodable_bytes());
    if lossy && !documents.into_iter().any(is_utf16) {
        // One character for each byte loses nothing, and leaves the line breaks where they are.
        let widen = |bytes: &[u8]| bytes.iter().copied().map(char::from).collect::<String>();
        let merged = merge_text([&widen(base), &widen(ours), &widen(theirs)])?;
        return Ok(merged.chars().map(|c| c as u8).collect());
    }
    let merged = merge_text(documents.map(Document::text))?;
    let saved_like = if encodings[2] == encodings[0] { &o } else { &t };
    saved_like.encode(&merged).map_err(|_| ConflictReason::Changed)
}

/// If one side has converted the whole file's line endings, the result follows it.
fn merge_text(texts: [&str; 3]) -> Result<String, ConflictReason> {
    use LineEndings::Uniform;
    let [Uniform(base), Uniform(ours), Uniform(theirs)] = texts.map(LineEndings::of) else {
        return merge_lines(texts);
    };
    if base == ours && base == theirs {
        return merge_lines(texts);
    }
    let unify = |text: &str, from: &str| text.replace(from, "\n");
    let [b, o, t] = texts;
    let (b, o, t) = (unify(b, base.as_str()), unify(o, ours.as_str()), unify(t, theirs.as_str()));
    let ending = if theirs == base { ours } else { theirs };
    Ok(merge_lines([&b, &o, &t])?.replace('\n', ending.as_str()))
}

/// Some lines of the base, and what one side has in their place.
#[derive(PartialEq)]
struct Replacement<'a> {
    old: Range<usize>,
    new: &'a [&'a str],
}

impl Replacement<'_> {
    /// Unlike in git, changes to neighbouring lines merge, unless their order is in doubt or they
    /// might be one change seen twice. `next` starts no earlier than this.
    fn clashes_with(&self, next: &Self) -> bool {
        let shares_a_line = || {
            let lines: HashSet<_> = self.new.iter().collect();
            next.new.iter().any(|line| lines.contains(line))
        };
        next.old.start < self.old.end
            || next.old.start == self.old.end && (next.old == self.old || shares_a_line())
    }
}

fn replacements<'a>(base: &[&'a str], side: &'a [&'a str]) -> Vec<Replacement<'a>> {
    let mut found: Vec<(Range<usize>, Range<usize>)> = Vec::new();
    let (mut old_at, mut new_at, mut open) = (0, 0, false);
    for op in similar::capture_diff_slices(Algorithm::Myers, base, side) {
        let (old_end, new_end) = (old_at + op.old_range().len(), new_at + op.new_range().len());
        match found.last_mut() {
            _ if op.tag() == DiffTag::Equal => {}
            Some((old, new)) if open => (old.end, new.end) = (old_end, new_end),
            _ => found.push((old_at..old_end, new_at..new_end)),
        }
        (old_at, new_at, open) = (old_end, new_end, op.tag() != DiffTag::Equal);
    }
    let lines = |new| side.get(new).unwrap_or_default();
    found.into_iter().map(|(old, new)| Replacement { old, new: lines(new) }).collect()
}

fn merge_lines(texts: [&str; 3]) -> Result<String, ConflictReason> {
    let ending = if texts.iter().any(|text| text.contains('\n')) { '\n' } else { '\r' };
    let [base, ours, theirs] = texts.map(|text| text.split_inclusive(ending).collect::<Vec<_>>());
    let mut all = replacements(&base, &ours);
    all.extend(replacements(&base, &theirs));
    all.sort_by_key(|it| (it.old.start, it.old.end));
    all.dedup();
    if all.array_windows().any(|[first, next]| first.clashes_with(next)) {
        return Err(ConflictReason::SameLines);
    }
    let (mut lines, mut done) = (Vec::<&str>::new(), 0);
    for Replacement { old, new } in all {
        lines.extend(base.get(done..old.start).unwrap_or_default().iter().chain(new));
        done = old.end;
    }
    lines.extend(base.get(done..).unwrap_or_default());
    // One side may have dropped the final newline while the other added lines after it.
    let whole = lines.iter().rev().skip(1).all(|line| line.ends_with(ending));
    if whole { Ok(lines.concat()) } else { Err(ConflictReason::SameLines) }
}
