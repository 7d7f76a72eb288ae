//! The project's repositories, and the driver through which transactions change them.

use std::path::Path;

use super::Project;
use crate::error::{Error, Result};
use crate::git_changes::{GitChanges, GitEdit};
use crate::merge::Side;
use crate::path::RelPath;
use crate::recovery::Action;

/// Reads a stage's private git folders, and changes the real repositories.
///
/// `folder` is a stage's folder for git, whose layout is the driver's own.
pub trait GitDriver: Send + Sync {
    /// What the commands so far have done in `folder`.
    fn changes(&self, project: &Project, folder: &Path) -> Result<GitChanges>;

    /// Whether [`Self::changes`] would give any. It writes nothing, so it needs no lock.
    fn has_changes(&self, folder: &Path) -> Result<bool>;

    /// Says in a sentence each where `edits` would overwrite the user's work.
    fn conflicts(&self, project: &Project, folder: &Path, edits: &[GitEdit])
    -> Result<Vec<String>>;

    /// Settles the changes in `folder` in favour of one `side`. The other's commits get a branch
    /// that is named after `turn`.
    fn keep(&self, project: &Project, folder: &Path, side: Side, turn: &str) -> Result<()>;

    /// Fits `edits` to the repositories as they are now, and brings in the objects that they need.
    /// Signing gives the commits new ids.
    fn plan(
        &self,
        project: &Project,
        folder: &Path,
        edits: &[GitEdit],
        action: Action,
    ) -> Result<GitChanges>;

    /// Makes those of the planned `edits` that are not made yet, if nothing else has changed there.
    fn apply(&self, project: &Project, edits: &[GitEdit], reason: &str) -> Result<()>;

    /// Takes back as many of the planned `edits` as were made and still stand.
    fn revert(&self, project: &Project, edits: &[GitEdit], reason: &str) -> Result<()>;

    /// Tidies up once the files have followed the `edits`. It only saves git time.
    fn finish(&self, project: &Project, edits: &[GitEdit]);
}

impl Project {
    /// Makes git part of this project's transactions. Call it before any recovery.
    pub fn set_git_driver(&self, driver: Box<dyn GitDriver>) {
        self.memory().git_driver.get_or_init(|| driver);
    }

    pub(crate) fn git_driver(&self) -> Result<&dyn GitDriver> {
        let missing = || Error::Repository("git is not set up for this project".into());
        self.memory().git_driver.get().map(|driver| &**driver).ok_or_else(missing)
    }

    /// What the stage with this git `folder` does to git.
    pub(crate) fn git_changes(&self, folder: &Path) -> Result<GitChanges> {
        if folder.exists() {
            self.git_driver()?.changes(self, folder)
        } else {
            Ok(GitChanges::default())
        }
    }

    /// Says why `git`, from the stage with this git `folder`, cannot land now.
    pub(crate) fn git_conflicts(&self, folder: &Path, git: &GitChanges) -> Result<Vec<String>> {
        let mut found = git.obstacles.clone();
        if !git.edits.is_empty() {
            found.extend(self.git_driver()?.conflicts(self, folder, &git.edits)?);
        }
        Ok(found)
    }

    pub(crate) fn check_git(&self, folder: &Path, git: &GitChanges) -> Result<()> {
        let found = self.git_conflicts(folder, git)?;
        if found.is_empty() { Ok(()) } else { Err(Error::Repository(found.join("; "))) }
    }

    /// The tops of the working trees on the stage, as of the last command's start.
    pub fn working_trees(&self) -> Vec<RelPath> {
        let extent = self.extent();
        let mut tops = self.index().latest().working_trees();
        tops.retain(|top| extent.covers(top));
        tops
    }

    /// The top of the repository that the project is part of, or else the project's root.
    pub fn repository_top(&self) -> RelPath {
        self.extent().top.clone()
    }

    /// The path on the stage of `file` in the working tree at `top`.
    pub fn path_in(&self, top: &RelPath, file: &RelPath) -> Result<RelPath> {
        self.extent().relative(&self.absolute(top).join(file))
    }
}
