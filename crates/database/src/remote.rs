//! The interface to a database that is reached through a service's API instead of the Postgres protocol.

use escrow_agent::OpenProject;
use escrow_policy::Permit;
use escrow_sql::Undelivered;
use futures_util::future::BoxFuture;

use crate::error::Result;

/// Runs SQL through a service's API. `escrow-publish` implements it for Supabase, because it holds the tokens.
pub trait RemoteSql: Send + Sync {
    /// Returns a name for a person to read. It holds no secret, and no other database has the same one.
    fn name(&self) -> String;

    /// Sends `sql` once, with no retry, and returns the first value of the last row.
    fn query<'a>(
        &'a self,
        sql: &'a str,
        permit: &'a Permit,
    ) -> BoxFuture<'a, Result<String, Undelivered>>;
}

/// Returns the Supabase database that a project is linked to, if any. Every turn calls it, so it must be cheap.
pub type FindRemote = fn(&OpenProject) -> Result<Option<Box<dyn RemoteSql>>>;
