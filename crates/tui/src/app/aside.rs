//! The user's say over set-aside work: look, land and discard.

use escrow_agent::{AsideReason, Error, OpenProject, Side, TurnAside, TurnId};

use super::App;
use crate::chat::described;
use crate::dialog::{Dialog, Input, Item, Picked};
use crate::review::Review;
use crate::text::WAITING;

impl App {
    /// For the status line. Each piece of work brings it up to date again.
    pub(super) fn look_for_set_aside(&mut self) {
        let find = async |project: OpenProject| project.turns().set_aside();
        self.look(find, |app, found| app.status.set_aside = found.unwrap_or_default());
    }

    /// Reads it afresh, since another Escrow may have added to it or landed it.
    fn with_set_aside(&mut self, then: fn(&mut Self, Vec<TurnAside>)) {
        if !self.is_free() {
            return;
        }
        let project = self.project.clone();
        let find = async move |_| project.turns().set_aside();
        self.work("Looking", find, move |app, found| match app.or_report(found) {
            Some(found) if found.is_empty() => app.chat.note("Nothing is set aside."),
            Some(found) => then(app, found),
            None => {}
        });
    }

    pub(super) fn review_set_aside(&mut self) {
        self.with_set_aside(|app, found| {
            if let [only] = &found[..] {
                return app.open_review_at(only.turn, Review::turn_to_last);
            }
            let item = |aside: &TurnAside| {
                let record = app.project.turns().get(aside.turn);
                let summary = record.map_or(aside.turn.to_string(), |it| it.turn.summary);
                Item::new(summary, described(&aside.set_aside))
            };
            let items = found.iter().map(item).collect();
            let dialog = Dialog::new("Turns with set-aside work", items, Input::Filter);
            app.ask(dialog, move |app, picked| {
                if let Some(aside) = picked.among(&found) {
                    app.open_review_at(aside.turn, Review::turn_to_last);
                }
            });
        });
    }

    /// With no turn, it is the latest one's and all that it built on.
    pub(super) fn land_set_aside(&mut self, turn: Option<TurnId>, keep: Option<Side>) {
        if !self.is_free() {
            return;
        }
        let project = self.project.clone();
        let job = async move |channel| project.set_aside_work().apply(turn, keep, &channel).await;
        self.work("Landing", job, move |app, landed| {
            let mut left = Vec::new();
            match landed {
                Err(Error::StillSetAside(still)) => left = still,
                Err(error) => app.chat.error(&error),
                Ok(all) => {
                    for applied in all {
                        if !(applied.changes.is_empty() && applied.caches.is_empty()) {
                            app.chat.landed_set_aside(&applied);
                        } else if applied.set_aside.is_empty() {
                            app.chat.kept_mine();
                        }
                        left.extend(applied.set_aside);
                    }
                }
            }
            if !left.is_empty() {
                app.chat.warn(&format!("Still set aside: {}.", described(&left)));
            }
            left.retain(|aside| aside.reason == AsideReason::Changed);
            if keep.is_none() && !left.is_empty() {
                app.ask_which_to_keep(turn);
            }
        });
    }

    fn ask_which_to_keep(&mut self, turn: Option<TurnId>) {
        let items = vec![
            Item::keyed('n', "Decide later"),
            Item::lasting('m', "Keep mine, and drop the turn's"),
            Item::lasting('t', "Keep the turn's, in place of mine"),
        ];
        let dialog = Dialog::new("Your version has changed. Which stays?", items, Input::None);
        self.ask(dialog.guarded(WAITING), move |app, picked| {
            if let Some(Some(side)) = picked.among(&[None, Some(Side::Mine), Some(Side::Turn)]) {
                app.land_set_aside(turn, Some(*side));
            }
        });
    }

    pub(super) fn confirm_discard_set_aside(&mut self) {
        self.with_set_aside(|app, found| {
            let Some(TurnAside { turn, set_aside, .. }) = found.into_iter().next() else { return };
            let items = vec![Item::keyed('y', "Yes, for good"), Item::keyed('n', "No, keep it")];
            let dialog = Dialog::new("Discard what is set aside?", items, Input::None);
            app.ask(dialog.explained(&described(&set_aside)), move |app, picked| {
                if matches!(picked, Picked::Item(0)) {
                    app.discard_set_aside(turn);
                }
            });
        });
    }

    pub(super) fn discard_set_aside(&mut self, turn: TurnId) {
        if !self.is_free() {
            return;
        }
        let project = self.project.clone();
        let job = async move |_| project.set_aside_work().discard(Some(turn));
        self.work("Discarding", job, |app, dropped| {
            if app.or_report(dropped).is_some() {
                app.chat.note("Discarded what was set aside. Your project is unchanged.");
            }
        });
    }
}
