//! The signed head, kept outside the database so that a shortened chain shows.
//!
//! It is written after each synced commit, and is not synced itself. So after a crash it may lag the chain, which
//! is harmless, but it never leads. Readers and writers hold the write lock.

use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock, PoisonError};

use ring::signature::{ED25519, Ed25519KeyPair, KeyPair, UnparsedPublicKey};

use super::ChainLink;
use crate::crypto::{hex, unhex};
use crate::keys::Keys;
use crate::{Error, Result, files};

const NAME: &str = "escrow-audit-anchor";
const FORMAT: u32 = 1;

pub(crate) enum Anchored {
    At(ChainLink),
    Missing,
    Invalid,
}

pub(crate) struct Anchor {
    path: PathBuf,
    signer: OnceLock<Ed25519KeyPair>,
    /// The line that this process wrote last, whose signature needs no checking.
    written: Mutex<Option<(String, ChainLink)>>,
}

fn statement(link: &ChainLink) -> String {
    format!("{NAME} {FORMAT} {:020} {}", link.seq, hex(&link.code))
}

impl Anchor {
    pub(crate) fn new(data_dir: &Path) -> Self {
        Self {
            path: data_dir.join("audit.anchor"),
            signer: OnceLock::new(),
            written: Mutex::new(None),
        }
    }

    pub(crate) fn signer(&self, keys: &Keys) -> Result<&Ed25519KeyPair> {
        if let Some(signer) = self.signer.get() {
            return Ok(signer);
        }
        let signer = keys.signer()?;
        Ok(self.signer.get_or_init(|| signer))
    }

    fn line(&self, keys: &Keys, link: &ChainLink) -> Result<String> {
        let statement = statement(link);
        let signature = self.signer(keys)?.sign(statement.as_bytes());
        let line = format!("{statement} {}\n", hex(signature.as_ref()));
        *self.written.lock().unwrap_or_else(PoisonError::into_inner) = Some((line.clone(), *link));
        Ok(line)
    }

    /// Anchors the empty chain of a new database. The anchor of a removed one stays, as evidence.
    pub(crate) fn create(&self, keys: &Keys) -> Result<()> {
        match self.read(keys)? {
            Anchored::At(link) if link.seq > 0 => Ok(()),
            _ => files::publish_text(&self.path, &self.line(keys, &ChainLink::START)?),
        }
    }

    pub(crate) fn advance(&self, keys: &Keys, head: &ChainLink) -> Result<()> {
        let line = self.line(keys, head)?;
        if self.path.metadata().is_ok_and(|file| file.len() == line.len() as u64) {
            // Overwriting part of one sector cannot tear, and needs no new space.
            let file = files::open_private(&self.path)?;
            return file.write_all_at(line.as_bytes(), 0).map_err(Error::io(&self.path));
        }
        files::publish_text(&self.path, &line)
    }

    pub(crate) fn read(&self, keys: &Keys) -> Result<Anchored> {
        let Some(text) = files::read_small(&self.path)? else { return Ok(Anchored::Missing) };
        if let Some((line, link)) = &*self.written.lock().unwrap_or_else(PoisonError::into_inner)
            && *line == text
        {
            return Ok(Anchored::At(*link));
        }
        let words: Vec<_> = text.split_whitespace().collect();
        if let [NAME, format, ..] = words[..]
            && let Ok(found) = format.parse()
            && found > FORMAT
        {
            return Err(Error::NewerFormat { what: "audit.anchor", found, supported: FORMAT });
        }
        let [NAME, _, seq, code, signature] = words[..] else { return Ok(Anchored::Invalid) };
        let (Ok(seq), Some(code), Some(signature)) =
            (seq.parse(), unhex(code), unhex::<64>(signature))
        else {
            return Ok(Anchored::Invalid);
        };
        let link = ChainLink { seq, code };
        let public_key = UnparsedPublicKey::new(&ED25519, self.signer(keys)?.public_key());
        let signed = public_key.verify(statement(&link).as_bytes(), &signature).is_ok();
        Ok(if signed { Anchored::At(link) } else { Anchored::Invalid })
    }
}
