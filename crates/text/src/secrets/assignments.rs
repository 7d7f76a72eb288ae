//! Finds the named values in configuration files, with their places.
//!
//! A parser for each format would not do: the mask must keep every other byte, work on a file that is malformed
//! or commented out, and read settings that are written as code. All of these formats put a name before its value.

use super::values::is_number;
use std::ops::Range;

use super::names::{NameKind, among, kind_of};
use crate::lines::lines;

const QUOTES: [char; 3] = ['"', '\'', '`'];

/// How a file writes its values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Syntax {
    /// Quotes are optional, and ` #` starts a comment, as in YAML.
    Yaml,
    /// A value runs to the end of its line, as in INI and Java's properties.
    Ini,
    /// Text is always quoted, as in JSON, TOML, XML and source code.
    Quoted,
}

pub(super) struct Assignment<'a> {
    pub(super) name: &'a str,
    /// The name of the section or the object that holds it.
    pub(super) parent: &'a str,
    /// The value, without its quotes.
    pub(super) value: Range<usize>,
}

pub(super) fn assignments(text: &str, syntax: Syntax) -> Vec<Assignment<'_>> {
    let mut reader = Reader { text, found: Vec::new(), parents: Vec::new(), label: "" };
    let mut start = 0;
    while let Some(line) = lines(&text[start..]).next() {
        let (content, next) = (start..start + line.content.len(), start + line.end());
        start = reader.line(content, next, syntax);
    }
    reader.found
}

struct Reader<'a> {
    text: &'a str,
    found: Vec<Assignment<'a>>,
    /// The open sections and objects, each with its indentation plus one. A `[section]` has zero.
    parents: Vec<(usize, &'a str)>,
    /// The name from a `name: X` entry, which applies to the `value` entry that follows.
    label: &'a str,
}

fn is_name_character(character: char) -> bool {
    character.is_alphanumeric() || "_-.".contains(character)
}

impl<'a> Reader<'a> {
    fn parent(&self) -> &'a str {
        self.parents.last().map_or("", |(_, name)| name)
    }

    fn push(&mut self, mut name: &'a str, value: Range<usize>) {
        let text = &self.text[value.clone()];
        if among("value string default", name) && !self.label.is_empty() {
            name = std::mem::take(&mut self.label);
            // So that entry was a name, and no value.
            self.found.pop_if(|last| self.text[last.value.clone()] == *name);
        } else if among("name key", name)
            && text.chars().all(|it| is_name_character(it) || it == ':')
        {
            self.label = text;
        }
        let parent = self.parent();
        self.found.push(Assignment {
            name: if name.is_empty() { parent } else { name },
            parent,
            value,
        });
    }

    /// Reads one line, and returns where to go on.
    fn line(&mut self, line: Range<usize>, next: usize, syntax: Syntax) -> usize {
        let content = self.text[line.clone()].trim_end();
        let end = line.start + content.len();
        let body = content.trim_start_matches(|it: char| it.is_whitespace() || "#;".contains(it));
        let body = body.strip_prefix("- ").unwrap_or(body).trim_start();
        let depth = content.len() - body.len() + 1;
        if body.is_empty() {
            return next;
        }
        while self.parents.pop_if(|(open, _)| *open >= depth).is_some() {}
        let section = body.strip_prefix('[').and_then(|it| it.strip_suffix(']'));
        if let Some(section) = section.filter(|it| depth == 1 && !it.starts_with(['"', '\'', '{']))
        {
            self.parents = vec![(0, section)];
            return next;
        }
        let Some((name, rest)) = bare_assignment(body, syntax) else {
            self.quoted_values(end - body.len()..end, "", depth);
            return next;
        };
        // A YAML anchor or tag is no part of the value.
        let is_marked = syntax == Syntax::Yaml && rest.starts_with(['&', '!']);
        let rest =
            if is_marked { rest.split_once(' ').map_or("", |it| it.1.trim_start()) } else { rest };
        let start = end - rest.len();
        if rest.starts_with(QUOTES) || syntax == Syntax::Yaml && rest.starts_with(['[', '{']) {
            self.quoted_values(start..end, name, depth);
        } else if syntax == Syntax::Yaml
            && rest.starts_with(['|', '>'])
            && kind_of(name) == NameKind::Secret
        {
            return self.block(name, next, depth);
        } else if rest.is_empty()
            || syntax == Syntax::Yaml && rest.starts_with(['|', '>', '#', '*'])
        {
            self.parents.push((depth, name));
        } else {
            let value =
                if syntax == Syntax::Yaml { rest.split(" #").next().unwrap_or(rest) } else { rest };
            self.push(name, start..start + value.trim_end().len());
        }
        next
    }

    /// Takes the indented lines of a YAML block as one value, and returns where they end.
    fn block(&mut self, name: &'a str, mut at: usize, depth: usize) -> usize {
        let mut value: Option<Range<usize>> = None;
        while let Some(line) = lines(&self.text[at..]).next() {
            let indent = line.content.len() - line.content.trim_start().len();
            if !line.content.trim().is_empty() {
                if indent < depth {
                    break;
                }
                value.get_or_insert(at + indent..at).end = at + line.content.trim_end().len();
            }
            at += line.end();
        }
        value.into_iter().for_each(|value| self.push(name, value));
        at
    }

    /// Reads the strings and numbers of a line, each under the name that came last before it.
    fn quoted_values(&mut self, line: Range<usize>, mut name: &'a str, depth: usize) {
        let (mut at, mut is_in_list) = (line.start, false);
        while let Some(first) = self.text[at..line.end].chars().next() {
            let (before, rest) = (&self.text[line.start..at], &self.text[at..line.end]);
            let (token, end) = match first {
                '"' | '\'' | '`' if let Some(length) = string_length(rest) => {
                    (at + 1..at + length - 1, at + length)
                }
                _ if is_name_character(first) => {
                    let end = at + rest.find(|it| !is_name_character(it)).unwrap_or(rest.len());
                    (at..end, end)
                }
                // The text of an XML element runs to the next tag.
                '>' if !before.ends_with(['=', '-'])
                    && let Some(length) = rest.find('<') =>
                {
                    if rest[length..].starts_with("</") && length > 1 {
                        self.push(name, at + 1..at + length);
                    }
                    at += length;
                    continue;
                }
                _ => {
                    is_in_list = first == '[' || is_in_list && first != ']';
                    name = if first == ',' && !is_in_list { "" } else { name };
                    at += first.len_utf8();
                    continue;
                }
            };
            let (text, is_string) = (&self.text[token.clone()], token.start > at);
            let after = self.text[end..line.end].trim_start_matches([' ', '\t', ']']);
            let is_assigned = after.starts_with([':', '='])
                && !after.starts_with("==")
                && !after.starts_with("::");
            // The first argument of `define("NAME", …)` or `getenv("NAME")` is a name.
            let is_argument =
                is_string && (before.trim_end().ends_with('(') || ends_in_subscript(before));
            let is_only_name = is_argument
                && text.bytes().all(|it| matches!(it, b'A'..=b'Z' | b'0'..=b'9' | b'_'));
            let is_type = before.trim_end().ends_with(':') && !is_string && after.starts_with('=');
            if is_only_name {
                name = text;
                at = line.end - after.trim_start_matches(',').len();
                continue;
            } else if is_assigned && !is_type || !is_string && before.ends_with('<') {
                name = text;
            } else if is_string && !text.is_empty() || !name.is_empty() && is_number(text) {
                self.push(name, token);
            }
            at = end;
        }
        if self.text[line].ends_with(['{', '[', '(', ':']) {
            self.parents.push((depth, name));
        }
    }
}

fn ends_in_subscript(before: &str) -> bool {
    before.strip_suffix('[').is_some_and(|it| it.ends_with(is_name_character))
}

/// Splits a line whose value need not be quoted into its name and the rest. A line with no name is all value.
fn bare_assignment(body: &str, syntax: Syntax) -> Option<(&str, &str)> {
    if syntax == Syntax::Quoted || body.starts_with(['{', '[', '<']) {
        return None;
    }
    let body = body.strip_prefix("export ").unwrap_or(body);
    let colon = body.find(": ").or(body.strip_suffix(':').map(str::len));
    let sign = [body.find('='), colon].into_iter().flatten().min();
    let named =
        sign.map(|at| (body[..at].trim_end().trim_matches(QUOTES), body[at + 1..].trim_start()));
    let is_name = |(name, _): &(&str, &str)| {
        !name.is_empty()
            && name.len() <= 256
            && !name.contains(['"', '\''])
            && !name.contains("://")
    };
    // Redis and yarn 1 put only a space between a name and its value.
    let spaced = || {
        let (name, value) = body.split_once([' ', '\t'])?;
        let (name, value) = (name.trim_matches(QUOTES), value.trim_start());
        (syntax == Syntax::Ini && (!value.contains(' ') || value.starts_with(QUOTES)))
            .then_some((name, value))
    };
    named.filter(is_name).or_else(spaced).or(Some(("", body)))
}

/// Returns the length of the quoted string at the start of `text`, with its quotes.
fn string_length(text: &str) -> Option<usize> {
    let quote = text.chars().next()?;
    let mut is_escaped = false;
    let closes = |&(_, character): &(usize, char)| {
        let closes = character == quote && !is_escaped;
        is_escaped = character == '\\' && !is_escaped;
        closes
    };
    text.char_indices().skip(1).find(closes).map(|(at, _)| at + 1)
}
