//! Frees the space that old turns take. Held work is never removed.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use escrow_store::TurnFilter;
use serde::Serialize;

use crate::engine::Engine;
use crate::error::Result;

const DEFAULT_RETENTION_DAYS: u64 = 30;

/// What a collection did.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Collected {
    /// Turns older than this can no longer be undone.
    pub days: u64,
    /// Bytes freed.
    pub freed: u64,
    /// Bytes of held work, which stays.
    pub held: u64,
}

impl Engine {
    /// Forgets, in every project, what is needed to undo turns older than `days`, or else than the retention setting.
    pub fn gc(&self, days: Option<u64>) -> Result<Collected> {
        let days = days.or(self.config().retention_days).unwrap_or(DEFAULT_RETENTION_DAYS);
        let age = Duration::from_secs(days.saturating_mul(24 * 3600));
        let roots: BTreeSet<PathBuf> = self
            .store()
            .turns(TurnFilter::default())?
            .into_iter()
            .map(|turn| turn.project)
            .collect();
        let mut collected = Collected { days, ..Collected::default() };
        for workspace in roots.iter().filter_map(|root| self.workspace(root).ok()) {
            collected.freed += workspace.project().gc(age)?;
            collected.held += workspace.project().disk_usage()?.staged;
        }
        self.store().reclaim_space()?;
        Ok(collected)
    }
}
