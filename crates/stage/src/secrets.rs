//! Turns the placeholders on a stage back into values.
//!
//! A placeholder becomes its value in the file that it came from, also after a move, and nowhere else. Anywhere
//! else it stops the landing.

use escrow_text::secrets::{
    self, Known, Secret, SecretFile, adds_placeholder, contains_placeholder,
};

use crate::bases::BaseIndex;
use crate::dir::{Type, read_whole};
use crate::error::{At, Error, Result};
use crate::layers::{Found, Layers};
use crate::merge::MAX_TEXT;
use crate::node::Node;
use crate::path::RelPath;
use crate::secret_names::{has_placeholder, may_hold_secrets};
use crate::stage::Stage;

/// What the placeholders of a file may stand for, given the files that it may have come from.
#[derive(Default)]
struct Candidates {
    secrets: Vec<Secret>,
    /// Those that commands could not read before the turn, and must not be able to read after it.
    masked: Vec<Secret>,
    /// The content of those files, whose own text may look like a placeholder.
    originals: Vec<Vec<u8>>,
}

impl Stage {
    /// Returns the secrets in the project's files, for a redactor. It walks nothing: it reads the files at the
    /// root, those that the turn has used, and those that the last search found at any depth.
    pub fn secret_values(&self) -> Vec<Known> {
        let mut files = self.project().known_secret_files();
        let state = self.state();
        let used = state.reads.paths().chain(state.bases.entries().keys());
        files.extend(
            used.filter(|path| may_hold_secrets(&path.parent(), path.file_name())).cloned(),
        );
        drop(state);
        files.sort();
        files.dedup();
        self.project().values(&files)
    }

    /// Returns a file as it would land, with its real values. This is for a program that the user has granted
    /// them to. It must never reach a model or a log.
    pub fn reveal(&self, path: &RelPath) -> Result<Vec<u8>> {
        let (state, view) = (self.state(), self.view()?);
        let path = self.project().resolve(&view, path)?;
        match view.at(&path)? {
            Found::Project(folder, _) => read_whole(&folder, &path, MAX_TEXT),
            Found::Staged(folder, _) => {
                self.restore(&view, &state.bases, &path, read_whole(&folder, &path, MAX_TEXT)?)
            }
            Found::Hidden | Found::Missing => Err(Error::NotFound(path)),
        }
    }

    /// Fails if the staged `path` has a placeholder that could not become its value, as things stand.
    pub fn check_placeholders(&self, path: &RelPath) -> Result<()> {
        let (state, view) = (self.state(), self.view()?);
        self.check_staged(&view, &state.bases, &self.project().resolve(&view, path)?)
    }

    /// Whether [`Self::check_placeholders`] would fail because of a placeholder.
    pub(crate) fn strands_placeholder(
        &self,
        view: &Layers,
        bases: &BaseIndex,
        path: &RelPath,
    ) -> Result<bool> {
        match self.check_staged(view, bases, path) {
            Err(Error::Placeholder(_) | Error::Secret { .. } | Error::Exposed(_)) => Ok(true),
            checked => checked.map(|()| false),
        }
    }

    fn check_staged(&self, view: &Layers, bases: &BaseIndex, path: &RelPath) -> Result<()> {
        let (Found::Staged(folder, stat), name) = (view.at(path)?, path.file_name()) else {
            return Ok(());
        };
        let is_stranded = match stat.kind {
            _ if contains_placeholder(name.as_encoded_bytes()) => true,
            Type::Link => {
                contains_placeholder(folder.link_target(name).at(path)?.as_encoded_bytes())
            }
            Type::File if stat.size > MAX_TEXT => has_placeholder(&folder, name).at(path)?,
            Type::File
                if self.project().is_masked(path) || has_placeholder(&folder, name).at(path)? =>
            {
                return self
                    .restore(view, bases, path, read_whole(&folder, path, MAX_TEXT)?)
                    .map(drop);
            }
            _ => false,
        };
        if is_stranded { Err(Error::Placeholder(path.clone())) } else { Ok(()) }
    }

    /// Returns `staged`, the content of `path`, with a value in place of each placeholder.
    pub(crate) fn restore(
        &self,
        view: &Layers,
        bases: &BaseIndex,
        path: &RelPath,
        staged: Vec<u8>,
    ) -> Result<Vec<u8>> {
        let mut candidates = Candidates::default();
        for origin in [Some(path), bases.get(path).and_then(|it| it.moved_from.as_ref())]
            .into_iter()
            .flatten()
        {
            self.add_origin(&mut candidates, bases, origin)?;
        }
        match self.restore_from(&candidates, path, &staged) {
            Err(Error::Placeholder(_)) => {}
            restored => return restored,
        }
        // Writing a file under a new name and deleting the old one is a move too.
        let mut cursor = view.cursor();
        for origin in bases.entries().keys() {
            if cursor.at(origin).is_ok_and(|found| found.entry().is_none()) {
                self.add_origin(&mut candidates, bases, origin)?;
            }
        }
        self.restore_from(&candidates, path, &staged)
    }

    fn add_origin(
        &self,
        candidates: &mut Candidates,
        bases: &BaseIndex,
        origin: &RelPath,
    ) -> Result<()> {
        let Some(original) = self.original(bases, origin)? else { return Ok(()) };
        let (project, before) = (self.project(), candidates.secrets.len());
        // The user may have added the file to git since it was masked, so only its name counts here.
        if let Some(file) = project.secret_file(origin) {
            let found = secrets::mask(file, &original, project.salt()?).secrets;
            candidates.masked.extend(found.iter().filter(|_| project.is_masked(origin)).cloned());
            candidates.secrets.extend(found);
            if file == SecretFile::ENV {
                candidates.secrets.extend(secrets::version_1_secrets(&original, project.salt()?));
            }
        }
        candidates
            .secrets
            .extend(project.redactor().mask(&original).into_iter().flat_map(|it| it.secrets));
        if candidates.secrets.len() > before || contains_placeholder(&original) {
            candidates.originals.push(original);
        }
        Ok(())
    }

    /// Returns what the project had at `path` before the turn changed it, if that was a file of a readable size.
    pub(crate) fn original(&self, bases: &BaseIndex, path: &RelPath) -> Result<Option<Vec<u8>>> {
        match bases.get(path).map(|entry| &entry.base) {
            Some(base @ Node::File { size, .. }) if *size <= MAX_TEXT => {
                self.turn().blobs().read(base).map(Some)
            }
            _ => Ok(None),
        }
    }

    fn restore_from(
        &self,
        candidates: &Candidates,
        path: &RelPath,
        staged: &[u8],
    ) -> Result<Vec<u8>> {
        let unmasked = secrets::unmask(staged, &candidates.secrets);
        let unmasked = unmasked.map_err(|source| Error::Secret { path: path.clone(), source })?;
        if adds_placeholder(&candidates.originals.concat(), &unmasked.bytes) {
            return Err(Error::Placeholder(path.clone()));
        }
        // A value that moves to a place where it would not be masked could be read by the next turn.
        let file = self.project().masked_as(path);
        let hidden =
            file.map_or_else(Vec::new, |file| secrets::mask(file, &unmasked.bytes, &[]).secrets);
        let mut counts = std::collections::HashMap::<&str, isize>::new();
        unmasked.restored.iter().for_each(|secret| *counts.entry(secret.value()).or_default() += 1);
        hidden.iter().for_each(|secret| *counts.entry(secret.value()).or_default() -= 1);
        let is_exposed = |secret: &Secret| {
            counts.get(secret.value()).is_some_and(|count| *count > 0)
                && !hidden.iter().any(|it| {
                    it.value().len() > secret.value().len() && it.value().contains(secret.value())
                })
        };
        if candidates.masked.iter().any(is_exposed) {
            return Err(Error::Exposed(path.clone()));
        }
        Ok(unmasked.bytes)
    }
}
