//! What a database said to a request, as data and in words.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::Deserialize;

use crate::judge::{Risk, Statement};

const MAX_PHRASES: usize = 12;
const READ_ONLY_TRANSACTION: &str = "25006";
/// The words of Postgres's usual complaints about a statement's own text.
const COMPLAINTS: &str = "a aggregate already ambiguous an appear at be bigint boolean but by character clause \
    column columns constraint denied does end entry error exist exists expression expressions for from function \
    group has in index input integer is missing more must near not numeric of operator or permission reference \
    relation schema syntax table target text than the time timestamp type unknown used uuid varying with zone";

/// What a request did, or would do.
#[derive(Clone, Debug)]
pub struct Report {
    /// The marker was there already, so nothing ran.
    pub committed_before: bool,
    /// The rows of each statement that gives any.
    pub results: Vec<Rows>,
    /// Such as "drops the table notes (3 rows), deletes 1,204 rows from todos".
    pub summary: String,
    /// Whether it updates, deletes or drops any row.
    pub loses_data: bool,
}

/// The first rows of a result, as text.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Rows {
    /// Empty if there is no row.
    pub columns: Vec<String>,
    /// `None` is NULL.
    pub rows: Vec<Vec<Option<String>>>,
    /// There were more.
    pub is_cut: bool,
}

/// The server's error. The whole request was rolled back.
#[derive(Clone, Debug, Deserialize, thiserror::Error)]
pub struct Failure {
    place: String,
    code: String,
    message: String,
    detail: String,
    hint: String,
    #[serde(skip)]
    statement: Option<String>,
    #[serde(skip)]
    only_echoes: bool,
}

impl Failure {
    /// Whether a read tried to write.
    pub fn is_a_write(&self) -> bool {
        self.code == READ_ONLY_TRANSACTION
    }

    /// Whether its text could quote a row.
    pub fn may_quote_data(&self) -> bool {
        !self.only_echoes
    }

    /// The code alone does not tell: `body::regclass` is a missing name too, and that name is a row's.
    fn echoes(&self, sql: &str) -> bool {
        let known: BTreeSet<_> = words(sql).chain(words(COMPLAINTS)).collect();
        self.code.starts_with("42")
            && words(&self.message).chain(words(&self.detail)).all(|word| known.contains(&word))
    }

    /// Whether nothing ran because the database has its own function under a built-in one's name.
    pub fn is_overloaded(&self) -> bool {
        self.place == "overloaded"
    }
}

fn words(text: &str) -> impl Iterator<Item = String> {
    text.split(|it: char| !it.is_alphanumeric()).filter(|it| !it.is_empty()).map(str::to_lowercase)
}

impl fmt::Display for Failure {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} (SQLSTATE {})", self.message, self.code)?;
        for note in [&self.detail, &self.hint].into_iter().filter(|it| !it.is_empty()) {
            write!(out, ". {}", note.trim_end_matches('.'))?;
        }
        match &self.statement {
            Some(statement) => write!(out, ". In: {statement}"),
            None if self.place == "earlier" => out.write_str(". In: this turn's earlier SQL"),
            None => Ok(()),
        }
    }
}

/// Rows inserted, updated and deleted so far, by table.
type Counters = BTreeMap<String, [u64; 3]>;

#[derive(Deserialize)]
struct Answer {
    failure: Option<Failure>,
    #[serde(default)]
    committed_before: bool,
    results: Vec<Outcome>,
    #[serde(default)]
    before: Counters,
    #[serde(default)]
    after: Counters,
}

#[derive(Deserialize)]
struct Outcome {
    total: u64,
    columns: Vec<String>,
    rows: Vec<Vec<Option<String>>>,
    counts: Vec<Option<u64>>,
}

pub(crate) fn read(
    answer: &str,
    statements: &[Statement],
    ran_all: bool,
) -> serde_json::Result<Result<Report, Failure>> {
    let Answer { failure, committed_before, results, before, after } =
        serde_json::from_str(answer)?;
    if let Some(mut failure) = failure {
        let statement = failure.place.parse().ok().and_then(|at: usize| statements.get(at));
        failure.statement = statement.map(|it| it.text.chars().take(200).collect());
        failure.only_echoes = statement.is_some_and(|it| failure.echoes(&it.text));
        return Ok(Err(failure));
    }
    let (mut phrases, mut tables, mut written) = (Vec::new(), Vec::new(), 0);
    let rose =
        |table: &String, at: usize| after[table][at] > before.get(table).map_or(0, |it| it[at]);
    let loses_data = after.keys().any(|table| rose(table, 1) || rose(table, 2))
        || results.iter().flat_map(|it| &it.counts).any(|count| *count != Some(0));
    for (statement, outcome) in statements.iter().zip(results) {
        let skipped = !ran_all && statement.risk == Risk::Irreversible;
        let mut counts = outcome.counts.into_iter();
        phrases.extend(statement.schema_changes.iter().map(|change| {
            match change.counted.as_ref().and_then(|_| counts.next()?) {
                _ if skipped => {
                    format!("{} (not rehearsed: it cannot be rolled back)", change.phrase)
                }
                Some(count) => format!("{} ({})", change.phrase, rows(count)),
                None => change.phrase.clone(),
            }
        }));
        if statement.risk > Risk::Read && statement.schema_changes.is_empty() {
            written += outcome.total;
        }
        if statement.returns_rows && !skipped {
            let is_cut = outcome.total > outcome.rows.len() as u64;
            tables.push(Rows { columns: outcome.columns, rows: outcome.rows, is_cut });
        }
    }
    let mut changed = row_changes(&before, &after);
    // The counters miss foreign tables, and a server can have them turned off.
    if changed.is_empty() && written > 0 {
        changed.push(format!("touches {}", rows(written)));
    }
    let inserts = changed.iter().position(|it| it.starts_with("inserts")).unwrap_or(changed.len());
    changed.splice(inserts..inserts, phrases);
    Ok(Ok(Report { committed_before, results: tables, summary: sentence(changed), loses_data }))
}

/// The server's own counters also see what cascades and triggers did.
fn row_changes(before: &Counters, after: &Counters) -> Vec<String> {
    let mut phrases = Vec::new();
    for (at, verb, preposition) in
        [(2, "deletes", "from"), (1, "updates", "in"), (0, "inserts", "into")]
    {
        for (table, now) in after {
            let count = now[at].saturating_sub(before.get(table).map_or(0, |then| then[at]));
            if count > 0 {
                phrases.push(format!("{verb} {} {preposition} {table}", rows(count)));
            }
        }
    }
    phrases
}

pub(crate) fn sentence(mut phrases: Vec<String>) -> String {
    phrases.dedup();
    if phrases.len() > MAX_PHRASES {
        // What is left out must not be what destroys.
        let adds = ["creates", "inserts", "adds", "indexes", "defines"];
        phrases.sort_by_key(|phrase| adds.iter().any(|verb| phrase.starts_with(verb)));
        let rest = phrases.split_off(MAX_PHRASES).len();
        phrases.push(format!("and {rest} more"));
    }
    if phrases.is_empty() { "changes no row".into() } else { phrases.join(", ") }
}

fn rows(count: u64) -> String {
    let mut digits = count.to_string();
    for at in (1..digits.len()).rev().skip(2).step_by(3) {
        digits.insert(at, ',');
    }
    format!("{digits} {}", if count == 1 { "row" } else { "rows" })
}

impl fmt::Display for Rows {
    /// A line for each row, with tabs between the values, escaped as by `COPY`.
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let escaped = |text: &str| {
            text.replace('\\', "\\\\")
                .replace('\t', "\\t")
                .replace('\n', "\\n")
                .replace('\r', "\\r")
        };
        if !self.rows.is_empty() {
            let names: Vec<_> = self.columns.iter().map(|name| escaped(name)).collect();
            writeln!(out, "{}", names.join("\t"))?;
        }
        for row in &self.rows {
            let cells: Vec<_> =
                row.iter().map(|it| it.as_deref().map_or("NULL".into(), escaped)).collect();
            writeln!(out, "{}", cells.join("\t"))?;
        }
        let more = if self.is_cut { "; more were left out" } else { "" };
        write!(out, "({}{more})", rows(self.rows.len() as u64))
    }
}
