//! Tells remarks from code, line by line, in whatever language a file is written.

use super::wording::{among, starts_with_dots};
use crate::lines::lines;

const DOCSTRINGS: [&str; 2] = ["\"\"\"", "'''"];
/// Comments that have an end, and may run over several lines.
const BLOCKS: [(&str, &str); 13] = [
    ("{/*", "*/"),
    ("{ /*", "*/"),
    ("/*", "*/"),
    ("<!--", "-->"),
    ("(* ", "*)"),
    ("{# ", "#}"),
    ("{- ", "-}"),
    ("{{!", "}}"),
    ("<%#", "%>"),
    ("<#", "#>"),
    ("--[[", "]]"),
    (DOCSTRINGS[0], DOCSTRINGS[0]),
    (DOCSTRINGS[1], DOCSTRINGS[1]),
];
/// These begin code too, such as `#include` and `--flag`.
const MARKS: [&str; 7] = ["#", "--", ";", "%", "' ", "REM ", ":: "];
const DIRECTIVES: &str = "include import define undef if ifdef ifndef elif else endif pragma error";
/// Statements that only keep a block from being empty.
const STUBS: &str = "pass end fi done";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Code,
    Remark,
    /// Blank, or only punctuation or a stub.
    Filler,
}

/// One line.
pub(super) struct Row<'a> {
    /// Without the space around it.
    pub(super) text: &'a str,
    pub(super) kind: Kind,
    /// What its remark says. Code has one if a comment follows it, or if it reads as plain words.
    pub(super) remark: &'a str,
    pub(super) indent: usize,
    pub(super) is_docstring: bool,
}

impl<'a> Row<'a> {
    /// The same for a line and for that line commented out.
    pub(super) fn content(&self) -> &'a str {
        if self.kind == Kind::Remark { self.remark } else { self.text }
    }

    pub(super) fn has_remark(&self) -> bool {
        self.kind == Kind::Remark || !self.remark.is_empty()
    }
}

/// The kinds of file in which something that looks like a remark is content.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Syntax {
    /// `#` begins a heading.
    Markdown,
    /// Words in brackets are a call, or a section's name.
    Bracketed,
    /// `...` is every function's body.
    Stubs,
    Other,
}

impl Syntax {
    pub(super) fn of(path: &str) -> Self {
        match path.rsplit('.').next().unwrap_or_default().to_ascii_lowercase().as_str() {
            "md" | "mdx" | "markdown" => Self::Markdown,
            "lisp" | "el" | "clj" | "cljs" | "scm" | "rkt" | "ini" | "cfg" => Self::Bracketed,
            "pyi" => Self::Stubs,
            _ => Self::Other,
        }
    }

    pub(super) fn rows(self, text: &str, most: usize) -> Vec<Row<'_>> {
        // What ends the comment or long string that is open, and which of the two it is.
        let mut open: Option<(&str, Kind)> = None;
        let mut rows = Vec::new();
        for line in lines(text).take(most).map(|line| line.content) {
            let text = line.trim();
            let begins = || BLOCKS.iter().find_map(|(a, z)| Some((text.strip_prefix(a)?, *z)));
            let block = match open {
                Some((end, Kind::Remark)) => Some((text, end)),
                Some(_) => None,
                None => begins().filter(|(rest, _)| !rest.starts_with([')', ','])),
            };
            let (kind, remark) = if let Some((rest, end)) = block {
                let (said, after) =
                    rest.split_once(end).map_or((rest, None), |it| (it.0, Some(it.1)));
                open = after.is_none().then_some((end, Kind::Remark));
                let kind = if after.is_some_and(has_words) { Kind::Code } else { Kind::Remark };
                (kind, said.trim_start_matches('*'))
            } else if let Some((end, _)) = open {
                open = open.filter(|_| !text.contains(end));
                (if has_words(text) { Kind::Code } else { Kind::Filler }, "")
            } else {
                let found = self.classify(text);
                let unclosed = DOCSTRINGS.iter().find(|it| text.matches(**it).count() % 2 == 1);
                open = unclosed.filter(|_| found.0 == Kind::Code).map(|end| (*end, Kind::Code));
                found
            };
            rows.push(Row {
                text,
                kind,
                remark: remark.trim(),
                indent: line.len() - line.trim_start().len(),
                is_docstring: block.is_some_and(|(_, end)| DOCSTRINGS.contains(&end)),
            });
        }
        rows
    }

    fn classify(self, text: &str) -> (Kind, &str) {
        if let Some(said) = self.comment(text).or_else(|| self.aside(text)) {
            return (Kind::Remark, said);
        }
        let trailing = [" #", " //", "{/*", "/*", "<!--", " -- "]
            .iter()
            .filter_map(|mark| text.split_once(mark))
            .min_by_key(|(code, _)| code.len())
            .filter(|(code, _)| ['"', '\''].iter().all(|it| code.matches(*it).count() % 2 == 0));
        if let Some((code, said)) = trailing {
            let (said, after) =
                said.split_once("*/").or_else(|| said.split_once("-->")).unwrap_or((said, ""));
            let code = code.trim_end();
            let is_body = code.ends_with(['{', '>', '[']) && !after.is_empty();
            let is_empty = is_body || !has_words(code) || among(STUBS, code);
            return (if is_empty { Kind::Remark } else { Kind::Code }, said);
        }
        if !has_words(text) || among(STUBS, text) {
            return (Kind::Filler, "");
        }
        let bare = text.trim_matches(['<', '>', '"', ',', '*', '_', '#', ' ']);
        (Kind::Code, if is_plain_words(bare) { bare } else { "" })
    }

    fn comment(self, text: &str) -> Option<&str> {
        if let Some(said) = text.strip_prefix("//") {
            return Some(said.trim_start_matches(['/', '!']));
        }
        let mark = MARKS.iter().find(|mark| text.starts_with(**mark))?;
        let said = text.trim_start_matches(mark);
        let is_directive = said.split(' ').next().is_some_and(|word| among(DIRECTIVES, word));
        let is_comment = mark.ends_with(' ')
            || said.is_empty()
            || said.starts_with(' ')
            || starts_with_dots(said)
            || (is_plain_words(said) && !is_directive);
        (is_comment && self != Self::Markdown && text != "---").then_some(said)
    }

    /// A remark with no comment's marks: dots, or words in brackets.
    fn aside(self, text: &str) -> Option<&str> {
        let bare =
            text.trim_matches(['(', '[', '{', '<', '>', '}', ']', ')', '"', '\'', ',', ';', ' ']);
        let after_dots = bare.trim_start_matches(['.', '…']);
        // `...rest` is spread syntax.
        let is_spread = after_dots.starts_with(|it: char| !it.is_whitespace() && it != '"')
            && bare.starts_with('.')
            && !is_plain_words(after_dots);
        let is_body = [": ...", "{ ... }", "{...}", "{ … }"].iter().any(|it| text.ends_with(it));
        if self != Self::Stubs && (is_body || (starts_with_dots(bare) && !is_spread)) {
            return Some(if is_body { "..." } else { bare });
        }
        let brackets = [('[', ']'), ('(', ')'), ('（', '）')];
        let inside = brackets.iter().find_map(|(a, z)| text.strip_prefix(*a)?.strip_suffix(*z))?;
        (self != Self::Bracketed && is_plain_words(inside)).then_some(inside)
    }
}

fn has_words(text: &str) -> bool {
    text.contains(char::is_alphanumeric)
}

/// Several words, or a script that has no spaces, and none of the signs of code.
fn is_plain_words(text: &str) -> bool {
    let is_plain = |it: char| !it.is_ascii_punctuation() || ".-'".contains(it);
    has_words(text) && text.chars().all(is_plain) && (text.contains(' ') || !text.is_ascii())
}
