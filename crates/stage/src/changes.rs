//! What a turn would change, or did: the thing that is reviewed and approved.

use std::collections::HashMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::build_output::BuildOutput;
use crate::diff::Diff;
use crate::dir::Type;
use crate::error::{At, Error, Result};
use crate::layers::{Found, Layers};
use crate::ledger::Ledger;
use crate::merge::MAX_TEXT;
use crate::node::{Digest, Edit, Metadata, Node};
use crate::path::RelPath;
use crate::project::{Project, Turn};
use crate::stage::Stage;

/// What happened to a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ChangeKind {
    /// It is new.
    Added,
    /// Its content, mode or kind changed.
    Modified,
    /// It is gone.
    Deleted,
    /// It came from another path, and may have been edited too.
    Renamed,
}

impl ChangeKind {
    /// The name used in JSON.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Added => "added",
            Self::Modified => "modified",
            Self::Deleted => "deleted",
            Self::Renamed => "renamed",
        }
    }
}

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
    pub(crate) old: Node,
    pub(crate) new: Node,
    source: Arc<Source>,
}

/// Where contents are read from.
#[derive(Debug)]
struct Source {
    project: Project,
    turn: Turn,
    /// The new versions are on the stage rather than in the history.
    staged: bool,
}

/// A turn's changes, sorted by path. Contents are read on demand.
#[derive(Clone, Debug)]
pub struct ChangeSet {
    changes: Vec<Change>,
    build_output: Vec<BuildOutput>,
    digest: Digest,
}

/// The differences between the ledger's bases and the view.
#[derive(Debug, Default)]
pub(crate) struct Survey {
    pub(crate) edits: Vec<Edit>,
    pub(crate) builds: Vec<BuildOutput>,
}

impl Survey {
    pub(crate) fn is_empty(&self) -> bool {
        self.edits.is_empty() && self.builds.is_empty()
    }

    pub(crate) fn digest(&self) -> Digest {
        let builds: Vec<_> = self.builds.iter().map(|it| (&it.path, it.removed)).collect();
        Digest::of(&serde_json::to_vec(&(&self.edits, builds)).unwrap_or_default())
    }
}

pub(crate) fn survey(project: &Project, turn: &Turn, ledger: &Ledger) -> Result<Survey> {
    let view = project.view(turn)?;
    let mut cursor = view.cursor();
    let mut survey = Survey::default();
    for (path, entry) in ledger.entries() {
        let to = match cursor.at(path)? {
            Found::Staged(dir, stat) => Node::of(&dir, path.file_name(), &stat).at(path)?,
            Found::Hidden => Node::Absent,
            Found::Project(..) | Found::Missing => continue,
        };
        let shown = match entry.base {
            Node::File { hash, mode, .. } if project.is_env_file(path) => {
                Node::file(&project.mask(path, turn.blobs().read(&hash)?)?, mode)
            }
            _ => entry.base.clone(),
        };
        if to != shown && to != Node::Unknown {
            survey.edits.push(Edit { path: path.clone(), from: entry.base.clone(), to });
        }
    }
    for path in ledger.builds().keys() {
        let removed = match cursor.at(path)? {
            Found::Staged(_, stat) if stat.kind == Type::Folder => false,
            Found::Hidden if project.dir()?.descend(path).at(path)?.is_some() => true,
            _ => continue,
        };
        survey.builds.push(BuildOutput { path: path.clone(), removed, upper: turn.upper() });
    }
    Ok(survey)
}

impl Stage {
    /// What landing this stage would change.
    pub fn changes(&self) -> Result<ChangeSet> {
        let state = self.idle()?;
        self.describe(&survey(self.project(), self.turn(), &state.ledger)?, &state.ledger)
    }

    pub(crate) fn describe(&self, survey: &Survey, ledger: &Ledger) -> Result<ChangeSet> {
        let (project, view) = (self.project(), self.view()?);
        let mut edits = survey.edits.clone();
        // With no base to show, show what the change would replace.
        for edit in edits.iter_mut().filter(|edit| edit.from == Node::Unknown) {
            edit.from = Node::at(&project.dir()?, &edit.path).at(&edit.path)?;
        }
        let source = Source { project: project.clone(), turn: self.turn().clone(), staged: true };
        let mut changes = list(&edits, ledger, source);
        for change in changes.iter_mut().filter(|change| matches!(change.new, Node::Link(_))) {
            change.leaves_project = leaves_project(project, &view, &change.path);
        }
        Ok(ChangeSet { changes, build_output: survey.builds.clone(), digest: survey.digest() })
    }
}

fn leaves_project(project: &Project, view: &Layers, link: &RelPath) -> bool {
    project
        .resolve(view, link)
        .map_or_else(|it| matches!(it, Error::Outside(_)), |it| it.is_in_git())
}

fn list(edits: &[Edit], ledger: &Ledger, source: Source) -> Vec<Change> {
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
            old,
            new,
            source,
        });
    }
    pair_renames(changes, ledger)
}

/// Joins an added file with the deleted one that a tool moved there, or that had the same content.
fn pair_renames(mut changes: Vec<Change>, ledger: &Ledger) -> Vec<Change> {
    let mut deleted = HashMap::new();
    let mut by_content = HashMap::<_, Vec<_>>::new();
    for change in changes.iter().rev().filter(|change| change.kind == ChangeKind::Deleted) {
        if let Node::File { hash, size, .. } = change.old {
            deleted.insert(change.path.clone(), change.old.clone());
            by_content.entry(hash).or_default().extend((size > 0).then(|| change.path.clone()));
        }
    }
    for by_tool in [true, false] {
        for change in changes.iter_mut().filter(|change| change.kind == ChangeKind::Added) {
            let Node::File { hash, .. } = change.new else { continue };
            let mut candidates = std::iter::from_fn(|| by_content.get_mut(&hash)?.pop());
            let origin = match by_tool {
                true => ledger
                    .get(&change.path)
                    .and_then(|it| deleted.remove_entry(it.moved_from.as_ref()?)),
                false => candidates.find_map(|path| deleted.remove_entry(&path)),
            };
            if let Some((from, old)) = origin {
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
        ledger: &Ledger,
    ) -> Self {
        let source = Source { project: project.clone(), turn: turn.clone(), staged: false };
        let changes = list(&edits, ledger, source);
        Self {
            changes,
            build_output: Vec::new(),
            digest: Survey { edits, builds: Vec::new() }.digest(),
        }
    }

    /// Every change outside build output.
    pub fn changes(&self) -> &[Change] {
        &self.changes
    }

    /// The folders of build output that the turn wrote to.
    pub fn build_output(&self) -> &[BuildOutput] {
        &self.build_output
    }

    /// Whether there is no change, build output aside.
    pub fn is_empty(&self) -> bool {
        self.changes.is_empty()
    }

    /// Covers every path, mode and byte of the changes, and the names of the build folders.
    pub fn digest(&self) -> Digest {
        self.digest
    }

    pub(crate) fn summary(&self) -> Vec<(RelPath, ChangeKind)> {
        self.changes.iter().map(|change| (change.path.clone(), change.kind)).collect()
    }
}

impl Change {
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
        let Source { project, turn, .. } = &*self.source;
        let bytes = match node {
            Node::File { hash, .. } if turn.blobs().has(node) => turn.blobs().read(hash)?,
            Node::File { .. } => {
                read_exactly(&Layers { upper: None, ..project.view(turn)? }, path, node)?
            }
            Node::Link(target) => return Ok(Some(target.as_os_str().as_encoded_bytes().to_vec())),
            _ => return Ok(None),
        };
        project.mask(path, bytes).map(Some)
    }

    /// How its lines changed.
    pub fn diff(&self) -> Result<Diff> {
        if [self.before, self.after].iter().flatten().any(|side| side.size > MAX_TEXT) {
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
    if Node::file(&bytes, stat.mode) == *expected { Ok(bytes) } else { Err(Error::Stale) }
}
