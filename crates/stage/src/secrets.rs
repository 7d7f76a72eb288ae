//! Placeholders on a stage: refusing those that could never land, and restoring the real values.

use escrow_text::env::{self, contains_placeholder};

use crate::bases::BaseIndex;
use crate::dir::{Type, read_whole};
use crate::error::{At, Error, Result};
use crate::layers::{Found, Layers};
use crate::merge::MAX_TEXT;
use crate::node::Node;
use crate::path::RelPath;
use crate::secret_names::{adds_placeholder, has_placeholder, has_values};
use crate::stage::Stage;
use crate::stage_state::State;

impl Stage {
    /// The secret values in the project's env files, for a redactor. It walks nothing: it reads
    /// those at the root, those that the turn has used, and those that the last command's search
    /// found at any depth. So ask again once a command has begun.
    pub fn secret_values(&self) -> Vec<String> {
        let mut files = self.project().known_secret_files();
        let state = self.state();
        let used = state.reads.paths().chain(state.bases.entries().keys());
        files.extend(used.filter(|path| has_values(path.file_name())).cloned());
        drop(state);
        files.sort();
        files.dedup();
        self.project().values(&files)
    }

    /// An env file as it would land, real values and all. This is for a program that the user has
    /// granted them to; it must never reach a model, a log or a command.
    pub fn reveal(&self, path: &RelPath) -> Result<Vec<u8>> {
        let (state, view) = (self.state(), self.view()?);
        let path = self.project().resolve(&view, path)?;
        match view.at(&path)? {
            Found::Project(folder, _) => read_whole(&folder, &path, MAX_TEXT),
            Found::Staged(folder, _) => {
                self.unmask(&state.bases, &path, &read_whole(&folder, &path, MAX_TEXT)?)
            }
            Found::Hidden | Found::Missing => Err(Error::NotFound(path)),
        }
    }

    /// Turns the placeholders in `staged`, the content of an env file, back into values.
    pub(crate) fn unmask(
        &self,
        bases: &BaseIndex,
        path: &RelPath,
        staged: &[u8],
    ) -> Result<Vec<u8>> {
        let project = self.project();
        let mut secrets = Vec::new();
        for (_, entry) in bases.entries().iter().filter(|(path, _)| project.is_env_file(path)) {
            if let Node::File { .. } = &entry.base {
                secrets.extend(
                    env::mask(&self.turn().blobs().read(&entry.base)?, project.salt()?).secrets,
                );
            }
        }
        if let Ok(unmasked) = env::unmask(staged, &secrets) {
            return Ok(unmasked);
        }
        // It may be a copy of an env file that the turn has not changed.
        secrets.extend(project.secrets(&project.secret_files()?, project.salt()?));
        env::unmask(staged, &secrets).map_err(|source| Error::Secret { path: path.clone(), source })
    }

    /// Whether the staged `path`, other than as an env file's content, gained a placeholder.
    pub(crate) fn strands_placeholder(
        &self,
        view: &Layers,
        bases: &BaseIndex,
        path: &RelPath,
    ) -> Result<bool> {
        let (Found::Staged(folder, stat), name) = (view.at(path)?, path.file_name()) else {
            return Ok(false);
        };
        if contains_placeholder(name.as_encoded_bytes()) {
            return Ok(true);
        } else if stat.kind == Type::Link {
            return Ok(contains_placeholder(folder.link_target(name).at(path)?.as_encoded_bytes()));
        } else if stat.kind != Type::File
            || self.project().is_env_file(path)
            || !has_placeholder(&folder, name).at(path)?
        {
            return Ok(false);
        }
        let entry = bases.get(path);
        let origin = entry.and_then(|it| bases.get(it.moved_from.as_ref()?)).or(entry);
        Ok(match origin.map(|it| &it.base) {
            Some(base @ Node::File { size, .. }) if stat.size.max(*size) <= MAX_TEXT => {
                adds_placeholder(
                    &self.turn().blobs().read(base)?,
                    &folder.read(name, MAX_TEXT).at(path)?,
                )
            }
            _ => true,
        })
    }

    /// Refuses at once a write that could never land. `found` is what is there now.
    pub(crate) fn check_placeholders(
        &self,
        state: &State,
        path: &RelPath,
        found: &Found,
        bytes: &[u8],
    ) -> Result<()> {
        if !contains_placeholder(bytes) {
            return Ok(());
        }
        // What was read becomes the base, though the file may have changed since, or be unsaved.
        let seen = state.reads.content(path).filter(|_| found.is_untouched()).map(<[u8]>::to_vec);
        let old = seen.or_else(|| found.entry()?.0.read(path.file_name(), MAX_TEXT).ok());
        let old = old.unwrap_or_default();
        if !self.project().is_env_file(path) {
            return if adds_placeholder(&old, bytes) {
                Err(Error::Placeholder(path.clone()))
            } else {
                Ok(())
            };
        }
        if env::unmask(bytes, &env::mask(&old, self.project().salt()?).secrets).is_ok() {
            return Ok(());
        }
        self.unmask(&state.bases, path, bytes).map(drop)
    }
}
