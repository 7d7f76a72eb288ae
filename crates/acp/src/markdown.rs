//! Clients render Markdown, so text from files, models and tools is set in a way that keeps it text.

use escrow_text::{visible, visible_line};

fn longest_backtick_run(text: &str) -> usize {
    text.split(|character| character != '`').map(str::len).max().unwrap_or(0)
}

/// A code block that nothing in `text` can close.
pub(crate) fn block(language: &str, text: &str) -> String {
    let fence = "`".repeat(longest_backtick_run(text).max(2) + 1);
    format!("{fence}{language}\n{}\n{fence}", text.strip_suffix('\n').unwrap_or(text))
}

/// A code span, on one line.
pub(crate) fn code(text: &str) -> String {
    let text = visible_line(text);
    let run = longest_backtick_run(&text);
    let (fence, pad) = ("`".repeat(run + 1), if run > 0 { " " } else { "" });
    format!("{fence}{pad}{text}{pad}{fence}")
}

/// A sentence that can make no link, image or HTML.
pub(crate) fn prose(text: &str) -> String {
    visible(text).replace('\\', r"\\").replace('[', r"\[").replace('<', r"\<")
}

/// Joins the parts that are not empty.
pub(crate) fn paragraphs(mut parts: Vec<String>) -> String {
    parts.retain(|part| !part.is_empty());
    parts.join("\n\n")
}
