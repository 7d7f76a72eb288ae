//! The checked account of what a turn did in one repository, which is what is reviewed and lands.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use escrow_sandbox::HostEnv;
use escrow_stage::{GitChanges, GitEdit, GitItem, NewCommit, NewVersion, Project, RelPath};
use escrow_text::secrets::{adds_placeholder, contains_placeholder};
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, SHA256, digest};

use crate::command::{Git, text};
use crate::compare::compare;
use crate::error::{Error, Result};
use crate::index_file::SUBMODULE;
use crate::layout::{CHANGES, Layout};
use crate::objects::{self, Object, named, one_a_line, with_objects};
use crate::work_tree::WorkTree;

/// A larger file is no text that a secret was masked in.
const MAX_SCANNED: u64 = 16 << 20;
/// About so many bytes of objects are in memory at once.
const SCANNED_TOGETHER: u64 = 64 << 20;

/// What the turn did in the repository of `layout`. It is worked out once after each command.
pub(crate) fn changes(project: &Project, env: &HostEnv, layout: &Layout) -> Result<GitChanges> {
    if let Some(known) = layout.load(CHANGES)? {
        return Ok(known);
    }
    let mut found = match check(project, env, layout) {
        Err(error @ (Error::Refused(_) | Error::Failed { .. })) => {
            let obstacles = vec![format!("the turn's git data cannot be used ({error})")];
            GitChanges { obstacles, ..GitChanges::default() }
        }
        found => found?,
    };
    if let Ok(tree) = WorkTree::at(project, &layout.place) {
        found.obstacles.iter_mut().for_each(|it| it.push_str(&tree.suffix()));
    }
    layout.save(CHANGES, &found)?;
    Ok(found)
}

fn check(project: &Project, env: &HostEnv, layout: &Layout) -> Result<GitChanges> {
    let mut found = compare(layout)?;
    if found.edits.is_empty() {
        return Ok(found);
    }
    let tree = WorkTree::at(project, &layout.place)?;
    let real = tree.git(env)?;
    let new = objects::check(layout, &tree, &real, &found.edits)?;
    if new.is_empty() {
        return Ok(found);
    }
    let git = with_objects(&real, &layout.checked());
    let commits: Vec<&str> =
        new.iter().rev().filter(|it| it.kind == "commit").map(|it| &*it.id).collect();
    let made = files_of(&git, &layout.place, &commits)?;
    found.commits = list(&git, &found.edits, &commits, &made, &layout.place)?;
    let mut versions: BTreeSet<NewVersion> =
        made.into_values().flatten().filter(|it| !it.blob.is_empty()).collect();
    let new_ids: HashSet<&str> = new.iter().map(|it| &*it.id).collect();
    for edit in &found.edits {
        let GitItem::Index(path) = &edit.item else { continue };
        let blobs =
            named(edit, edit.to.as_deref()).into_iter().filter(|(id, _)| new_ids.contains(id));
        versions.extend(blobs.map(|(id, _)| NewVersion {
            repository: layout.place.clone(),
            path: path.clone(),
            blob: id.into(),
        }));
    }
    if project.has_masked() {
        refuse_placeholders(&git, &new, &versions)?;
    }
    // A rebase makes the user's own versions again.
    if !commits.is_empty() {
        let replaced = replaced_commits(&git, &found.edits)?;
        let replaced = files_of(&git, &layout.place, &replaced.lines().collect::<Vec<_>>())?;
        for version in replaced.values().flatten() {
            versions.remove(version);
        }
    }
    found.versions = versions.into_iter().collect();
    Ok(found)
}

/// The commits that the edited branches had, and have no longer.
fn replaced_commits(git: &Git, edits: &[GitEdit]) -> Result<String> {
    let mut range = String::new();
    for edit in edits
        .iter()
        .filter(|it| matches!(&it.item, GitItem::Ref(name) if name.starts_with("refs/heads/")))
    {
        if let (Some(from), Some(to)) = (&edit.from, &edit.to) {
            range.extend([from, "\n^", to, "\n"]);
        }
    }
    Ok(text(&git.output(&["rev-list", "--max-count=1000", "--stdin"], range.as_bytes())?))
}

/// The files that each of `commits` changes. A merge changes those that differ from all its parents.
/// One that is deleted, or is a submodule, has no blob.
fn files_of(
    git: &Git,
    place: &RelPath,
    commits: &[&str],
) -> Result<HashMap<String, Vec<NewVersion>>> {
    let mut all = HashMap::<String, Vec<NewVersion>>::new();
    if commits.is_empty() {
        return Ok(all);
    }
    let arguments = [
        "diff-tree",
        "--stdin",
        "-r",
        "-z",
        "-c",
        "--root",
        "--raw",
        "--no-abbrev",
        "--no-renames",
    ];
    let listed = git.output(&arguments, &one_a_line(commits.iter().copied()))?;
    let (mut fields, mut commit) = (listed.split(|byte| *byte == 0), String::new());
    while let Some(field) = fields.next().map(text) {
        if !field.starts_with(':') {
            commit = field;
            continue;
        }
        // The modes, the ids and a status. The last mode and the last id are the commit's own.
        let words: Vec<&str> = field.split(' ').collect();
        let (mode, id) = (words.get((words.len() / 2).saturating_sub(1)), words.iter().nth_back(1));
        let blob = id.filter(|_| mode.is_some_and(|it| ![SUBMODULE, "000000"].contains(it)));
        let path = RelPath::new(OsStr::from_bytes(fields.next().unwrap_or_default()))?;
        let version = NewVersion {
            repository: place.clone(),
            path,
            blob: blob.map_or(String::new(), |it| (*it).into()),
        };
        all.entry(commit.clone()).or_default().push(version);
    }
    Ok(all)
}

/// The `commits`, oldest first, without those that only make up the stash.
fn list(
    git: &Git,
    edits: &[GitEdit],
    commits: &[&str],
    files: &HashMap<String, Vec<NewVersion>>,
    place: &RelPath,
) -> Result<Vec<NewCommit>> {
    let named = edits.iter().filter(|it| matches!(it.item, GitItem::Head | GitItem::Ref(_)));
    let tips: Vec<&str> =
        named.flat_map(|edit| objects::named(edit, edit.to.as_deref())).map(|it| it.0).collect();
    if commits.is_empty() || tips.is_empty() {
        return Ok(Vec::new());
    }
    let arguments =
        ["rev-list", "--topo-order", "--reverse", "--format=%H %s", "--stdin", "--not", "--all"];
    let (listed, new) =
        (text(&git.output(&arguments, &one_a_line(tips))?), HashSet::<&&str>::from_iter(commits));
    let lines =
        listed.lines().filter_map(|line| line.split_once(' ')).filter(|(id, _)| new.contains(id));
    let commit = |(id, subject): (&str, &str)| NewCommit {
        repository: place.clone(),
        id: id.to_owned(),
        subject: escrow_text::ellipsize(subject, 200).to_string(),
        files: files.get(id).into_iter().flatten().map(|it| it.path.clone()).collect(),
    };
    Ok(lines.map(commit).collect())
}

/// A placeholder becomes its value in the working tree, but nothing can turn it back inside an object.
fn refuse_placeholders(git: &Git, new: &[Object], versions: &BTreeSet<NewVersion>) -> Result<()> {
    let scanned: Vec<&Object> =
        new.iter().filter(|it| it.kind != "tree" && it.size <= MAX_SCANNED).collect();
    let mut bytes = 0;
    let together = scanned.chunk_by(|_, next| {
        bytes += next.size;
        bytes <= SCANNED_TOGETHER || std::mem::take(&mut bytes) == 0
    });
    for group in together {
        if !contains_placeholder(&git.output(
            &["cat-file", "--batch", "--buffer"],
            &one_a_line(group.iter().map(|it| &*it.id)),
        )?) {
            continue;
        }
        for object in group {
            let path = versions.iter().find(|it| it.blob == object.id).map(|it| &it.path);
            let old = path.and_then(|it| {
                git.output(&["cat-file", "blob", &format!("HEAD:{}", it.as_path().to_str()?)], &[])
                    .ok()
            });
            if adds_placeholder(
                &old.unwrap_or_default(),
                &git.output(&["cat-file", &object.kind, &object.id], &[])?,
            ) {
                let what = path.map_or(format!("a {}", object.kind), ToString::to_string);
                return Err(Error::Refused(format!(
                    "{what} went into git with a secret's placeholder"
                )));
            }
        }
    }
    Ok(())
}

/// The content of `version`, from the stage with this git `folder`.
pub fn content_of(
    project: &Project,
    env: &HostEnv,
    folder: &Path,
    version: &NewVersion,
) -> Result<Vec<u8>> {
    let git = WorkTree::at(project, &version.repository)?.git(env)?;
    with_objects(&git, &Layout::new(folder, &version.repository).checked())
        .output(&["cat-file", "blob", &version.blob], &[])
}

/// Whether `edit` gives the index `content`, or nothing if that is none.
pub fn stages(edit: &GitEdit, content: Option<&[u8]>) -> bool {
    match (crate::index_file::lines(edit.to.as_deref()).next(), content) {
        (Some(entry), Some(content)) => {
            let algorithm = if entry.id.len() == 64 { &SHA256 } else { &SHA1_FOR_LEGACY_USE_ONLY };
            let object = [format!("blob {}\0", content.len()).as_bytes(), content].concat();
            hex::encode(digest(algorithm, &object)) == entry.id
        }
        (entry, content) => entry.is_none() && content.is_none(),
    }
}
