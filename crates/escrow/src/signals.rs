//! Turns Ctrl-C, and being told to end, into an orderly interrupt.

use escrow_agent::Channel;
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

/// The first signal interrupts `channel`. A second exits at once, which loses nothing: the next command recovers.
pub(crate) fn interrupt_on_signal(channel: &Channel) -> std::io::Result<()> {
    for kind in ENDINGS {
        let (mut signals, channel) = (signal(kind)?, channel.clone());
        tokio::spawn(async move {
            signals.recv().await;
            channel.interrupt();
            signals.recv().await;
            escrow_agent::finish_renewals();
            std::process::exit(INTERRUPTED.into());
        });
    }
    Ok(())
}
