//! What the model knew as each turn began, so that a rewind can put that back.

use std::collections::{BTreeMap, BTreeSet};

use escrow_events::{SetAside, Todo};
use escrow_stage::RelPath;
use escrow_store::{ContentHash, Timestamp, TurnId, TurnStatus};
use serde::{Deserialize, Serialize};

use super::ConversationState;

/// The state is stored at every step, so it must not grow with the conversation.
const KEPT: usize = 100;

type Seen = BTreeMap<String, ContentHash>;

/// The model's knowledge at one point, as a difference from the checkpoint before.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Checkpoint {
    /// How many entries the transcript had.
    entries: u64,
    last_turn: Option<(TurnId, TurnStatus)>,
    seen: BTreeMap<String, Option<ContentHash>>,
    told: Option<Told>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Told {
    todos: Vec<Todo>,
    rules_shown: BTreeSet<ContentHash>,
    news: Vec<String>,
    built_on: Vec<SetAside>,
    found_tools: Vec<String>,
}

/// A rewind that can be redone.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct PastRewind {
    /// How many entries the transcript had before it.
    pub(crate) entries: u64,
    /// The last thing said that it kept. Any other means that the conversation has gone on since.
    pub(crate) head: u64,
    pub(crate) steps: Vec<Step>,
    pub(crate) left_held: Vec<TurnId>,
    pub(crate) reversals: BTreeMap<TurnId, Timestamp>,
}

/// One turn that a rewind undoes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Step {
    pub(crate) turn: TurnId,
    /// If the user had undone a part of it before, the paths that the rewind undid. Only they come back.
    pub(crate) only: Vec<RelPath>,
}

impl ConversationState {
    /// Notes what the model knows now that the transcript has this many entries.
    pub fn mark(&mut self, entries: u64) {
        let (before, was_told) = replay(&self.checkpoints);
        let gone = before.keys().filter(|path| !self.seen.contains_key(*path));
        let mut seen: BTreeMap<_, _> = gone.map(|path| (path.clone(), None)).collect();
        let changed = self.seen.iter().filter(|(path, hash)| before.get(*path) != Some(hash));
        seen.extend(changed.map(|(path, hash)| (path.clone(), Some(*hash))));
        let told = Told {
            todos: self.todos.clone(),
            rules_shown: self.rules_shown.clone(),
            news: self.news.clone(),
            built_on: self.built_on.clone(),
            found_tools: self.found_tools.clone(),
        };
        let told = (told != was_told).then_some(told);
        self.checkpoints.push(Checkpoint { entries, last_turn: self.last_turn, seen, told });
        if self.checkpoints.len() > KEPT {
            let mut oldest = self.checkpoints.remove(0);
            let next = &mut self.checkpoints[0];
            oldest.seen.append(&mut next.seen);
            oldest.seen.retain(|_, hash| hash.is_some());
            (next.seen, next.told) = (oldest.seen, next.told.take().or(oldest.told));
        }
    }

    /// Puts back what the model knew when the transcript had this many entries. Taint, approvals and cost stay.
    pub(crate) fn return_to(&mut self, entries: u64) {
        let told = match self.checkpoints.iter().rposition(|it| it.entries <= entries) {
            Some(at) => {
                let (seen, told) = replay(&self.checkpoints[..=at]);
                (self.seen, self.last_turn) = (seen, self.checkpoints[at].last_turn);
                told
            }
            // With no record of that time, each file must be read again before all of it is written.
            None => {
                self.seen.values_mut().for_each(|hash| *hash = ContentHash([0; 32]));
                self.last_turn = None;
                Told { found_tools: std::mem::take(&mut self.found_tools), ..Told::default() }
            }
        };
        (self.todos, self.rules_shown, self.news) = (told.todos, told.rules_shown, told.news);
        (self.built_on, self.found_tools) = (told.built_on, told.found_tools);
    }
}

fn replay(checkpoints: &[Checkpoint]) -> (Seen, Told) {
    let mut seen = Seen::new();
    for (path, hash) in checkpoints.iter().flat_map(|it| &it.seen) {
        match hash {
            Some(hash) => seen.insert(path.clone(), *hash),
            None => seen.remove(path),
        };
    }
    (seen, checkpoints.iter().rev().find_map(|it| it.told.clone()).unwrap_or_default())
}
