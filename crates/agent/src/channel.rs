//! The line between a running turn and a front end: events go out; answers, steering and a stop come in.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use escrow_store::ContentHash;
use serde::Serialize;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use crate::editor::Editor;
use crate::event::Event;
use crate::locked;

/// How long a yes lasts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Choice {
    /// For exactly the content shown.
    Once,
    /// For the grant, in this conversation, given the sources shown.
    Conversation,
    /// For the grant, in this project, until it is revoked.
    Always,
}

/// A person's answer to a [`Consent`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer {
    /// Go ahead. A choice that was not offered counts as [`Choice::Once`].
    Yes(Choice),
    /// Do not.
    No {
        /// Passed on to the model.
        reason: Option<String>,
    },
}

/// An effect that waits for a person's yes. Its text is whole, and safe to show as it is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Consent {
    /// The tool that asks, or `landing`, or `trust`.
    pub tool: String,
    /// One line that says what would happen.
    pub title: String,
    /// The whole effect: the command, the patch or the arguments.
    pub detail: String,
    /// The grant that a lasting yes would give.
    pub grant: Option<String>,
    /// The untrusted sources that the conversation has read.
    pub sources: Vec<String>,
    /// The kinds of yes on offer.
    pub choices: Vec<Choice>,
    /// The hash of the effect, under which the answer is recorded.
    pub digest: ContentHash,
}

/// The model's own question to the user.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Question {
    /// The question.
    pub text: String,
    /// Suggested answers. Any other text will do too.
    pub options: Vec<String>,
}

/// The one way to answer one question. Dropping it unanswered means no.
#[derive(Debug)]
pub struct Reply<T>(oneshot::Sender<T>);

impl<T> Reply<T> {
    /// Answers. An answer that comes after the turn has stopped does nothing.
    pub fn send(self, answer: T) {
        drop(self.0.send(answer));
    }

    /// Whether the turn has stopped waiting.
    pub fn is_stale(&self) -> bool {
        self.0.is_closed()
    }
}

/// A front end's side of one prompt or command. Clones share everything.
#[derive(Clone)]
pub struct Channel {
    sink: Arc<dyn Fn(Event) + Send + Sync>,
    attended: bool,
    cancel: CancellationToken,
    steering: Arc<Mutex<Vec<String>>>,
    review: Arc<AtomicBool>,
    editor: Option<Arc<dyn Editor>>,
}

impl Channel {
    /// With nobody to ask: `sink` never gets a question.
    pub fn unattended(sink: impl Fn(Event) + Send + Sync + 'static) -> Self {
        Self {
            sink: Arc::new(sink),
            attended: false,
            cancel: CancellationToken::new(),
            steering: Arc::default(),
            review: Arc::default(),
            editor: None,
        }
    }

    /// With a person who answers the questions that `sink` gets.
    pub fn attended(sink: impl Fn(Event) + Send + Sync + 'static) -> Self {
        Self { attended: true, ..Self::unattended(sink) }
    }

    /// Reads from `editor`'s buffers, and lands, undoes and redoes through it if it takes writes.
    #[must_use]
    pub fn with_editor(self, editor: Arc<dyn Editor>) -> Self {
        Self { editor: Some(editor), ..self }
    }

    /// Ends the stream and any running command at once. The turn is held.
    pub fn interrupt(&self) {
        self.cancel.cancel();
    }

    /// Whether [`Channel::interrupt`] was called.
    pub fn is_interrupted(&self) -> bool {
        self.cancel.is_cancelled()
    }

    /// Gives the model more words from the user, before its next step.
    pub fn steer(&self, text: String) {
        locked(&self.steering).push(text);
    }

    /// Takes the steering that the model has not been given. After a turn, it came too late.
    pub fn take_steering(&self) -> Vec<String> {
        std::mem::take(&mut locked(&self.steering))
    }

    /// Lets the running turn finish, and then holds it for review, unless it has begun to land.
    pub fn ask_for_review(&self) {
        self.review.store(true, Ordering::Relaxed);
    }

    pub(crate) fn wants_review(&self) -> bool {
        self.review.load(Ordering::Relaxed)
    }

    pub(crate) fn is_steered(&self) -> bool {
        !locked(&self.steering).is_empty()
    }

    pub(crate) fn editor(&self) -> Option<&dyn Editor> {
        self.editor.as_deref()
    }

    pub(crate) fn is_attended(&self) -> bool {
        self.attended
    }

    /// Fires on an interrupt, and on whatever else stops this link's work.
    pub(crate) fn stop(&self) -> &CancellationToken {
        &self.cancel
    }

    /// A link that stops with this one, and can also be stopped alone.
    pub(crate) fn child(&self) -> Self {
        Self { cancel: self.cancel.child_token(), ..self.clone() }
    }

    pub(crate) fn emit(&self, event: Event) {
        (self.sink)(event);
    }

    pub(crate) fn warn(&self, message: impl Into<String>) {
        self.emit(Event::Warning { message: message.into() });
    }

    /// `None` if the work was stopped first.
    pub(crate) async fn ask_consent(&self, consent: Consent) -> Option<Answer> {
        let answer = self.ask(|reply| Event::Consent { consent, reply }).await?;
        Some(answer.unwrap_or(Answer::No { reason: None }))
    }

    /// `None` if no answer came.
    pub(crate) async fn ask_question(&self, question: Question) -> Option<String> {
        self.ask(|reply| Event::Question { question, reply }).await?
    }

    async fn ask<T>(&self, event: impl FnOnce(Reply<T>) -> Event) -> Option<Option<T>> {
        if self.cancel.is_cancelled() {
            return None;
        }
        let (sender, receiver) = oneshot::channel();
        self.emit(event(Reply(sender)));
        let answer = self.cancel.run_until_cancelled(receiver).await?;
        (!self.cancel.is_cancelled()).then(|| answer.ok())
    }
}
