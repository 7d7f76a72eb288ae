//! Makes planned edits in a real repository. Each is a compare-and-swap, so it is safe to repeat
//! after a crash, and all happen under the index's lock, which keeps the user's commit or switch out.

use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use escrow_stage::{GitEdit, GitItem, RelPath};

use crate::command::Git;
use crate::error::{At, Error, Result};
use crate::fit::short;
use crate::index_file::{self, ASSUMED, INTENDED, SKIPPED};
use crate::plain;
use crate::state::{STASH, SYMBOLIC, State, file_bytes};
use crate::work_tree::WorkTree;

/// Where the edited index is made.
const NEXT_INDEX: &str = "escrow.index";
/// An editor's `git status` holds the index's lock for a moment.
const LOCK_TRIES: u32 = 100;
const LOCK_PAUSE: Duration = Duration::from_millis(20);

/// What to do about an edit whose item is neither as it was nor as it should become.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Overtaken {
    Refuse,
    Leave,
}

/// Git's `index.lock`, as a second name of a file of Escrow's. So one that a crash left is known for Escrow's.
struct IndexLock {
    lock: PathBuf,
    ours: PathBuf,
}

impl IndexLock {
    /// Also says whether a crash had left it.
    fn take(own: &Path) -> Result<(Self, bool)> {
        let (lock, ours) = (own.join("index.lock"), own.join("escrow.lock"));
        let identity = |path: &Path| path.symlink_metadata().ok().map(|it| it.ino());
        if identity(&ours).is_some() && identity(&ours) == identity(&lock) {
            return Ok((Self { lock, ours }, true));
        }
        plain::remove(&ours)?;
        File::create_new(&ours).at(&ours)?;
        for _ in 0..LOCK_TRIES {
            let linked = fs::hard_link(&ours, &lock);
            // Some file systems have no hard links.
            if linked.or_else(|_| File::create_new(&lock).map(drop)).is_ok() {
                return Ok((Self { lock, ours }, false));
            }
            std::thread::sleep(LOCK_PAUSE);
        }
        plain::remove(&ours)?;
        Err(Error::Refused(format!(
            "another git is at work: {lock:?} exists. If none is, remove that file"
        )))
    }
}

impl Drop for IndexLock {
    fn drop(&mut self) {
        let _ = fs::remove_file(self.lock.with_file_name(NEXT_INDEX));
        let _ = fs::remove_file(&self.lock).and_then(|()| fs::remove_file(&self.ours));
    }
}

/// Makes those of `edits`, all for `tree`, that are not made yet.
pub(crate) fn update(
    tree: &WorkTree,
    git: &Git,
    edits: &[GitEdit],
    overtaken: Overtaken,
    reason: &str,
) -> Result<()> {
    let (_lock, has_crashed) = match IndexLock::take(&tree.own) {
        // Nothing may have been made, and then nothing needs taking back.
        Err(_) if overtaken == Overtaken::Leave && due(tree, git, edits, overtaken)?.is_empty() => {
            return Ok(());
        }
        taken => taken?,
    };
    if has_crashed {
        remove_stale_locks(tree, edits)?;
    }
    let due = due(tree, git, edits, overtaken)?;
    let next = tree.own.join(NEXT_INDEX);
    let has_index = build_index(tree, git, &due, &next)?;
    update_refs(git, &due, reason)?;
    for edit in &due {
        match (&edit.item, &edit.to) {
            (GitItem::Head, Some(to)) => {
                // `git switch -` reads this wording.
                let reason = format!(
                    "checkout: moving from {} to {}",
                    moved(edit.from.as_deref()),
                    moved(Some(to))
                );
                match to.strip_prefix(SYMBOLIC) {
                    Some(branch) => git.run(&["symbolic-ref", "-m", &reason, "HEAD", branch])?,
                    None => git.run(&["update-ref", "--no-deref", "-m", &reason, "HEAD", to])?,
                };
            }
            (GitItem::Stash, _) => update_stash(git, edit)?,
            (GitItem::Setting(key), Some(to)) => {
                drop(git.run(&["config", "--local", "--replace-all", "--", key, to])?)
            }
            (GitItem::Setting(key), None) => {
                drop(git.attempt(&["config", "--local", "--unset-all", "--", key], &[])?)
            }
            (GitItem::File(name), Some(to)) => plain::write(&tree.own, name, file_bytes(to))?,
            (GitItem::File(name), None) => {
                plain::remove(&tree.own.join(name))?;
                let folders =
                    Path::new(name).ancestors().skip(1).take_while(|it| *it != Path::new(""));
                folders.for_each(|it| drop(fs::remove_dir(tree.own.join(it))));
            }
            (GitItem::Head | GitItem::Ref(_) | GitItem::Index(_), _) => {}
        }
    }
    if has_index {
        fs::rename(&next, tree.own.join("index")).at(&next)?;
    }
    File::open(&tree.own).and_then(|it| it.sync_all()).at(&tree.own)
}

fn moved(head: Option<&str>) -> &str {
    head.map_or("", |it| if it.starts_with(SYMBOLIC) { short(it) } else { it })
}

/// The edits that are still to be made, each from what the repository holds now.
fn due(
    tree: &WorkTree,
    git: &Git,
    edits: &[GitEdit],
    overtaken: Overtaken,
) -> Result<Vec<GitEdit>> {
    let now = State::of_real(tree, git)?;
    let (entries, mut due, mut has_moved_on) = (now.entries()?, Vec::new(), false);
    for edit in edits {
        let current = match &edit.item {
            GitItem::Setting(key) => git.setting(key).map(str::to_owned),
            item => now.value(item, &entries),
        };
        // The stash changes one entry at a time, so a crash can leave it part of the way.
        let is_on_the_way = edit.item == GitItem::Stash
            && [&edit.from, &edit.to].iter().any(|it| {
                it.as_deref().unwrap_or("").starts_with(current.as_deref().unwrap_or(""))
            });
        if current == edit.to {
            continue;
        } else if current == edit.from || is_on_the_way {
            due.push(GitEdit { from: current, ..edit.clone() });
        } else if overtaken == Overtaken::Refuse {
            return Err(Error::Refused(format!(
                "the repository{} changed at that very moment; try again",
                tree.suffix()
            )));
        } else {
            has_moved_on |= edit.item == GitItem::Head
                || now.branch().is_some_and(|it| edit.item == GitItem::Ref(it.into()));
        }
    }
    // The user has gone on from there, so what is checked out and staged is theirs now.
    due.retain(|edit| {
        !has_moved_on || !matches!(edit.item, GitItem::Head | GitItem::Index(_) | GitItem::File(_))
    });
    Ok(due)
}

/// Escrow held the index's lock all along, so these can only be from the git that it ran.
fn remove_stale_locks(tree: &WorkTree, edits: &[GitEdit]) -> Result<()> {
    let refs = edits.iter().filter_map(|edit| match &edit.item {
        GitItem::Ref(name) => Some(name.as_str()),
        _ => None,
    });
    for name in
        refs.chain(["HEAD", STASH, "packed-refs", "config", NEXT_INDEX, "reftable/tables.list"])
    {
        for folder in [&tree.own, &tree.common] {
            plain::inside(folder, &format!("{name}.lock"))
                .map_or(Ok(()), |it| plain::remove(&it))?;
        }
    }
    Ok(())
}

/// Deletions go first, since `a/b` cannot come in the transaction in which `a` goes.
fn update_refs(git: &Git, due: &[GitEdit], reason: &str) -> Result<()> {
    let (mut deletions, mut updates) = (String::new(), String::new());
    for GitEdit { item, from, to, .. } in due {
        let GitItem::Ref(name) = item else { continue };
        match (from, to) {
            (Some(from), Some(to)) => updates.push_str(&format!("update {name} {to} {from}\n")),
            (None, Some(to)) => updates.push_str(&format!("create {name} {to}\n")),
            (Some(from), None) => deletions.push_str(&format!("delete {name} {from}\n")),
            (None, None) => {}
        }
    }
    for lines in [deletions, updates].iter().filter(|it| !it.is_empty()) {
        // If Escrow dies, git sees the input end before `commit`, and changes nothing.
        let input = format!("start\n{lines}commit\n");
        git.output(&["update-ref", "--no-deref", "-m", reason, "--stdin"], input.as_bytes())?;
    }
    Ok(())
}

fn update_stash(git: &Git, edit: &GitEdit) -> Result<()> {
    let [from, to] =
        [&edit.from, &edit.to].map(|it| it.as_deref().unwrap_or("").lines().collect::<Vec<_>>());
    let shared = from.iter().zip(&to).take_while(|(a, b)| a == b).count();
    for _ in shared..from.len() {
        git.run(&["stash", "drop", "-q"])?;
    }
    for (id, message) in to.iter().skip(shared).filter_map(|line| line.split_once(' ')) {
        git.run(&["update-ref", "--create-reflog", "-m", message, STASH, id])?;
    }
    Ok(())
}

/// Has git make the edited index at `next`, from the user's own. Says whether there was any edit.
fn build_index(tree: &WorkTree, git: &Git, due: &[GitEdit], next: &Path) -> Result<bool> {
    let (mut removals, mut entries, mut marked) =
        (Vec::new(), Vec::new(), Vec::<(&str, &RelPath, &str)>::new());
    for edit in due {
        let GitItem::Index(path) = &edit.item else { continue };
        let line = |start: String| {
            [start.as_bytes(), b"\t", path.as_path().as_os_str().as_bytes(), b"\0"].concat()
        };
        for it in index_file::lines(edit.from.as_deref()).take(1) {
            removals.extend(line(format!("0 {}", "0".repeat(it.id.len()))));
        }
        for it in index_file::lines(edit.to.as_deref()) {
            if !it.marks.contains(&INTENDED) {
                entries.extend(line(format!("{} {} {}", it.mode, it.id, it.stage)));
            }
            marked.extend(it.marks.iter().map(|mark| (*mark, path, it.mode)));
        }
    }
    if removals.is_empty() && entries.is_empty() && marked.is_empty() {
        return Ok(false);
    }
    plain::remove(next)?;
    plain::copy(Some(tree.own.join("index")), next)?;
    let git = git.clone().with_env("GIT_INDEX_FILE", next).with_env("GIT_LITERAL_PATHSPECS", "1");
    git.output(&["update-index", "-z", "--index-info"], &[removals, entries].concat())?;
    let with = |wanted: &'static str| marked.iter().filter(move |it| it.0 == wanted);
    let paths = |wanted| {
        crate::index::joined(&with(wanted).map(|it| it.1.as_path().to_owned()).collect::<Vec<_>>())
    };
    if with(INTENDED).next().is_some() {
        // Git wants to see each file, and the real ones land only afterwards.
        let files = tempfile::tempdir().map_err(Error::Scratch)?;
        for (_, path, mode) in with(INTENDED) {
            make_empty(&files.path().join(path), mode).map_err(Error::Scratch)?;
        }
        let git =
            git.clone().with_env("GIT_DIR", &tree.own).with_env("GIT_WORK_TREE", files.path());
        git.output(
            &["add", "-N", "-f", "--pathspec-from-file=-", "--pathspec-file-nul"],
            &paths(INTENDED),
        )?;
    }
    for (mark, option) in [(SKIPPED, "--skip-worktree"), (ASSUMED, "--assume-unchanged")] {
        if with(mark).next().is_some() {
            git.output(&["update-index", option, "-z", "--stdin"], &paths(mark))?;
        }
    }
    Ok(true)
}

fn make_empty(path: &Path, mode: &str) -> std::io::Result<()> {
    use std::os::unix::fs::OpenOptionsExt;
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    match mode {
        "120000" => std::os::unix::fs::symlink(".", path),
        _ => File::options()
            .write(true)
            .create_new(true)
            .mode(if mode == "100755" { 0o755 } else { 0o644 })
            .open(path)
            .map(drop),
    }
}
