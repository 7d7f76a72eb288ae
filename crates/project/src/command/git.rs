//! Fills a private git folder at the moment that a running command first needs it.

use escrow_git::PrivateGit;
use escrow_stage::{Lease, MirrorGuard};
use tokio::signal::unix::{SignalKind, signal};

/// Waits for a command that has not been polled yet. Also gives what the model must know about git.
pub(super) async fn with_git<T>(
    running: impl Future<Output = T>,
    mut git: PrivateGit<'_>,
    mirror: Option<&MirrorGuard>,
) -> (T, Vec<String>) {
    let (mut running, mut notes) = (std::pin::pin!(running), Vec::new());
    let mut asked =
        git.is_waiting().then(|| signal(SignalKind::from_raw(Lease::SIGNAL)).ok()).flatten();
    let ended = loop {
        let filled = if asked.is_some() { git.fill_wanted(mirror) } else { git.fill_all(mirror) };
        notes.extend(filled.err().map(|error| format!("Git cannot use the repository: {error}.")));
        let Some(asked) = asked.as_mut().filter(|_| git.is_waiting()) else { break running.await };
        tokio::select! {
            ended = &mut running => break ended,
            _ = asked.recv() => {}
        }
    };
    if git.was_wiped() {
        notes.push(
            "A repository cannot be removed or replaced. It is back as it was before this turn."
                .into(),
        );
    }
    (ended, notes)
}
