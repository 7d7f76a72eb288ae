//! Checking the chain from its start, in constant memory.

use std::fmt;

use rusqlite::Row;
use serde::Serialize;

use crate::chain::Anchored;
use crate::chain::Linked;
use crate::chain::{AuditHead, CHAIN_BROKEN, ChainLink};
use crate::tx::Tx;
use crate::values::{blob, integer};
use crate::{Error, Result, Store};

/// Entries checked in one snapshot, so that a long check holds up nobody.
const PAGE: u64 = 10_000;

/// The outcome of [`Store::verify_audit`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub struct Verification {
    /// The last entry that was found in order; its `seq` is how many were.
    pub head: AuditHead,
    /// The first thing wrong, or `None` if the record is whole.
    pub broken: Option<AuditBreak>,
}

/// Where and how the record is broken.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub struct AuditBreak {
    /// The number of the first bad or missing entry.
    pub seq: u64,
    /// What is wrong there.
    pub kind: BreakKind,
}

/// A way in which the record can be broken.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum BreakKind {
    /// The entry was changed, or was not written by Escrow.
    Edited,
    /// The entry is gone, and later ones remain.
    Removed,
    /// The entry is elsewhere in the record.
    Reordered,
    /// The record ends before the anchored head.
    CutOff,
    /// The record is another than the anchored one, from this entry or earlier.
    Replaced,
    /// The entry's detail cannot be read, though its conversation was never deleted.
    DetailLost,
    /// The anchor is missing or not validly signed, so entries may have been cut off.
    Unanchored,
    /// The anchor and the record disagreed when this entry was written, and it says how.
    /// Reported only if nothing else is wrong, so that it cannot hide a later break.
    Recorded,
}

impl fmt::Display for AuditBreak {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let what = match self.kind {
            BreakKind::Edited => "was edited",
            BreakKind::Removed => "was removed",
            BreakKind::Reordered => "is out of order",
            BreakKind::CutOff => "and all after it were cut off",
            BreakKind::Replaced => "is not the one that was anchored: the record was replaced",
            BreakKind::DetailLost => "has lost its detail, but no deletion is on record",
            BreakKind::Unanchored => {
                "and later ones may be cut off: audit.anchor is missing or invalid"
            }
            BreakKind::Recorded => {
                "was written after the record had been cut off or had lost its anchor"
            }
        };
        write!(f, "audit entry {} {what}", self.seq)
    }
}

fn linked<'row>(row: &'row Row<'_>) -> Result<Linked<'row>> {
    Ok(Linked {
        time: row.get(1)?,
        project: row.get_ref(2)?.as_blob_or_null()?,
        conversation: row.get_ref(3)?.as_str_or_null()?,
        turn: row.get_ref(4)?.as_str_or_null()?,
        kind: row.get_ref(5)?.as_str()?,
        facts: blob(row, 6)?,
        detail: row.get_ref(7)?.as_blob_or_null()?,
        previous: blob(row, 8)?,
    })
}

struct Walk {
    head: ChainLink,
    anchored: Option<ChainLink>,
    recorded: Option<u64>,
    /// The conversations last found to be accounted for.
    accounted: Vec<String>,
}

impl Walk {
    /// Checks the next entries, and says what is wrong with the one after `head`, if anything.
    fn page(&mut self, tx: &Tx<'_>) -> Result<Option<BreakKind>> {
        let mut query =
            tx.db.prepare_cached("SELECT * FROM audit WHERE seq > ? ORDER BY seq LIMIT ?")?;
        // The first page also meets rows that were slipped in before entry 1.
        let after = if self.head.seq == 0 { i64::MIN } else { integer(self.head.seq) };
        let mut rows = query.query([after, integer(PAGE)])?;
        while let Some(row) = rows.next()? {
            if let Some(kind) = self.step(tx, row)? {
                return Ok(Some(kind));
            }
        }
        Ok(None)
    }

    fn step(&mut self, tx: &Tx<'_>, row: &Row<'_>) -> Result<Option<BreakKind>> {
        let seq = self.head.seq + 1;
        let found: i64 = row.get(0)?;
        if found > integer(seq) {
            return self.moved_or_removed(tx);
        }
        let Ok(entry) = linked(row) else { return Ok(Some(BreakKind::Edited)) };
        let link = ChainLink { seq, code: entry.code(&tx.keys.chain) };
        if blob(row, 9).ok() != Some(&link.code) {
            return Ok(Some(BreakKind::Edited));
        }
        if found < integer(seq) || entry.previous != self.head.code {
            return self.moved_or_removed(tx);
        }
        if self.anchored.is_some_and(|anchored| anchored.seq == seq && anchored != link) {
            return Ok(Some(BreakKind::Replaced));
        }
        if let (Some(conversation), Some(_)) = (entry.conversation, entry.detail)
            && !self.is_accounted_for(tx, conversation)?
        {
            return Ok(Some(BreakKind::DetailLost));
        }
        if entry.kind == CHAIN_BROKEN {
            self.recorded.get_or_insert(seq);
        }
        self.head = link;
        Ok(None)
    }

    fn moved_or_removed(&self, tx: &Tx<'_>) -> Result<Option<BreakKind>> {
        let sql = "SELECT 1 FROM audit WHERE previous = ? LIMIT 1";
        let elsewhere = tx.first(sql, [self.head.code], |_| Ok(()))?.is_some();
        Ok(Some(if elsewhere { BreakKind::Reordered } else { BreakKind::Removed }))
    }

    /// Whether the conversation still has its key, or its deletion is on record.
    fn is_accounted_for(&mut self, tx: &Tx<'_>, conversation: &str) -> Result<bool> {
        if self.accounted.iter().any(|known| known == conversation) {
            return Ok(true);
        }
        let has_key = match tx.cipher_if_present(conversation.parse()?) {
            Err(Error::Corrupt(_)) => false,
            cipher => cipher?.is_some(),
        };
        let sql = "SELECT 1 FROM audit WHERE conversation = ? AND kind = 'conversation_deleted'";
        if !has_key && tx.first(sql, [conversation], |_| Ok(()))?.is_none() {
            return Ok(false);
        }
        self.accounted.truncate(15);
        self.accounted.insert(0, conversation.into());
        Ok(true)
    }
}

impl Store {
    /// Checks every entry and the anchor. Other processes can go on writing meanwhile.
    pub fn verify_audit(&self) -> Result<Verification> {
        // The anchor is read first, so that it cannot be ahead of an honest chain.
        let anchored = match self.locks.write().and_then(|_lock| self.anchor.read(&self.keys))? {
            Anchored::At(link) => Some(link),
            Anchored::Missing | Anchored::Invalid => None,
        };
        let mut walk =
            Walk { head: ChainLink::START, anchored, recorded: None, accounted: Vec::new() };
        let in_chain = loop {
            let start = walk.head.seq;
            let kind = self.read(|tx| walk.page(tx))?;
            if kind.is_some() || walk.head.seq - start < PAGE {
                break kind;
            }
        };
        let at_end = match anchored {
            None => Some(BreakKind::Unanchored),
            Some(anchored) => (anchored.seq > walk.head.seq).then_some(BreakKind::CutOff),
        };
        let broken = in_chain.or(at_end).map(|kind| AuditBreak { seq: walk.head.seq + 1, kind });
        let recorded = walk.recorded.map(|seq| AuditBreak { seq, kind: BreakKind::Recorded });
        Ok(Verification { head: walk.head.head(), broken: broken.or(recorded) })
    }
}
