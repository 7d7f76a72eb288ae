//! What two folders are compared by.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

#[derive(Clone, Debug)]
pub(super) struct Entry {
    /// Its kind, mode and content.
    description: String,
    inode: u64,
    /// Folders have none: nothing is judged by their times.
    modified: Option<(i64, i64)>,
    pub(super) changed: (i64, i64),
}

/// Every path below a folder, except its `.git`.
#[derive(Clone, Debug)]
pub(super) struct Tree(pub(super) BTreeMap<String, Entry>);

impl Tree {
    pub(super) fn of(root: &Path) -> Self {
        let (mut tree, mut pending) = (BTreeMap::new(), vec![root.to_owned()]);
        while let Some(folder) = pending.pop() {
            let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
            for path in paths.filter(|path| *path != root.join(".git")) {
                let it = path.symlink_metadata().unwrap();
                let description = if it.is_dir() {
                    pending.push(path.clone());
                    format!("folder {:o}", it.mode() & 0o7777)
                } else if it.is_symlink() {
                    format!("symlink {}", fs::read_link(&path).unwrap().display())
                } else {
                    format!(
                        "file {:o} {}",
                        it.mode() & 0o7777,
                        fs::read(&path).unwrap().escape_ascii()
                    )
                };
                let modified = (!it.is_dir()).then(|| (it.mtime(), it.mtime_nsec()));
                let entry = Entry {
                    description,
                    inode: it.ino(),
                    modified,
                    changed: (it.ctime(), it.ctime_nsec()),
                };
                tree.insert(path.strip_prefix(root).unwrap().display().to_string(), entry);
            }
        }
        Self(tree)
    }

    /// Without its caches, and without the folders that `other` lacks and that hold nothing else.
    pub(super) fn caches_aside(mut self, other: &Self) -> Self {
        let caches: Vec<_> =
            self.0.extract_if(.., |path, _| path.contains("node_modules")).collect();
        for (cache, _) in caches.iter().rev() {
            for folder in Path::new(cache).ancestors().skip(1).filter_map(Path::to_str) {
                let is_empty = !self.0.keys().any(|path| path.starts_with(&format!("{folder}/")));
                if is_empty && !other.0.contains_key(folder) {
                    self.0.remove(folder);
                }
            }
        }
        self
    }

    /// Where the bytes, modes or symlinks of `other` are not these.
    pub(super) fn differences(&self, other: &Self) -> Vec<String> {
        let paths: BTreeSet<_> = self.0.keys().chain(other.0.keys()).collect();
        let describe = |path: &String| {
            let [wanted, found] =
                [self, other].map(|tree| tree.0.get(path).map(|it| &it.description));
            (wanted != found).then(|| format!("{path}: {found:?} instead of {wanted:?}"))
        };
        paths.into_iter().filter_map(describe).collect()
    }

    /// The pairs that are hard links of each other in only one tree, or that `other` has in the
    /// opposite order of time. The times of the paths that are `exempt` do not count.
    pub(super) fn disorders(&self, other: &Self, exempt: impl Fn(&str) -> bool) -> Vec<String> {
        let files: Vec<_> =
            self.0.iter().filter_map(|(path, it)| Some((path, it, other.0.get(path)?))).collect();
        let mut found = Vec::new();
        for (a, a_here, a_there) in &files {
            for (b, b_here, b_there) in files.iter().filter(|it| it.1.modified.is_some()) {
                if (a_here.inode == b_here.inode) != (a_there.inode == b_there.inode) {
                    found.push(format!("{a} and {b} are one file on only one side"));
                }
                if a_here.modified > b_here.modified
                    && a_there.modified < b_there.modified
                    && !exempt(a)
                    && !exempt(b)
                {
                    found.push(format!("{a} should be newer than {b}"));
                }
            }
        }
        found
    }
}
