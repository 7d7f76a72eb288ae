//! Choosing which of the staged changes land, and working out what stays.

use std::collections::{BTreeMap, BTreeSet};

use crate::changes::{Survey, read_exactly};
use crate::diff::apply_hunks;
use crate::dir::Type;
use crate::error::{At, ConflictReason, Error, Result};
use crate::layers::{Found, Layers};
use crate::ledger::Ledger;
use crate::node::{Edit, Node};
use crate::path::RelPath;
use crate::stage::Stage;

/// Which changes to land. The rest stay staged.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Selection {
    /// All of them.
    All,
    /// Those at or below these paths. Either path of a rename selects it.
    Paths(Vec<RelPath>),
    /// For each path, these hunks of its [`Diff`](crate::Diff), from zero. No hunks means the whole
    /// change. A change of mode or name lands with any hunk.
    Hunks(Vec<(RelPath, Vec<usize>)>),
}

/// The selected changes, with their new contents saved.
#[derive(Debug)]
pub(crate) struct Chosen {
    pub(crate) edits: Vec<Edit>,
    /// Nothing is left behind.
    pub(crate) whole: bool,
    /// The ledger once they have landed.
    pub(crate) ledger: Ledger,
    /// What then leaves the upper layer.
    pub(crate) unstaged: Vec<RelPath>,
}

/// Paths that land with all below them, and the content of those that land in part.
#[derive(Default)]
struct Scope {
    roots: BTreeSet<RelPath>,
    partial: BTreeMap<RelPath, Vec<u8>>,
}

impl Stage {
    pub(crate) fn choose(
        &self,
        survey: &Survey,
        ledger: &Ledger,
        selection: &Selection,
    ) -> Result<Chosen> {
        let scope = self.scope(survey, ledger, selection)?;
        let view = self.view()?;
        let mut paths: BTreeSet<_> =
            scope.roots.iter().flat_map(|root| ledger.below(root)).cloned().collect();
        // The new folders that hold them must come too.
        for folder in scope.roots.iter().flat_map(RelPath::ancestors) {
            if view.at(&folder)?.kind() == Some(Type::Folder) {
                paths.insert(folder);
            }
        }
        let mut chosen = Chosen {
            edits: Vec::new(),
            whole: scope.partial.is_empty(),
            ledger: ledger.clone(),
            unstaged: Vec::new(),
        };
        for edit in &survey.edits {
            if !paths.contains(&edit.path) {
                chosen.whole = false;
                continue;
            }
            let to = self.save(&view, ledger, edit, scope.partial.get(&edit.path))?;
            if scope.partial.contains_key(&edit.path) {
                chosen.ledger.set(&edit.path, to.clone().into());
            }
            chosen.edits.push(Edit { to, ..edit.clone() });
        }
        if !chosen.whole {
            let upper = Layers { lower: None, ..view };
            for path in paths.into_iter().filter(|path| !scope.partial.contains_key(path)) {
                chosen.ledger.forget(&path);
                if upper.at(&path)?.kind() != Some(Type::Folder) {
                    chosen.unstaged.push(path);
                }
            }
        }
        Ok(chosen)
    }

    fn scope(&self, survey: &Survey, ledger: &Ledger, selection: &Selection) -> Result<Scope> {
        let picks: Vec<(&RelPath, &[usize])> = match selection {
            Selection::All => {
                return Ok(Scope { roots: [RelPath::root()].into(), ..Scope::default() });
            }
            Selection::Paths(paths) => paths.iter().map(|path| (path, &[][..])).collect(),
            Selection::Hunks(picks) => {
                picks.iter().map(|(path, hunks)| (path, &hunks[..])).collect()
            }
        };
        let set = self.describe(survey, ledger)?;
        let mut scope = Scope::default();
        for (path, hunks) in picks {
            let not_staged = || Error::NotStaged(path.clone());
            let first = survey.edits.partition_point(|edit| edit.path < *path);
            survey
                .edits
                .get(first)
                .filter(|it| it.path.starts_with(path))
                .ok_or_else(not_staged)?;
            scope.roots.insert(path.clone());
            if hunks.is_empty() {
                continue;
            }
            let index =
                set.changes().binary_search_by(|it| it.path.cmp(path)).map_err(|_| not_staged())?;
            let change = &set.changes()[index];
            let old = change.before_content()?.unwrap_or_default();
            let new = change.after_content()?.unwrap_or_default();
            let picked = apply_hunks(&old, &new, hunks).ok_or_else(not_staged)?;
            if picked != new && matches!(change.new, Node::File { .. }) {
                scope.partial.insert(path.clone(), picked);
            }
        }
        let covered = |path: &RelPath| {
            scope.roots.contains(path) || path.ancestors().any(|it| scope.roots.contains(&it))
        };
        let renames = set.changes().iter().filter_map(|it| Some([it.from.as_ref()?, &it.path]));
        let both_ends: Vec<_> =
            renames.filter(|ends| ends.iter().any(|it| covered(it))).flatten().cloned().collect();
        scope.roots.extend(both_ends);
        Ok(scope)
    }

    /// Saves what `edit` will put in the project: the staged file, or `part` in its place.
    /// This is where placeholders become values, or stop the landing.
    fn save(
        &self,
        view: &Layers,
        ledger: &Ledger,
        edit: &Edit,
        part: Option<&Vec<u8>>,
    ) -> Result<Node> {
        let (blobs, path) = (self.turn().blobs(), &edit.path);
        let stranded = || Error::conflict(path, ConflictReason::Placeholder);
        if self.project().has_masked() && self.strands_placeholder(view, ledger, path)? {
            return Err(stranded());
        }
        let Node::File { mode, .. } = edit.to else { return Ok(edit.to.clone()) };
        if self.project().is_env_file(path) {
            let masked = part.cloned().map_or_else(|| read_exactly(view, path, &edit.to), Ok)?;
            return match self.unmask(ledger, path, &masked) {
                Err(Error::Secret { .. }) => Err(stranded()),
                unmasked => blobs.put(&unmasked?, mode),
            };
        } else if let Some(part) = part {
            return blobs.put(part, mode);
        }
        let Found::Staged(dir, stat) = view.at(path)? else { return Err(Error::Stale) };
        let saved = blobs.capture(&dir, path.file_name(), &stat).at(path)?;
        if saved == edit.to { Ok(saved) } else { Err(Error::Stale) }
    }
}
