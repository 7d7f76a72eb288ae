//! `--debug`: Escrow's own trace on standard error, through the redactor.

use std::fmt::{self, Write};
use std::time::Instant;

use escrow_text::{Redactor, visible_line};
use tracing::field::Field;
use tracing::{Event, Metadata, Subscriber, span};

use crate::output::Style;

struct Log {
    redactor: Redactor,
    started: Instant,
}

pub(crate) fn start(redactor: Redactor) {
    let _ = tracing::subscriber::set_global_default(Log { redactor, started: Instant::now() });
}

impl Subscriber for Log {
    /// Libraries log headers and bodies, so only Escrow's own events pass.
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.is_event() && metadata.target().starts_with("escrow")
    }

    fn event(&self, event: &Event<'_>) {
        let mut line = format!(
            "[{:9.3} ms] {}",
            self.started.elapsed().as_secs_f64() * 1000.0,
            event.metadata().target()
        );
        event.record(&mut |field: &Field, value: &dyn fmt::Debug| {
            let _ = write!(line, " {field}={value:?}");
        });
        Style::Dim.note(&visible_line(&self.redactor.redact(&line)));
    }

    fn new_span(&self, _: &span::Attributes<'_>) -> span::Id {
        span::Id::from_u64(1)
    }

    fn record(&self, _: &span::Id, _: &span::Record<'_>) {}

    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}

    fn enter(&self, _: &span::Id) {}

    fn exit(&self, _: &span::Id) {}
}
