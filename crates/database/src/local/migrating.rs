//! Gives the local database the migration files that no landing has run: those from a pull, say, or an editor.

use escrow_policy::{Authority, Permit, Refusal, Taint, TaintSource};
use escrow_sql::{Script, Undelivered};
use escrow_store::TurnId;

use super::{DatabaseGuard, LOCAL, QUERY_TIMEOUT, history};
use crate::error::{Error, Result};
use crate::migrations::{self, Migration};
use crate::requests::is_harmless;

impl DatabaseGuard {
    /// Returns the migration files that the database has not had, in order.
    pub(crate) async fn unapplied(&mut self) -> Result<Vec<Migration>> {
        let applied = migrations::recorded(&self.query(migrations::APPLIED, QUERY_TIMEOUT).await?);
        let project = &self.local.0.project;
        let names = migrations::landed_names(project).into_iter();
        names
            .filter(|name| !applied.contains(name))
            .map(|name| Migration::landed(project, &name))
            .collect()
    }

    /// Runs the waiting migrations if policy allows them. `approved` is a permit that a person has given already.
    pub(crate) async fn migrate(&mut self, approved: Option<&Permit>) -> Result<()> {
        let project = self.local.0.project.clone();
        let names = migrations::landed_names(&project);
        if self.state.server.as_ref().is_some_and(|server| server.migrated == names) {
            return Ok(());
        }
        let (mut waiting, mut taint) = (Vec::new(), Taint::new());
        for migration in self.unapplied().await? {
            migration.check()?;
            let landed_by = project.turns().last_to_change(&migration.path(), history::KEPT)?;
            let tainted = landed_by
                .iter()
                .filter(|it| it.details.tainted)
                .filter_map(|it| it.turn.conversation);
            taint.extend(tainted.map(|id| TaintSource::Conversation(id.to_string())));
            // A turn with SQL of its own has its snapshot already.
            let turn =
                landed_by.filter(|it| it.details.committed_sql.is_empty()).map(|it| it.turn.id);
            waiting.push((turn, migration));
        }
        if !waiting.is_empty() {
            let authority = project.authority(taint)?;
            let permit = self
                .permit(&authority, waiting.iter().map(|it| it.1.clone()).collect(), approved)
                .await?;
            for together in waiting.chunk_by(|one, next| one.0 == next.0) {
                self.run_together(together, &authority, &permit).await?;
            }
        }
        self.state.server.iter_mut().for_each(|server| server.migrated.clone_from(&names));
        Ok(())
    }

    /// Migrations need no question if they only add, or if the database has nothing to lose.
    async fn permit(
        &mut self,
        authority: &Authority,
        waiting: Vec<Migration>,
        approved: Option<&Permit>,
    ) -> Result<Permit> {
        if let Some(permit) =
            approved.filter(|it| it.allows(&migrations::effect(LOCAL, &waiting, |_| false)))
        {
            return Ok(permit.clone());
        }
        let is_empty = self.contents().await?.is_empty();
        let is_cleared = |script: &Script| is_empty || is_harmless(script, true);
        let effect = migrations::effect(LOCAL, &waiting, is_cleared);
        authority.authorize(migrations::TOOL, vec![effect]).await.map_err(|refusal| {
            let names: Vec<String> = waiting.iter().map(Migration::path).collect();
            match refusal {
                Refusal::Unattended { .. } => {
                    Error::MigrationsWait(names.join(", "), escrow_text::Remedy::Migrate)
                }
                refusal => Error::Denied(format!(
                    "{} did not run on {LOCAL}, because {}",
                    names.join(", "),
                    refusal.reason()
                )),
            }
        })
    }

    /// Runs the migrations that one turn brought, after the snapshot by which undoing it takes them back.
    async fn run_together(
        &mut self,
        together: &[(Option<TurnId>, Migration)],
        authority: &Authority,
        permit: &Permit,
    ) -> Result<()> {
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
            authority.record(permit, migration.audit_record(LOCAL))?;
        }
        self.after_change(*turn).await
    }
}
