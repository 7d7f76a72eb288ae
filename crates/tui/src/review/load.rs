//! Reading a turn into a review's pages.

use escrow_agent::Cache;
use escrow_agent::{Channel, OpenProject, SetAside};
use escrow_agent::{TurnId, TurnStatus};
use escrow_text::{count, visible_line};

use super::Review;
use super::conflict::Conflict;
use super::file::File;
use super::local::Local;
use super::page::Page;
use crate::pager::Scroll;

impl Review {
    /// Reads everything now, so that the stage is free while the user looks.
    pub(crate) async fn load(project: &OpenProject, turn: TurnId) -> escrow_agent::Result<Self> {
        let review = project.review().show(turn)?;
        let (digest, git) = (review.digest(), review.git());
        let check_notes = review.check_notes(project);
        let escrow_agent::Review { record, changes, set_aside } = review;
        let conflicts = project.review().conflicts(turn, &Channel::unattended(drop)).await?;
        let seen = conflicts.digest();
        let mut pages: Vec<Page> =
            conflicts.files.into_iter().map(Conflict::of).map(Page::Conflict).collect();
        // A weakened test must be seen before the turn is applied, so this comes before the files.
        pages.extend(
            (!check_notes.is_empty()).then(|| Page::Notes("Checks and tests", check_notes)),
        );
        for change in changes.source() {
            pages.push(Page::File(File::of(change)?));
        }
        let local = changes.local();
        pages.extend((!local.is_empty()).then(|| Page::Local(Local::of(local))));
        let state = record.turn.state;
        let is_staged = matches!(state, TurnStatus::Held | TurnStatus::Running);
        let pending = record.details.pending.iter().filter(|_| state == TurnStatus::Held);
        let notes: [(_, Vec<String>); 4] = [
            ("Git", git.lines()),
            ("Caches", changes.caches().iter().map(cache).collect()),
            (
                if is_staged { "To be set aside" } else { "Set aside" },
                set_aside.iter().map(aside).collect(),
            ),
            ("Besides files", pending.map(|pending| format!("Waits to {pending}")).collect()),
        ];
        let notes = notes.into_iter().filter(|(_, lines)| !lines.is_empty());
        pages.extend(notes.map(|(title, lines)| Page::Notes(title, lines)));
        if pages.is_empty() {
            pages.push(Page::Notes("No files", vec!["Nothing is changed.".into()]));
        }
        Ok(Self {
            record,
            digest,
            seen,
            files: changes.changes().len(),
            has_set_aside: !is_staged && !set_aside.is_empty(),
            is_undone_in_part: project.turns().is_undone_in_part(turn),
            pages,
            page: 0,
            part: 0,
            scroll: Scroll::default(),
            rows: (0, Vec::new()),
            follows_part: false,
            confirming: None,
            advice: None,
        })
    }
}

fn cache(cache: &Cache) -> String {
    let what = match cache.removed {
        true => "deleted".into(),
        false => count(usize::try_from(cache.size().0).unwrap_or(usize::MAX), "file") + " written",
    };
    format!("{}: {what}", visible_line(&cache.path.to_string()))
}

fn aside(aside: &SetAside) -> String {
    format!("{}: {}", visible_line(&aside.path), aside.reason)
}
