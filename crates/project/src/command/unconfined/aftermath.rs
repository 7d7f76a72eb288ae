//! Says what differs between the snapshots around an unconfined command.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use escrow_text::{count, visible_line};

use super::snapshot::{GitState, Snapshot};
use crate::steering::name_from_root;

/// What changed while a command ran. Each entry is one line.
pub(super) struct Aftermath {
    /// The files of an ignored folder share a line.
    files: Vec<String>,
    file_count: usize,
    references: Vec<String>,
    has_changed_index: bool,
    gaps: BTreeSet<String>,
}

impl Aftermath {
    pub(super) fn between(before: &Snapshot, after: &Snapshot, root: &Path) -> Self {
        let name = |path: &Path| visible_line(&name_from_root(root, path)).into_owned();
        let (mut files, mut ignored, mut file_count) = (Vec::new(), BTreeMap::new(), 0);
        for path in before.files.keys().chain(after.files.keys()).collect::<BTreeSet<_>>() {
            let kind = match (before.files.get(path), after.files.get(path)) {
                (None, _) => "added",
                (_, None) => "deleted",
                (Some(old), Some(new)) if old.differs_from(new) => "modified",
                _ => continue,
            };
            file_count += 1;
            match after.ignored_as(path).or_else(|| before.ignored_as(path)) {
                Some(folder) if folder != path => *ignored.entry(folder).or_insert(0) += 1,
                Some(_) => files.push(format!("{kind} {} (ignored by git)", name(path))),
                None => files.push(format!("{kind} {}", name(path))),
            }
        }
        files.extend(ignored.into_iter().map(|(folder, number)| {
            format!("changed {} in {}/ (ignored by git)", count(number, "file"), name(folder))
        }));
        let none = GitState::default();
        let is_known = |it: &Snapshot| it.git.is_some() || it.gaps.is_empty();
        let [old, new] = [before, after].map(|it| {
            it.git.as_ref().filter(|_| is_known(before) && is_known(after)).unwrap_or(&none)
        });
        Self {
            files,
            file_count,
            references: moved_references(old, new),
            has_changed_index: old.index != new.index,
            gaps: before.gaps.iter().chain(&after.gaps).cloned().collect(),
        }
    }

    /// For when there are no snapshots to compare.
    pub(super) fn unknown(why: String) -> Self {
        let (files, references, gaps) = (Vec::new(), Vec::new(), BTreeSet::from([why]));
        Self { files, file_count: 0, references, has_changed_index: false, gaps }
    }

    /// A few words, such as "2 files and 1 git reference", unless nothing was seen to change.
    pub(super) fn summary(&self) -> Option<String> {
        let counted = |number, what| (number > 0).then(|| count(number, what));
        let parts = [
            counted(self.file_count, "file"),
            counted(self.references.len(), "git reference"),
            self.has_changed_index.then(|| "git's index".to_owned()),
        ];
        let parts: Vec<String> = parts.into_iter().flatten().collect();
        match parts.split_last()? {
            (only, []) => Some(only.clone()),
            (last, others) => Some(format!("{} and {last}", others.join(", "))),
        }
    }

    /// Whether everything was looked at, and nothing differs.
    pub(super) fn is_surely_nothing(&self) -> bool {
        self.summary().is_none() && self.gaps.is_empty()
    }

    /// Lists at most `limit` files, and as many references.
    pub(super) fn describe(&self, limit: usize) -> String {
        let mut lines = vec![match self.summary() {
            Some(summary) => format!(
                "While the unconfined command ran, {summary} changed. Undo does not take that back."
            ),
            None if self.gaps.is_empty() => {
                "The unconfined command changed no file of the project and no git reference.".into()
            }
            None => "The unconfined command may have changed the project.".into(),
        }];
        for list in [&self.files, &self.references] {
            lines.extend(list.iter().take(limit).map(|line| format!("  {line}")));
            lines
                .extend((list.len() > limit).then(|| format!("  and {} more", list.len() - limit)));
        }
        lines.extend(self.gaps.iter().map(|gap| format!("Not compared: {}.", visible_line(gap))));
        lines.join("\n")
    }
}

fn moved_references(old: &GitState, new: &GitState) -> Vec<String> {
    let short = |value: &String| match value.starts_with("refs/") {
        true => value.clone(),
        false => escrow_text::truncate(value, 12).to_owned(),
    };
    let describe = |name: &String| {
        let line = match (old.references.get(name), new.references.get(name)) {
            (None, Some(to)) => format!("created {name} at {}", short(to)),
            (Some(from), None) => format!("deleted {name}, which was at {}", short(from)),
            (Some(from), Some(to)) if from != to => {
                format!("moved {name} from {} to {}", short(from), short(to))
            }
            _ => return None,
        };
        Some(visible_line(&line).into_owned())
    };
    let names: BTreeSet<_> = old.references.keys().chain(new.references.keys()).collect();
    names.into_iter().filter_map(describe).collect()
}
