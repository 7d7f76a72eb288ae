//! The real lines most like a search text that was not found. They are shown, never edited.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::fmt;

use crate::bounded::ellipsize;

const MAX_LINES: usize = 12;
const MAX_LINE_BYTES: usize = 400;

/// Consecutive lines of a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Nearest {
    /// The 1-based number of the first.
    pub first_line: usize,
    /// The lines; long ones are cut.
    pub lines: Vec<String>,
}

impl Nearest {
    /// Both texts have LF endings.
    pub(super) fn find(text: &str, old: &str) -> Option<Self> {
        let (file, old): (Vec<_>, Vec<_>) = (text.lines().collect(), old.lines().collect());
        let start = by_lines(&file, &old).or_else(|| by_words(&file, &old))?;
        let agreeing = file[start..].iter().zip(&old).take_while(|(a, b)| a == b).count();
        // Of a long search text, show the part where it first departs from the file.
        let skipped = agreeing.saturating_sub(3).min((old.len() + 2).saturating_sub(MAX_LINES));
        let first = (start + skipped).saturating_sub(1);
        let shown = file.iter().skip(first).take((old.len() + 2).min(MAX_LINES));
        let lines = shown.map(|line| ellipsize(line, MAX_LINE_BYTES).into_owned()).collect();
        Some(Self { first_line: first + 1, lines })
    }
}

impl fmt::Display for Nearest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Copy the text exactly, with its indentation. The nearest lines are:")?;
        (self.first_line..).zip(&self.lines).try_for_each(|(n, line)| write!(f, "\n{n}\t{line}"))
    }
}

/// Each line that the two share, indentation aside, votes for where the search text would start.
fn by_lines(file: &[&str], old: &[&str]) -> Option<usize> {
    let places: HashMap<_, _> =
        old.iter().map(|line| line.trim()).zip(0..old.len()).rev().collect();
    let mut votes = vec![0; file.len()];
    for (at, line) in file.iter().map(|line| line.trim()).enumerate() {
        if let Some(&place) = places.get(line).filter(|_| words(line).next().is_some()) {
            votes[at.saturating_sub(place)] += line.len();
        }
    }
    best(votes.into_iter())
}

fn by_words(file: &[&str], old: &[&str]) -> Option<usize> {
    let wanted: HashSet<_> = old.iter().flat_map(|line| words(line)).collect();
    best(file.iter().map(|line| {
        let shared: HashSet<_> = words(line).filter(|word| wanted.contains(word)).collect();
        shared.iter().map(|word| word.len()).sum()
    }))
}

fn words(line: &str) -> impl Iterator<Item = &str> {
    line.split(|it: char| !it.is_alphanumeric()).filter(|word| !word.is_empty())
}

fn best(scores: impl Iterator<Item = usize>) -> Option<usize> {
    let scored = scores.enumerate().filter(|&(_, score)| score > 0);
    scored.min_by_key(|&(_, score)| Reverse(score)).map(|(at, _)| at)
}
