//! Fits what the model knows, and will be told, to what a rewind took back.

use std::collections::HashSet;

use escrow_store::{Timestamp, TurnId, TurnStatus};

use super::plan::{RewindPlan, RewindScope};
use crate::record::TurnRecord;
use crate::session::ConversationState;

const LISTED_PATHS: usize = 30;

/// `turns` are the conversation's own as they stand now, and `kept` those that the model still hears of.
pub(super) fn fit(
    state: &mut ConversationState,
    plan: &RewindPlan,
    scope: RewindScope,
    turns: &[TurnRecord],
    kept: &HashSet<TurnId>,
) {
    let last_turn = state.last_turn;
    if let Some((first, time)) = plan.cut.filter(|_| scope != RewindScope::Files) {
        state.return_to(first - 1);
        // The notes about these undos and redos have gone with the turns that carried them.
        let forgotten = state.reversals.values_mut().filter(|told| **told >= time);
        forgotten.for_each(|told| *told = Timestamp(0));
    }
    if scope != RewindScope::Conversation {
        state.left_held.extend(&plan.held);
    } else if !plan.held.is_empty() {
        // The next prompt still joins the held turn.
        state.last_turn = last_turn;
    }
    state.left_held.retain(|held| {
        turns.iter().any(|it| it.turn.id == *held && it.turn.state == TurnStatus::Held)
    });
    if state.last_turn.is_some_and(|(turn, _)| state.left_held.contains(&turn)) {
        let is_over =
            |it: &&TurnRecord| !matches!(it.turn.state, TurnStatus::Held | TurnStatus::Discarded);
        let latest = turns.iter().filter(is_over).max_by_key(|it| it.turn.created);
        state.last_turn = latest.map(|it| (it.turn.id, it.turn.state));
    }
    for TurnRecord { turn, .. } in turns.iter().filter(|it| it.turn.state == TurnStatus::Undone) {
        if plan.turns.contains(&turn.id) || !kept.contains(&turn.id) {
            state.reversals.insert(turn.id, turn.changed);
        }
    }
    state.news.extend(note(plan, scope));
}

/// Where the files and the conversation went back together and nothing lasts, there is nothing to say.
fn note(plan: &RewindPlan, scope: RewindScope) -> Option<String> {
    let mut paths: Vec<&str> = plan.paths.iter().take(LISTED_PATHS).map(String::as_str).collect();
    paths.extend((plan.paths.len() > LISTED_PATHS).then_some("and more"));
    let paths = paths.join(", ");
    let mut lines = Vec::new();
    match scope {
        RewindScope::Files if !paths.is_empty() => lines.push(format!(
            "The user took back what your latest turns changed in: {paths}. Read a file again before you rely on it."
        )),
        RewindScope::Conversation if !paths.is_empty() => lines.push(format!(
            "The user took back later messages, but kept what they changed in: {paths}. Read a file again before you rely on it."
        )),
        _ => {}
    }
    if scope == RewindScope::Files && !plan.held.is_empty() {
        lines.push(
            "Your held changes were taken back. Neither the project nor your stage has them."
                .into(),
        );
    }
    if !plan.stays.is_empty() {
        lines.push(format!("The user took back some work, but not all. {}", plan.stays.join("\n")));
    }
    (!lines.is_empty()).then(|| lines.join("\n"))
}
