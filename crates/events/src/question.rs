//! A question that a turn puts to the user, and the way to answer it.

use serde::Serialize;
use tokio::sync::oneshot;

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
pub struct Reply<T>(pub(crate) oneshot::Sender<T>);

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
