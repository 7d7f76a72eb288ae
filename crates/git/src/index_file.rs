//! Reads an index as gitformat-index(5) describes it, in versions 2 to 4. The bytes may be hostile.

use std::borrow::Cow;
use std::fmt::Write;

use crate::error::{Error, Result};

const ASSUME_VALID: u16 = 0x8000;
const EXTENDED: u16 = 0x4000;
const SKIP_WORKTREE: u16 = 0x4000;
const INTENT_TO_ADD: u16 = 0x2000;
/// Ten numbers of 32 bits come before an entry's object id.
pub(crate) const STAT_BYTES: usize = 40;
const MAX_PATH: usize = 8 << 10;

/// How a value marks an entry that is outside a sparse checkout, and one from `git add -N`.
pub(crate) const SKIPPED: &str = "skipped";
pub(crate) const INTENDED: &str = "intended";
pub(crate) const ASSUMED: &str = "assumed";
pub(crate) const SUBMODULE: &str = "160000";

#[derive(Debug)]
pub(crate) struct Entry<'a> {
    pub(crate) path: Cow<'a, [u8]>,
    /// Where it begins in the file.
    pub(crate) offset: usize,
    pub(crate) id: &'a [u8],
    mode: u32,
    flags: u16,
    more_flags: u16,
}

impl Entry<'_> {
    pub(crate) fn stage(&self) -> u16 {
        self.flags >> 12 & 3
    }

    /// Whether git is told not to look at the file on disk.
    pub(crate) fn is_unwatched(&self) -> bool {
        self.flags & ASSUME_VALID != 0 || self.more_flags & SKIP_WORKTREE != 0
    }

    /// All but what it records of the file on disk.
    pub(crate) fn meaning(&self) -> (&[u8], u32, u16, u16) {
        (self.id, self.mode, self.flags & !EXTENDED, self.more_flags)
    }
}

/// The entries, in order. An index that is split or sparse is refused, as it does not list them all.
pub(crate) fn parse(index: &[u8], hash: usize) -> Result<Vec<Entry<'_>>> {
    let refused = || Error::Refused("git's index is damaged, split or sparse".into());
    if index.is_empty() { Ok(Vec::new()) } else { entries(index, hash).ok_or_else(refused) }
}

pub(crate) fn number<const N: usize>(index: &[u8], at: usize) -> Option<[u8; N]> {
    index.get(at..)?.first_chunk().copied()
}

fn entries(index: &[u8], hash: usize) -> Option<Vec<Entry<'_>>> {
    let index = index.get(..index.len().checked_sub(hash)?).filter(|it| it.starts_with(b"DIRC"))?;
    let version = Some(u32::from_be_bytes(number(index, 4)?)).filter(|it| (2..=4).contains(it))?;
    let count = u32::from_be_bytes(number(index, 8)?) as usize;
    let (mut all, mut offset) = (Vec::<Entry<'_>>::with_capacity(count.min(index.len() / 62)), 12);
    for _ in 0..count {
        let mut at = offset + STAT_BYTES + hash;
        let (id, flags) = (index.get(at - hash..at)?, u16::from_be_bytes(number(index, at)?));
        let more_flags =
            if flags & EXTENDED == 0 { 0 } else { u16::from_be_bytes(number(index, at + 2)?) };
        at += if flags & EXTENDED == 0 { 2 } else { 4 };
        let previous = all.last().map_or(&[][..], |entry| &entry.path);
        let kept =
            if version == 4 { previous.len().checked_sub(varint(index, &mut at)?)? } else { 0 };
        let end = at + index.get(at..)?.iter().take(MAX_PATH).position(|byte| *byte == 0)?;
        let path = match index.get(at..end)? {
            rest if kept == 0 => Cow::Borrowed(rest),
            rest => Cow::Owned([previous.get(..kept).filter(|_| kept < MAX_PATH)?, rest].concat()),
        };
        let mode = u32::from_be_bytes(number(index, offset + 24)?);
        let entry = Entry { path, offset, id, mode, flags, more_flags };
        if all.last().is_some_and(|last| (&last.path, last.stage()) >= (&entry.path, entry.stage()))
        {
            return None;
        }
        all.push(entry);
        offset =
            if version == 4 { end + 1 } else { offset + (end + 1 - offset).next_multiple_of(8) };
    }
    // A reader may pass over an extension only if its name begins with a capital.
    while offset < index.len() {
        index.get(offset).filter(|first| first.is_ascii_uppercase())?;
        offset += 8 + u32::from_be_bytes(number(index, offset + 4)?) as usize;
    }
    Some(all)
}

fn varint(index: &[u8], at: &mut usize) -> Option<usize> {
    let mut value = usize::from(index.get(*at)? & 0x7f);
    while index.get(*at)? & 0x80 != 0 {
        *at += 1;
        value = value.checked_add(1)?.checked_mul(128)? | usize::from(index.get(*at)? & 0x7f);
    }
    *at += 1;
    Some(value)
}

/// The entries for `path`, of which a conflict has several.
pub(crate) fn at<'a, 'b>(entries: &'a [Entry<'b>], path: &[u8]) -> &'a [Entry<'b>] {
    let rest = &entries[entries.partition_point(|entry| *entry.path < *path)..];
    &rest[..rest.iter().take_while(|entry| *entry.path == *path).count()]
}

/// One path's `entries` as the value of an edit. Each is a line: its mode, id, stage and marks.
pub(crate) fn value(entries: &[Entry<'_>]) -> Option<String> {
    let mut text = String::new();
    for entry in entries {
        let _ = write!(text, "{:o} {} {}", entry.mode, hex::encode(entry.id), entry.stage());
        let marks = [
            (entry.more_flags & SKIP_WORKTREE, SKIPPED),
            (entry.more_flags & INTENT_TO_ADD, INTENDED),
            (entry.flags & ASSUME_VALID, ASSUMED),
        ];
        marks.iter().filter(|(flag, _)| *flag != 0).for_each(|(_, mark)| text.extend([" ", mark]));
        text.push('\n');
    }
    (!entries.is_empty()).then_some(text)
}

/// One line of a [`value`].
pub(crate) struct Line<'a> {
    pub(crate) mode: &'a str,
    pub(crate) id: &'a str,
    pub(crate) stage: &'a str,
    pub(crate) marks: Vec<&'a str>,
}

pub(crate) fn lines(value: Option<&str>) -> impl Iterator<Item = Line<'_>> {
    value.unwrap_or_default().lines().filter_map(|line| {
        let mut words = line.split(' ');
        Some(Line {
            mode: words.next()?,
            id: words.next()?,
            stage: words.next()?,
            marks: words.collect(),
        })
    })
}
