//! `escrow diff`: a turn's changes, for a person, for `git apply` or as JSON.

use std::io::{self, IsTerminal, Write};

use escrow_agent::Review;
use escrow_stage::{Change, LineKind};
use escrow_store::TurnState;
use escrow_text::visible_line;
use serde_json::json;

use super::turns::Which;
use crate::context::Context;
use crate::failure::{Exit, Failure, OK};
use crate::output::{self, Style};
use crate::summary;

pub(super) fn diff(context: &Context, which: &Which) -> Exit {
    if !which.is_named() && context.workspace()?.turns(Some(TurnState::Held), 1)?.is_empty() {
        output::note(&format!(
            "No turn is held. `{}` lists past turns, and `diff TURN` shows one.",
            context.command("log")
        ));
        return Ok(OK);
    }
    let (workspace, turn) = which.find(context, TurnState::Held)?;
    let Review { record, changes } = workspace.review(turn)?;
    if !context.json && io::stdout().is_terminal() {
        changes.changes().iter().try_for_each(show)?;
    } else {
        let mut patch = Vec::new();
        changes.write_patch(&mut patch)?;
        if context.json {
            output::json(
                &json!({"turn": turn, "changes": record.details.changes, "patch": String::from_utf8_lossy(&patch)}),
            )?;
        } else {
            io::stdout().write_all(&patch)?;
        }
    }
    for output in changes.build_output() {
        Style::Dim.note(&format!("Build output in {} is not shown.", output.path));
    }
    record.details.pending.iter().for_each(|pending| output::note(&summary::waiting(pending)));
    Ok(OK)
}

fn show(change: &Change) -> Result<(), Failure> {
    let from = change.from.as_ref().map(|from| format!("{from} → ")).unwrap_or_default();
    Style::Bold.say(&visible_line(&format!("{} {from}{}", change.kind.as_str(), change.path)))?;
    let [before, after] = [&change.before, &change.after]
        .map(|side| side.as_ref().map(|metadata| (metadata.kind, metadata.mode)));
    if let Some((kind, mode)) = after.filter(|after| {
        before.map_or(after.0 != escrow_stage::Kind::File || after.1 & 0o111 != 0, |before| {
            before != *after
        })
    }) {
        Style::Yellow
            .say(&format!("now a {}, mode {mode:o}", format!("{kind:?}").to_lowercase()))?;
    }
    let diff = change.diff()?;
    if diff.binary {
        Style::Dim.say("binary, or too large to show")?;
    }
    for hunk in diff.hunks {
        Style::Cyan.say(&format!(
            "@@ -{},{} +{},{} @@",
            hunk.old_start, hunk.old_lines, hunk.new_start, hunk.new_lines
        ))?;
        for line in hunk.lines {
            let style = match line.kind {
                LineKind::Context => Style::Plain,
                LineKind::Added => Style::Green,
                LineKind::Removed => Style::Red,
            };
            style.say(&format!("{}{}", line.kind.sign(), line.text))?;
        }
    }
    Ok(output::say("")?)
}
