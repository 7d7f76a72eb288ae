//! Secrets that arrive while redactors are already at work, such as a token that is renewed during a turn.

use std::sync::{Arc, PoisonError, RwLock};

use super::{Known, Redactor};

/// A growing set of secrets. Clones share it, and so does every redactor that [follows](Redactor::following) it.
#[derive(Clone, Debug, Default)]
pub struct LateSecrets(Arc<RwLock<Redactor>>);

impl LateSecrets {
    /// Adds secrets. Each is found only if it could not be ordinary text.
    pub fn add(&self, secrets: impl IntoIterator<Item = impl Into<Known>>) {
        self.0.write().unwrap_or_else(PoisonError::into_inner).add(secrets);
    }

    pub(super) fn so_far(&self) -> Redactor {
        self.0.read().unwrap_or_else(PoisonError::into_inner).clone()
    }
}
