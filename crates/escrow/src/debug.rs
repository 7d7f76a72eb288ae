//! Implements `--debug`, which prints Escrow's own trace on standard error with secrets redacted.

use std::io;
use std::sync::Arc;

use escrow_text::{Redactor, visible_line};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt;
use tracing_subscriber::prelude::*;

use crate::output::Style;

/// Starts the trace. A second call has no effect.
pub(crate) fn start(redactor: Redactor) {
    // Libraries log headers and bodies, so only the events of Escrow's own crates are printed.
    let own_crates = Targets::new().with_target("escrow", Level::TRACE);
    let lines = fmt::layer()
        .with_timer(fmt::time::uptime())
        .with_level(false)
        // The redactor must see each value unchanged. `visible_line` escapes control characters after it.
        .with_ansi_sanitization(false)
        .with_writer(Arc::new(RedactedStderr(redactor)));
    let _ = tracing_subscriber::registry().with(own_crates).with(lines).try_init();
}

/// Prints each write as one redacted line. The formatter writes a whole event at once, so no secret is split.
struct RedactedStderr(Redactor);

impl io::Write for &RedactedStderr {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        let text = String::from_utf8_lossy(event);
        Style::Dim.note(&visible_line(self.0.redact(&text).trim()));
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
