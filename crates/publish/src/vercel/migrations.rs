//! The migrations that a publish runs on production's database.

use escrow_agent::OpenProject;
use escrow_database::{Migration, Migrator};
use escrow_store::ContentHash;
use escrow_text::Remedy;

use super::source::Upload;
use crate::PlannedMigration;
use crate::error::{Error, Result};
use crate::links::Links;

/// What Escrow knows of production's database.
pub(super) enum ProductionDatabase<'a> {
    At(&'a Migrator),
    /// Only Vercel has its URL.
    Elsewhere,
    Missing,
}

/// Those that production lacks. `notes` learns why any are passed over.
pub(super) async fn due(
    source: &Upload,
    production: ProductionDatabase<'_>,
    links: &Links,
    notes: &mut Vec<String>,
) -> Result<Vec<PlannedMigration>> {
    let all = &source.migrations;
    let mut none = |why: &str| {
        notes.push(format!("No migration is run, because {why}."));
        Vec::new()
    };
    let due = match production {
        _ if all.is_empty() => Vec::new(),
        _ if all.iter().any(Migration::has_down_part) => none("they are written for another tool"),
        ProductionDatabase::At(migrator) => migrator.unapplied(all.clone()).await?,
        ProductionDatabase::Missing if source.manifest("package.json").has_script("migrate") => {
            return Err(Error::NotReady(
                "the app needs a database that Vercel can reach. Nothing was published".into(),
            )
            .with(Remedy::CreateDatabase));
        }
        _ => none("Escrow has no URL of production's database"),
    };
    due.iter().try_for_each(Migration::check)?;
    for (name, hash) in &links.migrations {
        match all.iter().find(|it| it.name == *name) {
            None => notes.push(format!(
                "{name} has run on production and stays, though this commit lacks it."
            )),
            // After an undo, a new migration can get the name of an old one.
            Some(it) if ContentHash::of(&it.sql).to_string() != *hash && !due.contains(it) => {
                return Err(Error::Conflict(format!(
                    "migrations/{name} has run on production with another text, so this one would be passed over. Nothing was published; give the new text a file of its own"
                )));
            }
            Some(_) => {}
        }
    }
    Ok(due.into_iter().map(|Migration { name, sql }| PlannedMigration { name, sql }).collect())
}

/// Runs `due`, and remembers the text of each, so that a later change to one is noticed.
pub(super) async fn run(
    project: &OpenProject,
    migrator: &Migrator,
    due: &[PlannedMigration],
) -> Result<()> {
    let due: Vec<_> =
        due.iter().cloned().map(|PlannedMigration { name, sql }| Migration { name, sql }).collect();
    let mut remembered = Ok(());
    let remember = |ran: &Migration| {
        let entry = (ran.name.clone(), ContentHash::of(&ran.sql).to_string());
        if let Err(error) = Links::update(project, |links| links.migrations.extend([entry])) {
            remembered = Err(error);
        }
    };
    migrator.run(&due, remember).await?;
    remembered
}
