//! What can go wrong, in words that a user can act on.

use std::io;
use std::path::{Path, PathBuf};

use rusqlite::{ErrorCode, ffi};

use crate::{BadId, ConversationId, TurnId, TurnStatus};

/// The result of a store operation.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failed store operation. A write that fails has changed nothing.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum Error {
    #[error("cannot use {}: {cause}. Check its owner and permissions, or set ESCROW_HOME to another folder", path.display())]
    Io { path: PathBuf, cause: io::Error },
    #[error(
        "the disk that holds Escrow's data is full, so this step was not saved. Earlier data is intact; free some space and try again"
    )]
    DiskFull,
    #[error(
        "another Escrow process has kept the data locked for too long, so nothing was changed. Resume or end that process and try again"
    )]
    Busy,
    #[error(
        "Escrow's database (escrow.db) is damaged: {0}. It was left as it is; restore the data folder from a backup, or move the folder away to start afresh"
    )]
    Corrupt(String),
    #[error(
        "{what} has format {found}, but this Escrow reads only up to {supported}. Nothing was changed; upgrade Escrow"
    )]
    NewerFormat { what: &'static str, found: u32, supported: u32 },
    #[error(
        "the key to Escrow's data is missing: {0}. Nothing was changed; bring the key back, or move the data folder away to start afresh"
    )]
    KeyMissing(String),
    #[error(
        "{0} does not hold the key that Escrow's data was encrypted with. Nothing was changed; bring the right key back, or move the data folder away to start afresh"
    )]
    WrongKey(String),
    #[error(
        "the key to Escrow's data is in the system key store, which cannot be used: {0}. Nothing was changed; unlock the key store or run Escrow from your desktop session"
    )]
    KeyStore(String),
    #[error("no {what} matches {id:?}")]
    NotFound { what: &'static str, id: String },
    #[error("more than one {what} starts with {prefix:?}; give more of the id")]
    Ambiguous { what: &'static str, prefix: String },
    #[error("conversation {0} is running elsewhere; wait for its turn to end, or fork it")]
    Running(ConversationId),
    #[error(
        "the conversation was not deleted, because its turn {0} is unsettled; apply or discard that turn first"
    )]
    Unsettled(TurnId),
    #[error("turn {turn} is {found}, not {expected}; nothing was changed")]
    WrongState { turn: TurnId, expected: TurnStatus, found: TurnStatus },
    #[error("nothing was changed, because {0}")]
    Invalid(String),
    #[error("a value does not fit its JSON form: {0}")]
    Json(serde_json::Error),
    #[error("the system's source of randomness failed, so nothing was saved")]
    Random,
    #[error(
        "Escrow's database failed: {0}. Check that the data folder is writable and its disk has room"
    )]
    Database(String),
}

impl Error {
    /// For `map_err` on an operation on `path`.
    pub(crate) fn io(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| match cause.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => Self::DiskFull,
            _ => Self::Io { path: path.to_owned(), cause },
        }
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::Json(error)
    }
}

impl From<rusqlite::types::FromSqlError> for Error {
    fn from(error: rusqlite::types::FromSqlError) -> Self {
        Self::Corrupt(error.to_string())
    }
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        use rusqlite::Error as Sql;
        if let Some(failure) = error.sqlite_error() {
            return match failure.code {
                ErrorCode::DiskFull => Self::DiskFull,
                // The WAL index could not be given its pages.
                _ if failure.extended_code == ffi::SQLITE_IOERR_SHMSIZE => Self::DiskFull,
                ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked => Self::Busy,
                ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase => {
                    Self::Corrupt(error.to_string())
                }
                _ => Self::Database(error.to_string()),
            };
        }
        match error {
            Sql::FromSqlConversionFailure(..)
            | Sql::InvalidColumnType(..)
            | Sql::IntegralValueOutOfRange(..)
            | Sql::QueryReturnedNoRows => Self::Corrupt(error.to_string()),
            _ => Self::Database(error.to_string()),
        }
    }
}

impl From<BadId> for Error {
    fn from(BadId { what, id }: BadId) -> Self {
        Self::NotFound { what, id }
    }
}
