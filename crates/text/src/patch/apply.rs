//! Putting a file's chunks where their context says.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;

use super::{Chunk, ChunkLine};
use crate::bounded::ellipsize;
use crate::document::{Document, Splicer};
use crate::edit::find::{fold_line, is_word, occurrences};
use crate::edit::{EditError, editable};
use crate::encoding::EncodeError;
use crate::lines::{Line, LineEnding, LineEndings, lines};

/// Why a file's chunks were not applied. Chunks are numbered from 1.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ApplyError {
    #[error("chunk {chunk}: {cause}")]
    Chunk { chunk: usize, cause: EditError },
    #[error(
        "chunk {chunk}: its `@@` line {anchor:?} is not in the file, or comes before the previous \
         chunk. Nothing was changed. Copy a real line, or give a bare `@@` and more context."
    )]
    NoAnchor { chunk: usize, anchor: String },
    #[error(
        "chunk {chunk}: its lines are at line {line}, which is not where the patch puts them. \
         Nothing was changed. Give chunks in file order, below their `@@` lines, and use \
         `*** End of File` only at the end of the file."
    )]
    Misplaced { chunk: usize, line: usize },
    #[error(
        "chunk {chunk} has no context to say where it goes. Nothing was changed. Add the lines \
         around it, or `*** End of File` after it to append."
    )]
    NoContext { chunk: usize },
    #[error(transparent)]
    File(#[from] EditError),
}

/// Applies all of `chunks` to a file, or none.
///
/// Lines are compared as [`edit`](crate::edit()) compares them, and all bytes but those of removed
/// lines stay. A chunk goes to the first match below its `@@` lines. If it would also fit at
/// another place between its neighbours, it is refused.
pub fn apply(original: &[u8], chunks: &[Chunk]) -> Result<Vec<u8>, ApplyError> {
    if chunks.is_empty() {
        return Ok(original.to_vec());
    }
    let document = editable(original)?;
    let file = File::new(document.text());
    let mut placed = Vec::<Placed>::new();
    for (index, chunk) in chunks.iter().enumerate() {
        let earlier = index.checked_sub(1).map_or(&[][..], |before| &chunks[before].anchors);
        let from = placed.last().map_or(0, Placed::end_of_changes);
        placed.push(file.place(index + 1, chunk, earlier, from)?);
    }
    for index in 0..placed.len() {
        let next = placed.get(index + 1).map_or(file.lines.len(), |next| next.at);
        placed[index].at = file.disambiguate(&placed[index], next)?;
    }
    write(&document, &file.lines, &placed).map_err(|error| ApplyError::File(error.into()))
}

/// A file's lines, each also as a number that it shares with the lines that fold to the same text.
struct File<'a> {
    text: &'a str,
    lines: Vec<Line<'a>>,
    ids: Vec<usize>,
    id_of: HashMap<Cow<'a, str>, usize>,
}

/// A chunk and the index of the line where it starts.
struct Placed<'a> {
    number: usize,
    anchors: &'a [String],
    lines: &'a [ChunkLine],
    at_end: bool,
    ids: Vec<usize>,
    at: usize,
}

impl Placed<'_> {
    /// The next chunk may share this context.
    fn trailing_context(&self) -> usize {
        self.lines.iter().rev().position(|line| !line.is_kept()).unwrap_or(0)
    }

    fn end_of_changes(&self) -> usize {
        self.at + self.ids.len() - self.trailing_context()
    }

    fn old_lines(&self) -> Vec<&str> {
        self.lines.iter().filter_map(ChunkLine::before).collect()
    }
}

impl<'a> File<'a> {
    fn new(text: &'a str) -> Self {
        let lines: Vec<_> = lines(text).collect();
        let mut id_of = HashMap::with_capacity(lines.len());
        let id =
            |(index, line): (_, &Line<'a>)| *id_of.entry(fold_line(line.content)).or_insert(index);
        let ids = lines.iter().enumerate().map(id).collect();
        Self { text, lines, ids, id_of }
    }

    /// Puts `chunk` at the earliest place from line `from` on.
    fn place<'c>(
        &self,
        number: usize,
        chunk: &'c Chunk,
        earlier_anchors: &[String],
        from: usize,
    ) -> Result<Placed<'c>, ApplyError> {
        let id = |line| self.id_of.get(&*fold_line(line)).copied().unwrap_or(usize::MAX);
        let ids: Vec<_> = chunk.lines.iter().filter_map(ChunkLine::before).map(id).collect();
        // A second chunk in the same function repeats `@@` lines that are already behind us.
        let repeated =
            chunk.anchors.iter().zip(earlier_anchors).take_while(|(a, b)| a == b).count();
        let anchors = &chunk.anchors[if ids.is_empty() { 0 } else { repeated }..];
        if ids.is_empty() && anchors.is_empty() && !chunk.at_end && !self.lines.is_empty() {
            return Err(ApplyError::NoContext { chunk: number });
        }
        let mut placed =
            Placed { number, anchors, lines: &chunk.lines, at_end: chunk.at_end, ids, at: 0 };
        let rest = from..self.lines.len();
        let mut at = self.locate(&placed, rest.clone());
        // Models take a file's final newline for one more, empty line.
        if let (None, [lines @ .., ChunkLine::Kept(last)]) = (at, placed.lines)
            && last.is_empty()
            && placed.ids.len() > 1
        {
            (placed.lines, placed.at_end) = (lines, true);
            placed.ids.pop();
            at = self.locate(&placed, rest.clone());
        }
        placed.at = at.ok_or_else(|| self.explain_miss(&placed, rest))?;
        Ok(placed)
    }

    fn locate(&self, chunk: &Placed, within: Range<usize>) -> Option<usize> {
        let below = self.pass_anchors(chunk.anchors, within.clone()).ok()?;
        // The last `@@` line may also be the chunk's first line.
        let mut from = below - usize::from(!chunk.anchors.is_empty() && !chunk.ids.is_empty());
        if chunk.at_end {
            from = from.max(self.lines.len().saturating_sub(chunk.ids.len()));
        }
        let ids = self.ids.get(from..within.end)?;
        if chunk.ids.is_empty() {
            Some(from)
        } else {
            Some(from + occurrences(ids, &chunk.ids).next()?)
        }
    }

    /// The line below the last of `anchors`, or the one that is missing.
    fn pass_anchors<'c>(
        &self,
        anchors: &'c [String],
        mut within: Range<usize>,
    ) -> Result<usize, &'c str> {
        for anchor in anchors {
            let wanted = fold_line(anchor);
            // `@@ class Order` names the line `class Order(Base):`.
            let names = |&index: &usize| {
                let line = fold_line(self.lines[index].content);
                let rest = line.trim_start().strip_prefix(&*wanted);
                rest.is_some_and(|rest| !(rest.starts_with(is_word) && wanted.ends_with(is_word)))
            };
            within.find(names).ok_or(anchor.as_str())?;
        }
        Ok(within.start)
    }

    /// Where `chunk` goes, given that the next one starts at `next`. Of several places, only a
    /// single exact one will do.
    fn disambiguate(&self, chunk: &Placed, next: usize) -> Result<usize, ApplyError> {
        let end = self.lines.len().min(next + chunk.trailing_context());
        let later = (chunk.at + usize::from(!chunk.ids.is_empty()))..end;
        let has_context = !chunk.ids.is_empty() || !chunk.anchors.is_empty();
        let Some(other) = self.locate(chunk, later).filter(|_| has_context && !chunk.at_end) else {
            return Ok(chunk.at);
        };
        let mut places = vec![chunk.at, other];
        if chunk.anchors.is_empty() {
            let window: Vec<_> = self.lines[chunk.at..end].iter().map(|it| it.content).collect();
            places = occurrences(&window, &chunk.old_lines()).collect();
            if places.is_empty() {
                places = occurrences(&self.ids[chunk.at..end], &chunk.ids).collect();
            }
            places.iter_mut().for_each(|place| *place += chunk.at);
        }
        if let [only] = places[..] {
            return Ok(only);
        }
        let cause = EditError::ambiguous(places.len(), places.iter().map(|place| place + 1));
        Err(ApplyError::Chunk { chunk: chunk.number, cause })
    }

    fn explain_miss(&self, placed: &Placed, within: Range<usize>) -> ApplyError {
        let chunk = placed.number;
        if let Err(anchor) = self.pass_anchors(placed.anchors, within) {
            return ApplyError::NoAnchor { chunk, anchor: ellipsize(anchor, 200).into_owned() };
        }
        if let Some(at) = occurrences(&self.ids, &placed.ids).next() {
            return ApplyError::Misplaced { chunk, line: at + 1 };
        }
        let new: Vec<_> = placed.lines.iter().filter_map(ChunkLine::after).collect();
        let cause =
            EditError::not_found(self.text, &placed.old_lines().join("\n"), &new.join("\n"));
        ApplyError::Chunk { chunk, cause }
    }
}

fn write(document: &Document, lines: &[Line], chunks: &[Placed]) -> Result<Vec<u8>, EncodeError> {
    let usual = LineEndings::of(document.text()).usual();
    let mut out = Writer { out: Splicer::new(document), usual, pending_ending: None, written: 0 };
    let mut done = 0;
    for chunk in chunks {
        let mut at = chunk.at;
        for line in chunk.lines {
            if !line.is_kept() {
                lines[done..at].iter().try_for_each(|line| out.keep(line))?;
                done = at + usize::from(line.before().is_some());
            }
            match line {
                ChunkLine::Added(text) => out.add(text, lines.get(at.saturating_sub(1)))?,
                ChunkLine::Kept(_) | ChunkLine::Removed(_) => at += 1,
            }
        }
    }
    lines[done..].iter().try_for_each(|line| out.keep(line))?;
    if lines.last().is_none_or(|last| last.ending.is_some()) {
        out.end_line()?;
    }
    Ok(out.out.finish())
}

/// Writes a line's ending only when more follows, so that a missing final newline stays missing.
struct Writer<'a> {
    out: Splicer<'a>,
    usual: LineEnding,
    pending_ending: Option<LineEnding>,
    written: usize,
}

impl Writer<'_> {
    fn keep(&mut self, line: &Line) -> Result<(), EncodeError> {
        self.end_line()?;
        self.out.keep(line.start..line.content_end());
        self.pending_ending = Some(line.ending.unwrap_or(self.usual));
        Ok(())
    }

    fn add(&mut self, text: &str, neighbour: Option<&Line>) -> Result<(), EncodeError> {
        self.end_line()?;
        let nearby = neighbour.and_then(|line| line.ending).filter(|&it| it != LineEnding::Cr);
        self.pending_ending = Some(nearby.unwrap_or(self.usual));
        self.out.insert(text, self.written)
    }

    fn end_line(&mut self) -> Result<(), EncodeError> {
        self.written += 1;
        self.out.insert(self.pending_ending.take().map_or("", LineEnding::as_str), self.written)
    }
}
