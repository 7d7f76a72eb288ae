//! Connects databases to the agent's turns.

use std::sync::Arc;

use escrow_agent::extension::{Database, Extension, Settling, TurnExtension, TurnHandle};
use escrow_agent::{Engine, Pending};

use crate::landing::SqlLanding;
use crate::remote::FindRemote;
use crate::{tools, turn_migrations};

/// Gives every turn the SQL tools. Where no database is linked, that costs a turn a few file look-ups.
pub fn register(engine: &Engine, find_remote: FindRemote) {
    engine.extend(Arc::new(DatabaseExtension { landing: SqlLanding { find_remote } }));
}

struct DatabaseExtension {
    landing: SqlLanding,
}

impl Extension for DatabaseExtension {
    fn name(&self) -> &'static str {
        "databases"
    }

    fn join(&self, turn: TurnHandle<'_>) -> Option<Arc<dyn TurnExtension>> {
        Some(Arc::new(tools::SqlTools::new(turn, self.landing.find_remote)))
    }

    fn due(&self, turn: &Settling<'_>) -> Vec<Pending> {
        turn_migrations::written_as_files(turn, self.landing.find_remote)
    }

    fn database(&self) -> Option<&dyn Database> {
        Some(&self.landing)
    }
}
