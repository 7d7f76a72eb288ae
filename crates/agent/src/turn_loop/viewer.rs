//! Turns a response's deltas into events as they arrive. Nothing here takes effect.

use escrow_events::Event;
use escrow_model::Delta;
use escrow_text::media::MarkerFilter;
use escrow_text::tags::{self, Parser};
use escrow_text::{RedactStream, Redactor};

use super::thread::Thread;
use crate::turn::label_of;

pub(super) struct Viewer<'a> {
    thread: &'a Thread<'a>,
    redactor: Redactor,
    text: RedactStream,
    reasoning: RedactStream,
    tags: Option<Parser>,
    markers: MarkerFilter,
}

impl<'a> Viewer<'a> {
    /// With `tags`, action tags show as actions and not as text.
    pub(super) fn new(thread: &'a Thread<'a>, redactor: Redactor, tags: Option<Parser>) -> Self {
        Self {
            thread,
            text: redactor.stream(),
            reasoning: redactor.stream(),
            redactor,
            tags,
            markers: MarkerFilter::default(),
        }
    }

    pub(super) fn push(&mut self, delta: Delta<'_>) {
        match (delta, &mut self.tags) {
            (Delta::Text(text), Some(parser)) => {
                parser.push(text).into_iter().for_each(|event| self.tag(event))
            }
            (Delta::Text(text), None) => self.text(text),
            (Delta::Reasoning(text), _) => self.reasoning(text),
            (Delta::CallStarted { name }, _) => self.drafting(name, ""),
        }
    }

    /// Marker lines that named no image were ordinary text, and are shown after all.
    pub(super) fn finish(mut self, has_images: bool) {
        if let Some(parser) = self.tags.take() {
            parser.finish().events.into_iter().for_each(|event| self.tag(event));
        }
        self.flush_reasoning();
        self.flush_text();
        if !has_images {
            let lines = self.markers.paths().iter().map(|path| format!("\n[media-file: {path}]"));
            let lines = self.redactor.redact(&lines.collect::<String>()).into_owned();
            self.emit(lines, |text| Event::Text { text });
        }
    }

    fn tag(&mut self, event: tags::Event) {
        match event {
            tags::Event::Text(text) => self.text(&text),
            tags::Event::Reasoning(text) => self.reasoning(&text),
            tags::Event::Started { kind, target, .. } => self.drafting(kind.name(), &target),
            tags::Event::Body(_)
            | tags::Event::Completed(_)
            | tags::Event::Malformed(_)
            | tags::Event::WasReasoning => {}
        }
    }

    fn text(&mut self, text: &str) {
        self.flush_reasoning();
        let text = self.text.push(&self.markers.push(text));
        self.emit(text, |text| Event::Text { text });
    }

    fn reasoning(&mut self, text: &str) {
        let text = self.reasoning.push(text);
        self.emit(text, |text| Event::Reasoning { text });
    }

    fn drafting(&mut self, name: &str, subject: &str) {
        self.flush_reasoning();
        self.flush_text();
        self.thread.emit(Event::Drafting {
            name: self.redactor.redact(name).into_owned(),
            label: self.redactor.redact(&label_of(self.thread.turn, name)).into_owned(),
            subject: self.redactor.redact(subject).into_owned(),
        });
    }

    fn flush_text(&mut self) {
        let text = self.text.push(&self.markers.finish()) + &self.text.finish();
        self.emit(text, |text| Event::Text { text });
    }

    fn flush_reasoning(&mut self) {
        let text = self.reasoning.finish();
        self.emit(text, |text| Event::Reasoning { text });
    }

    fn emit(&self, text: String, event: impl FnOnce(String) -> Event) {
        if !text.is_empty() {
            self.thread.emit(event(text));
        }
    }
}
