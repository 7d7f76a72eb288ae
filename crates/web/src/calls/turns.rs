//! Looking at a turn, and the person's say over it.

use escrow_agent::{Apply, NewerRows, Pending, Sql, Way};
use escrow_stage::{ChangeKind, Diff, Selection};
use escrow_text::{visible, visible_line};
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::Table;
use crate::builder::Builder;
use crate::failure::Answer;

/// The most lines of one diff that a page is sent.
const MAX_LINES: usize = 20_000;

pub(super) fn list(table: &mut impl Table) {
    table.add("review_turn", review);
    table.add("turn_warning", warning);
    table.add("settle_turn", settle);
}

#[derive(Deserialize, TS)]
struct InTurn {
    app: String,
    turn: String,
}

#[derive(Serialize, TS)]
struct Reviewed {
    files: Vec<FileDiff>,
    /// What waits besides files.
    pending: Vec<Effect>,
    /// The SQL that has run.
    committed: Vec<Effect>,
    /// Names exactly the files and what waits, so that what is applied is what was shown.
    digest: String,
}

/// Something that a turn does besides changing files, in full.
#[derive(Serialize, TS)]
struct Effect {
    title: String,
    detail: String,
    is_sql: bool,
}

impl Effect {
    fn new(title: &str, detail: &str) -> Self {
        Self { title: visible_line(title).into(), detail: visible(detail).into(), is_sql: false }
    }

    fn sql(batch: &Sql) -> Self {
        let title = format!("SQL on {}: {}", batch.database, batch.summary);
        Self { is_sql: true, ..Self::new(&title, &batch.sql) }
    }

    fn pending(pending: &Pending) -> Self {
        match pending {
            Pending::Sql(batch) => Self::sql(batch),
            Pending::Push { remote, branch } => {
                Self::new(&format!("Push {branch} to {remote}"), "")
            }
            Pending::Deploy { target, detail } => Self::new(&format!("Deploy to {target}"), detail),
            Pending::Commit { message } => Self::new("Commit", message),
            Pending::Install { packages, .. } => Self::new("Install", &packages.join(" ")),
            Pending::Unconfined { command, .. } => Self::new("Run outside the sandbox", command),
        }
    }
}

#[derive(Serialize, TS)]
pub(super) struct FileDiff {
    path: String,
    #[ts(type = r#""added" | "modified" | "deleted" | "renamed""#)]
    kind: ChangeKind,
    from: Option<String>,
    binary: bool,
    added: usize,
    removed: usize,
    /// The hunks, in unified form.
    patch: String,
    /// How many lines were left out of `patch`, for its size.
    omitted: usize,
}

impl FileDiff {
    /// `room` is how many lines may still be sent.
    pub(super) fn new(
        path: String,
        kind: ChangeKind,
        from: Option<String>,
        diff: Diff,
        room: &mut usize,
    ) -> Self {
        let (mut patch, mut omitted) = (String::new(), 0);
        for hunk in diff.hunks {
            let shown = hunk.lines.len().min(*room);
            (*room, omitted) = (*room - shown, omitted + hunk.lines.len() - shown);
            if shown > 0 {
                patch.push_str(&format!("@@ -{} +{} @@\n", hunk.old_start, hunk.new_start));
            }
            for line in hunk.lines.iter().take(shown) {
                let text = visible(&line.text);
                patch.push_str(&format!("{}{text}\n", line.kind.sign()));
            }
        }
        let Diff { binary, added, removed, .. } = diff;
        let path = visible_line(&path).into_owned();
        Self { path, kind, from, binary, added, removed, patch, omitted }
    }
}

async fn review(builder: Builder, input: InTurn) -> Answer<Reviewed> {
    let review = builder.app(&input.app)?.workspace().review(input.turn.parse()?)?;
    let (mut files, mut room) = (Vec::new(), MAX_LINES);
    for change in review.changes.changes() {
        let (path, from) = (change.path.to_string(), change.from.as_ref().map(ToString::to_string));
        files.push(FileDiff::new(path, change.kind, from, change.diff()?, &mut room));
    }
    let details = &review.record.details;
    Ok(Reviewed {
        files,
        pending: details.pending.iter().map(Effect::pending).collect(),
        committed: details.committed_sql.iter().map(Effect::sql).collect(),
        digest: review.digest().to_string(),
    })
}

#[derive(Deserialize, TS)]
#[serde(rename_all = "snake_case")]
enum Direction {
    Undo,
    Redo,
}

impl From<Direction> for Way {
    fn from(direction: Direction) -> Self {
        match direction {
            Direction::Undo => Self::Undo,
            Direction::Redo => Self::Redo,
        }
    }
}

/// What becomes of the local database's newer rows. `ask` is for when no warning was due.
#[derive(Deserialize, TS)]
#[serde(rename_all = "snake_case")]
pub(super) enum RowsChoice {
    Ask,
    SetAside,
    Keep,
}

impl From<RowsChoice> for NewerRows {
    fn from(choice: RowsChoice) -> Self {
        match choice {
            RowsChoice::Ask => Self::Ask,
            RowsChoice::SetAside => Self::SetAside,
            RowsChoice::Keep => Self::Keep,
        }
    }
}

#[derive(Deserialize, TS)]
struct Reversing {
    app: String,
    turn: String,
    way: Direction,
}

/// The warning about newer rows, if one is due.
async fn warning(builder: Builder, input: Reversing) -> Answer<Option<String>> {
    let app = builder.app(&input.app)?;
    Ok(app.workspace().newer_rows(input.turn.parse()?, input.way.into()).await?)
}

#[derive(Deserialize, TS)]
struct Settle {
    app: String,
    chat: String,
    turn: String,
    verdict: Verdict,
}

#[derive(Deserialize, TS)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Verdict {
    Apply { digest: String },
    Discard,
    Reverse { way: Direction, rows: RowsChoice },
}

async fn settle(builder: Builder, input: Settle) -> Answer {
    let chat = builder.chat(&input.app, &input.chat)?;
    let (workspace, link, turn) = (chat.workspace(), chat.link(), input.turn.parse()?);
    let done = match input.verdict {
        Verdict::Apply { digest } => {
            let reviewed = Some(digest.parse()?);
            let apply = Apply { selection: Selection::All, reviewed, ..Apply::default() };
            workspace.apply(turn, apply, &link).await.map(|applied| {
                for pending in applied.not_run {
                    chat.warn(format!("Not run, because it needs its own approval: {pending}"));
                }
            })
        }
        Verdict::Discard => workspace.discard(turn, &link),
        Verdict::Reverse { way, rows } => workspace
            .reverse(turn, way.into(), escrow_agent::NewerRows::from(rows).into(), &link)
            .await
            .map(drop),
    };
    chat.show_turn(turn);
    Ok(done?)
}
