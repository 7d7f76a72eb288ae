//! Random ids: twelve hexadecimal digits, short enough to type and safe in a file name.

use std::fmt;
use std::str::FromStr;

use rusqlite::Connection;
use rusqlite::types::{FromSql, FromSqlError, FromSqlResult, ToSql, ToSqlOutput, ValueRef};
use serde::{Deserialize, Serialize};

use crate::crypto::{hex, random, unhex};
use crate::{Error, Result};

const ID_BYTES: usize = 6;

macro_rules! id {
    ($(#[$doc:meta])* $name:ident, $what:literal, $table:literal) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(into = "String", try_from = "String")]
        pub struct $name([u8; ID_BYTES]);

        impl $name {
            pub(crate) fn generate() -> Result<Self> {
                random().map(Self)
            }

            pub(crate) fn bytes(&self) -> &[u8] {
                &self.0
            }

            pub(crate) fn not_found(self) -> Error {
                Error::NotFound { what: $what, id: self.to_string() }
            }

            pub(crate) fn find(db: &Connection, prefix: &str) -> Result<Self> {
                find(db, $table, $what, prefix)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&hex(&self.0))
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(self, f)
            }
        }

        impl FromStr for $name {
            type Err = Error;

            fn from_str(text: &str) -> Result<Self> {
                unhex(text).map(Self).ok_or_else(|| Error::NotFound { what: $what, id: text.into() })
            }
        }

        impl TryFrom<String> for $name {
            type Error = Error;

            fn try_from(text: String) -> Result<Self> {
                text.parse()
            }
        }

        impl From<$name> for String {
            fn from(id: $name) -> Self {
                id.to_string()
            }
        }

        impl ToSql for $name {
            fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
                Ok(self.to_string().into())
            }
        }

        impl FromSql for $name {
            fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
                unhex(value.as_str()?).map(Self).ok_or(FromSqlError::InvalidType)
            }
        }
    };
}

id!(
    /// Names a conversation.
    ConversationId, "conversation", "conversations"
);
id!(
    /// Names a turn.
    TurnId, "turn", "turns"
);

fn find<T: FromSql>(db: &Connection, table: &str, what: &'static str, prefix: &str) -> Result<T> {
    let not_found = || Error::NotFound { what, id: prefix.into() };
    if prefix.is_empty() || !prefix.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return Err(not_found());
    }
    // `g` sorts after every hexadecimal digit.
    let sql = format!("SELECT id FROM {table} WHERE id >= ?1 AND id < ?1 || 'g' LIMIT 2");
    let mut query = db.prepare_cached(&sql)?;
    let mut ids = query.query_map([prefix.to_ascii_lowercase()], |row| row.get(0))?;
    let id = ids.next().ok_or_else(not_found)??;
    match ids.next() {
        None => Ok(id),
        Some(_) => Err(Error::Ambiguous { what, prefix: prefix.into() }),
    }
}
