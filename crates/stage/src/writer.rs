//! Changing the upper layer directly. The ledger is always written first.

use std::ffi::OsStr;
use std::io;

use escrow_text::env::contains_placeholder;

use crate::dir::{Dir, Type};
use crate::error::{At, Error, Result};
use crate::layers::{Found, Layers};
use crate::linux;
use crate::path::{RelPath, is_git};
use crate::recorder::{Recorder, lower_entry};
use crate::secrets::{has_placeholder, is_private_key};

/// Where an entry is made before it is renamed into the upper layer.
const INCOMING: &str = "incoming";

impl Recorder<'_> {
    /// Records the base of `path`, which the view has as `found`.
    fn touch(&mut self, path: &RelPath, found: &Found) -> Result<()> {
        if found.is_untouched() {
            self.ledger.forget(path);
        }
        if self.ledger.get(path).is_none() {
            let visible = found.is_untouched() || self.ledger.is_in_build(path);
            let folder = self.root.descend(&path.parent()).at(path)?.filter(|_| visible);
            self.record(path, lower_entry(folder.as_ref(), path)?)?;
        }
        self.flush()
    }

    /// Has `make` create an entry out of sight, then puts it in place of whatever `folder` has.
    pub(crate) fn install(
        &self,
        folder: &Dir,
        path: &RelPath,
        make: impl FnOnce(&Dir, &OsStr) -> Result<()>,
    ) -> Result<()> {
        let scratch = Dir::open(&self.stage.turn().stage()).at(path)?;
        let (incoming, name) = (OsStr::new(INCOMING), path.file_name());
        scratch.remove_tree(incoming).at(path)?;
        let installed = make(&scratch, incoming).and_then(|()| {
            let replace = || -> io::Result<()> {
                if scratch.rename(incoming, folder, name).is_ok()
                    || folder.stat(name)?.is_some()
                        && linux::exchange(&scratch, incoming, folder, name)?
                {
                    return Ok(());
                }
                folder.remove_tree(name)?;
                scratch.rename(incoming, folder, name)
            };
            replace().at(path)
        });
        installed.and(scratch.remove_tree(incoming).at(path))
    }

    /// Makes `path` a folder of the upper layer, with all above it. `mode` is for `path` itself.
    pub(crate) fn open_folder(
        &mut self,
        path: &RelPath,
        mode: Option<u32>,
    ) -> Result<(Dir, Layers)> {
        let (mut upper, mut layers) = (self.stage.upper()?, self.stage.view()?);
        let mut here = RelPath::root();
        for name in path.names() {
            here = here.join(name);
            let found = layers.find(name).at(&here)?;
            match &found {
                Found::Staged(_, stat) if stat.kind == Type::Folder => {}
                Found::Project(_, stat) if stat.kind == Type::Folder => {
                    upper.make(name, Some(stat.mode)).at(&here)?;
                }
                Found::Staged(..) | Found::Project(..) => return Err(Error::NotFolder(here)),
                Found::Hidden | Found::Missing => {
                    self.reads.take(&here);
                    self.touch(&here, &found)?;
                    let lower = self.root.descend(&here).at(&here)?.filter(|_| !layers.hidden);
                    self.install(&upper, &here, |scratch, name| {
                        let made = scratch.make(name, mode.filter(|_| here == *path)).at(&here)?;
                        lower.map_or(Ok(()), |lower| self.hide_deleted(&here, &made, &lower))
                    })?;
                    self.ledger.update(&here, |entry| entry.buried = false);
                }
            }
            upper = upper.enter(name).at(&here)?;
            layers = layers.child(name).at(&here)?;
        }
        self.flush()?;
        Ok((upper, layers))
    }

    /// Puts the file or symlink that `make` creates at `path`.
    pub(crate) fn put(
        &mut self,
        path: &RelPath,
        make: impl FnOnce(&Dir, &OsStr) -> io::Result<()>,
    ) -> Result<()> {
        let (upper, layers) = self.open_folder(&path.parent(), None)?;
        self.touch(path, &layers.find(path.file_name()).at(path)?)?;
        self.install(&upper, path, |scratch, name| make(scratch, name).at(path))
    }

    /// Takes `path`, and all below it, out of the view.
    pub(crate) fn delete(&mut self, path: &RelPath) -> Result<()> {
        let (upper, layers) = self.open_folder(&path.parent(), None)?;
        let folder = self.root.descend(&path.parent()).at(path)?;
        let lower = lower_entry(folder.as_ref(), path)?;
        if lower.is_some() {
            self.record_deletion(path, lower)?;
            self.flush()?;
        }
        if lower.is_some() && !layers.hidden {
            self.install(&upper, path, |scratch, name| scratch.whiteout(name).at(path))?;
        } else {
            upper.remove_tree(path.file_name()).at(path)?;
        }
        self.prune(path)
    }

    /// Copies what the folder `source` of the view has as `from`, and all below it, to `to`.
    pub(crate) fn copy(&mut self, source: &Layers, from: &RelPath, to: &RelPath) -> Result<()> {
        let name = from.file_name();
        let found = source.find(name).at(from)?;
        let Some((dir, stat)) = found.entry() else { return Ok(()) };
        let in_project = matches!(found, Found::Project(..));
        match stat.kind {
            _ if is_git(name) => return Err(Error::Git(from.clone())),
            _ if !to.is_within_limits() => return Err(Error::InvalidPath("it is too long")),
            Type::Whiteout | Type::Special => return Err(Error::Special(from.clone())),
            Type::File if in_project && is_private_key(dir, name) => {
                return Err(Error::PrivateKey(from.clone()));
            }
            Type::Folder => {
                return self.copy_folder(&source.child(name).at(from)?, from, to, stat.mode);
            }
            Type::File | Type::Link => {}
        }
        let masked = self.stage.project().masked_file(&found, from)?;
        let project = self.stage.project();
        if project.is_env_file(from) && !project.is_env_file(to) && stat.kind == Type::File {
            let staged = || has_placeholder(dir, name).at(from);
            if masked.as_deref().map_or_else(staged, |it| Ok(contains_placeholder(it)))? {
                return Err(Error::Placeholder(to.clone()));
            }
        }
        match masked {
            Some(bytes) => {
                self.put(to, |scratch, new| scratch.write(new, &bytes, Some(stat.mode)))?
            }
            None => self.put(to, |scratch, new| dir.copy(name, stat, scratch, new))?,
        }
        // The copy is of what the project holds now, whatever was read before.
        self.reads.take(from);
        let origin = self.ledger.get(from).and_then(|entry| entry.moved_from.clone());
        self.ledger.update(to, |entry| entry.moved_from = origin.or_else(|| Some(from.clone())));
        Ok(())
    }

    fn copy_folder(
        &mut self,
        source: &Layers,
        from: &RelPath,
        to: &RelPath,
        mode: u32,
    ) -> Result<()> {
        let is_build = self.note_build(from, None, source.lower.as_ref());
        if let Some(&since) = self.ledger.builds().get(from).filter(|_| is_build)
            && self.ledger.below(from).next().is_none()
            && self.root.descend(to).at(to)?.is_none()
        {
            let (upper, _) = self.open_folder(&to.parent(), None)?;
            self.ledger.set_build(to, since);
            self.flush()?;
            return self.install(&upper, to, |scratch, name| {
                copy_plainly(source, &scratch.make(name, Some(mode)).at(to)?, from)
            });
        }
        self.open_folder(to, Some(mode))?;
        let entries = source.list().at(from)?;
        entries
            .iter()
            .try_for_each(|it| self.copy(source, &from.join(&it.name), &to.join(&it.name)))
    }
}

/// Copies build output, which has no place in the ledger.
fn copy_plainly(source: &Layers, target: &Dir, path: &RelPath) -> Result<()> {
    for entry in source.list().at(path)? {
        let (name, path) = (&entry.name, path.join(&entry.name));
        let found = source.find(name).at(&path)?;
        let Some((dir, stat)) = found.entry() else { continue };
        match stat.kind {
            _ if is_git(name) => return Err(Error::Git(path)),
            _ if !path.is_within_limits() => return Err(Error::InvalidPath("it is too long")),
            Type::Folder => {
                let made = target.make(name, Some(stat.mode)).at(&path)?;
                copy_plainly(&source.child(name).at(&path)?, &made, &path)?;
            }
            Type::File | Type::Link => dir.copy(name, stat, target, name).at(&path)?,
            Type::Whiteout | Type::Special => {}
        }
    }
    Ok(())
}
