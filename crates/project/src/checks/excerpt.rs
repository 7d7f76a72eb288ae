//! The useful part of a check's output, in bounded memory: its start, its end, and the failures in between.

use std::sync::LazyLock;

use escrow_text::{HeadTail, truncate};
use regex::Regex;

const LINE_BYTES: usize = 400;
/// A failure's place and values usually follow its first line.
const FOLLOWING_LINES: usize = 4;

static FAILURE: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r"(?-u:\b(?:FAIL|ERROR|error[:\[ ]|Fail|failed|panicked|not ok|Traceback)|(?:Error|Exception):)|[✗✕✖●]").ok()
});

pub(super) struct Excerpt {
    ends: HeadTail,
    /// The start of the line that has not ended.
    line: String,
    failures: Vec<String>,
    /// The bytes that are left for `failures`.
    room: usize,
    /// How many more lines belong to the last failure.
    following: usize,
}

impl Excerpt {
    /// Keeps about `limit` bytes.
    pub(super) fn new(limit: usize) -> Self {
        let ends = HeadTail::new(limit / 10, limit * 2 / 5);
        Self { ends, line: String::new(), failures: Vec::new(), room: limit / 4, following: 0 }
    }

    pub(super) fn push(&mut self, text: &str) {
        self.ends.push(text);
        for piece in text.split_inclusive('\n') {
            if self.room == 0 {
                return;
            }
            self.line.push_str(truncate(piece, LINE_BYTES.saturating_sub(self.line.len())));
            if piece.ends_with('\n') {
                self.end_line();
            }
        }
    }

    fn end_line(&mut self) {
        let line = self.line.trim_end();
        let has_passed = line.ends_with(" ok") || line.contains(" 0 failed") || line.contains('✓');
        if !has_passed && FAILURE.as_ref().is_some_and(|failure| failure.is_match(line)) {
            self.following = FOLLOWING_LINES + 1;
        }
        if self.following > 0 {
            self.following -= 1;
            self.room = self.room.saturating_sub(line.len() + 1);
            self.failures.push(line.to_owned());
        }
        self.line.clear();
    }

    /// It ends in a newline unless it is empty.
    pub(super) fn finish(mut self) -> String {
        let mut text = self.ends.text();
        if !text.is_empty() && !text.ends_with('\n') {
            text.push('\n');
        }
        if !self.ends.is_cut() {
            return text;
        }
        self.failures.retain(|line| !text.lines().any(|kept| kept.trim_end() == line));
        if self.failures.is_empty() {
            return text;
        }
        format!("{text}[From the part that was omitted:]\n{}\n", self.failures.join("\n"))
    }
}
