//! Action tags: how a model without tool calls changes a project. `<escrow-…>` and `<dyad-…>` are
//! the same tags.

mod attributes;
mod blocks;
mod build;
mod parser;
mod scanner;

use std::fmt;

pub use blocks::{BlockError, search_replace, search_replace_pairs};
pub use parser::{Parsed, Parser};

/// Teaches a model the tags that change files. [`Kind::prompt`] has the others.
pub const PROMPT: &str = include_str!("prompt.txt");

/// What a tag asks for. Paths use `/`; like package names, they are otherwise unchecked.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    Write {
        path: String,
        content: String,
    },
    /// `blocks` is for [`search_replace`].
    SearchReplace {
        path: String,
        blocks: String,
    },
    Copy {
        from: String,
        to: String,
    },
    Rename {
        from: String,
        to: String,
    },
    Delete {
        path: String,
    },
    AddDependency {
        packages: Vec<String>,
        dev: bool,
    },
    ExecuteSql {
        sql: String,
        description: Option<String>,
    },
    /// A title for the conversation, on one line.
    ChatSummary {
        summary: String,
    },
    Command(Command),
}

/// What a command tag asks of the running app.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Command {
    Rebuild,
    Restart,
    Refresh,
    AddTypescript,
}

/// Which tag, in either spelling. It displays as `escrow-write` and so on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Write,
    SearchReplace,
    Copy,
    Rename,
    Delete,
    AddDependency,
    ExecuteSql,
    ChatSummary,
    Command,
}

impl Kind {
    const ALL: [Self; 9] = [
        Self::Write,
        Self::SearchReplace,
        Self::Copy,
        Self::Rename,
        Self::Delete,
        Self::AddDependency,
        Self::ExecuteSql,
        Self::ChatSummary,
        Self::Command,
    ];

    /// The tag's name without its prefix.
    pub fn name(self) -> &'static str {
        match self {
            Self::Write => "write",
            Self::SearchReplace => "search-replace",
            Self::Copy => "copy",
            Self::Rename => "rename",
            Self::Delete => "delete",
            Self::AddDependency => "add-dependency",
            Self::ExecuteSql => "execute-sql",
            Self::ChatSummary => "chat-summary",
            Self::Command => "command",
        }
    }

    /// The line to add to [`PROMPT`] where this tag's tool is available.
    pub fn prompt(self) -> Option<&'static str> {
        Some(match self {
            Self::AddDependency => {
                "Install packages (add dev=\"true\" for development ones): \
                 <escrow-add-dependency packages=\"zod react@19\" />"
            }
            Self::ExecuteSql => {
                "Run SQL on the project's database: <escrow-execute-sql description=\"Add notes\">\
                 CREATE TABLE notes (body text);</escrow-execute-sql>"
            }
            Self::ChatSummary => {
                "Title the conversation: <escrow-chat-summary>Add notes</escrow-chat-summary>"
            }
            Self::Command => {
                "Rebuild, restart or refresh the running app: <escrow-command type=\"restart\" />"
            }
            _ => return None,
        })
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "escrow-{}", self.name())
    }
}

/// What to show while a response streams. Act on [`Parsed::actions`], never on these.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    /// Part of the visible answer.
    Text(String),
    /// Text inside `<think>`.
    Reasoning(String),
    /// A tag has opened. `target` is its path, destination, packages or command, or empty.
    Started { kind: Kind, target: String, description: Option<String> },
    /// More of the open tag's body, as written.
    Body(String),
    /// The open tag has closed.
    Completed(Action),
    /// A tag cannot be understood. This also ends one that has started.
    Malformed(Problem),
    /// A `</think>` came with no `<think>`, which some servers leave out: all so far was reasoning.
    WasReasoning,
}

/// A tag that did not become an action, worded for the model and the user.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Problem {
    #[error("<{name}> was never closed, so it did not run")]
    Unclosed { name: String },
    #[error(
        "<{inner}> was opened inside <{outer}>, so neither ran; close each tag before the next"
    )]
    Nested { outer: Kind, inner: Kind },
    #[error("</{kind}> closes nothing; a tag's body cannot hold its own closing tag")]
    StrayClose { kind: Kind },
    #[error("<{name}> is not an action tag, so it did not run")]
    Unknown { name: String },
    #[error("<{kind}> did not run: {reason}")]
    Invalid { kind: Kind, reason: String },
    #[error("action tags did not run because it is unclear where the reasoning around them ends")]
    UnclearReasoning,
}
