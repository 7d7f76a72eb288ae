//! Escrow's end of a launcher.

use std::fs::File;
use std::io::{self, Seek, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::process::Stdio;

use rustix::net::{AddressFamily, RecvFlags, Shutdown, SocketFlags, SocketType};
use tokio::io::Interest;
use tokio::net::UnixStream;

use super::{Handle, channel, sys};
use crate::error::Step;
use crate::plan::{Plan, Report};
use crate::{Error, Status};

/// A user namespace and the network namespace that it owns. Holding them open keeps one private
/// loopback alive between commands, with no process needed.
#[derive(Debug)]
pub(crate) struct Namespaces([OwnedFd; 2]);

/// A confined command that has started. Dropping this closes the socket, at which the launcher
/// kills it; so does Escrow's death.
pub(crate) struct Launched {
    control: UnixStream,
    _launcher: tokio::process::Child,
    pub handle: Handle,
    pub namespaces: Option<Namespaces>,
    pub listeners: Vec<OwnedFd>,
    /// Seccomp's notifications, and the process from which every confined one descends.
    pub broker: Option<(OwnedFd, i32)>,
}

pub(crate) async fn launch(
    plan: &Plan,
    streams: [OwnedFd; 3],
    join: Option<&Namespaces>,
) -> Result<Launched, Error> {
    let plan = serde_json::to_vec(plan).map_err(|error| Error::Invalid(error.to_string()))?;
    let mut launched = start(&plan, streams, join).step("start the sandbox's launcher")?;
    loop {
        let Some((report, mut fds)) = launched.next_report().await else {
            return Err(Error::Setup("the sandbox's launcher ended without a word".into()));
        };
        match report {
            Report::Namespaces => launched.namespaces = fds.try_into().ok().map(Namespaces),
            Report::Listener => launched.listeners.extend(fds),
            Report::Broker(root) => launched.broker = fds.pop().map(|fd| (fd, root)),
            Report::Started => return Ok(launched),
            Report::Failed(why) => return Err(Error::Setup(why)),
            Report::Ended(status) => {
                return Err(Error::Setup(format!("setting up the sandbox ended early ({status})")));
            }
        }
    }
}

fn start(plan: &[u8], streams: [OwnedFd; 3], join: Option<&Namespaces>) -> io::Result<Launched> {
    let pair =
        |flags| rustix::net::socketpair(AddressFamily::UNIX, SocketType::SEQPACKET, flags, None);
    let (ours, theirs) = pair(SocketFlags::CLOEXEC)?;
    let (requests, their_requests) = pair(SocketFlags::CLOEXEC | SocketFlags::NONBLOCK)?;
    let mut file = File::from(rustix::fs::memfd_create("plan", rustix::fs::MemfdFlags::CLOEXEC)?);
    file.write_all(plan)?;
    file.rewind()?;
    let mut fds = vec![file.as_fd(), their_requests.as_fd()];
    fds.extend(streams.iter().chain(join.into_iter().flat_map(|join| &join.0)).map(AsFd::as_fd));
    channel::send(&ours, b"plan", &fds)?;
    // This path still works after an upgrade has replaced the binary. The launcher has a process
    // group of its own so that it survives a signal to Escrow's, and cleans up.
    let launcher = tokio::process::Command::new("/proc/self/exe")
        .arg0(sys::Launcher::NAME)
        .env_clear()
        .process_group(0)
        .stdin(theirs)
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()?;
    rustix::io::ioctl_fionbio(&ours, true)?;
    let id = launcher.id().ok_or(io::ErrorKind::NotFound)?.cast_signed();
    Ok(Launched {
        control: UnixStream::from_std(ours.into())?,
        handle: Handle::new(id, UnixStream::from_std(requests.into())?),
        _launcher: launcher,
        namespaces: None,
        listeners: Vec::new(),
        broker: None,
    })
}

impl Launched {
    async fn next_report(&self) -> Option<(Report, Vec<OwnedFd>)> {
        let receive = || channel::receive(&self.control, RecvFlags::DONTWAIT);
        let (bytes, fds) = self.control.async_io(Interest::READABLE, receive).await.ok()?;
        Some((serde_json::from_slice(&bytes).ok()?, fds))
    }

    /// Waits until the command's last process is gone. Safe to cancel.
    pub(crate) async fn ended(&self) -> Result<Status, Error> {
        match self.next_report().await {
            Some((Report::Ended(status), _)) => Ok(status),
            _ => Err(Error::LauncherLost),
        }
    }

    /// Asks the launcher to end the command.
    pub(crate) fn stop(&self) {
        // If this fails, the launcher has already gone.
        let _ = rustix::net::shutdown(&self.control, Shutdown::Write);
    }
}
