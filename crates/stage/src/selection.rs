//! Choosing which of the staged changes land, and working out what stays.

use std::collections::{BTreeMap, BTreeSet};

use crate::aside::{Mode, Part, SavedFile, Split, Trust, Update};
use crate::cache_landing::CacheStep;
use crate::carry::Carried;
use crate::changes::read_exactly;
use crate::classify::Classifier;
use crate::conflicts::markers;
use crate::diff::apply_hunks;
use crate::dir::Type;
use crate::error::{At, Conflict, ConflictReason, Error, Result};
use crate::layers::{Found, Layers};
use crate::ledger::Ledger;
use crate::merge::MAX_TEXT;
use crate::moves::hidden_names;
use crate::node::{Edit, Node, Role};
use crate::path::RelPath;
use crate::reconcile::Reconciler;
use crate::stage::Stage;
use crate::survey::Survey;
use crate::times;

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

impl Selection {
    /// Whether it names `path`, a folder above it or something in it.
    pub(crate) fn reaches(&self, path: &RelPath) -> bool {
        let is_related = |other: &RelPath| path.starts_with(other) || other.starts_with(path);
        match self {
            Self::All => true,
            Self::Paths(paths) => paths.iter().any(is_related),
            Self::Hunks(picks) => picks.iter().any(|(other, _)| is_related(other)),
        }
    }
}

/// The selected changes, with their new contents saved.
#[derive(Debug, Default)]
pub(crate) struct Chosen {
    pub(crate) edits: Vec<Edit>,
    /// The files of which only the time lands.
    pub(crate) touched: Vec<RelPath>,
    pub(crate) carried: Vec<Carried>,
    pub(crate) caches: Vec<CacheStep>,
    pub(crate) aside: Update,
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
        mode: Mode,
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
        let mut split = Split::new(self, survey, ledger, mode)?;
        split.approve(|part| scope.roots.iter().any(|root| root.starts_with(part)), &paths);
        split.check_files()?;
        let is_behind =
            |(edit, part): (&Edit, &Option<RelPath>)| part.is_none() && !paths.contains(&edit.path);
        let whole =
            scope.partial.is_empty() && !survey.edits.iter().zip(&split.parts).any(is_behind);
        if whole {
            split.check_caches()?;
        }
        let aside = survey.edits.iter().zip(&split.parts).filter(|(_, part)| part.is_some());
        for (edit, _) in aside {
            paths.remove(&edit.path);
        }

        let landing = survey.edits.iter().filter(|edit| paths.contains(&edit.path));
        let (edits, mut conflicts) =
            self.save_all(ledger, landing.map(|it| (it, scope.partial.get(&it.path))))?;
        if !conflicts.is_empty() {
            let (root, blobs) = (self.project().dir()?, self.turn().blobs());
            if let Err(Error::Conflict(others)) = Reconciler::new(&root, &blobs).run(&edits) {
                conflicts.extend(others);
            }
            return Err(Error::Conflict(conflicts));
        }
        let is_withheld = matches!(mode, Mode::Withheld(_));
        let touched =
            survey.touched.iter().filter(|path| !is_withheld && (whole || paths.contains(*path)));
        let mut chosen = Chosen {
            edits,
            touched: touched.cloned().collect(),
            carried: self.carried(ledger, |folder| !is_withheld && paths.contains(folder))?,
            whole,
            ..Chosen::default()
        };
        if whole {
            chosen.edits.extend(split.moves_out_of_caches()?);
            chosen.aside = self.aside_update(survey, ledger, &split, mode)?;
            chosen.caches = split.caches;
            return Ok(chosen);
        }
        chosen.ledger = ledger.clone();
        for edit in chosen.edits.iter_mut().filter(|edit| scope.partial.contains_key(&edit.path)) {
            chosen.ledger.update(&edit.path, |entry| entry.base = edit.to.clone());
            edit.to_time = None;
        }
        let upper = Layers { lower: None, ..view };
        for path in paths.into_iter().filter(|path| !scope.partial.contains_key(path)) {
            chosen.ledger.forget(&path);
            if upper.at(&path)?.kind() != Some(Type::Folder) {
                chosen.unstaged.push(path);
            }
        }
        Ok(chosen)
    }

    /// What the turn could not see in the folders that it moved, for those that are `chosen`.
    pub(crate) fn carried(
        &self,
        ledger: &Ledger,
        chosen: impl Fn(&RelPath) -> bool,
    ) -> Result<Vec<Carried>> {
        let (view, root, mut carried) = (self.view()?, self.project().dir()?, Vec::new());
        for (to, entry) in ledger.entries().iter().filter(|(path, _)| chosen(path)) {
            if let Some(from) = &entry.moved_from
                && view.at(to)?.kind() == Some(Type::Folder)
            {
                let names = hidden_names(&root, from).into_iter();
                carried.extend(
                    names.map(|name| Carried { from: from.join(&name), to: to.join(&name) }),
                );
            }
        }
        Ok(carried)
    }

    /// Saves the contents of what `split` sets aside.
    fn aside_update(
        &self,
        survey: &Survey,
        ledger: &Ledger,
        split: &Split<'_>,
        mode: Mode,
    ) -> Result<Update> {
        let (view, blobs) = (self.view()?, self.turn().blobs());
        let save = |path: &RelPath| {
            let (node, modified) = match view.at(path)?.entry() {
                Some((dir, stat)) => {
                    (blobs.capture(dir, path.file_name(), stat).at(path)?, Some(stat.modified))
                }
                None => (Node::Absent, None),
            };
            let entry = ledger.get(path).cloned().ok_or(Error::Stale)?;
            Ok(SavedFile { path: path.clone(), entry, node, modified })
        };
        let mut members = BTreeMap::<&RelPath, Vec<&RelPath>>::new();
        for (edit, part) in survey.edits.iter().zip(&split.parts) {
            part.iter().for_each(|part| members.entry(part).or_default().push(&edit.path));
        }
        let mut update = Update::default();
        for (path, &reason) in &split.reasons {
            let mut files = members.remove(path).unwrap_or_default();
            // What was built is stale against these times, so they go wherever it goes.
            files.extend(survey.touched.iter().filter(|_| matches!(mode, Mode::Withheld(_))));
            files.sort();
            update.added.push(Part {
                path: path.clone(),
                shown: split.shown(path),
                reason,
                tainted: mode.trust() == Trust::Tainted,
                at: Default::default(),
                cache: survey.caches.iter().find(|it| it.path == *path).map(|it| it.removed),
                files: files.into_iter().map(save).collect::<Result<_>>()?,
            });
        }
        let inherited = ledger.inherited().iter().filter(|(_, from)| from.whole);
        update.replaced = inherited.map(|(path, from)| (from.turn.clone(), path.clone())).collect();
        if !survey.caches.is_empty() {
            let caches: Vec<_> = survey.caches.iter().map(|cache| &cache.path).collect();
            update.replaced.extend(self.project().outdated_caches(&caches)?);
        }
        Ok(update)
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
        let set = self.describe(survey, survey.edits.clone(), ledger)?;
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

    /// Saves what each edit will put in the project: the staged file, or the given part of it. Gives
    /// those that can land, and the conflicts of the others.
    pub(crate) fn save_all<'e>(
        &self,
        ledger: &Ledger,
        edits: impl Iterator<Item = (&'e Edit, Option<&'e Vec<u8>>)>,
    ) -> Result<(Vec<Edit>, Vec<Conflict>)> {
        let (view, root) = (self.view()?, self.project().dir()?);
        let has_markers = ledger.entries().values().any(|entry| entry.marked.is_some());
        let (mut classifier, mut cursor) = (Classifier::new(self.project()), view.cursor());
        let (mut saved, mut conflicts) = (Vec::new(), Vec::new());
        for (edit, part) in edits {
            let path = &edit.path;
            let to = match has_markers && self.keeps_markers(&view, ledger, edit, part)? {
                true => Err(Error::conflict(path, ConflictReason::Markers)),
                false => self.save(&view, ledger, edit, part),
            };
            let to = match to {
                Err(Error::Conflict(found)) => {
                    conflicts.extend(found);
                    continue;
                }
                to => to?,
            };
            let staged = cursor.at(path)?.entry().map(|(folder, stat)| (folder.clone(), *stat));
            let to_time = staged.as_ref().map(|(_, stat)| stat.modified);
            let role = match staged.or_else(|| root.find(path).ok()?) {
                Some((folder, stat))
                    if stat.kind != Type::Folder
                        && !ledger.get(path).is_some_and(|it| it.by_tool) =>
                {
                    times::role(&mut classifier, &folder, path, edit.local)
                }
                _ => Role::Input,
            };
            saved.push(Edit { to, role, to_time, ..edit.clone() });
        }
        Ok((saved, conflicts))
    }

    fn keeps_markers(
        &self,
        view: &Layers,
        ledger: &Ledger,
        edit: &Edit,
        part: Option<&Vec<u8>>,
    ) -> Result<bool> {
        let is_small = |node: &Node| matches!(node, Node::File { size, .. } if *size <= MAX_TEXT);
        if !is_small(&edit.to) {
            return Ok(false);
        }
        let new = part.cloned().map_or_else(|| read_exactly(view, &edit.path, &edit.to), Ok)?;
        let old =
            if is_small(&edit.from) { self.turn().blobs().read(&edit.from)? } else { Vec::new() };
        Ok(markers::remain(&old, &new, ledger.get(&edit.path).and_then(|entry| entry.marked)))
    }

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
        } else if edit.local {
            return Ok(edit.to.clone());
        }
        let Found::Staged(dir, stat) = view.at(path)? else { return Err(Error::Stale) };
        let saved = blobs.capture(&dir, path.file_name(), &stat).at(path)?;
        if saved.has_content_of(&edit.to) { Ok(edit.to.clone()) } else { Err(Error::Stale) }
    }
}
