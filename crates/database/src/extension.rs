//! Connects databases to the agent's turns.

use std::sync::Arc;

use escrow_agent::{Extension, Pending, ToolEntry, Turn, TurnExtension};
use escrow_project::{Database, EndingTurn, ProjectExtension};

use crate::landing::SqlLanding;
use crate::remote::FindRemote;
use crate::{tools, turn_migrations};

/// Returns the extension that gives every turn the SQL tools. Where no database is linked, it costs a few file look-ups.
pub fn extension(find_remote: FindRemote) -> Arc<dyn Extension> {
    Arc::new(DatabaseExtension { landing: SqlLanding { find_remote } })
}

struct DatabaseExtension {
    landing: SqlLanding,
}

impl ProjectExtension for DatabaseExtension {
    fn name(&self) -> &'static str {
        "databases"
    }

    fn due(&self, turn: &EndingTurn<'_>) -> Vec<Pending> {
        turn_migrations::written_as_files(turn, self.landing.find_remote)
    }

    fn database(&self) -> Option<&dyn Database> {
        Some(&self.landing)
    }
}

impl Extension for DatabaseExtension {
    fn tools(&self) -> &'static [ToolEntry] {
        tools::TOOLS
    }

    fn join(&self, turn: &Turn) -> Option<Arc<dyn TurnExtension>> {
        Some(Arc::new(tools::DatabaseTurn::new(turn, self.landing.find_remote)))
    }
}
