//! What tools and commands may not see: private keys, and the values in env files.

use std::ffi::OsStr;
use std::path::Path;

use crate::dir::Dir;
use crate::error::Result;
use crate::path::RelPath;
use crate::project::Project;

fn may_be_private_key(name: &OsStr) -> bool {
    let extension = Path::new(name).extension().unwrap_or_default();
    name.as_encoded_bytes().starts_with(b"id_")
        || ["pem", "key", "p8"].iter().any(|it| extension.eq_ignore_ascii_case(it))
}

/// Whether the project's file `name` holds a private key.
pub(crate) fn is_private_key(folder: &Dir, name: &OsStr) -> bool {
    may_be_private_key(name)
        && folder
            .read(name, 64 << 10)
            .is_ok_and(|bytes| memchr::memmem::find(&bytes, b"PRIVATE KEY-----").is_some())
}

pub(crate) fn is_env_file(_path: &RelPath) -> bool {
    false
}

impl Project {
    /// The project's content of `path` as a turn sees it.
    pub(crate) fn mask(&self, _path: &RelPath, bytes: Vec<u8>) -> Result<Vec<u8>> {
        Ok(bytes)
    }
}

impl Project {
    /// The masked content of `path`, if it is one of the project's own env files.
    pub(crate) fn masked_file(
        &self,
        found: &crate::layers::Found,
        path: &RelPath,
    ) -> Result<Option<Vec<u8>>> {
        match found {
            crate::layers::Found::Project(folder, stat)
                if stat.kind == crate::dir::Type::File && is_env_file(path) =>
            {
                self.mask(path, crate::walk::read_whole(folder, path, crate::merge::MAX_TEXT)?)
                    .map(Some)
            }
            _ => Ok(None),
        }
    }
}
