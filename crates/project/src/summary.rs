//! Short forms of long text, for titles and messages.

use escrow_text::visible_line;

const SUMMARY_BYTES: usize = 80;

const NAMED: usize = 8;

/// The first few, for a message.
pub(crate) fn some_of<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
    let items: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    let rest = if items.len() > NAMED {
        format!(" and {} more", items.len() - NAMED)
    } else {
        String::new()
    };
    format!("{}{rest}", visible_line(&items[..items.len().min(NAMED)].join(", ")))
}

/// A title for a turn or a conversation: the first line that says something.
pub fn summary(text: &str) -> String {
    let line = text.lines().map(str::trim).find(|line| !line.is_empty()).unwrap_or_default();
    escrow_text::ellipsize(line, SUMMARY_BYTES).into_owned()
}
