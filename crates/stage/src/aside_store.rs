//! Deciding whether set-aside work still fits the project, and discarding it.

use std::time::Duration;

use crate::aside::AsideReason;
use crate::aside_record::{Part, SavedFile};
use crate::cache_landing::check_project;
use crate::caches::holds_packages;
use crate::dir::{Dir, Type, now, size_of};
use crate::error::{Error, Result};
use crate::history::History;
use crate::layers::Layers;
use crate::path::RelPath;
use crate::project::Project;
use crate::turn_dir::{StageState, Turn};

impl Turn {
    pub(crate) fn is_undone(&self) -> Result<bool> {
        Ok(History::load(self)?.is_some_and(|history| history.state() == StageState::Undone))
    }

    /// Whether the project is still as it was under `part`.
    pub(crate) fn fits(&self, part: &Part, root: &Dir) -> bool {
        let file_fits = |file: &SavedFile| match (root.find(&file.path), &file.entry.base) {
            (Ok(None), base) => !base.exists() || !file.node.exists(),
            (Ok(Some((_, stat))), _) if stat.kind == Type::Folder && file.node.is_folder() => true,
            (Ok(Some((_, stat))), base) => base.exists() && stat.changed <= part.at,
            (Err(_), _) => false,
        };
        let cache_fits = || {
            let upper = Dir::open_layer(&self.aside_caches()).ok();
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
    /// Each turn that stands and has parts to give, the one that set something aside last first.
    pub(crate) fn available_asides(&self) -> Result<Vec<(Turn, Vec<Part>)>> {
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
                upper: Dir::open_layer(&turn.aside_caches()).ok(),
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
