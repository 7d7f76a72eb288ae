//! The database's side of a landing, a recovery and an undo.

use escrow_store::TurnId;

use super::{BoxFuture, Permit};
use crate::outcome::Sql;
use crate::project::{NewerRows, OpenProject, TurnRecord, Way};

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
        project: &'a OpenProject,
        commit: &'a Commit<'a>,
        permit: &'a Permit,
    ) -> BoxFuture<'a, Result<String, Uncommitted>>;

    /// Whether that transaction has committed. If it has not, it never will.
    fn has_committed<'a>(
        &'a self,
        project: &'a OpenProject,
        commit: &'a Commit<'a>,
    ) -> BoxFuture<'a, Result<bool, String>>;

    /// A warning, if reversing `turn` would take rows away that came after it.
    fn newer_rows<'a>(
        &'a self,
        project: &'a OpenProject,
        turn: TurnId,
        way: Way,
    ) -> BoxFuture<'a, Result<Option<String>, String>>;

    /// The files of a turn are about to be reversed. If they are, the data follows, even after a crash.
    fn will_reverse<'a>(
        &'a self,
        project: &'a OpenProject,
        record: &'a TurnRecord,
        way: Way,
        rows: NewerRows,
    ) -> BoxFuture<'a, Result<Reversal, String>>;
}

/// To be called once the files have been reversed. It gives what to tell the user about the data.
pub type Reversal = Box<dyn FnOnce() -> Vec<String> + Send>;
