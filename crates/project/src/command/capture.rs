//! A command's output on its way to the user, live, and to the model, bounded. Both pass the redactor.

use escrow_events::Event;
use escrow_sandbox::Stream;
use escrow_text::{EscapeFilter, RedactStream, Redactor, Utf8Stream};

use super::long_output::LongOutput;
use crate::open_turn::OpenTurn;

/// A front end is not flooded past this; the end of the output still comes with the result.
const LIVE_BYTES: u64 = 4 << 20;

pub struct Capture<'a> {
    open_turn: &'a OpenTurn,
    id: &'a str,
    /// Made at the first output, since starting the command can teach the redactor more.
    cleaner: Option<OutputFilter>,
    kept: LongOutput,
}

/// Turns output into plain text without secrets. Each stream has filters of its own, so that a secret
/// is found even if the other stream interrupts it.
pub struct OutputFilter([(Utf8Stream, EscapeFilter, RedactStream); 2]);

impl OutputFilter {
    pub fn new(redactor: &Redactor) -> Self {
        Self([(); 2].map(|()| (Utf8Stream::default(), EscapeFilter::default(), redactor.stream())))
    }

    pub fn push(&mut self, stream: Stream, bytes: &[u8]) -> String {
        let [stdout, stderr] = &mut self.0;
        let (utf8, escapes, secrets) = if stream == Stream::Stdout { stdout } else { stderr };
        secrets.push(&escapes.push(&utf8.push(bytes)))
    }

    /// What was held back.
    pub fn finish(&mut self) -> String {
        self.0
            .each_mut()
            .map(|(utf8, _, secrets)| secrets.push(&utf8.finish()) + &secrets.finish())
            .concat()
    }
}

impl<'a> Capture<'a> {
    /// Keeps about `limit` bytes.
    pub fn new(open_turn: &'a OpenTurn, id: &'a str, limit: usize) -> Self {
        Self { open_turn, id, cleaner: None, kept: LongOutput::new(limit, None) }
    }

    /// Keeps about `limit` bytes, and all of a longer output in a file that the model can read.
    pub async fn keeping_all(open_turn: &'a OpenTurn, id: &'a str, limit: usize) -> Self {
        let folder = open_turn.session.sandbox.temporary_folder().await;
        Self { open_turn, id, cleaner: None, kept: LongOutput::new(limit, folder) }
    }

    pub fn push(&mut self, stream: Stream, bytes: &[u8]) {
        let session = &self.open_turn.session;
        let text = self
            .cleaner
            .get_or_insert_with(|| OutputFilter::new(&session.redactor()))
            .push(stream, bytes);
        self.pass(text);
    }

    /// What the model gets. It ends in a newline unless it is empty.
    pub fn finish(mut self) -> String {
        let rest = self.cleaner.as_mut().map(OutputFilter::finish).unwrap_or_default();
        self.pass(rest);
        self.kept.finish()
    }

    fn pass(&mut self, text: String) {
        let shown = self.kept.total_bytes();
        self.kept.push(&text);
        if !text.is_empty() && shown < LIVE_BYTES {
            self.open_turn.channel.emit(Event::ToolOutput { id: self.id.to_owned(), text });
        }
    }
}
