//! How a turn's work ends: landed by policy, held, or later applied or discarded by a person.

use escrow_stage::{ChangeSet, Selection, StageState};
use escrow_store::{Actor, Approver, AuditRecord, TurnStatus};

use super::landing::Landing;
use super::{OpenTurn, listed};
use crate::error::{Error, Result};
use crate::event::{Event, SetAside, TurnEnd};
use crate::outcome::{Cause, Details, Outcome, Pending, Reason};
use crate::policy::{Effect, Refusal};
use crate::project::{Applied, Apply};
use crate::usage::Spent;

impl OpenTurn {
    /// Lands the turn if nothing holds it and policy agrees, and says how it ended.
    pub(crate) async fn settle(&self, spent: Spent) -> TurnEnd {
        self.restate_conflict().await;
        let outcome = match self.stage.return_set_aside().and_then(|()| self.changes()) {
            Ok(changes) => self.land_or_hold(&changes).await,
            // A project that has gone takes nothing from a turn that staged nothing.
            Err(_) if self.stage.is_untouched() && self.details().pending.is_empty() => {
                if self.details().cause.is_some() { Outcome::Failed } else { Outcome::Unchanged }
            }
            Err(error) => {
                self.hold(Cause::new(Reason::Aborted, error.to_string()));
                Outcome::Held
            }
        };
        let state = match outcome {
            Outcome::Applied => TurnStatus::Applied,
            Outcome::Unchanged => TurnStatus::Unchanged,
            Outcome::Held => TurnStatus::Held,
            Outcome::Failed => TurnStatus::Failed,
        };
        self.session.update(|conversation| {
            conversation.usage += spent;
            conversation.last_turn = Some((self.id, state));
        });
        let tainted = self.is_tainted();
        let details = {
            let mut details = self.details();
            details.usage += spent;
            details.tainted = tainted;
            details.clone()
        };
        let why =
            details.cause.as_ref().map(|cause| format!(" ({}): {}", cause.reason, cause.message));
        let detail = format!("{state}{}", why.unwrap_or_default());
        self.recorder.audit(AuditRecord { detail, ..AuditRecord::new("turn_end", Actor::Escrow) });
        if let Err(error) = self.enter(state) {
            self.channel
                .warn(format!("The turn is {state}, but that could not be recorded yet: {error}."));
        }
        let (reason, message) = details.cause.map(|cause| (cause.reason, cause.message)).unzip();
        let pending = if outcome == Outcome::Held { details.pending } else { Vec::new() };
        let end = TurnEnd {
            session: self.session.id(),
            turn: self.id,
            outcome,
            reason,
            message,
            changes: details.changes,
            set_aside: details.set_aside,
            pending,
            commit: details.commit,
            usage: spent,
        };
        self.channel.emit(Event::TurnEnd(end.clone()));
        end
    }

    async fn land_or_hold(&self, changes: &ChangeSet) -> Outcome {
        self.details().changes = listed(changes);
        self.details().set_aside = SetAside::list(changes.set_aside());
        self.derive_landing_effects();
        let waiting =
            self.details().pending.iter().any(|pending| !matches!(pending, Pending::Commit { .. }));
        // A cache never holds a model's turn, but it may be all that a person's own command was run for.
        let wanted_output = self.session.id().is_none()
            && !changes.is_idle()
            && (changes.set_aside().is_empty() || !changes.caches().is_empty());
        let staged = !changes.is_empty() || waiting || wanted_output;
        let for_review = || Cause::new(Reason::Review, "It waits for your review.");
        if staged && self.review {
            self.hold(for_review());
        }
        self.screen_before_landing(changes).await;
        if !self.will_wait() {
            match self.land_by_policy(changes).await {
                Ok(()) if self.has_changed_nothing(changes) => {
                    return Outcome::Unchanged;
                }
                Ok(()) => return Outcome::Applied,
                Err(cause) => self.hold(cause),
            };
        }
        if staged {
            if self.channel.wants_review() {
                self.hold(for_review());
            }
            if let Err(error) = self.stage.persist() {
                self.channel.warn(format!("The held changes may not survive a power cut: {error}"));
            }
            return Outcome::Held;
        }
        match self.stage.set_all_aside(self.trust()) {
            Ok(paths) => self.note_set_aside(&paths),
            Err(error) => {
                self.hold(Cause::new(Reason::Aborted, error.to_string()));
                return Outcome::Held;
            }
        }
        let mut details = self.details();
        details.cause.take_if(|cause| cause.reason.is_after_finish());
        if details.cause.is_some() { Outcome::Failed } else { Outcome::Unchanged }
    }

    /// Whether a landing of `changes` left no more than caches in the project, and the database alone.
    fn has_changed_nothing(&self, changes: &ChangeSet) -> bool {
        let details = self.details();
        let is_all_aside = details.changes.is_empty() && !details.set_aside.is_empty();
        (changes.is_empty() || is_all_aside) && details.committed_sql.is_empty()
    }

    async fn land_by_policy(&self, changes: &ChangeSet) -> Result<(), Cause> {
        let unlandable =
            |error: escrow_stage::Error| Cause::new(Reason::Conflict, error.to_string());
        let landing_effects = self.landing_effects();
        if changes.is_idle() && landing_effects.is_empty() {
            self.stage.discard().map_err(unlandable)?;
            self.commit_landed();
            return Ok(());
        }
        let mut effects = vec![Effect::Landing];
        effects.extend(self.protected_change(changes).map_err(unlandable)?);
        effects.extend(landing_effects);
        let titles: Vec<String> = effects.iter().skip(1).map(Effect::title).collect();
        let landing = Landing { digest: changes.digest(), selection: Selection::All };
        let permitted =
            self.authority.authorize("landing", effects, landing).await.map_err(|refusal| {
                match refusal {
                    Refusal::Cancelled => {
                        Cause::new(Reason::Aborted, "It was interrupted before you had answered.")
                    }
                    Refusal::Unrecorded(error) => error.into(),
                    Refusal::Denied(why) => Cause::new(
                        Reason::NeedsApproval,
                        format!("It does not land by itself, since {why}. {}.", titles.join(". ")),
                    ),
                    _ => Cause::new(
                        Reason::NeedsApproval,
                        format!("It needs your approval. {}.", titles.join(". ")),
                    ),
                }
            })?;
        if self.channel.is_interrupted() {
            return Err(Cause::new(Reason::Aborted, "It was interrupted."));
        }
        // The final response is on record before the project changes.
        self.recorder.commit()?;
        let (landed, permit) = self.land(permitted).await.map_err(|error| match error {
            Error::Undelivered(cause) => cause,
            other => Cause::new(Reason::Conflict, other.to_string()),
        })?;
        self.details().changes.clone_from(&landed);
        self.finish_landing(&landed, &permit).await;
        Ok(())
    }

    /// A person lands the held turn, or a part of it.
    pub(crate) async fn apply(self, apply: Apply) -> Result<Applied> {
        let refused = |refusal: Refusal| Error::Refused(refusal.to_string());
        self.stage.return_set_aside()?;
        let mut changes = self.changes()?;
        let digest = self.details().digest(changes.digest());
        if apply.reviewed.is_some_and(|reviewed| reviewed != digest) {
            return Err(escrow_stage::Error::Stale.into());
        }
        if let Some(keep) = &apply.keep {
            if matches!(&apply.selection, Selection::Hunks(files) if files.iter().any(|it| !it.1.is_empty()))
            {
                return Err(Error::Refused(
                    "settling a conflict changes a file's hunks. Nothing was changed; choose whole files".into(),
                ));
            }
            let buffers = super::buffers(&self.stage, &self.channel).await?;
            self.stage.resolve_conflicts(self.trust(), keep, &apply.selection, &buffers)?;
            changes = self.changes()?;
            self.details().changes = listed(&changes);
        }
        let selection = still_staged(apply.selection, &changes, apply.keep.is_some());
        let mut effects = vec![Effect::Landing];
        effects.extend(self.protected_change(&changes)?);
        effects.extend(self.landing_effects());
        let digest = match self.prepare_packages(changes, &selection).await {
            Ok(digest) => digest,
            Err(failure) => {
                self.details().changes = listed(&self.changes()?);
                self.enter(TurnStatus::Held)?;
                return Err(Error::Refused(format!(
                    "{failure}\nNothing landed, and the turn is still held"
                )));
            }
        };
        let permitted = self
            .authority
            .by_command("apply", effects, Landing { digest, selection })
            .map_err(refused)?;
        let had_sql = !self.details().pending_sql().is_empty();
        let landed = self.land(permitted).await;
        if matches!(landed, Err(Error::Undelivered(_)))
            || (had_sql || apply.keep.is_some()) && landed.is_err()
        {
            self.enter(TurnStatus::Held)?;
        }
        let (changes, permit) = landed?;
        let rest = listed(&self.changes()?);
        if !rest.is_empty() || self.has_queued_installs() {
            self.project.announce(self.id, &changes).await;
            self.details().changes = rest;
            self.enter(TurnStatus::Held)?;
            return Ok(Applied::new(self.id, TurnStatus::Held, changes));
        }
        self.finish_landing(&changes, &permit).await;
        let mut not_run = std::mem::take(&mut self.details().pending);
        let state = self.close(TurnStatus::Unchanged)?;
        if apply.run_unconfined {
            self.run_queued(std::mem::take(&mut not_run)).await.map_err(refused)?;
        }
        let Details { commit, set_aside, .. } = self.details().clone();
        Ok(Applied { not_run, commit, set_aside, ..Applied::new(self.id, state, changes) })
    }

    /// A person drops what is staged.
    pub(crate) fn discard(self) -> Result<()> {
        let detail = super::describe(&self.details().changes);
        self.recorder.audit(AuditRecord {
            approver: Some(Approver::Person),
            detail,
            ..AuditRecord::new("discard", Actor::User)
        });
        self.stage.discard()?;
        if self.details().committing.take().is_some() {
            self.channel.warn("Its SQL may have committed: the database could not be asked.");
        } else if !self.details().committed_sql.is_empty() {
            self.channel.warn("Its SQL had committed already, and stays.");
        }
        self.details().pending.clear();
        self.details().set_aside.clear();
        self.details().restores_database = false;
        // A part of it may have been applied before.
        self.commit_landed();
        self.close(TurnStatus::Discarded).map(drop)
    }

    /// A turn of which any part has landed counts as applied, so that this part can be undone.
    pub(super) fn close(&self, otherwise: TurnStatus) -> Result<TurnStatus> {
        let (project, name) = (self.project.files(), self.id.to_string());
        let mut state = otherwise;
        if self.details().changed_database() {
            self.details().changes.clear();
            state = TurnStatus::Applied;
        }
        if project.state_of(&name)? == StageState::Landed {
            self.details().changes = listed(&project.landed_changes(&name)?);
            state = TurnStatus::Applied;
        }
        self.details().cause = None;
        self.enter(state)?;
        Ok(state)
    }
}

/// A path at which the user's version has just been `kept` may have no change left to select.
fn still_staged(selection: Selection, changes: &ChangeSet, kept: bool) -> Selection {
    match selection {
        Selection::Paths(mut paths) if kept => {
            let changed =
                || changes.changes().iter().flat_map(|it| it.from.iter().chain([&it.path]));
            paths.retain(|path| changed().any(|it| it.starts_with(path)));
            Selection::Paths(paths)
        }
        selection => selection,
    }
}
