//! The manifest of generated files that have landed.

use rusqlite::params;
use serde::{Deserialize, Serialize};

use crate::tx::Tx;
use crate::values::{blob, to_json};
use crate::{Batch, ContentHash, ConversationId, Error, Result, Store};

/// A generated file in its owner's project.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Media {
    /// The conversation that made it.
    pub owner: ConversationId,
    /// Its path in the project: relative, with no `.`, `..`, backslash or NUL.
    pub path: String,
    /// Its media type.
    pub mime: String,
    /// Its name, for showing.
    pub name: String,
    /// Its size in bytes.
    pub size: u64,
    /// The hash of its content.
    pub hash: ContentHash,
}

fn path_mac(tx: &Tx<'_>, owner: ConversationId, path: &str) -> [u8; 32] {
    tx.keys.names.of(&[b"media", owner.bytes(), path.as_bytes()])
}

impl Batch {
    /// Records a landed file, in place of any that its owner has recorded at that path.
    pub fn add_media(&mut self, media: &Media) -> Result<()> {
        let (owner, path) = (media.owner, media.path.clone());
        if path.contains(['\\', '\0'])
            || path.split('/').any(|part| matches!(part, "" | "." | ".."))
        {
            return Err(Error::Invalid("a media path must be a plain relative path".into()));
        }
        let json = to_json(media)?;
        self.push(move |tx, _| {
            let mac = path_mac(tx, owner, &path);
            let sealed = tx.cipher(owner)?.seal(&[b"media", &mac], &json)?;
            tx.execute("REPLACE INTO media VALUES (?, ?, ?)", params![owner, mac, sealed]).map(drop)
        });
        Ok(())
    }
}

impl Store {
    /// What `owner` has recorded at exactly `path`; `None` too if `owner` was deleted.
    pub fn media(&self, owner: ConversationId, path: &str) -> Result<Option<Media>> {
        self.read(|tx| {
            let mac = path_mac(tx, owner, path);
            let sql = "SELECT sealed_item FROM media WHERE conversation = ? AND path_mac = ?";
            tx.first(sql, params![owner, mac], |row| {
                Ok(serde_json::from_slice(
                    &tx.cipher(owner)?.open(&[b"media", &mac], blob(row, 0)?)?,
                )?)
            })
        })
    }

    /// All that `owner` has recorded, oldest first.
    pub fn media_of(&self, owner: ConversationId) -> Result<Vec<Media>> {
        self.read(|tx| {
            let sql =
                "SELECT path_mac, sealed_item FROM media WHERE conversation = ? ORDER BY rowid";
            tx.all(sql, [owner], |row| {
                let json = tx.cipher(owner)?.open(&[b"media", blob(row, 0)?], blob(row, 1)?)?;
                Ok(serde_json::from_slice(&json)?)
            })
        })
    }
}
