//! Going back to an earlier prompt.

use escrow_agent::{NewerRows, RewindPlan, RewindPoint, RewindScope, RewindTo, Rewound, TurnId};
use escrow_text::count;

use super::App;
use super::settle::ago;
use crate::composer::Draft;
use crate::dialog::{Dialog, Input, Item, Picked};
use crate::text::{self, DIM, PLAIN, WAITING};

const LISTED_PATHS: usize = 6;
const SCOPES: [(RewindScope, &str); 3] = [
    (RewindScope::Both, "The files and the conversation"),
    (RewindScope::Conversation, "Only the conversation"),
    (RewindScope::Files, "Only the files"),
];

impl App {
    pub(super) fn rewind(&mut self) {
        if self.engine.stored_conversation(self.id).is_none() {
            return self.chat.note("There is no prompt to go back to yet.");
        }
        if !self.is_free() {
            return;
        }
        let (project, id) = (self.project.clone(), self.id);
        let find =
            async move |_| (project.rewinding(id).points(), project.rewinding(id).can_redo());
        self.work("Looking", find, |app, (points, can_redo)| match app.or_report(points) {
            Some(points) if points.is_empty() && !can_redo => {
                app.chat.note("There is no prompt to go back to yet.")
            }
            Some(points) => app.pick_prompt(points, can_redo),
            None => {}
        });
    }

    fn pick_prompt(&mut self, mut points: Vec<RewindPoint>, can_redo: bool) {
        points.reverse();
        let item = |point: &RewindPoint| {
            Item::new(escrow_text::truncate(&point.prompt, 500).replace('\n', " "), ago(point.time))
        };
        let mut items: Vec<Item> = points.iter().map(item).collect();
        let mut turns: Vec<_> = points.iter().map(|point| Some(point.turn)).collect();
        if can_redo {
            items.insert(0, Item::new("Redo", "bring back what the last rewind took"));
            turns.insert(0, None);
        }
        let dialog = Dialog::new("Rewind to before which prompt?", items, Input::Filter);
        self.ask(dialog, move |app, picked| match picked.among(&turns) {
            Some(Some(turn)) => app.plan_rewind(*turn),
            Some(None) => app.go_back(None),
            None => {}
        });
    }

    fn plan_rewind(&mut self, turn: TurnId) {
        let (project, id, to) = (self.project.clone(), self.id, RewindTo::Before(turn));
        self.work(
            "Looking",
            async move |_| project.rewinding(id).plan(to),
            move |app, plan| {
                let Some(plan) = app.or_report(plan) else { return };
                let items = SCOPES.map(|(_, label)| Item::new(label, "")).into();
                let dialog =
                    Dialog::new("What goes back?", items, Input::None).showing(detail(&plan));
                app.ask(dialog, move |app, picked: Picked| {
                    if let Some((scope, _)) = picked.among(&SCOPES) {
                        app.go_back(Some((to, *scope)));
                    }
                });
            },
        );
    }

    /// With no place to go to, it redoes the last rewind.
    fn go_back(&mut self, place: Option<(RewindTo, RewindScope)>) {
        let (project, id) = (self.project.clone(), self.id);
        let job = async move |channel| match place {
            Some((to, scope)) => {
                project.rewinding(id).rewind(to, scope, NewerRows::Ask, &channel).await
            }
            None => project.rewinding(id).redo(NewerRows::Ask, &channel).await,
        };
        self.work("Rewinding", job, move |app, done| {
            let Some(done) = app.or_report(done) else { return };
            if done.is_nothing {
                return app.chat.note("No file has changed since that prompt.");
            }
            let verb = match place {
                Some((_, RewindScope::Both)) => "Rewound",
                Some((_, RewindScope::Files)) => "Rewound the files",
                Some((_, RewindScope::Conversation)) => "Rewound the conversation",
                None => "Brought back",
            };
            app.show_rewound(verb, done, place.is_some());
        });
    }

    fn show_rewound(&mut self, verb: &str, done: Rewound, can_redo: bool) {
        let hint = ("esc esc", if can_redo { "redo, or go further back" } else { "rewind" });
        self.chat.landed(verb, (&done.changes, &done.git), &[], hint);
        let reloaded = self.conversation.as_ref().map(escrow_agent::Conversation::reload);
        let state = reloaded.and_then(|state| self.or_report(state));
        self.chat.todos = state.map(|state| state.todos).unwrap_or_default();
        self.show_standing();
        // A prompt that an earlier rewind put there, and that is still untouched, has had its chance.
        if self.returned.take().is_some_and(|text| text == self.composer.expanded()) {
            self.composer.take();
        }
        if let Some(text) = done.prompt {
            self.composer.restore(Draft { text: text.clone(), attachments: Vec::new() });
            self.completion.dismiss();
            self.returned = Some(text);
        }
    }
}

fn detail(plan: &RewindPlan) -> Vec<text::Row> {
    let mut rows = vec![text::line(format!("From there on: {}.", plan.extent()), PLAIN)];
    rows.extend(plan.paths.iter().take(LISTED_PATHS).map(|it| text::line(format!("  {it}"), DIM)));
    let rest = plan.paths.len().saturating_sub(LISTED_PATHS);
    rows.extend((rest > 0).then(|| text::line(format!("  and {}", count(rest, "other")), DIM)));
    // The cautions come first, since a long detail scrolls.
    plan.cautions().into_iter().map(|line| text::line(line, WAITING)).chain(rows).collect()
}
