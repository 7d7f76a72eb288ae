//! Where a stage keeps what belongs to one working tree.
//!
//! ```text
//! place.json     which working tree it is for
//! private/       the git folder that commands use; nothing else here is theirs to write
//! gate/          until it is filled, the files that git waits at
//! borrowed/      where commands find the real objects
//! base/          the private folder as it was filled
//! fetched.json   the references that Escrow has fetched into it
//! changes.json   what the commands did, once that has been worked out
//! checked/       the new objects, once git has checked them
//! ```

use std::fs;
use std::path::{Path, PathBuf};

use escrow_stage::{Digest, RelPath};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{At, Result};
use crate::plain;
use crate::state::State;

#[derive(Clone, Debug)]
pub(crate) struct Layout {
    pub(crate) folder: PathBuf,
    pub(crate) place: RelPath,
}

pub(crate) const PLACE: &str = "place.json";
pub(crate) const FETCHED: &str = "fetched.json";
pub(crate) const CHANGES: &str = "changes.json";
/// The private folder's link to the real objects, which also shows that it has not been replaced.
pub(crate) const ALTERNATES: &str = "objects/info/alternates";
/// The files of `base` that are no part of a git folder.
pub(crate) const HASH: &str = "hash";
pub(crate) const STAMP: &str = "stamp";
pub(crate) const HOOKS: &str = "hooks-digest";

impl Layout {
    /// For the working tree at `place`, in a stage's git `folder`.
    pub(crate) fn new(folder: &Path, place: &RelPath) -> Self {
        Self { folder: folder.join(name_for(place)), place: place.clone() }
    }

    /// Those in a stage's git `folder` that a command has used.
    pub(crate) fn all_filled(folder: &Path) -> Result<Vec<Self>> {
        let mut all = Vec::new();
        for entry in fs::read_dir(folder).at(folder)? {
            let found = Self { folder: entry.at(folder)?.path(), place: RelPath::root() };
            if found.is_filled() {
                all.extend(found.load(PLACE)?.map(|place| Self { place, ..found }));
            }
        }
        all.sort_by(|a, b| a.place.cmp(&b.place));
        Ok(all)
    }

    pub(crate) fn private(&self) -> PathBuf {
        self.folder.join("private")
    }

    pub(crate) fn gate(&self) -> PathBuf {
        self.folder.join("gate")
    }

    pub(crate) fn borrowed(&self) -> PathBuf {
        self.folder.join("borrowed")
    }

    pub(crate) fn base(&self) -> PathBuf {
        self.folder.join("base")
    }

    pub(crate) fn checked(&self) -> PathBuf {
        self.folder.join("checked")
    }

    pub(crate) fn is_filled(&self) -> bool {
        self.base().exists()
    }

    /// Whether a command has emptied the private folder, or made another repository there.
    pub(crate) fn is_wiped(&self) -> bool {
        let alternates = plain::read_file(&self.private().join(ALTERNATES));
        !matches!(alternates, Ok(Some(_)))
            || self.private().join("HEAD").symlink_metadata().is_err()
    }

    /// The repository as it was when the private folder was filled, and as it is there now.
    pub(crate) fn states(&self) -> Result<(State, State)> {
        let hash = plain::read(&self.base(), HASH)?.and_then(|it| it.first().copied());
        let hash = usize::from(hash.unwrap_or(20));
        Ok((State::of_private(&self.base(), hash)?, State::of_private(&self.private(), hash)?))
    }

    /// A record that is torn counts as missing.
    pub(crate) fn load<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        Ok(plain::read(&self.folder, name)?.and_then(|bytes| serde_json::from_slice(&bytes).ok()))
    }

    pub(crate) fn save(&self, name: &str, value: &impl Serialize) -> Result<()> {
        let bytes = serde_json::to_vec(value).map_err(std::io::Error::other).at(&self.folder)?;
        plain::write(&self.folder, name, bytes)
    }
}

/// A file name that stands for the working tree at `place`.
pub(crate) fn name_for(place: &RelPath) -> String {
    let digest = Digest::of(place.as_path().as_os_str().as_encoded_bytes()).to_string();
    digest.chars().take(12).collect()
}
