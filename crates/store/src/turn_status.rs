//! The states that a stored turn can be in.

use std::fmt;

use rusqlite::types::{FromSql, FromSqlError, FromSqlResult, ValueRef};
use serde::{Deserialize, Serialize};

/// Where a turn stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TurnStatus {
    /// Under way, or its process crashed: [`Store::is_running`] tells which.
    Running,
    /// Staged, and waiting for a person.
    Held,
    /// Landed.
    Applied,
    /// Finished with nothing to land.
    Unchanged,
    /// Did not finish, and staged nothing.
    Failed,
    /// Held, then thrown away.
    Discarded,
    /// Landed, then reverted.
    Undone,
}

impl TurnStatus {
    const ALL: [Self; 7] = [
        Self::Running,
        Self::Held,
        Self::Applied,
        Self::Unchanged,
        Self::Failed,
        Self::Discarded,
        Self::Undone,
    ];

    /// The state's name in lower case.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Held => "held",
            Self::Applied => "applied",
            Self::Unchanged => "unchanged",
            Self::Failed => "failed",
            Self::Discarded => "discarded",
            Self::Undone => "undone",
        }
    }
}

impl fmt::Display for TurnStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl FromSql for TurnStatus {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        let name = value.as_str()?;
        Self::ALL.into_iter().find(|state| state.as_str() == name).ok_or(FromSqlError::InvalidType)
    }
}
