//! Facts that tell one folder from another, whatever it is called.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::UNIX_EPOCH;

use serde::{Deserialize, Serialize};

/// How many names of one folder are tried in the search for a renamed one.
const SEARCHED: usize = 10_000;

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

    /// Whether this folder, which was at `path`, is found beside that path or beside a folder above it.
    pub(crate) fn is_near(self, path: &Path) -> bool {
        let is_beside = |renamed: &Path| {
            let inside = path.strip_prefix(renamed).ok()?;
            let others = renamed.parent()?.read_dir().ok()?.flatten().take(SEARCHED);
            let name = Path::new(path.file_name()?);
            let mut places =
                others.map(|it| it.path()).flat_map(|it| [it.join(inside), it.join(name), it]);
            Some(places.any(|place| Found::at(&place).identity() == Some(self)))
        };
        path.ancestors().any(|renamed| is_beside(renamed) == Some(true))
    }
}
