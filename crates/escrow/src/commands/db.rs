//! `escrow db`.

use clap::Subcommand;
use escrow_database::{Data, DataOverview, DataRows};
use escrow_text::{count, visible, visible_line};
use serde_json::json;

use crate::context::{Context, block_on};
use crate::failure::{Exit, Failure, OK};

/// A wider value does not widen its column.
const MAX_COLUMN: usize = 40;

#[derive(Default, Subcommand)]
pub(crate) enum Db {
    /// List the tables, and how many rows each has
    #[default]
    Tables,
    /// Show the columns, constraints and policies
    Schema,
    /// Show 50 rows of a table
    Rows {
        /// NAME or SCHEMA.NAME
        table: String,
        /// Skip this many
        #[arg(long, default_value_t = 0)]
        offset: u32,
    },
    /// Run a query, read-only
    Query {
        /// Such as "select count(*) from todos"
        sql: String,
    },
    /// List the files of migrations/ that the database has not had
    Migrate {
        /// Run them
        #[arg(long)]
        yes: bool,
    },
}

impl Db {
    pub(super) fn run(self, context: &Context) -> Exit {
        let data = Data::of(&context.project()?, escrow_publish::linked_supabase)?.ok_or_else(|| {
            Failure::Usage("this project has no database. Set DATABASE_URL in its env file, link Supabase or Neon, or start from `escrow new DIR --template fullstack`".into())
        })?;
        block_on(async {
            match self {
                Self::Tables => {
                    let overview = data.overview().await?;
                    context.answer(&overview, || tables(&overview))?;
                }
                Self::Schema => {
                    let all: Vec<String> =
                        data.schema().await?.tables.iter().map(ToString::to_string).collect();
                    context
                        .list(&all, "The database has no table.", |it| visible(it).into_owned())?;
                }
                Self::Rows { table, offset } => {
                    let (schema, name) = table.split_once('.').unwrap_or(("public", &table));
                    let rows = data.rows(schema, name, offset).await?;
                    context.answer(&rows, || grid(&rows))?;
                }
                Self::Query { sql } => {
                    let rows = data.query(&sql).await?;
                    context.answer(&rows, || grid(&rows))?;
                }
                Self::Migrate { yes } => migrate(context, &data, yes).await?,
            }
            Ok(OK)
        })
    }
}

async fn migrate(context: &Context, data: &Data, yes: bool) -> Result<(), Failure> {
    let waiting = data.unapplied().await?;
    if yes {
        data.migrate(&waiting, escrow_agent::Confirmation::Flag("--yes".into())).await?;
    }
    let (database, names) =
        (data.name(), waiting.iter().map(|it| it.name.as_str()).collect::<Vec<_>>());
    let key = if yes { "applied" } else { "unapplied" };
    Ok(context.answer(&json!({"database": database, key: names}), || {
        let (amount, listed) = (count(names.len(), "migration"), names.join("\n  "));
        let said = match (names.is_empty(), yes) {
            (true, _) => format!("Every migration has run on {database}."),
            (_, true) => format!("Ran {amount} on {database}:\n  {listed}"),
            _ => format!(
                "{amount} not yet run on {database}:\n  {listed}\nTo run: {}",
                context.command("db migrate --yes")
            ),
        };
        visible(&said).into_owned()
    })?)
}

fn tables(overview: &DataOverview) -> String {
    let mut lines =
        vec![format!("In {}: {}", overview.name, count(overview.tables.len(), "table"))];
    lines.extend(overview.tables.iter().map(|table| {
        let size = match table.rows {
            _ if table.is_view => "a view".into(),
            Some(rows) if table.is_estimate => format!("about {rows} rows"),
            Some(rows) => count(rows as usize, "row"),
            None => String::new(),
        };
        format!("  {:<32}  {size}", format!("{}.{}", table.schema, table.name))
    }));
    lines.extend(overview.warnings.iter().cloned());
    lines.iter().map(|line| visible_line(line)).collect::<Vec<_>>().join("\n")
}

fn grid(rows: &DataRows) -> String {
    let head = rows.columns.iter().map(|name| visible_line(name)).collect();
    let body = rows
        .rows
        .iter()
        .map(|row| row.iter().map(|it| visible_line(it.as_deref().unwrap_or("NULL"))).collect());
    let all: Vec<Vec<_>> = std::iter::once(head).chain(body).collect();
    let widest =
        |at: usize| all.iter().filter_map(|row| row.get(at)).map(|it| it.chars().count()).max();
    let widths: Vec<usize> =
        (0..rows.columns.len()).map(|at| widest(at).unwrap_or(0).min(MAX_COLUMN)).collect();
    let mut text = String::new();
    for row in all.iter().filter(|row| !row.is_empty()) {
        let cells: Vec<String> =
            row.iter().zip(&widths).map(|(cell, width)| format!("{cell:width$}")).collect();
        text.extend([cells.join("  ").trim_end(), "\n"]);
    }
    format!(
        "{text}({}{})",
        count(rows.rows.len(), "row"),
        if rows.more { "; there are more" } else { "" }
    )
}
