//! Where a project's git data lives.

use std::path::{Path, PathBuf};

use super::{read_text, resolve, without_userinfo};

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

/// A repository's configuration without the tokens that clones and CI checkouts leave in it, if it
/// holds any.
pub(crate) fn config_without_credentials(config: &Path) -> Option<String> {
    let text = read_text(config)?;
    let secret = |line: &str| {
        let key = line.trim_start().to_ascii_lowercase();
        ["extraheader", "password", "token", "helper"].iter().any(|name| key.starts_with(name))
    };
    let clean = without_userinfo(
        &text.split_inclusive('\n').filter(|line| !secret(line)).collect::<String>(),
    );
    (clean != text).then_some(clean)
}
