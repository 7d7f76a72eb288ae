//! Refusals, worded for the model that must try again.

use super::nearest::Nearest;
use super::{MAX_LINES, MAX_MATCHES};
use crate::encoding::EncodeError;
use crate::lines::to_lf;

/// How many places an ambiguous match lists.
const MAX_LISTED: usize = 10;

/// Why a file was left unchanged.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum EditError {
    #[error("the file is binary and cannot be edited as text. Nothing was changed.")]
    Binary,
    #[error("the text to find is empty. Nothing was changed. Quote the text to replace.")]
    EmptySearch,
    #[error("the old and the new text are the same. Nothing was changed.")]
    NoChange,
    #[error(
        "the text to find is not in the file. Nothing was changed. {}{}",
        if *.already_applied { "The new text is there, so this edit may be done already. " } else { "" },
        .nearest.as_ref().map_or("Read the file and copy the text exactly.".into(), Nearest::to_string)
    )]
    NotFound { nearest: Option<Nearest>, already_applied: bool },
    #[error(
        "the text to find occurs {count} times (at lines {}{}). Nothing was changed. Include more \
         of the surrounding lines, so that it matches one place only.",
        .lines.iter().map(usize::to_string).collect::<Vec<_>>().join(", "),
        if *.count > .lines.len() { ", …" } else { "" }
    )]
    Ambiguous { count: usize, lines: Vec<usize> },
    #[error(
        "line {line} of the new content ({remark:?}) stands in for code that it leaves out, and \
         {lost_lines} of the file's lines would be lost. Nothing was changed. Write that code in \
         full, or edit only the part that changes. If you do mean to delete it, do so with no \
         remark in its place; a later edit can add one."
    )]
    Elided { line: usize, remark: String, lost_lines: usize },
    #[error(
        "line {line} of the new content has a redaction mark, which would replace a real secret. \
         Nothing was changed. Edit only the part that changes."
    )]
    Redacted { line: usize },
    #[error("the edit would add over {limit_mib} MiB to the file. Nothing was changed.")]
    TooLarge { limit_mib: usize },
    #[error("the file has over {MAX_LINES} lines. Nothing was changed. Change it with a command.")]
    TooManyLines,
    #[error(
        "the text to find occurs over {MAX_MATCHES} times. Nothing was changed. Quote more of it, or use a command."
    )]
    TooManyMatches,
    #[error(transparent)]
    Encode(#[from] EncodeError),
}

impl EditError {
    pub(crate) fn not_found(text: &str, old: &str, new: &str) -> Self {
        let (text, new) = (to_lf(text), to_lf(new));
        // Short text occurs by chance.
        let already_applied = new.trim().len() >= 8 && !old.contains(&*new) && text.contains(&*new);
        Self::NotFound { nearest: Nearest::find(&text, old), already_applied }
    }

    pub(crate) fn ambiguous(count: usize, lines: impl Iterator<Item = usize>) -> Self {
        Self::Ambiguous { count, lines: lines.take(MAX_LISTED).collect() }
    }
}
