//! A held turn's conflicts with the user's edits, unsaved ones too: both sides, and a choice at each place.

use std::time::Duration;

use agent_client_protocol::v1::schema::ToolCallContent;
use escrow_agent::{Apply, Channel, Conflicts, FileConflict, FileEdit, Keep, Mode, Place, Side};
use escrow_store::TurnId;
use escrow_text::visible;

use crate::ask::Asking;
use crate::failure::Result;
use crate::markdown::{block, code, paragraphs};
use crate::peer::Peer;
use crate::session::Session;
use crate::{calls, locked, settle};

/// `/diff` shows this many places. `/resolve` goes through all of them.
const SHOWN: usize = 40;
const CANCEL_PERIOD: Duration = Duration::from_millis(100);
const NO_CONFLICT: &str = "The held turn has no conflict. `/apply` lands it.";

/// An option's id and name, its side, and whether that goes for the places after it too.
/// A client that answers by itself takes the first, which never replaces the user's text.
const ANSWERS: [(&str, &str, (Side, bool)); 4] = [
    ("mine", "Keep mine", (Side::Mine, false)),
    ("turn", "Keep the turn's", (Side::Turn, false)),
    ("mine-rest", "Keep mine, here and in the rest", (Side::Mine, true)),
    ("turn-rest", "Keep the turn's, here and in the rest", (Side::Turn, true)),
];

/// Sends each place as a diff from the user's side to the turn's, and gives the same in words.
pub(crate) fn show(session: &Session, conflicts: &Conflicts) -> String {
    *locked(&session.seen) = Some(conflicts.digest());
    let (peer, total) = (&session.peer, conflicts.places());
    let diffs = places(conflicts).take(SHOWN).filter_map(|(file, place)| diff(peer, file, place));
    calls::show(
        peer,
        "Conflicts: your lines are shown as removed, and the turn's as added",
        diffs.collect(),
    );
    let describe = |(at, (file, place))| {
        format!("**{}**\n\n{}", title(at, total, file, place), both_sides(file, place))
    };
    let mut parts: Vec<_> = places(conflicts).take(SHOWN).enumerate().map(describe).collect();
    parts.extend((total > SHOWN).then(|| format!("There are {} more.", total - SHOWN)));
    paragraphs(parts)
}

/// Asks at each place, and lands the turn once all are answered.
pub(crate) async fn resolve(session: &Session, turn: TurnId, channel: &Channel) -> Result<String> {
    let reviewed = Some(session.project.review(turn)?.digest());
    let conflicts = session.project.conflicts(turn, channel).await?;
    let (total, mut sides) = (conflicts.places(), Vec::new());
    if total == 0 {
        return Ok(NO_CONFLICT.into());
    }
    for (at, (file, place)) in places(&conflicts).enumerate() {
        let mut content = vec![both_sides(file, place).into()];
        content.extend(diff(&session.peer, file, place));
        let answers = if at + 1 == total { &ANSWERS[..2] } else { &ANSWERS[..] };
        let asking = Asking::new(session.peer.clone(), None);
        let answer = tokio::select! {
            answer = asking.one_of(title(at, total, file, place), content, answers) => answer,
            () = cancelled(channel) => None,
        };
        let Some((side, is_for_rest)) = answer else {
            return Ok("Nothing was changed, and the turn is still held.".into());
        };
        sides.resize(if is_for_rest { total } else { at + 1 }, side);
        if is_for_rest {
            break;
        }
    }
    let keep = Some(Keep::Each { sides, seen: Some(conflicts.digest()) });
    settle::land(session, turn, Apply { keep, reviewed, ..Apply::default() }, channel).await
}

/// Why a prompt to merge would be wasted, if it would.
pub(crate) async fn why_not_merge(
    session: &Session,
    turn: TurnId,
    channel: &Channel,
) -> Result<Option<&'static str>> {
    if locked(&session.settings).options().mode != Mode::Build {
        return Ok(Some("Merging changes files, so it needs the build mode."));
    }
    Ok(session.project.conflicts(turn, channel).await?.files.is_empty().then_some(NO_CONFLICT))
}

/// A client may leave a question unanswered when it cancels.
async fn cancelled(channel: &Channel) {
    while !channel.is_interrupted() {
        tokio::time::sleep(CANCEL_PERIOD).await;
    }
}

fn places(conflicts: &Conflicts) -> impl Iterator<Item = (&FileConflict, &Place)> {
    conflicts.files.iter().flat_map(|file| file.places.iter().map(move |place| (file, place)))
}

fn title(at: usize, total: usize, file: &FileConflict, place: &Place) -> String {
    let line = place.line.map(|line| format!(", line {line}")).unwrap_or_default();
    format!("Conflict {} of {total}: {}{line}", at + 1, code(&file.path.to_string()))
}

fn both_sides(file: &FileConflict, place: &Place) -> String {
    let side = |name: &str, text: &str| match text {
        "" => format!("{name}: no lines."),
        _ => format!("{name}:\n\n{}", block("", &visible(text))),
    };
    let why = format!("It {}.", file.reason);
    paragraphs(vec![why, side("Mine", &place.mine), side("The turn's", &place.turn)])
}

/// A side of a whole path may be only a description, which is no text to compare.
fn diff(peer: &Peer, file: &FileConflict, place: &Place) -> Option<ToolCallContent> {
    place.line?;
    let with = |side: &str| Some(format!("{}{side}{}", place.before, place.after));
    let path = file.path.to_string();
    calls::diff(peer, FileEdit { path, before: with(&place.mine), after: with(&place.turn) })
}
