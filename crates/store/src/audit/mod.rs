//! Adds to the audit record, reads it and verifies it.

mod read;
mod verify;

pub use self::read::{AuditEntries, AuditEntry, AuditFilter};
pub use self::verify::{AuditBreak, BreakKind, Verification};
use crate::chain::ChainLink;
use crate::crypto::hex;
use crate::{AuditHead, AuditRecord, Durability, Result, Store};
use ring::signature::KeyPair;

impl Store {
    /// Commits one record by itself, and returns the new head.
    pub fn audit(&self, record: AuditRecord) -> Result<AuditHead> {
        match self.write_audited(&[record], Durability::PowerCut, |_| Ok(()))? {
            ((), Some(head)) => Ok(head),
            ((), None) => self.audit_head(),
        }
    }

    /// The chain's present head.
    pub fn audit_head(&self) -> Result<AuditHead> {
        self.read(|tx| Ok(ChainLink::last(tx)?.head()))
    }

    /// Whether the chain passes through `head`. If [`Store::verify_audit`] also finds no break,
    /// everything up to `head` is as it was when `head` was noted.
    pub fn audit_contains(&self, head: AuditHead) -> Result<bool> {
        self.read(|tx| Ok(ChainLink::at(tx, head.seq)?.is_some_and(|link| link.head() == head)))
    }

    /// The Ed25519 public key that checks the signature in `audit.anchor`, in hexadecimal.
    pub fn audit_public_key(&self) -> Result<String> {
        Ok(hex(self.anchor.signer(&self.keys)?.public_key().as_ref()))
    }
}
