//! What tools and commands may not see: private keys, and the values in env files.
//!
//! The upper layer only ever holds placeholders. Bases and history hold the real content, and
//! placeholders turn back into values when a change is saved for landing.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::fs;
use std::io::{self, Read};
use std::path::Path;

use escrow_text::env::{self, PLACEHOLDER_PREFIX, Secret, contains_placeholder};
use memchr::memmem;

use crate::bases::BaseIndex;
use crate::credentials::{credentials_in, is_credential_file};
use crate::dir::{Dir, Type, make_private};
use crate::error::{At, Error, Result, optional};
use crate::layers::{Found, Layers};
use crate::linux;
use crate::merge::MAX_TEXT;
use crate::node::{Node, random_hex};
use crate::path::RelPath;
use crate::project::{Project, Turn};
use crate::stage::{Stage, State};
use crate::walk::read_whole;

/// Whether a file of this name could need masking, hiding or redacting.
pub(crate) fn may_hold_secrets(name: &OsStr) -> bool {
    let text = name.to_string_lossy();
    env::is_env_file(&text)
        || env::is_private_key_file(&text)
        || may_be_key(&text)
        || is_credential_file(name)
}

/// Names that keys share with certificates and other files, so that the content must tell.
fn may_be_key(name: &str) -> bool {
    let ending = name.rsplit(['.', '_', '-']).next().unwrap_or(name);
    ["pem", "key", "asc", "priv", "rsa", "ecdsa", "ed25519"]
        .iter()
        .any(|it| ending.eq_ignore_ascii_case(it))
}

/// Whether the project's file `name` holds a private key.
pub(crate) fn is_private_key(folder: &Dir, name: &OsStr) -> bool {
    let text = name.to_string_lossy();
    let holds_key = || folder.read(name, 16 << 10).is_ok_and(|start| env::is_private_key(&start));
    (env::is_private_key_file(&text) || may_be_key(&text) && holds_key())
        && !env::is_env_file(&text)
}

pub(crate) fn has_env_name(path: &RelPath) -> bool {
    env::is_env_file(&path.file_name().to_string_lossy())
}

fn has_values(name: &OsStr) -> bool {
    env::is_env_file(&name.to_string_lossy()) || is_credential_file(name)
}

/// Looks for a placeholder in a file of any size.
pub(crate) fn has_placeholder(folder: &Dir, name: &OsStr) -> io::Result<bool> {
    const CHUNK: usize = 256 << 10;
    const OVERLAP: usize = 128;
    let (file, stat) = folder.open_file(name)?;
    let mut window = Vec::with_capacity(stat.size.min(CHUNK as u64) as usize + OVERLAP);
    loop {
        let length = (&file).take(CHUNK as u64).read_to_end(&mut window)?;
        let found = contains_placeholder(&window);
        if found || length < CHUNK {
            return Ok(found);
        }
        window.drain(..window.len() - OVERLAP);
    }
}

/// Whether `new` has a placeholder that `old` lacks. What a project already says is its own text.
fn adds_placeholder(old: &[u8], new: &[u8]) -> bool {
    fn placeholders(bytes: &[u8]) -> std::collections::HashSet<&[u8]> {
        let starts = memmem::find_iter(bytes, PLACEHOLDER_PREFIX);
        let found = starts.filter_map(|at| bytes.get(at..at + PLACEHOLDER_PREFIX.len() + 20));
        found.filter(|text| contains_placeholder(text)).collect()
    }
    contains_placeholder(new)
        && (memchr::memchr(0, new).is_some() && old != new
            || !placeholders(new).is_subset(&placeholders(old)))
}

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
    fn secrets(&self, files: &[RelPath], salt: &[u8]) -> Vec<Secret> {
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

    fn values(&self, files: &[RelPath]) -> Vec<String> {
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
    fn salt(&self) -> Result<&[u8]> {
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
