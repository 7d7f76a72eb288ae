//! A turn's changes on the whole screen, where the user chooses what lands.

mod conflict;
mod file;
mod load;
mod local;
mod page;
mod view;

use escrow_agent::TurnStatus;
use escrow_agent::{ApplyOptions, Keep, Pending, Side, TurnRecord, UndoOrRedo};
use escrow_agent::{Digest, RelPath, Selection};

use self::conflict::Conflict;
use self::page::Page;
use crate::pager::Scroll;
use crate::terminal::Key;
use crate::text::Row;

pub(crate) struct Review {
    pub(crate) record: TurnRecord,
    digest: Digest,
    /// The digest of the conflicts on show.
    seen: Digest,
    files: usize,
    /// The turn is over, and some of its work is still set aside.
    has_set_aside: bool,
    is_undone_in_part: bool,
    /// At least one. Conflicts come first, and what waits with the files comes last.
    pages: Vec<Page>,
    page: usize,
    part: usize,
    scroll: Scroll,
    /// The page's rows, each with its part, for this width.
    rows: (usize, Vec<(usize, Row)>),
    /// The next frame brings the current part into view.
    follows_part: bool,
    confirming: Option<Confirm>,
    /// A line above the keys, until the next key.
    advice: Option<&'static str>,
}

#[derive(Clone, Copy)]
enum Confirm {
    Discard,
    DiscardSetAside,
    RunUnconfined,
}

pub(crate) enum ReviewAction {
    Close,
    Apply(ApplyOptions),
    Discard,
    /// Of these paths, or with none of the whole turn.
    Reverse(UndoOrRedo, Vec<RelPath>),
    /// The model is to merge the conflicts.
    Merge,
    LandSetAside,
    DiscardSetAside,
}

impl Review {
    /// Whether the turn was still running when it was read.
    pub(crate) fn is_running(&self) -> bool {
        self.record.turn.state == TurnStatus::Running
    }

    fn is_held(&self) -> bool {
        self.record.turn.state == TurnStatus::Held
    }

    fn can_go(&self, way: UndoOrRedo) -> bool {
        match (way, self.record.turn.state) {
            (UndoOrRedo::Undo, state) => state == TurnStatus::Applied,
            (UndoOrRedo::Redo, state) => state == TurnStatus::Undone || self.is_undone_in_part,
        }
    }

    fn has_unconfined(&self) -> bool {
        let is_unconfined = |pending: &Pending| matches!(pending, Pending::Unconfined { .. });
        self.is_held() && self.record.details.pending.iter().any(is_unconfined)
    }

    fn has_chosen(&self) -> bool {
        self.pages.iter().any(|page| page.chosen().contains(&true))
    }

    fn conflicts(&self) -> impl Iterator<Item = &Conflict> {
        self.pages.iter().map_while(|page| match page {
            Page::Conflict(conflict) => Some(conflict),
            _ => None,
        })
    }

    fn has_conflicts(&self) -> bool {
        self.conflicts().next().is_some()
    }

    /// The page and part of the first place that has no side yet.
    fn undecided(&self) -> Option<(usize, usize)> {
        let mut pages = self.conflicts().enumerate();
        pages.find_map(|(page, it)| Some((page, it.kept.iter().position(Option::is_none)?)))
    }

    fn is_on_list(&self) -> bool {
        matches!(self.pages.get(self.page), Some(Page::Local(_)))
    }

    pub(crate) fn key(&mut self, key: &Key) -> Option<ReviewAction> {
        self.advice = None;
        if let Some(confirm) = self.confirming.take() {
            return (*key == Key::Char('y')).then(|| match confirm {
                Confirm::Discard => ReviewAction::Discard,
                Confirm::DiscardSetAside => ReviewAction::DiscardSetAside,
                Confirm::RunUnconfined => ReviewAction::Apply(ApplyOptions {
                    run_unconfined: true,
                    ..self.apply(Selection::All)
                }),
            });
        }
        let (pages, is_held, has_conflicts) =
            (self.pages.len(), self.is_held(), self.has_conflicts());
        let can_reverse = self.can_go(UndoOrRedo::Undo) || self.can_go(UndoOrRedo::Redo);
        match key {
            Key::Esc | Key::Char('q') | Key::Ctrl('c') => return Some(ReviewAction::Close),
            Key::Right | Key::Tab | Key::Char('l') => self.turn_to((self.page + 1) % pages),
            Key::Left | Key::BackTab | Key::Char('h') => {
                self.turn_to((self.page + pages - 1) % pages)
            }
            Key::Char('n') => self.next_part(),
            Key::Char('p') => self.previous_part(),
            Key::Down | Key::Char('j') if self.is_on_list() => self.next_part(),
            Key::Up | Key::Char('k') if self.is_on_list() => self.previous_part(),
            Key::Char('u') if self.can_go(UndoOrRedo::Undo) => {
                return Some(self.reverse(UndoOrRedo::Undo));
            }
            Key::Char('r') if self.can_go(UndoOrRedo::Redo) => {
                return Some(self.reverse(UndoOrRedo::Redo));
            }
            Key::Char('s') if self.has_set_aside => return Some(ReviewAction::LandSetAside),
            Key::Char('d') if self.has_set_aside => {
                self.turn_to_last();
                self.confirming = Some(Confirm::DiscardSetAside);
            }
            Key::Char('d') if is_held => self.confirming = Some(Confirm::Discard),
            Key::Char('m') if has_conflicts => self.keep_here(Side::Mine),
            Key::Char('t') if has_conflicts => self.keep_here(Side::Turn),
            Key::Char('M') if has_conflicts => self.keep_everywhere(Side::Mine),
            Key::Char('T') if has_conflicts => self.keep_everywhere(Side::Turn),
            Key::Char('b') if has_conflicts => return Some(ReviewAction::Merge),
            Key::Enter if is_held && self.has_chosen() => {
                return Some(ReviewAction::Apply(self.apply(self.selection())));
            }
            Key::Char('a' | '!') | Key::Enter if self.undecided().is_some() => {
                self.go_to_undecided();
                self.advice = Some("Keep a side here first: m or t.");
            }
            Key::Char('a') if is_held => {
                return Some(ReviewAction::Apply(self.apply(Selection::All)));
            }
            Key::Char('!') if self.has_unconfined() => {
                self.turn_to_last();
                self.confirming = Some(Confirm::RunUnconfined);
            }
            // An undo takes whole files, so outside a held turn a hunk cannot be chosen.
            Key::Char(' ') if is_held || can_reverse && self.is_on_list() => {
                let chosen = self.pages.get_mut(self.page)?.chosen_mut().get_mut(self.part)?;
                *chosen = !*chosen;
            }
            Key::Char('f') if is_held || can_reverse => {
                let chosen = self.pages.get_mut(self.page)?.chosen_mut();
                let whole = chosen.contains(&false);
                chosen.fill(whole);
            }
            _ => self.scroll_by(key),
        }
        None
    }

    fn keep_here(&mut self, side: Side) {
        if let Some(Page::Conflict(conflict)) = self.pages.get_mut(self.page)
            && let Some(kept) = conflict.kept.get_mut(self.part)
        {
            *kept = Some(side);
            self.go_to_undecided();
        }
    }

    fn keep_everywhere(&mut self, side: Side) {
        for page in &mut self.pages {
            if let Page::Conflict(conflict) = page {
                conflict.kept.fill(Some(side));
            }
        }
    }

    fn go_to_undecided(&mut self) {
        let Some((page, part)) = self.undecided() else { return };
        if page != self.page {
            self.turn_to(page);
        }
        (self.part, self.follows_part) = (part, true);
    }

    fn apply(&self, selection: Selection) -> ApplyOptions {
        let is_selected = |conflict: &&Conflict| match &selection {
            Selection::All => true,
            Selection::Paths(paths) => paths.contains(&conflict.file.path),
            // Settling a conflict would renumber the hunks that were chosen.
            Selection::Hunks(_) => false,
        };
        let kept = self.conflicts().filter(is_selected).flat_map(|it| it.kept.iter().copied());
        let sides = kept.collect::<Option<Vec<Side>>>().filter(|sides| !sides.is_empty());
        let keep = sides.map(|sides| Keep::Each { sides, seen: Some(self.seen) });
        ApplyOptions { selection, reviewed: Some(self.digest), keep, ..ApplyOptions::default() }
    }

    fn chosen_paths(&self) -> Vec<RelPath> {
        self.pages.iter().flat_map(Page::selection).map(|(path, _)| path).collect()
    }

    fn selection(&self) -> Selection {
        let picks: Vec<_> = self.pages.iter().flat_map(Page::selection).collect();
        if self.pages.iter().all(|page| !page.chosen().contains(&false)) {
            Selection::All
        } else if picks.iter().all(|(_, hunks)| hunks.is_empty()) {
            Selection::Paths(self.chosen_paths())
        } else {
            Selection::Hunks(picks)
        }
    }

    fn reverse(&self, way: UndoOrRedo) -> ReviewAction {
        ReviewAction::Reverse(way, self.chosen_paths())
    }

    /// That page has what waits with a held turn, or what a finished one set aside.
    pub(crate) fn turn_to_last(&mut self) {
        self.turn_to(self.pages.len().saturating_sub(1));
    }

    fn turn_to(&mut self, page: usize) {
        (self.page, self.part, self.scroll.top, self.rows) = (page, 0, 0, (0, Vec::new()));
    }

    fn parts(&self) -> usize {
        self.pages.get(self.page).map_or(1, Page::parts)
    }

    fn next_part(&mut self) {
        if self.part + 1 < self.parts() {
            self.part += 1;
        } else if self.page + 1 < self.pages.len() {
            self.turn_to(self.page + 1);
        }
        self.follows_part = true;
    }

    fn previous_part(&mut self) {
        if self.part > 0 {
            self.part -= 1;
        } else if self.page > 0 {
            self.turn_to(self.page - 1);
            self.part = self.parts() - 1;
        }
        self.follows_part = true;
    }

    /// The current part stays in sight. Where there is no more to scroll, the arrows step by part.
    fn scroll_by(&mut self, key: &Key) {
        let (before, rows) = (self.scroll.top, &self.rows.1);
        self.scroll.key(key);
        self.scroll.fit(rows.len(), self.scroll.height);
        let mut seen = rows.iter().skip(self.scroll.top).take(self.scroll.height).map(|row| row.0);
        let first = seen.next().unwrap_or(self.part);
        self.part = self.part.max(first).min(seen.next_back().unwrap_or(first));
        match key {
            _ if self.scroll.top != before => {}
            Key::Down | Key::Char('j') => self.next_part(),
            Key::Up | Key::Char('k') => self.previous_part(),
            _ => {}
        }
    }
}
