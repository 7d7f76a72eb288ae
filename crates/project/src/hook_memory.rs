//! What a conversation keeps for its hooks while this process has it open.

use std::collections::BTreeSet;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;

use escrow_sandbox::Sandbox;
use parking_lot::Mutex;

#[derive(Default)]
pub(crate) struct HookMemory {
    /// Hooks have a home and a `$TMPDIR` of their own, where the model's commands can plant nothing.
    pub(crate) sandbox: OnceLock<Sandbox>,
    /// The warnings that are given only once.
    pub(crate) warned: Mutex<BTreeSet<String>>,
    /// Whether the conversation has had a prompt.
    pub(crate) has_started: AtomicBool,
}
