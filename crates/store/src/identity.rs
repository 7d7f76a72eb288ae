//! Facts that tell one folder from another, whatever it is called.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::UNIX_EPOCH;

use serde::{Deserialize, Serialize};

/// ext4, XFS, Btrfs, tmpfs, F2FS, ZFS and bcachefs, on which a folder keeps both facts for life.
const STEADY: [u32; 7] =
    [0xef53, 0x5846_5342, 0x9123_683e, 0x0102_1994, 0xf2f5_2010, 0x2fc1_2fc1, 0xca45_1a4e];

/// An inode's number is used again, but not with the same birth time. The device is left out,
/// because its number can change at each boot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Identity {
    inode: u64,
    /// Nanoseconds since 1970.
    born: u64,
}

/// What is at a path.
pub(crate) enum Found {
    Nothing,
    /// It has no identity on a file system that keeps no birth times.
    Folder(Option<Identity>),
}

impl Found {
    pub(crate) fn at(path: &Path) -> Self {
        let Some(folder) = path.metadata().ok().filter(|it| it.is_dir()) else {
            return Self::Nothing;
        };
        let born = folder.created().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        let born = born.and_then(|born| u64::try_from(born.as_nanos()).ok()).filter(|it| *it > 0);
        Self::Folder(born.map(|born| Identity { inode: folder.ino(), born }))
    }

    pub(crate) fn identity(self) -> Option<Identity> {
        match self {
            Self::Nothing => None,
            Self::Folder(identity) => identity,
        }
    }
}

impl Identity {
    /// Whether this folder still has `path` as its own name, rather than through a link.
    pub(crate) fn is_at(self, path: &Path) -> bool {
        Found::at(path).identity() == Some(self) && path.canonicalize().is_ok_and(|it| it == path)
    }

    /// Whether this folder, now at `path`, cannot be `earlier`. An overlay changes a folder's birth
    /// time at the first write, and FAT numbers its inodes afresh at each mount.
    pub(crate) fn differs_from(self, earlier: Self, path: &Path) -> bool {
        match (self.inode == earlier.inode, self.born == earlier.born) {
            (true, true) => false,
            (false, false) => true,
            _ => rustix::fs::statfs(path).is_ok_and(|disk| STEADY.contains(&(disk.f_type as u32))),
        }
    }
}
