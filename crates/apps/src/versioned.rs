//! Small JSON files of Escrow's own, each with the version of its format.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::error::{At, Error, Result};

const VERSION: u64 = 1;

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u64,
    #[serde(flatten)]
    content: T,
}

/// `None` if there is no such file. `remedy` says what to do about a damaged one.
pub(crate) fn read<T: DeserializeOwned>(path: &Path, remedy: &str) -> Result<Option<T>> {
    let bytes = match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        read => read.at(path)?,
    };
    let path = path.display();
    let damaged = |error| Error::Refused(format!("{path} is damaged ({error}). {remedy}"));
    let stored: Versioned<serde_json::Value> = serde_json::from_slice(&bytes).map_err(damaged)?;
    if stored.version > VERSION {
        return Err(Error::Refused(format!(
            "{path} was written by a newer Escrow; upgrade to use it"
        )));
    }
    serde_json::from_value(stored.content).map_err(damaged)
}

/// Replaces the file, whole or not at all.
pub(crate) fn write(path: &Path, content: &impl Serialize) -> Result<()> {
    let draft = path.with_extension(format!("{}.new", std::process::id()));
    let json = serde_json::to_vec_pretty(&Versioned { version: VERSION, content });
    let json = json.map_err(Error::refused)?;
    let mut file = File::create(&draft).at(path)?;
    file.write_all(&json).and_then(|()| file.sync_data()).at(path)?;
    fs::rename(&draft, path).at(path)
}
