//! The `.gitignore` rules in force in one folder.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::dir::Dir;
use crate::layers::Layers;
use crate::path::RelPath;

const MAX_RULES_BYTES: u64 = 1 << 20;

/// Rule files from the outermost to the nearest.
#[derive(Clone, Debug, Default)]
pub(crate) struct Ignores(Vec<Arc<Level>>);

#[derive(Debug)]
struct Level {
    /// The folder of the project in which the rules apply.
    folder: RelPath,
    /// For rules from above the project, the way from their folder down to it.
    prefix: PathBuf,
    rules: Gitignore,
}

impl Ignores {
    /// The rules in force inside `folder`.
    pub(crate) fn inside(root: &Layers, folder: &RelPath) -> Self {
        let exclude = |root: &Dir| {
            let info = root.child(".git".as_ref()).ok()??.child("info".as_ref()).ok()??;
            info.read("exclude".as_ref(), MAX_RULES_BYTES).ok()
        };
        let (mut layers, mut path) = (root.clone(), RelPath::root());
        let mut rules =
            Self::default().with(&path, PathBuf::new(), root.lower.as_ref().and_then(exclude));
        rules = rules.entering(&layers, &path);
        for name in folder.names() {
            layers = layers.child(name).unwrap_or_default();
            path = path.join(name);
            rules = rules.entering(&layers, &path);
        }
        rules
    }

    /// These rules and those of `folder`, which lies directly below.
    pub(crate) fn entering(&self, layers: &Layers, folder: &RelPath) -> Self {
        let name = ".gitignore".as_ref();
        let found = layers.find(name).ok();
        let text = found.and_then(|found| found.entry()?.0.read(name, MAX_RULES_BYTES).ok());
        self.clone().with(folder, PathBuf::new(), text)
    }

    /// These rules and those in `file`, which may lie outside the project.
    pub(crate) fn with_file(self, file: &Path, folder: &RelPath, prefix: PathBuf) -> Self {
        let text = std::fs::canonicalize(file).ok().and_then(|file| {
            Dir::open(file.parent()?).ok()?.read(file.file_name()?, MAX_RULES_BYTES).ok()
        });
        self.with(folder, prefix, text)
    }

    /// Like git, skips a rule that it cannot understand.
    fn with(mut self, folder: &RelPath, prefix: PathBuf, bytes: Option<Vec<u8>>) -> Self {
        let Some(document) = bytes.as_deref().and_then(escrow_text::decode) else { return self };
        let mut builder = GitignoreBuilder::new(".");
        for line in document.text().lines().filter(|line| !line.starts_with('#')) {
            let _ = builder.add_line(None, line);
        }
        let rules = builder.build().ok().filter(|rules| !rules.is_empty());
        self.0.extend(rules.map(|rules| Arc::new(Level { folder: folder.clone(), prefix, rules })));
        self
    }

    fn verdict(&self, path: &RelPath, is_folder: bool) -> bool {
        let verdicts = self.0.iter().rev().filter_map(|level| {
            let below = path.as_path().strip_prefix(&level.folder).ok()?;
            let verdict = match level.prefix.as_os_str().is_empty() {
                true => level.rules.matched(below, is_folder),
                false => level.rules.matched(level.prefix.join(below), is_folder),
            };
            Some(verdict).filter(|verdict| !verdict.is_none())
        });
        verdicts.map(|verdict| verdict.is_ignore()).next().unwrap_or(false)
    }

    /// Whether rules from above the project ignore it, or a folder on the way to it.
    pub(crate) fn ignores_root(&self) -> bool {
        let mut verdicts = self.0.iter().rev().filter(|it| !it.prefix.as_os_str().is_empty());
        let verdict = verdicts.find_map(|level| {
            let verdict = level.rules.matched_path_or_any_parents(&level.prefix, true);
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
