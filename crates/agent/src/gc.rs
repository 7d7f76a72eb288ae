//! Frees the space that old turns take. Held work is never removed.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use escrow_store::{Timestamp, Turn, TurnFilter, TurnState};
use serde::Serialize;

use crate::engine::Engine;
use crate::error::Result;

const DEFAULT_RETENTION_DAYS: u64 = 30;
const DAY: Duration = Duration::from_secs(24 * 3600);
/// The private homes and package caches of a project's commands, which fill again with use.
const CACHES: [&str; 2] = ["sandbox", "sandbox-apart"];

/// What a collection did.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Collected {
    /// Turns older than this can no longer be undone.
    pub days: u64,
    /// Bytes freed, outside the database.
    pub freed: u64,
    /// Bytes of held work, which stays.
    pub held: u64,
    /// Conversations deleted, under `conversation_retention_days`.
    pub conversations: u64,
}

fn in_days(days: u64) -> Duration {
    DAY.saturating_mul(u32::try_from(days).unwrap_or(u32::MAX))
}

fn is_older(time: Timestamp, age: Duration) -> bool {
    u128::try_from(Timestamp::now().0 - time.0).is_ok_and(|elapsed| elapsed >= age.as_millis())
}

impl Engine {
    /// Forgets, in every project, what is needed to undo turns older than `days`, or else than the retention setting.
    pub fn gc(&self, days: Option<u64>) -> Result<Collected> {
        let collected = self.collect(days)?;
        self.store().reclaim_space()?;
        Ok(collected)
    }

    /// Collects if a day has passed since the last time. Otherwise it costs one `stat`.
    pub(crate) fn gc_if_due(&self) {
        let stamp = self.store().data_dir().join("collected");
        let last = stamp.metadata().and_then(|metadata| metadata.modified()).ok();
        if last.is_some_and(|last| last.elapsed().is_ok_and(|elapsed| elapsed < DAY)) {
            return;
        }
        let stamped =
            std::fs::File::create(stamp).and_then(|file| file.set_modified(SystemTime::now()));
        if last.is_some()
            && stamped.is_ok()
            && let Err(error) = self.collect(None)
        {
            tracing::debug!(%error, "old turns were not collected");
        }
    }

    fn collect(&self, days: Option<u64>) -> Result<Collected> {
        let days = days.or(self.config().retention_days).unwrap_or(DEFAULT_RETENTION_DAYS);
        let mut collected = Collected { days, ..Collected::default() };
        let mut projects: BTreeMap<PathBuf, Vec<Turn>> = BTreeMap::new();
        for turn in self.store().turns(TurnFilter::default())? {
            projects.entry(turn.project.clone()).or_default().push(turn);
        }
        for (root, turns) in &projects {
            self.collect_project(root, turns, &mut collected)?;
        }
        if let Some(age) = self.config().conversation_retention_days.map(in_days) {
            let old = self
                .store()
                .conversations(None, usize::MAX >> 1)?
                .into_iter()
                .filter(|conversation| is_older(conversation.updated, age));
            // One that is running, or has a held turn, refuses.
            collected.conversations =
                old.filter(|conversation| self.delete(conversation.id).is_ok()).count() as u64;
        }
        Ok(collected)
    }

    fn collect_project(
        &self,
        root: &Path,
        turns: &[Turn],
        collected: &mut Collected,
    ) -> Result<()> {
        let (age, data) = (in_days(collected.days), self.project_data(root));
        let is_over = |turn: &Turn| {
            !matches!(turn.state, TurnState::Running | TurnState::Held)
                && is_older(turn.changed, age)
        };
        let is_idle = turns.iter().all(is_over);
        if is_idle && root.try_exists().is_ok_and(|exists| !exists) {
            collected.freed += escrow_stage::remove_data(&data)?;
        }
        let Ok(workspace) = self.workspace(root) else { return Ok(()) };
        collected.freed += workspace.project().gc(age)?;
        collected.freed += workspace.drop_abandoned_mcp_homes(age)?;
        collected.held += workspace.project().disk_usage()?.staged;
        for cache in CACHES.iter().filter(|_| is_idle) {
            collected.freed += escrow_stage::remove_data(&data.join(cache))?;
        }
        Ok(())
    }
}
