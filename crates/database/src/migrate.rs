//! Runs migration files on a database that does not apply them by itself.

use escrow_agent::OpenProject;
use escrow_sql::Remote;

use crate::error::{Error, Result};
use crate::migrations::{APPLIED, Migration, TIME, recorded};
use crate::target::LinkedDatabase;

/// Those of `all` that the database at `url` has not had, in order.
pub async fn unapplied_migrations(url: &str, mut all: Vec<Migration>) -> Result<Vec<Migration>> {
    let answer = at(url)?.send(APPLIED, TIME).await?;
    let applied = recorded(&answer);
    all.retain(|migration| !applied.contains(&migration.name));
    all.sort_by(|one, other| one.name.cmp(&other.name));
    Ok(all)
}

/// Runs `migrations` on the database at `url`, each in a transaction of its own. It stops at the first that fails.
pub async fn migrate(project: &OpenProject, url: &str, migrations: &[Migration]) -> Result<()> {
    run(project, &at(url)?, migrations).await
}

pub(crate) async fn run(
    project: &OpenProject,
    target: &LinkedDatabase,
    migrations: &[Migration],
) -> Result<()> {
    migrations.iter().try_for_each(Migration::check)?;
    for migration in migrations {
        project.record_action("migration", &format!("{} on {}", migration.name, target.name()))?;
        target.send(&migration.query(), TIME).await.map_err(|why| migration.failed(why))?;
    }
    Ok(())
}

fn at(url: &str) -> Result<LinkedDatabase> {
    let remote = Remote::parse(url)
        .map_err(|why| Error::Invalid(format!("the database's URL cannot be used: {why}")));
    Ok(LinkedDatabase::Url(Box::new(remote?)))
}
