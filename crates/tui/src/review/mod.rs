//! A turn's changes on the whole screen, where the user chooses what lands.

mod file;
mod view;

use escrow_agent::{Apply, Pending, TurnRecord, Workspace};
use escrow_stage::{Digest, Selection};
use escrow_store::{TurnId, TurnState};

use self::file::File;
use crate::pager::Scroll;
use crate::terminal::Key;
use crate::text::Row;

pub(crate) struct Review {
    pub(crate) record: TurnRecord,
    digest: Digest,
    files: Vec<File>,
    build_output: Vec<String>,
    /// The file on show. One past the last is the page of effects that wait with the files.
    file: usize,
    hunk: usize,
    scroll: Scroll,
    /// The file's rows, each with its hunk, for this width.
    rows: (usize, Vec<(usize, Row)>),
    /// The next frame brings the current hunk into view.
    follows_hunk: bool,
    confirming: Option<Confirm>,
}

#[derive(Clone, Copy)]
enum Confirm {
    Discard,
    RunUnconfined,
}

pub(crate) enum Verdict {
    Close,
    Apply(Apply),
    Discard,
    Undo,
    Redo,
}

impl Review {
    /// Reads everything now, so that the stage is free while the user looks.
    pub(crate) fn load(workspace: &Workspace, turn: TurnId) -> escrow_agent::Result<Self> {
        let review = workspace.review(turn)?;
        let (digest, escrow_agent::Review { record, changes, .. }) = (review.digest(), review);
        Ok(Self {
            record,
            digest,
            files: changes.changes().iter().map(File::of).collect::<Result<_, _>>()?,
            build_output: changes.caches().iter().map(|it| it.path.to_string()).collect(),
            file: 0,
            hunk: 0,
            scroll: Scroll::default(),
            rows: (0, Vec::new()),
            follows_hunk: false,
            confirming: None,
        })
    }

    /// Whether the turn was still running when it was read.
    pub(crate) fn is_running(&self) -> bool {
        self.record.turn.state == TurnState::Running
    }

    fn pending(&self) -> &[Pending] {
        if self.record.turn.state == TurnState::Held { &self.record.details.pending } else { &[] }
    }

    fn has_unconfined(&self) -> bool {
        self.pending().iter().any(|pending| matches!(pending, Pending::Unconfined { .. }))
    }

    fn has_chosen(&self) -> bool {
        self.files.iter().any(|file| file.chosen.contains(&true))
    }

    fn pages(&self) -> usize {
        let has_extras = !(self.pending().is_empty() && self.build_output.is_empty());
        (self.files.len() + usize::from(has_extras)).max(1)
    }

    pub(crate) fn key(&mut self, key: &Key) -> Option<Verdict> {
        if let Some(confirm) = self.confirming.take() {
            return (*key == Key::Char('y')).then(|| match confirm {
                Confirm::Discard => Verdict::Discard,
                Confirm::RunUnconfined => {
                    Verdict::Apply(Apply { run_unconfined: true, ..self.apply(Selection::All) })
                }
            });
        }
        let pages = self.pages();
        match (key, self.record.turn.state) {
            (Key::Esc | Key::Char('q') | Key::Ctrl('c'), _) => return Some(Verdict::Close),
            (Key::Right | Key::Tab | Key::Char('l'), _) => self.turn_to((self.file + 1) % pages),
            (Key::Left | Key::BackTab | Key::Char('h'), _) => {
                self.turn_to((self.file + pages - 1) % pages)
            }
            (Key::Char('n'), _) => self.next_hunk(),
            (Key::Char('p'), _) => self.previous_hunk(),
            (Key::Char('u'), TurnState::Applied) => return Some(Verdict::Undo),
            (Key::Char('r'), TurnState::Undone) => return Some(Verdict::Redo),
            (Key::Char('a'), TurnState::Held) => {
                return Some(Verdict::Apply(self.apply(Selection::All)));
            }
            (Key::Enter, TurnState::Held) if self.has_chosen() => {
                return Some(Verdict::Apply(self.apply(self.selection())));
            }
            (Key::Char('d'), TurnState::Held) => self.confirming = Some(Confirm::Discard),
            (Key::Char('!'), TurnState::Held) if self.has_unconfined() => {
                self.turn_to(self.files.len());
                self.confirming = Some(Confirm::RunUnconfined);
            }
            (Key::Char(' '), TurnState::Held) => {
                let chosen = self.files.get_mut(self.file)?.chosen.get_mut(self.hunk)?;
                *chosen = !*chosen;
            }
            (Key::Char('f'), TurnState::Held) => {
                let chosen = &mut self.files.get_mut(self.file)?.chosen;
                let whole = chosen.contains(&false);
                chosen.fill(whole);
            }
            _ => self.scroll_by(key),
        }
        None
    }

    fn apply(&self, selection: Selection) -> Apply {
        Apply { selection, reviewed: Some(self.digest), ..Apply::default() }
    }

    fn selection(&self) -> Selection {
        if self.files.iter().all(|file| !file.chosen.contains(&false)) {
            return Selection::All;
        }
        Selection::Hunks(self.files.iter().filter_map(File::selection).collect())
    }

    fn turn_to(&mut self, file: usize) {
        (self.file, self.hunk, self.scroll.top, self.rows) = (file, 0, 0, (0, Vec::new()));
    }

    fn hunks(&self) -> usize {
        self.files.get(self.file).map_or(1, |file| file.chosen.len())
    }

    fn next_hunk(&mut self) {
        if self.hunk + 1 < self.hunks() {
            self.hunk += 1;
        } else if self.file + 1 < self.pages() {
            self.turn_to(self.file + 1);
        }
        self.follows_hunk = true;
    }

    fn previous_hunk(&mut self) {
        if self.hunk > 0 {
            self.hunk -= 1;
        } else if self.file > 0 {
            self.turn_to(self.file - 1);
            self.hunk = self.hunks() - 1;
        }
        self.follows_hunk = true;
    }

    /// The current hunk stays in sight. Where there is no more to scroll, the arrows step by hunk.
    fn scroll_by(&mut self, key: &Key) {
        let (before, rows) = (self.scroll.top, &self.rows.1);
        self.scroll.key(key);
        self.scroll.fit(rows.len(), self.scroll.height);
        let mut seen = rows.iter().skip(self.scroll.top).take(self.scroll.height).map(|row| row.0);
        let first = seen.next().unwrap_or(self.hunk);
        self.hunk = self.hunk.max(first).min(seen.next_back().unwrap_or(first));
        match key {
            _ if self.scroll.top != before => {}
            Key::Down | Key::Char('j') => self.next_hunk(),
            Key::Up | Key::Char('k') => self.previous_hunk(),
            _ => {}
        }
    }
}
