//! The `.gitignore` rules in force in one folder.

use std::sync::Arc;

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::dir::Dir;
use crate::layers::Layers;
use crate::path::RelPath;

const MAX_RULES_BYTES: u64 = 1 << 20;

/// Rule files from the outermost to the nearest, each with the folder it applies to.
#[derive(Clone, Debug, Default)]
pub(crate) struct Ignores(Vec<Arc<(RelPath, Gitignore)>>);

impl Ignores {
    /// The rules in force inside `folder`.
    pub(crate) fn inside(root: &Layers, folder: &RelPath) -> Self {
        let exclude = |root: &Dir| {
            let info = root.child(".git".as_ref()).ok()??.child("info".as_ref()).ok()??;
            info.read("exclude".as_ref(), MAX_RULES_BYTES).ok()
        };
        let (mut layers, mut path) = (root.clone(), RelPath::root());
        let mut rules = Self::default().with(&path, root.lower.as_ref().and_then(exclude));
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
        self.clone().with(folder, text)
    }

    /// Like git, skips a rule that it cannot understand.
    fn with(mut self, folder: &RelPath, bytes: Option<Vec<u8>>) -> Self {
        let Some(document) = bytes.as_deref().and_then(escrow_text::decode) else { return self };
        let mut builder = GitignoreBuilder::new(".");
        for line in document.text().lines().filter(|line| !line.starts_with('#')) {
            let _ = builder.add_line(None, line);
        }
        let rules = builder.build().ok().filter(|rules| !rules.is_empty());
        self.0.extend(rules.map(|rules| Arc::new((folder.clone(), rules))));
        self
    }

    fn verdict(&self, path: &RelPath, is_folder: bool) -> bool {
        let verdicts = self.0.iter().rev().filter_map(|level| {
            let below = path.as_path().strip_prefix(&level.0).ok()?;
            Some(level.1.matched(below, is_folder)).filter(|verdict| !verdict.is_none())
        });
        verdicts.map(|verdict| verdict.is_ignore()).next().unwrap_or(false)
    }

    pub(crate) fn ignores_file(&self, path: &RelPath) -> bool {
        self.verdict(path, false)
    }

    pub(crate) fn ignores_folder(&self, path: &RelPath) -> bool {
        self.verdict(path, true)
    }
}
