//! The `apply_patch` envelope that OpenAI's models write.

mod apply;
mod parse;

pub use apply::{ApplyError, apply};
pub use parse::{ParseError, parse};

/// What a patch does to one file. Paths are as the model wrote them, unchecked.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FileChange {
    /// Creates a file, which must not exist yet.
    Add {
        path: String,
        content: String,
    },
    Delete {
        path: String,
    },
    /// Changes a file, moves it, or both.
    Update {
        path: String,
        move_to: Option<String>,
        chunks: Vec<Chunk>,
    },
}

/// One place to change.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Chunk {
    /// The texts of its `@@` lines: source lines to pass first, in order.
    pub anchors: Vec<String>,
    pub lines: Vec<ChunkLine>,
    /// Whether it must reach the end of the file.
    pub at_end: bool,
}

/// A line of a chunk, without its sign and its ending.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ChunkLine {
    Kept(String),
    Removed(String),
    Added(String),
}

impl ChunkLine {
    /// Its text, if the old file has it.
    pub fn before(&self) -> Option<&str> {
        match self {
            Self::Kept(text) | Self::Removed(text) => Some(text),
            Self::Added(_) => None,
        }
    }

    /// Its text, if the new file has it.
    pub fn after(&self) -> Option<&str> {
        match self {
            Self::Kept(text) | Self::Added(text) => Some(text),
            Self::Removed(_) => None,
        }
    }

    fn is_kept(&self) -> bool {
        matches!(self, Self::Kept(_))
    }
}
