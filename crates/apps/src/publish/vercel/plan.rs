//! Working out what a publish would do.

use escrow_agent::Workspace;
use escrow_services::Service;
use escrow_services::vercel::{Project, Vercel};
use escrow_store::ContentHash;
use serde_json::json;

use super::source::Source;
use super::variables::{self, Variable};
use crate::database::{Migration, migrate, unapplied_migrations};
use crate::error::{Error, Result};
use crate::publish::leaks::Secrets;
use crate::publish::links::Links;
use crate::publish::{PlannedMigration, PlannedVariable, PublishPlan, Publisher, not_linked};

const DATABASE_URL: &str = "DATABASE_URL";
const AUTH_SECRET: &str = "BETTER_AUTH_SECRET";

/// A plan, with all that carrying it out needs.
pub(super) struct Prepared {
    pub(super) plan: PublishPlan,
    pub(super) vercel: Vercel,
    pub(super) project: Project,
    pub(super) source: Source,
    pub(super) variables: Vec<(String, String)>,
    /// This machine's values of the variables that Vercel keeps, for the trial build.
    pub(super) stand_ins: Vec<(String, String)>,
    pub(super) secrets: Secrets,
    /// The URL by which production's database is migrated.
    database: Option<String>,
}

impl Publisher {
    /// What publishing the current commit would do. It changes nothing.
    pub async fn plan(&self) -> Result<PublishPlan> {
        Ok(self.prepare().await?.plan)
    }

    pub(super) async fn prepare(&self) -> Result<Prepared> {
        let links = self.links()?;
        let linked = links.vercel.ok_or_else(|| not_linked(Service::Vercel))?;
        self.refuse_filter("", "Vercel's own tools")?;
        let (source, mut secrets) = self
            .with_git(|publisher, git| Ok((Source::of(git)?, Secrets::of(publisher, git)?)))
            .await?;
        let vercel = Vercel { api: self.api(Service::Vercel, &linked.address)?, team: linked.team };
        let project = vercel.project(&linked.id).await?;
        let present = vercel.variables(&project.id).await?;
        let has = |name: &str| present.iter().any(|it| it == name);

        let mut notes = Vec::new();
        if source.uncommitted > 0 {
            notes.push(format!(
                "Files with changes that are in no commit, and stay behind: {}.",
                source.uncommitted
            ));
        }
        let mut variables = variables::in_env_files(&self.workspace, &mut notes)?;
        // A value for development must not displace one that a person gave production.
        let is_kept = |name: &String, variable: &mut Variable| {
            let is_meant =
                variable.is_for_production() || name == DATABASE_URL && links.neon.is_some();
            has(name) && !links.variables.contains(name) && !is_meant
        };
        let stand_ins: Vec<_> =
            variables.extract_if(.., is_kept).map(|(name, it)| (name, it.value)).collect();
        notes.extend(
            stand_ins
                .iter()
                .map(|(name, _)| format!("{name} keeps the value that it was given on Vercel.")),
        );
        let mut database = variables
            .get(DATABASE_URL)
            .map(|it| (format!("{DATABASE_URL} of {}", it.source), it.value.clone()));
        if let Some(neon) = &links.neon {
            let (urls, source) = (
                self.neon_production(neon).await?,
                format!("the default branch of {} on Neon", neon.name),
            );
            notes.retain(|note| !note.starts_with(&format!("{DATABASE_URL} ")));
            database = Some((source.clone(), urls.direct));
            variables.insert(DATABASE_URL.into(), Variable { value: urls.pooled, source });
        }
        variables.iter().for_each(|(name, variable)| secrets.learn(name, &variable.value));
        for file in &source.files {
            secrets.check(&file.path, &file.bytes).map_err(|found| {
                Error::Refused(format!("{found}. Nothing was published; keep it in an env file, and commit the file without it"))
            })?;
        }

        let (package, all) = (source.manifest("package.json"), migrations_in(&source)?);
        let migrations = match &database {
            _ if all.is_empty() => Vec::new(),
            _ if all.iter().any(has_a_way_back) => {
                notes
                    .push("No migration is run, because they are written for another tool.".into());
                Vec::new()
            }
            Some((_, url)) => unapplied_migrations(url, all.clone())
                .await
                .map_err(|error| Error::Refused(secrets.redact(&error.to_string())))?,
            None if has(DATABASE_URL) || !package.has_script("migrate") => {
                notes.push(
                    "No migration is run, because Escrow has no URL of production's database."
                        .into(),
                );
                Vec::new()
            }
            None => {
                return Err(Error::Refused(format!(
                    "the app needs a database that Vercel can reach. Nothing was published; run `escrow neon create`, or set {DATABASE_URL} in .env.production.local"
                )));
            }
        };

        for (name, hash) in &links.migrations {
            match all.iter().find(|it| it.name == *name) {
                None => notes.push(format!(
                    "{name} has run on production and stays, though this commit lacks it."
                )),
                // After an undo, a new migration can get the name of an old one.
                Some(it)
                    if ContentHash::of(&it.sql).to_string() != *hash
                        && !migrations.contains(it) =>
                {
                    return Err(Error::Refused(format!(
                        "migrations/{name} has run on production with another text, so this one would be passed over. Nothing was published; give the new text a file of its own"
                    )));
                }
                Some(_) => {}
            }
        }
        let migrations: Vec<_> = migrations
            .into_iter()
            .map(|Migration { name, sql }| PlannedMigration { name, sql })
            .collect();

        // A secret that is yet to be made is covered by its name.
        let values: Vec<_> = variables.iter().map(|(name, it)| [name, &it.value]).collect();
        let makes_secret = package.depends_on("better-auth")
            && !has(AUTH_SECRET)
            && !variables.contains_key(AUTH_SECRET);
        let covered = json!([
            linked.address,
            project.id,
            source.commit,
            values,
            makes_secret,
            database,
            migrations
        ]);
        if makes_secret {
            let value = crate::random_secret()?;
            secrets.learn(AUTH_SECRET, &value);
            variables.insert(
                AUTH_SECRET.into(),
                Variable { value, source: "made once, and kept only on Vercel".into() },
            );
        }
        let planned = |(name, variable): (&String, &Variable)| PlannedVariable {
            name: name.clone(),
            source: variable.source.clone() + if has(name) { ", in place of Vercel's" } else { "" },
        };
        let (name, database) = database.filter(|_| !all.is_empty()).unzip();
        let plan = PublishPlan {
            digest: ContentHash::of(covered.to_string()).to_string(),
            project: project.name.clone(),
            commit: source.commit.clone(),
            summary: secrets.redact(&source.summary),
            files: source.files.len(),
            variables: variables.iter().map(planned).collect(),
            database: name,
            migrations,
            notes,
        };
        let variables = variables.into_iter().map(|(name, it)| (name, it.value)).collect();
        Ok(Prepared { plan, vercel, project, source, variables, stand_ins, secrets, database })
    }
}

impl Prepared {
    pub(super) async fn migrate(&self, workspace: &Workspace) -> Result<()> {
        let Some(url) = &self.database else { return Ok(()) };
        for PlannedMigration { name, sql } in self.plan.migrations.iter().cloned() {
            let ran = (name.clone(), ContentHash::of(&sql).to_string());
            migrate(workspace, url, &[Migration { name, sql }]).await?;
            Links::update(workspace, |links| links.migrations.extend([ran]))?;
        }
        Ok(())
    }
}

impl PublishPlan {
    /// For the audit record.
    pub(super) fn record(&self) -> String {
        let variables: Vec<_> = self.variables.iter().map(|it| it.name.as_str()).collect();
        let migrations: Vec<_> = self.migrations.iter().map(|it| it.name.as_str()).collect();
        format!(
            "{} to {}; variables: {}; migrations: {}",
            self.commit,
            self.project,
            variables.join(" "),
            migrations.join(" ")
        )
    }
}

/// The commit's `migrations/*.sql`.
fn migrations_in(source: &Source) -> Result<Vec<Migration>> {
    let migration = |file: &escrow_services::vercel::File| {
        let name = file.path.strip_prefix("migrations/")?;
        let is_one = name.ends_with(".sql") && !name.contains('/') && !name.starts_with('.');
        is_one.then(|| Migration::new(name, &file.bytes))
    };
    source.files.iter().filter_map(migration).collect()
}

/// Other tools keep the way back beside the way forward, and running both would drop tables.
fn has_a_way_back(migration: &Migration) -> bool {
    let sql = migration.sql.to_ascii_lowercase();
    [".down.sql", ".undo.sql", ".rollback.sql"].iter().any(|end| migration.name.ends_with(end))
        || ["migrate:down", "+goose down", "+migrate down", "-- down migration"]
            .iter()
            .any(|mark| sql.contains(mark))
}
