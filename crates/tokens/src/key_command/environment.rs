//! The user's environment, without the parts through which a project could get its code run.
//!
//! An activated virtual environment, direnv and `npm run` all put a project's folders in variables, and a turn
//! can write to those folders.

use std::path::{Path, PathBuf};

use escrow_git::Repository;
use escrow_project::{Profile, Result};
use escrow_sandbox::HostEnv;

const SYSTEM_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

/// Leaves out each folder of `PATH`, and each other variable, that leads into a project which Escrow has opened.
pub(super) fn without_projects(profile: &Profile) -> Result<HostEnv> {
    let env = profile.env();
    let home = env.get("HOME").map(Path::new);
    // The stage covers a project's whole repository, unless that is the home, as for dotfiles.
    let staged = |root: PathBuf| {
        let top = Repository::of(&root).top;
        if home.is_some_and(|home| home.starts_with(&top)) { root } else { top }
    };
    let projects: Vec<PathBuf> =
        profile.store().projects()?.into_iter().map(|project| staged(project.root)).collect();
    // Each step counts, since a symlink in a project may lead out of it again.
    let is_in_project = |path: &str| {
        let mut resolved = Path::new(path).ancestors().filter_map(|step| step.canonicalize().ok());
        path.starts_with('/') && resolved.any(|step| projects.iter().any(|it| step.starts_with(it)))
    };

    let folders = env.get("PATH").unwrap_or_default().split(':');
    let folders: Vec<&str> =
        folders.filter(|it| it.starts_with('/') && !is_in_project(it)).collect();
    let path = if folders.is_empty() { SYSTEM_PATH.into() } else { folders.join(":") };
    let is_kept = |(name, value): &(&str, &str)| {
        let mut paths = value.split(':').chain(value.split([' ', '=']));
        *name == "HOME" || !paths.any(is_in_project)
    };
    Ok(env.iter().filter(is_kept).chain([("PATH", path.as_str())]).collect())
}
