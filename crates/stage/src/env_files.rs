//! Finding the project's env files and private keys.

use crate::error::Result;
use crate::path::RelPath;
use crate::project::Project;
use crate::secret_names::{has_env_name, may_hold_secrets};

impl Project {
    /// The paths whose names suggest an env file or a key, outside git, dependencies and caches, and
    /// the files that such env files link to.
    pub(crate) fn secret_files(&self) -> Result<Vec<RelPath>> {
        let mut paths = self.index().refresh(&self.dir()?)?.secret_files();
        let linked = self.linked_to(&paths);
        paths.extend(linked.iter().cloned());
        paths.sort();
        paths.dedup();
        *self.memory().linked_env_files.lock() = Some(linked);
        Ok(paths)
    }

    /// Its env files at any depth, ignored ones too, outside dependencies and caches.
    pub fn env_files(&self) -> Result<Vec<RelPath>> {
        Ok(self.secret_files()?.into_iter().filter(|path| self.is_env_file(path)).collect())
    }

    /// Whether `path` is an env file by its name, or because one in the project is a symlink to it.
    pub fn is_env_file(&self, path: &RelPath) -> bool {
        has_env_name(path) || {
            let mut linked = self.memory().linked_env_files.lock();
            linked.get_or_insert_with(|| self.linked_to(&self.known_secret_files())).contains(path)
        }
    }

    /// Where the env files among `paths` lead, if that is a file of the project with another kind of name.
    fn linked_to(&self, paths: &[RelPath]) -> Vec<RelPath> {
        let target = |path: &RelPath| {
            let link = Some(self.root().join(path)).filter(|it| it.is_symlink())?;
            let real = link.canonicalize().ok().filter(|it| it.is_file())?;
            RelPath::new(real.strip_prefix(self.root()).ok()?).ok()
        };
        // A template stays one.
        let is_other = |path: &RelPath| {
            !path.is_in_git() && !path.file_name().as_encoded_bytes().starts_with(b".env")
        };
        paths.iter().filter(|path| has_env_name(path)).filter_map(target).filter(is_other).collect()
    }

    /// What [`Self::secret_files`] last found, and what the root has now.
    pub(crate) fn known_secret_files(&self) -> Vec<RelPath> {
        let mut paths = self.index().saved_secret_files();
        let names = self.dir().ok().and_then(|root| root.list().ok()).unwrap_or_default();
        let names = names.into_iter().filter(|(name, _)| may_hold_secrets(name));
        paths.extend(names.map(|(name, _)| RelPath::root().join(name)));
        paths
    }
}
