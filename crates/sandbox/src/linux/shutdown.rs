//! Collects the launchers before Escrow exits. As orphans they would stay zombies wherever the first
//! process never waits, as in many containers.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};
use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::net::Shutdown;
use rustix::process::{Pid, PidfdFlags, WaitId, WaitIdOptions};

/// Longer than a launcher waits for an unconfined command to end by itself.
const EXIT_TIMEOUT: Duration = Duration::from_secs(3);

struct Started {
    sockets: Vec<Weak<OwnedFd>>,
    /// Descriptors, since the runtime may collect a child and its id may then be another's.
    children: Vec<OwnedFd>,
}

static STARTED: Mutex<Started> = Mutex::new(Started { sockets: Vec::new(), children: Vec::new() });

fn started() -> MutexGuard<'static, Started> {
    STARTED.lock()
}

/// Lets [`end_launchers`] hang up a launcher's socket. It keeps the socket open, so it is kept beside it.
pub(super) struct RegisteredSocket {
    _socket: Arc<OwnedFd>,
}

impl RegisteredSocket {
    pub(super) fn of(socket: &OwnedFd) -> io::Result<Self> {
        let socket = Arc::new(socket.try_clone()?);
        let sockets = &mut started().sockets;
        sockets.retain(|socket| socket.strong_count() > 0);
        sockets.push(Arc::downgrade(&socket));
        Ok(Self { _socket: socket })
    }
}

/// Notes a launcher that has just been started.
pub(super) fn note_child(id: Option<u32>) {
    let pid = id.and_then(|id| Pid::from_raw(id.try_into().ok()?));
    let children = &mut started().children;
    children.retain(|child| !has_ended(child, Duration::ZERO) || is_uncollected(child));
    children.extend(pid.and_then(|pid| rustix::process::pidfd_open(pid, PidfdFlags::empty()).ok()));
}

fn has_ended(child: &OwnedFd, within: Duration) -> bool {
    let (mut fds, timeout) = ([PollFd::new(child, PollFlags::IN)], Timespec::try_from(within).ok());
    rustix::io::retry_on_intr(|| rustix::event::poll(&mut fds, timeout.as_ref())) == Ok(1)
}

fn is_uncollected(child: &OwnedFd) -> bool {
    let look = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    rustix::process::waitid(WaitId::PidFd(child.as_fd()), look).is_ok()
}

/// Ends every command and launcher of this process, and waits for them. Call it last in `main`.
pub fn end_launchers() {
    let Started { sockets, children } = &mut *started();
    for socket in sockets.drain(..).filter_map(|socket| socket.upgrade()) {
        // If this fails, the launcher has already gone.
        let _ = rustix::net::shutdown(&socket, Shutdown::Write);
    }
    let start = Instant::now();
    for child in children.drain(..) {
        if has_ended(&child, EXIT_TIMEOUT.saturating_sub(start.elapsed())) {
            let _ = rustix::process::waitid(WaitId::PidFd(child.as_fd()), WaitIdOptions::EXITED);
        }
    }
}
