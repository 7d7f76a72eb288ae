//! Where a project's git data lives.

use escrow_text::secrets::git_config_without_credentials;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::{HostEnv, read_text, real, resolve};

/// The git folder of the working tree at `project`, and the one that all the repository's trees share.
///
/// A `.git` file can arrive with a project and name any path, so its target counts only if it is a
/// repository that names this project in return.
pub fn git_folders(project: &Path) -> Option<(PathBuf, PathBuf)> {
    let dot_git = project.join(".git");
    let is_repository =
        |folder: &PathBuf| folder.join("HEAD").is_file() && folder.join("objects").is_dir();
    let Some(pointer) = read_text(&dot_git) else {
        return resolve(&dot_git)
            .filter(|folder| *folder == dot_git || is_repository(folder))
            .map(|folder| (folder.clone(), folder));
    };
    let follow = |base: &Path, text: &str| resolve(&base.join(text.trim()));
    let own = follow(project, pointer.strip_prefix("gitdir:")?)?;
    let named_in = |file: &str| follow(&own, &read_text(&own.join(file))?);
    if let Some(common) = named_in("commondir") {
        let is_worktree = named_in("gitdir") == Some(dot_git)
            && own.starts_with(&common)
            && is_repository(&common);
        return is_worktree.then_some((own, common));
    }
    let config = read_text(&own.join("config")).unwrap_or_default();
    let work_tree = config
        .lines()
        .find_map(|line| line.trim().strip_prefix("worktree")?.trim().strip_prefix('='));
    let is_submodule =
        work_tree.and_then(|path| follow(&own, path)).is_some_and(|path| path == project);
    (is_submodule && is_repository(&own)).then(|| (own.clone(), own))
}

/// The top of the working tree of which `project` is a subfolder. A repository at the home or above it
/// keeps dotfiles, and one of another user's is not trusted by git either. Neither counts.
pub fn enclosing_repository(project: &Path, env: &HostEnv) -> Option<PathBuf> {
    let top = project
        .ancestors()
        .find(|folder| folder.join(".git").exists())
        .filter(|it| *it != project)?;
    let is_own = top.metadata().ok()?.uid() == rustix::process::geteuid().as_raw();
    let holds_home = env.path("HOME").is_some_and(|home| real(&home).starts_with(top));
    (is_own && !holds_home && git_folders(top).is_some()).then(|| top.to_owned())
}

/// Returns each configuration file of a repository and its submodules that holds a credential, with the text that
/// commands get in its place.
pub(crate) fn configs_with_credentials(folder: &Path) -> Vec<(PathBuf, String)> {
    let (mut pending, mut found) = (vec![folder.to_owned()], Vec::new());
    while let Some(folder) = pending.pop() {
        for config in ["config", "config.worktree"].map(|name| folder.join(name)) {
            found.extend(
                read_text(&config)
                    .and_then(|it| git_config_without_credentials(&it))
                    .map(|it| (config, it)),
            );
        }
        // A submodule's name may have slashes, so a folder without `HEAD` holds more of them.
        let holders = if folder.join("HEAD").is_file() {
            vec![folder.join("modules"), folder.join("worktrees")]
        } else {
            vec![folder]
        };
        let entries = holders.into_iter().flat_map(std::fs::read_dir).flatten().flatten();
        pending.extend(
            entries.filter(|it| it.file_type().is_ok_and(|kind| kind.is_dir())).map(|it| it.path()),
        );
    }
    found
}
