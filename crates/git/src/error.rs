//! The ways in which running git can fail.

use std::path::{Path, PathBuf};

/// The result of running git.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why git did not do what was asked.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The program could not be started.
    #[error("git could not be run ({0}); install it")]
    NotRun(std::io::Error),
    /// This git would ignore the settings that keep it from running the project's programs.
    #[error("git is too old; install 2.31 or later")]
    TooOld,
    /// A key of git's configuration cannot be read, so it cannot be made harmless.
    #[error("git's configuration has a key that is not UTF-8")]
    UnreadableKey,
    /// Git ran and reported a failure.
    #[error("git {command} failed: {cause}")]
    Failed {
        /// The subcommand.
        command: String,
        /// Git's own words.
        cause: String,
    },
    /// The index has unmerged entries.
    #[error("git has unresolved conflicts")]
    Unmerged,
    /// The user is in the middle of this operation, such as a merge.
    #[error("a {0} is in progress")]
    InProgress(&'static str),
    /// Escrow's own scratch folder could not be written.
    #[error("a temporary file could not be written: {0}")]
    Scratch(std::io::Error),
    /// A file of a git folder could not be used.
    #[error("{0:?} could not be used: {1}")]
    File(PathBuf, std::io::Error),
    /// Git's data is not as git writes it, or the repository has moved on. This says how.
    #[error("{0}")]
    Refused(String),
    /// The content of a change could not be read.
    #[error(transparent)]
    Stage(#[from] escrow_stage::Error),
}

impl From<Error> for escrow_stage::Error {
    fn from(error: Error) -> Self {
        match error {
            Error::Stage(error) => error,
            Error::File(path, source) => Self::Io { path, source },
            other => Self::Repository(other.to_string()),
        }
    }
}

/// Names the file that an error is about.
pub(crate) trait At<T> {
    fn at(self, path: impl AsRef<Path>) -> Result<T>;
}

impl<T> At<T> for std::io::Result<T> {
    fn at(self, path: impl AsRef<Path>) -> Result<T> {
        self.map_err(|error| Error::File(path.as_ref().to_owned(), error))
    }
}
