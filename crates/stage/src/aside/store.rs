//! Where set-aside work is kept. It changes only under the project's lock.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{AsideReason, SetAside, TurnAside};
use crate::bases::Entry;
use crate::cache_landing::check_project;
use crate::caches::holds_packages;
use crate::dir::{Dir, Time, Type, make_private, now, remove_tree};
use crate::disk::{self, SyncBatch};
use crate::error::{At, Error, Result, optional};
use crate::history::History;
use crate::layers::Layers;
use crate::node::Node;
use crate::path::RelPath;
use crate::project::{Project, StageState, Turn, size_of};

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
pub(super) fn move_folder(
    from: &std::path::Path,
    to: &std::path::Path,
    path: &RelPath,
) -> Result<()> {
    let moved = || {
        let Some(source) = optional(Dir::open(from))? else { return Ok(()) };
        let Some((parent, _)) = source.find(path)?.filter(|it| it.1.kind == Type::Folder) else {
            return Ok(());
        };
        make_private(to)?;
        let target = Dir::open(to)?.make_all(&path.parent())?;
        target.remove_tree(path.file_name())?;
        parent.rename(path.file_name(), &target, path.file_name())
    };
    moved().at(path)
}

impl Turn {
    pub(super) fn aside_caches(&self) -> PathBuf {
        self.aside.join("caches")
    }

    pub(crate) fn parts(&self) -> Result<Vec<Part>> {
        Ok(disk::load(&self.aside.join("parts"))?.unwrap_or_default())
    }

    /// Its parts, except the caches that are on loan to another turn's stage.
    pub(super) fn available_parts(&self) -> Result<Vec<Part>> {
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

    fn drop_parts(&self, mut goes: impl FnMut(&Part) -> bool) -> Result<()> {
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

    pub(super) fn is_undone(&self) -> Result<bool> {
        Ok(History::load(self)?.is_some_and(|history| history.state() == StageState::Undone))
    }

    /// Whether the project is still as it was under `part`.
    pub(super) fn fits(&self, part: &Part, root: &Dir) -> bool {
        let file_fits = |file: &SavedFile| match (root.find(&file.path), &file.entry.base) {
            (Ok(None), base) => !base.exists() || !file.node.exists(),
            (Ok(Some((_, stat))), _) if stat.kind == Type::Folder && file.node.is_folder() => true,
            (Ok(Some((_, stat))), base) => base.exists() && stat.changed <= part.at,
            (Err(_), _) => false,
        };
        let cache_fits = || {
            let upper = Dir::open(&self.aside_caches()).ok();
            let view =
                Layers { upper, lower: Some(root.clone()), hidden: part.cache == Some(true) };
            check_project(&view, root, &part.path, Some(part.at)) != Err(AsideReason::Changed)
        };
        part.reason != AsideReason::Changed
            && matches!(root.descend(&part.path.parent()), Ok(Some(_)))
            && part.files.iter().all(|file| file.node == file.entry.base || file_fits(file))
            && (part.cache.is_none() || cache_fits())
    }
}

impl Project {
    /// The turns that have a record of set-aside work, in no order.
    pub(crate) fn turns_with_aside(&self) -> Result<Vec<Turn>> {
        let folder = self.data().join("set-aside");
        let entries = optional(Dir::open(&folder).and_then(|dir| dir.list())).at(&folder)?;
        let ids = entries.into_iter().flatten().filter_map(|(name, _)| name.into_string().ok());
        Ok(ids.filter_map(|id| self.turn(&id).ok()).collect())
    }

    /// Each turn that stands and has parts to give, the one that set something aside last first.
    pub(super) fn available_asides(&self) -> Result<Vec<(Turn, Vec<Part>)>> {
        let mut found = Vec::new();
        for turn in self.turns_with_aside()? {
            let parts = turn.available_parts()?;
            if !parts.is_empty() && !turn.is_undone()? {
                found.push((turn, parts));
            }
        }
        found.sort_by_key(|(_, parts)| std::cmp::Reverse(parts.iter().map(|part| part.at).max()));
        Ok(found)
    }

    /// What is set aside, by turn, the latest first. An undone turn's comes back with its redo.
    pub fn set_aside(&self) -> Result<Vec<TurnAside>> {
        self.recover()?;
        self.recall_loans()?;
        let root = self.dir()?;
        let describe = |(turn, parts): (Turn, Vec<Part>)| TurnAside {
            is_current: parts.iter().any(|part| turn.fits(part, &root)),
            paths: parts.iter().flat_map(Part::listed).collect(),
            turn: turn.id,
        };
        Ok(self.available_asides()?.into_iter().map(describe).collect())
    }

    /// Throws away what `turn` set aside.
    pub fn discard_set_aside(&self, turn: &str) -> Result<()> {
        let (turn, _lock) = (self.turn(turn)?, self.lock()?);
        if !turn.aside.exists() {
            return Err(Error::NothingSetAside(turn.id));
        }
        turn.remove_aside()?;
        self.sweep_blobs().map(drop)
    }

    /// Throws away those caches that `turn` set aside which are at one of `paths`.
    pub fn discard_set_aside_at(&self, turn: &str, paths: &[RelPath]) -> Result<()> {
        let (turn, _lock) = (self.turn(turn)?, self.lock()?);
        turn.drop_parts(|part| is_plain_cache(part) && paths.contains(&part.path))
    }

    /// The outdated caches of earlier turns that a newer one at any of `paths` makes useless.
    /// Installed packages are kept, since nothing would make them again.
    pub(crate) fn outdated_caches(&self, paths: &[&RelPath]) -> Result<Vec<(String, RelPath)>> {
        let (root, mut outdated) = (self.dir()?, Vec::new());
        for (turn, parts) in self.available_asides()? {
            let view = Layers {
                upper: Dir::open(&turn.aside_caches()).ok(),
                lower: Some(root.clone()),
                hidden: false,
            };
            let parts = parts.into_iter().filter(|part| {
                is_plain_cache(part)
                    && paths.contains(&&part.path)
                    && !holds_packages(&view, &part.path)
                    && !turn.fits(part, &root)
            });
            outdated.extend(parts.map(|part| (turn.id.clone(), part.path)));
        }
        Ok(outdated)
    }

    /// Drops the caches that were set aside before `older_than` and no longer fit the project.
    pub(crate) fn drop_outdated_caches(&self, older_than: Duration) -> Result<u64> {
        let (root, mut freed) = (self.dir()?, 0);
        for turn in self.turns_with_aside()? {
            let is_old =
                |part: &Part| now().0.saturating_sub(part.at.0) >= older_than.as_secs() as i64;
            let before = size_of(&turn.aside);
            turn.drop_parts(|part| {
                is_plain_cache(part) && is_old(part) && !turn.fits(part, &root)
            })?;
            freed += before.saturating_sub(size_of(&turn.aside));
        }
        Ok(freed)
    }
}

/// Whether `part` is a cache that no file was moved into.
fn is_plain_cache(part: &Part) -> bool {
    part.cache.is_some()
        && part.files.iter().all(|it| it.node == it.entry.base || !it.entry.base.is_leaf())
}
