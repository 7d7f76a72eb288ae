//! `status`, `log`, `apply`, `discard`, `undo` and `redo`.

use std::path::PathBuf;

use clap::Args;
use escrow_agent::{Applied, NewerRows, TurnRecord, Way, Workspace};
use escrow_stage::Selection;
use escrow_store::{TurnId, TurnState};
use escrow_text::{count, visible_line};
use serde_json::json;

use crate::context::{Context, block_on, quiet_link};
use crate::failure::{Exit, Failure, OK};
use crate::{signals, summary};

#[derive(Args, Default)]
pub(crate) struct Which {
    /// The turn's id, or the start of it [default: the latest that fits]
    turn: Option<String>,
}

#[derive(Args)]
pub(crate) struct Apply {
    #[command(flatten)]
    which: Which,
    /// Land only this file or folder, and keep the rest held; repeatable
    #[arg(long, value_name = "PATH")]
    only: Vec<PathBuf>,
    /// Also run the unconfined commands that wait with the turn
    #[arg(long, conflicts_with = "only")]
    run: bool,
}

#[derive(Args, Default)]
pub(crate) struct Reverse {
    #[command(flatten)]
    which: Which,
    /// Put the app's local database back too, even if it has newer rows
    #[arg(long)]
    restore_database: bool,
    /// Change only the files, and leave the app's local database as it is
    #[arg(long, conflicts_with = "restore_database")]
    keep_database: bool,
}

impl Which {
    pub(super) fn find(
        &self,
        context: &Context,
        latest: TurnState,
    ) -> Result<(Workspace, TurnId), Failure> {
        let workspace = context.workspace()?;
        let turn = workspace.find_turn(self.turn.as_deref(), latest)?.turn.id;
        Ok((workspace, turn))
    }

    pub(super) fn is_named(&self) -> bool {
        self.turn.is_some()
    }
}

pub(super) fn status(context: &Context) -> Exit {
    let held = context.workspace()?.turns(Some(TurnState::Held), usize::MAX >> 1)?;
    if held.is_empty() {
        for folder in context.engine.missing_with_held_turns()? {
            let adopt = format!("adopt {}", crate::context::quoted(&folder.to_string_lossy()));
            crate::output::note(&format!(
                "A turn is held for a folder that is gone. If this project is that folder, run `{}`.",
                visible_line(&context.command(&adopt))
            ));
        }
    }
    context.list(&held, "No turn is held.", |record| {
        let mut lines = vec![headline(record)];
        lines.extend(record.details.cause.iter().map(|cause| format!("  {}", cause.message)));
        lines.extend(summary::changes(&record.details.changes, None));
        lines.extend(record.details.pending.iter().map(summary::waiting));
        lines.push(summary::next_steps(
            context,
            (held.len() > 1).then_some(record.turn.id),
            &record.details.pending,
        ));
        lines.join("\n") + if held.len() > 1 { "\n" } else { "" }
    })?;
    Ok(OK)
}

pub(super) fn log(context: &Context, limit: usize) -> Exit {
    context.list(
        &context.workspace()?.turns(None, limit)?,
        "This project has no turns yet.",
        headline,
    )?;
    Ok(OK)
}

fn headline(record: &TurnRecord) -> String {
    let turn = &record.turn;
    let state = turn
        .reason
        .as_ref()
        .map_or(turn.state.to_string(), |reason| format!("{} ({reason})", turn.state));
    let files = count(record.details.changes.len(), "file");
    format!(
        "{}  {}  {state:<9}  {files:<8}  {}",
        turn.id,
        turn.changed,
        visible_line(&turn.summary)
    )
}

impl Apply {
    pub(super) fn run(self, context: &Context) -> Exit {
        let (workspace, turn) = self.which.find(context, TurnState::Held)?;
        let paths =
            self.only.iter().map(|path| workspace.path(path)).collect::<Result<Vec<_>, _>>()?;
        let selection = if paths.is_empty() { Selection::All } else { Selection::Paths(paths) };
        let (apply, link) = (
            escrow_agent::Apply { selection, reviewed: None, run_unconfined: self.run },
            quiet_link(),
        );
        let applied = block_on(async {
            signals::interrupt_on_signal(&link)?;
            Ok(workspace.apply(turn, apply, &link).await?)
        })?;
        report(
            context,
            if applied.state == TurnState::Held { "Applied a part of" } else { "Applied" },
            &applied,
        )
    }
}

pub(super) fn discard(context: &Context, which: &Which) -> Exit {
    let (workspace, turn) = which.find(context, TurnState::Held)?;
    workspace.discard(turn, &quiet_link())?;
    context.report(&json!({"turn": turn, "state": workspace.turn(turn)?.turn.state}), || {
        format!("Discarded what turn {turn} had staged.")
    });
    Ok(OK)
}

impl Reverse {
    pub(super) fn run(self, context: &Context, way: Way) -> Exit {
        let (from, verb) = match way {
            Way::Undo => (TurnState::Applied, "Undid"),
            Way::Redo => (TurnState::Undone, "Redid"),
        };
        let rows = match (self.restore_database, self.keep_database) {
            (true, _) => NewerRows::SetAside,
            (_, true) => NewerRows::Keep,
            _ => NewerRows::Ask,
        };
        let (workspace, turn) = self.which.find(context, from)?;
        let reversed =
            block_on(async { Ok(workspace.reverse(turn, way, rows, &quiet_link()).await?) })?;
        report(context, verb, &reversed)
    }
}

fn report(context: &Context, verb: &str, applied: &Applied) -> Exit {
    context.report(applied, || {
        let mut lines = vec![format!(
            "{verb} turn {}: {} changed.",
            applied.turn,
            count(applied.changes.len(), "file")
        )];
        lines.extend(summary::changes(&applied.changes, None));
        lines.extend(applied.commit.as_deref().map(summary::committed));
        lines.extend(
            applied
                .not_run
                .iter()
                .map(|pending| format!("  not done: {}", visible_line(&pending.to_string()))),
        );
        lines.extend(
            (applied.state == TurnState::Held).then(|| "The rest is still held.".to_owned()),
        );
        lines.join("\n")
    });
    Ok(OK)
}
