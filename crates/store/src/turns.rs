//! Turns and the states that they pass through.

use std::path::{Path, PathBuf};

use rusqlite::{Row, params};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::crypto::Cipher;
use crate::tx::Tx;
use crate::values::{
    blob, bytes_path, check_size, integer, lossy_path, now_micros, path_bytes, to_json,
};
use crate::{Batch, ConversationId, Error, Result, Store, Timestamp, TurnId, TurnStatus};

const SELECT: &str = "SELECT id, conversation, project, state, created, changed, sealed_summary, sealed_reason FROM turns";

/// A turn, without its details.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Turn {
    /// Its id.
    pub id: TurnId,
    /// Its conversation. A command that was run without a model may have none.
    pub conversation: Option<ConversationId>,
    /// The project that it works on.
    #[serde(serialize_with = "lossy_path")]
    pub project: PathBuf,
    /// What was asked, in short.
    pub summary: String,
    /// Where it stands.
    pub state: TurnStatus,
    /// Why it is in that state.
    pub reason: Option<String>,
    /// When it began.
    pub created: Timestamp,
    /// When its state was last set.
    pub changed: Timestamp,
}

/// Which turns to list. The default is all of them.
#[derive(Debug, Clone, Copy, Default)]
pub struct TurnFilter<'a> {
    /// Only this project's.
    pub project: Option<&'a Path>,
    /// Only this conversation's.
    pub conversation: Option<ConversationId>,
    /// Only those in this state.
    pub state: Option<TurnStatus>,
    /// At most this many.
    pub limit: Option<usize>,
}

impl Tx<'_> {
    /// Runs `work` with the conversation's key, or the store's where there is no conversation.
    pub(crate) fn with_cipher<T>(
        &self,
        conversation: Option<ConversationId>,
        work: impl FnOnce(&Cipher) -> Result<T>,
    ) -> Result<T> {
        match conversation {
            Some(id) => work(&self.cipher(id)?),
            None => work(&self.keys.cipher),
        }
    }

    fn read_turn(&self, row: &Row<'_>) -> Result<Turn> {
        let (id, conversation): (TurnId, _) = (row.get(0)?, row.get(1)?);
        let reason = row.get_ref(7)?.as_blob_or_null()?;
        self.with_cipher(conversation, |cipher| {
            Ok(Turn {
                id,
                conversation,
                project: bytes_path(blob(row, 2)?),
                state: row.get(3)?,
                created: Timestamp::from_micros(row.get(4)?),
                changed: Timestamp::from_micros(row.get(5)?),
                summary: cipher.open_text(&[b"summary", id.bytes()], blob(row, 6)?)?,
                reason: reason
                    .map(|it| cipher.open_text(&[b"reason", id.bytes()], it))
                    .transpose()?,
            })
        })
    }

    fn turn(&self, id: TurnId) -> Result<Turn> {
        self.first(&format!("{SELECT} WHERE id = ?"), [id], |row| self.read_turn(row))?
            .ok_or_else(|| id.not_found())
    }

    fn seal_for(&self, turn: &Turn, field: &[u8], plain: &[u8]) -> Result<Vec<u8>> {
        self.with_cipher(turn.conversation, |cipher| cipher.seal(&[field, turn.id.bytes()], plain))
    }

    /// A time after every other change in the project, even if the clock has gone back.
    fn next_change(&self, project: &Path) -> Result<i64> {
        let sql = "SELECT changed FROM turns WHERE project = ? ORDER BY changed DESC LIMIT 1";
        let last: Option<i64> = self.first(sql, [path_bytes(project)], |row| Ok(row.get(0)?))?;
        Ok(now_micros().max(last.unwrap_or(0).saturating_add(1)))
    }
}

impl Batch {
    /// Starts a turn in state [`TurnStatus::Running`].
    pub fn create_turn(
        &mut self,
        project: &Path,
        conversation: Option<ConversationId>,
        summary: &str,
    ) -> Result<TurnId> {
        check_size(summary.as_bytes())?;
        let (id, project, summary) = (TurnId::generate()?, project.to_owned(), summary.to_owned());
        self.push(move |tx, _| {
            let seal = |cipher: &Cipher| cipher.seal(&[b"summary", id.bytes()], summary.as_bytes());
            let summary = tx.with_cipher(conversation, seal)?;
            let sql = "INSERT INTO turns VALUES (?1, ?2, ?3, 'running', ?4, ?4, ?5, NULL, NULL)";
            let now = tx.next_change(&project)?;
            tx.execute(sql, params![id, conversation, path_bytes(&project), now, summary]).map(drop)
        });
        Ok(id)
    }

    /// Fails the whole batch with [`Error::WrongState`] unless the turn is in state `expected`.
    /// Of two processes that settle one turn this way, only one succeeds.
    pub fn expect_turn_state(&mut self, turn: TurnId, expected: TurnStatus) {
        self.push(move |tx, _| match tx.turn(turn)?.state {
            found if found == expected => Ok(()),
            found => Err(Error::WrongState { turn, expected, found }),
        });
    }

    /// Sets a turn's state and reason, which makes it the project's latest in that state.
    pub fn set_turn_state(
        &mut self,
        id: TurnId,
        state: TurnStatus,
        reason: Option<&str>,
    ) -> Result<()> {
        check_size(reason.unwrap_or_default().as_bytes())?;
        let reason = reason.map(str::to_owned);
        self.push(move |tx, _| {
            let turn = tx.turn(id)?;
            let reason = reason.as_ref().map(|it| tx.seal_for(&turn, b"reason", it.as_bytes()));
            let (reason, now) = (reason.transpose()?, tx.next_change(&turn.project)?);
            let sql = "UPDATE turns SET state = ?, sealed_reason = ?, changed = ? WHERE id = ?";
            tx.execute(sql, params![state.as_str(), reason, now, id]).map(drop)
        });
        Ok(())
    }

    /// Replaces the details that the caller keeps with a turn.
    pub fn set_turn_details(&mut self, id: TurnId, details: &impl Serialize) -> Result<()> {
        let json = to_json(details)?;
        self.push(move |tx, _| {
            let sealed = tx.seal_for(&tx.turn(id)?, b"details", &json)?;
            tx.execute("UPDATE turns SET sealed_details = ? WHERE id = ?", params![sealed, id])
                .map(drop)
        });
        Ok(())
    }
}

impl Store {
    /// The turn with this id.
    pub fn turn(&self, id: TurnId) -> Result<Turn> {
        self.read(|tx| tx.turn(id))
    }

    /// The one turn, of any project, whose id is, or starts with, `prefix`.
    pub fn find_turn(&self, prefix: &str) -> Result<Turn> {
        self.read(|tx| tx.turn(TurnId::find(tx.db, prefix)?))
    }

    /// The matching turns, the one whose state was set last coming first.
    pub fn turns(&self, filter: TurnFilter<'_>) -> Result<Vec<Turn>> {
        // Only the conditions in use are written out, so that SQLite can choose an index.
        let conditions = [
            filter.project.map(|_| " AND project = ?1"),
            filter.conversation.map(|_| " AND conversation = ?2"),
            filter.state.map(|_| " AND state = ?3"),
        ];
        let conditions: String = conditions.into_iter().flatten().collect();
        let sql = format!("{SELECT} WHERE true{conditions} ORDER BY changed DESC LIMIT ?4");
        let params = params![
            filter.project.map(path_bytes),
            filter.conversation,
            filter.state.map(TurnStatus::as_str),
            filter.limit.map_or(i64::MAX, integer),
        ];
        self.read(|tx| tx.all(&sql, params, |row| tx.read_turn(row)))
    }

    /// What [`Batch::set_turn_details`] last stored.
    pub fn turn_details<T: DeserializeOwned>(&self, id: TurnId) -> Result<Option<T>> {
        let json = self.read(|tx| {
            tx.with_cipher(tx.turn(id)?.conversation, |cipher| {
                let sql =
                    "SELECT sealed_details FROM turns WHERE id = ? AND sealed_details NOT NULL";
                tx.first(sql, [id], |row| cipher.open(&[b"details", id.bytes()], blob(row, 0)?))
            })
        })?;
        Ok(json.map(|json| serde_json::from_slice(&json)).transpose()?)
    }
}
