//! Gives the local database the migration files that no landing has run: those from a pull, say, or an editor.

use escrow_sql::Undelivered;
use escrow_store::TurnId;

use super::{DatabaseGuard, LOCAL, QUERY_TIMEOUT, history};
use crate::error::Result;
use crate::migrations::{self, Migration};

impl DatabaseGuard {
    pub(super) async fn migrate(&mut self) -> Result<()> {
        let project = self.local.0.project.clone();
        let names = migrations::landed_names(&project);
        if self.state.server.as_ref().is_some_and(|server| server.migrated == names) {
            return Ok(());
        }
        let applied = self.query(migrations::APPLIED, QUERY_TIMEOUT).await?;
        let applied = migrations::recorded(&applied);
        let mut waiting = Vec::new();
        for name in names.iter().filter(|name| !applied.contains(name)) {
            let migration = Migration::landed(&project, name)?;
            migration.check()?;
            let landed_by = project.last_to_change(&migration.path(), history::KEPT)?;
            // A turn with SQL of its own has its snapshot already.
            let turn =
                landed_by.filter(|it| it.details.committed_sql.is_empty()).map(|it| it.turn.id);
            waiting.push((turn, migration));
        }
        for together in waiting.chunk_by(|one, next| one.0 == next.0) {
            self.run_together(together).await?;
        }
        self.state.server.iter_mut().for_each(|server| server.migrated.clone_from(&names));
        Ok(())
    }

    /// Runs the migrations that one turn brought, after the snapshot by which undoing it takes them back.
    async fn run_together(&mut self, together: &[(Option<TurnId>, Migration)]) -> Result<()> {
        let Some((turn, first)) = together.first() else { return Ok(()) };
        if turn.is_some() || !self.contents().await?.is_empty() {
            self.before_change(*turn, &first.path()).await?;
        }
        for (_, migration) in together {
            if let Err(why) = self.query(&migration.query(), migrations::TIME).await {
                if migration == first && matches!(why, Undelivered::NotRun(_)) {
                    self.after_failure(&first.path())?;
                }
                return Err(migration.failed(why));
            }
            let detail = format!("{} on {LOCAL}", migration.name);
            self.local.0.project.record_action("migration", &detail)?;
        }
        self.after_change(*turn).await
    }
}
