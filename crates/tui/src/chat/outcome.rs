//! What became of a turn, in words.

use escrow_agent::{Applied, Changed, Outcome, Pending, TurnEnd};
use escrow_text::count;

use super::Chat;
use crate::diff;
use crate::text::{self, BAD, BOLD, DIM, GOOD, PLAIN, Row, Style, WAITING, row, span};

const LISTED: usize = 8;

impl Chat {
    pub(crate) fn turn_end(&mut self, end: &TurnEnd) {
        self.end_turn();
        let why = end.message.as_deref().unwrap_or_default();
        match end.outcome {
            Outcome::Applied => self.landed("Applied", &end.changes, &[], ("/undo", "revert")),
            Outcome::Held => self.held(why, &end.changes, &end.pending),
            Outcome::Failed => {
                let rows = self.headline("✗ ", "Stopped. Your project is unchanged.", BAD, why);
                self.block(rows);
            }
            Outcome::Unchanged => {}
        }
        if let Some(commit) = &end.commit {
            self.note(&format!("Committed as {}.", escrow_text::truncate(commit, 10)));
        }
    }

    pub(crate) fn held(&mut self, why: &str, changes: &[Changed], pending: &[Pending]) {
        let mut rows =
            self.headline("◆ ", "Held. These changes are not in your project.", WAITING, why);
        rows.extend(self.listed(changes, "waits", pending));
        let hints = [("/diff", "review"), ("/apply", "land it"), ("/discard", "drop it")];
        rows.extend(text::hints(&hints, "  ", self.columns));
        self.block(rows);
    }

    /// After an apply, an undo or a redo. `back` is the command that reverses it.
    pub(crate) fn applied(&mut self, verb: &str, applied: &Applied, back: (&str, &str)) {
        self.landed(verb, &applied.changes, &applied.not_run, back);
    }

    fn landed(&mut self, verb: &str, changes: &[Changed], not_run: &[Pending], back: (&str, &str)) {
        let headline = format!("{verb}: {} changed.", count(changes.len(), "file"));
        let mut rows = self.headline("✓ ", &headline, GOOD, "");
        rows.extend(self.listed(changes, "not run", not_run));
        rows.extend(text::hints(&[back], "  ", self.columns));
        self.block(rows);
    }

    fn headline(&self, mark: &str, words: &str, tone: Style, why: &str) -> Vec<Row> {
        let mut rows = text::hang(span(mark, tone), words, tone.patch(BOLD), self.columns);
        rows.extend(text::hang(span("  ", PLAIN), why, PLAIN, self.columns));
        rows
    }

    fn listed(&self, changes: &[Changed], label: &str, pending: &[Pending]) -> Vec<Row> {
        let change = |change: &Changed| {
            let from = change.from.as_ref().map(|from| format!("{from} → ")).unwrap_or_default();
            row([span("  ", PLAIN), diff::letter(change.kind), span(from + &change.path, PLAIN)])
        };
        let mut rows: Vec<Row> = changes.iter().take(LISTED).map(change).collect();
        let rest = changes.len() - rows.len();
        rows.extend((rest > 0).then(|| text::line(format!("  and {rest} more"), DIM)));
        for pending in pending {
            let mark = span(format!("  {label}: "), WAITING);
            rows.extend(text::hang(mark, &pending.to_string(), PLAIN, self.columns));
        }
        rows
    }
}
