//! Why a command did nothing.

use std::fmt::Display;
use std::path::Path;

/// The result of a command about an app.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a command did nothing, in words for the user.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// What was given cannot be used.
    #[error("{0}")]
    Invalid(String),
    /// There is no such app, version or request.
    #[error("{0}")]
    NotFound(String),
    /// Something else has changed the same thing.
    #[error("{0}")]
    Conflict(String),
    /// The command does not fit how things stand, or the system would not do it.
    #[error("{0}")]
    Refused(String),
    /// The engine would not do it.
    #[error(transparent)]
    Engine(#[from] escrow_agent::Error),
}

impl Error {
    /// Whether what was named does not exist.
    pub fn is_not_found(&self) -> bool {
        matches!(self, Self::NotFound(_))
            || matches!(self.of_stage(), Some(escrow_stage::Error::NotFound(_)))
    }

    /// Whether the same thing was changed elsewhere.
    pub fn is_conflict(&self) -> bool {
        matches!(self, Self::Conflict(_))
            || matches!(self.of_stage(), Some(escrow_stage::Error::Conflict(_)))
    }

    pub(crate) fn of_stage(&self) -> Option<&escrow_stage::Error> {
        match self {
            Self::Engine(escrow_agent::Error::Stage(error)) => Some(error),
            _ => None,
        }
    }

    pub(crate) fn refused(why: impl Display) -> Self {
        Self::Refused(why.to_string())
    }
}

impl From<escrow_stage::Error> for Error {
    fn from(error: escrow_stage::Error) -> Self {
        Self::Engine(error.into())
    }
}

pub(crate) trait At<T> {
    fn at(self, path: &Path) -> Result<T>;
}

impl<T> At<T> for std::io::Result<T> {
    fn at(self, path: &Path) -> Result<T> {
        self.map_err(|error| Error::Refused(format!("cannot use {}: {error}", path.display())))
    }
}
