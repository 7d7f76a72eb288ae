//! Fitting the edits that a turn wants to the project as it is now. Nothing here writes to it.

use std::collections::BTreeMap;

use crate::blobs::Blobs;
use crate::dir::Dir;
use crate::error::{At, Conflict, ConflictReason, Error, Result};
use crate::linux;
use crate::merge::{MAX_TEXT, merge};
use crate::node::{Edit, Node};
use crate::path::RelPath;

const SQLITE_HEADER: &[u8] = b"SQLite format 3\0";

#[derive(Debug, Default)]
pub(crate) struct Reconciled {
    /// From what the project holds now, sorted by path, with all contents saved.
    pub(crate) edits: Vec<Edit>,
    /// The paths at which the user's changes were merged in.
    pub(crate) merged: Vec<RelPath>,
    /// Folders that were to go, but hold other files.
    pub(crate) occupied: Vec<RelPath>,
}

struct Reconciler<'a> {
    root: &'a Dir,
    blobs: &'a Blobs,
    /// What each path holds, and what it should.
    plan: BTreeMap<RelPath, (Node, Node)>,
    conflicts: BTreeMap<RelPath, ConflictReason>,
    result: Reconciled,
}

/// Several edits of one path apply in order.
pub(crate) fn reconcile(root: &Dir, blobs: &Blobs, wanted: &[Edit]) -> Result<Reconciled> {
    let (plan, conflicts, result) = Default::default();
    let mut it = Reconciler { root, blobs, plan, conflicts, result };
    wanted.iter().try_for_each(|edit| it.plan_edit(edit))?;
    if it.conflicts.is_empty() {
        it.keep_occupied_folders()?;
        it.add_missing_folders()?;
        it.check_databases()?;
    }
    if !it.conflicts.is_empty() {
        let conflicts = it.conflicts.into_iter().map(|(path, reason)| Conflict { path, reason });
        return Err(Error::Conflict(conflicts.collect()));
    }
    let edits = it.plan.into_iter().map(|(path, (from, to))| Edit { path, from, to });
    Ok(Reconciled { edits: edits.filter(|edit| edit.from != edit.to).collect(), ..it.result })
}

impl Reconciler<'_> {
    /// What `path` holds, and what it will once the plan so far is carried out.
    fn planned(&self, path: &RelPath) -> Result<(Node, Node)> {
        if let Some(planned) = self.plan.get(path) {
            return Ok(planned.clone());
        }
        let mut now = Node::at(self.root, path).at(path)?;
        if !self.blobs.has(&now)
            && let Some(dir) = self.root.descend(&path.parent()).at(path)?
            && let Some(stat) = dir.stat(path.file_name()).at(path)?
        {
            now = self.blobs.capture(&dir, path.file_name(), &stat).at(path)?;
        }
        Ok((now.clone(), now))
    }

    fn plan_edit(&mut self, edit: &Edit) -> Result<()> {
        if edit.path.is_root() || edit.path.is_in_git() {
            return Err(Error::Git(edit.path.clone()));
        }
        let (now, so_far) = self.planned(&edit.path)?;
        match three_way(self.blobs, edit, &so_far)? {
            Ok(target) => {
                let is_merge = target != edit.to && target.is_leaf() && edit.to.is_leaf();
                if is_merge && self.result.merged.last() != Some(&edit.path) {
                    self.result.merged.push(edit.path.clone());
                }
                self.plan.insert(edit.path.clone(), (now, target));
            }
            Err(reason) => drop(self.conflicts.insert(edit.path.clone(), reason)),
        }
        Ok(())
    }

    /// A folder goes only if all that is in it goes.
    fn keep_occupied_folders(&mut self) -> Result<()> {
        let leaving = self.plan.iter().filter(|(_, (now, to))| now.is_folder() && !to.is_folder());
        for path in leaving.rev().map(|(path, _)| path.clone()).collect::<Vec<_>>() {
            let Some(folder) = self.root.descend(&path).at(&path)? else { continue };
            let goes = |name| self.plan.get(&path.join(name)).is_some_and(|(_, to)| !to.exists());
            if folder.list().at(&path)?.into_iter().all(|(name, _)| goes(name)) {
                continue;
            }
            match self.plan.get_mut(&path) {
                Some((now, to @ Node::Absent)) => {
                    *to = now.clone();
                    self.result.occupied.push(path);
                }
                _ => drop(self.conflicts.insert(path, ConflictReason::FolderNotEmpty)),
            }
        }
        Ok(())
    }

    fn add_missing_folders(&mut self) -> Result<()> {
        let arriving = self.plan.iter().filter(|(_, (now, to))| to.exists() && now != to);
        let folders: std::collections::BTreeSet<_> =
            arriving.flat_map(|(path, _)| path.ancestors()).collect();
        for folder in folders {
            match self.planned(&folder)? {
                (_, Node::Folder { .. }) => {}
                (now, Node::Absent) => {
                    let like_root =
                        Node::Folder { mode: self.root.own_stat().at(&folder)?.mode | 0o700 };
                    let to = if now.is_folder() { now.clone() } else { like_root };
                    self.plan.insert(folder, (now, to));
                }
                _ => drop(self.conflicts.insert(folder, ConflictReason::NotFolder)),
            }
        }
        Ok(())
    }

    /// Replacing an open SQLite database or one of its side files corrupts it, and so does
    /// replacing a database while its log stays.
    fn check_databases(&mut self) -> Result<()> {
        const SIDES: [&str; 3] = ["-wal", "-journal", "-shm"];
        let changes = |path: &RelPath| self.plan.get(path).is_some_and(|(now, to)| now != to);
        for path in self.plan.keys().filter(|path| changes(path)) {
            let Some(dir) = self.root.descend(&path.parent()).at(path)? else { continue };
            let name = path.file_name();
            let main =
                name.to_str().and_then(|it| SIDES.iter().find_map(|side| it.strip_suffix(side)));
            let main = main.map_or(name, AsRef::as_ref);
            if !dir.read(main, 16).is_ok_and(|header| header == SQLITE_HEADER) {
                continue;
            }
            let log_stays = SIDES[..2].iter().any(|side| {
                let mut log = main.to_owned();
                log.push(side);
                matches!(dir.stat(&log), Ok(Some(stat)) if stat.size > 0)
                    && dir.read(&log, 4).is_ok_and(|start| start != [0; 4])
                    && !changes(&path.parent().join(log))
            });
            if log_stays || linux::is_open_elsewhere(dir.open_file(main).at(path)?.0) {
                self.conflicts.insert(path.parent().join(main), ConflictReason::DatabaseInUse);
            }
        }
        Ok(())
    }
}

/// What a path should hold after `edit`, given that it holds `now`.
pub(crate) fn three_way(
    blobs: &Blobs,
    edit: &Edit,
    now: &Node,
) -> Result<std::result::Result<Node, ConflictReason>> {
    use Node::{Absent, File, Folder, Unknown};
    let Edit { from, to, .. } = edit;
    Ok(match (from, to, now) {
        _ if now == to => Ok(now.clone()),
        (Unknown, ..) => Err(ConflictReason::ChangedDuringCommand),
        _ if now == from => Ok(to.clone()),
        (Folder { .. }, Folder { .. }, Folder { .. }) => Ok(to.clone()),
        (_, Folder { .. }, Folder { .. }) | (Folder { .. }, Folder { .. } | Absent, Absent) => {
            Ok(now.clone())
        }
        (Folder { .. }, _, Folder { .. } | Absent) | (_, Folder { .. }, Absent) => Ok(to.clone()),
        (Folder { .. }, Absent, _) => Ok(now.clone()),
        (Absent, File { hash, .. }, File { hash: same, .. }) if hash == same => Ok(now.clone()),
        (File { .. }, File { .. }, File { .. }) => return merge_files(blobs, [from, to, now]),
        (Absent, ..) => Err(ConflictReason::Created),
        (_, _, Absent) => Err(ConflictReason::Deleted),
        _ => Err(ConflictReason::Changed),
    })
}

fn merge_files(
    blobs: &Blobs,
    versions: [&Node; 3],
) -> Result<std::result::Result<Node, ConflictReason>> {
    let parts = versions.map(|node| match *node {
        Node::File { hash, size, mode } => Some((hash, size, mode)),
        _ => None,
    });
    let [Some(base), Some(ours), Some(theirs)] = parts else {
        return Ok(Err(ConflictReason::Changed));
    };
    let changed_bits = base.2 ^ ours.2;
    let mode = theirs.2 & !changed_bits | ours.2 & changed_bits;
    let (hash, size, _) = if base.0 == ours.0 || ours.0 == theirs.0 {
        theirs
    } else if base.0 == theirs.0 {
        ours
    } else if base.1.max(ours.1).max(theirs.1) > MAX_TEXT {
        return Ok(Err(ConflictReason::Changed));
    } else {
        return match merge(&blobs.read(&base.0)?, &blobs.read(&ours.0)?, &blobs.read(&theirs.0)?) {
            Ok(merged) => blobs.put(&merged, mode).map(Ok),
            Err(reason) => Ok(Err(reason)),
        };
    };
    Ok(Ok(Node::File { hash, size, mode }))
}
