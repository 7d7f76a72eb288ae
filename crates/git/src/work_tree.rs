//! One of the user's working trees, with its real git folders.

use std::path::PathBuf;

use escrow_sandbox::{HostEnv, git_folders};
use escrow_stage::{Project, RelPath};

use crate::command::Git;
use crate::error::{Error, Result};

#[derive(Clone, Debug)]
pub(crate) struct WorkTree {
    /// Its top, as a path on the stage.
    pub(crate) place: RelPath,
    pub(crate) top: PathBuf,
    /// The git folder with its `HEAD` and its index.
    pub(crate) own: PathBuf,
    /// The one that it shares with the repository's other working trees.
    pub(crate) common: PathBuf,
}

impl WorkTree {
    pub(crate) fn at(project: &Project, place: &RelPath) -> Result<Self> {
        let top = project.absolute(place);
        let gone = || Error::Refused(format!("{place} is no longer a git repository"));
        let (own, common) =
            git_folders(&top).filter(|it| it.0.join("HEAD").is_file()).ok_or_else(gone)?;
        Ok(Self { place: place.clone(), top, own, common })
    }

    /// Git that sees objects as they are stored, and makes what it writes durable.
    pub(crate) fn git(&self, env: &HostEnv) -> Result<Git> {
        let git = Git::new(&self.top, env)?.with_env("GIT_NO_REPLACE_OBJECTS", "1");
        Ok(git.with_setting("core.fsync", "all").with_setting("core.fsyncMethod", "batch"))
    }

    /// The repository's other working trees: the top of each, and its git folder.
    pub(crate) fn others(&self) -> Vec<(PathBuf, PathBuf)> {
        let main = self.common.parent().filter(|_| self.common.ends_with(".git"));
        let linked =
            std::fs::read_dir(self.common.join("worktrees")).into_iter().flatten().flatten();
        let linked = linked.filter_map(|entry| {
            let link = crate::plain::read_text(&entry.path(), "gitdir").ok()??;
            Some((entry.path().join(link.trim()).parent()?.to_owned(), entry.path()))
        });
        let all = main.map(|top| (top.to_owned(), self.common.clone())).into_iter().chain(linked);
        all.filter(|(top, own)| *own != self.own && top.exists()).collect()
    }

    /// How a message names the repository, where that needs saying.
    pub(crate) fn suffix(&self) -> String {
        let is_main = self.place.as_path().iter().all(|name| name == "..");
        if is_main { String::new() } else { format!(" in {}", self.place) }
    }
}
