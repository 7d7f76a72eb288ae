//! The record of where a command tried to connect.

use std::sync::Arc;

use parking_lot::Mutex;

/// Attempts to reach one host and port.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Connection {
    /// The name or address asked for.
    pub host: String,
    /// The port.
    pub port: u16,
    /// Whether the sandbox let them through.
    pub allowed: bool,
    /// How many there were.
    pub count: u64,
}

/// A running command's connections so far.
#[derive(Clone, Debug, Default)]
pub struct Connections(Arc<Mutex<Vec<Connection>>>);

/// Past this many entries, refusals of further hosts go unlisted. Allowed ones never do.
const MOST_LISTED: usize = 256;

impl Connections {
    /// The connections, in the order of their first attempt.
    pub fn list(&self) -> Vec<Connection> {
        self.0.lock().clone()
    }

    pub(crate) fn record(&self, host: &str, port: u16, allowed: bool) {
        let mut list = self.0.lock();
        if let Some(seen) =
            list.iter_mut().find(|c| c.port == port && c.allowed == allowed && c.host == host)
        {
            seen.count = seen.count.saturating_add(1);
        } else if allowed || list.len() < MOST_LISTED {
            list.push(Connection { host: host.into(), port, allowed, count: 1 });
        }
    }
}
