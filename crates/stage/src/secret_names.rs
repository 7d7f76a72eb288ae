//! Recognising env files, private keys and placeholders by their names and contents.

use std::ffi::OsStr;
use std::io::{self, Read};

use escrow_text::env::{self, PLACEHOLDER_PREFIX, contains_placeholder};
use memchr::memmem;

use crate::credentials::is_credential_file;
use crate::dir::Dir;
use crate::path::RelPath;

/// Whether a file of this name could need masking, hiding or redacting.
pub(crate) fn may_hold_secrets(name: &OsStr) -> bool {
    let text = name.to_string_lossy();
    env::is_env_file(&text)
        || env::is_private_key_file(&text)
        || may_be_key(&text)
        || is_credential_file(name)
}

/// Names that keys share with certificates and other files, so that the content must tell.
pub(crate) fn may_be_key(name: &str) -> bool {
    let ending = name.rsplit(['.', '_', '-']).next().unwrap_or(name);
    ["pem", "key", "asc", "priv", "rsa", "ecdsa", "ed25519"]
        .iter()
        .any(|it| ending.eq_ignore_ascii_case(it))
}

/// Whether the project's file `name` holds a private key.
pub(crate) fn is_private_key(folder: &Dir, name: &OsStr) -> bool {
    let text = name.to_string_lossy();
    let holds_key = || folder.read(name, 16 << 10).is_ok_and(|start| env::is_private_key(&start));
    (env::is_private_key_file(&text) || may_be_key(&text) && holds_key())
        && !env::is_env_file(&text)
}

pub(crate) fn has_env_name(path: &RelPath) -> bool {
    env::is_env_file(&path.file_name().to_string_lossy())
}

pub(crate) fn has_values(name: &OsStr) -> bool {
    env::is_env_file(&name.to_string_lossy()) || is_credential_file(name)
}

/// Looks for a placeholder in a file of any size.
pub(crate) fn has_placeholder(folder: &Dir, name: &OsStr) -> io::Result<bool> {
    pub(crate) const CHUNK: usize = 256 << 10;
    pub(crate) const OVERLAP: usize = 128;
    let (file, stat) = folder.open_file(name)?;
    let mut window = Vec::with_capacity(stat.size.min(CHUNK as u64) as usize + OVERLAP);
    loop {
        let length = (&file).take(CHUNK as u64).read_to_end(&mut window)?;
        let found = contains_placeholder(&window);
        if found || length < CHUNK {
            return Ok(found);
        }
        window.drain(..window.len() - OVERLAP);
    }
}

/// Whether `new` has a placeholder that `old` lacks. What a project already says is its own text.
pub(crate) fn adds_placeholder(old: &[u8], new: &[u8]) -> bool {
    pub(crate) fn placeholders(bytes: &[u8]) -> std::collections::HashSet<&[u8]> {
        let starts = memmem::find_iter(bytes, PLACEHOLDER_PREFIX);
        let found = starts.filter_map(|at| bytes.get(at..at + PLACEHOLDER_PREFIX.len() + 20));
        found.filter(|text| contains_placeholder(text)).collect()
    }
    contains_placeholder(new)
        && (memchr::memchr(0, new).is_some() && old != new
            || !placeholders(new).is_subset(&placeholders(old)))
}
