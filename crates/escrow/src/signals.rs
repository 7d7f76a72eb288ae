//! Turns Ctrl-C, and being told to end, into an orderly interrupt.

use escrow_agent::Link;
use tokio::signal::unix::{SignalKind, signal};

use crate::failure::INTERRUPTED;

const ENDINGS: [SignalKind; 3] =
    [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()];

/// Waits for the first such signal.
pub(crate) async fn ending() -> std::io::Result<()> {
    let [interrupt, terminate, hangup] = ENDINGS.map(signal);
    let (mut interrupt, mut terminate, mut hangup) = (interrupt?, terminate?, hangup?);
    tokio::select! {
        _ = interrupt.recv() => Ok(()),
        _ = terminate.recv() => Ok(()),
        _ = hangup.recv() => Ok(()),
    }
}

/// The first signal interrupts `link`. A second exits at once, which loses nothing: the next command recovers.
pub(crate) fn interrupt_on_signal(link: &Link) -> std::io::Result<()> {
    for kind in ENDINGS {
        let (mut signals, link) = (signal(kind)?, link.clone());
        tokio::spawn(async move {
            signals.recv().await;
            link.interrupt();
            signals.recv().await;
            std::process::exit(INTERRUPTED.into());
        });
    }
    Ok(())
}
