//! How a turn ended, in words: what changed, why it waits, and what to type next.

use escrow_agent::{Changed, Outcome, Pending, Reason, Spent, TurnEnd, Workspace};
use escrow_stage::{ChangeKind, ChangeSet};
use escrow_store::TurnId;
use escrow_text::{count, visible, visible_line};

use crate::context::Context;
use crate::output::{self, Style};

const LISTED: usize = 40;

/// Tells a person, on standard error.
pub(crate) fn turn_end(context: &Context, workspace: &Workspace, end: &TurnEnd) {
    let why = end.message.as_deref().unwrap_or_default();
    let files = count(end.changes.len(), "file");
    output::note("");
    match end.outcome {
        Outcome::Applied => {
            Style::Green.note(&format!("Applied turn {}: {files} changed.", end.turn))
        }
        Outcome::Unchanged => Style::Green.note("Finished, with nothing to change."),
        // The landing's own error says how it left the project.
        Outcome::Held if end.reason == Some(Reason::Conflict) => {
            Style::Yellow.note(&format!("Held turn {}: {why}", end.turn))
        }
        Outcome::Held => {
            Style::Yellow.note(&format!("Held turn {}; the project is unchanged. {why}", end.turn))
        }
        Outcome::Failed => Style::Red.note(&format!("Failed; the project is unchanged. {why}")),
    }
    let review = (!end.changes.is_empty()).then(|| workspace.review(end.turn).ok()).flatten();
    changes(&end.changes, review.as_ref().map(|review| &review.changes))
        .iter()
        .for_each(|line| output::note(line));
    end.commit.iter().for_each(|commit| output::note(&committed(commit)));
    end.pending.iter().for_each(|pending| output::note(&waiting(pending)));
    if end.usage.tokens() > 0 {
        Style::Dim.note(&spent(&end.usage));
    }
    match end.outcome {
        Outcome::Applied => Style::Dim.note(&format!("To revert it: {}", context.command("undo"))),
        Outcome::Held => output::note(&next_steps(context, None, &end.pending)),
        Outcome::Unchanged | Outcome::Failed => {}
    }
}

/// A line for each of the first changes, with its size where `contents` has it.
pub(crate) fn changes(changes: &[Changed], contents: Option<&ChangeSet>) -> Vec<String> {
    let describe = |change: &Changed| {
        let letter = match change.kind {
            ChangeKind::Added => 'A',
            ChangeKind::Modified => 'M',
            ChangeKind::Deleted => 'D',
            ChangeKind::Renamed => 'R',
        };
        let content = contents.and_then(|set| {
            set.changes()
                .iter()
                .take(4 * LISTED)
                .find(|other| other.path.to_string() == change.path)
        });
        let diff = content
            .and_then(|content| content.diff().ok())
            .filter(|diff| diff.added + diff.removed > 0);
        let size =
            diff.map(|diff| format!("  +{} -{}", diff.added, diff.removed)).unwrap_or_default();
        let from = change.from.as_ref().map(|from| format!("{from} → ")).unwrap_or_default();
        visible_line(&format!("  {letter} {from}{}{size}", change.path)).into_owned()
    };
    let rest = (changes.len() > LISTED).then(|| format!("  and {} more", changes.len() - LISTED));
    changes.iter().take(LISTED).map(describe).chain(rest).collect()
}

pub(crate) fn committed(commit: &str) -> String {
    format!("  committed as {}", escrow_text::truncate(commit, 12))
}

pub(crate) fn waiting(pending: &Pending) -> String {
    match pending {
        Pending::Sql(_) => {
            format!("  waits: {}", visible(&pending.to_string()).replace('\n', "\n    "))
        }
        _ => format!("  waits: {}", visible_line(&pending.to_string())),
    }
}

/// The commands that settle a held turn: the latest one, unless `turn` is given.
pub(crate) fn next_steps(context: &Context, turn: Option<TurnId>, pending: &[Pending]) -> String {
    let command = |name: &str| {
        context.command(&turn.map_or(name.to_owned(), |turn| format!("{name} {turn}")))
    };
    let runs = pending.iter().any(|pending| matches!(pending, Pending::Unconfined { .. }));
    let run = if runs {
        format!("\nTo also run what waits, with all of your access: {} --run", command("apply"))
    } else {
        String::new()
    };
    format!(
        "Look with `{}`, then `{}` or `{}`.{run}",
        command("diff"),
        command("apply"),
        command("discard")
    )
}

pub(crate) fn spent(spent: &Spent) -> String {
    let cached = if spent.cached_tokens > 0 {
        format!(" ({} cached)", spent.cached_tokens)
    } else {
        String::new()
    };
    let cost = spent.cost_usd.map_or("cost unknown".into(), |cost| format!("${cost:.4}"));
    format!("{} tokens in{cached}, {} out, {cost}", spent.input_tokens, spent.output_tokens)
}
