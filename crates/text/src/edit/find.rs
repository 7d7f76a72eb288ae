//! Finding every place where a text occurs, exactly or after folding.

use std::borrow::Cow;
use std::ops::Range;

use super::{EditError, MAX_MATCHES};
use crate::lines::lines;

/// What a comparison overlooks, beyond the kind of line ending. Each includes the one before.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Fold {
    Nothing,
    TrailingSpace,
    Typography,
}

impl Fold {
    /// In the order to try them. The first that finds anything decides.
    const ALL: [Self; 3] = [Self::Nothing, Self::TrailingSpace, Self::Typography];

    fn trim(self, line: &str) -> &str {
        if self == Self::Nothing { line } else { line.trim_end() }
    }

    fn plain(self, character: char) -> Option<&'static str> {
        Some(match character {
            _ if self != Self::Typography => return None,
            '\u{2018}'..='\u{201B}' => "'",
            '\u{201C}'..='\u{201F}' => "\"",
            '\u{2010}'..='\u{2015}' | '\u{2212}' => "-",
            '\u{A0}' | '\u{2002}'..='\u{200A}' | '\u{202F}' | '\u{205F}' | '\u{3000}' => " ",
            '…' => "...",
            _ => return None,
        })
    }
}

/// One line as the loosest comparison sees it.
pub(crate) fn fold_line(line: &str) -> Cow<'_, str> {
    let line = line.trim_end();
    if line.is_ascii() { line.into() } else { View::new(line, Fold::Typography, false).text.into() }
}

/// Where a match may start and end.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Scope {
    Anywhere,
    /// It starts a line.
    Lines,
    /// Neither of its ends splits a word.
    Words,
}

impl Scope {
    fn admits(self, text: &str, range: &Range<usize>) -> bool {
        let splits_word = |at| text[..at].ends_with(is_word) && text[at..].starts_with(is_word);
        match self {
            Self::Anywhere => true,
            Self::Lines => range.start == 0 || text[..range.start].ends_with(['\n', '\r']),
            Self::Words => !splits_word(range.start) && !splits_word(range.end),
        }
    }
}

pub(crate) fn is_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// The places where a text occurs, in order. They may overlap.
pub(crate) struct Found {
    pub(crate) ranges: Vec<Range<usize>>,
    pub(crate) exact: bool,
}

impl Found {
    pub(crate) fn without_overlaps(mut self) -> Self {
        let mut free = 0;
        self.ranges.retain(|range| {
            let fits = range.start >= free;
            free = if fits { range.end } else { free };
            fits
        });
        self
    }
}

/// Looks in `text` for `old`, which has LF endings.
pub(crate) fn find(text: &str, old: &str, scope: Scope) -> Result<Option<Found>, EditError> {
    let folds = if old.trim().is_empty() { &Fold::ALL[..1] } else { &Fold::ALL };
    let found = folds.iter().find_map(|&fold| {
        let ranges = find_folded(text, old, fold, scope);
        (!ranges.is_empty()).then_some(Found { ranges, exact: fold == Fold::Nothing })
    });
    match found {
        Some(found) if found.ranges.len() > MAX_MATCHES => Err(EditError::TooManyMatches),
        found => Ok(found),
    }
}

fn find_folded(text: &str, old: &str, fold: Fold, scope: Scope) -> Vec<Range<usize>> {
    let view = View::new(text, fold, fold != Fold::Nothing || scope == Scope::Lines);
    let search = |needle: &str, lookahead: usize| -> Vec<_> {
        occurrences(view.text.as_bytes(), needle.as_bytes())
            .filter_map(|at| Some(view.source(at)?..view.source(at + needle.len() - lookahead)?))
            .filter(|range| scope.admits(text, range))
            .take(MAX_MATCHES + 1)
            .collect()
    };
    let mut ranges = search(&View::new(old, fold, false).text, 0);
    // Space at the very end of `old` is trailing space only where the file's line ends too.
    if !old.ends_with('\n') && fold.trim(old) != old {
        ranges.extend(search(&View::new(old, fold, true).text, 1));
        ranges.sort_by_key(|range| range.start);
    }
    ranges
}

/// A folded text, and the way back to offsets in its source.
struct View {
    text: String,
    /// Each stretch that folding rewrote: where it is in `text`, and where it ends in the source.
    rewritten: Vec<(Range<usize>, usize)>,
}

impl View {
    fn new(source: &str, fold: Fold, end_last_line: bool) -> Self {
        let mut view = Self { text: String::with_capacity(source.len() + 1), rewritten: vec![] };
        for line in lines(source) {
            let ends = line.ending.is_some() || end_last_line;
            let content = if ends { fold.trim(line.content) } else { line.content };
            let mut done = 0;
            if fold == Fold::Typography {
                for (at, character) in content.char_indices() {
                    if let Some(plain) = fold.plain(character) {
                        view.text.push_str(&content[done..at]);
                        done = at + character.len_utf8();
                        view.rewrite(plain, line.start + done);
                    }
                }
            }
            view.text.push_str(&content[done..]);
            if line.end() == line.start + content.len() + 1 && ends {
                view.text.push('\n');
            } else if ends {
                view.rewrite("\n", line.end());
            }
        }
        view
    }

    fn rewrite(&mut self, with: &str, source_end: usize) {
        self.rewritten.push((self.text.len()..self.text.len() + with.len(), source_end));
        self.text.push_str(with);
    }

    /// The source offset for `at`, or `None` in the middle of a folded character.
    fn source(&self, at: usize) -> Option<usize> {
        let before = self.rewritten.partition_point(|(range, _)| range.start < at);
        match self.rewritten[..before].last() {
            Some((range, source_end)) => Some(source_end + at.checked_sub(range.end)?),
            None => Some(at),
        }
    }
}

/// Every start of `needle` in `haystack`, overlapping ones too, in linear time (Knuth-Morris-Pratt).
pub(crate) fn occurrences<'a, T: PartialEq>(
    haystack: &'a [T],
    needle: &'a [T],
) -> impl Iterator<Item = usize> + 'a {
    let step = move |borders: &[usize], mut matched: usize, item: &T| {
        while matched > 0 && needle.get(matched) != Some(item) {
            matched = borders[matched - 1];
        }
        matched + usize::from(needle.get(matched) == Some(item))
    };
    let mut borders = vec![0; needle.len()];
    for (at, item) in needle.iter().enumerate().skip(1) {
        borders[at] = step(&borders, borders[at - 1], item);
    }
    let mut matched = 0;
    haystack.iter().enumerate().filter_map(move |(at, item)| {
        matched = step(&borders, matched, item);
        (matched > 0 && matched == needle.len()).then(|| at + 1 - matched)
    })
}
