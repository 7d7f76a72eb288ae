//! A process that forks launchers, which costs far less than loading the binary for each.

use std::io;
use std::os::fd::{AsFd, OwnedFd};

use rustix::net::{RecvFlags, Shutdown, SocketFlags};
use rustix::process::WaitOptions;

use super::shutdown::RegisteredSocket;
use super::sys::{self, Launcher};
use super::{channel, launch};

const ARGUMENT: &str = "--fork-server";

/// Escrow's end. The process exits when this is dropped, and after a while with no work.
#[derive(Default)]
pub(super) struct ForkServer(Option<(OwnedFd, RegisteredSocket)>);

impl ForkServer {
    /// Asks for a launcher with this control socket. If none comes, the socket closes.
    pub(super) fn fork(&mut self, control: OwnedFd) -> io::Result<()> {
        let ask = |socket: &OwnedFd| channel::send(socket, b"fork", &[control.as_fd()]);
        if self.0.as_ref().is_some_and(|(socket, _)| ask(socket).is_ok()) {
            return Ok(());
        }
        let (ours, theirs) = channel::pair(SocketFlags::NONBLOCK)?;
        let registration = RegisteredSocket::of(&ours)?;
        launch::execute(&[ARGUMENT], theirs)?;
        ask(&self.0.insert((ours, registration)).0)
    }
}

/// If this process was started as a fork server, returns only in each launcher that it forks.
pub(super) fn serve(launcher: &Launcher) -> io::Result<()> {
    if std::env::args_os().nth(1).is_none_or(|argument| argument != ARGUMENT) {
        return Ok(());
    }
    sys::forget_children();
    while channel::is_readable_soon(io::stdin())?
        && let Some(control) = channel::receive(io::stdin(), RecvFlags::empty())?.1.pop()
    {
        if launcher.fork()?.is_none() {
            return Ok(rustix::stdio::dup2_stdin(control)?);
        }
    }
    // A request that came just now is dropped, and with it its socket.
    rustix::net::shutdown(io::stdin(), Shutdown::Both)?;
    while !channel::receive(io::stdin(), RecvFlags::empty())?.1.is_empty() {}
    // The broker may look only into Escrow's descendants, so no launcher is left an orphan.
    while rustix::io::retry_on_intr(|| rustix::process::wait(WaitOptions::empty())).is_ok() {}
    std::process::exit(0)
}
