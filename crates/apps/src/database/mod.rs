//! A project's database: the app's local one, a Postgres URL or Supabase.
//!
//! The model's SQL is rehearsed at once and commits with the landing. A person looks through [`Data`].

mod data;
mod guest;
mod landing;
mod local;
mod migrations;
mod rehearsal;
mod serving;
mod target;
mod versions;

use std::sync::Arc;

use escrow_agent::Pending;
use escrow_agent::extension::{Database, Extension, Settling, TurnExtension, TurnHandle};

pub use self::data::{Data, DataColumn, DataKind, DataOverview, DataRows, DataTable};
pub(crate) use self::local::{Side, forget};
pub use self::migrations::Migration;
pub(crate) use self::migrations::{migrate, name_at as migration_at, unapplied_migrations};
pub(crate) use self::serving::{DataSource, Serving};
pub(crate) use self::versions::Rewind;

/// Gives every turn `execute_sql`. Where no database is linked, that costs a few looks at the disk.
pub(crate) struct Databases;

impl Extension for Databases {
    fn name(&self) -> &'static str {
        "databases"
    }

    fn join(&self, turn: TurnHandle<'_>) -> Option<Arc<dyn TurnExtension>> {
        Some(Arc::new(guest::SqlGuest::new(turn)))
    }

    fn due(&self, turn: &Settling<'_>) -> Vec<Pending> {
        migrations::written_by_hand(turn)
    }

    fn database(&self) -> Option<&dyn Database> {
        Some(self)
    }
}
