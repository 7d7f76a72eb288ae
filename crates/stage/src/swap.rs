//! The single steps that change the project. Each looks before it acts and checks what it
//! displaced, so it can be repeated after a crash, or run backwards.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs::File;
use std::io;

use serde::{Deserialize, Serialize};

use crate::blobs::Blobs;
use crate::dir::{Dir, Time};
use crate::linux;
use crate::node::{Edit, Node};
use crate::path::{MAX_NAME, RelPath};
use crate::recovery::Kept;

/// An edit that one system call carries out.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Swap {
    pub(crate) edit: Edit,
    /// Holds the new file until the swap, and the old one after it.
    pub(crate) spare: RelPath,
    /// The modification time for the new file, if not the present.
    pub(crate) modified: Option<Time>,
}

/// Orders sorted `edits` so that what is in the way goes first, and folders precede their contents.
pub(crate) fn order(edits: &[Edit], nonce: &str) -> Vec<Swap> {
    let (mut leaving, mut arriving) = (Vec::new(), Vec::new());
    for edit in edits {
        if edit.from.is_folder() == edit.to.is_folder() && edit.to.exists() {
            arriving.push(edit.clone());
            continue;
        }
        leaving.extend(edit.from.exists().then(|| Edit { to: Node::Absent, ..edit.clone() }));
        arriving.extend(edit.to.exists().then(|| Edit { from: Node::Absent, ..edit.clone() }));
    }
    let unsettled = edits.iter().filter(|edit| edit.from.is_folder() != edit.to.is_folder());
    let unsettled: HashSet<_> = unsettled.map(|edit| &edit.path).collect();
    let swaps = leaving.into_iter().rev().chain(arriving).enumerate().map(|(number, edit)| {
        let home = edit.path.ancestors().find(|it| !unsettled.contains(it)).unwrap_or_default();
        Swap { edit, spare: home.join(format!(".escrow-{nonce}-{number}.tmp")), modified: None }
    });
    swaps.collect()
}

impl Swap {
    pub(crate) fn reversed(&self) -> Self {
        Self { edit: self.edit.reversed(), spare: self.spare.clone(), modified: None }
    }

    fn spare<'a>(&'a self, root: &Dir) -> io::Result<Option<(Dir, &'a OsStr)>> {
        Ok(root.descend(&self.spare.parent())?.map(|dir| (dir, self.spare.file_name())))
    }

    /// Writes the new file or symlink under its spare name, and gives the file to sync.
    pub(crate) fn prepare(&self, root: &Dir, blobs: &Blobs) -> io::Result<Option<File>> {
        let (home, spare) = self.spare(root)?.ok_or(io::ErrorKind::NotFound)?;
        let name = self.edit.path.file_name();
        let file = match &self.edit.to {
            Node::File { hash, mode, .. } => {
                let mut file = home.create(spare, Some(*mode))?;
                io::copy(&mut File::open(blobs.path(hash))?, &mut file)?;
                if let Ok((old, _)) = home.open_file(name)
                    && self.edit.from.exists()
                {
                    linux::copy_attributes(&old, &file);
                    // An access list sets the mode too.
                    file.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(*mode))?;
                }
                self.modified.map_or(Ok(()), |time| home.set_modified(spare, time))?;
                Some(file)
            }
            Node::Link(target) => home.link(spare, target.as_os_str()).map(|()| None)?,
            _ => return Ok(None),
        };
        match home.stat(name)?.filter(|_| self.edit.from.exists()) {
            Some(old) => home.try_set_owner(spare, old.owner),
            None => adopt(&home, spare)?,
        }
        Ok(file)
    }

    /// Makes the edit, unless it is made. Gives `false` if the path holds something unexpected.
    pub(crate) fn apply(&self, root: &Dir, blobs: &Blobs) -> io::Result<bool> {
        let Edit { path, from, to } = &self.edit;
        let name = path.file_name();
        let Some(dir) = root.descend(&path.parent())? else { return Ok(!to.exists()) };
        let now = Node::read(&dir, name)?;
        match (to, &now) {
            _ if now == *to => return Ok(true),
            (Node::Folder { mode }, Node::Absent) => {
                dir.make(name, Some(*mode))?;
                return adopt(&dir, name).map(|()| true);
            }
            (Node::Folder { mode }, Node::Folder { .. }) if from.is_folder() => {
                return dir.enter(name)?.set_mode(*mode).map(|()| true);
            }
            (Node::Folder { .. }, _) => return Ok(now.is_folder()),
            (Node::Absent, _) if from.is_folder() => return dir.remove_empty(name),
            _ if now != *from => return Ok(false),
            _ => {}
        }
        let Some((home, spare)) = self.spare(root)? else { return Ok(false) };
        if !to.exists() {
            let moved = linux::rename_new(&dir, name, &home, spare)?;
            if moved && Node::read(&home, spare)? != *from {
                return linux::rename_new(&home, spare, &dir, name).map(|_| false);
            }
            return Ok(moved);
        }
        if home.stat(spare)?.is_none() {
            self.prepare(root, blobs)?.map_or(Ok(()), |file| file.sync_all())?;
        }
        if Node::read(&home, spare)? != *to {
            Ok(false)
        } else if !from.exists() {
            linux::rename_new(&home, spare, &dir, name)
        } else if !linux::exchange(&home, spare, &dir, name)? {
            home.rename(spare, &dir, name).map(|()| true)
        } else if Node::read(&home, spare)? != *from {
            linux::exchange(&home, spare, &dir, name).map(|_| false)
        } else {
            Ok(true)
        }
    }

    /// Removes the spare before anything has been swapped.
    pub(crate) fn abandon(&self, root: &Dir) -> io::Result<()> {
        match self.spare(root)? {
            Some((home, spare)) if home.stat(spare)?.is_some() => home.unlink(spare),
            _ => Ok(()),
        }
    }

    /// Removes the spare, or gives it a visible name if it holds a version that would be lost.
    pub(crate) fn clean(&self, root: &Dir) -> io::Result<Option<Kept>> {
        let Edit { path, from, to } = &self.edit;
        let Some((home, spare)) = self.spare(root)? else { return Ok(None) };
        let held = Node::read(&home, spare)?;
        if !held.exists() {
            return Ok(None);
        } else if held == *from || held == *to && Node::at(root, path)? == *to {
            return home.unlink(spare).map(|()| None);
        }
        let (folder, dir) = match root.descend(&path.parent())? {
            Some(dir) => (path.parent(), dir),
            None => (self.spare.parent(), home.clone()),
        };
        let mut name = path.file_name().to_owned();
        if name.len() > MAX_NAME - 16 {
            name = "file".into();
        }
        name.push(".escrow");
        for copy in folder.join(name).alternatives() {
            if linux::rename_new(&home, spare, &dir, copy.file_name())? {
                return Ok(Some(Kept { path: path.clone(), copy: Some(copy) }));
            }
        }
        Ok(Some(Kept { path: path.clone(), copy: Some(self.spare.clone()) }))
    }
}

/// What root makes in someone's folder is theirs.
fn adopt(folder: &Dir, name: &OsStr) -> io::Result<()> {
    if rustix::process::geteuid().is_root() {
        folder.try_set_owner(name, folder.own_stat()?.owner);
    }
    Ok(())
}
