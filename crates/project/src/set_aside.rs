//! A person lands or discards what turns have set aside.

use escrow_events::{Channel, SetAside, describe, listed};
use escrow_git::{Direction, Inseparable};
use escrow_stage::{Side, StageState};
use escrow_store::{TurnId, TurnStatus};

use crate::commits::commit_turn;
use crate::error::{Error, Result, Task};
use crate::project::OpenProject;
use crate::record::Applied;
use crate::report::report;
use crate::turns::TurnAside;

/// A person's commands about what turns have set aside.
pub struct SetAsideWork<'a> {
    project: &'a OpenProject,
}

impl OpenProject {
    /// A person's commands about what turns have set aside.
    pub fn set_aside_work(&self) -> SetAsideWork<'_> {
        SetAsideWork { project: self }
    }
}

impl SetAsideWork<'_> {
    /// Lands what `turn` set aside. With no turn, that is the latest one's and all that it built on.
    /// This is the person's approval, so it asks nothing. `keep` settles what they have changed since.
    #[inline(never)]
    pub fn apply<'a>(
        &'a self,
        turn: Option<TurnId>,
        keep: Option<Side>,
        channel: &'a Channel,
    ) -> Task<'a, Result<Vec<Applied>>> {
        Box::pin(async move {
            let (mut applied, mut has_landed) = (Vec::new(), false);
            for turn in self.owners_of_set_aside(turn)?.into_iter().rev() {
                let landed = self.project.files().land_set_aside(&turn.to_string(), keep)?;
                has_landed |= landed.set_aside.is_empty()
                    || !landed.changes.is_empty()
                    || !landed.caches.is_empty();
                applied.push(self.record_set_aside(turn, &landed, channel).await?);
            }
            let left = applied.iter().flat_map(|it| it.set_aside.iter().cloned());
            if has_landed { Ok(applied) } else { Err(Error::StillSetAside(left.collect())) }
        })
    }

    /// Throws away what `turn`, or else the latest turn that has any, set aside. Says whose it was.
    pub fn discard(&self, turn: Option<TurnId>) -> Result<TurnAside> {
        let found = self
            .project
            .turns()
            .set_aside()?
            .into_iter()
            .find(|it| turn.is_none_or(|turn| turn == it.turn));
        let found = found.ok_or_else(|| nothing_set_aside(turn))?;
        let mut record = self.project.turns().get(found.turn)?;
        self.project.files().discard_set_aside(&found.turn.to_string())?;
        record.details.set_aside.clear();
        self.project.store().save(|batch| {
            batch.audit(record.by_person("discard", SetAside::describe(&found.set_aside)));
            batch.set_turn_details(found.turn, &record.details)
        })?;
        Ok(found)
    }

    /// The turns that a request for `turn`'s set-aside work means, the latest first.
    fn owners_of_set_aside(&self, turn: Option<TurnId>) -> Result<Vec<TurnId>> {
        if let Some(turn) = turn {
            return match self.project.turns().get(turn)?.turn.state {
                TurnStatus::Held | TurnStatus::Running => Err(Error::Refused(format!(
                    "turn {turn} has not landed yet. Nothing was changed; apply it first"
                ))),
                _ => Ok(vec![turn]),
            };
        }
        let all = self.project.turns().set_aside()?.into_iter().enumerate();
        let owners: Vec<_> =
            all.filter(|(at, it)| *at == 0 || it.is_current).map(|(_, it)| it.turn).collect();
        if owners.is_empty() { Err(nothing_set_aside(None)) } else { Ok(owners) }
    }

    async fn record_set_aside(
        &self,
        turn: TurnId,
        landed: &escrow_stage::Landed,
        channel: &Channel,
    ) -> Result<Applied> {
        let (mut record, name) = (self.project.turns().get(turn)?, turn.to_string());
        let (changes, set_aside) = (report(landed, channel), SetAside::list(&landed.set_aside));
        record.details.set_aside.clone_from(&set_aside);
        // The turn is now the latest to have landed, so that a plain undo takes this back.
        let has_files =
            !changes.is_empty() && self.project.files().state_of(&name)? == StageState::Landed;
        if has_files {
            record.details.changes = listed(&self.project.files().landed_changes(&name)?);
            record.details.cause = None;
        }
        let caches: Vec<String> = landed.caches.iter().map(ToString::to_string).collect();
        let detail = [describe(&changes), caches.join("\n")].join("\n").trim().to_owned();
        self.project.store().save(|batch| {
            batch.audit(record.by_person("landing", detail));
            batch.set_turn_details(turn, &record.details)?;
            if has_files { batch.set_turn_state(turn, TurnStatus::Applied, None) } else { Ok(()) }
        })?;
        let commit =
            (record.details.always_commits && changes.iter().any(|it| !it.local)).then(|| {
                commit_turn(
                    self.project,
                    &record.turn,
                    &record.turn.summary,
                    Direction::Forward,
                    Inseparable::CommitWhole,
                    Some(&changes),
                    channel,
                )
            });
        self.project.extensions().notify_landed(turn, &changes).await;
        let state = if has_files { TurnStatus::Applied } else { record.turn.state };
        Ok(Applied {
            commit: commit.flatten(),
            set_aside,
            caches,
            ..Applied::new(turn, state, changes)
        })
    }
}

fn nothing_set_aside(turn: Option<TurnId>) -> Error {
    match turn {
        Some(turn) => escrow_stage::Error::NothingSetAside(turn.to_string()).into(),
        None => Error::Refused("nothing is set aside in this project".into()),
    }
}
