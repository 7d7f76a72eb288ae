//! Judges a change set for protected paths, however the changes were made.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use escrow_stage::{Change, ChangeSet, Kind, Metadata, RelPath};

use super::OpenTurn;
use crate::policy::protected::{changes_install, may_run_at_install};
use crate::policy::{Effect, is_protected};

impl OpenTurn {
    /// The effect that a person must approve before `changes` land, if there is one.
    pub(super) fn protected_change(
        &self,
        changes: &ChangeSet,
    ) -> escrow_stage::Result<Option<Effect>> {
        let (mut paths, mut patch) = (Vec::new(), Vec::new());
        let changed =
            changes.changes().iter().flat_map(|it| std::iter::once(&it.path).chain(&it.from));
        let indirect = self.indirect_targets(changed);
        let tainted = self.is_tainted();
        for change in changes.changes() {
            let protected = std::iter::once(&change.path)
                .chain(&change.from)
                .any(|path| self.protects(path, &indirect));
            if protected
                || change.leaves_project
                || gains_rights(change)
                || (tainted && runs_at_install(change)?)
            {
                paths.push(change.path.to_string());
                change.write_patch(&mut patch)?;
            }
        }
        Ok((!paths.is_empty()).then(|| Effect::ProtectedChange {
            paths,
            patch: String::from_utf8_lossy(&patch).into_owned(),
        }))
    }

    /// Whether a change to `path` would need a person's approval.
    pub(crate) fn is_protected_place(&self, path: &RelPath) -> bool {
        self.protects(path, &self.indirect_targets([path].into_iter()))
    }

    fn protects(&self, path: &RelPath, indirect: &[PathBuf]) -> bool {
        is_protected(&path.to_string())
            || self.project.files().is_env_file(path)
            || indirect.iter().any(|target| path.as_path().starts_with(target))
            || self.is_in_bare_repository(path)
    }

    /// Ordinary-looking places that git's `core.hooksPath`, or a link with a protected name, leads to.
    /// Links are looked for only in the folders above `paths`, so that no landing walks the project.
    fn indirect_targets<'a>(&self, paths: impl Iterator<Item = &'a RelPath>) -> Vec<PathBuf> {
        let root = self.project.root();
        let entries = |folder: PathBuf| std::fs::read_dir(folder).into_iter().flatten().flatten();
        let repository = self.project.repository();
        let folders: BTreeSet<&Path> =
            paths.flat_map(|path| path.as_path().ancestors().skip(1)).collect();
        let named = folders
            .into_iter()
            .flat_map(|folder| entries(root.join(folder)))
            .filter(|entry| is_protected(&entry.file_name().to_string_lossy()));
        let hooks = entries(repository.common.join("hooks"));
        let links = named
            .chain(hooks)
            .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink()))
            .map(|entry| entry.path());
        let targets = links
            .chain([repository.common.join("hooks")])
            .filter_map(|link| link.canonicalize().ok());
        let configured = repository.configured_paths().into_iter();
        let inside = targets
            .chain(configured)
            .filter_map(|target| Some(target.strip_prefix(root).ok()?.to_owned()));
        inside.filter(|target| target != Path::new("")).collect()
    }

    /// Git takes any folder with a `HEAD` and objects for a repository, and runs what its configuration says.
    fn is_in_bare_repository(&self, path: &RelPath) -> bool {
        let path = path.as_path();
        let folder = match path.file_name().and_then(|name| name.to_str()) {
            Some("HEAD" | "config" | "config.worktree" | "commondir") => path.parent(),
            _ => path.ancestors().find(|folder| folder.ends_with("hooks")).and_then(Path::parent),
        };
        let kind = |folder: &Path, name: &str| {
            Some(self.stage.metadata(&self.project.path(folder.join(name)).ok()?).ok()??.kind)
        };
        folder.is_some_and(|folder| kind(folder, "HEAD").is_some_and(|kind| kind != Kind::Folder))
    }
}

/// Whether the file will run with its owner's rights, or newly with its group's.
fn gains_rights(change: &Change) -> bool {
    const SET_USER: u32 = 0o4000;
    const SET_GROUP: u32 = 0o2000;
    let mode =
        |side: Option<Metadata>| side.filter(|it| it.kind == Kind::File).map_or(0, |it| it.mode);
    let (before, after) = (mode(change.before), mode(change.after));
    after & SET_USER != 0 || after & !before & SET_GROUP != 0
}

fn runs_at_install(change: &Change) -> escrow_stage::Result<bool> {
    let name = change.path.as_path().file_name().and_then(|name| name.to_str()).unwrap_or_default();
    if !may_run_at_install(name) {
        return Ok(false);
    }
    let text = |bytes: Vec<u8>| {
        escrow_text::decode(&bytes)
            .map_or_else(|| "\0".to_owned(), |document| document.text().to_owned())
    };
    // What a file held under another name never ran.
    let before = if change.from.is_some() { None } else { change.before_content()?.map(text) };
    Ok(changes_install(name, before.as_deref(), change.after_content()?.map(text).as_deref()))
}
