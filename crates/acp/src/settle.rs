//! `/apply`, `/discard`, `/undo` and `/redo`.

use crate::words::NONE_HELD;
use escrow_agent::{
    Applied, ApplyOptions, AsideReason, Channel, Conversation, Error, Keep, RelPath,
    ReverseOptions, ReverseTarget, Selection, SetAside, Side, TurnId, TurnStatus, UndoOrRedo,
};

use crate::arguments::{Arguments, SET_ASIDE};
use crate::failure::{Failure, Result};
use crate::markdown::{code, paragraphs};
use crate::session::Session;
use crate::{review, words};

const APPLY_USAGE: &str = "Nothing was done. `/apply` takes paths, `--run` or `--set-aside`, and \
    `--keep mine` or `--keep turn`. A held turn also takes a side for each place, as in `--keep mine,turn`.";
const ON_DISK: &str = "This went directly to disk, outside the editor's review.";
const UNCHANGED: &str = "Settled. Your project's files stay as they are.";

pub(crate) async fn apply(
    session: &Session,
    held: Option<TurnId>,
    text: &str,
    channel: &Channel,
) -> Result<String> {
    let Some(Arguments { paths: names, keep, set_aside, run }) = Arguments::parse(text) else {
        return Ok(APPLY_USAGE.into());
    };
    if run && !names.is_empty() || set_aside && (run || !names.is_empty() || keep.len() > 1) {
        return Ok(APPLY_USAGE.into());
    } else if set_aside {
        return land_set_aside(session, keep.first().copied(), channel).await;
    }
    let Some(turn) = held else {
        return Ok(paragraphs(vec![NONE_HELD.into(), review::set_aside(session)?]));
    };
    let paths = paths(session, turn, &names)?;
    let selection = if paths.is_empty() { Selection::All } else { Selection::Paths(paths) };
    let keep = match keep[..] {
        [] => None,
        [side] => Some(Keep::All(side)),
        _ => Some(Keep::Each { sides: keep, seen: *session.seen.lock() }),
    };
    land(
        session,
        turn,
        ApplyOptions { selection, keep, run_unconfined: run, reviewed: None },
        channel,
    )
    .await
}

pub(crate) async fn land(
    session: &Session,
    turn: TurnId,
    apply: ApplyOptions,
    channel: &Channel,
) -> Result<String> {
    let has_keep = apply.keep.is_some();
    match session.project.review().apply(turn, apply, channel).await {
        Err(error) if error.is_conflict() => {
            Err(Failure::failed(format!("{error}. {}", words::WAYS_OUT)))
        }
        Ok(applied)
            if has_keep
                && applied.state == TurnStatus::Unchanged
                && applied.changed_unconfined.is_empty() =>
        {
            done(UNCHANGED, Ok(applied), "/apply")
        }
        applied => done("Applied the turn.", applied, "/apply"),
    }
}

async fn land_set_aside(
    session: &Session,
    keep: Option<Side>,
    channel: &Channel,
) -> Result<String> {
    let all = match session.project.set_aside_work().apply(None, keep, channel).await {
        Err(Error::StillSetAside(left)) => {
            return Ok(paragraphs(vec!["Nothing was changed.".into(), still_set_aside(&left)]));
        }
        all => all?,
    };
    let (mut parts, mut left) = (Vec::new(), Vec::new());
    for applied in all {
        parts.push(words::list(&applied.changes));
        parts.push(words::section("Caches:", applied.caches.iter().map(|path| code(path))));
        parts.extend(applied.commit.as_deref().map(words::committed));
        left.extend(applied.set_aside);
    }
    let lead = match parts.iter().all(String::is_empty) {
        true => UNCHANGED.into(),
        false => format!("Landed what was set aside. {ON_DISK}"),
    };
    Ok(paragraphs(vec![lead, paragraphs(parts), still_set_aside(&left)]))
}

fn still_set_aside(left: &[SetAside]) -> String {
    let mut parts = vec![words::reasons("Still set aside:", left)];
    if left.iter().any(|it| it.reason == AsideReason::Changed) {
        parts.push(format!(
            "`/apply {SET_ASIDE} --keep turn` replaces your version, and `/apply {SET_ASIDE} --keep mine` drops the turn's."
        ));
    }
    paragraphs(parts)
}

pub(crate) fn discard(
    session: &Session,
    held: Option<TurnId>,
    text: &str,
    channel: &Channel,
) -> Result<String> {
    let project = &session.project;
    Ok(match (text, held) {
        (SET_ASIDE, _) => {
            let dropped = project.set_aside_work().discard(None)?.set_aside;
            let names = dropped.iter().map(|it| code(&it.path));
            let dropped = words::section("Discarded what was set aside:", names);
            paragraphs(vec![dropped, review::set_aside(session)?])
        }
        ("", None) => NONE_HELD.into(),
        ("", Some(turn)) => {
            project.review().discard(turn, channel)?;
            let in_part = project.turns().get(turn)?.turn.state == TurnStatus::Applied;
            let rest = if in_part { " `/undo` reverts the part that had landed." } else { "" };
            format!("Discarded the held changes.{rest}")
        }
        _ => format!("Nothing was done. `/discard` takes only `{SET_ASIDE}`."),
    })
}

pub(crate) async fn reverse(
    session: &Session,
    conversation: &Conversation,
    way: UndoOrRedo,
    text: &str,
    channel: &Channel,
) -> Result<String> {
    let (verb, command) = match way {
        UndoOrRedo::Undo => ("Undid", "/undo"),
        UndoOrRedo::Redo => ("Redid", "/redo"),
    };
    let names = Arguments::parse(text).filter(|it| !it.has_flags()).map(|it| it.paths);
    let Some(names) = names.filter(|names| names.is_empty() == text.is_empty()) else {
        return Ok(format!("Nothing was done. `{command}` takes only paths."));
    };
    let history = session.project.history();
    let turn = match history.choose(ReverseTarget::LatestIn(conversation.id()), way, channel).await
    {
        Err(Error::NoTurn(..)) => return Ok(format!("There is no turn to {}.", way.name())),
        chosen => chosen?,
    };
    let only = paths(session, turn, &names)?;
    let lead = match only.is_empty() {
        true => format!("{verb} the turn."),
        false => format!("{verb} a part of the turn."),
    };
    let what = ReverseOptions { only, ..ReverseOptions::default() };
    done(&lead, history.reverse(ReverseTarget::Turn(turn), way, what, channel).await, command)
}

/// One path with spaces in it needs no quotes, if it is one of the turn's.
fn paths(session: &Session, turn: TurnId, names: &[&str]) -> Result<Vec<RelPath>> {
    let project = &session.project;
    if names.len() > 1
        && let Ok(whole) = project.path(names.join(" "))
    {
        let changes = project.turns().get(turn)?.details.changes;
        if changes.iter().any(|it| std::path::Path::new(&it.path).starts_with(&whole)) {
            return Ok(vec![whole]);
        }
    }
    Ok(names.iter().map(|name| project.path(name)).collect::<escrow_agent::Result<_>>()?)
}

fn done(lead: &str, result: escrow_agent::Result<Applied>, again: &str) -> Result<String> {
    let applied = result.map_err(|error| match error {
        Error::Undelivered(cause) => {
            Failure::failed(format!("{} `{again}` sends the rest.", cause.message))
        }
        other => other.into(),
    })?;
    let mut parts = vec![lead.into(), words::list(&applied.changes)];
    parts.extend(applied.not_run.iter().map(|it| format!("Not done: {}", code(&it.to_string()))));
    parts.push(words::git(&applied.git));
    parts.extend(applied.git.unlisted(applied.commit.as_deref()).map(words::committed));
    parts.extend(applied.unconfined_note());
    parts.push(words::set_aside(&applied.set_aside));
    parts.extend((applied.state == TurnStatus::Held).then(|| "The rest is still held.".to_owned()));
    Ok(paragraphs(parts))
}
