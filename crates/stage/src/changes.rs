//! What a turn would change, or did: the thing that is reviewed and approved.

use std::collections::HashMap;
use std::sync::Arc;

use crate::aside::{Mode, SetAside, Trust};
use crate::bases::BaseIndex;
use crate::caches::Cache;
use crate::error::{At, Error, Result};
use crate::git_changes::GitChanges;
use crate::layers::Layers;
use crate::merge::MAX_TEXT;
use crate::node::{ChangeKind, Digest, Edit, Metadata, Node};
use crate::path::RelPath;
use crate::project::Project;
use crate::split::Split;
use crate::stage::Stage;
use crate::survey::Survey;
use crate::turn_dir::Turn;
use escrow_text::diff::Diff;

/// One changed file or symlink. A folder appears only if it is empty or its mode changed.
#[derive(Clone, Debug)]
pub struct Change {
    /// Where it is, or was if deleted.
    pub path: RelPath,
    /// What happened.
    pub kind: ChangeKind,
    /// Where a renamed file was.
    pub from: Option<RelPath>,
    /// What it was.
    pub before: Option<Metadata>,
    /// What it is now.
    pub after: Option<Metadata>,
    /// It is now a symlink that leads out of the project or into `.git`.
    pub leaves_project: bool,
    /// Git ignores it and no file tool wrote it, so a review lists it without its content.
    pub local: bool,
    pub(crate) old: Node,
    pub(crate) new: Node,
    source: Arc<ContentSource>,
}

/// Where contents are read from.
#[derive(Debug)]
struct ContentSource {
    project: Project,
    turn: Turn,
    /// The new versions are on the stage rather than in the history.
    staged: bool,
}

/// A turn's changes, sorted by path. Contents are read on demand.
#[derive(Clone, Debug)]
pub struct ChangeSet {
    changes: Vec<Change>,
    caches: Vec<Cache>,
    set_aside: Vec<SetAside>,
    changes_times: bool,
    git: GitChanges,
    digest: Digest,
}

impl Stage {
    /// All that this stage changes.
    pub fn changes(&self) -> Result<ChangeSet> {
        self.preview(Trust::Full)
    }

    /// What a landing with this `trust` would change, and what it would set aside for that reason.
    /// It may set aside more, by what the user's programs are doing at that moment.
    pub fn preview(&self, trust: Trust) -> Result<ChangeSet> {
        let mut state = self.idle()?;
        let survey = self.survey(&mut state)?;
        if trust == Trust::Full {
            return self.describe(&survey, survey.edits.clone(), &state.bases);
        }
        let split = Split::new(self, &survey, &state.bases, Mode::Turn(trust))?;
        let landing = survey.edits.iter().zip(&split.parts).filter(|(_, part)| part.is_none());
        let mut set =
            self.describe(&survey, landing.map(|it| it.0.clone()).collect(), &state.bases)?;
        set.caches.retain(|Cache { path, .. }| {
            split.is_carried(path) || split.caches.iter().any(|step| step.path == *path)
        });
        Ok(ChangeSet { set_aside: split.listed(), ..set })
    }

    pub(crate) fn describe(
        &self,
        survey: &Survey,
        mut edits: Vec<Edit>,
        bases: &BaseIndex,
    ) -> Result<ChangeSet> {
        let (project, view) = (self.project(), self.view()?);
        // With no base to show, show what the change would replace.
        for edit in edits.iter_mut().filter(|edit| edit.from == Node::Unknown) {
            edit.from = Node::at(&project.dir()?, &edit.path).at(&edit.path)?;
        }
        let source =
            ContentSource { project: project.clone(), turn: self.turn().clone(), staged: true };
        let mut changes = list(&edits, bases, source);
        for change in changes.iter_mut().filter(|change| matches!(change.new, Node::Link(_))) {
            change.leaves_project = leaves_project(project, &view, &change.path);
        }
        Ok(ChangeSet {
            changes,
            caches: survey.caches.clone(),
            set_aside: Vec::new(),
            changes_times: !survey.touched.is_empty(),
            git: survey.git.clone(),
            digest: survey.digest(),
        })
    }
}

fn leaves_project(project: &Project, view: &Layers, link: &RelPath) -> bool {
    project
        .resolve(view, link)
        .map_or_else(|it| matches!(it, Error::Outside(_)), |it| it.is_in_git())
}

fn list(edits: &[Edit], bases: &BaseIndex, source: ContentSource) -> Vec<Change> {
    let source = Arc::new(source);
    let mut changes = Vec::new();
    for (index, edit) in edits.iter().enumerate() {
        // A folder's coming or going goes without saying if something in it changes too.
        let implied = edits.get(index + 1).is_some_and(|next| next.path.starts_with(&edit.path))
            && edit.from.is_folder() != edit.to.is_folder();
        let [old, new] = [&edit.from, &edit.to]
            .map(|node| if implied && node.is_folder() { Node::Absent } else { node.clone() });
        let kind = match (old.exists(), new.exists()) {
            (false, false) => continue,
            (false, true) => ChangeKind::Added,
            (true, true) => ChangeKind::Modified,
            (true, false) => ChangeKind::Deleted,
        };
        let (path, before, after) = (edit.path.clone(), old.metadata(), new.metadata());
        let source = source.clone();
        changes.push(Change {
            path,
            kind,
            from: None,
            before,
            after,
            leaves_project: false,
            local: edit.local,
            old,
            new,
            source,
        });
    }
    pair_renames(changes, bases)
}

/// Joins an added file with the deleted one that was moved there, or that had the same content.
fn pair_renames(mut changes: Vec<Change>, bases: &BaseIndex) -> Vec<Change> {
    let mut deleted = HashMap::new();
    let mut by_content = HashMap::<_, Vec<_>>::new();
    for change in changes.iter().rev().filter(|change| change.kind == ChangeKind::Deleted) {
        if let Node::File { hash, size, .. } = change.old {
            deleted.insert(change.path.clone(), (change.old.clone(), change.local));
            by_content.entry(hash).or_default().extend((size > 0).then(|| change.path.clone()));
        }
    }
    // A build may hold a copy of a file that was moved among the sources, so sources come first.
    for (is_known, local) in [(true, false), (true, true), (false, false), (false, true)] {
        for change in
            changes.iter_mut().filter(|it| it.kind == ChangeKind::Added && it.local == local)
        {
            let Node::File { hash, .. } = change.new else { continue };
            let mut candidates = std::iter::from_fn(|| by_content.get_mut(&hash)?.pop());
            let origin = match is_known {
                true => bases
                    .get(&change.path)
                    .and_then(|it| deleted.remove_entry(it.moved_from.as_ref()?)),
                false => candidates.find_map(|path| deleted.remove_entry(&path)),
            };
            if let Some((from, (old, was_local))) = origin {
                change.local &= was_local;
                (change.kind, change.from) = (ChangeKind::Renamed, Some(from));
                (change.before, change.old) = (old.metadata(), old);
            }
        }
    }
    changes.retain(|it| {
        it.kind != ChangeKind::Deleted
            || !matches!(it.old, Node::File { .. })
            || deleted.contains_key(&it.path)
    });
    changes
}

impl ChangeSet {
    /// The change set of edits that have been made, sorted by path.
    pub(crate) fn of_history(
        project: &Project,
        turn: &Turn,
        edits: Vec<Edit>,
        bases: &BaseIndex,
    ) -> Self {
        let source = ContentSource { project: project.clone(), turn: turn.clone(), staged: false };
        let changes = list(&edits, bases, source);
        let digest = Survey { edits, ..Survey::default() }.digest();
        let (caches, set_aside, git) = Default::default();
        Self { changes, caches, set_aside, changes_times: false, git, digest }
    }

    /// Every change to a source or a local file.
    pub fn changes(&self) -> &[Change] {
        &self.changes
    }

    /// The changes that a review shows in full.
    pub fn source(&self) -> impl Iterator<Item = &Change> {
        self.changes.iter().filter(|change| !change.local)
    }

    /// The changes that a review only lists, deletions first.
    pub fn local(&self) -> Vec<&Change> {
        let mut local: Vec<_> = self.changes.iter().filter(|change| change.local).collect();
        local.sort_by_key(|change| change.kind != ChangeKind::Deleted);
        local
    }

    /// Has a review show in full each staged local file that is `wanted`.
    pub fn show_in_full(&mut self, wanted: impl Fn(&Change) -> bool) {
        for change in self.changes.iter_mut().filter(|it| it.local && it.source.staged) {
            change.local = !wanted(change);
        }
    }

    /// Leaves only the changes that are `wanted`.
    pub fn retain(&mut self, wanted: impl FnMut(&Change) -> bool) {
        self.changes.retain(wanted);
    }

    /// What the staged turn does to git.
    pub fn git(&self) -> &GitChanges {
        &self.git
    }

    /// The caches that the turn wrote to.
    pub fn caches(&self) -> &[Cache] {
        &self.caches
    }

    /// What a [`Stage::preview`] leaves out.
    pub fn set_aside(&self) -> &[SetAside] {
        &self.set_aside
    }

    /// Whether no source file, no local file and nothing in git changes.
    pub fn is_empty(&self) -> bool {
        self.changes.is_empty() && self.git.is_empty()
    }

    /// Whether a landing would do nothing at all: not even to a cache, or to a file's time.
    pub fn is_idle(&self) -> bool {
        self.is_empty()
            && self.caches.is_empty()
            && self.set_aside.is_empty()
            && !self.changes_times
    }

    /// Covers every path, mode and byte of the changes, and the names of the caches.
    pub fn digest(&self) -> Digest {
        self.digest
    }
}

impl Change {
    /// `path` as git names it: from the top of the repository, if it lies in that.
    pub(crate) fn as_git_names(&self, path: &RelPath) -> RelPath {
        let project = &self.source.project;
        let (top, full) = (project.absolute(&project.repository_top()), project.absolute(path));
        full.strip_prefix(top)
            .ok()
            .and_then(|it| RelPath::new(it).ok())
            .unwrap_or_else(|| path.clone())
    }

    /// The old content, or a symlink's old target, with secrets masked.
    pub fn before_content(&self) -> Result<Option<Vec<u8>>> {
        self.saved(self.from.as_ref().unwrap_or(&self.path), &self.old)
    }

    /// The new content, or a symlink's new target, with secrets masked.
    pub fn after_content(&self) -> Result<Option<Vec<u8>>> {
        match self.new {
            Node::File { .. } if self.source.staged => {
                let view = self.source.project.view(&self.source.turn)?;
                read_exactly(&view, &self.path, &self.new).map(Some)
            }
            _ => self.saved(&self.path, &self.new),
        }
    }

    fn saved(&self, path: &RelPath, node: &Node) -> Result<Option<Vec<u8>>> {
        let ContentSource { project, turn, .. } = &*self.source;
        let bytes = match node {
            Node::File { .. } if turn.blobs().has(node) => turn.blobs().read(node)?,
            Node::File { .. } => {
                read_exactly(&Layers { upper: None, ..project.view(turn)? }, path, node)?
            }
            Node::Link(target) => return Ok(Some(target.as_os_str().as_encoded_bytes().to_vec())),
            _ => return Ok(None),
        };
        project.mask(path, bytes).map(Some)
    }

    /// How its lines changed. A local file's are not compared.
    pub fn diff(&self) -> Result<Diff> {
        if self.local {
            return Ok(Diff::default());
        } else if [self.before, self.after].iter().flatten().any(|side| side.size > MAX_TEXT) {
            return Ok(Diff { binary: true, ..Diff::default() });
        }
        let (old, new) = (self.before_content()?, self.after_content()?);
        Ok(Diff::between(&old.unwrap_or_default(), &new.unwrap_or_default()))
    }
}

/// Reads the file at `path`, provided that it still is `expected`.
pub(crate) fn read_exactly(view: &Layers, path: &RelPath, expected: &Node) -> Result<Vec<u8>> {
    let found = view.at(path)?;
    let (Some((dir, stat)), Node::File { size, .. }) = (found.entry(), expected) else {
        return Err(Error::Stale);
    };
    let bytes = dir.read(path.file_name(), *size).at(path)?;
    if Node::file(&bytes, stat.mode).has_content_of(expected) {
        Ok(bytes)
    } else {
        Err(Error::Stale)
    }
}
