//! Reading the envelope.

use std::iter::Peekable;

use super::{Chunk, ChunkLine, FileChange};
use crate::bounded::ellipsize;

const BEGIN: &str = "*** Begin Patch";
const END: &str = "*** End Patch";
const END_OF_FILE: &str = "*** End of File";

/// Why a patch cannot be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ParseError {
    #[error("the patch must start with the line `{BEGIN}`. Nothing was changed.")]
    NoBegin,
    #[error(
        "the patch must end with the line `{END}`, so it may be cut short. Nothing was changed."
    )]
    NoEnd,
    #[error("the patch names no file. Nothing was changed.")]
    Empty,
    #[error("line {line} of the patch is {found:?}; expected {expected}. Nothing was changed.")]
    Unexpected { line: usize, found: String, expected: &'static str },
}

/// A line of the patch with its 1-based number.
type Numbered<'a> = (&'a str, usize);

/// Reads a patch, which may be wrapped in a heredoc or a code fence. Changes come in the order
/// written, and a path may recur.
pub fn parse(patch: &str) -> Result<Vec<FileChange>, ParseError> {
    let lines: Vec<Numbered> = patch.lines().zip(1..).collect();
    let mut lines = envelope(&lines)?.iter().copied().peekable();
    let mut changes = Vec::new();
    while let Some(line) = lines.next() {
        changes.push(if let Some(path) = header(line, "*** Add File:") {
            FileChange::Add { path: path?, content: added(&mut lines)? }
        } else if let Some(path) = header(line, "*** Delete File:") {
            FileChange::Delete { path: path? }
        } else if let Some(path) = header(line, "*** Update File:") {
            update(path?, line, &mut lines)?
        } else if line.0.trim().is_empty() {
            continue;
        } else {
            let expected = "`*** Add File:`, `*** Update File:` or `*** Delete File:`";
            return Err(unexpected(line, expected));
        });
    }
    if changes.is_empty() { Err(ParseError::Empty) } else { Ok(changes) }
}

fn envelope<'a, 'b>(lines: &'a [Numbered<'b>]) -> Result<&'a [Numbered<'b>], ParseError> {
    let wraps = |line: &str| line.is_empty() || line.contains("<<") || line.starts_with("```");
    let begin = lines.iter().position(|(line, _)| !wraps(line.trim()));
    let begin = begin.filter(|&at| lines[at].0.trim() == BEGIN).ok_or(ParseError::NoBegin)?;
    let delimiter = lines[..begin].iter().find_map(|(line, _)| line.split_once("<<"));
    let delimiter = delimiter.map_or("", |(_, word)| word.trim_matches([' ', '-', '\'', '"']));
    let end = lines.iter().rposition(|(line, _)| !["", "```", delimiter].contains(&line.trim()));
    let end = end.filter(|&at| lines[at].0.trim() == END).ok_or(ParseError::NoEnd)?;
    lines.get(begin + 1..end).ok_or(ParseError::NoEnd)
}

fn unexpected((text, line): Numbered, expected: &'static str) -> ParseError {
    ParseError::Unexpected { line, found: ellipsize(text, 200).into_owned(), expected }
}

fn header(line: Numbered, marker: &str) -> Option<Result<String, ParseError>> {
    let path = line.0.trim().strip_prefix(marker)?.trim();
    Some(if path.is_empty() { Err(unexpected(line, "a path")) } else { Ok(path.to_owned()) })
}

fn added<'a>(
    lines: &mut Peekable<impl Iterator<Item = Numbered<'a>>>,
) -> Result<String, ParseError> {
    let (mut content, mut blanks) = (String::new(), 0);
    while let Some(line) = lines.next_if(|(line, _)| !line.trim_start().starts_with("***")) {
        match line.0.strip_prefix('+') {
            Some(text) => {
                content.extend(std::iter::repeat_n('\n', std::mem::take(&mut blanks)));
                content.extend([text, "\n"]);
            }
            None if line.0.trim().is_empty() => blanks += 1,
            None => return Err(unexpected(line, "`+` before each line of a new file")),
        }
    }
    lines.next_if(|(line, _)| line.trim() == END_OF_FILE);
    Ok(content)
}

fn update<'a>(
    path: String,
    opening: Numbered,
    lines: &mut Peekable<impl Iterator<Item = Numbered<'a>>>,
) -> Result<FileChange, ParseError> {
    let move_to = lines.peek().and_then(|&line| header(line, "*** Move to:")).transpose()?;
    lines.next_if(|_| move_to.is_some());
    let mut chunks = Vec::<Chunk>::new();
    // Empty lines are context inside a chunk, and only spacing at its edges.
    let mut blanks = 0;
    let belongs = |(line, _): &Numbered| !line.starts_with("***") || line.trim() == END_OF_FILE;
    while let Some(line) = lines.next_if(belongs) {
        let (sign, text) = line.0.split_at_checked(1).unwrap_or(("?", ""));
        let opens = line.0.starts_with("@@");
        if line.0.is_empty() || line.0.starts_with("\\ No newline") {
            blanks += usize::from(line.0.is_empty());
            continue;
        }
        if chunks.last().is_none_or(|chunk| opens && !chunk.lines.is_empty()) {
            chunks.push(Chunk::default());
        }
        let Some(chunk) = chunks.last_mut().filter(|chunk| !chunk.at_end) else {
            return Err(unexpected(line, "the next file after `*** End of File`"));
        };
        let inside = !chunk.lines.is_empty() && sign != "*";
        let context = std::mem::take(&mut blanks) * usize::from(inside);
        chunk.lines.extend(std::iter::repeat_n(ChunkLine::Kept(String::new()), context));
        match sign {
            _ if opens => chunk.anchors.extend(anchor(line.0)),
            " " => chunk.lines.push(ChunkLine::Kept(text.into())),
            "-" => chunk.lines.push(ChunkLine::Removed(text.into())),
            "+" => chunk.lines.push(ChunkLine::Added(text.into())),
            _ if line.0.trim() == END_OF_FILE => chunk.at_end = true,
            _ => return Err(unexpected(line, "a space, `-`, `+` or `@@` at its start")),
        }
    }
    chunks.pop_if(|chunk| chunk.lines.is_empty());
    if move_to.is_none() && chunks.iter().flat_map(|chunk| &chunk.lines).all(ChunkLine::is_kept) {
        return Err(unexpected(opening, "lines with `-` or `+` after it"));
    }
    Ok(FileChange::Update { path, move_to, chunks })
}

/// The text of an `@@` line. The line numbers of a unified diff say nothing reliable.
fn anchor(line: &str) -> Option<String> {
    let text = line.trim_start_matches('@').trim();
    let numbered = text.strip_prefix('-').is_some_and(|it| it.starts_with(char::is_numeric));
    let text = text.trim_end_matches("@@").trim_end();
    (!text.is_empty() && !numbered).then(|| text.to_owned())
}
