//! A turn's SQL commits before its files land, and a crash between the two is rolled forward.
//!
//! The digest of the approved files is stored first. The SQL then commits together with a marker. So whoever finds
//! that digest later asks the database for the marker, and knows on which side the turn must end.

use escrow_stage::Selection;
use escrow_store::{Actor, Approver, AuditRecord, TurnStatus};

use super::OpenTurn;
use super::landing::Landing;
use crate::editor::EditorWriter;
use crate::error::{Error, Result};
use crate::extension::{Commit, Uncommitted};
use crate::outcome::{Cause, Pending, Reason, Sql};
use crate::policy::Permit;

impl OpenTurn {
    /// Commits the waiting SQL, provided that the files can follow.
    pub(super) async fn commit_sql(&self, landing: &Landing, permit: &Permit) -> Result<()> {
        let batches = self.details().pending_sql();
        if batches.is_empty() {
            return Ok(());
        }
        if !matches!(landing.selection, Selection::All) {
            return Err(Error::Refused("a turn with SQL lands whole or not at all. Nothing was changed; apply all of it, or discard it".into()));
        }
        let extension = self.project.engine().database();
        let database = extension.as_ref().and_then(|it| it.database()).ok_or_else(no_database)?;
        self.check_files(landing).await?;
        self.stage.persist()?;
        let was_in_doubt = self.details().committing.is_some();
        self.amend(|details| {
            details.sql_tries += u32::from(!was_in_doubt);
            details.committing = Some(landing.digest);
        });
        self.recorder.commit()?;

        let commit = Commit { turn: self.id, marker: &self.marker(), batches: &batches };
        match database.commit(&self.project, &commit, permit).await {
            Ok(report) => {
                self.channel.warn(self.session.redact(&report));
                self.note_committed(batches, report, permit.approver());
                Ok(())
            }
            // An earlier try may have committed, and this one may not have got far enough to see that.
            Err(Uncommitted::Failed(why)) if !was_in_doubt => {
                self.amend(|details| details.committing = None);
                let why = self.session.redact(why.trim_end_matches('.'));
                Err(Error::Refused(format!("its SQL failed, so no row and no file changed: {why}")))
            }
            Err(Uncommitted::InDoubt(why) | Uncommitted::Failed(why)) => {
                Err(in_doubt(&self.session.redact(&why)))
            }
        }
    }

    /// Finishes, or gives up, a landing that was interrupted after its SQL had been sent.
    pub(crate) async fn recover_sql(self) -> Result<()> {
        self.stage.claim()?;
        let Some(digest) = self.details().committing else { return Ok(()) };
        let (turn, batches) = (self.id, self.details().pending_sql());
        if !batches.is_empty() {
            let extension = self.project.engine().database();
            let database =
                extension.as_ref().and_then(|it| it.database()).ok_or_else(no_database)?;
            let commit = Commit { turn, marker: &self.marker(), batches: &batches };
            let found = database.has_committed(&self.project, &commit).await;
            if !found.map_err(|why| in_doubt(&self.session.redact(&why)))? {
                self.channel.warn(format!(
                    "Turn {turn} was interrupted before its SQL committed. No row and no file changed, and it is held."
                ));
                self.amend(|details| details.committing = None);
                return Ok(self.enter(TurnStatus::Held)?);
            }
            let report = "Its marker was found in the database.".into();
            self.note_committed(batches, report, Approver::Rule("recovery".into()));
        }
        let landing = Landing { digest, selection: Selection::All };
        let changes = match self.land(self.authority.to_recover(landing)).await {
            Ok((changes, _)) => changes,
            Err(error) => {
                self.details().cause = Some(Cause::new(Reason::Conflict, error.to_string()));
                self.enter(TurnStatus::Held)?;
                return Err(error);
            }
        };
        self.commit_landed();
        self.project.announce(turn, &changes).await;
        self.channel.warn(format!(
            "Turn {turn} was interrupted after its SQL had committed. Its files have now landed too."
        ));
        for pending in std::mem::take(&mut self.details().pending) {
            self.channel.warn(format!("Not done: {pending}"));
        }
        self.close(TurnStatus::Applied).map(drop)
    }

    fn marker(&self) -> String {
        format!("{}/{}", self.id, self.details().sql_tries)
    }

    fn note_committed(&self, batches: Vec<Sql>, report: String, approver: Approver) {
        let text: Vec<&str> = batches.iter().map(|batch| batch.sql.as_str()).collect();
        let record = AuditRecord::new("sql", Actor::Escrow).hashing("sql", text.join("\n"));
        self.recorder.audit(AuditRecord { approver: Some(approver), detail: report, ..record });
        self.amend(|details| {
            details.pending.retain(|pending| !matches!(pending, Pending::Sql(_)));
            details.committed_sql.extend(batches);
        });
        // Recovery would find the marker all the same, so the files need not wait for a disk that is failing.
        if let Err(error) = self.recorder.commit() {
            self.channel.warn(format!("The SQL has committed, but is not on record yet: {error}"));
        }
    }

    /// A conflict must show while no row has changed.
    async fn check_files(&self, landing: &Landing) -> Result<()> {
        if self.stage.changes()?.is_empty() {
            return Ok(());
        }
        let (digest, all, trust) = (&landing.digest, &Selection::All, self.trust());
        match EditorWriter::of(&self.project, &self.channel) {
            Some(writer) => writer.check(&self.stage.begin_delivery(digest, all, trust)?).await,
            None => Ok(self.stage.begin_landing(digest, all, trust).map(drop)?),
        }
    }
}

fn no_database() -> Error {
    Error::Refused("this program cannot run the turn's SQL. Nothing was changed".into())
}

fn in_doubt(why: &str) -> Error {
    Error::Refused(format!(
        "it is not known whether its SQL has committed ({}). No file has changed. Escrow finds out once the database answers, and runs no statement twice",
        why.trim_end_matches('.')
    ))
}
