//! One background job: its process, and the output that the model has not read.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use escrow_policy::{Permit, Taint};
use escrow_project::LongOutput;
use escrow_project::OutputFilter;
use escrow_sandbox::{Connection, Connections, Explainer, Handle, Process};
use escrow_text::Redactor;
use parking_lot::Mutex;
use tokio::io::AsyncWriteExt;
use tokio::net::unix::pipe;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

/// Silence for this long is taken as the end of an answer.
const PAUSE: Duration = Duration::from_millis(250);
const LOOK_EVERY: Duration = Duration::from_millis(100);

pub(crate) struct Job {
    pub(crate) id: u32,
    /// The command, without secrets.
    pub(crate) title: String,
    pub(super) permit: Permit,
    /// The sources that the conversation had read when the job's access was last allowed.
    pub(super) allowed_given: Mutex<Taint>,
    pub(super) handle: Handle,
    connections: Connections,
    explainer: Explainer,
    input: tokio::sync::Mutex<Option<pipe::Sender>>,
    has_terminal: bool,
    recorded: Mutex<Vec<Connection>>,
    log: Arc<Mutex<Log>>,
    /// Fires once all of its output is in the log.
    pub(super) drained: CancellationToken,
    _reader: AbortOnDropHandle<()>,
}

struct Log {
    unread: LongOutput,
    limit: usize,
    temporary: Option<PathBuf>,
    ending: Option<String>,
    succeeded: bool,
    told: bool,
    /// The hints that the model has been given.
    hinted: Vec<String>,
}

/// What a job has come to since the last look.
pub(crate) struct Reading {
    pub(crate) output: String,
    /// How it ended, if it has.
    pub(crate) ending: Option<String>,
    pub(crate) succeeded: bool,
    /// Where the sandbox stood in its way.
    pub(crate) hints: Vec<String>,
}

/// What a job starts with, besides its process.
pub(super) struct Start {
    pub(super) id: u32,
    pub(super) title: String,
    pub(super) permit: Permit,
    pub(super) given: Taint,
    pub(super) redactor: Redactor,
    /// About how many unread bytes are kept.
    pub(super) limit: usize,
    /// Where the rest is kept.
    pub(super) temporary: Option<PathBuf>,
}

impl Job {
    pub(super) fn new(mut process: Process, start: Start) -> Self {
        let has_terminal = process.stdin.as_ref().is_some_and(rustix::termios::isatty);
        let input = tokio::sync::Mutex::new(process.stdin.take());
        let Start { id, title, permit, given, redactor, limit, temporary } = start;
        let log = Log {
            unread: LongOutput::new(limit, temporary.clone()),
            limit,
            temporary,
            ending: None,
            succeeded: false,
            told: false,
            hinted: Vec::new(),
        };
        let (log, drained) = (Arc::new(Mutex::new(log)), CancellationToken::new());
        let (handle, connections) = (process.handle(), process.connections());
        let explainer = process.explainer();
        let (shared, done) = (Arc::clone(&log), drained.clone().drop_guard());
        let reader = tokio::spawn(async move {
            let mut cleaner = OutputFilter::new(&redactor);
            let keep =
                |stream, bytes: &[u8]| shared.lock().unread.push(&cleaner.push(stream, bytes));
            let exit = process.finish(&CancellationToken::new(), keep).await;
            let mut log = shared.lock();
            log.unread.push(&cleaner.finish());
            log.succeeded = exit.as_ref().is_ok_and(|exit| exit.status.success());
            log.ending.get_or_insert(
                exit.map_or_else(|error| error.to_string(), |exit| exit.status.to_string()),
            );
            drop(done);
        });
        Self {
            id,
            title,
            permit,
            allowed_given: Mutex::new(given),
            handle,
            connections,
            explainer,
            input,
            has_terminal,
            recorded: Mutex::default(),
            log,
            drained,
            _reader: AbortOnDropHandle::new(reader),
        }
    }

    pub(crate) fn is_running(&self) -> bool {
        self.log.lock().ending.is_none()
    }

    pub(crate) fn ports(&self) -> Vec<u16> {
        self.handle.ports()
    }

    /// Returns once its last process is gone.
    pub(crate) fn stop(&self, why: &str) {
        self.log.lock().ending.get_or_insert_with(|| format!("stopped because {why}"));
        self.handle.kill();
    }

    /// Waits until it ends or listens on a port that is not among `known`, but no longer than `limit`.
    pub(crate) async fn wait(&self, known: &[u16], limit: Duration, stop: &CancellationToken) {
        let listens = async {
            while self.ports().iter().all(|port| known.contains(port)) {
                tokio::time::sleep(LOOK_EVERY).await;
            }
        };
        let event = stop.run_until_cancelled(self.drained.run_until_cancelled(listens));
        let _ = tokio::time::timeout(limit, event).await;
    }

    /// Types `text` into it. Says whether it took all of that within `limit`.
    pub(crate) async fn write(&self, text: &str, limit: Duration) -> bool {
        // The Enter key sends a carriage return, and a program that reads single keys waits for that.
        let keys = if self.has_terminal {
            text.replace("\r\n", "\r").replace('\n', "\r")
        } else {
            text.into()
        };
        let mut input = self.input.lock().await;
        let Some(input) = input.as_mut() else { return false };
        matches!(tokio::time::timeout(limit, input.write_all(keys.as_bytes())).await, Ok(Ok(())))
    }

    /// How much it has printed that has not been read.
    pub(crate) fn unread_bytes(&self) -> u64 {
        self.log.lock().unread.total_bytes()
    }

    /// Waits until it ends, or has more than `seen` unread bytes and has paused, but no longer than `limit`.
    pub(crate) async fn wait_for_answer(
        &self,
        seen: u64,
        limit: Duration,
        stop: &CancellationToken,
    ) {
        let pauses = async {
            let mut last = seen;
            loop {
                tokio::time::sleep(PAUSE).await;
                let now = self.unread_bytes();
                if std::mem::replace(&mut last, now) == now && now > seen {
                    return;
                }
            }
        };
        let event = stop.run_until_cancelled(self.drained.run_until_cancelled(pauses));
        let _ = tokio::time::timeout(limit, event).await;
    }

    /// What it prints only because `text` is typed.
    pub(crate) fn echo_of(&self, text: &str) -> u64 {
        if self.has_terminal { text.len() as u64 } else { 0 }
    }

    /// Takes the unread output.
    pub(crate) async fn read(&self) -> Reading {
        if !self.is_running() {
            self.drained.cancelled().await;
        }
        let mut log = self.log.lock();
        let fresh = LongOutput::new(log.limit, log.temporary.clone());
        let output = std::mem::replace(&mut log.unread, fresh).finish();
        let evidence = if log.succeeded { "" } else { &output };
        let mut hints: Vec<String> =
            self.explainer.explain(evidence).iter().map(ToString::to_string).collect();
        hints.retain(|hint| !log.hinted.contains(hint));
        log.hinted.extend(hints.clone());
        Reading { output, ending: log.ending.clone(), succeeded: log.succeeded, hints }
    }

    /// How it ended, the first time that this is asked after it has.
    pub(super) fn take_news(&self) -> Option<String> {
        let mut log = self.log.lock();
        log.ending.clone().filter(|_| !std::mem::replace(&mut log.told, true))
    }

    /// Its connections since this was last asked. The sandbox's list only grows, and keeps its order.
    pub(super) fn new_connections(&self) -> Vec<Connection> {
        let all = self.connections.list();
        let before = std::mem::replace(&mut *self.recorded.lock(), all.clone());
        let earlier = before.iter().map(|connection| connection.count).chain(std::iter::repeat(0));
        let since = all
            .into_iter()
            .zip(earlier)
            .map(|(now, earlier)| Connection { count: now.count - earlier, ..now });
        since.filter(|connection| connection.count > 0).collect()
    }
}
