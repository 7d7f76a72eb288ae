//! The master key: where it lives, and the keys derived from it.

#[cfg(target_os = "linux")]
mod secret_service;

use std::path::Path;

use ring::signature::Ed25519KeyPair;

#[cfg(target_os = "linux")]
use self::secret_service as system;
use crate::crypto::{Cipher, KeyBytes, Mac, hex, random, unhex};
use crate::{Error, Result, files};

const KEY_FILE: &str = "master.key";
const KEY_PREFIX: &str = "escrow-key-1:";

/// Where the master key is kept.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum KeyPlace {
    /// In `master.key` in the data folder, mode 0600. The system's key store is never contacted.
    File,
    /// In the system's key store. A new data folder falls back to the file where there is none.
    System,
}

pub(crate) struct Keys {
    master: KeyBytes,
    pub(crate) place: KeyPlace,
    /// Names the master key without revealing it.
    pub(crate) id: String,
    /// Seals what belongs to no conversation, and the conversations' own keys.
    pub(crate) cipher: Cipher,
    /// Hides names that must be looked up.
    pub(crate) names: Mac,
    /// Links the audit chain.
    pub(crate) chain: Mac,
}

impl Keys {
    fn derive(master: KeyBytes, place: KeyPlace) -> Result<Self> {
        let root = Mac::new(&master);
        Ok(Self {
            master,
            place,
            id: hex(&root.of(&[b"id"])[..16]),
            cipher: Cipher::new(&root.of(&[b"seal"]))?,
            names: Mac::new(&root.of(&[b"names"])),
            chain: Mac::new(&root.of(&[b"chain"])),
        })
    }

    pub(crate) fn signer(&self) -> Result<Ed25519KeyPair> {
        Ed25519KeyPair::from_seed_unchecked(&Mac::new(&self.master).of(&[b"sign"]))
            .map_err(|error| Error::Corrupt(format!("the signing key is unusable: {error}")))
    }

    fn parse(text: &str, place: KeyPlace, source: &str) -> Result<Self> {
        let digits = text.trim_start_matches('\u{feff}').trim().strip_prefix(KEY_PREFIX);
        Self::derive(digits.and_then(unhex).ok_or_else(|| Error::WrongKey(source.into()))?, place)
    }

    fn from_file(data_dir: &Path) -> Result<Option<Self>> {
        let path = data_dir.join(KEY_FILE);
        let Some(text) = files::read_small(&path)? else { return Ok(None) };
        files::keep_private(&path)?;
        Self::parse(&text, KeyPlace::File, &path.display().to_string()).map(Some)
    }

    /// The key for a data folder that has no database yet. A key file is never replaced.
    pub(crate) fn create(data_dir: &Path, wanted: KeyPlace) -> Result<Self> {
        if let Some(keys) = Self::from_file(data_dir)? {
            return Ok(keys);
        }
        let keys = Self::derive(random()?, KeyPlace::File)?;
        let text = format!("{KEY_PREFIX}{}", hex(&keys.master));
        if wanted == KeyPlace::System && system::save(&keys.id, data_dir, &text).is_ok() {
            return Ok(Self { place: KeyPlace::System, ..keys });
        }
        files::publish_text(&data_dir.join(KEY_FILE), &format!("{text}\n"))?;
        Ok(keys)
    }

    /// The key named `id`, which existing data needs. It was first saved in `saved`.
    pub(crate) fn load(
        data_dir: &Path,
        id: &str,
        saved: KeyPlace,
        wanted: KeyPlace,
        tell: fn(&str),
    ) -> Result<Self> {
        const KEY_STORE: &str = "the system key store";
        let file = data_dir.join(KEY_FILE).display().to_string();
        let missing = |why: String| Err(Error::KeyMissing(why));
        let (keys, source) = match (Self::from_file(data_dir)?, saved, wanted) {
            (Some(keys), ..) => (keys, file.as_str()),
            (None, KeyPlace::File, _) => return missing(format!("{file} does not exist")),
            (None, KeyPlace::System, KeyPlace::File) => {
                return missing(format!(
                    "it was saved in {KEY_STORE}, which is not used with ESCROW_HOME, and {file} does not exist"
                ));
            }
            (None, KeyPlace::System, KeyPlace::System) => match system::load(id, tell)? {
                Some(text) => (Self::parse(&text, KeyPlace::System, KEY_STORE)?, KEY_STORE),
                None => {
                    return missing(format!(
                        "{KEY_STORE} is locked or has no item with key-id {id}"
                    ));
                }
            },
        };
        if keys.id == id { Ok(keys) } else { Err(Error::WrongKey(source.into())) }
    }
}
