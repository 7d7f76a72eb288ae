//! Recognises files with secrets, private keys and placeholders by their names and contents.

use std::ffi::OsStr;
use std::io::{self, Read};

use escrow_text::env;
use escrow_text::secrets::{self, SecretFile, contains_placeholder};

use crate::dir::Dir;
use crate::path::RelPath;

/// Whether the file `name` in `folder` could need masking, hiding or redacting.
pub(crate) fn may_hold_secrets(folder: &RelPath, name: &OsStr) -> bool {
    has_key_name(name) || named(folder, name).is_some()
}

/// Returns what kind of file with secrets the name of `path` suggests, if any.
pub(crate) fn secret_file(path: &RelPath) -> Option<SecretFile> {
    if path.is_in_git() {
        return path
            .file_name()
            .as_encoded_bytes()
            .starts_with(b"config")
            .then_some(SecretFile::GIT_CONFIG);
    }
    named(&path.parent(), path.file_name())
}

fn named(folder: &RelPath, name: &OsStr) -> Option<SecretFile> {
    SecretFile::named(&folder.file_name().to_string_lossy(), &name.to_string_lossy())
}

pub(crate) fn has_key_name(name: &OsStr) -> bool {
    let name = name.to_string_lossy();
    secrets::is_private_key_file(&name) || secrets::may_be_key(&name)
}

/// Whether the project's file `name` holds a private key.
pub(crate) fn is_private_key(folder: &Dir, name: &OsStr) -> bool {
    let text = name.to_string_lossy();
    // A small `.key` file that is not text is raw key material. A large one is a presentation.
    let is_raw = |start: &[u8]| {
        text.ends_with(".key") && start.len() <= 4096 && str::from_utf8(start).is_err()
    };
    let holds_key = || {
        folder
            .read(name, 16 << 10)
            .is_ok_and(|start| secrets::is_private_key(&start) || is_raw(&start))
    };
    (secrets::is_private_key_file(&text) || secrets::may_be_key(&text) && holds_key())
        && !env::is_env_file(&text)
}

pub(crate) fn has_env_name(path: &RelPath) -> bool {
    env::is_env_file(&path.file_name().to_string_lossy())
}

/// Looks for a placeholder in a file of any size.
pub(crate) fn has_placeholder(folder: &Dir, name: &OsStr) -> io::Result<bool> {
    const CHUNK: usize = 256 << 10;
    const OVERLAP: usize = 128;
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
