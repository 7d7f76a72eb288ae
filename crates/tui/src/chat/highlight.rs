//! Colours code a line at a time, from a small table: no grammar is loaded, and time is linear.

use crate::text::{ACCENT, DIM, GOOD, KEYWORD, NAME, PLAIN, Row, Style, span};

struct Language {
    names: &'static str,
    comments: &'static [&'static str],
    /// What opens and closes a comment or a string that can span lines.
    blocks: &'static [(&'static str, &'static str, Style)],
    quotes: &'static str,
    keywords: &'static str,
}

const C_COMMENT: (&str, &str, Style) = ("/*", "*/", DIM);
const TEMPLATE: (&str, &str, Style) = ("`", "`", GOOD);
const LONG_STRING: (&str, &str, Style) = ("\"\"\"", "\"\"\"", GOOD);
const CONSTANTS: [&str; 8] = ["true", "false", "null", "undefined", "nil", "None", "True", "False"];

#[rustfmt::skip]
const LANGUAGES: &[Language] = &[
    Language {
        names: "ts tsx typescript mts cts js jsx javascript mjs cjs",
        comments: &["//"], blocks: &[C_COMMENT, TEMPLATE], quotes: "\"'",
        keywords: "abstract any as async await boolean break case catch class const continue declare default delete do else enum \
            export extends finally for from function if implements import in infer instanceof interface keyof let namespace never \
            new number of private protected public readonly return satisfies static string super switch this throw try type \
            typeof unknown var void while yield",
    },
    Language {
        names: "rs rust",
        comments: &["//"], blocks: &[C_COMMENT, ("\"", "\"", GOOD), ("'\"", "'", GOOD)], quotes: "",
        keywords: "as async await break const continue crate dyn else enum extern fn for if impl in let loop match mod move mut \
            pub ref return self static struct super trait type unsafe use where while",
    },
    Language {
        names: "py python python3",
        comments: &["#"], blocks: &[LONG_STRING, ("'''", "'''", GOOD)], quotes: "\"'",
        keywords: "and as assert async await break case class continue def del elif else except finally for from global if import \
            in is lambda match nonlocal not or pass raise return self try while with yield",
    },
    Language {
        names: "go golang",
        comments: &["//"], blocks: &[C_COMMENT, TEMPLATE], quotes: "\"'",
        keywords: "break case chan const continue default defer else for func go goto if import interface map package range \
            return select struct switch type var",
    },
    Language {
        names: "c h cpp c++ cc hpp java cs csharp kt kotlin swift dart php scala zig",
        comments: &["//"], blocks: &[C_COMMENT, LONG_STRING], quotes: "\"'",
        keywords: "auto bool break case catch char class const continue default define do double else enum extends final float \
            fn for fun func function if implements import include int interface let long namespace new override package private \
            protected public return static struct switch template this throw try typedef unsigned using val var virtual void while",
    },
    Language {
        names: "sh bash zsh shell console fish make makefile",
        comments: &["#"], blocks: &[], quotes: "\"'",
        keywords: "case cd do done echo elif else esac exit export fi for function if in local return set then until while",
    },
    Language {
        names: "rb ruby ex exs elixir",
        comments: &["#"], blocks: &[], quotes: "\"'",
        keywords: "begin case class def defmodule do else elsif end ensure if module require rescue return self unless when while yield",
    },
    Language {
        names: "sql psql postgres postgresql sqlite",
        comments: &["--"], blocks: &[C_COMMENT], quotes: "'",
        keywords: "add alter and as begin by column commit create default delete distinct drop exists from group having if in index \
            insert into is join key left limit not on or order policy primary references returning select set table union unique \
            update values where with",
    },
    Language { names: "json jsonc json5", comments: &["//"], blocks: &[C_COMMENT], quotes: "\"", keywords: "" },
    Language { names: "toml yaml yml ini env dockerfile", comments: &["#"], blocks: &[LONG_STRING], quotes: "\"'", keywords: "" },
    Language { names: "css scss less", comments: &[], blocks: &[C_COMMENT], quotes: "\"'", keywords: "import important media" },
    Language { names: "html xml svg vue svelte", comments: &[], blocks: &[("<!--", "-->", DIM)], quotes: "\"", keywords: "" },
];

#[derive(Clone, Copy, Default)]
pub(crate) struct Highlighter {
    language: Option<&'static Language>,
    is_patch: bool,
    /// What ends the comment or string that the last line left open.
    open: Option<(&'static str, Style)>,
}

impl Highlighter {
    /// For a language's name, or its files' extension.
    pub(crate) fn new(name: &str) -> Self {
        let is_named = |language: &&Language| {
            language.names.split(' ').any(|known| known.eq_ignore_ascii_case(name))
        };
        let is_patch = matches!(name, "diff" | "patch");
        Self { language: LANGUAGES.iter().find(is_named), is_patch, open: None }
    }

    pub(crate) fn line(&mut self, text: &str) -> Row {
        let Some(language) = self.language else {
            let style = if self.is_patch { crate::diff::patch_style(text) } else { PLAIN };
            return crate::text::line(text, style);
        };
        let (mut row, mut at) = (Row::default(), 0);
        while at < text.len() {
            let (length, style) = self.token(language, &text[..at], &text[at..]);
            let token = &text[at..at + length];
            match row.spans.last_mut().filter(|last| last.style == style) {
                Some(last) => last.content.to_mut().push_str(token),
                None => row.push_span(span(token, style)),
            }
            at += length;
        }
        row
    }

    fn token(&mut self, language: &Language, before: &str, rest: &str) -> (usize, Style) {
        if let Some((close, style)) = self.open {
            let end = end_of(rest, close);
            self.open = self.open.filter(|_| end.is_none());
            return (end.unwrap_or(rest.len()), style);
        }
        if let Some((open, close, style)) = language.blocks.iter().find(|it| rest.starts_with(it.0))
        {
            self.open = Some((close, *style));
            return (open.len(), *style);
        }
        let after_space = before.is_empty() || before.ends_with(char::is_whitespace);
        if language.comments.iter().any(|it| rest.starts_with(it) && (after_space || *it != "#")) {
            return (rest.len(), DIM);
        }
        let is_word = |character: char| character.is_alphanumeric() || character == '_';
        let first = &rest[..rest.chars().next().map_or(0, char::len_utf8)];
        // An apostrophe in prose, as in JSX, opens no string.
        if language.quotes.contains(first) && !(first == "'" && before.ends_with(is_word)) {
            return (end_of(&rest[1..], first).map_or(rest.len(), |end| end + 1), GOOD);
        }
        let (word, after) = rest.split_at(rest.find(|it| !is_word(it)).unwrap_or(rest.len()));
        let any_case = language.names.starts_with("sql");
        let is_this = |known: &str| known == word || (any_case && known.eq_ignore_ascii_case(word));
        let style = if word.is_empty() {
            return (first.len(), PLAIN);
        } else if word.starts_with(|it: char| it.is_ascii_digit()) || CONSTANTS.contains(&word) {
            ACCENT
        } else if !before.ends_with('.') && language.keywords.split(' ').any(is_this) {
            KEYWORD
        } else if after.starts_with('(') || before.ends_with('<') || before.ends_with("</") {
            NAME
        } else if word.starts_with(char::is_uppercase) && !language.keywords.is_empty() {
            ACCENT
        } else {
            PLAIN
        };
        (word.len(), style)
    }
}

/// Just past the first `close` that no backslash escapes.
fn end_of(text: &str, close: &str) -> Option<usize> {
    let mut escaped = false;
    for (at, character) in text.char_indices() {
        if !escaped && text[at..].starts_with(close) {
            return Some(at + close.len());
        }
        escaped = !escaped && character == '\\';
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn typescript_is_coloured_across_lines() {
        let mut highlighter = Highlighter::new("tsx");
        let mut marked = |text: &str| -> Vec<(String, Style)> {
            let spans = highlighter.line(text).spans.into_iter().filter(|it| it.style != PLAIN);
            spans.map(|it| (it.content.into_owned(), it.style)).collect()
        };
        let first = [("const", KEYWORD), ("Page", ACCENT), ("load", NAME), ("`é\\`", GOOD)];
        assert_eq!(marked("const a: Page = load(`é\\`"), first.map(|(a, b)| (a.to_owned(), b)));
        let second = [("if`", GOOD), ("42", ACCENT), ("// done", DIM)];
        assert_eq!(marked("if`, 42) // done"), second.map(|(a, b)| (a.to_owned(), b)));
    }
}
