//! Opens a path in a place where a running command may be swapping folders for symbolic links.

use std::fs::File;
use std::io;
use std::path::Path;

use rustix::fs::{Mode, OFlags, open, openat};

/// Opens the file or folder at an absolute path for reading, and fails if any name in it is a link.
pub fn open_without_links(path: &Path) -> io::Result<File> {
    let strict = OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let passing = strict | OFlags::PATH | OFlags::DIRECTORY;
    let (parent, name) = path.parent().zip(path.file_name()).ok_or(io::ErrorKind::InvalidInput)?;
    let mut folder = open("/", passing, Mode::empty())?;
    for name in parent.iter().skip(1) {
        folder = openat(&folder, name, passing, Mode::empty())?;
    }
    // A pipe must not make this wait.
    let reading = strict | OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY;
    Ok(openat(&folder, name, reading, Mode::empty())?.into())
}
