//! Where a project's git data lives.

use escrow_text::secrets::git_config_without_credentials;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::{read_text, resolve};

/// The project's git folder and, for a worktree, the common one.
///
/// A `.git` file can arrive with a project and name any path, so its target counts only if it is a
/// repository that names this project in return.
pub(crate) fn git_folders(project: &Path) -> Vec<PathBuf> {
    let dot_git = project.join(".git");
    let is_repository =
        |folder: &PathBuf| folder.join("HEAD").is_file() && folder.join("objects").is_dir();
    let Some(pointer) = read_text(&dot_git) else {
        return resolve(&dot_git)
            .filter(|folder| *folder == dot_git || is_repository(folder))
            .into_iter()
            .collect();
    };
    let follow = |base: &Path, text: &str| resolve(&base.join(text.trim()));
    let Some(own) = pointer.strip_prefix("gitdir:").and_then(|path| follow(project, path)) else {
        return Vec::new();
    };
    let named_in = |file: &str| follow(&own, &read_text(&own.join(file))?);
    if let Some(common) = named_in("commondir") {
        let is_worktree = named_in("gitdir") == Some(dot_git)
            && own.starts_with(&common)
            && is_repository(&common);
        return if is_worktree { vec![common] } else { Vec::new() };
    }
    let config = read_text(&own.join("config")).unwrap_or_default();
    let work_tree = config
        .lines()
        .find_map(|line| line.trim().strip_prefix("worktree")?.trim().strip_prefix('='));
    let is_submodule =
        work_tree.and_then(|path| follow(&own, path)).is_some_and(|path| path == project);
    if is_submodule && is_repository(&own) { vec![own] } else { Vec::new() }
}

/// The repository of which a project is a subfolder.
pub(crate) struct EnclosingRepository {
    /// The top of its working tree.
    pub top: PathBuf,
    /// The project's place in that.
    pub inside: PathBuf,
    /// The git folder of that working tree, and the one that all of them share.
    pub own: PathBuf,
    pub common: PathBuf,
}

/// A repository at the home or above it keeps dotfiles, and one of another user's is not trusted by
/// git either. Neither counts.
pub(crate) fn enclosing(project: &Path, home: &Path) -> Option<EnclosingRepository> {
    let top = project.ancestors().find(|folder| folder.join(".git").exists())?;
    let is_own = top.metadata().ok()?.uid() == rustix::process::geteuid().as_raw();
    if top == project || home.starts_with(top) || !is_own {
        return None;
    }
    let common = git_folders(top).pop()?;
    let own = match read_text(&top.join(".git")) {
        Some(pointer) => resolve(&top.join(pointer.strip_prefix("gitdir:")?.trim()))?,
        None => common.clone(),
    };
    Some(EnclosingRepository {
        top: top.into(),
        inside: project.strip_prefix(top).ok()?.into(),
        own,
        common,
    })
}

/// Whether the repository names objects by SHA-256.
pub(crate) fn has_long_hashes(common: &Path) -> bool {
    let config = read_text(&common.join("config")).unwrap_or_default().to_ascii_lowercase();
    config.lines().any(|line| line.trim().starts_with("objectformat") && line.contains("sha256"))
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
