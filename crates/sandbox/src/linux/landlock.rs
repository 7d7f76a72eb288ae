//! File rules that need no namespace.

use std::io;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use rustix::fs::{FileType, Mode, OFlags};

use super::sys;
use crate::error::Step;
use crate::plan::{Mount, Source};

const EXECUTE: u64 = 1;
const WRITE_FILE: u64 = 1 << 1;
const READ_FILE: u64 = 1 << 2;
const READ_DIR: u64 = 1 << 3;
const MAKE_DEVICES: u64 = 1 << 6 | 1 << 11;
const REFER: u64 = 1 << 13;
const TRUNCATE: u64 = 1 << 14;
const RESOLVE_UNIX: u64 = 1 << 16;
/// Every right up to version 3.
const ALL: u64 = (1 << 15) - 1;
const FOR_FILES: u64 = EXECUTE | WRITE_FILE | READ_FILE | TRUNCATE;

pub(super) fn restrict(read: &[PathBuf], write: &[PathBuf]) -> io::Result<()> {
    let version = sys::landlock_version().step("use Landlock")?;
    if version < 3 {
        return Err(io::Error::other(
            "this kernel's Landlock cannot stop truncation, which needs Linux 6.2",
        ));
    }
    // The broker already decides on TCP, abstract sockets and signals. Newer kernels back it up.
    let handled = [ALL, if version >= 4 { 0b11 } else { 0 }, if version >= 6 { 0b11 } else { 0 }];
    let ruleset = sys::landlock_ruleset(handled).step("create Landlock rules")?;
    for (paths, rights) in [(read, EXECUTE | READ_FILE | READ_DIR), (write, ALL & !MAKE_DEVICES)] {
        for path in paths {
            let Ok(fd) = rustix::fs::open(
                path,
                OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC,
                Mode::empty(),
            ) else {
                continue;
            };
            let rights = match FileType::from_raw_mode(rustix::fs::fstat(&fd)?.st_mode) {
                FileType::Directory => rights,
                FileType::Symlink => continue,
                _ => rights & FOR_FILES,
            };
            sys::landlock_allow(ruleset.as_fd(), fd.as_fd(), rights)
                .step(format!("allow {}", path.display()))?;
        }
    }
    sys::landlock_enforce(ruleset.as_fd()).step("enforce Landlock rules")
}

/// A read-only mount still lets a command connect to a socket in it. Where the kernel can, this keeps
/// it to the sockets in folders that it can write.
pub(super) fn restrict_sockets(mounts: &[&Mount]) -> io::Result<()> {
    if !sys::landlock_version().is_ok_and(|version| version >= 9) {
        return Ok(());
    }
    let ruleset = sys::landlock_ruleset([RESOLVE_UNIX | REFER, 0, 0])?;
    let allow = |folder: &Path, rights| {
        let fd = rustix::fs::open(
            folder,
            OFlags::PATH | OFlags::NOFOLLOW | OFlags::DIRECTORY | OFlags::CLOEXEC,
            Mode::empty(),
        )?;
        sys::landlock_allow(ruleset.as_fd(), fd.as_fd(), rights)
    };
    // Any ruleset forbids moving files between folders unless it says otherwise.
    allow(Path::new("/"), REFER)?;
    // A right passes down across mounts, so a folder with a host folder mounted in it gets none. The
    // command's own sockets work anywhere; this is for those of the sandbox's other commands.
    let shows_host = |folder: &Path| {
        mounts.iter().any(|mount| {
            matches!(mount.source, Source::Read | Source::Shown(_)) && mount.at.starts_with(folder)
        })
    };
    for mount in mounts
        .iter()
        .filter(|mount| matches!(mount.source, Source::Private(_)) && !shows_host(&mount.at))
    {
        allow(&mount.at, RESOLVE_UNIX)?;
    }
    sys::landlock_enforce(ruleset.as_fd())
}
