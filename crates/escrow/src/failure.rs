//! How a command fails, and its exit status.

use std::io;

use crate::output;

pub(crate) const OK: u8 = 0;
pub(crate) const FAILED: u8 = 1;
pub(crate) const USAGE: u8 = 2;
pub(crate) const HELD: u8 = 3;
pub(crate) const INTERRUPTED: u8 = 130;

/// An exit status, or why there is none.
pub(crate) type Exit = Result<u8, Failure>;

#[derive(Debug)]
pub(crate) enum Failure {
    /// The fix is in the command line or the configuration.
    Usage(String),
    Failed(String),
    /// Whoever read standard output has seen enough.
    ClosedPipe,
}

impl Failure {
    pub(crate) fn report(self) -> u8 {
        let (message, code) = match self {
            Self::Usage(message) => (message, USAGE),
            Self::Failed(message) => (message, FAILED),
            Self::ClosedPipe => return OK,
        };
        output::note(&format!("escrow: {message}"));
        code
    }
}

impl From<escrow_agent::Error> for Failure {
    fn from(error: escrow_agent::Error) -> Self {
        if error.is_usage() {
            Self::Usage(error.to_string())
        } else {
            Self::Failed(error.to_string())
        }
    }
}

impl From<escrow_store::Error> for Failure {
    fn from(error: escrow_store::Error) -> Self {
        escrow_agent::Error::from(error).into()
    }
}

impl From<escrow_stage::Error> for Failure {
    fn from(error: escrow_stage::Error) -> Self {
        escrow_agent::Error::from(error).into()
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        if error.kind() == io::ErrorKind::BrokenPipe {
            Self::ClosedPipe
        } else {
            Self::Failed(error.to_string())
        }
    }
}

impl From<escrow_apps::Error> for Failure {
    fn from(error: escrow_apps::Error) -> Self {
        if error.is_usage() {
            Self::Usage(error.to_string())
        } else {
            Self::Failed(error.to_string())
        }
    }
}

impl From<escrow_database::Error> for Failure {
    fn from(error: escrow_database::Error) -> Self {
        if error.is_usage() {
            Self::Usage(error.to_string())
        } else {
            Self::Failed(error.to_string())
        }
    }
}

impl From<escrow_publish::Error> for Failure {
    fn from(error: escrow_publish::Error) -> Self {
        if error.is_usage() {
            Self::Usage(error.to_string())
        } else {
            Self::Failed(error.to_string())
        }
    }
}
