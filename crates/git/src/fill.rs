//! Fills a private git folder from the real repository.

use std::fs::{self, File};

use std::os::unix::fs::{MetadataExt, symlink};
use std::path::Path;
use std::time::SystemTime;

use escrow_sandbox::HostEnv;
use escrow_stage::{Digest, MirrorGuard, Project};
use rustix::fs::{CWD, Mode, OFlags};

use crate::command::Git;
use crate::error::{At, Result};
use crate::layout::{HASH, HOOKS, Layout, STAMP};
use crate::mirror_index::translated;
use crate::plain;
use crate::private_config::PrivateConfig;
use crate::repository::without_dots;
use crate::state::{SPARSE_PATTERNS, State, whole_index};
use crate::work_tree::WorkTree;

/// What is copied as it is, from the shared folder and from the working tree's own.
const SHARED: [&str; 3] = ["info/exclude", "info/attributes", "shallow"];
const OWN: [&str; 3] = ["logs/HEAD", "ORIG_HEAD", "FETCH_HEAD"];

/// How a command is shown the project.
#[derive(Clone, Copy)]
pub(crate) struct Viewer<'a> {
    pub(crate) project: &'a Project,
    pub(crate) env: &'a HostEnv,
    pub(crate) mirror: Option<&'a MirrorGuard>,
}

/// Differs once the user has done anything in git that a turn should see, or the viewer is another.
pub(crate) fn stamp(tree: &WorkTree, viewer: Viewer<'_>) -> String {
    let shared = ["packed-refs", "refs", "refs/heads", "refs/tags", "reftable", "config", "hooks"];
    let own = ["HEAD", "index", "logs/HEAD", "FETCH_HEAD"];
    let paths =
        shared.map(|it| tree.common.join(it)).into_iter().chain(own.map(|it| tree.own.join(it)));
    let looks = paths
        .map(|it| it.metadata().ok().map(|it| (it.ino(), it.len(), it.ctime(), it.ctime_nsec())));
    format!("{:?} {:?}", looks.collect::<Vec<_>>(), viewer.mirror.map(MirrorGuard::path))
}

/// Stands for the hooks of a git folder.
pub(crate) fn hooks_digest(folder: &Path) -> Result<String> {
    let mut all = Vec::new();
    for name in plain::files_below(folder, "hooks")? {
        all.push((Digest::of(&plain::read(folder, &name)?.unwrap_or_default()).to_string(), name));
    }
    all.sort();
    Ok(format!("{all:?}"))
}

/// A command may be running, so all is made apart and then moved in, one name at a time.
pub(crate) fn fill(layout: &Layout, tree: &WorkTree, viewer: Viewer<'_>) -> Result<()> {
    let (base, draft) = (layout.folder.join("base.new"), layout.folder.join("private.new"));
    [&base, &draft, &layout.base()].into_iter().try_for_each(|it| plain::remove(it))?;
    let stamp = stamp(tree, viewer);
    let with_index = || {
        let git = tree.git(viewer.env)?;
        copy_index(tree, &git, viewer, &base.join("index"))?;
        plain::copy(Some(base.join("index")), &draft.join("index")).map(|()| git)
    };
    let (git, state) = plain::at_once(with_index, || State::as_files(tree));
    let git = git?;
    let state = state?.completed(tree, &git)?;
    let seen_at = if viewer.mirror.is_some() { layout.private() } else { tree.own.clone() };
    let config = PrivateConfig::new(tree, &git, viewer.env, &seen_at);
    let write = |folder: &Path| {
        state.write(folder).and_then(|()| plain::write(folder, "config", &config.text))
    };
    let (based, drafted) = plain::at_once(
        || write(&base),
        || write(&draft).and_then(|()| copy_the_rest(tree, &state, &config, &draft)),
    );
    based.and(drafted)?;
    ignore_masked_files(viewer.project, tree, &draft)?;
    plain::write(&base, HASH, [state.hash as u8])?;
    plain::write(&base, STAMP, stamp)?;
    plain::write(&base, HOOKS, hooks_digest(&draft)?)?;
    for entry in fs::read_dir(&draft).at(&draft)? {
        let name = entry.at(&draft)?.file_name();
        let (from, to) = (draft.join(&name), layout.private().join(&name));
        if fs::rename(&from, &to).is_err()
            && (name != "worktrees" || move_into(&from, &to).is_err())
        {
            plain::remove(&to)?;
            fs::rename(&from, &to).at(&to)?;
        }
    }
    fs::rename(&base, layout.base()).at(&base)
}

/// Git judges by an index's time whether it can trust what that says of a file, so the copy keeps it.
fn copy_index(tree: &WorkTree, git: &Git, viewer: Viewer<'_>, to: &Path) -> Result<()> {
    let real = tree.own.join("index");
    let Some((_, metadata)) = plain::open(&real)? else { return Ok(()) };
    if let Some(mirror) = viewer.mirror {
        return plain::copy(Some(translated(viewer.project, mirror, tree, git, &metadata)?), to);
    }
    let names = fs::read_dir(&tree.own).at(&tree.own)?.flatten().map(|entry| entry.file_name());
    let may_be_split =
        names.into_iter().any(|it| it.as_encoded_bytes().starts_with(b"sharedindex."));
    if may_be_split || tree.own.join(SPARSE_PATTERNS).exists() {
        return plain::write_as_of(to, &whole_index(tree, git)?, &metadata);
    }
    plain::copy(Some(real), to)
}

/// A linked working tree inside the project has its own private folder mounted in this one.
fn move_into(from: &Path, to: &Path) -> std::io::Result<()> {
    let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let target = rustix::fs::open(to, flags, Mode::empty())?;
    fs::read_dir(from)?.try_for_each(|entry| {
        let entry = entry?;
        Ok(rustix::fs::renameat(CWD, entry.path(), &target, entry.file_name())?)
    })
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.symlink_metadata().and_then(|it| it.modified()).ok()
}

fn copy_the_rest(tree: &WorkTree, state: &State, config: &PrivateConfig, to: &Path) -> Result<()> {
    let log = state.branch().map(|branch| format!("logs/{branch}"));
    for name in SHARED.into_iter().chain(log.as_deref()) {
        plain::copy(plain::inside(&tree.common, name), &to.join(name))?;
    }
    OWN.iter().try_for_each(|name| plain::copy(plain::inside(&tree.own, name), &to.join(name)))?;
    config
        .files
        .iter()
        .try_for_each(|(file, name)| plain::copy(Some(file.clone()), &to.join(name)))?;
    // A build script that watches these would otherwise run again in every turn.
    for (folder, name) in
        [(&tree.own, "HEAD")].into_iter().chain(state.branch().map(|it| (&tree.common, it)))
    {
        if let (Some(time), Ok(file)) = (modified(&folder.join(name)), File::open(to.join(name))) {
            file.set_modified(time).at(name)?;
        }
    }
    // With these, git itself keeps away from a branch that is checked out elsewhere.
    for (number, (top, own)) in tree.others().into_iter().enumerate() {
        let head = plain::read(&own, "HEAD")?.unwrap_or_default();
        let link = top.join(".git").into_os_string().into_encoded_bytes();
        for (name, bytes) in [
            ("HEAD", head),
            ("gitdir", link),
            ("commondir", "../..".into()),
            ("locked", Vec::new()),
        ] {
            plain::write(to, &format!("worktrees/other-{number}/{name}"), bytes)?;
        }
    }
    copy_hooks(tree, &config.hooks, &to.join("hooks"))
}

/// A placeholder cannot land inside an object, so `git add -A` and `git stash -u` must pass over its file.
fn ignore_masked_files(project: &Project, tree: &WorkTree, folder: &Path) -> Result<()> {
    let mut rules = plain::read(folder, "info/exclude")?.unwrap_or_default();
    for path in project.files_with_placeholders().iter().map(|it| project.absolute(it)) {
        let Ok(inside) = path.strip_prefix(&tree.top) else { continue };
        rules.extend(b"\n/");
        for &byte in inside.as_os_str().as_encoded_bytes() {
            rules.extend(b"\\*?[ ".contains(&byte).then_some(b'\\'));
            rules.push(if byte == b'\n' { b'?' } else { byte });
        }
    }
    plain::write(folder, "info/exclude", [rules, "\n".into()].concat())
}

/// A symlink is never followed here, as it could lead to any file of the user's.
fn copy_hooks(tree: &WorkTree, from: &Path, to: &Path) -> Result<()> {
    let copy_link = |link: &Path, to: &Path| {
        let written = link.read_link()?;
        let target = without_dots(&link.parent().unwrap_or(link).join(&written));
        fs::create_dir_all(to.parent().unwrap_or(to))?;
        match target.strip_prefix(&tree.top) {
            _ if target.starts_with(from) && written.is_relative() && link != from => {
                symlink(written, to)
            }
            // A hook runs at the top of the working tree, wherever that is.
            Ok(inside) => symlink(Path::new("/proc/self/cwd").join(inside), to),
            Err(_) => symlink(target, to),
        }
    };
    if from.is_symlink() {
        return copy_link(from, to).at(from);
    }
    fs::create_dir_all(to).at(to)?;
    if from.canonicalize().ok().as_deref() != Some(from) {
        return Ok(());
    }
    for name in plain::files_below(from, ".")?.iter().filter(|name| !name.ends_with(".sample")) {
        let (hook, copy) = (from.join(name), to.join(name));
        if hook.is_symlink() {
            copy_link(&hook, &copy).at(&hook)?
        } else {
            plain::copy(Some(hook), &copy)?
        }
    }
    Ok(())
}
