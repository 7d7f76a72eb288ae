//! Pulling and changing branches. The files land as a turn does: whole or not at all, and never over the user's work.

use escrow_text::Remedy;
use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::ffi::OsStrExt;

use escrow_git::Git;
use escrow_stage::{Kind, RelPath, Stage};

use super::objects::MAX_FILE_BYTES;
use super::transport::Transport;
use super::{
    BranchHead, GitEntry, commit_of, current_branch, entries, is_ancestor, reference, remote,
    uncommitted,
};
use crate::error::{Error, Result};
use crate::{CheckedOut, GitBranch, Publisher};

const NOT_FOLLOWED: &str = "the files have changed, but git did not follow";
const TRY_AGAIN: &str = "Put that right, and do the same again";

/// What a path must become.
struct CheckoutUpdate {
    path: RelPath,
    is_new: bool,
    /// Its content, and whether it is executable. `None` removes it.
    file: Option<(Vec<u8>, bool)>,
}

impl Publisher {
    /// Merges the remote's commits into the current branch. A conflict changes nothing.
    pub async fn pull(&self, remote: Option<&str>) -> Result<CheckedOut> {
        let named = remote.map(str::to_owned);
        let (head, commit) = self
            .with_git(move |publisher, git| {
                let (head, remote) =
                    (BranchHead::of(git)?, publisher.remote(git, named.as_deref())?);
                let transport = Transport::open(publisher, git, &remote)?;
                if !transport.branches()?.contains_key(&head.branch) {
                    return Err(Error::NotFound(format!(
                        "{} has no branch {} yet; push it first",
                        remote.url, head.branch
                    )));
                }
                let theirs = transport.fetch(&head.branch, &head.commit)?;
                remote::track(git, &remote, &head.branch, &theirs);
                let commit = merge(git, &head, &theirs, &remote.url)?;
                Ok((head, commit))
            })
            .await?;
        let branch = head.branch.clone();
        self.check_out(&format!("Pull {branch}"), head, BranchHead { branch, commit }).await
    }

    /// The branches here, and those of the linked remote.
    pub async fn branches(&self) -> Result<Vec<GitBranch>> {
        self.with_git(|publisher, git| {
            let theirs = match publisher.links()?.remote {
                Some(remote) => Transport::open(publisher, git, &remote)?.branches()?,
                None => BTreeMap::new(),
            };
            let listed =
                git.run(&["for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads"])?;
            let (ours, current): (BTreeSet<&str>, _) =
                (listed.lines().collect(), current_branch(git));
            let all: BTreeSet<&str> =
                theirs.keys().map(String::as_str).chain(listed.lines()).collect();
            let branch = |name: &str| GitBranch {
                name: name.into(),
                current: current.as_deref() == Some(name),
                local: ours.contains(name),
                remote: theirs.contains_key(name),
            };
            Ok(all.into_iter().map(branch).collect())
        })
        .await
    }

    /// Starts a branch at the current commit, and goes on there. No file changes.
    pub async fn create_branch(&self, name: &str) -> Result<CheckedOut> {
        let branch = name.trim().to_owned();
        self.with_git(move |_, git| {
            let (commit, full) = (super::current_commit(git)?, reference(git, &branch)?);
            if commit_of(git, &full).is_some() {
                return Err(Error::Conflict(format!("there is a branch {branch} already")));
            }
            git.run(&["update-ref", &full, &commit, ""])?;
            git.run(&["symbolic-ref", "-m", "escrow: new branch", "HEAD", &full])?;
            Ok(CheckedOut { branch, commit, paths: Vec::new() })
        })
        .await
    }

    /// Goes to another branch, which is fetched if only the remote has it.
    pub async fn switch_branch(&self, name: &str) -> Result<CheckedOut> {
        let branch = name.trim().to_owned();
        let (from, to) = self
            .with_git(move |publisher, git| {
                let (head, full) = (BranchHead::of(git)?, reference(git, &branch)?);
                let worktrees = git.run(&["worktree", "list", "--porcelain"])?;
                if branch != head.branch
                    && worktrees.lines().any(|line| line.strip_prefix("branch ") == Some(&full))
                {
                    return Err(Error::Conflict(format!("{branch} is in use in another worktree")));
                }
                if let Some(commit) = commit_of(git, &full) {
                    return Ok((head, BranchHead { branch, commit }));
                }
                let unknown = || {
                    Error::NotFound(format!("there is no branch {branch}")).with(Remedy::NewBranch)
                };
                let remote = publisher.remote(git, None).map_err(|_| unknown())?;
                let transport = Transport::open(publisher, git, &remote)?;
                transport.branches()?.get(&branch).ok_or_else(unknown)?;
                let commit = transport.fetch(&branch, &head.commit)?;
                remote::track(git, &remote, &branch, &commit);
                Ok((head, BranchHead { branch, commit }))
            })
            .await?;
        self.check_out(&format!("Switch to {}", to.branch), from, to).await
    }

    /// The files go first. After a crash they are found to be as wanted, and the same command finishes the rest.
    async fn check_out(&self, about: &str, from: BranchHead, to: BranchHead) -> Result<CheckedOut> {
        let commits = (from.commit.clone(), to.commit.clone());
        let (git, steps) = self
            .with_git(move |_, git| Ok((git.clone(), steps(git, &commits.0, &commits.1)?)))
            .await?;
        if !steps.is_empty() {
            self.project.edit(about, false, |stage| write(&git, stage, &steps)).await?;
        }
        let (paths, reason) =
            (steps.iter().map(|step| step.path.to_string()).collect(), format!("escrow: {about}"));
        self.with_git(move |_, git| {
            let full = reference(git, &to.branch)?;
            let before = if to.branch == from.branch {
                Some(from.commit.clone())
            } else {
                commit_of(git, &full)
            };
            let moved = (git.run(&["read-tree", "-i", "-m", &from.commit, &to.commit]))
                .and_then(|_| {
                    git.run(&[
                        "update-ref",
                        "-m",
                        &reason,
                        &full,
                        &to.commit,
                        &before.unwrap_or_default(),
                    ])
                })
                .and_then(|_| git.run(&["symbolic-ref", "HEAD", &full]));
            moved.map_err(|error| Error::Git(format!("{NOT_FOLLOWED}: {error}. {TRY_AGAIN}")))?;
            // It only saves later commands some work.
            let _ = git.run(&["update-index", "-q", "--refresh"]);
            Ok(CheckedOut { branch: to.branch, commit: to.commit, paths })
        })
        .await
    }
}

/// The commit that has both sides. Only objects are written.
fn merge(git: &Git, head: &BranchHead, theirs: &str, url: &str) -> Result<String> {
    let BranchHead { branch, commit: ours } = head;
    if is_ancestor(git, theirs, ours) {
        return Ok(ours.clone());
    }
    if is_ancestor(git, ours, theirs) {
        return Ok(theirs.into());
    }
    if git.run(&["merge-base", ours, theirs]).is_err() {
        return Err(Error::Conflict(format!(
            "{url} shares no history with this project. Nothing was changed; link an empty repository, or merge the two with git"
        )));
    }
    let mut command = git.command();
    command.args(["merge-tree", "--write-tree", "--name-only", "--no-messages", ours, theirs]);
    let output = command.output().map_err(Error::system)?;
    let said = String::from_utf8_lossy(&output.stdout);
    match (output.status.code(), &said.lines().collect::<Vec<_>>()[..]) {
        (Some(0), [tree]) => {
            let message = format!("Merge {branch} of {url}");
            Ok(git.run(&["commit-tree", tree, "-p", ours, "-p", theirs, "-m", &message])?)
        }
        (Some(1), [_, paths @ ..]) => Err(Error::Conflict(format!(
            "your commits and the remote's conflict in {}. Nothing was changed; merge them with git, or push your work as a new branch",
            escrow_text::ellipsize(&paths.join(", "), 500)
        ))),
        _ => Err(Error::Git(
            "git could not merge, which needs its version 2.38 or later. Nothing was changed"
                .into(),
        )),
    }
}

/// What turns one commit's files into the other's. Removals come first, since a file may give way to a folder.
fn steps(git: &Git, from: &str, to: &str) -> Result<Vec<CheckoutUpdate>> {
    if from == to {
        return Ok(Vec::new());
    }
    let refused =
        |why: &str| Error::Unsupported(format!("{why}. Nothing was changed; use git itself"));
    if !git.run(&["rev-parse", "--show-prefix"])?.is_empty() {
        return Err(refused("the project is only a part of its repository"));
    }
    let is_midway = ["MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD"]
        .iter()
        .any(|name| commit_of(git, name).is_some());
    if is_midway || git.run(&["read-tree", "-n", "-i", "-m", from, to]).is_err() {
        return Err(refused("git's index is locked, or has changes that are in the way"));
    }
    let by_path = |commit| -> Result<BTreeMap<RelPath, GitEntry>> {
        Ok(entries(git, commit)?.into_iter().map(|entry| (entry.path.clone(), entry)).collect())
    };
    let (old, new) = (by_path(from)?, by_path(to)?);
    let removed = old.keys().filter(|path| !new.contains_key(path));
    let written = new.iter().filter(|(path, entry)| old.get(path) != Some(entry));
    let listed = git.output(&["ls-files", "-v", "-z"], &[])?;
    let is_unwatched =
        |line: &&[u8]| line.first().is_some_and(|tag| *tag == b'S' || tag.is_ascii_lowercase());
    let unwatched: BTreeSet<&[u8]> = listed
        .split(|byte| *byte == 0)
        .filter(is_unwatched)
        .filter_map(|line| line.get(2..))
        .collect();
    let step = |path: &RelPath| {
        let (before, after) = (old.get(path), new.get(path));
        if unwatched.contains(path.as_path().as_os_str().as_bytes()) {
            return Err(refused(&format!(
                "{path} is marked skip-worktree or assume-unchanged, so it may hold changes of yours"
            )));
        }
        if before
            .iter()
            .chain(&after)
            .any(|it| matches!(it.mode, GitEntry::SYMLINK | GitEntry::SUBMODULE))
        {
            return Err(refused(&format!(
                "{path} is a symlink or a submodule, which Escrow cannot check out"
            )));
        }
        // No filter runs, but line endings are converted as in a checkout.
        let read = |entry: &GitEntry| {
            let bytes =
                git.output(&["cat-file", "--filters", &format!("--path={path}"), &entry.id], &[]);
            bytes.map(|bytes| (bytes, entry.mode & 0o100 != 0))
        };
        Ok(CheckoutUpdate {
            path: path.clone(),
            is_new: before.is_none(),
            file: after.map(read).transpose()?,
        })
    };
    let steps =
        removed.chain(written.map(|(path, _)| path)).map(step).collect::<Result<Vec<_>>>()?;
    let paths = steps.iter().flat_map(|step| [step.path.as_path().as_os_str().as_bytes(), b"\0"]);
    let brings_filter = |step: &CheckoutUpdate| {
        let lines = step.file.iter().flat_map(|(bytes, _)| bytes.split(|byte| *byte == b'\n'));
        step.path.file_name() == ".gitattributes"
            && lines
                .map(String::from_utf8_lossy)
                .any(|it| !it.starts_with('#') && it.contains("filter="))
    };
    if steps.iter().any(brings_filter)
        || !git.filters(&paths.collect::<Vec<_>>().concat())?.is_empty()
    {
        return Err(super::filtered("git itself"));
    }
    Ok(steps)
}

fn write(git: &Git, stage: &Stage, steps: &[CheckoutUpdate]) -> Result<()> {
    // Read before git is asked, so that the landing notices any edit from here on.
    let is_file =
        |path: &RelPath| matches!(stage.metadata(path), Ok(Some(it)) if it.kind == Kind::File);
    let read = |step: &CheckoutUpdate| {
        is_file(&step.path).then(|| stage.read(&step.path, MAX_FILE_BYTES)).transpose()
    };
    let found = steps.iter().map(read).collect::<Result<Vec<_>, _>>()?;
    let edited = uncommitted(git)?;
    for (CheckoutUpdate { path, is_new, file }, now) in steps.iter().zip(found) {
        let is_edited = edited.iter().any(|it| it == path.as_path().as_os_str().as_bytes());
        let is_users = is_edited || *is_new && now.is_some();
        // Writing through a symlink would change some other file.
        let is_elsewhere = stage.resolve(path).is_ok_and(|it| it != *path);
        let is_folder = !is_new && stage.metadata(path)?.is_some() && now.is_none();
        if is_elsewhere
            || is_folder
            || is_users && now.as_ref() != file.as_ref().map(|(bytes, _)| bytes)
        {
            return Err(Error::Conflict(format!(
                "{path} has changes that are in no commit, and they would be lost. Nothing was changed; commit them first"
            )));
        }
        match file {
            Some((bytes, executable)) => stage.write_with_mode(path, bytes, *executable)?,
            None if now.is_some() => stage.remove(path)?,
            None => {}
        }
    }
    Ok(())
}
