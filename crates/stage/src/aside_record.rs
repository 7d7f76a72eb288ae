//! The stored record of a turn's set-aside work. It changes only under the project's lock.

use std::fs;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::aside::{AsideReason, SetAside};
use crate::bases::{BaseIndex, Entry};
use crate::dir::{Dir, Time, Type, make_private, now, remove_tree};
use crate::disk::{self, SyncBatch};
use crate::error::{At, Result, optional};
use crate::node::Node;
use crate::path::RelPath;
use crate::project::Project;
use crate::turn_dir::Turn;

/// Changes that are set aside together, and land together.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Part {
    pub(crate) path: RelPath,
    /// The paths by which a person knows it.
    pub(crate) shown: Vec<RelPath>,
    pub(crate) reason: AsideReason,
    pub(crate) tainted: bool,
    /// When it was set aside.
    pub(crate) at: Time,
    /// If `path` is a cache, whether the turn deleted it.
    pub(crate) cache: Option<bool>,
    pub(crate) files: Vec<SavedFile>,
}

/// One path as the stage had it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct SavedFile {
    pub(crate) path: RelPath,
    pub(crate) entry: Entry,
    pub(crate) node: Node,
    pub(crate) modified: Option<Time>,
}

impl Part {
    pub(crate) fn listed(&self) -> impl Iterator<Item = SetAside> {
        self.shown.iter().map(|path| SetAside { path: path.clone(), reason: self.reason })
    }

    pub(crate) fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.files.iter().flat_map(|file| [&file.entry.base, &file.node])
    }

    fn has_folder(&self) -> bool {
        self.cache == Some(false)
    }
}

/// What a landing does to the set-aside work of the project.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Update {
    pub(crate) added: Vec<Part>,
    /// The parts of earlier turns, by turn and path, that this one has made its own.
    pub(crate) replaced: Vec<(String, RelPath)>,
    /// The parts that an undo gives back to the turns that had them.
    #[serde(default)]
    pub(crate) returned: Vec<(String, Part)>,
}

impl Update {
    pub(crate) fn is_empty(&self) -> bool {
        self.added.is_empty() && self.replaced.is_empty()
    }

    /// Runs before the stage of `turn` is cleared, and can be repeated after a crash.
    pub(crate) fn apply(&self, project: &Project, turn: &Turn) -> Result<()> {
        let is_added = |path: &RelPath| self.added.iter().any(|part| part.path == *path);
        if !self.added.is_empty() {
            let mut parts = turn.parts()?;
            parts.retain(|part| !is_added(&part.path));
            parts.extend(self.added.iter().map(|part| Part { at: now(), ..part.clone() }));
            turn.save_parts(&parts)?;
            for part in self.added.iter().filter(|part| part.has_folder()) {
                move_folder(&turn.upper(), &turn.aside_caches(), &part.path)?;
            }
        }
        for (owner, part) in &self.returned {
            let owner = project.turn(owner)?;
            let mut parts = owner.parts()?;
            if parts.iter().all(|it| it.path != part.path) {
                parts.push(part.clone());
                owner.save_parts(&parts)?;
            }
        }
        let mut owners: Vec<_> = self.replaced.iter().map(|(owner, _)| owner).collect();
        owners.sort();
        owners.dedup();
        for id in owners {
            project.turn(id)?.drop_parts(|part| {
                self.replaced.contains(&(id.clone(), part.path.clone()))
                    && !(*id == turn.id && is_added(&part.path))
            })?;
        }
        Ok(())
    }
}

/// Moves the folder at `path`, if there is one, from one tree of Escrow's own to another.
pub(crate) fn move_folder(
    from: &std::path::Path,
    to: &std::path::Path,
    path: &RelPath,
) -> Result<()> {
    let moved = || {
        let Some(source) = optional(Dir::open_layer(from))? else { return Ok(()) };
        let Some((parent, _)) = source.find(path)?.filter(|it| it.1.kind == Type::Folder) else {
            return Ok(());
        };
        make_private(to)?;
        let target = Dir::open_layer(to)?.make_all(&path.parent())?;
        target.remove_tree(path.file_name())?;
        parent.rename(path.file_name(), &target, path.file_name())
    };
    moved().at(path)
}

impl Turn {
    pub(crate) fn aside_caches(&self) -> PathBuf {
        self.aside.join("caches")
    }

    pub(crate) fn parts(&self) -> Result<Vec<Part>> {
        Ok(disk::load(&self.aside.join("parts"))?.unwrap_or_default())
    }

    /// Its parts, except the caches that have been moved to another turn's stage.
    pub(crate) fn available_parts(&self) -> Result<Vec<Part>> {
        let mut parts = self.parts()?;
        parts.retain(|part| !part.has_folder() || self.aside_caches().join(&part.path).is_dir());
        Ok(parts)
    }

    fn save_parts(&self, parts: &[Part]) -> Result<()> {
        if parts.is_empty() {
            return self.remove_aside();
        }
        make_private(&self.aside).at(&self.aside)?;
        let mut batch = SyncBatch::default();
        batch.add(disk::save(&self.aside.join("parts"), &parts)?);
        self.aside.ancestors().take(3).try_for_each(|folder| batch.add_path(folder))?;
        batch.finish().at(&self.aside)
    }

    pub(crate) fn drop_parts(&self, mut goes: impl FnMut(&Part) -> bool) -> Result<()> {
        let (dropped, kept): (Vec<_>, Vec<_>) = self.parts()?.into_iter().partition(|it| goes(it));
        if !dropped.is_empty() {
            self.save_parts(&kept)?;
        }
        for part in dropped.iter().filter(|part| part.has_folder()) {
            remove_tree(&self.aside_caches().join(&part.path)).at(&part.path)?;
        }
        Ok(())
    }

    /// The record goes before the caches that it names.
    pub(crate) fn remove_aside(&self) -> Result<()> {
        optional(fs::remove_file(self.aside.join("parts"))).at(&self.aside)?;
        remove_tree(&self.aside).at(&self.aside)
    }
}

/// The parts that a stage with this `bases` builds on, each with its turn and when it came.
pub(crate) fn inherited_parts(
    project: &Project,
    bases: &BaseIndex,
) -> Result<Vec<(Turn, Part, Time)>> {
    let mut owners: Vec<_> = bases.inherited().values().map(|it| &it.turn).collect();
    owners.sort();
    owners.dedup();
    let mut found = Vec::new();
    for id in owners {
        let owner = project.turn(id)?;
        for part in owner.parts()? {
            let from = bases.inherited().get(&part.path).filter(|from| from.turn == *id);
            found.extend(from.map(|from| (owner.clone(), part.clone(), from.at)));
        }
    }
    Ok(found)
}
