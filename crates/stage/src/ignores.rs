//! The `.gitignore` rules in force in one folder.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::dir::Dir;
use crate::extent::absolute;
use crate::layers::Layers;
use crate::path::RelPath;
use crate::repository::Repository;

const MAX_RULES_BYTES: u64 = 1 << 20;

/// Rule files from the outermost to the nearest.
#[derive(Clone, Debug)]
pub(crate) struct Ignores {
    /// The project's root.
    root: Arc<Path>,
    levels: Vec<Arc<Level>>,
}

#[derive(Debug)]
struct Level {
    /// The folder in which the rules apply.
    folder: PathBuf,
    rules: Gitignore,
}

impl Ignores {
    /// No rules, for the project at `root`.
    pub(crate) fn none(root: &Path) -> Self {
        Self { root: root.into(), levels: Vec::new() }
    }

    /// The rules of `repository` that come from outside `folder`, which lies in its working tree.
    pub(crate) fn above(root: &Path, repository: &Repository, folder: &Path) -> Self {
        let general = repository.rule_files().into_iter().map(|file| (file, &*repository.top));
        let parents = folder.ancestors().skip(1).take_while(|it| it.starts_with(&repository.top));
        let parents = parents.map(|it| (it.join(".gitignore"), it)).collect::<Vec<_>>();
        general.chain(parents.into_iter().rev()).fold(Self::none(root), |rules, (file, folder)| {
            let text = std::fs::canonicalize(file).ok().and_then(|file| {
                Dir::open(file.parent()?).ok()?.read(file.file_name()?, MAX_RULES_BYTES).ok()
            });
            rules.with(folder.to_owned(), text)
        })
    }

    /// These rules and those of `folder`, which lies directly below.
    pub(crate) fn entering(&self, layers: &Layers, folder: &RelPath) -> Self {
        let name = ".gitignore".as_ref();
        let found = layers.find(name).ok();
        let text = found.and_then(|found| found.entry()?.0.read(name, MAX_RULES_BYTES).ok());
        self.clone().with(absolute(&self.root, folder), text)
    }

    /// Like git, skips a rule that it cannot understand.
    fn with(mut self, folder: PathBuf, bytes: Option<Vec<u8>>) -> Self {
        let Some(document) = bytes.as_deref().and_then(escrow_text::decode) else { return self };
        let mut builder = GitignoreBuilder::new(".");
        for line in document.text().lines().filter(|line| !line.starts_with('#')) {
            let _ = builder.add_line(None, line);
        }
        let rules = builder.build().ok().filter(|rules| !rules.is_empty());
        self.levels.extend(rules.map(|rules| Arc::new(Level { folder, rules })));
        self
    }

    fn verdict(&self, path: &RelPath, is_folder: bool) -> bool {
        let path = absolute(&self.root, path);
        let verdicts = self.levels.iter().rev().filter_map(|level| {
            let below = path.strip_prefix(&level.folder).ok()?;
            Some(level.rules.matched(below, is_folder)).filter(|verdict| !verdict.is_none())
        });
        verdicts.map(|verdict| verdict.is_ignore()).next().unwrap_or(false)
    }

    /// Whether these rules, which come from above `folder`, ignore it or a folder on the way to it.
    pub(crate) fn ignores_all_of(&self, folder: &Path) -> bool {
        let verdict = self.levels.iter().rev().find_map(|level| {
            let below =
                folder.strip_prefix(&level.folder).ok().filter(|it| *it != Path::new(""))?;
            let verdict = level.rules.matched_path_or_any_parents(below, true);
            (!verdict.is_none()).then(|| verdict.is_ignore())
        });
        verdict.unwrap_or(false)
    }

    pub(crate) fn ignores_file(&self, path: &RelPath) -> bool {
        self.verdict(path, false)
    }

    pub(crate) fn ignores_folder(&self, path: &RelPath) -> bool {
        self.verdict(path, true)
    }
}
