//! A lazy, sorted walk of an outside folder.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use escrow_sandbox::{Standing, open_without_links};
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use rustix::fs::{AtFlags, Dir, FileType, statat};

use super::Outside;

/// These are searched only when the walk starts in them.
const SKIPPED: [&str; 4] = [".git", ".venv", "node_modules", "__pycache__"];
const MAX_RULES_BYTES: u64 = 1 << 20;

/// A file or a symlink that a walk has found.
pub struct OutsideFile {
    /// Its path as commands see it.
    pub path: PathBuf,
    /// It is a regular file.
    pub is_regular: bool,
    pub(super) stored: PathBuf,
    pub(super) is_open: bool,
}

/// A file or a folder that the walk has yet to look at.
struct Waiting {
    path: PathBuf,
    layers: Vec<PathBuf>,
    kind: FileType,
    /// The `.gitignore` files above it, outermost first.
    ignores: Vec<Arc<Gitignore>>,
}

impl Outside {
    /// Walks the files below it, leaving out credentials, Escrow's own data, the project, and what a `.gitignore`
    /// in it names. Symlinks are not followed. A file yields itself.
    pub fn walk(&self) -> impl Iterator<Item = OutsideFile> + '_ {
        self.walk_with(|folder| self.rules_in(folder))
    }

    /// Works as [`Outside::walk`], with the ignored files too.
    pub(super) fn walk_all(&self) -> impl Iterator<Item = OutsideFile> + '_ {
        self.walk_with(|_| None)
    }

    /// Whether the project lies in it, so that a walk leaves a part out.
    pub fn holds_project(&self) -> bool {
        self.layers.iter().any(|layer| self.project.root().starts_with(layer))
    }

    pub(super) fn file(&self, path: PathBuf, stored: PathBuf, is_regular: bool) -> OutsideFile {
        OutsideFile { path, is_regular, stored, is_open: self.is_open }
    }

    fn walk_with<'a>(
        &'a self,
        rules_in: impl Fn(&Waiting) -> Option<Gitignore> + 'a,
    ) -> impl Iterator<Item = OutsideFile> + 'a {
        let kind = if self.is_folder { FileType::Directory } else { FileType::RegularFile };
        let (path, layers) = (self.path.clone(), self.layers.clone());
        let mut waiting = vec![Waiting { path, layers, kind, ignores: Vec::new() }];
        std::iter::from_fn(move || {
            loop {
                let mut next = waiting.pop()?;
                if next.kind != FileType::Directory {
                    let (stored, kind) = (next.layers.into_iter().next()?, next.kind);
                    return Some(self.file(next.path, stored, kind == FileType::RegularFile));
                }
                next.ignores.extend(rules_in(&next).map(Arc::new));
                waiting.extend(children(&next).rev().filter(|child| self.shows(child)));
            }
        })
    }

    fn shows(&self, entry: &Waiting) -> bool {
        let is_folder = entry.kind == FileType::Directory;
        let name = entry.path.file_name().unwrap_or_default();
        let mut verdicts = entry.ignores.iter().rev().map(|it| it.matched(&entry.path, is_folder));
        let is_hidden = match self.sight.standing(&entry.path) {
            Standing::Open | Standing::Closed => false,
            // Where nothing can be mounted, the sandbox's own folders go by their paths in Escrow's data.
            Standing::Own => self.sight.standing(&self.path) != Standing::Own,
            Standing::Credentials | Standing::Kernel => true,
        };
        let is_left_out = is_hidden
            || SKIPPED.iter().any(|skipped| name == *skipped)
            || escrow_text::secrets::is_private_key_file(&name.to_string_lossy())
            || verdicts.find(|it| !it.is_none()).is_some_and(|it| it.is_ignore())
            || is_folder && self.project.files().path(&entry.path).is_ok();
        !is_left_out
            && matches!(entry.kind, FileType::Directory | FileType::RegularFile | FileType::Symlink)
    }

    /// Like git, this skips a rule that it cannot understand.
    fn rules_in(&self, folder: &Waiting) -> Option<Gitignore> {
        let file = |layer: &PathBuf| {
            self.file(folder.path.join(".gitignore"), layer.join(".gitignore"), true)
        };
        let bytes = folder.layers.iter().find_map(|it| file(it).read(MAX_RULES_BYTES).ok())?;
        let mut builder = GitignoreBuilder::new(&folder.path);
        for line in escrow_text::decode(&bytes)?.text().lines() {
            let _ = builder.add_line(None, line);
        }
        builder.build().ok()
    }
}

/// The entries of all of a folder's layers. The top layer says what each is.
fn children(folder: &Waiting) -> impl DoubleEndedIterator<Item = Waiting> + use<> {
    let mut merged = BTreeMap::new();
    for layer in &folder.layers {
        for (name, kind) in entries(layer) {
            let (path, stored) = (folder.path.join(&name), layer.join(&name));
            let new =
                || Waiting { path, layers: Vec::new(), kind, ignores: folder.ignores.clone() };
            merged.entry(name).or_insert_with(new).layers.push(stored);
        }
    }
    merged.into_values()
}

/// The names in a folder that is reached through no symlink. One that cannot be read looks empty.
pub(super) fn entries(folder: &Path) -> Vec<(OsString, FileType)> {
    let Ok(opened) = open_without_links(folder) else { return Vec::new() };
    let listed = Dir::read_from(&opened).into_iter().flatten().map_while(Result::ok);
    let describe = |entry: rustix::fs::DirEntry| {
        let name = OsStr::from_bytes(entry.file_name().to_bytes());
        let kind = match entry.file_type() {
            _ if name == "." || name == ".." => return None,
            FileType::Unknown => FileType::from_raw_mode(
                statat(&opened, name, AtFlags::SYMLINK_NOFOLLOW).ok()?.st_mode,
            ),
            kind => kind,
        };
        Some((name.to_owned(), kind))
    };
    listed.filter_map(describe).collect()
}
