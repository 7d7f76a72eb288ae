//! What a git repository says about paths: which it tracks, and where its ignore rules are.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use gix_config::Source;
use gix_config::file::{Metadata, includes, init};
use gix_config::path::interpolate;
use parking_lot::Mutex;

use crate::dir::{Dir, Stat};

/// The indexes that have been read, each with how its file looked then.
pub(crate) type Indexes = Mutex<HashMap<PathBuf, (Stat, Arc<gix_index::File>)>>;

pub(crate) struct Repository {
    /// The top of the working tree.
    pub(crate) top: PathBuf,
    own: PathBuf,
    common: PathBuf,
    config: gix_config::File,
    index: OnceLock<Index>,
}

enum Index {
    Empty,
    Read(Arc<gix_index::File>),
    /// Every path then counts as tracked, which is the answer that keeps the most.
    Unreadable,
}

/// The folder that the text of `file` names after `prefix`.
pub(crate) fn named_in(file: &Path, prefix: &[u8]) -> Option<PathBuf> {
    let text = Dir::open(file.parent()?).ok()?.read(file.file_name()?, 8 << 10).ok()?;
    let path = OsStr::from_bytes(text.strip_prefix(prefix)?.trim_ascii());
    fs::canonicalize(file.parent()?.join(path)).ok()
}

/// The git folder of the working tree at `top`. In a worktree or a submodule, `.git` is a file
/// that names it.
pub(crate) fn git_folder(top: &Path) -> Option<PathBuf> {
    let dot_git = top.join(".git");
    dot_git.symlink_metadata().ok()?;
    let folder = named_in(&dot_git, b"gitdir:").or_else(|| fs::canonicalize(dot_git).ok())?;
    folder.join("HEAD").is_file().then_some(folder)
}

fn read_config(own: &Path, common: &Path) -> Option<gix_config::File> {
    let global = [Source::System, Source::Git, Source::User].into_iter().filter_map(|source| {
        Some((source, source.storage_location(&mut |name| std::env::var_os(name))?.to_path_buf()))
    });
    let local =
        [(Source::Local, common.join("config")), (Source::Worktree, own.join("config.worktree"))];
    let files = global.chain(local).filter(|(_, path)| path.is_file());
    let home = std::env::home_dir();
    let includes = includes::Options::follow(
        interpolate::Context { home_dir: home.as_deref(), ..Default::default() },
        includes::conditional::Context { git_dir: Some(own), branch_name: None },
    );
    let options = init::Options { includes, ..Default::default() };
    let files = files.map(|(source, path)| Metadata::from(source).at(path));
    gix_config::File::from_paths_metadata(files, options).ok()?
}

impl Repository {
    /// The repository whose working tree begins at `top`.
    pub(crate) fn at(top: &Path) -> Option<Self> {
        let own = git_folder(top)?;
        let common = named_in(&own.join("commondir"), b"").unwrap_or_else(|| own.clone());
        let config = read_config(&own, &common).unwrap_or_default();
        Some(Self { top: top.to_owned(), own, common, config, index: OnceLock::new() })
    }

    /// The files of ignore rules that apply to the whole working tree, the weakest first.
    pub(crate) fn rule_files(&self) -> Vec<PathBuf> {
        let home = std::env::home_dir();
        let context = interpolate::Context { home_dir: home.as_deref(), ..Default::default() };
        let personal = match self.config.path("core.excludesFile") {
            Some(named) => named.interpolate(context).ok().map(|path| self.top.join(path)),
            None => std::env::var_os("XDG_CONFIG_HOME")
                .filter(|folder| !folder.is_empty())
                .map(PathBuf::from)
                .or_else(|| Some(home.as_ref()?.join(".config")))
                .map(|folder| folder.join("git/ignore")),
        };
        personal.into_iter().chain([self.common.join("info/exclude")]).collect()
    }

    /// Whether the index could be read, so that [`Self::tracks`] gives facts.
    pub(crate) fn is_readable(&self, read_before: &Indexes) -> bool {
        !matches!(self.index.get_or_init(|| self.read_index(read_before)), Index::Unreadable)
    }

    /// Whether the index has the absolute `path`, or anything below it.
    pub(crate) fn tracks(&self, path: &Path, read_before: &Indexes) -> bool {
        let index = match self.index.get_or_init(|| self.read_index(read_before)) {
            Index::Empty => return false,
            Index::Unreadable => return true,
            Index::Read(index) => index,
        };
        let Ok(path) = path.strip_prefix(&self.top) else { return false };
        let first_from = |name: &[u8]| {
            let at = index.entries().partition_point(|entry| entry.path(index) < name);
            index.entries().get(at).map_or(&[][..], |entry| entry.path(index).as_ref())
        };
        let as_folder = |path: &Path| [path.as_os_str().as_bytes(), b"/"].concat();
        // A sparse index has one entry for a whole folder that is not checked out.
        let is_in_sparse_folder =
            || path.ancestors().skip(1).map(as_folder).any(|folder| first_from(&folder) == folder);
        let (name, folder) = (path.as_os_str().as_bytes(), as_folder(path));
        first_from(name) == name
            || first_from(&folder).starts_with(&folder)
            || index.is_sparse() && is_in_sparse_folder()
    }

    fn read_index(&self, read_before: &Indexes) -> Index {
        let stat = match Dir::open(&self.own).and_then(|own| own.stat("index".as_ref())) {
            Ok(Some(stat)) => stat,
            Ok(None) => return Index::Empty,
            Err(_) => return Index::Unreadable,
        };
        let mut known = read_before.lock();
        if let Some((_, index)) = known.get(&self.own).filter(|(then, _)| *then == stat) {
            return Index::Read(Arc::clone(index));
        }
        let hash = match self.config.string("extensions.objectFormat") {
            Some(format) if format.eq_ignore_ascii_case(b"sha256") => gix_hash::Kind::Sha256,
            _ => gix_hash::Kind::Sha1,
        };
        let read = gix_index::File::at(self.own.join("index"), hash, true, Default::default());
        read.map(Arc::new).map_or(Index::Unreadable, |index| {
            known.insert(self.own.clone(), (stat, Arc::clone(&index)));
            Index::Read(index)
        })
    }
}
