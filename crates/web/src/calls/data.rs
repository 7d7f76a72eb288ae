//! A look at an app's database, and the migrations that it lacks.

use escrow_database::{Data, DataOverview, DataRows, Migration};
use escrow_publish::PlannedMigration;
use escrow_text::visible;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::{InApp, Table};
use crate::builder::Builder;
use crate::failure::{Answer, Failure};

pub(super) fn list(table: &mut impl Table) {
    table.add("data_overview", overview);
    table.add("data_rows", rows);
    table.add("data_migrations", migrations);
    table.add("data_migrate", migrate);
}

#[derive(Deserialize, TS)]
struct InTable {
    app: String,
    schema: String,
    table: String,
    offset: u32,
}

#[derive(Serialize, TS)]
struct Unapplied {
    migrations: Vec<PlannedMigration>,
    digest: String,
}

#[derive(Deserialize, TS)]
struct Migrate {
    app: String,
    /// That of the migrations which the person saw.
    digest: String,
}

/// `None` if the app has no database.
async fn overview(builder: Builder, input: InApp) -> Answer<Option<DataOverview>> {
    match Data::of(builder.app(&input.app)?.project(), escrow_publish::linked_supabase)? {
        Some(data) => Ok(Some(data.overview().await?)),
        None => Ok(None),
    }
}

fn linked(builder: &Builder, app: &str) -> Answer<Data> {
    Data::of(builder.app(app)?.project(), escrow_publish::linked_supabase)?
        .ok_or_else(|| Failure::new("This app has no database any more."))
}

async fn rows(builder: Builder, input: InTable) -> Answer<DataRows> {
    Ok(linked(&builder, &input.app)?.rows(&input.schema, &input.table, input.offset).await?)
}

async fn unapplied(data: &Data) -> Answer<(Vec<Migration>, String)> {
    let waiting = if data.waits_for_migrate() { data.unapplied().await? } else { Vec::new() };
    let digest =
        escrow_agent::ContentHash::of(format!("{:?}", (data.name(), &waiting))).to_string();
    Ok((waiting, digest))
}

async fn migrations(builder: Builder, input: InApp) -> Answer<Unapplied> {
    let (waiting, digest) = unapplied(&linked(&builder, &input.app)?).await?;
    let shown = |it: &Migration| PlannedMigration {
        name: visible(&it.name).into(),
        sql: visible(&it.sql).into(),
    };
    Ok(Unapplied { migrations: waiting.iter().map(shown).collect(), digest })
}

async fn migrate(builder: Builder, input: Migrate) -> Answer {
    let data = linked(&builder, &input.app)?;
    let (waiting, digest) = unapplied(&data).await?;
    if digest != input.digest {
        return Err(Failure::new(
            "The migrations or the database have changed. Nothing was run; refresh, and look again.",
        ));
    }
    Ok(data.migrate(&waiting, escrow_agent::Confirmation::Person).await?)
}
