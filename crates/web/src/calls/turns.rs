//! Looking at a turn, and the person's say over it.

use escrow_agent::Apply;
use escrow_stage::{ChangeKind, Diff, Selection};
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::Table;
use crate::builder::Builder;
use crate::failure::Answer;

/// The most lines of one diff that a page is sent.
const MAX_LINES: usize = 20_000;

pub(super) fn list(table: &mut impl Table) {
    table.add("review_turn", review);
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
    /// Names exactly these changes, so that what is applied is what was shown.
    digest: String,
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
                let text = escrow_text::visible(&line.text);
                patch.push_str(&format!("{}{text}\n", line.kind.sign()));
            }
        }
        let Diff { binary, added, removed, .. } = diff;
        let path = escrow_text::visible_line(&path).into_owned();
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
    Ok(Reviewed { files, digest: review.digest().to_string() })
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
    Undo,
    Redo,
}

async fn settle(builder: Builder, input: Settle) -> Answer {
    let chat = builder.chat(&input.app, &input.chat)?;
    let (workspace, link, turn) = (chat.workspace(), chat.link(), input.turn.parse()?);
    let done = match input.verdict {
        Verdict::Apply { digest } => {
            let reviewed = Some(digest.parse()?);
            let apply = Apply { selection: Selection::All, reviewed, run_unconfined: false };
            workspace.apply(turn, apply, &link).await.map(|applied| {
                for pending in applied.not_run {
                    chat.warn(format!("Not run, because it needs its own approval: {pending}"));
                }
            })
        }
        Verdict::Discard => workspace.discard(turn, &link),
        Verdict::Undo => workspace.undo(turn, &link).await.map(drop),
        Verdict::Redo => workspace.redo(turn, &link).await.map(drop),
    };
    chat.show_turn(turn);
    Ok(done?)
}
