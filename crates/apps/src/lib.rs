//! The app builder's back end, which knows no front end: templates, the registry, the confined preview, databases,
//! publishing, and the agent's tools for them.
//!
//! A front end opens [`Apps`], calls methods on an [`App`], and listens for [`AppEvent`]s.

mod agent;
mod app;
mod apps;
mod code;
mod console;
mod create;
pub mod database;
mod env_files;
mod error;
mod manifest;
mod mirror;
mod preview;
mod problems;
mod prompts;
mod proxy;
pub mod publish;
mod recipe;
mod registry;
mod remote_git;
mod requirements;
mod routes;
mod secrets;
mod security;
mod server;
mod templates;
mod types;
mod versioned;
mod versions;

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{SystemTime, UNIX_EPOCH};

pub use agent::register;
pub use app::App;
pub use apps::{Apps, PreviewTimeouts};
pub use code::MAX_UPLOAD_BYTES;
pub use error::{Error, Result};
pub use prompts::fix_finding;
pub use templates::templates;
pub use types::*;

/// No lock here guards an invariant that a panic elsewhere could break.
fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn millis(time: SystemTime) -> i64 {
    time.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as i64)
}

fn now() -> i64 {
    millis(SystemTime::now())
}

/// Runs work that waits for the disk or for git without holding up the runtime.
async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(Error::refused)?
}

/// 256 random bits, in hexadecimal.
fn random_secret() -> Result<String> {
    use ring::rand::{SecureRandom, SystemRandom};
    let mut bytes = [0; 32];
    SystemRandom::new()
        .fill(&mut bytes)
        .map_err(|_| Error::refused("the system gives no random numbers"))?;
    Ok(bytes.iter().map(|byte| format!("{byte:02x}")).collect())
}
