//! Keeps projects out of the commands that the user has Escrow run outside the sandbox.
//!
//! An activated virtual environment, direnv and `npm run` all put a project's folders in variables, and a turn
//! can write to those folders.

use std::path::{Path, PathBuf};

use escrow_git::Repository;
use escrow_sandbox::HostEnv;

use super::Profile;
use crate::error::Result;

const SYSTEM_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

/// The folders that a turn can write to.
pub struct OpenedProjects(Vec<PathBuf>);

impl Profile {
    /// Every project that Escrow has opened.
    pub fn opened_projects(&self) -> Result<OpenedProjects> {
        let home = self.env().get("HOME").map(Path::new);
        // The stage covers a project's whole repository, unless that is the home, as for dotfiles.
        let staged = |root: PathBuf| {
            let top = Repository::of(&root).top;
            if home.is_some_and(|home| home.starts_with(&top)) { root } else { top }
        };
        Ok(OpenedProjects(self.store().projects()?.into_iter().map(|it| staged(it.root)).collect()))
    }
}

impl OpenedProjects {
    /// Each step counts, since a symlink in a project may lead out of it again.
    pub(crate) fn hold(&self, path: &Path) -> bool {
        let mut resolved = path.ancestors().filter_map(|step| step.canonicalize().ok());
        path.is_absolute() && resolved.any(|step| self.0.iter().any(|it| step.starts_with(it)))
    }

    /// Leaves out each folder of `PATH`, and each other variable, that leads into one of them.
    pub fn remove_from(&self, env: &HostEnv) -> HostEnv {
        let is_in_project = |path: &str| self.hold(Path::new(path));
        let folders = env.get("PATH").unwrap_or_default().split(':');
        let folders: Vec<&str> =
            folders.filter(|it| it.starts_with('/') && !is_in_project(it)).collect();
        let path = if folders.is_empty() { SYSTEM_PATH.into() } else { folders.join(":") };
        let is_kept = |(name, value): &(&str, &str)| {
            let mut paths = value.split(':').chain(value.split([' ', '=']));
            *name == "HOME" || !paths.any(is_in_project)
        };
        env.iter().filter(is_kept).chain([("PATH", path.as_str())]).collect()
    }
}
