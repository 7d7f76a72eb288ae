//! The progress of an app's publish, which every tab can ask for.

use parking_lot::Mutex;

use escrow_publish::Published;
use serde::Serialize;
use tokio::sync::Notify;
use ts_rs::TS;

/// An app's latest publish.
#[derive(Default)]
pub(crate) struct Run {
    pub(crate) progress: Mutex<PublishProgress>,
    pub(crate) stop: Notify,
}

impl Run {
    pub(crate) fn stop(&self) {
        self.stop.notify_one();
    }
}

#[derive(Clone, Default, Serialize, TS)]
pub(crate) struct PublishProgress {
    pub(crate) steps: Vec<String>,
    /// `None` while it runs.
    pub(crate) end: Option<Published>,
}
