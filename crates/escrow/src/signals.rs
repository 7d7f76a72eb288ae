//! Turns Ctrl-C, and being told to end, into an orderly interrupt.

use escrow_agent::Link;
use tokio::signal::unix::{SignalKind, signal};

use crate::failure::INTERRUPTED;

/// The first signal interrupts `link`. A second exits at once, which loses nothing: the next command recovers.
pub(crate) fn interrupt_on_signal(link: &Link) -> std::io::Result<()> {
    for kind in [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()] {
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
