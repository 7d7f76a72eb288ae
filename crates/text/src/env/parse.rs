//! The lines of an env file, in the dialects of dotenv libraries, Compose and shells.

use std::ops::Range;

use crate::lines::lines;

const QUOTES: [char; 3] = ['"', '\'', '`'];
const MAX_NAME: usize = 128;

/// An assignment, perhaps of several lines or commented out, or any other single line.
pub(crate) struct Entry<'a> {
    pub(crate) range: Range<usize>,
    pub(crate) commented: bool,
    pub(crate) variable: Option<&'a str>,
    /// The value with its quotes; a remark may follow. Without a variable, all that the line says.
    pub(crate) value: Range<usize>,
}

pub(crate) fn entries(text: &str) -> impl Iterator<Item = Entry<'_>> {
    let mut start = 0;
    std::iter::from_fn(move || {
        let line = lines(&text[start..]).next()?.content;
        let line_end = start + line.len();
        let commented = line.trim_start().starts_with('#');
        let said = line.trim_start_matches(|it: char| it == '#' || it.is_whitespace());
        let (variable, value) = match assignment(said, commented) {
            Some((variable, rest)) => {
                let from = line_end - rest.len();
                let reach = if commented { rest } else { &text[from..] };
                (Some(variable), from..from + value_length(reach))
            }
            None => {
                let from = line_end - said.len();
                (None, from..from + said.trim_end().len())
            }
        };
        let end = value.end + lines(&text[value.end..]).next().map_or(0, |rest| rest.end());
        let range = std::mem::replace(&mut start, end)..end;
        Some(Entry { range, commented, variable, value })
    })
}

/// The variable that `line` sets, and what follows the sign.
fn assignment(line: &str, commented: bool) -> Option<(&str, &str)> {
    let exported = line.strip_prefix("export").filter(|rest| rest.starts_with([' ', '\t']));
    let line = exported.map_or(line, str::trim_start);
    let (name, rest) =
        line.split_at(line.find(|it: char| !it.is_ascii_alphanumeric() && !"_.-".contains(it))?);
    let has_lower_case = name.contains(|it: char| it.is_ascii_lowercase());
    // "Note: …" in a comment is prose.
    let prose = commented && (has_lower_case || ["NOTE", "TODO", "WARNING"].contains(&name));
    let value =
        rest.trim_start().strip_prefix('=').or(rest.strip_prefix(": ").filter(|_| !prose))?;
    // A stray line of base64 ends in `=` too.
    let padding = matches!(value.trim_end(), "" | "=") && has_lower_case && !name.contains('_');
    let named = (1..=MAX_NAME).contains(&name.len()) && !(padding && name.len() >= 12);
    named.then(|| (name, value.trim_start()))
}

/// The length of the value at the start of `text`. When in doubt, the value takes more.
fn value_length(text: &str) -> usize {
    let mut at = quoted_length(text).or_else(|| pem_length(text)).unwrap_or(0);
    while let Some(line) = lines(&text[at..]).next() {
        if line.content.ends_with('\\') && at + line.end() < text.len() {
            at += line.end();
            continue;
        }
        let remark = [" #", "\t#"].iter().filter_map(|sign| line.content.find(sign)).min();
        let unclosed = at == 0 && text.starts_with(QUOTES);
        let length = remark.filter(|_| !unclosed).unwrap_or(line.content.len());
        return at + line.content[..length].trim_end().len();
    }
    at
}

fn quoted_length(text: &str) -> Option<usize> {
    let quote = text.chars().next().filter(|first| QUOTES.contains(first))?;
    let mut escaped = false;
    let closes = |&(_, character): &(usize, char)| {
        let closes = character == quote && !escaped;
        escaped = character == '\\' && !escaped;
        closes
    };
    text.char_indices().skip(1).find(closes).map(|(at, _)| at + 1)
}

/// A key or certificate pasted without quotes.
fn pem_length(text: &str) -> Option<usize> {
    let body = text.strip_prefix("-----BEGIN ")?;
    let label_end = body.find("-----")? + 5;
    let footer = label_end + body[label_end..].find("-----")?;
    body[footer..].starts_with("-----END ").then_some(text.len() - body.len() + footer)
}

pub(crate) fn unquote(value: &str) -> &str {
    let inside = |&quote: &char| value.strip_prefix(quote)?.strip_suffix(quote);
    QUOTES.iter().find_map(inside).unwrap_or(value)
}
