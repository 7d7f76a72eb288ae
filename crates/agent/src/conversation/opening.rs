//! What the model is told as a turn begins.

use std::collections::BTreeSet;

use escrow_store::{Actor, AuditRecord, ContentHash, TurnState};

use super::prompt::Opening;
use crate::event::SetAside;
use crate::instructions::system_prompt;
use crate::options::Mode;
use crate::outcome::{Cause, Reason};
use crate::transcript::Entry;
use crate::turn::Turn;
use crate::workspace::TurnRecord;

/// The turn's system prompt, and its first entries.
pub(super) async fn open(turn: &Turn, opening: Opening) -> Result<(String, Vec<Entry>), Cause> {
    let work = &turn.work;
    let last =
        work.session.update(|state| state.last_turn.replace((work.turn, TurnState::Running)));
    let last = last.and_then(|(id, heard)| Some((work.workspace.turn(id).ok()?, heard)));
    let mut entries: Vec<Entry> = last
        .iter()
        .filter_map(|(record, heard)| news(turn, record, *heard))
        .map(|text| Entry::Note { text })
        .collect();
    let news = work.session.update(|state| std::mem::take(&mut state.news));
    entries.extend(news.into_iter().map(|text| Entry::Note { text }));
    let prepared = prepare_stage(turn, last.as_ref().map(|(record, _)| record)).await;
    let notes = prepared.map_err(|error| Cause::new(Reason::Aborted, error.to_string()))?;

    let quoted = &turn.guidance.quoted;
    if !quoted.is_empty() && work.session.state().rules_shown.insert(ContentHash::of(quoted)) {
        entries.push(Entry::Note { text: quoted.trim_start().to_owned() });
    }
    if turn.mode == Mode::Build && !turn.model.acts_by_tags && matches!(opening, Opening::Prompt(_))
    {
        turn.try_sandbox_if_new().await;
    }
    work.learn_project_secrets();
    // Action tags cannot call a server's tools, so only its prompts would be of use.
    if !turn.model.acts_by_tags
        || matches!(&opening, Opening::Prompt(prompt) if prompt.text.starts_with("/mcp__"))
    {
        work.session.mcp.open(work, &turn.guidance.judge).await;
    }

    let (text, attachments) = match opening {
        Opening::Result(text) => {
            return Ok((
                system_prompt(turn),
                notes.into_iter().chain([Entry::Note { text }]).collect(),
            ));
        }
        Opening::Prompt(mut prompt) => {
            if !crate::mcp::expand_prompt(turn, &mut prompt).await? {
                prompt.text = turn.guidance.judge.expand(work, prompt.text).await;
            }
            (prompt.text, prompt.attachments)
        }
    };
    work.ledger
        .audit(AuditRecord::new("prompt", Actor::User).hashing("text", work.session.redact(&text)));
    let mut system = system_prompt(turn);
    if turn.model.acts_by_tags {
        let recent: BTreeSet<String> = last
            .into_iter()
            .flat_map(|(record, _)| record.details.changes)
            .map(|change| change.path)
            .collect();
        let (map, shown) = crate::project_map::describe(turn, &text, &recent).await?;
        work.session.state().rules_shown.clear();
        system.push_str(&turn.guidance.nested_rules(work, &shown).await);
        system.push_str(&map);
        system.push_str(&turn.guest_briefings().await);
    }
    entries.extend(notes);
    entries.push(Entry::Prompt { text, attachments });
    Ok((system, entries))
}

/// Puts set-aside work and the two sides of conflicts on the stage, and returns the notes that say so.
async fn prepare_stage(turn: &Turn, last: Option<&TurnRecord>) -> escrow_stage::Result<Vec<Entry>> {
    let (work, mut notes) = (&turn.work, Vec::new());
    let is_follow_up = last.is_some_and(|last| last.turn.id == work.turn);
    if is_follow_up && turn.mode == Mode::Build {
        notes.extend(work.offer_conflicts().await?);
        work.details().conflicts_offered = !notes.is_empty();
    }
    let built_on = SetAside::list(&work.stage.build_on_set_aside(work.trust())?);
    let is_news = work
        .session
        .update(|state| std::mem::replace(&mut state.built_on, built_on.clone()) != built_on);
    if is_news && !built_on.is_empty() {
        notes.push(format!(
            "Set aside by earlier turns, and not in the project until the user lands it: {}. Your stage has it, so build on it as usual.",
            SetAside::describe(&built_on)
        ));
    }
    let last = last.filter(|_| !is_follow_up).map_or(&[][..], |last| &last.details.set_aside);
    let apart: Vec<_> = last.iter().filter(|it| !built_on.contains(it)).cloned().collect();
    if !apart.is_empty() {
        notes.push(format!(
            "Your last turn's version of this was set aside: {}. Your stage shows the project's version instead.",
            SetAside::describe(&apart)
        ));
    }
    Ok(notes.into_iter().map(|text| Entry::Note { text }).collect())
}

/// What became of the last turn, where the model would otherwise assume that it landed and stands.
fn news(turn: &Turn, last: &TurnRecord, heard: TurnState) -> Option<String> {
    let news = match last.turn.state {
        _ if last.turn.id == turn.work.turn => {
            "Your earlier changes are still on the stage, held for the user's review. You work on top of them."
        }
        // Only a fork has a last turn that is held and is not this one.
        TurnState::Held => {
            "Your last changes are held in the conversation that this one was copied from. Neither the project nor your stage has them."
        }
        TurnState::Discarded => {
            "The user discarded the changes of your last turn. The project does not have them."
        }
        TurnState::Undone => {
            "The user undid the changes of your last turn. The project does not have them."
        }
        TurnState::Applied if heard == TurnState::Held => {
            "The user applied the changes of your last turn, or some of them."
        }
        TurnState::Applied if turn.work.workspace.is_undone_in_part(last.turn.id) => {
            "The user undid some of the changes of your last turn. Read a file again before you rely on it."
        }
        _ => return None,
    };
    Some(news.into())
}
