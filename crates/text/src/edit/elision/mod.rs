//! Noticing a change that puts a remark, such as "rest unchanged", where real code was.
//!
//! The shape decides: much code goes, and a remark with little else takes its place. Wording only
//! lowers the bar, or clears a remark that says that the code is gone.

mod gaps;
mod remarks;
mod wording;

use std::ops::Range;

use self::gaps::{Gap, gaps};
use self::remarks::{Kind, Row, Syntax};
use self::wording::Wording;
use super::EditError;
use crate::bounded::ellipsize;
use crate::document::decode;

/// So many lines must go before a remark of any wording is taken to stand for them.
const MUCH: usize = 5;
/// The same for a remark that trails off or hints at what is left out.
const SOME: usize = 3;
/// The same for such a remark above new code, which it may only describe.
const VERY_MUCH: usize = 8;
/// New code is "little else" if this many times as much has gone.
const RATIO: usize = 3;
/// The most lines of remarks that are looked past for the code that they introduce.
const MAX_HEADER: usize = 100;
/// A larger file is data, and tables of its lines would be many times its size.
const MAX_LINES: usize = 200_000;

/// Refuses `after` as the new content of the file at `path` if a new remark in it stands in for
/// code of `before`.
pub fn refuse_elision(path: &str, before: &[u8], after: &[u8]) -> Result<(), EditError> {
    let (Some(before), Some(after)) = (decode(before), decode(after)) else { return Ok(()) };
    let syntax = Syntax::of(path);
    let (old, new, skipped) = changed_part(before.text(), after.text());
    let (old, new) = (syntax.rows(old, MAX_LINES), syntax.rows(new, MAX_LINES));
    let gaps = gaps(&old, &new);
    let total = |count: fn(&Gap) -> usize| gaps.iter().map(count).sum::<usize>();
    let shrinks = total(|gap| gap.lost) >= total(|gap| gap.added) + SOME;
    let mut stood_for = 0;
    for gap in &gaps {
        let mut counted = false;
        for remark in &gap.remarks {
            let rows = &new[remark.clone()];
            let little_else = gap.added * RATIO <= gap.lost;
            let alone = || little_else && stands_alone(gap, &new, remark);
            let elides = match Wording::of(rows.iter().map(|row| row.remark)) {
                Wording::StatesOmission => gap.lost > gap.added || gap.lost >= SOME || shrinks,
                _ if rows.iter().all(|row| row.kind == Kind::Code) => false,
                Wording::HintsAtOmission => {
                    (gap.lost >= SOME && alone()) || (gap.lost >= VERY_MUCH && little_else)
                }
                Wording::StatesDeletion => false,
                Wording::Other if gap.lost >= 2 && !counted && alone() => {
                    // Several short bodies, each swapped for a remark, add up.
                    (counted, stood_for) = (true, stood_for + gap.lost);
                    stood_for >= MUCH
                }
                Wording::Other => false,
            };
            if elides {
                let told = rows.iter().position(|row| !row.remark.is_empty()).unwrap_or(0);
                return Err(EditError::Elided {
                    line: skipped + remark.start + told + 1,
                    remark: ellipsize(rows[told].text, 160).into_owned(),
                    lost_lines: total(|gap| gap.lost),
                });
            }
        }
    }
    Ok(())
}

/// Both texts, and how many lines were cut from their start. Only a huge file loses the start that they share.
fn changed_part<'a>(old: &'a str, new: &'a str) -> (&'a str, &'a str, usize) {
    if old.lines().nth(MAX_LINES).is_none() {
        return (old, new, 0);
    }
    let shared = old.split_inclusive('\n').zip(new.split_inclusive('\n'));
    let (lines, bytes) = shared
        .take_while(|(old, new)| old == new)
        .fold((0, 0), |(lines, bytes), (line, _)| (lines + 1, bytes + line.len()));
    (&old[bytes..], &new[bytes..], lines)
}

/// Whether the remark in these rows has no code of its own to describe.
fn stands_alone(gap: &Gap, new: &[Row], remark: &Range<usize>) -> bool {
    let (first, end) = (&new[remark.start], remark.end);
    let is_said = |row: &Row| row.kind == Kind::Remark || row.text.is_empty();
    // A docstring, or a file's header, may be followed by a blank line and by other remarks.
    let heads = first.is_docstring || (end < MAX_HEADER && new[..end].iter().all(is_said));
    let mut below = (end..).zip(&new[end..]);
    let next =
        if heads { below.take(MAX_HEADER).find(|(_, row)| !is_said(row)) } else { below.next() };
    let Some((at, next)) = next else { return true };
    if next.kind == Kind::Filler || next.indent < first.indent {
        return true;
    }
    let rewords = at == gap.end && gap.ended_in_remark;
    !rewords && gap.added == 0
}
