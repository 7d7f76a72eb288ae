//! A person's own change to the project, landed as a turn so that it can be undone.

use escrow_events::Channel;
use escrow_stage::Stage;
use escrow_store::{Actor, AuditRecord, Batch, TurnStatus};

use crate::error::Error;
use crate::landing::apply_held;
use crate::open_turn::{OpenTurn, TurnOptions};
use crate::project::OpenProject;
use crate::record::{Applied, ApplyOptions};
use crate::session::Session;

impl OpenProject {
    /// Lands a person's own change as a turn of its own, whole or not at all, so that it can be undone.
    pub async fn edit<E: From<Error>>(
        &self,
        about: &str,
        commit: bool,
        change: impl FnOnce(&Stage) -> Result<(), E> + Send,
    ) -> Result<Applied, E> {
        self.land_edit(about, commit, |open_turn| change(&open_turn.stage)).await
    }

    /// An edit after which the local database is put back. It counts as landed even if no file changes.
    pub async fn edit_with_database<E: From<Error>>(
        &self,
        about: &str,
        commit: bool,
        change: impl FnOnce(&Stage) -> Result<(), E> + Send,
    ) -> Result<Applied, E> {
        let change = |open_turn: &OpenTurn| {
            open_turn.details().restores_database = true;
            change(&open_turn.stage)
        };
        self.land_edit(about, commit, change).await
    }

    async fn land_edit<E: From<Error>>(
        &self,
        about: &str,
        commit: bool,
        change: impl FnOnce(&OpenTurn) -> Result<(), E> + Send,
    ) -> Result<Applied, E> {
        let (session, channel) = (Session::new(self, None)?, Channel::unattended(drop));
        let open_turn = OpenTurn::begin(
            self,
            session,
            channel.clone(),
            TurnOptions::default(),
            about,
            Batch::new(),
        )?;
        open_turn.stage.claim().map_err(Error::from)?;
        if let Err(error) = change(&open_turn) {
            open_turn.stage.discard().map_err(Error::from)?;
            return Err(error);
        }
        if commit {
            open_turn.always_commit();
        }
        let record = AuditRecord::new("edit", Actor::User);
        open_turn.recorder.audit(AuditRecord { detail: about.to_owned(), ..record });
        let turn = open_turn.id;
        let applied = apply_held(&open_turn, ApplyOptions::default()).await;
        drop(open_turn);
        // The person still has their text, and a held turn would only be in their way.
        if applied.is_err() && self.turns().get(turn)?.turn.state == TurnStatus::Held {
            self.review().discard(turn, &channel)?;
        }
        Ok(applied?)
    }
}
