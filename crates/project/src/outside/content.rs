//! Reads an outside file, with its secrets masked.

use std::io::Read;
use std::path::Path;

use escrow_sandbox::{Standing, open_without_links};
use escrow_text::secrets::{self, SecretFile};

use super::walk::entries;
use super::{Outside, OutsideFile, shown};
use crate::failure::Failure;

/// A larger file is data, and not one of credentials.
const CREDENTIALS_BYTES: u64 = 1 << 20;
/// How many entries of a folder are searched for secrets before it is shown.
const SEARCHED_ENTRIES: usize = 20_000;

impl Outside {
    /// Returns the content of a file of at most `limit` bytes.
    pub fn read(&self, limit: u64) -> Result<Vec<u8>, Failure> {
        match self.layers.first().filter(|_| !self.is_folder) {
            Some(stored) => {
                let file = self.file(self.path.clone(), stored.clone(), true);
                let bytes = file.read(limit)?;
                // A link called `.env` makes an env file of what it leads to.
                if self.asked.file_name() == self.path.file_name() {
                    return Ok(bytes);
                }
                masked(&self.asked, bytes, self.is_open).ok_or_else(|| hidden(&self.path))
            }
            None => Err(Failure(format!("{self} is a folder, not a file"))),
        }
    }

    /// Teaches the redactor the secrets in and beside it, which may have been pasted into other files.
    /// Toolchains are full of made-up secrets, so they teach nothing.
    pub fn learn_secrets(&self) {
        if self.is_open {
            return;
        }
        let above =
            self.path.ancestors().skip(1).flat_map(|folder| {
                entries(folder).into_iter().map(move |(name, _)| folder.join(name))
            });
        let below = self.walk_all().take(SEARCHED_ENTRIES).map(|file| file.path);
        for path in above.filter(|it| self.sight.standing(it) == Standing::Closed).chain(below) {
            let Some(kind) = kind_of(&path).filter(|it| it.is_for_credentials) else { continue };
            if let Ok(bytes) = read_whole(&path, &path, CREDENTIALS_BYTES) {
                self.project.files().learn_secrets(secrets::secrets_in_file(kind, &bytes));
            }
        }
    }
}

impl OutsideFile {
    /// Returns its content, as [`Outside::read`] does.
    pub fn read(&self, limit: u64) -> Result<Vec<u8>, Failure> {
        let bytes = read_whole(&self.path, &self.stored, limit)?;
        masked(&self.path, bytes, self.is_open).ok_or_else(|| hidden(&self.path))
    }

    /// Whether it has more than `limit` bytes.
    pub fn is_over(&self, limit: u64) -> bool {
        self.stored.symlink_metadata().is_ok_and(|found| found.len() > limit)
    }
}

fn read_whole(path: &Path, stored: &Path, limit: u64) -> Result<Vec<u8>, Failure> {
    let unreadable = |error| Failure(format!("{} cannot be read: {error}", shown(path)));
    let special = || Failure(format!("{} is a pipe, socket or device, not a file", shown(path)));
    // Opening a device can have effects of its own.
    if !stored.symlink_metadata().map_err(unreadable)?.is_file() {
        return Err(special());
    }
    let file = open_without_links(stored).map_err(unreadable)?;
    let found = file.metadata().map_err(unreadable)?;
    if !found.is_file() {
        return Err(special());
    }
    if found.len() > limit {
        let size = found.len();
        return Err(Failure(format!("{} is {size} bytes, over the limit of {limit}", shown(path))));
    }
    let mut bytes = Vec::new();
    file.take(limit).read_to_end(&mut bytes).map_err(unreadable)?;
    Ok(bytes)
}

fn kind_of(path: &Path) -> Option<SecretFile> {
    let name = path.file_name()?.to_string_lossy();
    if name.starts_with("config") && path.iter().any(|it| it == ".git") {
        return Some(SecretFile::GIT_CONFIG);
    }
    let folder = path.parent().and_then(Path::file_name).unwrap_or_default();
    SecretFile::named(&folder.to_string_lossy(), &name)
}

/// Returns `None` for a private key. Nothing says whether the user keeps a file of settings out of git, so
/// every one is masked, except a toolchain's.
fn masked(path: &Path, bytes: Vec<u8>, is_open: bool) -> Option<Vec<u8>> {
    let is_wanted = |it: &SecretFile| !is_open || *it == SecretFile::GIT_CONFIG;
    match kind_of(path).filter(|it| !it.is_for_credentials).filter(is_wanted) {
        Some(settings) => escrow_stage::masked_as(settings, &bytes),
        None => escrow_stage::masked(&path.to_string_lossy(), &bytes).map(Into::into),
    }
}

fn hidden(path: &Path) -> Failure {
    Failure(format!("{} holds a private key, so it is never read", shown(path)))
}
