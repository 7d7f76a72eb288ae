//! Reads and writes small, unencrypted JSON files that record the version of their format.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// Why a versioned file could not be read or written. The file is left as it was.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum VersionedFileError {
    #[error("cannot use {}: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },
    #[error("{} is damaged ({cause}). {remedy}", path.display())]
    Damaged { path: PathBuf, cause: serde_json::Error, remedy: &'static str },
    #[error("{} was written by a newer Escrow; upgrade to use it", path.display())]
    NewerFormat { path: PathBuf },
}

const VERSION: u64 = 1;

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u64,
    #[serde(flatten)]
    content: T,
}

/// Returns the file's content, or `None` if there is no such file. `remedy` says what to do if it is damaged.
pub fn read<T: DeserializeOwned>(
    path: &Path,
    remedy: &'static str,
) -> Result<Option<T>, VersionedFileError> {
    let bytes = match fs::read(path) {
        Ok(bytes) => bytes,
        Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(None),
        Err(cause) => return Err(VersionedFileError::Io { path: path.into(), cause }),
    };
    let damaged = |cause| VersionedFileError::Damaged { path: path.into(), cause, remedy };
    let stored: Versioned<serde_json::Value> = serde_json::from_slice(&bytes).map_err(damaged)?;
    if stored.version > VERSION {
        return Err(VersionedFileError::NewerFormat { path: path.into() });
    }
    serde_json::from_value(stored.content).map_err(damaged)
}

/// Replaces the file atomically.
pub fn write(path: &Path, content: &impl Serialize) -> Result<(), VersionedFileError> {
    let replace = || {
        let temporary = path.with_extension(format!("{}.new", std::process::id()));
        let json = serde_json::to_vec_pretty(&Versioned { version: VERSION, content })?;
        let mut file = File::create(&temporary)?;
        file.write_all(&json)?;
        file.sync_data()?;
        fs::rename(&temporary, path)
    };
    replace().map_err(|cause| VersionedFileError::Io { path: path.into(), cause })
}
