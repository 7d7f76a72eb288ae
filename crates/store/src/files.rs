//! Private files and folders.

use std::fs::{self, DirBuilder, File, OpenOptions, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;

use crate::{Error, Result};

pub(crate) fn create_private_folder(path: &Path) -> Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path).map_err(Error::io(path))?;
    keep_private(path)
}

/// Takes away what a `mkdir` by hand or a restored backup gave to other users.
pub(crate) fn keep_private(path: &Path) -> Result<()> {
    let mode = fs::metadata(path).map_err(Error::io(path))?.permissions().mode();
    // A sticky folder is shared on purpose, like /tmp.
    if mode & 0o077 == 0 || mode & 0o1000 != 0 {
        return Ok(());
    }
    match fs::set_permissions(path, Permissions::from_mode(mode & 0o700)) {
        // A volume that someone else owns cannot be narrowed; what Escrow makes in it is private.
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => Ok(()),
        other => other.map_err(Error::io(path)),
    }
}

/// Opens `path` for reading and writing, creating it for its owner alone.
pub(crate) fn open_private(path: &Path) -> Result<File> {
    let mut options = OpenOptions::new();
    options.read(true).write(true).create(true).truncate(false).mode(0o600);
    options.open(path).map_err(Error::io(path))
}

pub(crate) fn exists(path: &Path) -> Result<bool> {
    path.try_exists().map_err(Error::io(path))
}

pub(crate) fn remove_if_present(path: &Path) -> Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        other => other.map_err(Error::io(path)),
    }
}

/// Reads the start of a file that should be tiny, or `None` if it does not exist.
pub(crate) fn read_small(path: &Path) -> Result<Option<String>> {
    let mut bytes = Vec::with_capacity(512);
    match File::open(path)
        .and_then(|file| io::Read::read_to_end(&mut io::Read::take(file, 4096), &mut bytes))
    {
        Ok(_) => Ok(Some(String::from_utf8_lossy(&bytes).into_owned())),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(Error::io(path)(error)),
    }
}

/// Makes `path` appear whole or not at all: `fill` writes a draft, which is synced and renamed.
/// The caller holds the write lock.
pub(crate) fn publish(path: &Path, fill: impl FnOnce(&Path, &File) -> Result<()>) -> Result<()> {
    let draft = path.with_added_extension("new");
    remove_if_present(&draft)?;
    let file = open_private(&draft)?;
    let published = fill(&draft, &file).and_then(|()| {
        file.sync_all().and_then(|()| fs::rename(&draft, path)).map_err(Error::io(path))
    });
    if published.is_err() {
        let _ = fs::remove_file(&draft);
    }
    published?;
    let folder = path.parent().unwrap_or(path);
    File::open(folder).and_then(|folder| folder.sync_all()).map_err(Error::io(folder))
}

pub(crate) fn publish_text(path: &Path, text: &str) -> Result<()> {
    publish(path, |_, mut file| file.write_all(text.as_bytes()).map_err(Error::io(path)))
}
