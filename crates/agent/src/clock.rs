//! Where a turn's waits come from.

use std::time::Duration;

use futures_util::future::BoxFuture;

/// Makes the pauses between the tries of a request.
pub trait Clock: Send + Sync {
    /// Ends once `wait` has passed.
    fn sleep(&self, wait: Duration) -> BoxFuture<'static, ()>;
}

pub(crate) struct SystemClock;

impl Clock for SystemClock {
    fn sleep(&self, wait: Duration) -> BoxFuture<'static, ()> {
        Box::pin(tokio::time::sleep(wait))
    }
}
