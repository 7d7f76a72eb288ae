//! Snapshots of the local database. One is taken before each change that Escrow makes to it, so each can be undone.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use escrow_agent::UndoOrRedo;
use escrow_sql::literal;
use escrow_store::versioned;
use escrow_store::{TurnId, TurnStatus};
use serde::{Deserialize, Serialize};

use super::{DatabaseGuard, LocalDatabase, QUERY_TIMEOUT, server, tree};
use crate::blocking;
use crate::error::{Error, Result};
use crate::migrations;

const FILE: &str = "history.json";
pub(super) const KEPT: usize = 20;
const TABLES: &str = "SELECT json_agg(oid::regclass::text) FROM pg_class WHERE relkind = 'r'
  AND relnamespace::regnamespace::text !~ '^(pg_|information_schema$|escrow$)'";

/// Whether a snapshot shows the database with or without a turn's change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SnapshotSide {
    Without,
    With,
}

impl SnapshotSide {
    pub(crate) fn after(way: UndoOrRedo) -> Self {
        if way == UndoOrRedo::Undo { Self::Without } else { Self::With }
    }
}

/// Enough to tell whether a database has changed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ContentSummary {
    /// The number of rows in each table, and a hash of them.
    tables: BTreeMap<String, (u64, String)>,
    pub(crate) migrations: Vec<String>,
}

impl ContentSummary {
    pub(super) fn is_empty(&self) -> bool {
        self.tables.is_empty()
    }

    /// A warning that names the tables whose rows are not as in `then`.
    pub(crate) fn newer_than(&self, then: Option<&Self>) -> Option<String> {
        let changed = self.tables.iter().filter_map(|(name, now)| {
            let then = then.and_then(|it| it.tables.get(name));
            let differs = then.map_or(now.0 > 0, |then| then != now);
            differs.then(|| format!("{name} ({} now, {} then)", now.0, then.map_or(0, |it| it.0)))
        });
        let changed: Vec<String> = changed.collect();
        (!changed.is_empty()).then(|| {
            format!(
                "The local database has newer rows, in {}. Putting it back replaces them; they are kept in a snapshot, and return if you reverse this step.",
                changed.join(", ")
            )
        })
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct DatabaseSnapshot {
    pub(crate) number: u64,
    /// `None` for a migration that no turn brought.
    turn: Option<TurnId>,
    side: SnapshotSide,
    /// The landing or the migration that it was taken for.
    marker: Option<String>,
    /// The app's commit at the time.
    pub(crate) head: Option<String>,
    pub(crate) contents: ContentSummary,
    /// What the change then left, if it is known to have been made.
    pub(crate) left: Option<ContentSummary>,
}

/// A restore that is due as soon as a turn's files have been reversed.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct PendingRestore {
    source: u64,
    /// What it replaces.
    replaced: DatabaseSnapshot,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct SnapshotHistory {
    /// Oldest first.
    pub(crate) snapshots: Vec<DatabaseSnapshot>,
    restore: Option<PendingRestore>,
}

impl SnapshotHistory {
    pub(crate) fn find(&self, turn: TurnId, side: SnapshotSide) -> Option<DatabaseSnapshot> {
        let latest = self.snapshots.iter().rev().find(|it| it.turn == Some(turn));
        latest.filter(|it| it.side == side).cloned()
    }
}

pub(super) fn folder(home: &Path, number: u64) -> PathBuf {
    home.join("snapshots").join(number.to_string())
}

impl LocalDatabase {
    pub(crate) fn history(&self) -> Result<SnapshotHistory> {
        let advice =
            "The database itself is unharmed; delete that file to go on without its snapshots";
        Ok(versioned::read(&self.0.home.join(FILE), advice)?.unwrap_or_default())
    }

    /// An interrupted undo must not put the database back after one that is to keep it.
    pub(crate) async fn abandon_restore(&self, turn: TurnId) -> Result<()> {
        if self
            .history()
            .is_ok_and(|it| it.restore.is_some_and(|it| it.replaced.turn == Some(turn)))
        {
            self.lock_folder().await?.finish_restore()?;
        }
        Ok(())
    }
}

/// A restore that has been prepared. Nothing else reaches the database until it is finished or dropped.
pub struct PreparedRestore {
    guard: DatabaseGuard,
    restore: PendingRestore,
}

impl PreparedRestore {
    /// Notes that it is due once the project is on this side of `turn`, even after a crash.
    pub fn after(&mut self, turn: TurnId, side: SnapshotSide) -> Result<()> {
        let replaced = &mut self.restore.replaced;
        (replaced.turn, replaced.side) = (
            Some(turn),
            if side == SnapshotSide::With { SnapshotSide::Without } else { SnapshotSide::With },
        );
        let local = &self.guard.local;
        let history = SnapshotHistory { restore: Some(self.restore.clone()), ..local.history()? };
        Ok(versioned::write(&local.0.home.join(FILE), &history)?)
    }

    pub fn finish(mut self) -> Result<()> {
        self.guard.finish_restore()
    }
}

impl DatabaseGuard {
    pub(crate) async fn contents(&mut self) -> Result<ContentSummary> {
        let mut ask = async |sql: &str| self.query(sql, QUERY_TIMEOUT).await;
        let names: Vec<String> = serde_json::from_str(&ask(TABLES).await?).unwrap_or_default();
        let summary = |name: &String| {
            format!(
                "SELECT {}, json_build_array(count(*), coalesce(sum(hashtextextended(escrow_row::text, 0)), 0)::text) FROM {name} AS escrow_row",
                literal(name)
            )
        };
        let mut tables = BTreeMap::new();
        for some in names.chunks(100) {
            let all = some.iter().map(summary).collect::<Vec<_>>().join(" UNION ALL ");
            let answer = ask(&format!(
                "SELECT json_object_agg(name, sums) FROM ({all}) AS tables (name, sums)"
            ))
            .await?;
            tables.append(&mut serde_json::from_str(&answer).map_err(Error::system)?);
        }
        let mut migrations = migrations::recorded(&ask(migrations::APPLIED).await?);
        migrations.sort();
        Ok(ContentSummary { tables, migrations })
    }

    /// Takes the snapshot that undoes `turn`, unless an earlier try has.
    pub(crate) async fn before_change(&mut self, turn: Option<TurnId>, marker: &str) -> Result<()> {
        let mut history = self.local.history()?;
        let is_from_earlier_try =
            |it: &DatabaseSnapshot| it.marker.as_deref() == Some(marker) && it.left.is_none();
        if turn.and_then(|turn| history.find(turn, SnapshotSide::Without)).is_none()
            && !history.snapshots.last().is_some_and(is_from_earlier_try)
        {
            let snapshot = self.snapshot(&history, turn, SnapshotSide::Without).await?;
            history.snapshots.push(DatabaseSnapshot { marker: Some(marker.into()), ..snapshot });
            self.save(history)?;
        }
        Ok(())
    }

    pub(crate) async fn after_change(&mut self, turn: Option<TurnId>) -> Result<()> {
        self.flush().await?;
        // Without this, an undo only warns more readily.
        let (mut history, left) = (self.local.history()?, self.contents().await.ok());
        if let Some(snapshot) = history.snapshots.iter_mut().rev().find(|it| it.turn == turn) {
            snapshot.left = left;
        }
        self.save(history)
    }

    pub(crate) fn after_failure(&mut self, marker: &str) -> Result<()> {
        let mut history = self.local.history()?;
        history.snapshots.retain(|snapshot| snapshot.marker.as_deref() != Some(marker));
        self.save(history)
    }

    /// Sets the present data aside, and stops the database.
    pub(crate) async fn prepare_restore(
        mut self,
        source: &DatabaseSnapshot,
    ) -> Result<PreparedRestore> {
        let history = self.local.history()?;
        if history.snapshots.iter().all(|it| it.number != source.number) {
            return Err(Error::NotFound("its snapshot has just been dropped".into()));
        }
        let taken = self.snapshot(&history, source.turn, source.side).await?;
        let replaced = DatabaseSnapshot { left: Some(source.contents.clone()), ..taken };
        // Whoever starts it again looks for a noted restore first.
        self.state.server = None;
        Ok(PreparedRestore {
            guard: self,
            restore: PendingRestore { source: source.number, replaced },
        })
    }

    /// Carries out a noted restore if its turn's files have been reversed, and else forgets it.
    pub(crate) fn finish_restore(&mut self) -> Result<()> {
        if self.state.server.is_some() {
            return Ok(());
        }
        let mut history = self.local.history()?;
        let Some(PendingRestore { source, replaced }) = history.restore.take() else {
            return Ok(());
        };
        let due = if replaced.side == SnapshotSide::With {
            TurnStatus::Undone
        } else {
            TurnStatus::Applied
        };
        let is_due = match replaced.turn.map(|turn| self.local.0.project.turns().get(turn)) {
            None
            | Some(Err(escrow_project::Error::Store(escrow_store::Error::NotFound { .. }))) => {
                false
            }
            Some(found) => found?.turn.state == due,
        };
        if is_due {
            tree::replace(&folder(&self.local.0.home, source), &self.folder()?.join(server::DATA))?;
            tree::sync(&self.local.0.home)?;
            history.snapshots.push(replaced);
        }
        self.save(history)
    }

    async fn snapshot(
        &mut self,
        history: &SnapshotHistory,
        turn: Option<TurnId>,
        side: SnapshotSide,
    ) -> Result<DatabaseSnapshot> {
        let contents = self.contents().await?;
        self.checkpoint().await;
        let (local, data) = (self.local.clone(), self.folder()?.join(server::DATA));
        let last = history.snapshots.last().map(|snapshot| snapshot.number);
        let number = last.map_or(1, |last| last + 1);
        let head = blocking(move || {
            let home = &local.0.home;
            tree::copy(
                &data,
                &folder(home, number),
                last.map(|last| folder(home, last)).as_deref(),
            )?;
            tree::sync(home)?;
            Ok(local.0.project.git().and_then(|git| Ok(git.run(&["rev-parse", "HEAD"])?)).ok())
        });
        Ok(DatabaseSnapshot {
            number,
            turn,
            side,
            marker: None,
            head: head.await?,
            contents,
            left: None,
        })
    }

    /// Also removes the oldest snapshots, and any that a crash left unlisted.
    fn save(&self, mut history: SnapshotHistory) -> Result<()> {
        let home = &self.local.0.home;
        history.snapshots.drain(..history.snapshots.len().saturating_sub(KEPT));
        versioned::write(&home.join(FILE), &history)?;
        let found = home.join("snapshots").read_dir().into_iter().flatten().flatten();
        let is_listed =
            |path: &PathBuf| history.snapshots.iter().any(|it| folder(home, it.number) == *path);
        found.map(|it| it.path()).filter(|it| !is_listed(it)).try_for_each(|it| tree::remove(&it))
    }
}
