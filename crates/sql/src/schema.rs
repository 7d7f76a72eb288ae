//! A database's tables and views, from its catalog.

use std::fmt;

use serde::Deserialize;

use crate::report::Report;
use crate::request::{Bounds, Request};
use crate::script::Script;

const BOUNDS: Bounds = Bounds { rows: 2000, cell: 1 << 20, bytes: 8 << 20 };

/// The first 2,000 tables and views that the role can read, those of `public` first.
#[derive(Clone, Debug, Default)]
pub struct Schema {
    /// In order of schema and name.
    pub tables: Vec<Table>,
}

/// A table or a view.
#[derive(Clone, Debug, Deserialize)]
#[allow(missing_docs, reason = "the names say it")]
pub struct Table {
    pub schema: String,
    pub name: String,
    pub is_view: bool,
    /// The planner's figure, once it has one.
    pub estimated_rows: Option<u64>,
    pub row_security: bool,
    /// Whether the role `anon`, which Supabase gives to every visitor, has a right to it.
    pub is_public: bool,
    pub columns: Vec<Column>,
    /// The columns of its primary key.
    pub key: Vec<String>,
    /// Its constraints, indexes, triggers and policies, as SQL.
    pub rules: Vec<String>,
}

/// One column.
#[derive(Clone, Debug, Deserialize)]
#[allow(missing_docs, reason = "the names say it")]
pub struct Column {
    pub name: String,
    /// Its type.
    pub kind: String,
    pub required: bool,
    pub default: Option<String>,
    /// The values of its type, if that is an enum.
    pub choices: Vec<String>,
}

impl Schema {
    /// The request that reads it.
    pub fn request() -> Request {
        Request::read(&Script::own(include_str!("schema.sql")), BOUNDS)
    }

    /// From the report of that request.
    pub fn of(report: &Report) -> Self {
        let cells = report.results.iter().flat_map(|it| &it.rows).flatten().flatten();
        Self { tables: cells.filter_map(|cell| serde_json::from_str(cell).ok()).collect() }
    }
}

impl Table {
    /// Its name as SQL.
    pub fn quoted(&self) -> String {
        format!("{}.{}", identifier(&self.schema), identifier(&self.name))
    }
}

/// `name` as a quoted identifier.
pub fn identifier(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// Quoted only where a reader would otherwise get it wrong.
fn shown(name: &str) -> String {
    let is_plain = name.bytes().all(|it| matches!(it, b'a'..=b'z' | b'0'..=b'9' | b'_'));
    let is_reserved = ["user", "order", "group", "table", "default"].contains(&name);
    if is_plain && !is_reserved { name.into() } else { identifier(name) }
}

impl fmt::Display for Table {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = if self.is_view { "VIEW" } else { "TABLE" };
        write!(out, "{kind} {}.{}", shown(&self.schema), shown(&self.name))?;
        if self.row_security {
            out.write_str(" (row-level security on)")?;
        }
        for column in &self.columns {
            write!(out, "\n  {} {}", shown(&column.name), column.kind)?;
            if !column.choices.is_empty() {
                write!(out, " ({})", column.choices.join(" | "))?;
            }
            if column.required {
                out.write_str(" NOT NULL")?;
            }
            column.default.iter().try_for_each(|default| write!(out, " DEFAULT {default}"))?;
        }
        self.rules.iter().try_for_each(|rule| write!(out, "\n  {rule}"))
    }
}
