//! Escrow's terminal UI: the conversation in the terminal's own scrollback, with a few live rows below it.
//!
//! One thread owns the terminal and never waits for the engine, whose work runs as jobs on others.

mod app;
mod chat;
mod composer;
mod dialog;
mod diff;
mod editor;
mod fuzzy;
mod mailbox;
mod pager;
mod review;
mod session;
mod terminal;
mod text;

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use escrow_agent::{Conversation, Options};

/// What the UI opens on.
pub struct Start {
    /// New, or taken up again.
    pub conversation: Conversation,
    /// The options of its turns, until the user changes them.
    pub options: Options,
    /// Sent as soon as there is a model.
    pub prompt: Option<String>,
    /// Files that go with the first prompt.
    pub attachments: Vec<PathBuf>,
    /// Steps to lead the user through, if any.
    pub tour: Vec<TourStep>,
    /// Opens an address in the user's browser, if there is one.
    pub open_browser: fn(&str),
}

/// One step of a guided tour.
pub struct TourStep {
    /// What is about to be shown.
    pub caption: String,
    /// The prompt or command that waits in the composer for Enter.
    pub input: String,
}

/// Runs until the user leaves. Returns the signal that ended it, if one did.
pub fn run(start: Start) -> io::Result<Option<i32>> {
    // A sandboxed process ends with the thread that started it, so threads are kept.
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(1)
        .thread_keep_alive(Duration::from_secs(u32::MAX.into()))
        .enable_all()
        .build()?;
    let entered = runtime.enter();
    let ended = session::run(start);
    drop(entered);
    // A name look-up that hangs must not hold up the exit.
    runtime.shutdown_background();
    ended
}
