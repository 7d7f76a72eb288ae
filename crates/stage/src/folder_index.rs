//! What each folder of the project holds, without listing every folder every time.
//!
//! A folder's change time moves whenever a name in it comes or goes, so an unchanged folder costs
//! one `stat`.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock, PoisonError};

use rustix::process::{Gid, Uid};
use serde::{Deserialize, Serialize};

use crate::caches::is_tag;
use crate::dir::{Dir, Stat, Time, Type, make_private};
use crate::disk;
use crate::error::{Error, Result};
use crate::path::{RelPath, Stored, is_git};
use crate::project::Project;
use crate::secrets::{has_env_name, may_hold_secrets};

const FOUND: &str = "secret-files";

/// One folder, as it was last listed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Indexed {
    path: Stored,
    /// Its inode and change time then, unless it was still changing.
    stamp: Option<(u64, Time)>,
    /// The names that suggest secrets.
    secrets: Vec<Stored>,
    /// A [`name_code`] for each file, run together.
    files: String,
    /// The folder, or a file in it, is one that an overlay could not copy up.
    foreign: bool,
    /// The names of its symlinks. An index from before this field fails to load, and is rebuilt.
    links: Vec<Stored>,
    /// The subfolders that the index leaves out because they look like caches.
    skipped: Vec<Stored>,
    /// Listing the folder failed, so nothing is known about its contents.
    unreadable: bool,
}

/// The folders at one moment.
#[derive(Debug, Default)]
pub(crate) struct FolderIndex {
    folders: Arc<Vec<Indexed>>,
    by_path: OnceLock<HashMap<PathBuf, usize>>,
}

impl FolderIndex {
    /// Whether the project had a file at `path`.
    pub(crate) fn had_file(&self, path: &RelPath) -> bool {
        let by_path = self.by_path.get_or_init(|| {
            self.folders.iter().map(|it| it.path.as_os_str().into()).zip(0..).collect()
        });
        let folder = by_path.get(path.parent().as_path()).and_then(|&at| self.folders.get(at));
        let code = name_code(path.file_name());
        folder.is_some_and(|it| {
            it.files.as_bytes().chunks(code.len()).any(|it| it == code.as_bytes())
        })
    }

    pub(crate) fn has_foreign_owner(&self) -> bool {
        self.folders.iter().any(|folder| folder.foreign)
    }

    /// The symlinks in the indexed folders.
    pub(crate) fn links(&self) -> Vec<RelPath> {
        paths_of(&self.folders, |folder| &folder.links)
    }

    /// The folders whose contents the index does not know, apart from `.git`.
    pub(crate) fn unlisted_folders(&self) -> Vec<RelPath> {
        let unreadable = self.folders.iter().filter(|folder| folder.unreadable);
        let mut paths = paths_of(&self.folders, |folder| &folder.skipped);
        paths.extend(unreadable.filter_map(|folder| RelPath::new(folder.path.as_os_str()).ok()));
        paths
    }
}

/// The full paths of the `names` that each of `folders` has, sorted.
fn paths_of(folders: &[Indexed], names: fn(&Indexed) -> &[Stored]) -> Vec<RelPath> {
    let paths = folders.iter().flat_map(|folder| {
        names(folder).iter().map(|name| Path::new(folder.path.as_os_str()).join(name.as_os_str()))
    });
    let mut paths: Vec<_> = paths.filter_map(|path| RelPath::new(path).ok()).collect();
    paths.sort();
    paths
}

/// Eight hexadecimal digits of the name's FNV-1a hash, which keeps the index small.
fn name_code(name: &OsStr) -> String {
    let mix = |hash: u32, byte: &u8| (hash ^ u32::from(*byte)).wrapping_mul(0x0100_0193);
    format!("{:08x}", name.as_encoded_bytes().iter().fold(0x811c_9dc5, mix))
}

/// A sandbox maps only the user's own ids, and overlayfs refuses to copy up any other's.
fn is_foreign(stat: &Stat, (user, group): (Uid, Gid)) -> bool {
    let may_write = stat.owner.0 == user.as_raw() || user.is_root() || stat.mode & 0o022 != 0;
    stat.owner != (user.as_raw(), group.as_raw()) && may_write
}

impl Project {
    /// Brings the index up to date, and returns it.
    pub(crate) fn refresh_folder_index(&self) -> Result<FolderIndex> {
        let file = self.cache().join("index");
        let mut index = self.memory().index.lock().unwrap_or_else(PoisonError::into_inner);
        if index.is_empty() {
            *index = Arc::new(match disk::load(&file) {
                Err(Error::Damaged(_) | Error::NewerFormat(_)) => Vec::new(),
                loaded => loaded?.unwrap_or_default(),
            });
        }
        let changed = refresh(&self.dir()?, Arc::make_mut(&mut index));
        // The index only saves time, so it may fail to be saved.
        if changed && make_private(&self.cache()).is_ok() {
            let _ = disk::save(&self.cache().join(FOUND), &paths_of(&index, |it| &it.secrets));
            let _ = disk::save(&file, &**index);
        }
        Ok(FolderIndex { folders: index.clone(), by_path: OnceLock::new() })
    }

    /// The paths whose names suggest an env file or a key, outside git, dependencies and caches, and
    /// the files that such env files link to.
    pub(crate) fn secret_files(&self) -> Result<Vec<RelPath>> {
        let mut paths = paths_of(&self.refresh_folder_index()?.folders, |it| &it.secrets);
        let linked = self.linked_to(&paths);
        paths.extend(linked.iter().cloned());
        paths.sort();
        paths.dedup();
        *self.memory().linked_env_files.lock().unwrap_or_else(PoisonError::into_inner) =
            Some(linked);
        Ok(paths)
    }

    /// The folders as [`Self::secret_files`] last saw them.
    pub(crate) fn folder_index(&self) -> FolderIndex {
        let folders = self.memory().index.lock().unwrap_or_else(PoisonError::into_inner).clone();
        FolderIndex { folders, by_path: OnceLock::new() }
    }

    /// Notes that a command met a file of another owner which the index had not seen. A new owner
    /// does not show in the folder's time, so the next process lists every folder again.
    pub fn note_foreign_owner(&self) {
        self.memory().has_foreign_owner.get_or_init(|| ());
        let _ = std::fs::remove_file(self.cache().join("index"));
    }

    /// Its env files at any depth, ignored ones too, outside dependencies and caches.
    pub fn env_files(&self) -> Result<Vec<RelPath>> {
        Ok(self.secret_files()?.into_iter().filter(|path| self.is_env_file(path)).collect())
    }

    /// Whether `path` is an env file by its name, or because one in the project is a symlink to it.
    pub fn is_env_file(&self, path: &RelPath) -> bool {
        has_env_name(path) || {
            let mut linked =
                self.memory().linked_env_files.lock().unwrap_or_else(PoisonError::into_inner);
            linked.get_or_insert_with(|| self.linked_to(&self.known_secret_files())).contains(path)
        }
    }

    /// Where the env files among `paths` lead, if that is a file of the project with another kind of name.
    fn linked_to(&self, paths: &[RelPath]) -> Vec<RelPath> {
        let target = |path: &RelPath| {
            let link = Some(self.root().join(path)).filter(|it| it.is_symlink())?;
            let real = link.canonicalize().ok().filter(|it| it.is_file())?;
            RelPath::new(real.strip_prefix(self.root()).ok()?).ok()
        };
        // A template stays one.
        let is_other = |path: &RelPath| {
            !path.is_in_git() && !path.file_name().as_encoded_bytes().starts_with(b".env")
        };
        paths.iter().filter(|path| has_env_name(path)).filter_map(target).filter(is_other).collect()
    }

    /// What [`Self::secret_files`] last found, and what the root has now.
    pub(crate) fn known_secret_files(&self) -> Vec<RelPath> {
        let mut paths: Vec<RelPath> =
            disk::load(&self.cache().join(FOUND)).ok().flatten().unwrap_or_default();
        let names = self.dir().ok().and_then(|root| root.list().ok()).unwrap_or_default();
        let names = names.into_iter().filter(|(name, _)| may_hold_secrets(name));
        paths.extend(names.map(|(name, _)| RelPath::root().join(name)));
        paths
    }
}

/// Says whether anything changed.
fn refresh(root: &Dir, index: &mut Vec<Indexed>) -> bool {
    let mut pending = Vec::new();
    if index.is_empty() {
        pending.push(RelPath::root());
    }
    index.retain(|Indexed { path, stamp: listed, .. }| {
        let name = if path.as_os_str().is_empty() { ".".as_ref() } else { path.as_os_str() };
        let now = root.stat(name).ok().flatten().map(|stat| (stat.inode, stat.changed));
        let current = listed.is_some() && now == *listed;
        if !current {
            pending.extend(RelPath::new(name));
        }
        current
    });
    if pending.is_empty() {
        return false;
    }
    let ids = (rustix::process::geteuid(), rustix::process::getegid());
    let current = index.iter().map(|it| PathBuf::from(it.path.as_os_str()));
    let mut known: HashSet<_> =
        current.chain(pending.iter().map(|it| it.as_path().into())).collect();
    while let Some(path) = pending.pop() {
        let read = |folder: Dir| {
            let stat = folder.own_stat()?;
            // This is judged before the listing. Judged after it, a change that came just too late
            // for the listing could share the recorded time, and would never be noticed.
            let stamp = stat.is_settled().then_some((stat.inode, stat.changed));
            let entries = folder.list()?;
            let files = entries.iter().filter(|(_, kind)| *kind == Type::File);
            let mut stats = files.filter_map(|(name, _)| folder.stat(name).ok()?);
            let foreign = is_foreign(&stat, ids) || stats.any(|stat| is_foreign(&stat, ids));
            Ok((stamp, entries, foreign))
        };
        let listing = root.descend(&path).and_then(|folder| folder.map(read).transpose());
        let unreadable = listing.is_err();
        // A folder that cannot be read gets no stamp, so it is tried again next time.
        let Some((stamp, entries, foreign)) = listing.unwrap_or(Some(Default::default())) else {
            continue;
        };
        let is_cache = !path.is_root() && entries.iter().any(|(name, _)| is_tag(name));
        let (mut secrets, mut links, mut skipped) = (Vec::new(), Vec::new(), Vec::new());
        let mut files = String::new();
        for (name, kind) in entries {
            if kind != Type::Folder {
                files.push_str(&name_code(&name));
                links.extend((kind == Type::Link).then(|| name.clone().into()));
                secrets.extend(may_hold_secrets(&name).then(|| name.into()));
            } else if is_git(&name) {
                continue;
            } else if is_cache || name == "node_modules" {
                skipped.push(name.into());
            } else {
                let child = path.join(name);
                if child.is_within_limits() && known.insert(child.as_path().into()) {
                    pending.push(child);
                }
            }
        }
        let path = path.into();
        index.push(Indexed { path, stamp, secrets, files, foreign, links, skipped, unreadable });
    }
    true
}
