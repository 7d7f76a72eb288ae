//! Recording the stage before a command, to tell afterwards what the command changed.

use std::collections::{BTreeMap, HashMap};

use crate::bases::BaseIndex;
use crate::dir::{Stat, Time, Type};
use crate::error::Result;
use crate::folder_index::FolderIndex;
use crate::layers::{Found, Layers};
use crate::node::ChangeKind;
use crate::path::RelPath;

/// What one command did to the view.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CommandChanges {
    /// The files and symlinks that it added, modified or deleted, outside caches. Source comes first.
    pub files: Vec<(RelPath, ChangeKind)>,
    /// The caches that the turn first wrote to in this command.
    pub caches: Vec<RelPath>,
    /// What it made that a stage does not keep, and was removed: `.git`, pipes and sockets.
    pub refused: Vec<RelPath>,
    /// The files into which it copied a secret's placeholder. They cannot land like that.
    pub placeholders: Vec<RelPath>,
}

/// The touched paths at one moment.
#[derive(Debug, Default)]
pub(crate) struct Snapshot {
    /// Each with its file or symlink, if it has one.
    pub(crate) leaves: BTreeMap<RelPath, Option<Stat>>,
    /// Those that are folders, each with its time.
    pub(crate) folders: HashMap<RelPath, Time>,
    /// Those that were moved, each with its path in the project.
    pub(crate) moved: HashMap<RelPath, RelPath>,
    caches: Vec<RelPath>,
    pub(crate) folder_modes: HashMap<RelPath, u32>,
    pub(crate) project: FolderIndex,
}

impl Snapshot {
    pub(crate) fn take(view: &Layers, bases: &BaseIndex, project: FolderIndex) -> Result<Self> {
        let caches = bases.caches().keys().cloned().collect();
        let mut snapshot = Self { caches, project, ..Self::default() };
        let mut cursor = view.cursor();
        for (path, entry) in bases.entries() {
            let stat = cursor.at(path)?.entry().map(|(_, stat)| *stat);
            let folder = stat.filter(|stat| stat.kind == Type::Folder);
            snapshot.folders.extend(folder.map(|it| (path.clone(), it.modified)));
            snapshot.moved.extend(entry.moved_from.clone().map(|from| (path.clone(), from)));
            snapshot.leaves.insert(path.clone(), stat.filter(|stat| stat.kind != Type::Folder));
        }
        for path in bases.entries().keys().chain(bases.caches().keys()) {
            for folder in path.ancestors() {
                if snapshot.folder_modes.contains_key(&folder) {
                    break;
                }
                let mode = view.at(&folder)?.entry().map_or(0, |(_, stat)| stat.mode | 0o700);
                snapshot.folder_modes.insert(folder, mode);
            }
        }
        Ok(snapshot)
    }

    /// What has changed since this was taken.
    pub(crate) fn compare(&self, view: &Layers, bases: &BaseIndex) -> Result<CommandChanges> {
        let mut paths: Vec<_> = self.leaves.keys().chain(bases.entries().keys()).collect();
        paths.sort();
        paths.dedup();
        let mut changes = CommandChanges::default();
        let mut cursor = view.cursor();
        for path in paths {
            let found = cursor.at(path)?;
            let now = found.entry().map(|(_, stat)| *stat).filter(|stat| stat.kind != Type::Folder);
            let was_leaf = match self.leaves.get(path) {
                Some(before) if *before == now => continue,
                Some(before) => before.is_some(),
                None => bases.get(path).is_some_and(|it| it.base.exists() && !it.base.is_folder()),
            };
            let kind = match (was_leaf, now.is_some() && !matches!(found, Found::Project(..))) {
                (true, true) => ChangeKind::Modified,
                (true, false) => ChangeKind::Deleted,
                (false, true) => ChangeKind::Added,
                (false, false) => continue,
            };
            changes.files.push((path.clone(), kind));
        }
        let caches = bases.caches().keys().filter(|path| self.caches.binary_search(path).is_err());
        changes.caches = caches.cloned().collect();
        Ok(changes)
    }
}
