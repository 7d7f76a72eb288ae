//! Undo and redo: the files, and with them the local database.

use escrow_stage::{Action, Delivery, Landed, RelPath, StageState};
use escrow_store::{Actor, Approver, AuditRecord, ContentHash, TurnId, TurnStatus};
use escrow_text::visible;

use super::{Applied, OpenProject, TurnRecord};
use crate::Task;
use crate::channel::{Answer, Channel, Choice, Consent};
use crate::editor::EditorWriter;
use crate::error::{Error, Result};
use crate::git::Direction;

/// Which way a landed turn is taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Way {
    /// Out of the project.
    Undo,
    /// Back into it.
    Redo,
}

/// What becomes of rows that the local database has gained since the state that it would go back to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum NewerRows {
    /// If there are any, the person is asked. With nobody to ask, nothing is changed.
    #[default]
    Ask,
    /// The person has been warned. They are set aside in a snapshot.
    SetAside,
    /// The database stays as it is, and only the files change.
    Keep,
}

/// What to undo or redo of a turn.
#[derive(Clone, Debug, Default)]
pub struct Reverse {
    /// Only the files at or below these paths, and not the local database. With none, all of it.
    pub only: Vec<RelPath>,
    /// What becomes of the local database's newer rows.
    pub rows: NewerRows,
}

impl From<NewerRows> for Reverse {
    fn from(rows: NewerRows) -> Self {
        Self { only: Vec::new(), rows }
    }
}

impl Way {
    fn name(self) -> &'static str {
        if self == Self::Undo { "undo" } else { "redo" }
    }

    /// The state in which it leaves a turn.
    pub fn ends_in(self) -> TurnStatus {
        if self == Self::Undo { TurnStatus::Undone } else { TurnStatus::Applied }
    }
}

impl OpenProject {
    /// Reverts a landed turn, merging around later edits.
    pub fn undo<'a>(&'a self, turn: TurnId, channel: &'a Channel) -> Task<'a, Result<Applied>> {
        self.reverse(turn, Way::Undo, Reverse::default(), channel)
    }

    /// Lands an undone turn again.
    pub fn redo<'a>(&'a self, turn: TurnId, channel: &'a Channel) -> Task<'a, Result<Applied>> {
        self.reverse(turn, Way::Redo, Reverse::default(), channel)
    }

    /// An undo or a redo, with a say about how much of the turn it covers.
    #[inline(never)]
    pub fn reverse<'a>(
        &'a self,
        turn: TurnId,
        way: Way,
        Reverse { only, rows }: Reverse,
        channel: &'a Channel,
    ) -> Task<'a, Result<Applied>> {
        Box::pin(async move {
            let record = match way {
                // An undo may have left a local file, for which the user can come back.
                Way::Undo
                    if !only.is_empty() && self.turn(turn)?.turn.state == TurnStatus::Undone =>
                {
                    self.turn(turn)?
                }
                Way::Undo => self.expect(turn, TurnStatus::Applied, "undone")?,
                Way::Redo if self.is_undone_in_part(turn) => self.turn(turn)?,
                Way::Redo => self.expect(turn, TurnStatus::Undone, "redone")?,
            };
            if !only.is_empty() {
                return self.reverse_part(&record, way, &only, channel).await;
            }
            if rows == NewerRows::Ask
                && let Some(warning) = self.newer_rows(turn, way).await?
            {
                confirm(way, warning, channel).await?;
            }
            let extension = self.engine().database();
            let mut data = None;
            if let Some(database) = extension.as_ref().and_then(|it| it.database()) {
                let prepared = database.will_reverse(self, &record, way, rows).await;
                data = Some(prepared.map_err(Error::Refused)?);
            }
            let landed = self.reverse_files(&record, way, &[], channel).await?;
            let changes = crate::open_turn::report(&landed, channel);
            self.store().save(|batch| {
                batch.audit(self.by_person(
                    &record,
                    way.name(),
                    crate::open_turn::describe(&changes),
                ));
                batch.set_turn_state(turn, way.ends_in(), None)
            })?;
            data.into_iter().flat_map(|follow| follow()).for_each(|notice| channel.warn(notice));
            let direction = if way == Way::Undo { Direction::Backward } else { Direction::Forward };
            let commit = (!changes.is_empty())
                .then(|| self.commit_reversal(&record, direction, None, channel));
            self.announce(turn, &changes).await;
            Ok(Applied { commit: commit.flatten(), ..Applied::new(turn, way.ends_in(), changes) })
        })
    }

    /// The turn stands until the last of its files has been undone.
    async fn reverse_part(
        &self,
        record: &TurnRecord,
        way: Way,
        only: &[RelPath],
        channel: &Channel,
    ) -> Result<Applied> {
        let (turn, name) = (record.turn.id, record.turn.id.to_string());
        if record.details.changed_database() {
            return Err(Error::Refused(format!(
                "turn {turn} changed a database too, so its {} is whole or not at all. Nothing was changed",
                way.name()
            )));
        }
        let landed = self.reverse_files(record, way, only, channel).await?;
        let changes = crate::open_turn::report(&landed, channel);
        let is_undone = self.files().state_of(&name)? == StageState::Undone;
        let state = if is_undone { TurnStatus::Undone } else { TurnStatus::Applied };
        self.store().save(|batch| {
            batch.audit(self.by_person(record, way.name(), crate::open_turn::describe(&changes)));
            batch.set_turn_state(turn, state, None)
        })?;
        let direction = if way == Way::Undo { Direction::Backward } else { Direction::Forward };
        let commit = (!changes.is_empty())
            .then(|| self.commit_reversal(record, direction, Some(&changes), channel));
        self.announce(turn, &changes).await;
        Ok(Applied { commit: commit.flatten(), ..Applied::new(turn, state, changes) })
    }

    /// The warning that is due before an undo or a redo would take newer rows out of the local database.
    pub async fn newer_rows(&self, turn: TurnId, way: Way) -> Result<Option<String>> {
        let extension = self.engine().database();
        let Some(database) = extension.as_ref().and_then(|it| it.database()) else {
            return Ok(None);
        };
        database.newer_rows(self, turn, way).await.map_err(Error::Refused)
    }

    async fn reverse_files(
        &self,
        record: &TurnRecord,
        way: Way,
        only: &[RelPath],
        channel: &Channel,
    ) -> Result<Landed> {
        let (project, name) = (self.files(), record.turn.id.to_string());
        let only_sql = record.details.changed_database() && record.details.changes.is_empty();
        if only_sql && project.state_of(&name)? == StageState::None {
            return Ok(Landed::default());
        }
        let action = if way == Way::Undo { Action::Undo } else { Action::Redo };
        let Some(writer) = EditorWriter::of(self, channel) else {
            return Ok(project.begin_reversal(&name, action, only)?.finish()?);
        };
        let delivery = project.begin_reversing_delivery(&name, action, only)?;
        self.deliver(writer, delivery, record, way.name()).await
    }

    /// Whether only some of this turn has been undone. An undo and a redo can then both go on from there.
    pub fn is_undone_in_part(&self, turn: TurnId) -> bool {
        self.turn(turn).is_ok_and(|record| record.turn.state == TurnStatus::Applied)
            && self.files().is_undone_in_part(&turn.to_string())
    }

    /// If the editor stops part-way, the part that it took goes on the record.
    async fn deliver(
        &self,
        writer: EditorWriter<'_>,
        delivery: Delivery,
        record: &TurnRecord,
        kind: &str,
    ) -> Result<Landed> {
        writer.deliver(delivery).await.or_else(|stopped| {
            let lines: Vec<_> =
                stopped.sent.iter().map(|path| format!("delivered {path}")).collect();
            if !lines.is_empty() {
                self.store().audit(self.by_person(record, kind, lines.join("\n")))?;
            }
            Err(stopped.error)
        })
    }

    pub(super) fn by_person(&self, record: &TurnRecord, kind: &str, detail: String) -> AuditRecord {
        AuditRecord {
            project: Some(self.root().to_owned()),
            conversation: record.turn.conversation,
            turn: Some(record.turn.id),
            approver: Some(Approver::Person),
            detail,
            ..AuditRecord::new(kind, Actor::User)
        }
    }
}

async fn confirm(way: Way, warning: String, channel: &Channel) -> Result<()> {
    let name = way.name();
    if !channel.is_attended() {
        return Err(Error::Refused(format!(
            "{warning} Nothing was changed. To go on, use `escrow {name} --restore-database`; for the files alone, `escrow {name} --keep-database`"
        )));
    }
    let consent = Consent {
        tool: name.into(),
        title: "Put the local database back too".into(),
        detail: visible(&warning).into_owned(),
        grant: None,
        sources: Vec::new(),
        choices: vec![Choice::Once],
        digest: ContentHash::of(&warning),
    };
    match channel.ask_consent(consent).await {
        Some(Answer::Yes(_)) => Ok(()),
        _ => Err(Error::Refused(format!(
            "nothing was changed. For the files alone, use `escrow {name} --keep-database`"
        ))),
    }
}
