//! Messages with descriptors, over a socket that keeps their boundaries.

use std::fs::File;
use std::io::{self, IoSlice, IoSliceMut, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::FileExt;

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::net::{
    AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, SocketFlags, SocketType,
};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::plan::LauncherReport;

const SPACE: usize = rustix::cmsg_space!(ScmRights(8));

pub(super) fn pair(flags: SocketFlags) -> io::Result<(OwnedFd, OwnedFd)> {
    let flags = flags | SocketFlags::CLOEXEC;
    Ok(rustix::net::socketpair(AddressFamily::UNIX, SocketType::SEQPACKET, flags, None)?)
}

pub(super) fn send(socket: impl AsFd, bytes: &[u8], fds: &[BorrowedFd]) -> io::Result<()> {
    let mut space = [MaybeUninit::uninit(); SPACE];
    let mut control = SendAncillaryBuffer::new(&mut space);
    if !fds.is_empty() {
        control.push(SendAncillaryMessage::ScmRights(fds));
    }
    rustix::net::sendmsg(socket, &[IoSlice::new(bytes)], &mut control, SendFlags::NOSIGNAL)?;
    Ok(())
}

pub(super) fn report(
    socket: impl AsFd,
    report: &LauncherReport,
    fds: &[BorrowedFd],
) -> io::Result<()> {
    send(socket, &serde_json::to_vec(report)?, fds)
}

/// Sends a value of any size, in a file that goes before the other descriptors.
pub(super) fn send_value(
    socket: impl AsFd,
    value: &impl Serialize,
    fds: &[BorrowedFd],
) -> io::Result<()> {
    let mut file = File::from(rustix::fs::memfd_create("plan", rustix::fs::MemfdFlags::CLOEXEC)?);
    file.write_all(&serde_json::to_vec(value)?)?;
    send(socket, b"value", &[&[file.as_fd()], fds].concat())
}

/// Waits for what [`send_value`] sent. The descriptors include the value's file.
pub(super) fn receive_value<T: DeserializeOwned>(
    socket: impl AsFd,
) -> io::Result<(T, Vec<OwnedFd>)> {
    let fds = receive(socket, RecvFlags::empty())?.1;
    let file = File::from(fds.first().ok_or(io::ErrorKind::UnexpectedEof)?.try_clone()?);
    let mut text = vec![0; file.metadata()?.len() as usize];
    file.read_exact_at(&mut text, 0)?;
    Ok((serde_json::from_slice(&text)?, fds))
}

/// Waits for a message, as long as a process that was started ahead should. Its copy of the host's
/// mounts grows old, and keeps their disks busy.
pub(super) fn is_readable_soon(socket: impl AsFd) -> io::Result<bool> {
    const IDLE_TIMEOUT: Timespec = Timespec { tv_sec: 30, tv_nsec: 0 };
    let mut fds = [PollFd::new(&socket, PollFlags::IN)];
    Ok(rustix::io::retry_on_intr(|| rustix::event::poll(&mut fds, Some(&IDLE_TIMEOUT)))? > 0)
}

/// The next message. It is empty once the other end has closed.
pub(super) fn receive(socket: impl AsFd, flags: RecvFlags) -> io::Result<(Vec<u8>, Vec<OwnedFd>)> {
    let mut bytes = vec![0; 16 << 10];
    let mut space = [MaybeUninit::uninit(); SPACE];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let flags = flags | RecvFlags::CMSG_CLOEXEC;
    let length =
        rustix::net::recvmsg(socket, &mut [IoSliceMut::new(&mut bytes)], &mut control, flags)?
            .bytes;
    bytes.truncate(length);
    let mut fds = Vec::new();
    for message in control.drain() {
        if let RecvAncillaryMessage::ScmRights(received) = message {
            fds.extend(received);
        }
    }
    Ok((bytes, fds))
}
