//! The user's say over turns: review, apply, discard, undo, redo and the timeline.

use std::sync::Arc;

use escrow_agent::{Apply, TurnRecord};
use escrow_store::{Timestamp, TurnId, TurnState};
use escrow_text::count;

use super::{App, Full};
use crate::dialog::{Dialog, Input, Item, Picked};
use crate::review::{Review, Verdict};
use crate::text;

const TIMELINE_TURNS: usize = 200;

impl App {
    /// The running turn, else a held one, else the one that landed last, else an undone one.
    pub(super) fn review(&mut self) {
        let running = self.busy.as_ref().and_then(|busy| busy.turn);
        let turn = running.or(self.status.held).or_else(|| self.latest(TurnState::Held));
        let turn = turn.or_else(|| self.latest(TurnState::Applied));
        match turn.or_else(|| self.latest(TurnState::Undone)) {
            Some(turn) => self.open_review(turn),
            None => self.chat.note("Nothing is staged, and no turn has landed yet."),
        }
    }

    fn open_review(&mut self, turn: TurnId) {
        let (workspace, turnstile) = (self.workspace.clone(), Arc::clone(&self.stage_turnstile));
        let load = async move || {
            let _alone = turnstile.lock().await;
            Review::load(&workspace, turn)
        };
        let show = |app: &mut Self, review| {
            app.full = app.or_report(review).map(|review| Full::Review(Box::new(review)));
        };
        if self.is_busy() {
            self.spawn(load, show);
        } else {
            self.work("Reading the changes", async move |_| load().await, show);
        }
    }

    fn latest(&mut self, state: TurnState) -> Option<TurnId> {
        let turns = self.workspace.turns(Some(state), 1);
        self.or_report(turns)?.pop().map(|record| record.turn.id)
    }

    /// For a command, which names no turn.
    pub(super) fn settle_latest(&mut self, verdict: Verdict) {
        let state = match verdict {
            Verdict::Undo => TurnState::Applied,
            Verdict::Redo => TurnState::Undone,
            _ => TurnState::Held,
        };
        if !self.is_free() {
            return;
        }
        let own = self.status.held.filter(|_| state == TurnState::Held);
        match own.or_else(|| self.latest(state)) {
            // Another conversation's changes have not been on this screen, so they are shown first.
            Some(turn) if own.is_none() && state == TurnState::Held => self.open_review(turn),
            Some(turn) if matches!(verdict, Verdict::Discard) => self.confirm_discard(turn),
            Some(turn) => self.settle(turn, verdict),
            None => self.chat.note(&format!("No turn is {state}. /timeline lists the turns.")),
        }
    }

    fn confirm_discard(&mut self, turn: TurnId) {
        let title = format!("Discard the held changes to {}?", count(self.status.staged, "file"));
        let items = vec![Item::keyed('y', "Yes, for good"), Item::keyed('n', "No, keep them")];
        self.ask(Dialog::new(title, items, Input::None), move |app, picked| {
            if matches!(picked, Picked::Item(0)) {
                app.settle(turn, Verdict::Discard);
            }
        });
    }

    pub(super) fn settle(&mut self, turn: TurnId, verdict: Verdict) {
        if matches!(verdict, Verdict::Close) || !self.is_free() {
            return;
        }
        let workspace = self.workspace.clone();
        let report = |verb: &'static str, back: (&'static str, &'static str)| {
            move |app: &mut Self, applied| {
                app.or_report(applied).inspect(|applied| app.chat.applied(verb, applied, back));
            }
        };
        match verdict {
            Verdict::Close => {}
            Verdict::Apply(apply) => self.apply(turn, apply),
            Verdict::Discard => {
                self.work(
                    "Discarding",
                    async move |link| workspace.discard(turn, &link),
                    |app, done| {
                        if app.or_report(done).is_some() {
                            app.chat.note("Discarded. Those changes never reached your project.");
                        }
                        app.look_for_held();
                    },
                );
            }
            Verdict::Undo => {
                let undo = async move |link| workspace.undo(turn, &link).await;
                self.work("Undoing", undo, report("Undone", ("/redo", "land it again")));
            }
            Verdict::Redo => {
                let redo = async move |link| workspace.redo(turn, &link).await;
                self.work("Redoing", redo, report("Redone", ("/undo", "revert")));
            }
        }
    }

    fn apply(&mut self, turn: TurnId, apply: Apply) {
        let workspace = self.workspace.clone();
        let job = async move |link| workspace.apply(turn, apply, &link).await;
        self.work("Applying", job, |app, applied| {
            match app.or_report(applied) {
                Some(applied) if applied.state == TurnState::Held => {
                    app.chat.applied(
                        "Applied in part",
                        &applied,
                        ("/diff", "the rest is still held"),
                    );
                }
                Some(applied) => app.chat.applied("Applied", &applied, ("/undo", "revert")),
                None => {}
            }
            app.look_for_held();
        });
    }

    /// Brings the status line up to date with this conversation's held turn.
    pub(super) fn look_for_held(&mut self) -> Option<TurnRecord> {
        let held = self.conversation.as_ref()?.held();
        let held = self.or_report(held).flatten();
        self.status.held = held.as_ref().map(|record| record.turn.id);
        self.status.staged = held.as_ref().map_or(0, |record| record.details.changes.len());
        held
    }

    pub(super) fn timeline(&mut self) {
        let turns = self.workspace.turns(None, TIMELINE_TURNS);
        let Some(mut turns) = self.or_report(turns) else { return };
        turns.retain(|it| {
            matches!(it.turn.state, TurnState::Held | TurnState::Applied | TurnState::Undone)
        });
        turns.sort_by_key(|record| std::cmp::Reverse(record.turn.created));
        if turns.is_empty() {
            return self.chat.note("No turn has changed anything yet.");
        }
        let item = |TurnRecord { turn, details }: &TurnRecord| {
            let files = count(details.changes.len(), "file");
            Item::new(
                &turn.summary,
                format!("{:<7} · {files} · {}", turn.state.as_str(), ago(turn.created)),
            )
        };
        let items = turns.iter().map(item).collect();
        let dialog = Dialog::new(
            "Timeline: open a turn to see it, undo it or redo it",
            items,
            Input::Filter,
        );
        self.ask(dialog, move |app, picked| {
            if let Some(record) = picked.among(&turns) {
                app.open_review(record.turn.id);
            }
        });
    }
}

pub(super) fn ago(time: Timestamp) -> String {
    match u64::try_from(Timestamp::now().0.saturating_sub(time.0) / 1000).unwrap_or_default() {
        ..60 => "just now".into(),
        seconds => format!("{} ago", text::duration(seconds / 60 * 60).trim_end_matches(" 0s")),
    }
}
