//! A command's output on its way to the user, live, and to the model, bounded. Both pass the redactor.

use escrow_sandbox::Stream;
use escrow_text::{EscapeFilter, HeadTail, RedactStream, Utf8Stream};

use crate::event::Event;
use crate::work::Work;

/// A front end is not flooded past this; the end of the output still comes with the result.
const LIVE_BYTES: u64 = 4 << 20;

pub(crate) struct Capture<'a> {
    work: &'a Work,
    id: &'a str,
    /// One for each stream, so that a secret is found even if the other stream interrupts it.
    cleaners: [Cleaner; 2],
    kept: HeadTail,
}

struct Cleaner {
    utf8: Utf8Stream,
    escapes: EscapeFilter,
    secrets: RedactStream,
}

impl<'a> Capture<'a> {
    /// Keeps about `limit` bytes, most of them from the end, where a failure is summed up.
    pub(crate) fn new(work: &'a Work, id: &'a str, limit: usize) -> Self {
        let cleaner = || Cleaner {
            utf8: Utf8Stream::default(),
            escapes: EscapeFilter::default(),
            secrets: work.session.redactor().stream(),
        };
        Self {
            work,
            id,
            cleaners: [cleaner(), cleaner()],
            kept: HeadTail::new(limit / 5, limit * 2 / 5),
        }
    }

    pub(crate) fn push(&mut self, stream: Stream, bytes: &[u8]) {
        let [stdout, stderr] = &mut self.cleaners;
        let cleaner = if stream == Stream::Stdout { stdout } else { stderr };
        let text = cleaner.secrets.push(&cleaner.escapes.push(&cleaner.utf8.push(bytes)));
        self.pass(text);
    }

    /// What the model gets. It ends in a newline unless it is empty.
    pub(crate) fn finish(mut self) -> String {
        let rest = self.cleaners.each_mut().map(|cleaner| {
            cleaner.secrets.push(&cleaner.utf8.finish()) + &cleaner.secrets.finish()
        });
        self.pass(rest.concat());
        let mut text = self.kept.text();
        if !text.is_empty() && !text.ends_with('\n') {
            text.push('\n');
        }
        if self.kept.is_cut() {
            text.push_str("[The middle was left out. To see it, run the command again through grep, head or tail.]\n");
        }
        text
    }

    fn pass(&mut self, text: String) {
        let shown = self.kept.total_bytes();
        self.kept.push(&text);
        if !text.is_empty() && shown < LIVE_BYTES {
            self.work.link.emit(Event::ToolOutput { id: self.id.to_owned(), text });
        }
    }
}
