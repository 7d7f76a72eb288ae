//! Writing new text over a match in the file's own conventions.

use std::collections::{HashMap, VecDeque};
use std::ops::Range;

use crate::document::Splicer;
use crate::encoding::EncodeError;
use crate::lines::{Line, LineEnding, LineEndings, lines};

/// New text, ready to be written over any number of matches, in file order.
pub(super) struct Replacement<'a> {
    text: &'a str,
    usual: LineEnding,
    old_count: usize,
    new: Vec<Line<'a>>,
    /// For each new line, the old line that says the same.
    same: Vec<Option<usize>>,
    /// The rest of the line in which the last match ended, kept so that it is scanned only once.
    after: Option<Line<'a>>,
}

impl<'a> Replacement<'a> {
    pub(super) fn new(text: &'a str, old: &str, new: &'a str) -> Self {
        let (old, new) = (segments(old), segments(new));
        let usual = LineEndings::of(text).usual();
        Self { text, usual, old_count: old.len(), same: align(&old, &new), new, after: None }
    }

    pub(super) fn write(
        &mut self,
        range: Range<usize>,
        out: &mut Splicer,
    ) -> Result<(), EncodeError> {
        let matched = segments(&self.text[range.clone()]);
        let following = self.ending_after(range.end);
        // The search text ended in a newline that the file's last line lacks, and goes on lacking.
        let unterminated = matched.len() < self.old_count;
        let ends_in_newline = self.new.last().is_some_and(|last| last.content.is_empty());
        let mut place = 0;
        for (index, (line, same)) in self.new.iter().zip(&self.same).enumerate() {
            let kept = same.and_then(|same| matched.get(same));
            match kept {
                Some(kept) => out.keep(range.start + kept.start..range.start + kept.content_end()),
                None => out.insert(line.content, index + 1)?,
            }
            place = same.unwrap_or(place);
            let nearby = matched.get(place).and_then(|line| line.ending).or(following);
            place += 1;
            let ending = match (line.ending, kept.and_then(|kept| kept.ending)) {
                (None, _) => continue,
                _ if unterminated && ends_in_newline && index + 2 == self.new.len() => continue,
                (_, Some(own)) => own,
                // A lone CR among other endings is data, so it is neither converted nor copied.
                (Some(LineEnding::Cr), _) => LineEnding::Cr,
                _ => nearby.filter(|&ending| ending != LineEnding::Cr).unwrap_or(self.usual),
            };
            out.insert(ending.as_str(), index + 1)?;
        }
        Ok(())
    }

    fn ending_after(&mut self, at: usize) -> Option<LineEnding> {
        if self.after.is_none_or(|line| line.content_end() < at) {
            self.after = lines(&self.text[at..]).next().map(|line| Line { start: at, ..line });
        }
        self.after.and_then(|line| line.ending)
    }
}

/// The lines of `text`, and an empty one after a final line ending.
fn segments(text: &str) -> Vec<Line<'_>> {
    let mut segments: Vec<_> = lines(text).collect();
    if segments.last().is_none_or(|last| last.ending.is_some()) {
        segments.push(Line { start: text.len(), content: "", ending: None });
    }
    segments
}

/// Pairs equal lines: the common start and end by position, the rest by content. The pairs only
/// decide how a line is spelled, so they need be neither ordered nor a minimal diff.
fn align(old: &[Line], new: &[Line]) -> Vec<Option<usize>> {
    let equal = |(old, new): &(&Line, &Line)| old.content == new.content;
    let head = old.iter().zip(new).take_while(equal).count();
    let tail = old[head..].iter().rev().zip(new[head..].iter().rev()).take_while(equal).count();
    let middle = head..old.len() - tail;
    let mut places = HashMap::<_, VecDeque<_>>::new();
    for index in middle.clone() {
        places.entry(old[index].content).or_default().push_back(index);
    }
    let (mut used, mut next) = (vec![false; old.len()], head);
    let between = new[head..new.len() - tail].iter().map(|line| {
        let follows = middle.contains(&next) && !used[next] && old[next].content == line.content;
        let same = if follows {
            Some(next)
        } else {
            let places = places.get_mut(line.content);
            places.and_then(|it| std::iter::from_fn(|| it.pop_front()).find(|&at| !used[at]))
        };
        next = same.inspect(|&at| used[at] = true).unwrap_or(next) + 1;
        same
    });
    (0..head).map(Some).chain(between).chain((middle.end..old.len()).map(Some)).collect()
}
