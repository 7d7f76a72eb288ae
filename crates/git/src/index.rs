//! Index entries, and a private folder in which to make them without touching the user's.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use escrow_stage::{Kind, Metadata};

use crate::command::{Git, text};
use crate::error::{Error, Result};

/// One version of a file, as git knows it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Entry {
    mode: String,
    object: String,
}

/// By path from the top of the working tree.
pub(crate) type Entries = HashMap<PathBuf, Entry>;

/// Paths as `-z --stdin` takes them.
pub(crate) fn joined<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> Vec<u8> {
    paths
        .into_iter()
        .flat_map(|path| path.as_os_str().as_bytes().iter().chain(b"\0"))
        .copied()
        .collect()
}

pub(crate) fn as_path(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}

impl Git {
    pub(crate) fn entries(&self) -> Result<Entries> {
        let mut entries = Entries::new();
        for line in self.output(&["ls-files", "--stage", "-z"], &[])?.split(|byte| *byte == 0) {
            let mut halves = line.splitn(2, |byte| *byte == b'\t');
            let (Some(facts), Some(path)) = (halves.next(), halves.next()) else { continue };
            let facts = text(facts);
            let [mode, object, "0"] = facts.split(' ').collect::<Vec<_>>()[..] else {
                return Err(Error::Unmerged);
            };
            entries.insert(as_path(path), Entry { mode: mode.into(), object: object.into() });
        }
        Ok(entries)
    }

    /// Sets or removes entries. `any_object` only shows how long this repository's ids are.
    pub(crate) fn set_entries(
        &self,
        wanted: &[(PathBuf, Option<Entry>)],
        any_object: &str,
    ) -> Result<()> {
        let mut input = Vec::new();
        // Removals come first, so that a file can take a folder's place.
        for removals in [true, false] {
            for (path, entry) in wanted.iter().filter(|(_, entry)| entry.is_none() == removals) {
                input.extend(match entry {
                    Some(Entry { mode, object }) => format!("{mode} {object}\t").into_bytes(),
                    None => format!("0 {}\t", "0".repeat(any_object.len())).into_bytes(),
                });
                input.extend(joined([path]));
            }
        }
        self.output(&["update-index", "-z", "--index-info"], &input).map(drop)
    }
}

/// A temporary folder for indexes and working trees.
pub(crate) struct ScratchFolder {
    git: Git,
    folder: tempfile::TempDir,
}

impl ScratchFolder {
    pub(crate) fn new(git: &Git, inside: &Path) -> Result<Self> {
        let folder = tempfile::Builder::new().prefix("commit-").tempdir_in(inside);
        let mut git = git.clone();
        git.settings.extend(
            ["core.splitIndex", "core.sparseCheckout", "core.safecrlf"]
                .map(|key| (key.into(), "false")),
        );
        Ok(Self { git, folder: folder.map_err(Error::Scratch)? })
    }

    /// Git with an index of its own, which starts as `commit`.
    pub(crate) fn index(&self, name: &str, commit: Option<&str>) -> Result<Git> {
        let file = self.folder.path().join(format!("{name}.index"));
        let git = self.git.clone().with_env("GIT_INDEX_FILE", file);
        git.run(&["read-tree", commit.unwrap_or("--empty")])?;
        Ok(git)
    }

    /// What `git add` would make of these files on top of `commit`, line endings and modes included.
    pub(crate) fn hash(
        &self,
        name: &str,
        commit: Option<&str>,
        files: impl Iterator<Item = Result<(PathBuf, Metadata, Vec<u8>)>>,
    ) -> Result<Entries> {
        let tree = self.folder.path().join(name);
        fs::create_dir(&tree).map_err(Error::Scratch)?;
        let mut paths = Vec::new();
        for file in files {
            let (path, metadata, content) = file?;
            place(&tree.join(&path), metadata, &content).map_err(Error::Scratch)?;
            paths.push(path);
        }
        let git_dir = self.git.output(&["rev-parse", "--absolute-git-dir"], &[])?;
        let mut git = self.index(name, commit)?.with_env("GIT_WORK_TREE", &tree);
        git = git.with_env("GIT_DIR", as_path(git_dir.strip_suffix(b"\n").unwrap_or(&git_dir)));
        git.folder = tree;
        git.output(&["update-index", "--add", "--replace", "-z", "--stdin"], &joined(&paths))?;
        let mut all = git.entries()?;
        Ok(paths.into_iter().filter_map(|path| all.remove_entry(&path)).collect())
    }

    /// `onto` with the change from `before` to `after` made in it, unless the two overlap.
    pub(crate) fn merge(
        &self,
        onto: &Entry,
        before: &Entry,
        after: &Entry,
    ) -> Result<Option<Entry>> {
        let mode = if before.mode == after.mode { &onto.mode } else { &after.mode }.clone();
        if before.object == after.object {
            return Ok(Some(Entry { mode, object: onto.object.clone() }));
        }
        let mut files = Vec::new();
        for (name, entry) in [("onto", onto), ("before", before), ("after", after)] {
            if !entry.mode.starts_with("100") {
                return Ok(None);
            }
            let file = self.folder.path().join(format!("{name}.blob"));
            let content = self.git.output(&["cat-file", "blob", &entry.object], &[])?;
            fs::write(&file, content).map_err(Error::Scratch)?;
            files.push(file);
        }
        let merged = self.git.command().args(["merge-file", "-p"]).args(files).output();
        let Some(merged) = merged.ok().filter(|merged| merged.status.success()) else {
            return Ok(None);
        };
        let object = self.git.output(&["hash-object", "-w", "--stdin"], &merged.stdout)?;
        Ok(Some(Entry { mode, object: text(&object) }))
    }
}

fn place(file: &Path, metadata: Metadata, content: &[u8]) -> std::io::Result<()> {
    file.parent().map_or(Ok(()), fs::create_dir_all)?;
    if metadata.kind == Kind::Symlink {
        return std::os::unix::fs::symlink(as_path(content), file);
    }
    fs::write(file, content)?;
    fs::set_permissions(file, fs::Permissions::from_mode(0o600 | (metadata.mode & 0o100)))
}
