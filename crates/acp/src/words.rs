//! How a turn stands, in Markdown: what changed, what waits, and what to type next.

use escrow_agent::GitWork;
use escrow_agent::{Changed, Details, Pending, SetAside};
use escrow_text::count;

use crate::markdown::{block, code, paragraphs, prose};

const LISTED: usize = 40;

pub(crate) const NEXT_STEPS: &str = "Look with `/diff`, then `/apply` or `/discard`.";
pub(crate) const WAYS_OUT: &str = "`/diff` shows both sides, and `/resolve` asks which to keep at each place. \
    `/apply --keep mine` or `/apply --keep turn` settles them all. `/merge` has the model merge them, \
    and `/discard` drops the turn.";

/// A held turn with that many `places` in conflict.
pub(crate) fn standing(details: &Details, places: usize) -> String {
    let why = details.cause.as_ref().map(|cause| cause.message.as_str());
    paragraphs(vec![
        held(why, &details.changes, &details.pending, &details.set_aside),
        git(&details.git),
        next_steps(&details.pending, places),
    ])
}

/// Why a turn waits, and what waits.
pub(crate) fn held(
    why: Option<&str>,
    changes: &[Changed],
    pending: &[Pending],
    set_aside: &[SetAside],
) -> String {
    let mut why = prose(why.unwrap_or_default());
    if let Some(first) = why.get_mut(..1) {
        first.make_ascii_uppercase();
    }
    let mut parts = vec![format!("**This turn is held.** {why}"), list(changes)];
    parts.push(reasons("To be set aside as it lands:", set_aside));
    parts.extend(pending.iter().map(|pending| match pending {
        Pending::Sql(batch) => {
            let sql = block("sql", &escrow_text::visible(&batch.to_string()));
            format!("Also waiting, for {}:\n\n{sql}", code(&batch.database))
        }
        other => format!("Also waiting: {}", code(&other.to_string())),
    }));
    paragraphs(parts)
}

/// What to type for a held turn with that many `places` in conflict.
pub(crate) fn next_steps(pending: &[Pending], places: usize) -> String {
    let mut parts = vec![match places {
        0 => NEXT_STEPS.into(),
        _ => format!("**{} with your own edits.** {WAYS_OUT}", count(places, "conflict")),
    }];
    if pending.iter().any(|it| matches!(it, Pending::Unconfined { .. })) {
        parts.push("`/apply --run` also runs what waits, with all of your access.".into());
    }
    paragraphs(parts)
}

/// What is set aside and what to type, if there is any.
pub(crate) fn set_aside(paths: &[SetAside]) -> String {
    if paths.is_empty() {
        return String::new();
    }
    paragraphs(vec![
        reasons("**Set aside:** kept, but not landed.", paths),
        "`/apply --set-aside` lands it, and `/discard --set-aside` drops it.".into(),
    ])
}

pub(crate) fn reasons(lead: &str, paths: &[SetAside]) -> String {
    section(lead, paths.iter().map(|it| format!("{}: {}", code(&it.path), it.reason)))
}

pub(crate) fn committed(commit: &str) -> String {
    format!("Committed as {}.", code(escrow_text::truncate(commit, 12)))
}

/// Source and local files have a list each, so that many of one kind do not hide the other.
pub(crate) fn list(changes: &[Changed]) -> String {
    let line = |change: &Changed| {
        let from =
            change.from.as_ref().map(|from| format!("{} to ", code(from))).unwrap_or_default();
        format!("{} {from}{}", change.kind.as_str(), code(&change.path))
    };
    let (local, source): (Vec<_>, Vec<_>) = changes.iter().partition(|change| change.local);
    paragraphs(vec![
        section("", source.into_iter().map(line)),
        section("Ignored by git:", local.into_iter().map(line)),
    ])
}

/// The first `items` as a list under `lead`. With no items it is empty.
pub(crate) fn section(lead: &str, items: impl ExactSizeIterator<Item = String>) -> String {
    let rest = (items.len() > LISTED).then(|| format!("and {} more", items.len() - LISTED));
    let lines: Vec<_> = items.take(LISTED).chain(rest).map(|item| format!("- {item}")).collect();
    if lines.is_empty() { String::new() } else { paragraphs(vec![lead.into(), lines.join("\n")]) }
}

pub(crate) const NONE_HELD: &str = "No turn of this conversation is held.";

/// The commits, and the references that move.
pub(crate) fn git(work: &GitWork) -> String {
    let lines: Vec<String> = work.lines().iter().map(|line| format!("- {}", code(line))).collect();
    if lines.is_empty() { String::new() } else { format!("In git:\n\n{}", lines.join("\n")) }
}
