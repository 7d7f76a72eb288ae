//! Works out what commands did in a private git folder, and which of that may land.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use escrow_stage::{GitChanges, GitEdit, GitItem, RelPath};

use crate::error::{Error, Result};
use crate::fill::hooks_digest;
use crate::index_file::{self, ASSUMED, Entry, SKIPPED, SUBMODULE};
use crate::layout::{FETCHED, HOOKS, Layout};
use crate::plain;
use crate::private_config::settings;
use crate::state::{OPERATIONS, OWN_REFS, SPARSE_PATTERNS, State, is_id, is_ref_name};

/// The references that a command may move. Others, such as `refs/replace`, change what git shows.
const LANDING_REFS: [&str; 3] = ["refs/heads/", "refs/tags/", "refs/notes/"];

/// What Escrow has fetched: the id of each reference, or nothing if the remote has lost it.
pub(crate) type Fetched = BTreeMap<String, Option<String>>;

struct Comparison<'a> {
    layout: &'a Layout,
    base: &'a State,
    now: &'a State,
    found: GitChanges,
}

/// The edits, without a look at any object.
pub(crate) fn compare(layout: &Layout) -> Result<GitChanges> {
    if layout.is_wiped() {
        return Ok(GitChanges::default());
    }
    let (base, now) = layout.states()?;
    let mut comparison =
        Comparison { layout, base: &base, now: &now, found: GitChanges::default() };
    let before = settings(&layout.base())?;
    comparison.refs()?;
    let is_sparse = before.get("core.sparsecheckout").is_some_and(|it| it == "true");
    comparison.index(is_sparse)?;
    let is_skipped = |entry: &Entry<'_>| {
        index_file::value(std::slice::from_ref(entry)).is_some_and(|it| it.contains(SKIPPED))
    };
    let has_patterns =
        !is_sparse && now.files.get(SPARSE_PATTERNS) != base.files.get(SPARSE_PATTERNS);
    comparison.files(is_sparse, has_patterns && now.entries()?.iter().any(is_skipped));
    comparison.head();
    if moves_submodule(&comparison.found.edits) {
        comparison
            .found
            .obstacles
            .push("the turn moved a submodule, which takes an unconfined command".into());
    }
    comparison.settings(&before, &settings(&layout.private())?);
    if plain::read_text(&layout.base(), HOOKS)? != Some(hooks_digest(&layout.private())?) {
        comparison.found.left_out.push("hooks".into());
    }
    Ok(comparison.found)
}

/// The submodule's own configuration names its place, and that cannot follow.
pub(crate) fn moves_submodule(edits: &[GitEdit]) -> bool {
    let ids = |side: fn(&GitEdit) -> (&Option<String>, &Option<String>)| {
        let sides = edits.iter().filter(|it| matches!(it.item, GitItem::Index(_))).map(side);
        let lines = sides
            .filter(|(_, other)| other.is_none())
            .flat_map(|(it, _)| index_file::lines(it.as_deref()));
        lines.filter(|it| it.mode == SUBMODULE).map(|it| it.id).collect::<BTreeSet<_>>()
    };
    !ids(|it| (&it.from, &it.to)).is_disjoint(&ids(|it| (&it.to, &it.from)))
}

fn differing<'a>(
    a: &'a BTreeMap<String, String>,
    b: &'a BTreeMap<String, String>,
) -> BTreeSet<&'a String> {
    if a == b {
        return BTreeSet::new();
    }
    a.keys().chain(b.keys()).filter(|key| a.get(*key) != b.get(*key)).collect()
}

/// The paths at which two indexes differ, each with both values. A mark that hides a file from
/// `git status` is kept only if `base` has it, or if it is how a `sparse` checkout leaves a file out.
pub(crate) fn index_edits(
    place: &RelPath,
    base: &State,
    now: &State,
    sparse: bool,
) -> Result<Vec<GitEdit>> {
    if base.index == now.index {
        return Ok(Vec::new());
    }
    let (before, after) = (base.entries()?, now.entries()?);
    let [mut before, mut after] =
        [&before, &after].map(|it| it.chunk_by(|a, b| a.path == b.path).peekable());
    let mut edits = Vec::new();
    while let Some(path) = before
        .peek()
        .into_iter()
        .chain(after.peek())
        .map(|it: &&[Entry<'_>]| &it[0])
        .map(|it| it.path.clone())
        .min()
    {
        let old = before.next_if(|it| it[0].path == path).unwrap_or_default();
        let new = after.next_if(|it| it[0].path == path).unwrap_or_default();
        if old.iter().map(Entry::meaning).eq(new.iter().map(Entry::meaning)) {
            continue;
        }
        let (from, mut to) = (index_file::value(old), index_file::value(new));
        for mark in [ASSUMED].into_iter().chain((!sparse).then_some(SKIPPED)) {
            if !from.as_ref().is_some_and(|from| from.contains(mark)) {
                to = to.map(|to| to.replace(&format!(" {mark}"), ""));
            }
        }
        let name = OsStr::from_bytes(&path);
        let parsed = RelPath::new(name)
            .ok()
            .filter(|it| it.as_path().as_os_str() == name && !it.is_in_git());
        let path =
            parsed.ok_or_else(|| Error::Refused(format!("git's index names the path {name:?}")))?;
        edits.extend((from != to).then(|| GitEdit {
            repository: place.clone(),
            item: GitItem::Index(path),
            from,
            to,
        }));
    }
    Ok(edits)
}

impl Comparison<'_> {
    fn add(&mut self, item: GitItem) {
        let (from, to) = (self.base.value(&item, &[]), self.now.value(&item, &[]));
        self.found.edits.push(GitEdit { repository: self.layout.place.clone(), item, from, to });
    }

    fn refs(&mut self) -> Result<()> {
        let fetched: Fetched = self.layout.load(FETCHED)?.unwrap_or_default();
        for name in differing(&self.base.refs, &self.now.refs) {
            let (from, to) = (self.base.refs.get(name), self.now.refs.get(name));
            let is_in = |spaces: &[&str]| spaces.iter().any(|it| name.starts_with(it));
            let may_land = is_in(&LANDING_REFS)
                || fetched.get(name).is_some_and(|it| it.as_ref() == to)
                || is_in(&OWN_REFS) && to.is_none();
            if may_land && from.into_iter().chain(to).all(|it| is_id(it)) {
                self.add(GitItem::Ref(name.clone()));
            } else if !is_in(&OWN_REFS) {
                self.found.left_out.push(name.clone());
            }
        }
        if self.base.value(&GitItem::Stash, &[]) != self.now.value(&GitItem::Stash, &[]) {
            self.add(GitItem::Stash);
        }
        Ok(())
    }

    fn index(&mut self, sparse: bool) -> Result<()> {
        self.found.edits.extend(index_edits(&self.layout.place, self.base, self.now, sparse)?);
        Ok(())
    }

    /// An operation's files can name programs to run, so only their removal lands.
    fn files(&mut self, is_sparse: bool, becomes_sparse: bool) {
        let mut unfinished = None;
        for name in differing(&self.base.files, &self.now.files) {
            if name == SPARSE_PATTERNS && !is_sparse {
                let why = "the turn began a sparse checkout, which would land as deletions";
                self.found.obstacles.extend(becomes_sparse.then(|| why.into()));
            } else if name == SPARSE_PATTERNS || !self.now.files.contains_key(name) {
                self.add(GitItem::File(name.clone()));
            }
        }
        for (mark, operation) in OPERATIONS {
            let of = |state: &'_ State| {
                let is_part = |name: &String| {
                    name.starts_with(mark) || operation == "bisect" && name == "BISECT_LOG"
                };
                state
                    .files
                    .iter()
                    .filter(|it| is_part(it.0))
                    .map(|(a, b)| (a.clone(), b.clone()))
                    .collect::<Vec<_>>()
            };
            let is_under_way = self.now.files.keys().any(|name| name.starts_with(mark));
            if is_under_way && of(self.base) != of(self.now) {
                unfinished.get_or_insert(format!("the turn ended in the middle of a {operation}"));
            }
        }
        let is_unmerged = |edit: &GitEdit| {
            matches!(edit.item, GitItem::Index(_))
                && index_file::lines(edit.to.as_deref()).any(|it| it.stage != "0")
        };
        let unmerged = self.found.edits.iter().any(is_unmerged);
        let unmerged = unmerged.then(|| "the turn left conflicts unresolved in git's index".into());
        self.found.obstacles.extend(unfinished.or(unmerged));
    }

    /// The files and the index are right only for one `HEAD`, so it is a condition even if it stays.
    fn head(&mut self) {
        let (base, now) = (self.base, self.now);
        let has_index_edits =
            self.found.edits.iter().any(|it| matches!(it.item, GitItem::Index(_)));
        if base.head == now.head && base.commit() == now.commit() && !has_index_edits {
            return;
        }
        if now.branch().is_some_and(|it| !it.starts_with("refs/heads/")) && base.head != now.head {
            self.found
                .obstacles
                .push("the turn pointed HEAD at something that is no branch".into());
        }
        self.add(GitItem::Head);
        for branch in
            [base.branch(), now.branch()].into_iter().flatten().filter(|_| base.head != now.head)
        {
            if base.refs.get(branch) == now.refs.get(branch) {
                self.add(GitItem::Ref(branch.to_owned()));
            }
        }
    }

    fn settings(&mut self, before: &BTreeMap<String, String>, after: &BTreeMap<String, String>) {
        for key in differing(before, after) {
            let (from, to) = (before.get(key).cloned(), after.get(key).cloned());
            let parts = key.strip_prefix("branch.").and_then(|rest| rest.rsplit_once('.'));
            let name = parts
                .filter(|(branch, _)| is_ref_name(&format!("refs/heads/{branch}")))
                .map(|it| it.1);
            // A remote may also be given as an address, to which the user's next push would go.
            let is_inert = match (name, to.as_deref()) {
                (Some("remote" | "pushremote" | "merge" | "rebase" | "description"), None) => true,
                (Some("remote" | "pushremote"), Some(it)) => {
                    it == "." || before.contains_key(&format!("remote.{it}.url"))
                }
                (Some("merge"), Some(it)) => is_ref_name(it),
                (Some("rebase"), Some(it)) => ["true", "false", "merges"].contains(&it),
                (Some("description"), Some(it)) => {
                    it.len() < 4096 && it.chars().all(|it| it == '\n' || !it.is_control())
                }
                _ => false,
            };
            if is_inert {
                let (repository, item) = (self.layout.place.clone(), GitItem::Setting(key.clone()));
                self.found.edits.push(GitEdit { repository, item, from, to });
            } else if to.is_none() && key.starts_with("submodule.") && key.ends_with(".url") {
                self.found
                    .obstacles
                    .push("the turn removed a submodule, which takes an unconfined command".into());
            } else if !["core.worktree", "lfs.repositoryformatversion"].contains(&key.as_str()) {
                self.found.left_out.push(key.clone());
            }
        }
    }
}
