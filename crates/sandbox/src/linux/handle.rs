//! Reaches a running command from Escrow's own process.
//!
//! A process with threads cannot enter a user namespace. So the launcher, which is in the command's
//! network namespace already, makes sockets there and hands them over.

use std::collections::HashSet;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;

use parking_lot::Mutex;
use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::net::{AddressFamily, RecvFlags, Shutdown};
use tokio::io::Interest;
use tokio::net::{TcpSocket, TcpStream, UnixStream};

use super::listeners::{Listener, listeners, sockets_of};
use super::{channel, namespaces, tree};

/// A way to the servers of a running [`Process`](crate::Process), on every back end. Clones are
/// cheap, and none keeps the process alive.
#[derive(Clone, Debug)]
pub struct Handle(Arc<Inner>);

#[derive(Debug)]
struct Inner {
    launcher: i32,
    requests: UnixStream,
    /// The command's sockets when they were last looked for, which is slow.
    sockets: Mutex<HashSet<u64>>,
}

impl Handle {
    pub(super) fn new(launcher: i32, requests: UnixStream) -> Self {
        Self(Arc::new(Inner { launcher, requests, sockets: Mutex::default() }))
    }

    /// The TCP ports on which the command listens now, lowest first.
    pub fn ports(&self) -> Vec<u16> {
        let mut ports: Vec<u16> = self.own(|_| true).iter().map(|own| own.address.port()).collect();
        ports.sort_unstable();
        ports.dedup();
        ports
    }

    /// Connects to the command's own server on `port`, whichever loopback address it chose. Any
    /// other program's is refused, as a port on which nothing listens is.
    pub async fn connect(&self, port: u16) -> io::Result<TcpStream> {
        let own = self.own(|listener| listener.address.port() == port);
        let mut address = own.first().ok_or(io::ErrorKind::ConnectionRefused)?.address;
        if address.ip().is_unspecified() {
            let (v4, v6) = (IpAddr::from(Ipv4Addr::LOCALHOST), Ipv6Addr::LOCALHOST.into());
            address.set_ip(if address.is_ipv4() { v4 } else { v6 });
        }
        let stream = self.socket_for(address).await?.connect(address).await?;
        stream.set_nodelay(true)?;
        Ok(stream)
    }

    /// Ends the command, and blocks for the moment that it takes until its last process is gone.
    pub fn kill(&self) {
        // If this fails, the launcher has already gone.
        let _ = rustix::net::shutdown(&self.0.requests, Shutdown::Write);
        self.has_ended_within(3);
    }

    fn has_ended_within(&self, seconds: i64) -> bool {
        let mut fds = [PollFd::new(&self.0.requests, PollFlags::RDHUP)];
        let timeout = Timespec { tv_sec: seconds, tv_nsec: 0 };
        rustix::io::retry_on_intr(|| rustix::event::poll(&mut fds, Some(&timeout))) != Ok(0)
    }

    fn own(&self, wanted: impl Fn(&Listener) -> bool) -> Vec<Listener> {
        let mut found = listeners(&format!("/proc/{}", self.0.launcher));
        found.retain(wanted);
        let mut sockets = self.0.sockets.lock();
        if found.iter().any(|listener| !sockets.contains(&listener.inode)) {
            let tree = tree::descendants(self.0.launcher);
            *sockets = tree.iter().flat_map(|process| sockets_of(process.pid)).collect();
        }
        // Once the launcher has ended, its id may be another's.
        let ended = self.has_ended_within(0);
        found.retain(|listener| !ended && sockets.contains(&listener.inode));
        found
    }

    /// Every answer holds the same, so it does not matter which caller takes which.
    async fn socket_for(&self, address: SocketAddr) -> io::Result<TcpSocket> {
        let requests = &self.0.requests;
        requests.async_io(Interest::WRITABLE, || channel::send(requests, b"sockets", &[])).await?;
        let receive = || channel::receive(requests, RecvFlags::DONTWAIT);
        let sockets = requests.async_io(Interest::READABLE, receive).await?.1;
        let socket = sockets.into_iter().nth(address.is_ipv6().into());
        Ok(TcpSocket::from_std_stream(socket.ok_or(io::ErrorKind::ConnectionRefused)?.into()))
    }
}

/// The launcher's side: answers one request. Returns false if it is asked to end the command.
pub(super) fn answer(requests: &OwnedFd) -> bool {
    if !channel::receive(requests, RecvFlags::empty()).is_ok_and(|(bytes, _)| !bytes.is_empty()) {
        return false;
    }
    let families = [AddressFamily::INET, AddressFamily::INET6].into_iter();
    let sockets: Vec<OwnedFd> =
        families.map_while(|family| namespaces::socket(family).ok()).collect();
    let sockets: Vec<_> = sockets.iter().map(AsFd::as_fd).collect();
    // The queue is full only of answers that nobody waited for, and the caller takes one of those.
    let _ = channel::send(requests, b"sockets", &sockets);
    true
}
