//! The places where two versions of a file differ, and what each lost and gained.

use std::collections::HashMap;
use std::ops::Range;

use super::remarks::{Kind, Row};

/// One place that has changed. Positions are rows of the new version.
pub(super) struct Gap {
    /// Lines of code that are nowhere in the new version, not even retouched or commented out.
    pub(super) lost: usize,
    /// Lines of code that are wholly new.
    pub(super) added: usize,
    /// Each run of new remarks.
    pub(super) remarks: Vec<Range<usize>>,
    pub(super) end: usize,
    /// What follows had a remark above it before, too.
    pub(super) ended_in_remark: bool,
}

type Spans = (Range<usize>, Range<usize>);

pub(super) fn gaps(old: &[Row], new: &[Row]) -> Vec<Gap> {
    let spans = differing(old, new);
    let mut in_old = Tally::of(spans.iter().flat_map(|(span, _)| &old[span.clone()]));
    let mut in_new = Tally::of(spans.iter().flat_map(|(_, span)| &new[span.clone()]));
    let gap = |(before, after): Spans| {
        let before = &old[before];
        let gone = before.iter().filter(|row| !in_new.take(row) && row.kind == Kind::Code);
        let gone: Vec<&Row> = gone.collect();
        let fresh: Vec<usize> = after.clone().filter(|&at| !in_old.take(&new[at])).collect();
        let code: Vec<&Row> =
            fresh.iter().map(|&at| &new[at]).filter(|row| row.kind == Kind::Code).collect();
        let kept = lightly_changed(&gone, &code);
        let mut remarks: Vec<Range<usize>> = Vec::new();
        for at in fresh.into_iter().filter(|&at| new[at].has_remark()) {
            let joins = |run: &&mut Range<usize>| {
                run.end == at && new[at].kind == Kind::Remark && new[at - 1].kind == Kind::Remark
            };
            match remarks.last_mut().filter(joins) {
                Some(run) => run.end += 1,
                None => remarks.push(at..at + 1),
            }
        }
        Gap {
            lost: gone.len() - kept,
            added: code.len() - kept,
            remarks,
            end: after.end,
            ended_in_remark: before.last().is_some_and(|row| row.kind == Kind::Remark),
        }
    };
    spans.into_iter().map(gap).collect()
}

/// How often each line occurs, with or without a comment's marks.
struct Tally<'a>(HashMap<&'a str, usize>);

impl<'a> Tally<'a> {
    fn of(rows: impl Iterator<Item = &'a Row<'a>>) -> Self {
        let mut counts = HashMap::new();
        rows.for_each(|row| *counts.entry(row.content()).or_default() += 1);
        Self(counts)
    }

    fn take(&mut self, row: &Row) -> bool {
        self.0.get_mut(row.content()).filter(|left| **left > 0).map(|left| *left -= 1).is_some()
    }
}

/// How many lines at the two ends of a gap were only changed a little.
fn lightly_changed(gone: &[&Row], code: &[&Row]) -> usize {
    fn shared<T>(pairs: impl Iterator<Item = (T, T)>, same: impl Fn(&T, &T) -> bool) -> usize {
        pairs.take_while(|(a, b)| same(a, b)).count()
    }
    let alike = |a: &&&Row, b: &&&Row| {
        let (a, b) = (a.text.bytes(), b.text.bytes());
        let (shorter, longer) = (a.len().min(b.len()), a.len().max(b.len()));
        let ends = shared(a.clone().zip(b.clone()), u8::eq) + shared(a.rev().zip(b.rev()), u8::eq);
        ends.min(shorter) * 4 >= longer * 3
    };
    let first = shared(gone.iter().zip(code), alike);
    first + shared(gone[first..].iter().rev().zip(code[first..].iter().rev()), alike)
}

/// What lies between the lines that both versions share.
fn differing(old: &[Row], new: &[Row]) -> Vec<Spans> {
    let (mut spans, mut from) = (Vec::new(), (0, 0));
    for to in anchors(old, new).into_iter().chain([(old.len(), new.len())]) {
        let (mut a, mut b) = (from.0..to.0, from.1..to.1);
        while !a.is_empty() && !b.is_empty() && old[a.start].text == new[b.start].text {
            (a.start, b.start) = (a.start + 1, b.start + 1);
        }
        while !a.is_empty() && !b.is_empty() && old[a.end - 1].text == new[b.end - 1].text {
            (a.end, b.end) = (a.end - 1, b.end - 1);
        }
        spans.extend((!a.is_empty() || !b.is_empty()).then_some((a, b)));
        from = (to.0 + 1, to.1 + 1);
    }
    spans
}

/// The longest ordered run of lines that occur once in each version. A full diff can take quadratic time.
fn anchors(old: &[Row], new: &[Row]) -> Vec<(usize, usize)> {
    fn unique<'a>(rows: &[Row<'a>]) -> HashMap<&'a str, Option<usize>> {
        let mut places = HashMap::new();
        for (at, row) in rows.iter().enumerate().filter(|(_, row)| row.kind != Kind::Filler) {
            places.entry(row.text).and_modify(|place| *place = None).or_insert(Some(at));
        }
        places
    }
    let (in_old, in_new) = (unique(old), unique(new));
    let pairs = new.iter().filter_map(|row| (*in_old.get(row.text)?).zip(*in_new.get(row.text)?));
    let pairs: Vec<(usize, usize)> = pairs.collect();
    let (mut tails, mut previous) = (Vec::<usize>::new(), Vec::new());
    for (index, pair) in pairs.iter().enumerate() {
        let length = tails.partition_point(|&tail| pairs[tail].0 < pair.0);
        previous.push(length.checked_sub(1).map(|shorter| tails[shorter]));
        match tails.get_mut(length) {
            Some(tail) => *tail = index,
            None => tails.push(index),
        }
    }
    let run = std::iter::successors(tails.last().copied(), |&index| previous[index]);
    let mut run: Vec<_> = run.map(|index| pairs[index]).collect();
    run.reverse();
    run
}
