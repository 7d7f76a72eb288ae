//! An open transaction, in which every other module reads and writes.

use rusqlite::{Connection, Params, Row};

use crate::Result;
use crate::keys::Keys;

/// An open transaction, with the keys to its content.
pub(crate) struct Tx<'a> {
    pub(crate) db: &'a Connection,
    pub(crate) keys: &'a Keys,
}

impl Tx<'_> {
    pub(crate) fn execute(&self, sql: &str, params: impl Params) -> Result<usize> {
        Ok(self.db.prepare_cached(sql)?.execute(params)?)
    }

    pub(crate) fn all<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row<'_>) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.db.prepare_cached(sql)?.query_and_then(params, read)?.collect()
    }

    pub(crate) fn first<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row<'_>) -> Result<T>,
    ) -> Result<Option<T>> {
        self.db.prepare_cached(sql)?.query_and_then(params, read)?.next().transpose()
    }
}
