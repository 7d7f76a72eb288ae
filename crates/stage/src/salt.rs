//! The random bytes that keep a placeholder from giving away a weak value. They are made once for each project.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::{fs, io};

use crate::dir::{Dir, make_private};
use crate::error::{At, Result, optional};
use crate::linux;
use crate::node::random_hex;

pub(crate) struct Salt {
    data: PathBuf,
    bytes: OnceLock<Vec<u8>>,
}

impl Salt {
    pub(crate) fn new(data: &Path) -> Self {
        Self { data: data.to_owned(), bytes: OnceLock::new() }
    }

    /// Whether it has been made, and so whether any turn can have seen a placeholder.
    pub(crate) fn exists(&self) -> bool {
        self.data.join(SALT).exists()
    }

    pub(crate) fn get(&self) -> Result<&[u8]> {
        if let Some(bytes) = self.bytes.get() {
            return Ok(bytes);
        }
        let bytes = load_salt(&self.data).at(self.data.join(SALT))?;
        Ok(self.bytes.get_or_init(|| bytes))
    }
}

fn load_salt(data: &Path) -> io::Result<Vec<u8>> {
    if let Some(salt) = optional(fs::read(data.join(SALT)))? {
        return Ok(salt);
    }
    make_private(data)?;
    let (folder, name) = (Dir::open(data)?, format!("salt-{}", random_hex::<8>()?));
    let written = folder.create(name.as_ref(), Some(0o600)).and_then(|mut file| {
        io::Write::write_all(&mut file, random_hex::<32>()?.as_bytes())?;
        file.sync_all()?;
        linux::rename_new(&folder, name.as_ref(), &folder, SALT.as_ref())
    });
    folder.unlink(name.as_ref()).and(written)?;
    fs::read(data.join(SALT))
}

const SALT: &str = "salt";

impl std::fmt::Debug for Salt {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Salt").finish_non_exhaustive()
    }
}
