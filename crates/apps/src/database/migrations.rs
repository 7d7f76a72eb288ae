//! Migration files, and the table in which a database records those that it has had.

use std::time::Duration;

use escrow_agent::extension::{Settling, TurnHandle};
use escrow_agent::{OpenProject, Pending, Sql};
use escrow_sql::{Remote, Script, Undelivered, check_atomic, literal};
use escrow_stage::{ChangeKind, RelPath};

use super::rehearsal::is_harmless;
use super::target::{LOCAL, Target};
use crate::error::{Error, Result};

pub(super) const FOLDER: &str = "migrations";
const SUPABASE_FOLDER: &str = "supabase/migrations";
const REMEMBERED_TURNS: usize = 500;
const MAX_BYTES: u64 = 16 << 20;
pub(super) const TIME: Duration = Duration::from_secs(300);

/// `CREATE SCHEMA IF NOT EXISTS` would need a right even where the schema exists.
const MAKE_TABLE: &str = "DO $$ BEGIN
  IF to_regnamespace('escrow') IS NULL THEN CREATE SCHEMA escrow; END IF;
  IF to_regclass('escrow.migrations') IS NULL THEN
    CREATE TABLE escrow.migrations (name text PRIMARY KEY, applied_at timestamptz NOT NULL DEFAULT now());
  END IF; END $$";
/// As Supabase's own command line keeps it.
const MAKE_SUPABASE_TABLE: &str = "CREATE SCHEMA IF NOT EXISTS supabase_migrations;
  CREATE TABLE IF NOT EXISTS supabase_migrations.schema_migrations (version text PRIMARY KEY, statements text[], name text)";
/// Gives the recorded names as JSON, or nothing.
pub(super) const APPLIED: &str = "DO $$ BEGIN IF to_regclass('escrow.migrations') IS NOT NULL THEN
    PERFORM set_config('escrow.report', (SELECT json_agg(name ORDER BY name)::text FROM escrow.migrations), true);
  END IF; END $$; SELECT current_setting('escrow.report', true)";

/// One file of `migrations/`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Migration {
    /// Its file name.
    pub name: String,
    /// Its text.
    pub sql: String,
}

impl Migration {
    /// From a file's bytes, in any usual encoding.
    pub fn new(name: &str, bytes: &[u8]) -> Result<Self> {
        let text = escrow_text::decode(bytes)
            .map(|it| it.text().to_owned())
            .filter(|it| !it.contains('\0'));
        let sql = text.ok_or_else(|| Error::Invalid(format!("{FOLDER}/{name} is not text")))?;
        Ok(Self { name: name.into(), sql })
    }

    pub(super) fn landed(project: &OpenProject, name: &str) -> Result<Self> {
        Self::new(name, &project.read(format!("{FOLDER}/{name}"), MAX_BYTES)?)
    }

    pub(super) fn path(&self) -> String {
        format!("{FOLDER}/{}", self.name)
    }

    /// Other tools keep the way back beside the way forward, and running both would drop tables.
    pub(crate) fn has_a_way_back(&self) -> bool {
        let sql = self.sql.to_ascii_lowercase();
        let marks = ["migrate:down", "+goose down", "+migrate down", "-- down migration"];
        [".down.sql", ".undo.sql", ".rollback.sql"].iter().any(|end| self.name.ends_with(end))
            || marks.iter().any(|mark| sql.contains(mark))
    }

    /// Fails if Escrow could not run it safely.
    pub(crate) fn check(&self) -> Result<()> {
        let refuse = |why: &str| {
            Error::Refused(format!(
                "no migration was run, because of {FOLDER}/{}: {why}",
                self.name
            ))
        };
        if self.has_a_way_back() {
            return Err(refuse(
                "it has a \"down\" part. Run it with the tool that it was written for",
            ));
        }
        check_atomic(&self.sql)
            .map_err(|why| refuse(&format!("{why}. Mend it, or split it into files")))
    }

    /// One transaction. The record comes first, so that of two runners only one gets any further.
    pub(super) fn query(&self) -> String {
        let (name, sql) = (literal(&self.name), &self.sql);
        format!(
            "BEGIN; SELECT pg_advisory_xact_lock(4726); {MAKE_TABLE}; INSERT INTO escrow.migrations (name) VALUES ({name});\n{sql}\n;COMMIT"
        )
    }

    pub(super) fn failed(&self, why: Undelivered) -> Error {
        Error::Refused(match why {
            Undelivered::NotRun(why) => {
                format!("{FOLDER}/{} failed, and was rolled back: {why}", self.name)
            }
            Undelivered::NoAnswer(why) => format!("{FOLDER}/{} may not have run: {why}", self.name),
        })
    }
}

/// The name of the migration at `path`, if that is one.
pub(crate) fn name_at(path: &str) -> Option<&str> {
    let name = path.strip_prefix(FOLDER)?.strip_prefix('/')?;
    (name.ends_with(".sql") && !name.starts_with('.') && !name.contains('/')).then_some(name)
}

/// The names of the project's migration files, in order.
pub(super) fn landed_names(project: &OpenProject) -> Vec<String> {
    let entries = project.root().join(FOLDER).read_dir().into_iter().flatten().flatten();
    let mut names: Vec<String> =
        entries.filter_map(|it| it.file_name().into_string().ok()).collect();
    names.retain(|name| name_at(&format!("{FOLDER}/{name}")).is_some());
    names.sort();
    names
}

pub(super) fn recorded(answer: &str) -> Vec<String> {
    serde_json::from_str(answer).unwrap_or_default()
}

/// Those of `all` that the database at `url` has not had, in order.
pub(crate) async fn unapplied_migrations(
    url: &str,
    mut all: Vec<Migration>,
) -> Result<Vec<Migration>> {
    let answer = at(url)?.send(APPLIED, TIME).await.map_err(Error::refused)?;
    let applied = recorded(&answer);
    all.retain(|migration| !applied.contains(&migration.name));
    all.sort_by(|one, other| one.name.cmp(&other.name));
    Ok(all)
}

/// Runs `migrations` on the database at `url`, each in a transaction of its own. It stops at the first that fails.
pub(crate) async fn migrate(
    project: &OpenProject,
    url: &str,
    migrations: &[Migration],
) -> Result<()> {
    run(project, &at(url)?, migrations).await
}

pub(super) async fn run(
    project: &OpenProject,
    target: &Target,
    migrations: &[Migration],
) -> Result<()> {
    migrations.iter().try_for_each(Migration::check)?;
    for migration in migrations {
        project.record_action("migration", &format!("{} on {}", migration.name, target.name()))?;
        target.send(&migration.query(), TIME).await.map_err(|why| migration.failed(why))?;
    }
    Ok(())
}

fn at(url: &str) -> Result<Target> {
    let remote = Remote::parse(url)
        .map_err(|why| Error::Invalid(format!("the database's URL cannot be used: {why}")));
    Ok(Target::Url(Box::new(remote?)))
}

/// The next number in the folder, as wide as the others there, so that timestamps stay in order too.
pub(super) fn next_path(turn: TurnHandle<'_>, target: &Target, script: &Script) -> Result<RelPath> {
    let folder = RelPath::new(if target.is_supabase() { SUPABASE_FOLDER } else { FOLDER })?;
    let present = turn.stage().walk(&folder).into_iter().flatten().map(|entry| entry.path);
    // An undo removes the file, but a database may still have its name on record.
    let past = turn.project().turns(None, REMEMBERED_TURNS)?.into_iter();
    let past = past
        .flat_map(|it| it.details.committed_sql)
        .filter_map(|it| RelPath::new(it.migration?).ok());
    let numbers = present.chain(past).filter(|path| path.parent() == folder).filter_map(|path| {
        let digits = path.file_name().to_str()?.split(|it: char| !it.is_ascii_digit()).next()?;
        Some((digits.parse::<u64>().ok()?.checked_add(1)?, digits.len()))
    });
    let (number, width) = numbers.max().unwrap_or((0, 4));
    Ok(RelPath::new(format!("{folder}/{number:0width$}_{}.sql", script.slug()))?)
}

/// The statements that record a batch's migration file as applied.
pub(super) fn records(batch: &Sql) -> Vec<String> {
    let Some((folder, file)) = batch.migration.as_ref().and_then(|path| path.rsplit_once('/'))
    else {
        return Vec::new();
    };
    if folder != SUPABASE_FOLDER {
        let insert = format!(
            "INSERT INTO escrow.migrations (name) VALUES ({}) ON CONFLICT DO NOTHING",
            literal(file)
        );
        return vec![MAKE_TABLE.into(), insert];
    }
    let (version, name) = file.trim_end_matches(".sql").split_once('_').unwrap_or_default();
    let [version, name, sql] = [version, name, &batch.sql].map(literal);
    let insert = format!(
        "INSERT INTO supabase_migrations.schema_migrations (version, name, statements) VALUES ({version}, {name}, ARRAY[{sql}]) ON CONFLICT DO NOTHING"
    );
    vec![MAKE_SUPABASE_TABLE.into(), insert]
}

/// The local database takes every migration that lands. So one that a turn wrote as a file is that turn's SQL,
/// even if git ignores it.
pub(super) fn written_by_hand(turn: &Settling<'_>) -> Vec<Pending> {
    let is_queued = |path: &String| {
        turn.pending
            .iter()
            .any(|it| matches!(it, Pending::Sql(batch) if batch.migration.as_ref() == Some(path)))
    };
    let mut paths: Vec<&String> = turn
        .changes
        .iter()
        .filter(|change| matches!(change.kind, ChangeKind::Added | ChangeKind::Renamed))
        .map(|change| &change.path)
        .filter(|path| name_at(path).is_some() && !is_queued(path))
        .collect();
    if paths.is_empty() || !matches!(Target::of(turn.project), Ok(Some(Target::Local(_)))) {
        return Vec::new();
    }
    paths.sort();
    let pending = |path: &String| {
        let bytes = RelPath::new(path).and_then(|path| turn.stage.peek(&path, MAX_BYTES));
        let sql = bytes
            .ok()
            .and_then(|it| Migration::new(path, &it).ok())
            .map(|it| it.sql)
            .unwrap_or_default();
        let (cleared, summary) = match Script::parse(&sql) {
            Ok(script) => (is_harmless(&script, true), script.unrehearsed_summary()),
            Err(refusal) => (false, format!("{path} cannot land. {refusal}")),
        };
        let (database, migration) = (LOCAL.into(), Some(path.clone()));
        Pending::Sql(Sql { database, sql, summary, cleared, rehearsed: false, migration })
    };
    paths.into_iter().map(pending).collect()
}
