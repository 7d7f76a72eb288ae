//! Private copies of the project at stable paths, with no real secret and no writable `.git`.
//!
//! ```text
//! DATA/cache/mirrors/NAME/tree/PROJECT   the copy, under the project's own folder name, or its
//!                                        path in the repository that it is a subfolder of
//! DATA/cache/mirrors/NAME/manifest       what each file was copied from, and how it was left
//! ```

mod clock;
mod command;
mod copier;
mod follower;
mod git;
mod intake;
mod manifest;
mod refresh;
mod relocate;

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use manifest::Listing;
use relocate::Relocation;

use crate::dir::{Dir, make_private, remove_tree, size_of};
use crate::disk::{self, Lock};
use crate::error::{At, Result, optional};
use crate::path::RelPath;
use crate::project::Project;

pub use command::MirrorGuard;
pub use follower::{Follow, Follower};
pub use git::GitAccess;

/// One copy, and the right to change it.
struct Mirror {
    project: Project,
    home: PathBuf,
    tree: PathBuf,
    listing: Listing,
    /// The files that it has with their real values.
    unmasked: Vec<RelPath>,
    _lock: Lock,
}

impl std::fmt::Debug for Mirror {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Mirror").field(&self.tree).finish()
    }
}

impl Mirror {
    /// Gives `None` if the mirror is in use.
    fn open(project: &Project, name: &str) -> Result<Option<Self>> {
        let home = project.mirrors().join(name);
        make_private(&home).at(&home)?;
        let Some(lock) = Lock::try_take(&home.join("lock"))? else { return Ok(None) };
        let tree = home.join("tree").join(git::place_of(project.root()));
        let saved = fs::read(home.join("manifest")).ok().and_then(|it| manifest::decode(&it));
        let mut mirror = Self {
            project: project.clone(),
            home,
            tree,
            listing: Listing::new(),
            unmasked: Vec::new(),
            _lock: lock,
        };
        match saved {
            Some(listing) if mirror.tree.is_dir() => mirror.listing = listing,
            _ => mirror.clear()?,
        }
        Ok(Some(mirror))
    }

    fn clear(&mut self) -> Result<()> {
        self.listing.clear();
        optional(fs::remove_file(self.home.join("manifest"))).at(&self.home)?;
        remove_tree(&self.home.join("tree")).and_then(|()| make_private(&self.tree)).at(&self.tree)
    }

    /// The copy's root, whatever a command did to its permissions.
    fn root(&self) -> Result<Dir> {
        let open = || {
            let (holder, name) =
                (Dir::open(self.tree.parent().unwrap_or(&self.home))?, self.tree.file_name());
            let name = name.unwrap_or_default();
            holder.stat(name)?.map_or(Ok(()), |stat| holder.unlock(name, &stat))?;
            holder.enter(name)
        };
        open().at(&self.tree)
    }

    /// There only while the manifest accounts for all that commands have written.
    fn taken_in(&self) -> PathBuf {
        self.home.join("taken-in")
    }

    fn inward(&self) -> Relocation {
        Relocation::new(self.project.root(), &self.tree)
    }

    fn outward(&self) -> Relocation {
        Relocation::new(&self.tree, self.project.root())
    }

    fn store_inward(&self) -> Option<Relocation> {
        self.project.memory().pnpm_stores.get().map(|(own, private)| Relocation::new(own, private))
    }

    fn store_outward(&self) -> Option<Relocation> {
        self.project.memory().pnpm_stores.get().map(|(own, private)| Relocation::new(private, own))
    }

    fn save(&self) -> Result<()> {
        disk::replace(&self.home.join("manifest"), &manifest::encode(&self.listing)).map(drop)
    }
}

impl Project {
    /// Says that commands in a mirror use the `private` pnpm store in place of the user's `own`, so
    /// that what either side installs is taken up by the other.
    pub fn swap_pnpm_store(&self, own: PathBuf, private: PathBuf) {
        self.memory().pnpm_stores.get_or_init(|| (own, private));
    }

    /// Leaves those of the user's `credentials` that lie in the project out of every mirror, as a
    /// sandbox hides them under an overlay.
    pub fn keep_out_of_mirrors(&self, credentials: &[PathBuf]) {
        let inside = credentials.iter().filter_map(|path| self.path(path).ok());
        self.memory().credentials.get_or_init(|| inside.collect());
    }

    pub(crate) fn is_credential(&self, path: &RelPath) -> bool {
        self.memory().credentials.get().is_some_and(|all| all.contains(path))
    }

    fn mirrors(&self) -> PathBuf {
        self.cache().join("mirrors")
    }

    /// Removes the mirrors that are idle and last changed before `older_than`; gives their bytes.
    pub fn drop_mirrors(&self, older_than: Duration) -> Result<u64> {
        let folder = self.mirrors();
        let entries = optional(Dir::open(&folder).and_then(|dir| dir.list())).at(&folder)?;
        let mut freed = 0;
        for home in entries.into_iter().flatten().map(|(name, _)| folder.join(name)) {
            let changed = fs::metadata(home.join("manifest")).and_then(|it| it.modified());
            if changed.is_ok_and(|time| time.elapsed().unwrap_or_default() < older_than) {
                continue;
            }
            if let Some(_idle) = Lock::try_take(&home.join("lock"))? {
                freed += size_of(&home);
                remove(&home)?;
            }
        }
        Ok(freed)
    }
}

/// The manifest goes first, so that a half-removed copy is never trusted, and the lock last.
fn remove(home: &Path) -> Result<()> {
    let parts = [home.join("manifest"), home.join("tree"), home.to_owned()];
    parts.iter().try_for_each(|part| remove_tree(part).at(part))
}
