//! Makes new ids, and finds stored ones by their first digits.

use rusqlite::Connection;
use rusqlite::types::FromSql;

use crate::crypto::random;
use crate::{ConversationId, Error, Result, TurnId};

macro_rules! stored_in {
    ($name:ident, $table:literal) => {
        impl $name {
            pub(crate) fn generate() -> Result<Self> {
                random().map(Self)
            }

            pub(crate) fn not_found(self) -> Error {
                Error::NotFound { what: Self::WHAT, id: self.to_string() }
            }

            pub(crate) fn find(db: &Connection, prefix: &str) -> Result<Self> {
                find(db, $table, Self::WHAT, prefix)
            }
        }
    };
}

stored_in!(ConversationId, "conversations");
stored_in!(TurnId, "turns");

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
