//! A project and the private folder in which its turns are kept.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use crate::blobs::Blobs;
use crate::dir::{Dir, Time, Type, make_private, remove_tree};
use crate::disk::{self, Lock};
use crate::error::{At, Error, Result, optional};
use crate::folder_index::Indexed;
use crate::history::History;
use crate::layers::Layers;
use crate::path::RelPath;
use crate::repository::Indexes;
use crate::secrets::is_private_key;
use crate::walk::read_whole;

/// A folder that turns work on. Clones share it, and are cheap.
#[derive(Clone, Debug)]
pub struct Project(Arc<Places>);

#[derive(Debug)]
struct Places {
    root: PathBuf,
    /// The root as the caller named it, perhaps through a symlink.
    alias: PathBuf,
    data: PathBuf,
    memory: Memory,
}

/// What is read from the data folder at most once.
#[derive(Default)]
pub(crate) struct Memory {
    pub(crate) salt: OnceLock<Vec<u8>>,
    /// The user's pnpm store, and the one that commands in a mirror use.
    pub(crate) pnpm_stores: OnceLock<(PathBuf, PathBuf)>,
    /// What no mirror gets.
    pub(crate) credentials: OnceLock<Vec<RelPath>>,
    pub(crate) has_foreign_owner: OnceLock<()>,
    pub(crate) index: Mutex<Arc<Vec<Indexed>>>,
    pub(crate) git_indexes: Indexes,
    /// The files that env files are symlinks to, once they have been looked for.
    pub(crate) linked_env_files: Mutex<Option<Vec<RelPath>>>,
}

impl std::fmt::Debug for Memory {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Memory").finish_non_exhaustive()
    }
}

/// Where a turn's changes are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StageState {
    /// Some are on the stage.
    Staged,
    /// They are in the project.
    Landed,
    /// They landed, and were taken out again.
    Undone,
    /// There were none, they were discarded, or their history has been dropped.
    None,
}

/// The files of one turn.
#[derive(Clone, Debug)]
pub(crate) struct Turn {
    pub(crate) id: String,
    pub(crate) dir: PathBuf,
    /// Where its set-aside work is.
    pub(crate) aside: PathBuf,
    shared_blobs: PathBuf,
}

impl Turn {
    pub(crate) fn lock(&self) -> PathBuf {
        self.dir.join("lock")
    }

    pub(crate) fn blobs(&self) -> Blobs {
        Blobs { own: self.dir.join("blobs"), shared: self.shared_blobs.clone() }
    }

    pub(crate) fn history(&self) -> PathBuf {
        self.dir.join("history")
    }

    /// What an editor has acknowledged since the history was last written.
    pub(crate) fn receipts(&self) -> PathBuf {
        self.dir.join("receipts")
    }

    pub(crate) fn stage(&self) -> PathBuf {
        self.dir.join("stage")
    }

    pub(crate) fn upper(&self) -> PathBuf {
        self.dir.join("stage/upper")
    }

    pub(crate) fn bases(&self) -> PathBuf {
        self.dir.join("stage/ledger")
    }

    /// Exists from when a command starts until its changes are in the ledger.
    pub(crate) fn command_marker(&self) -> PathBuf {
        self.dir.join("stage/command")
    }

    /// When the stage was first claimed, which is before anything was written to it.
    pub(crate) fn began(&self) -> Result<Time> {
        disk::modified(&self.lock())
    }

    /// The present by the file system's clock, which may lag behind the system's.
    pub(crate) fn clock(&self) -> Result<Time> {
        let file = self.stage().join("clock");
        disk::create(&file, b"now").and_then(|_| disk::modified(&file))
    }

    /// The rename makes this atomic, however long the deleting takes. A full disk may refuse it,
    /// and then the ledger goes last.
    pub(crate) fn clear_stage(&self) -> Result<()> {
        let trash = self.dir.join("trash");
        remove_tree(&trash).at(&trash)?;
        if optional(fs::rename(self.stage(), &trash)).is_err() {
            return remove_tree(&self.upper())
                .and_then(|()| remove_tree(&self.stage()))
                .at(&self.dir);
        }
        remove_tree(&trash).at(&trash)
    }
}

impl Project {
    /// Opens the project at `root`. `data_dir` is a folder for this project alone, outside it; it
    /// is created when first needed.
    pub fn open(root: &Path, data_dir: &Path) -> Result<Self> {
        let alias = std::path::absolute(root).at(root)?;
        let root = fs::canonicalize(root).at(root)?;
        Dir::open(&root).at(&root)?;
        let data = canonical_so_far(&std::path::absolute(data_dir).at(data_dir)?);
        if data.starts_with(&root) || root.starts_with(&data) {
            return Err(Error::DataInsideProject(data));
        }
        Ok(Self(Arc::new(Places { root, alias, data, memory: Memory::default() })))
    }

    /// The project's folder, with no symlink in its path.
    pub fn root(&self) -> &Path {
        &self.0.root
    }

    /// Parses a path that is relative to the project, or absolute and inside it.
    pub fn path(&self, text: impl AsRef<Path>) -> Result<RelPath> {
        let text = text.as_ref();
        let inside = self.roots().into_iter().find_map(|root| text.strip_prefix(root).ok());
        RelPath::new(inside.unwrap_or(text))
    }

    /// Where the changes of `turn` are. The stage is the truth about this.
    pub fn state_of(&self, turn: &str) -> Result<StageState> {
        let turn = self.turn(turn)?;
        self.recover()?;
        if self.has_staged_work(&turn)? {
            return Ok(StageState::Staged);
        }
        Ok(History::load(&turn)?.map_or(StageState::None, |history| history.state()))
    }

    /// Whether a live [`Stage`](crate::Stage), in this process or another, has claimed `turn`.
    pub fn is_in_use(&self, turn: &str) -> bool {
        self.turn(turn).is_ok_and(|turn| Lock::is_held(&turn.lock()))
    }

    /// The ids of the turns that have a stage or a history, sorted.
    pub fn turns(&self) -> Result<Vec<String>> {
        let folder = self.data().join("turns");
        let entries = optional(Dir::open(&folder).and_then(|dir| dir.list())).at(&folder)?;
        let names = entries.into_iter().flatten().filter_map(|(name, _)| name.into_string().ok());
        Ok(names.filter(|name| self.turn(name).is_ok()).collect())
    }

    /// Reads a file of the project itself, to show it. `path` may come from anywhere: one that is
    /// absolute, holds `..`, a backslash or a NUL, or passes through a symlink is refused, as are
    /// git's files and private keys. An env file is masked.
    pub fn read(&self, path: impl AsRef<Path>, limit: u64) -> Result<Vec<u8>> {
        let text = path.as_ref();
        if text.iter().any(|name| name == "..") {
            return Err(Error::Outside(text.to_owned()));
        } else if text.as_os_str().as_encoded_bytes().contains(&b'\\') {
            return Err(Error::InvalidPath("it holds a backslash"));
        }
        let path = &RelPath::new(text)?;
        if path.is_root() {
            return Err(Error::IsFolder(path.clone()));
        }
        if path.is_in_git() {
            return Err(Error::Git(path.clone()));
        }
        let mut folder = self.dir()?;
        for name in path.parent().names() {
            folder = match folder.stat(name).at(path)?.map(|stat| stat.kind) {
                Some(Type::Folder) => folder.enter(name).at(path)?,
                Some(Type::Link) => return Err(Error::Symlink(path.clone())),
                _ => return Err(Error::NotFound(path.clone())),
            };
        }
        if is_private_key(&folder, path.file_name()) {
            return Err(Error::PrivateKey(path.clone()));
        }
        self.mask(path, read_whole(&folder, path, limit)?)
    }

    pub(crate) fn data(&self) -> &Path {
        &self.0.data
    }

    pub(crate) fn memory(&self) -> &Memory {
        &self.0.memory
    }

    pub(crate) fn cache(&self) -> PathBuf {
        self.data().join("cache")
    }

    pub(crate) fn roots(&self) -> [&Path; 2] {
        [&self.0.root, &self.0.alias]
    }

    pub(crate) fn turn(&self, id: &str) -> Result<Turn> {
        if !is_plain_id(id) {
            return Err(Error::InvalidTurn(id.chars().take(128).collect()));
        }
        let [dir, aside] = ["turns", "set-aside"].map(|folder| self.data().join(folder).join(id));
        Ok(Turn { id: id.to_owned(), dir, aside, shared_blobs: self.shared_blobs() })
    }

    pub(crate) fn shared_blobs(&self) -> PathBuf {
        self.data().join("blobs")
    }

    pub(crate) fn dir(&self) -> Result<Dir> {
        Dir::open(self.root()).at(self.root())
    }

    /// The project as `turn` sees it.
    pub(crate) fn view(&self, turn: &Turn) -> Result<Layers> {
        let upper = optional(Dir::open(&turn.upper())).at(turn.upper())?;
        Ok(Layers { upper, lower: Some(self.dir()?), hidden: false })
    }

    pub(crate) fn resolve(&self, view: &Layers, path: &RelPath) -> Result<RelPath> {
        view.resolve(path, &self.roots())
    }

    /// Waits for the right to change the project, and settles whatever a crash left.
    pub(crate) fn lock(&self) -> Result<Lock> {
        let lock = self.lock_only()?;
        self.recover_locked()?;
        Ok(lock)
    }

    pub(crate) fn lock_only(&self) -> Result<Lock> {
        make_private(self.data()).at(self.data())?;
        Lock::wait(&self.data().join("lock"))
    }
}

/// Whether `id` is safe as a folder's name.
pub(crate) fn is_plain_id(id: &str) -> bool {
    (1..=128).contains(&id.len())
        && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
}

/// Removes a folder of Escrow's own data, read-only parts too, and gives the bytes freed.
pub fn remove_data(folder: &Path) -> Result<u64> {
    let size = size_of(folder);
    crate::dir::remove_tree(folder).at(folder).map(|()| size)
}

pub(crate) fn size_of(folder: &Path) -> u64 {
    Dir::open(folder).map_or(0, |dir| dir.measure().1)
}

/// Resolves the symlinks in as much of an absolute path as exists.
fn canonical_so_far(path: &Path) -> PathBuf {
    fs::canonicalize(path).unwrap_or_else(|_| {
        let mut resolved = path.parent().map(canonical_so_far).unwrap_or_default();
        match path.file_name() {
            Some(name) => resolved.push(name),
            None => drop(resolved.pop()),
        }
        resolved
    })
}
