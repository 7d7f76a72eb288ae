//! Fetches for a turn, with the user's credentials. The objects go to the real repository, where
//! nothing names them yet. The references go to the private folder, and land with the turn.

use std::fs;
use std::process::Command;

use escrow_sandbox::HostEnv;
use escrow_stage::Stage;
use tempfile::TempDir;

use crate::command::Git;
use crate::compare::Fetched;
use crate::error::{At, Error, Result};
use crate::fit::short;
use crate::layout::{CHANGES, FETCHED, Layout};
use crate::plain;
use crate::private_config::entry;
use crate::state::State;
use crate::user_env::{NETWORK, SIGN_IN, with_user_env};
use crate::work_tree::WorkTree;

/// A fetch from one of the remotes that the user has configured.
pub struct Fetch {
    tree: WorkTree,
    git: Git,
    /// The remote's name.
    pub remote: String,
    /// Where it is, after the user's `insteadOf` rules. It may hold a credential.
    pub url: String,
    /// A git folder of Escrow's own, in which the fetch runs.
    scratch: Option<(TempDir, State)>,
}

impl Fetch {
    /// By default, from the current branch's remote, the only one, or `origin`.
    pub fn new(stage: &Stage, env: &HostEnv, remote: Option<&str>) -> Result<Self> {
        let tree = WorkTree::at(stage.project(), &stage.project().repository_top())?;
        let git = tree.git(env)?;
        let keys = git.config.iter().map(|it| &it.key);
        let mut all: Vec<&str> =
            keys.filter_map(|it| it.strip_prefix("remote.")?.strip_suffix(".url")).collect();
        all.dedup();
        let branch = git.run(&["symbolic-ref", "-q", "--short", "HEAD"]).unwrap_or_default();
        let usual = git.setting(&format!("branch.{branch}.remote")).filter(|it| all.contains(it));
        let remote = remote
            .or(usual)
            .or(all.first().copied().filter(|_| all.len() == 1))
            .unwrap_or("origin");
        if !all.contains(&remote) {
            let known = if all.is_empty() { "none".into() } else { all.join(", ") };
            return Err(Error::Refused(format!(
                "the repository has no remote {remote:?}; its remotes: {known}"
            )));
        }
        let (remote, url) =
            (remote.to_owned(), git.run(&["ls-remote", "--get-url", "--", remote])?);
        Ok(Self { tree, git, remote, url, scratch: None })
    }

    /// Where the remote is, if that is on this machine.
    pub fn local_path(&self) -> Option<std::path::PathBuf> {
        let is_path = self.url.split_once(':').is_none_or(|(before, _)| before.contains('/'));
        let path = self.url.strip_prefix("file://").or(is_path.then_some(&self.url))?;
        Some(crate::repository::without_dots(&self.tree.top.join(path)))
    }

    /// The process to run. The private folder must be filled.
    pub fn command(&mut self, stage: &Stage, env: &HostEnv) -> Result<Command> {
        let layout = Layout::new(&stage.git_folder(), &self.tree.place);
        let scratch = tempfile::tempdir_in(&layout.folder).at(&layout.folder)?;
        let (folder, state) = (scratch.path(), State::of_real(&self.tree, &self.git)?);
        State { head: state.head.clone(), refs: state.refs.clone(), ..State::default() }
            .write(folder)?;
        plain::copy(Some(self.tree.common.join("shallow")), &folder.join("shallow"))?;
        // An `includeIf` would not match this folder, so the configuration is spelt out.
        let is_wanted = |key: &str| {
            !key.starts_with("include")
                && !["core.worktree", "extensions.refstorage", "extensions.worktreeconfig"]
                    .contains(&key)
        };
        let settings = self.git.config.iter().filter(|it| is_wanted(&it.key));
        plain::write(
            folder,
            "config",
            settings.map(|it| entry(&it.key, &it.value)).collect::<String>(),
        )?;
        let git = with_user_env(with_user_env(self.git.clone(), env, NETWORK), env, SIGN_IN);
        let git = (git
            .with_env("GIT_DIR", folder)
            .with_env("GIT_OBJECT_DIRECTORY", self.tree.common.join("objects")))
        .with_env("GIT_CONFIG_NOSYSTEM", "1")
        .with_env("GIT_CONFIG_GLOBAL", "/dev/null")
        .with_env("GIT_ALLOW_PROTOCOL", "https:http:ssh:git:file")
        // Ssh would ask on the terminal, which a front end may be drawing on.
        .with_env("SSH_ASKPASS", "false")
        .with_env("SSH_ASKPASS_REQUIRE", "force")
        .with_setting("http.lowSpeedLimit", "1")
        .with_setting("http.lowSpeedTime", "60")
        .with_setting("fetch.writeCommitGraph", "false");
        let mut command = git.command();
        command.args(["fetch", "--quiet", "--no-recurse-submodules"]);
        // The sandbox could not download what a partial clone leaves out of the new commits.
        command.args(
            self.git.is_on(&format!("remote.{}.promisor", self.remote)).then_some("--no-filter"),
        );
        command.args(["--", &self.remote]);
        self.scratch = Some((scratch, state));
        Ok(command)
    }

    /// Once the process has succeeded, gives the turn what it fetched. Returns a line for each change.
    pub fn finish(self, stage: &Stage) -> Result<Vec<String>> {
        let Some((scratch, before)) = &self.scratch else { return Ok(Vec::new()) };
        let layout = Layout::new(&stage.git_folder(), &self.tree.place);
        let (after, (base, mut private)) =
            (State::of_private(scratch.path(), before.hash)?, layout.states()?);
        let mut fetched: Fetched = layout.load(FETCHED)?.unwrap_or_default();
        let (mut lines, tracking) = (Vec::new(), format!("refs/remotes/{}/", self.remote));
        for name in
            after.refs.keys().chain(before.refs.keys().filter(|it| !after.refs.contains_key(*it)))
        {
            let (had, to) = (private.refs.get(name), after.refs.get(name));
            let is_new_tag =
                name.starts_with("refs/tags/") && had.is_none() && !base.refs.contains_key(name);
            if had == to
                || !(name.starts_with(&tracking) || is_new_tag)
                || to.is_some_and(|it| !crate::state::is_id(it))
            {
                continue;
            }
            lines.push(match (had, to) {
                (Some(had), Some(to)) => format!("{} {}..{}", short(name), short(had), short(to)),
                (None, Some(to)) => format!("{} is new, at {}", short(name), short(to)),
                (_, None) => format!("{} is gone", short(name)),
            });
            fetched.insert(name.clone(), to.cloned());
            match to {
                Some(to) => private.refs.insert(name.clone(), to.clone()),
                None => private.refs.remove(name),
            };
        }
        plain::remove(&layout.folder.join(CHANGES))?;
        layout.save(FETCHED, &fetched)?;
        // Nothing is written through the private folder, whose symlinks could lead anywhere.
        let draft = scratch.path().join("draft");
        private.write(&draft)?;
        fs::rename(draft.join("packed-refs"), layout.private().join("packed-refs")).at(&draft)?;
        for name in fetched.keys().filter(|name| private.refs.get(*name) == fetched[*name].as_ref())
        {
            plain::inside(&layout.private(), name).map_or(Ok(()), |loose| plain::remove(&loose))?;
        }
        Ok(lines)
    }
}
