//! Noticing a whole-file write that has a "rest unchanged" comment where real code was.

use std::collections::HashSet;

use super::EditError;
use crate::bounded::ellipsize;
use crate::lines::lines;

/// Longer comments explain something; they do not stand in for code.
const MAX_COMMENT: usize = 160;

const OPENERS: [&str; 11] = ["//", "{/*", "/*", "#", "<!--", "--", ";", "%", "(*", "{#", "* "];

/// Words that point at text which is not shown.
const POINTERS: &str = "rest remainder remaining existing previous original other same everything";
const VERDICTS: &str = "unchanged unmodified untouched omitted elided truncated snip snipped";
const CODE: &str = "code file content contents implementation function functions method methods \
    class classes component components module imports logic lines styles css html jsx markup tests \
    body script config configuration definitions routes handlers document sections everything";
const FILLER: &str = "the of your my this all else is are as it and here goes go remains remain \
    stays stay keep kept left before above below no changes change continues exactly";
const ENDINGS: [&str; 4] = ["the same", "as before", "as is", "as it was"];

/// Refuses `content` if it both brings in such a comment and drops lines of `original`.
pub(super) fn check(original: &str, content: &str) -> Result<(), EditError> {
    let mut suspects = trimmed(content)
        .zip(std::iter::once("").chain(trimmed(content)))
        .enumerate()
        .filter(|&(_, (line, previous))| !continues_sentence(previous, line))
        .filter_map(|(index, (line, _))| Some((index, line, suspicion(line)?)))
        .peekable();
    if suspects.peek().is_none() {
        return Ok(());
    }
    let (before, after): (HashSet<_>, HashSet<_>) =
        (trimmed(original).collect(), trimmed(content).collect());
    let only_in = |text, other: &HashSet<_>| {
        let real = |line: &&str| line.contains(char::is_alphanumeric) && suspicion(line).is_none();
        trimmed(text).filter(|line| !other.contains(line)).filter(real).count()
    };
    let (lost_lines, added_lines) = (only_in(original, &after), only_in(content, &before));
    let proven = |suspicion| match suspicion {
        Suspicion::SaysSo => lost_lines > 0,
        Suspicion::OnlyDots => lost_lines >= added_lines + 3,
    };
    match suspects.find(|&(_, line, suspicion)| !before.contains(line) && proven(suspicion)) {
        Some((index, line, _)) => {
            let comment = ellipsize(line, MAX_COMMENT).into_owned();
            Err(EditError::Elided { line: index + 1, comment, lost_lines })
        }
        None => Ok(()),
    }
}

fn trimmed(text: &str) -> impl Iterator<Item = &str> {
    lines(text).map(|line| line.content.trim())
}

/// A wrapped comment can leave "the same." on a line of its own.
fn continues_sentence(previous: &str, line: &str) -> bool {
    let Some((opener, said)) = line.split_once(' ') else { return false };
    let said = said.trim_start();
    previous.trim_start_matches('/').starts_with(opener.trim_start_matches('/'))
        && comment(previous).is_some_and(|it| it.split_whitespace().nth(3).is_some())
        && !previous.ends_with(['.', ':'])
        && said.starts_with(char::is_lowercase)
        && !said.starts_with("rest ")
}

#[derive(Clone, Copy)]
enum Suspicion {
    SaysSo,
    OnlyDots,
}

fn suspicion(line: &str) -> Option<Suspicion> {
    let comment = comment(line).filter(|comment| comment.len() <= MAX_COMMENT)?.to_lowercase();
    let words: Vec<_> =
        comment.split(|it: char| !it.is_alphanumeric()).filter(|it| !it.is_empty()).collect();
    let among = |list: &str, word: &str| list.split(' ').any(|it| it == word);
    let any = |list| words.iter().any(|word| among(list, word));
    let dots = starts_with_dots(comment.trim_start_matches([' ', '(', '[', '/', '*']));
    let phrase = words.join(" ");
    let Some(last) = words.last() else { return dots.then_some(Suspicion::OnlyDots) };
    let concludes = among(VERDICTS, last) || ENDINGS.iter().any(|end| phrase.ends_with(end));
    let stock = |word: &&str| [POINTERS, VERDICTS, CODE, FILLER].iter().any(|it| among(it, word));
    let opens = words.iter().take(2).any(|word| among(POINTERS, word));
    let names_rest = phrase.contains("rest of") || (any("existing remaining") && any("code"));
    let trails_off = comment.trim_end().ends_with("...") && words.len() <= 4;
    let says_so = (dots && (opens || concludes || any(VERDICTS)))
        || (words.iter().all(stock) && (concludes || names_rest || (opens && *last == "here")))
        || (opens && any(CODE) && (concludes || trails_off))
        || (phrase.ends_with("for brevity") && any(VERDICTS))
        || phrase.starts_with("keep existing code");
    says_so.then_some(Suspicion::SaysSo)
}

fn starts_with_dots(text: &str) -> bool {
    text.starts_with("...") || text.starts_with('…')
}

/// The remark that makes up a line, or all of a block's body.
fn comment(line: &str) -> Option<&str> {
    let bare = line.trim_start_matches(['(', '[']);
    // `...rest` is spread syntax, and a bare `...` is Python.
    let prose = ["... ", "… "].iter().any(|dots| bare.starts_with(dots))
        || (bare != line && line.ends_with([')', ']']) && !line.contains([',', '.', '=', '"']));
    let opened = OPENERS.iter().find_map(|opener| line.strip_prefix(opener));
    opened.or_else(|| line.split_once("{ /*").map(|(_, body)| body)).or(prose.then_some(bare))
}
