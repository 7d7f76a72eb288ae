//! Saving the contents that are about to land or to be set aside, and checking that they may.

use crate::secret_names::has_placeholder;
use escrow_text::secrets::contains_placeholder;
use std::collections::BTreeMap;

use crate::aside::{Mode, Trust};
use crate::aside_record::{Part, SavedFile, Update};
use crate::bases::BaseIndex;
use crate::changes::read_exactly;
use crate::classify::Classifier;
use crate::dir::Type;
use crate::error::{At, Conflict, ConflictReason, Error, Result};
use crate::layers::{Found, Layers};
use crate::merge::MAX_TEXT;
use crate::node::{Edit, Node, Role};
use crate::path::RelPath;
use crate::split::Split;
use crate::stage::Stage;
use crate::survey::Survey;
use crate::{markers, times};

impl Stage {
    /// Saves the contents of what `split` sets aside.
    pub(crate) fn aside_update(
        &self,
        survey: &Survey,
        bases: &BaseIndex,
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
            let entry = bases.get(path).cloned().ok_or(Error::Stale)?;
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
        let inherited = bases.inherited().iter().filter(|(_, from)| from.whole);
        update.replaced = inherited.map(|(path, from)| (from.turn.clone(), path.clone())).collect();
        if !survey.caches.is_empty() {
            let caches: Vec<_> = survey.caches.iter().map(|cache| &cache.path).collect();
            update.replaced.extend(self.project().outdated_caches(&caches)?);
        }
        Ok(update)
    }

    /// Saves what each edit will put in the project: the staged file, or the given part of it. Gives
    /// those that can land, and the conflicts of the others.
    pub(crate) fn save_all<'e>(
        &self,
        bases: &BaseIndex,
        edits: impl Iterator<Item = (&'e Edit, Option<&'e Vec<u8>>)>,
    ) -> Result<(Vec<Edit>, Vec<Conflict>)> {
        let (view, root) = (self.view()?, self.project().dir()?);
        let has_markers = bases.entries().values().any(|entry| entry.marked.is_some());
        let (mut classifier, mut cursor) = (Classifier::new(self.project()), view.cursor());
        let (mut saved, mut conflicts) = (Vec::new(), Vec::new());
        for (edit, part) in edits {
            let path = &edit.path;
            let to = match has_markers && self.keeps_markers(&view, bases, edit, part)? {
                true => Err(Error::conflict(path, ConflictReason::Markers)),
                false => self.save(&view, bases, edit, part),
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
                        && !bases.get(path).is_some_and(|it| it.by_tool) =>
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
        bases: &BaseIndex,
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
        Ok(markers::remain(&old, &new, bases.get(&edit.path).and_then(|entry| entry.marked)))
    }

    /// This is where placeholders become values, or stop the landing.
    fn save(
        &self,
        view: &Layers,
        bases: &BaseIndex,
        edit: &Edit,
        part: Option<&Vec<u8>>,
    ) -> Result<Node> {
        let (blobs, path) = (self.turn().blobs(), &edit.path);
        let stranded = || Error::conflict(path, ConflictReason::Placeholder);
        let has_masked = self.project().has_masked();
        if has_masked && self.strands_placeholder(view, bases, path)? {
            return Err(stranded());
        }
        let Node::File { mode, .. } = edit.to else { return Ok(edit.to.clone()) };
        let holds_placeholder = || {
            view.at(path).is_ok_and(|found| {
                found.entry().is_some_and(|(folder, _)| {
                    has_placeholder(folder, path.file_name()).unwrap_or(true)
                })
            })
        };
        if has_masked && part.map_or_else(holds_placeholder, |part| contains_placeholder(part)) {
            let masked = part.cloned().map_or_else(|| read_exactly(view, path, &edit.to), Ok)?;
            return match self.restore(view, bases, path, masked) {
                Err(Error::Secret { .. } | Error::Placeholder(_) | Error::Exposed(_)) => {
                    Err(stranded())
                }
                restored => blobs.put(&restored?, mode),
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
