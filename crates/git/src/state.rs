//! All of a repository that a turn can change: read from the real one or from a private folder, and
//! written out as a new git folder.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use escrow_stage::GitItem;

use crate::command::Git;
use crate::error::{Error, Result};
use crate::index_file::{self, Entry};
use crate::plain;
use crate::work_tree::WorkTree;

pub(crate) const SYMBOLIC: &str = "ref: ";
pub(crate) const STASH: &str = "refs/stash";
pub(crate) const SPARSE_PATTERNS: &str = "info/sparse-checkout";

/// The files and folders that say that an operation is under way, with its name.
pub(crate) const OPERATIONS: [(&str, &str); 7] = [
    ("rebase-merge", "rebase"),
    ("rebase-apply", "rebase or `git am`"),
    ("sequencer", "cherry-pick or revert"),
    ("MERGE_HEAD", "merge"),
    ("CHERRY_PICK_HEAD", "cherry-pick"),
    ("REVERT_HEAD", "revert"),
    ("BISECT_START", "bisect"),
];
/// The other files that belong to an operation.
const DETAILS: &str = "MERGE_MSG MERGE_MODE MERGE_AUTOSTASH SQUASH_MSG REBASE_HEAD AUTO_MERGE BISECT_LOG \
    BISECT_TERMS BISECT_NAMES BISECT_HEAD BISECT_EXPECTED_REV BISECT_ANCESTORS_OK BISECT_FIRST_PARENT";
/// The references that each working tree has for itself.
pub(crate) const OWN_REFS: [&str; 3] = ["refs/bisect/", "refs/rewritten/", "refs/worktree/"];

#[derive(Debug, Default)]
pub(crate) struct State {
    pub(crate) head: String,
    /// Each has an object id, or [`SYMBOLIC`] and a name. The stash is apart.
    pub(crate) refs: BTreeMap<String, String>,
    /// The stash's reflog.
    pub(crate) stash: String,
    pub(crate) index: Vec<u8>,
    /// Each byte of a file is one character here, so that any content survives as JSON.
    pub(crate) files: BTreeMap<String, String>,
    /// The bytes of an object id.
    pub(crate) hash: usize,
}

pub(crate) fn is_id(text: &str) -> bool {
    matches!(text.len(), 40 | 64) && text.bytes().all(|it| matches!(it, b'0'..=b'9' | b'a'..=b'f'))
}

/// The rules of git-check-ref-format(1).
pub(crate) fn is_ref_name(name: &str) -> bool {
    let is_part =
        |part: &str| !(part.is_empty() || part.starts_with('.') || part.ends_with(".lock"));
    name.starts_with("refs/")
        && name.split('/').all(is_part)
        && !(name.contains("..") || name.contains("@{") || name.ends_with('.'))
        && !name.bytes().any(|byte| byte.is_ascii_control() || b" ~^:?*[\\".contains(&byte))
}

fn is_value(text: &str) -> bool {
    text.strip_prefix(SYMBOLIC).map_or_else(|| is_id(text), is_ref_name)
}

pub(crate) fn file_bytes(value: &str) -> Vec<u8> {
    value.chars().map(|it| it as u8).collect()
}

impl State {
    /// Reads a folder that [`Self::write`] made, whatever commands have done to it since.
    pub(crate) fn of_private(folder: &Path, hash: usize) -> Result<Self> {
        let mut state = Self { hash, ..Self::default() };
        state.read_refs(folder, folder)?;
        state.read_files(folder)?;
        state.index = plain::read(folder, "index")?.unwrap_or_default();
        Ok(state)
    }

    pub(crate) fn of_real(tree: &WorkTree, git: &Git) -> Result<Self> {
        Ok(Self { index: whole_index(tree, git)?, ..Self::as_files(tree)?.completed(tree, git)? })
    }

    /// As much of the real repository as can be read without git, but for the index.
    pub(crate) fn as_files(tree: &WorkTree) -> Result<Self> {
        let mut state = Self::default();
        if has_plain_refs(tree) {
            state.read_refs(&tree.own, &tree.common)?;
        }
        state.read_files(&tree.own)?;
        Ok(state)
    }

    /// Has git read references that are stored in one of its rarer forms.
    pub(crate) fn completed(mut self, tree: &WorkTree, git: &Git) -> Result<Self> {
        self.hash = hash_bytes(git);
        if !has_plain_refs(tree) {
            self.ask_for_refs(git)?;
        }

        Ok(self)
    }

    fn read_refs(&mut self, own: &Path, common: &Path) -> Result<()> {
        let head = plain::read_text(own, "HEAD")?.filter(|head| is_value(head.trim()));
        self.head =
            head.ok_or_else(|| Error::Refused("git's HEAD is damaged".into()))?.trim().into();
        let is_own = |name: &String| OWN_REFS.iter().any(|it| name.starts_with(it));
        let mut loose = Vec::new();
        // Git packs a reference before it removes the loose one, so in this order none is missed.
        for (folder, wants_own) in
            [(common, false), (own, true)].into_iter().take(2 - usize::from(own == common))
        {
            let mut names = plain::files_below(folder, "refs")?;
            names.retain(|name| own == common || is_own(name) == wants_own);
            loose.extend(plain::small_texts(folder, names)?);
        }
        let packed = plain::read(common, "packed-refs")?.unwrap_or_default();
        let packed = packed.split(|byte| *byte == b'\n').filter_map(|line| {
            let (id, name) = str::from_utf8(line).ok()?.split_once(' ')?;
            Some((name.to_owned(), id.to_owned()))
        });
        self.refs =
            packed.chain(loose).filter(|(name, it)| is_ref_name(name) && is_value(it)).collect();
        if self.refs.remove(STASH).is_some() {
            self.stash = plain::read_text(common, "logs/refs/stash")?.unwrap_or_default();
        }
        Ok(())
    }

    fn ask_for_refs(&mut self, git: &Git) -> Result<()> {
        self.head = match git
            .run(&["symbolic-ref", "--no-recurse", "HEAD"])
            .or_else(|_| git.run(&["symbolic-ref", "HEAD"]))
        {
            Ok(name) => format!("{SYMBOLIC}{name}"),
            Err(_) => git.run(&["rev-parse", "--verify", "HEAD"])?,
        };
        let format =
            "--format=%(refname) %(if)%(symref)%(then)ref: %(symref)%(else)%(objectname)%(end)";
        let listed = git.run(&["for-each-ref", format])?;
        let pairs = listed.lines().filter_map(|line| line.split_once(' '));
        self.refs = pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
        if self.refs.remove(STASH).is_some() {
            let format =
                format!("--format={} %H %cn <%ce> %ct +0000%x09%gs", "00".repeat(self.hash));
            let log = git.run(&["log", "--walk-reflogs", &format, STASH, "--"])?;
            self.stash = log.lines().rev().flat_map(|line| [line, "\n"]).collect();
        }
        Ok(())
    }

    fn read_files(&mut self, own: &Path) -> Result<()> {
        let marks = OPERATIONS.iter().map(|(name, _)| *name);
        for name in marks.chain(DETAILS.split(' ')).chain([SPARSE_PATTERNS]) {
            for name in plain::files_below(own, name)?.into_iter().chain([name.to_owned()]) {
                let content = plain::read(own, &name)?;
                self.files
                    .extend(content.map(|it| (name, it.into_iter().map(char::from).collect())));
            }
        }
        Ok(())
    }

    /// Writes all but the index into an empty `folder`.
    pub(crate) fn write(&self, folder: &Path) -> Result<()> {
        fs::create_dir_all(folder.join("refs")).map_err(Error::Scratch)?;
        plain::write(folder, "HEAD", format!("{}\n", self.head))?;
        let mut packed = String::from("# pack-refs with: sorted \n");
        for (name, value) in &self.refs {
            // Build scripts watch the current branch's own file.
            let is_loose = !is_id(value)
                || self.branch() == Some(name)
                || OWN_REFS.iter().any(|it| name.starts_with(it));
            match is_loose {
                true => plain::write(folder, name, format!("{value}\n"))?,
                false => packed.extend([value, " ", name, "\n"]),
            }
        }
        plain::write(folder, "packed-refs", packed)?;
        if let Some((id, _)) = self.stash_entries().last() {
            plain::write(folder, STASH, format!("{id}\n"))?;
            plain::write(folder, "logs/refs/stash", &self.stash)?;
        }
        self.files
            .iter()
            .try_for_each(|(name, value)| plain::write(folder, name, file_bytes(value)))
    }

    /// The full name of the branch that is checked out.
    pub(crate) fn branch(&self) -> Option<&str> {
        self.head.strip_prefix(SYMBOLIC)
    }

    /// The commit that is checked out. A new repository has none.
    pub(crate) fn commit(&self) -> Option<&str> {
        let id = self.branch().map_or(Some(&self.head), |branch| self.refs.get(branch));
        id.map(String::as_str).filter(|id| is_id(id))
    }

    pub(crate) fn entries(&self) -> Result<Vec<Entry<'_>>> {
        index_file::parse(&self.index, self.hash)
    }

    /// The id and the message of each, oldest first.
    fn stash_entries(&self) -> impl Iterator<Item = (&str, &str)> {
        self.stash.lines().filter_map(|line| {
            let id = line.split(' ').nth(1).filter(|id| is_id(id))?;
            Some((id, line.split_once('\t').map_or("", |(_, message)| message)))
        })
    }

    /// The value of `item`, given this state's [`Self::entries`]. A setting has none here.
    pub(crate) fn value(&self, item: &GitItem, entries: &[Entry<'_>]) -> Option<String> {
        match item {
            GitItem::Head => Some(self.head.clone()),
            GitItem::Ref(name) => self.refs.get(name).cloned(),
            GitItem::Stash => {
                let line = |(id, message): (&str, &str)| {
                    let message: Vec<_> =
                        message.split(char::is_control).flat_map(str::split_whitespace).collect();
                    format!(
                        "{id} {}\n",
                        if message.is_empty() { "stash".into() } else { message.join(" ") }
                    )
                };
                Some(self.stash_entries().map(line).collect::<String>()).filter(|it| !it.is_empty())
            }
            GitItem::Index(path) => {
                index_file::value(index_file::at(entries, path.as_path().as_os_str().as_bytes()))
            }
            GitItem::File(name) => self.files.get(name).cloned(),
            GitItem::Setting(_) => None,
        }
    }
}

fn has_plain_refs(tree: &WorkTree) -> bool {
    !tree.common.join("reftable").exists() && plain::is_folder(&tree.common.join("refs"))
}

pub(crate) fn hash_bytes(git: &Git) -> usize {
    if git.setting("extensions.objectformat") == Some("sha256") { 32 } else { 20 }
}

/// The real index, with every entry in it. Git rewrites a copy of one that is split or sparse.
pub(crate) fn whole_index(tree: &WorkTree, git: &Git) -> Result<Vec<u8>> {
    let index = plain::read(&tree.own, "index")?.unwrap_or_default();
    if index_file::parse(&index, hash_bytes(git)).is_ok() {
        return Ok(index);
    }
    let scratch = tempfile::tempdir().map_err(Error::Scratch)?;
    plain::copy(Some(tree.own.join("index")), &scratch.path().join("index"))?;
    let git = git.clone().with_env("GIT_INDEX_FILE", scratch.path().join("index"));
    git.with_setting("index.sparse", "false").run(&[
        "update-index",
        "--no-split-index",
        "--force-write-index",
    ])?;
    Ok(plain::read(scratch.path(), "index")?.unwrap_or_default())
}
