//! The ways in which an operation on an app can fail.

use escrow_text::Remedy;
use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};

use escrow_detect::Missing;
use escrow_store::versioned::VersionedFileError;

/// The result of an operation on an app.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an operation on an app failed. The message is written for the user.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The input cannot be used.
    #[error("{0}")]
    Invalid(String),
    /// There is no such app, version or request.
    #[error("{0}")]
    NotFound(String),
    /// Something else has changed the same thing.
    #[error("{0}")]
    Conflict(String),
    /// A safety rule forbids it.
    #[error("{0}")]
    Denied(String),
    /// The operation does not fit the present state of the app or its preview.
    #[error("{0}")]
    WrongState(String),
    /// Escrow cannot do this for this app.
    #[error("{0}")]
    Unsupported(String),
    /// Git, the browser, the package manager or the app's server failed.
    #[error("{0}")]
    ProgramFailed(String),
    /// A program that is needed is not installed.
    #[error("{0}")]
    MissingProgram(Missing),
    /// A database or a migration failed.
    #[error(transparent)]
    Database(escrow_database::Error),
    /// The app's links to services could not be changed.
    #[error(transparent)]
    Publish(escrow_publish::Error),
    /// The sandbox could not run a program.
    #[error(transparent)]
    Sandbox(#[from] escrow_sandbox::Error),
    /// A file or folder could not be used.
    #[error("cannot use {}: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },
    /// One of Escrow's own JSON files could not be read or written.
    #[error(transparent)]
    VersionedFile(#[from] VersionedFileError),
    /// The operating system failed in a way that a caller can only report.
    #[error("{0}")]
    System(String),
    /// The engine failed or refused.
    #[error(transparent)]
    Engine(#[from] escrow_project::Error),

    /// One of the other errors, with the way out of it.
    #[error("{problem}; {remedy}")]
    Advised {
        /// What went wrong.
        problem: Box<Error>,
        /// What to do about it.
        #[source]
        remedy: Remedy,
    },
}

impl Error {
    /// Adds the way out of this error.
    pub fn with(self, remedy: Remedy) -> Self {
        Self::Advised { problem: Box::new(self), remedy }
    }

    /// Returns whether the user must correct their input or their configuration.
    pub fn is_usage(&self) -> bool {
        match self {
            Self::Engine(error) => error.is_usage(),
            Self::Advised { problem, .. } => problem.is_usage(),
            error => matches!(error, Self::Invalid(_)),
        }
    }

    /// Whether what was named does not exist.
    pub fn is_not_found(&self) -> bool {
        matches!(self, Self::NotFound(_))
            || matches!(self, Self::Advised { problem, .. } if problem.is_not_found())
            || matches!(self.of_stage(), Some(escrow_stage::Error::NotFound(_)))
    }

    /// Whether the same thing was changed elsewhere.
    pub fn is_conflict(&self) -> bool {
        matches!(self, Self::Conflict(_))
            || matches!(self.of_stage(), Some(escrow_stage::Error::Conflict(_)))
    }

    pub(crate) fn of_stage(&self) -> Option<&escrow_stage::Error> {
        match self {
            Self::Engine(escrow_project::Error::Stage(error)) => Some(error),
            _ => None,
        }
    }

    pub(crate) fn system(why: impl Display) -> Self {
        Self::System(why.to_string())
    }
}

impl From<escrow_stage::Error> for Error {
    fn from(error: escrow_stage::Error) -> Self {
        Self::Engine(error.into())
    }
}

impl From<escrow_database::Error> for Error {
    fn from(error: escrow_database::Error) -> Self {
        match error {
            escrow_database::Error::Invalid(message) => Self::Invalid(message),
            escrow_database::Error::Engine(error) => Self::Engine(error),
            error => Self::Database(error),
        }
    }
}

impl From<escrow_publish::Error> for Error {
    fn from(error: escrow_publish::Error) -> Self {
        match error {
            escrow_publish::Error::Invalid(message) => Self::Invalid(message),
            escrow_publish::Error::Engine(error) => Self::Engine(error),
            error => Self::Publish(error),
        }
    }
}

/// Adds the path to an I/O error.
pub(crate) trait At<T> {
    fn at(self, path: &Path) -> Result<T>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, path: &Path) -> Result<T> {
        self.map_err(|cause| Error::Io { path: path.to_owned(), cause })
    }
}

impl From<escrow_git::Error> for Error {
    fn from(error: escrow_git::Error) -> Self {
        Self::Engine(error.into())
    }
}

impl From<escrow_policy::Refusal> for Error {
    fn from(error: escrow_policy::Refusal) -> Self {
        Self::Engine(error.into())
    }
}

impl From<escrow_store::Error> for Error {
    fn from(error: escrow_store::Error) -> Self {
        Self::Engine(error.into())
    }
}
