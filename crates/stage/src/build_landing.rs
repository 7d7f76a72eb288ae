//! Moving build output from the upper layer into the project.

use std::ffi::OsStr;
use std::fmt;
use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::dir::{Dir, Time, Type};
use crate::layers::Layers;
use crate::linux;
use crate::path::{MAX_DEPTH, RelPath, is_git};
use crate::secrets::has_placeholder;

/// Why a folder of build output did not land. It never holds a turn back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DropReason {
    /// The caller did not allow build output to land.
    NotAllowed,
    /// The user's own tools have written there since.
    UserWrote,
    /// Landing it would delete a git repository.
    HoldsRepository,
    /// A secret's placeholder was built into it.
    Placeholder,
    /// It could not be read or moved, and may be incomplete.
    Failed,
}

impl fmt::Display for DropReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NotAllowed => "build output lands only with a whole, untainted turn",
            Self::UserWrote => "your own tools wrote there in the meantime",
            Self::HoldsRepository => "it would replace a git repository",
            Self::Placeholder => "it was built with placeholders in place of your secrets",
            Self::Failed => "it could not be moved into the project in full",
        })
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct BuildStep {
    pub(crate) path: RelPath,
    pub(crate) removed: bool,
}

/// Decides whether a folder may land, and strips it of what never may.
pub(crate) struct Vetting {
    /// When the turn first wrote there.
    pub(crate) since: Time,
    /// The turn may have seen placeholders, so each file is searched for them.
    pub(crate) masked: bool,
}

type Verdict = Result<(), DropReason>;

impl From<io::Error> for DropReason {
    fn from(_: io::Error) -> Self {
        Self::Failed
    }
}

impl Vetting {
    pub(crate) fn vet(&self, view: &Layers, root: &Dir, path: &RelPath) -> Verdict {
        let layers = view.descend(path).map_err(|_| DropReason::Failed)?;
        if let Some(parent) = root.descend(&path.parent())?
            && parent.stat(path.file_name())?.is_some()
        {
            let lower = parent.child(path.file_name())?.ok_or(DropReason::UserWrote)?;
            self.check_project(&lower, &layers, MAX_DEPTH)?;
        }
        self.sweep(&layers, MAX_DEPTH)
    }

    /// A tool that writes changes some folder, so only the files to be replaced need a look.
    fn check_project(&self, lower: &Dir, layers: &Layers, depth: usize) -> Verdict {
        let depth = depth.checked_sub(1).ok_or(DropReason::Failed)?;
        if lower.own_stat()?.changed > self.since {
            return Err(DropReason::UserWrote);
        }
        let staged = layers.upper.as_ref().map(Dir::list).transpose()?.unwrap_or_default();
        for (name, kind) in lower.list()? {
            let replaced = layers.hidden || staged.binary_search_by(|it| it.0.cmp(&name)).is_ok();
            if is_git(&name) && replaced {
                return Err(DropReason::HoldsRepository);
            } else if kind == Type::Folder {
                self.check_project(&lower.enter(&name)?, &layers.child(&name)?, depth)?;
            } else if replaced && lower.stat(&name)?.is_some_and(|it| it.changed > self.since) {
                return Err(DropReason::UserWrote);
            }
        }
        Ok(())
    }

    fn sweep(&self, layers: &Layers, depth: usize) -> Verdict {
        let depth = depth.checked_sub(1).ok_or(DropReason::Failed)?;
        let Some(upper) = &layers.upper else { return Ok(()) };
        for (name, kind) in upper.list()? {
            match kind {
                _ if is_git(&name) => upper.remove_tree(&name)?,
                Type::Special => upper.unlink(&name)?,
                Type::Whiteout if layers.lower.is_none() => upper.unlink(&name)?,
                Type::Folder => {
                    upper.stat(&name)?.map_or(Ok(()), |stat| upper.unlock(&name, &stat))?;
                    match self.sweep(&layers.child(&name)?, depth) {
                        // A bundler's cache is no reason to lose the dependencies around it.
                        Err(DropReason::Placeholder) if name == ".vite" || name == ".cache" => {
                            upper.remove_tree(&name)?
                        }
                        verdict => verdict?,
                    }
                }
                Type::File if self.masked && has_placeholder(upper, &name)? => {
                    return Err(DropReason::Placeholder);
                }
                Type::File | Type::Link | Type::Whiteout => {}
            }
        }
        Ok(())
    }
}

/// Whatever has moved is gone from the upper layer, so this can be repeated after a crash.
pub(crate) fn land(root: &Dir, upper: &Path, step: &BuildStep) -> io::Result<()> {
    let (folder, name) = (step.path.parent(), step.path.file_name());
    if step.removed {
        return root.descend(&folder)?.map_or(Ok(()), |parent| parent.remove_tree(name));
    }
    let Some(source) = Dir::open(upper)?.descend(&folder)? else { return Ok(()) };
    move_over(&source, &root.make_all(&folder)?, name)
}

fn move_over(source: &Dir, target: &Dir, name: &OsStr) -> io::Result<()> {
    let Some(stat) = source.stat(name)? else { return Ok(()) };
    let folder = if stat.kind == Type::Folder { source.child(name)? } else { None };
    let existing = target.stat(name)?.map(|stat| stat.kind);
    let merges =
        existing == Some(Type::Folder) && folder.as_ref().is_some_and(|it| !linux::is_opaque(it));
    if !merges {
        if existing.is_some() {
            target.remove_tree(name)?;
        }
        folder.as_ref().map_or(Ok(()), linux::clear_opaque)?;
        if stat.kind == Type::Whiteout {
            return source.unlink(name);
        }
        match source.rename(name, target, name) {
            Err(error) if error.kind() == io::ErrorKind::CrossesDevices => {}
            moved => return moved,
        }
    }
    let Some(folder) = folder else {
        return source.copy(name, &stat, target, name).and_then(|()| source.unlink(name));
    };
    let inside = if merges { target.enter(name)? } else { target.make(name, Some(stat.mode))? };
    folder.list()?.iter().try_for_each(|(child, _)| move_over(&folder, &inside, child))?;
    source.remove_empty(name).map(drop)
}
