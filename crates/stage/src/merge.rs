//! Three-way merging of text, in whatever encoding it was saved.

use escrow_text::{Document, Encoding, LineEndings, decode};
use similar::{MergeResolution, TextMerge};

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

fn merge_lines([base, ours, theirs]: [&str; 3]) -> Result<String, ConflictReason> {
    let merge = TextMerge::from_lines(base, ours, theirs);
    let mut merged = String::with_capacity(ours.len());
    for region in merge.regions() {
        let lines: Vec<&str> = match region.resolution() {
            MergeResolution::Unchanged | MergeResolution::Ours | MergeResolution::Both => {
                region.ours_range().filter_map(|index| merge.ours_line(index)).collect()
            }
            MergeResolution::Theirs => {
                region.theirs_range().filter_map(|index| merge.theirs_line(index)).collect()
            }
            _ => return Err(ConflictReason::SameLines),
        };
        // One side dropped the final newline and the other added lines after it.
        if !lines.is_empty() && !merged.is_empty() && !merged.ends_with(['\n', '\r']) {
            return Err(ConflictReason::SameLines);
        }
        merged.extend(lines);
    }
    Ok(merged)
}
