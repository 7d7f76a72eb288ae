//! What became of a turn, in words.

use escrow_agent::GitWork;
use escrow_agent::{Applied, Changed, Outcome, Pending, Reason, SetAside, TurnEnd};
use escrow_text::count;

use super::Chat;
use crate::diff;
use crate::text::{self, BAD, BOLD, DIM, GOOD, PLAIN, Row, Style, WAITING, row, span};

const LISTED: usize = 8;
const NEXT_STEPS: [(&str, &str); 3] =
    [("/diff", "review"), ("/apply", "land it"), ("/discard", "drop it")];

impl Chat {
    /// `follows_change` is for a prompt that changed the project before this turn, around an unconfined command.
    pub(crate) fn turn_end(&mut self, end: &TurnEnd, follows_change: bool) {
        self.end_turn();
        let why = end.message.as_deref().unwrap_or_default();
        match end.outcome {
            Outcome::Applied => {
                self.landed("Applied", (&end.changes, &end.git), &[], ("/undo", "revert"))
            }
            Outcome::Held => {
                self.held(end.reason, why, (&end.changes, &end.git), &end.pending, &end.set_aside)
            }
            Outcome::Failed => {
                let words = match follows_change {
                    true => "Stopped. Nothing more was changed.",
                    false => "Stopped. Your project is unchanged.",
                };
                let rows = self.headline("✗ ", words, BAD, why);
                self.block(rows);
            }
            Outcome::Unchanged => {}
        }
        if end.outcome != Outcome::Held {
            self.set_aside(&end.set_aside);
        }
        if let Some(commit) = end.git.unlisted(end.commit.as_deref()) {
            self.note(&format!("Committed as {}.", escrow_text::truncate(commit, 10)));
        }
    }

    /// What to type after a conflict depends on the stage, so [`Chat::ways_out`] says that.
    pub(crate) fn held(
        &mut self,
        reason: Option<Reason>,
        why: &str,
        (changes, git): (&[Changed], &GitWork),
        pending: &[Pending],
        set_aside: &[SetAside],
    ) {
        let mut rows =
            self.headline("◆ ", "Held. These changes are not in your project.", WAITING, why);
        rows.extend(self.listed(changes, "waits", pending));
        rows.extend(self.in_git(git));
        if !set_aside.is_empty() {
            let words = format!("To be set aside: {}.", described(set_aside));
            rows.extend(text::hang(span("  ", PLAIN), &words, PLAIN, self.columns));
        }
        if reason != Some(Reason::Conflict) {
            rows.extend(text::hints(&NEXT_STEPS, "  ", self.columns));
        }
        self.block(rows);
    }

    /// What to type for a held turn with that many `places` in conflict.
    pub(crate) fn ways_out(&mut self, places: usize) {
        if places == 0 {
            return self.block(text::hints(&NEXT_STEPS, "  ", self.columns));
        }
        let headline = format!("{} with your own edits.", count(places, "conflict"));
        let mut rows = self.headline("! ", &headline, WAITING, "");
        let hints = [
            ("/diff", "see both sides, and choose"),
            ("/merge", "have the model merge them"),
            ("/apply --keep mine", "keep all yours"),
            ("/apply --keep turn", "keep all the turn's"),
            ("/discard", "drop the turn"),
        ];
        rows.extend(text::hints(&hints, "  ", self.columns));
        self.block(rows);
    }

    pub(crate) fn set_aside(&mut self, paths: &[SetAside]) {
        if paths.is_empty() {
            return;
        }
        let mut rows = self.headline("◇ ", "Set aside: kept, but not landed.", WAITING, "");
        rows.extend(text::hang(span("  ", PLAIN), &described(paths), PLAIN, self.columns));
        let hints = [("/apply --set-aside", "land it"), ("/aside", "review or drop it")];
        rows.extend(text::hints(&hints, "  ", self.columns));
        self.block(rows);
    }

    /// After an apply, an undo or a redo. `back` is the command that reverses it.
    pub(crate) fn applied(&mut self, verb: &str, applied: &Applied, back: (&str, &str)) {
        self.landed(verb, (&applied.changes, &applied.git), &applied.not_run, back);
        applied.unconfined_note().iter().for_each(|note| self.note(note));
        self.set_aside(&applied.set_aside);
    }

    /// After set-aside work has landed. An undo leaves caches, so it is offered only for files.
    pub(crate) fn landed_set_aside(&mut self, applied: &Applied) {
        let mut rows = self.headline("✓ ", "Landed what was set aside.", GOOD, "");
        rows.extend(self.listed(&applied.changes, "", &[]));
        rows.extend(applied.caches.iter().map(|path| text::line(format!("  cache {path}"), PLAIN)));
        if !applied.changes.is_empty() {
            rows.extend(text::hints(&[("/undo", "revert its turn")], "  ", self.columns));
        }
        self.block(rows);
    }

    /// After a choice of sides that left nothing to land.
    pub(crate) fn kept_mine(&mut self) {
        self.note("Settled. Your project's files stay as they are.");
    }

    pub(crate) fn landed(
        &mut self,
        verb: &str,
        (changes, git): (&[Changed], &GitWork),
        not_run: &[Pending],
        back: (&str, &str),
    ) {
        let headline = format!("{verb}: {} changed.", count(changes.len(), "file"));
        let mut rows = self.headline("✓ ", &headline, GOOD, "");
        rows.extend(self.listed(changes, "not run", not_run));
        rows.extend(self.in_git(git));
        rows.extend(text::hints(&[back], "  ", self.columns));
        self.block(rows);
    }

    fn in_git(&self, git: &GitWork) -> Vec<Row> {
        let lines = git.lines().into_iter();
        lines.flat_map(|line| text::hang(span("  ", PLAIN), &line, PLAIN, self.columns)).collect()
    }

    fn headline(&self, mark: &str, words: &str, tone: Style, why: &str) -> Vec<Row> {
        let mut rows = text::hang(span(mark, tone), words, tone.patch(BOLD), self.columns);
        rows.extend(text::hang(span("  ", PLAIN), &text::sentence(why), PLAIN, self.columns));
        rows
    }

    fn listed(&self, changes: &[Changed], label: &str, pending: &[Pending]) -> Vec<Row> {
        let change = |change: &Changed| {
            let from = change.from.as_ref().map(|from| format!("{from} → ")).unwrap_or_default();
            let ignored = change.local.then(|| span(" (ignored by git)", DIM));
            let name = row([span(from + &change.path, PLAIN)].into_iter().chain(ignored));
            let first = [span("  ", PLAIN), diff::letter(change.kind)];
            text::wrap(name, self.columns, &first, &[span("    ", PLAIN)])
        };
        let mut rows: Vec<Row> = changes.iter().take(LISTED).flat_map(change).collect();
        let rest = changes.len().saturating_sub(LISTED);
        rows.extend((rest > 0).then(|| text::line(format!("  and {rest} more"), DIM)));
        for pending in pending {
            let mark = span(format!("  {label}: "), WAITING);
            rows.extend(text::hang(mark, &pending.to_string(), PLAIN, self.columns));
        }
        rows
    }
}

/// Set-aside paths and their reasons, on one line.
pub(crate) fn described(paths: &[SetAside]) -> String {
    escrow_text::visible_line(&SetAside::describe(paths)).into_owned()
}
