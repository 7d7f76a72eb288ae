//! Hiding the values in env files behind placeholders, and collecting them for a redactor.
//!
//! The upper layer only ever holds placeholders. Bases and history hold the real content, and
//! placeholders turn back into values when a change is saved for landing.

use std::borrow::Cow;
use std::fs;
use std::io;
use std::path::Path;

use escrow_text::env::{self, Secret};

use crate::credentials::{credentials_in, is_credential_file};
use crate::dir::{Dir, Type, make_private, read_whole};
use crate::error::{At, Result, optional};
use crate::layers::Found;
use crate::linux;
use crate::merge::MAX_TEXT;
use crate::node::{Node, random_hex};
use crate::path::RelPath;
use crate::project::Project;
use crate::secret_names::{has_env_name, has_values, may_be_key};
use crate::turn_dir::Turn;

/// The content of a file called `name` as a model may see it: an env file with placeholders that
/// stand for nothing, and any other file as it is. A private key gives `None`.
pub fn masked<'a>(name: &str, bytes: &'a [u8]) -> Option<Cow<'a, [u8]>> {
    let name = name.rsplit(['/', '\\']).next().unwrap_or(name);
    if env::is_env_file(name) {
        Some(env::mask(bytes, random_hex::<32>().ok()?.as_bytes()).bytes.into())
    } else if env::is_private_key_file(name) || may_be_key(name) && env::is_private_key(bytes) {
        None
    } else {
        Some(bytes.into())
    }
}

impl Project {
    /// An env file that is a symlink counts too, wherever it leads.
    pub(crate) fn secrets(&self, files: &[RelPath], salt: &[u8]) -> Vec<Secret> {
        let contents = files.iter().filter(|it| has_env_name(it)).filter_map(|it| self.content(it));
        contents.flat_map(|bytes| env::mask(&bytes, salt).secrets).collect()
    }

    fn content(&self, path: &RelPath) -> Option<Vec<u8>> {
        let real = fs::canonicalize(self.root().join(path)).ok()?;
        Dir::open(real.parent()?).ok()?.read(real.file_name()?, MAX_TEXT).ok()
    }

    /// The secret values in the env files of the folders above `path`, for a redactor.
    pub fn secret_values_near(&self, path: &RelPath) -> Vec<String> {
        let mut files = Vec::new();
        for folder in path.ancestors().chain([RelPath::root()]) {
            let entries = fs::read_dir(self.root().join(&folder)).into_iter().flatten().flatten();
            let names = entries.map(|entry| entry.file_name());
            files.extend(names.filter(|name| has_values(name)).map(|name| folder.join(name)));
        }
        self.values(&files)
    }

    /// The secret values in the env files at any depth, for a redactor. This may walk the project.
    pub fn all_secret_values(&self) -> Result<Vec<String>> {
        Ok(self.values(&self.secret_files()?))
    }

    pub(crate) fn values(&self, files: &[RelPath]) -> Vec<String> {
        // The placeholders are thrown away, so they need no salt.
        let secrets = self.secrets(files, &[]);
        let mut values: Vec<_> = secrets.iter().flat_map(Secret::values).collect();
        let settings = files.iter().filter(|path| is_credential_file(path.file_name()));
        values
            .extend(settings.filter_map(|it| self.content(it)).flat_map(|it| credentials_in(&it)));
        values.sort();
        values.dedup();
        values
    }

    /// The project's content of `path` as a turn sees it.
    pub(crate) fn mask(&self, path: &RelPath, bytes: Vec<u8>) -> Result<Vec<u8>> {
        Ok(if self.is_env_file(path) { env::mask(&bytes, self.salt()?).bytes } else { bytes })
    }

    /// The saved `base` of `path` as `turn` sees it.
    pub(crate) fn as_shown(&self, turn: &Turn, path: &RelPath, base: &Node) -> Result<Node> {
        Ok(match base.file_mode().filter(|_| self.is_env_file(path)) {
            Some(mode) => Node::file(&self.mask(path, turn.blobs().read(base)?)?, mode),
            None => base.clone(),
        })
    }

    /// The masked content of `path`, if it is one of the project's own env files.
    pub(crate) fn masked_file(&self, found: &Found, path: &RelPath) -> Result<Option<Vec<u8>>> {
        match found {
            Found::Project(folder, stat) if stat.kind == Type::File && self.is_env_file(path) => {
                self.mask(path, read_whole(folder, path, MAX_TEXT)?).map(Some)
            }
            _ => Ok(None),
        }
    }

    /// Whether any turn can have seen a placeholder.
    pub(crate) fn has_masked(&self) -> bool {
        self.data().join(SALT).exists()
    }

    /// Keeps a placeholder from giving away a weak value. It is made once, and never changes.
    pub(crate) fn salt(&self) -> Result<&[u8]> {
        if let Some(salt) = self.memory().salt.get() {
            return Ok(salt);
        }
        let salt = load_salt(self.data()).at(self.data().join(SALT))?;
        Ok(self.memory().salt.get_or_init(|| salt))
    }
}

const SALT: &str = "salt";

fn load_salt(data: &Path) -> io::Result<Vec<u8>> {
    if let Some(salt) = optional(fs::read(data.join(SALT)))? {
        return Ok(salt);
    }
    make_private(data)?;
    let (folder, name) = (Dir::open(data)?, format!("salt-{}", random_hex::<8>()?));
    let written = folder.create(name.as_ref(), Some(0o600)).and_then(|mut file| {
        io::Write::write_all(&mut file, random_hex::<32>()?.as_bytes())?;
        file.sync_all()?;
        linux::rename_new(&folder, name.as_ref(), &folder, SALT.as_ref())
    });
    folder.unlink(name.as_ref()).and(written)?;
    fs::read(data.join(SALT))
}
