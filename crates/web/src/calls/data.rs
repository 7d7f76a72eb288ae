//! A look at an app's database.

use escrow_apps::database::{Data, DataOverview, DataRows};
use serde::Deserialize;
use ts_rs::TS;

use super::{InApp, Table};
use crate::builder::Builder;
use crate::failure::{Answer, Failure};

pub(super) fn list(table: &mut impl Table) {
    table.add("data_overview", overview);
    table.add("data_rows", rows);
}

#[derive(Deserialize, TS)]
struct InTable {
    app: String,
    schema: String,
    table: String,
    offset: u32,
}

/// `None` if the app has no database.
async fn overview(builder: Builder, input: InApp) -> Answer<Option<DataOverview>> {
    match Data::of(builder.app(&input.app)?.workspace())? {
        Some(data) => Ok(Some(data.overview().await?)),
        None => Ok(None),
    }
}

async fn rows(builder: Builder, input: InTable) -> Answer<DataRows> {
    let data = Data::of(builder.app(&input.app)?.workspace())?;
    let data = data.ok_or_else(|| Failure::new("This app has no database any more."))?;
    Ok(data.rows(&input.schema, &input.table, input.offset).await?)
}
