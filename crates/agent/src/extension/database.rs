//! The database's side of a landing, a recovery and an undo.

use escrow_store::TurnId;

use super::{BoxFuture, Permit};
use crate::link::Link;
use crate::outcome::Sql;
use crate::workspace::{TurnRecord, Way, Workspace};

/// All of a turn's waiting SQL.
pub struct Commit<'a> {
    /// Its turn.
    pub turn: TurnId,
    /// To be stored in the same transaction. Where it is stored already, nothing must run.
    pub marker: &'a str,
    /// The statements, in order. There is at least one batch.
    pub batches: &'a [Sql],
}

/// Why SQL cannot be called committed.
#[derive(Debug)]
pub enum Uncommitted {
    /// It is known that no row changed.
    Failed(String),
    /// It was sent, and no answer came.
    InDoubt(String),
}

/// Runs SQL for the engine. Errors are words for the user.
pub trait Database: Send + Sync {
    /// Runs the statements in one transaction, and says what they did.
    fn commit<'a>(
        &'a self,
        workspace: &'a Workspace,
        commit: &'a Commit<'a>,
        permit: &'a Permit,
    ) -> BoxFuture<'a, Result<String, Uncommitted>>;

    /// Whether that transaction has committed. It waits for one that is still under way.
    fn has_committed<'a>(
        &'a self,
        workspace: &'a Workspace,
        commit: &'a Commit<'a>,
    ) -> BoxFuture<'a, Result<bool, String>>;

    /// A warning, if reversing `turn` would take rows away that came after it.
    fn newer_rows<'a>(
        &'a self,
        workspace: &'a Workspace,
        turn: TurnId,
        way: Way,
    ) -> BoxFuture<'a, Result<Option<String>, String>>;

    /// The files of `turn` are about to be reversed. If they are, the data must follow, even after a crash.
    fn will_reverse<'a>(
        &'a self,
        workspace: &'a Workspace,
        turn: TurnId,
        way: Way,
    ) -> BoxFuture<'a, Result<(), String>>;

    /// They have been. It tells the user what became of the data.
    fn reversed<'a>(
        &'a self,
        workspace: &'a Workspace,
        record: &'a TurnRecord,
        way: Way,
        link: &'a Link,
    ) -> BoxFuture<'a, ()>;
}
