//! Changed lines as rows, with the changed words marked.

use escrow_agent::{ChangeKind, Hunk, LineKind};
use similar::{Algorithm, DiffTag};
use unicode_segmentation::UnicodeSegmentation;

use crate::text::{
    self, ACCENT, BAD, DIM, GOOD, PLAIN, REVERSED, Row, Span, Style, WAITING, line, span,
};

/// Comparing words is quadratic at worst, so longer lines are only coloured.
const MAX_COMPARED_BYTES: usize = 1000;

/// A hunk's lines, numbered and wrapped to `columns`.
pub(crate) fn hunk_rows(hunk: &Hunk, columns: usize) -> Vec<Row> {
    let lines = &hunk.lines;
    let mut contents: Vec<Row> = lines.iter().map(|it| line(&it.text, style(it.kind))).collect();
    let mut start = 0;
    for run in lines.chunk_by(|a, b| a.kind != LineKind::Context && b.kind != LineKind::Context) {
        let of = |kind| (start..start + run.len()).filter(move |at| lines[*at].kind == kind);
        for (old, new) in of(LineKind::Removed).zip(of(LineKind::Added)) {
            if let Some([removed, added]) = words(&lines[old].text, &lines[new].text) {
                (contents[old], contents[new]) = (removed, added);
            }
        }
        start += run.len();
    }
    let last = (hunk.old_start + hunk.old_lines).max(hunk.new_start + hunk.new_lines);
    let digits = last.to_string().len().max(3);
    let (mut old, mut new, mut rows) = (hunk.old_start, hunk.new_start, Vec::new());
    for (source, content) in lines.iter().zip(contents) {
        let number = if source.kind == LineKind::Removed { old } else { new };
        old += usize::from(source.kind != LineKind::Added);
        new += usize::from(source.kind != LineKind::Removed);
        let sign = span(format!("{} ", source.kind.sign()), style(source.kind));
        let first = [span(format!("{number:>digits$} "), DIM), sign];
        rows.extend(text::wrap(content, columns, &first, &[span(" ".repeat(digits + 3), PLAIN)]));
    }
    rows
}

/// Two versions of a line with the differing words marked, unless they have little in common.
fn words(old: &str, new: &str) -> Option<[Row; 2]> {
    if old.len().max(new.len()) > MAX_COMPARED_BYTES {
        return None;
    }
    let sides = [old, new].map(|text| text.split_word_bounds().collect::<Vec<_>>());
    let (mut rows, mut shared) = ([Row::default(), Row::default()], 0);
    for step in similar::capture_diff_slices(Algorithm::Myers, &sides[0], &sides[1]) {
        let (tag, removed, added) = step.as_tag_tuple();
        let mark = if tag == DiffTag::Equal { PLAIN } else { REVERSED };
        let (removed, added) = (sides[0].get(removed)?.concat(), sides[1].get(added)?.concat());
        shared += if tag == DiffTag::Equal { added.trim().len() } else { 0 };
        rows[0].push_span(span(removed, BAD.patch(mark)));
        rows[1].push_span(span(added, GOOD.patch(mark)));
    }
    (shared * 3 >= old.trim().len().min(new.trim().len())).then_some(rows)
}

fn style(kind: LineKind) -> Style {
    match kind {
        LineKind::Context => PLAIN,
        LineKind::Added => GOOD,
        LineKind::Removed => BAD,
    }
}

/// For one line of a unified diff.
pub(crate) fn patch_style(text: &str) -> Style {
    match text.as_bytes() {
        [b'+', ..] => GOOD,
        [b'-', ..] => BAD,
        [b'@', b'@', ..] => ACCENT,
        _ => PLAIN,
    }
}

/// ` +3 -1`, without what is zero.
pub(crate) fn size(added: usize, removed: usize) -> impl Iterator<Item = Span> {
    let sides = [('+', added, GOOD), ('-', removed, BAD)].into_iter().filter(|side| side.1 > 0);
    sides.map(|(sign, lines, style)| span(format!(" {sign}{lines}"), style))
}

/// The letter that git gives a change.
pub(crate) fn letter(kind: ChangeKind) -> Span {
    match kind {
        ChangeKind::Added => span("A ", GOOD),
        ChangeKind::Modified => span("M ", WAITING),
        ChangeKind::Deleted => span("D ", BAD),
        ChangeKind::Renamed => span("R ", ACCENT),
    }
}
