//! The transcript: entries are appended and never changed.

use rusqlite::params;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::crypto::Cipher;
use crate::tx::Tx;
use crate::values::{blob, check_size, count, integer, now_micros, to_json};
use crate::{Batch, ConversationId, Error, Result, Store, Timestamp, TurnId};

/// One item of a transcript.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Entry<T> {
    /// Its position in the conversation, from 1, with no gaps.
    pub seq: u64,
    /// The turn that wrote it.
    pub turn: Option<TurnId>,
    /// When it was committed.
    pub time: Timestamp,
    /// What was appended.
    pub value: T,
}

/// An entry in the clear, on its way in.
struct Plain<'a> {
    seq: i64,
    turn: Option<TurnId>,
    time: i64,
    body: &'a [u8],
    search_text: Option<&'a [u8]>,
}

fn open_body(cipher: &Cipher, seq: i64, sealed: &[u8]) -> Result<Vec<u8>> {
    cipher.open(&[b"entry", &seq.to_be_bytes()], sealed)
}

pub(crate) fn open_search_text(cipher: &Cipher, seq: i64, sealed: &[u8]) -> Result<Vec<u8>> {
    cipher.open(&[b"search", &seq.to_be_bytes()], sealed)
}

impl Tx<'_> {
    fn insert_entry(&self, id: ConversationId, cipher: &Cipher, entry: &Plain<'_>) -> Result<()> {
        let position = entry.seq.to_be_bytes();
        let body = cipher.seal(&[b"entry", &position], entry.body)?;
        let sql = "INSERT INTO entries VALUES (?, ?, ?, ?, ?)";
        self.execute(sql, params![id, entry.seq, entry.turn, entry.time, body])?;
        if let Some(text) = entry.search_text {
            let text = cipher.seal(&[b"search", &position], text)?;
            self.execute(
                "INSERT INTO search_texts VALUES (?, ?, ?)",
                params![id, entry.seq, text],
            )?;
        }
        Ok(())
    }

    pub(crate) fn last_entry_of(&self, id: ConversationId, turn: TurnId) -> Result<u64> {
        let sql =
            "SELECT seq FROM entries WHERE conversation = ? AND turn = ? ORDER BY seq DESC LIMIT 1";
        self.first(sql, params![id, turn], |row| count(row, 0))?.ok_or_else(|| turn.not_found())
    }

    pub(crate) fn copy_entries(
        &self,
        from: ConversationId,
        to: ConversationId,
        last: u64,
    ) -> Result<()> {
        let (old_key, new_key) = (self.cipher(from)?, self.cipher(to)?);
        let sql = "SELECT seq, turn, time, sealed_body, sealed_text
            FROM entries LEFT JOIN search_texts USING (conversation, seq)
            WHERE conversation = ? AND seq <= ? ORDER BY seq";
        let copied = self.all(sql, params![from, integer(last)], |row| {
            let (seq, turn, time) = (row.get(0)?, row.get(1)?, row.get(2)?);
            let body = &open_body(&old_key, seq, blob(row, 3)?)?;
            let text = row.get_ref(4)?.as_blob_or_null()?;
            let text = text.map(|text| open_search_text(&old_key, seq, text)).transpose()?;
            let search_text = text.as_deref();
            self.insert_entry(to, &new_key, &Plain { seq, turn, time, body, search_text })
        });
        copied.map(drop)
    }
}

impl Batch {
    /// Appends `value` to a conversation. [`Store::search`] looks at `search_text` only.
    pub fn append(
        &mut self,
        conversation: ConversationId,
        turn: Option<TurnId>,
        value: &(impl Serialize + ?Sized),
        search_text: Option<&str>,
    ) -> Result<()> {
        let body = to_json(value)?;
        check_size(search_text.unwrap_or_default().as_bytes())?;
        let text = search_text.filter(|text| !text.is_empty()).map(|text| text.as_bytes().to_vec());
        self.push(move |tx, committed| {
            let cipher = tx.cipher(conversation)?;
            let sql =
                "SELECT seq + 1 FROM entries WHERE conversation = ? ORDER BY seq DESC LIMIT 1";
            let seq = tx.first(sql, [conversation], |row| count(row, 0))?.unwrap_or(1);
            let (time, search_text) = (now_micros(), text.as_deref());
            let entry = Plain { seq: integer(seq), turn, time, body: &body, search_text };
            tx.insert_entry(conversation, &cipher, &entry)?;
            committed.entries.push(seq);
            tx.touch(conversation)
        });
        Ok(())
    }
}

impl Store {
    /// A conversation's entries, oldest first.
    pub fn entries<T: DeserializeOwned>(&self, id: ConversationId) -> Result<Vec<Entry<T>>> {
        self.entries_from(id, 1, usize::MAX)
    }

    /// Up to `limit` entries from number `first` on, oldest first.
    pub fn entries_from<T: DeserializeOwned>(
        &self,
        id: ConversationId,
        first: u64,
        limit: usize,
    ) -> Result<Vec<Entry<T>>> {
        self.select_entries(id, "seq >= ? ORDER BY seq", integer(first), limit)
    }

    /// The last `limit` entries before number `before`, or before the end, oldest first.
    pub fn entries_before<T: DeserializeOwned>(
        &self,
        id: ConversationId,
        before: Option<u64>,
        limit: usize,
    ) -> Result<Vec<Entry<T>>> {
        let before = before.map_or(i64::MAX, integer);
        let mut entries = self.select_entries(id, "seq < ? ORDER BY seq DESC", before, limit)?;
        entries.reverse();
        Ok(entries)
    }

    fn select_entries<T: DeserializeOwned>(
        &self,
        id: ConversationId,
        range: &str,
        bound: i64,
        limit: usize,
    ) -> Result<Vec<Entry<T>>> {
        let sql = format!(
            "SELECT seq, turn, time, sealed_body FROM entries WHERE conversation = ? AND {range} LIMIT ?"
        );
        let entries = self.read(|tx| {
            let cipher = tx.cipher(id)?;
            tx.all(&sql, params![id, bound, integer(limit)], |row| {
                Ok(Entry {
                    seq: count(row, 0)?,
                    turn: row.get(1)?,
                    time: Timestamp::from_micros(row.get(2)?),
                    value: serde_json::from_slice(&open_body(
                        &cipher,
                        row.get(0)?,
                        blob(row, 3)?,
                    )?)?,
                })
            })
        })?;
        if entries.array_windows().any(|[one, next]| one.seq.abs_diff(next.seq) != 1) {
            return Err(Error::Corrupt(format!("an entry of conversation {id} is missing")));
        }
        Ok(entries)
    }
}
