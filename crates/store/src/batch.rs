//! Several writes that reach the disk together.

use std::fmt;

use crate::tx::Tx;
use crate::{AuditHead, AuditRecord, Durability, Result, Store};

type Write = Box<dyn Fn(&Tx<'_>, &mut Committed) -> Result<()> + Send + Sync>;

/// Writes to commit in order, all or none, with one sync. Building one touches no file, and a
/// write may refer to what an earlier one in the same batch creates.
#[derive(Default)]
#[must_use = "nothing is written until `Store::commit`"]
pub struct Batch {
    writes: Vec<Write>,
    records: Vec<AuditRecord>,
}

/// What a commit assigned.
#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub struct Committed {
    /// The sequence number of each appended entry, in order.
    pub entries: Vec<u64>,
    /// The head of the audit chain, if the batch added to it.
    pub audit_head: Option<AuditHead>,
}

impl Batch {
    /// An empty batch.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether there is nothing to commit.
    pub fn is_empty(&self) -> bool {
        self.writes.is_empty() && self.records.is_empty()
    }

    /// Adds a record to the audit chain.
    pub fn audit(&mut self, record: AuditRecord) {
        self.records.push(record);
    }

    pub(crate) fn push(
        &mut self,
        write: impl Fn(&Tx<'_>, &mut Committed) -> Result<()> + Send + Sync + 'static,
    ) {
        self.writes.push(Box::new(write));
    }
}

impl fmt::Debug for Batch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Batch({} writes, {} audit records)", self.writes.len(), self.records.len())
    }
}

impl Store {
    /// Commits `batch` and empties it. After a failure it is left as it was, to try again.
    pub fn commit(&self, batch: &mut Batch) -> Result<Committed> {
        self.commit_against(Durability::PowerCut, batch)
    }

    /// As [`Store::commit`], with a choice of what it must outlive.
    pub fn commit_against(&self, durability: Durability, batch: &mut Batch) -> Result<Committed> {
        let mut committed = Committed::default();
        if batch.is_empty() {
            return Ok(committed);
        }
        ((), committed.audit_head) = self.write_audited(&batch.records, durability, |tx| {
            committed.entries.clear();
            batch.writes.iter().try_for_each(|write| write(tx, &mut committed))
        })?;
        *batch = Batch::new();
        Ok(committed)
    }

    /// Builds a batch and commits it: `store.save(|batch| batch.create_conversation(…))`.
    pub fn save<T>(&self, build: impl FnOnce(&mut Batch) -> Result<T>) -> Result<T> {
        let mut batch = Batch::new();
        let value = build(&mut batch)?;
        self.commit(&mut batch)?;
        Ok(value)
    }
}
