//! Projects whose folder has been moved, renamed or replaced.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use escrow_store::{FolderMove, LocatedProject, TurnFilter, TurnStatus};

use super::{OpenProject, Repository};
use crate::engine::Engine;
use crate::error::{Error, Result};

impl Engine {
    /// The project at `root`, and the repository under whose key its permissions are now kept.
    pub(crate) fn locate(&self, root: &Path) -> Result<(LocatedProject, Repository)> {
        let repository = Repository::of(root);
        if repository.key != root {
            // A worktree's permissions are those of the main folder, which may have moved too.
            self.store().locate(&repository.key)?;
        }
        Ok((self.store().locate(root)?, repository))
    }

    /// The folders that are gone while a turn is held for them.
    pub fn missing_with_held_turns(&self) -> Result<BTreeSet<PathBuf>> {
        let held = TurnFilter { state: Some(TurnStatus::Held), ..TurnFilter::default() };
        let folders = self.store().turns(held)?.into_iter().map(|turn| turn.project);
        Ok(folders.filter(|folder| folder.try_exists().is_ok_and(|exists| !exists)).collect())
    }
}

impl OpenProject {
    /// Takes over the turns and conversations of the project that was at `from`, where Escrow cannot
    /// tell by itself that this is its folder. Gives the project as it is then.
    pub fn adopt(self, from: &Path) -> Result<Self> {
        let from = std::path::absolute(from).map_err(|error| {
            Error::Usage(format!("{} cannot be a project's old path: {error}", from.display()))
        })?;
        self.store().adopt(&super::repository::without_dots(&from), self.root())?;
        self.engine().open_project(self.root())
    }
}

/// What to tell the user of how the folder came to `root`.
pub(super) fn notice(root: &Path, folder_move: &FolderMove) -> Option<String> {
    match folder_move {
        FolderMove::None => None,
        FolderMove::MovedFrom(old) => Some(format!(
            "This project was moved from {}. Its turns, conversations and permissions have followed.",
            old.display()
        )),
        FolderMove::Displaced(aside) => Some(format!(
            "{} is not the folder that Escrow knew there, so it starts afresh. The earlier one keeps its turns and permissions, wherever it is. If this is a copy that takes its place, run `escrow adopt {aside:?}`.",
            root.display()
        )),
    }
}
