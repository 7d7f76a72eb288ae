//! Line differences between two versions of a file.

use crate::{Document, Encoding, decode};
use serde::Serialize;
use similar::{Algorithm, DiffOp, DiffTag};

const CONTEXT: usize = 3;

/// How a file's lines changed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Diff {
    /// One side is not text, or is over 32 MiB. There are then no lines.
    pub binary: bool,
    /// How many lines were added.
    pub added: usize,
    /// How many lines were removed.
    pub removed: usize,
    /// The changed regions, in the order in which a selection numbers them, from zero.
    pub hunks: Vec<Hunk>,
}

/// A changed region with three lines of context, numbered as in a unified diff.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Hunk {
    /// Its first line in the old version, from one.
    pub old_start: usize,
    /// How many old lines it spans.
    pub old_lines: usize,
    /// Its first line in the new version, from one.
    pub new_start: usize,
    /// How many new lines it spans.
    pub new_lines: usize,
    /// Its lines.
    pub lines: Vec<Line>,
}

/// One line of a hunk.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Line {
    /// Which version has it.
    pub kind: LineKind,
    /// Its text without the ending. It is untrusted: escape it for a terminal or a page.
    pub text: String,
}

/// Which version has a line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum LineKind {
    /// Both.
    Context,
    /// Only the new one.
    Added,
    /// Only the old one.
    Removed,
}

impl LineKind {
    /// The character that starts such a line in a unified diff.
    pub fn sign(self) -> char {
        match self {
            Self::Context => ' ',
            Self::Added => '+',
            Self::Removed => '-',
        }
    }
}

/// Two versions, split at line feeds and compared byte for byte.
pub struct Comparison<'a> {
    pub old: Vec<&'a [u8]>,
    pub new: Vec<&'a [u8]>,
    pub groups: Vec<Vec<DiffOp>>,
}

impl<'a> Comparison<'a> {
    pub fn new(old: &'a [u8], new: &'a [u8]) -> Self {
        let split = |bytes: &'a [u8]| bytes.split_inclusive(|&it| it == b'\n').collect::<Vec<_>>();
        let (old, new) = (split(old), split(new));
        let ops = similar::capture_diff_slices(Algorithm::Myers, &old, &new);
        Self { groups: similar::group_diff_ops(ops, CONTEXT), old, new }
    }

    /// UTF-16 has no line feed byte to split at, so it is compared as decoded text.
    fn of_text(raw: [&'a [u8]; 2], [old, new]: &'a [Document<'a>; 2]) -> Self {
        match is_utf16(old) || is_utf16(new) {
            true => Self::new(old.text().as_bytes(), new.text().as_bytes()),
            false => Self::new(raw[0], raw[1]),
        }
    }
}

/// Each line of a group, as its kind and its index in the version that has it (the old, if both).
pub fn lines_of(group: &[DiffOp]) -> impl Iterator<Item = (LineKind, usize)> + '_ {
    group.iter().flat_map(|op| {
        let (tag, old, new) = op.as_tag_tuple();
        let (kind, new) = if tag == DiffTag::Equal {
            (LineKind::Context, 0..0)
        } else {
            (LineKind::Removed, new)
        };
        old.map(move |index| (kind, index)).chain(new.map(|index| (LineKind::Added, index)))
    })
}

/// A group's numbers, with no lines yet.
pub fn header_of(group: &[DiffOp]) -> Hunk {
    let span = |range: fn(&DiffOp) -> std::ops::Range<usize>| {
        let lines: usize = group.iter().map(|op| range(op).len()).sum();
        let start = group.first().map_or(0, |op| range(op).start);
        (start + usize::from(lines > 0), lines)
    };
    let ((old_start, old_lines), (new_start, new_lines)) =
        (span(DiffOp::old_range), span(DiffOp::new_range));
    Hunk { old_start, old_lines, new_start, new_lines, lines: Vec::new() }
}

impl Diff {
    /// Compares two versions of a file, in any encoding.
    pub fn between(old: &[u8], new: &[u8]) -> Self {
        let (Some(before), Some(after)) = (decode(old), decode(new)) else {
            return Self { binary: true, ..Self::default() };
        };
        let documents = [before, after];
        let comparison = Comparison::of_text([old, new], &documents);
        let [old, new] = documents.each_ref().map(|it| it.text().lines().collect::<Vec<_>>());
        let mut diff = Self::default();
        for group in &comparison.groups {
            let mut hunk = header_of(group);
            for (kind, index) in lines_of(group) {
                diff.added += usize::from(kind == LineKind::Added);
                diff.removed += usize::from(kind == LineKind::Removed);
                let side = if kind == LineKind::Added { &new } else { &old };
                hunk.lines.push(Line { kind, text: side.get(index).copied().unwrap_or("").into() });
            }
            diff.hunks.push(hunk);
        }
        diff
    }
}

/// `old` with only the `chosen` hunks applied, or `None` if there are no such hunks.
pub fn apply_hunks(old: &[u8], new: &[u8], chosen: &[usize]) -> Option<Vec<u8>> {
    let documents = [decode(old)?, decode(new)?];
    let comparison = Comparison::of_text([old, new], &documents);
    let groups = &comparison.groups;
    let chosen: std::collections::BTreeSet<_> = chosen.iter().collect();
    if chosen.last().is_none_or(|&&last| last >= groups.len()) {
        return None;
    } else if chosen.len() == groups.len() {
        return Some(new.to_vec());
    }
    let (mut result, mut done) = (Vec::new(), 0);
    for (kind, index) in chosen.into_iter().flat_map(|&number| lines_of(&groups[number])) {
        if kind == LineKind::Added {
            result.extend_from_slice(comparison.new.get(index)?);
        } else {
            let kept = index + usize::from(kind == LineKind::Context);
            result.extend(comparison.old.get(done..kept)?.concat());
            done = index + 1;
        }
    }
    result.extend(comparison.old.get(done..)?.concat());
    match documents.iter().any(is_utf16) {
        true => documents[0].encode(str::from_utf8(&result).ok()?).ok(),
        false => Some(result),
    }
}

/// Whether its lines cannot be found by their bytes.
pub fn is_utf16(document: &Document<'_>) -> bool {
    matches!(document.conventions().encoding, Encoding::Utf16Le | Encoding::Utf16Be)
}
