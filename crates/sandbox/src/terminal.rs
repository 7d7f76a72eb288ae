//! A pseudo-terminal for one command.

use std::io;
use std::os::fd::OwnedFd;

use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};
use rustix::termios::{OptionalActions, OutputModes, Winsize, tcgetattr, tcsetattr, tcsetwinsize};
use tokio::net::unix::pipe;

/// Wide, so that programs seldom break their lines.
const SIZE: Winsize = Winsize { ws_row: 50, ws_col: 200, ws_xpixel: 0, ws_ypixel: 0 };

/// Returns the command's three streams, and Escrow's ends of them.
pub(crate) fn open() -> io::Result<([OwnedFd; 3], pipe::Sender, pipe::Receiver)> {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let ours = openpt(flags)?;
    unlockpt(&ours)?;
    let theirs = ioctl_tiocgptpeer(&ours, flags)?;
    let mut modes = tcgetattr(&theirs)?;
    modes.output_modes.remove(OutputModes::ONLCR);
    tcsetattr(&theirs, OptionalActions::Now, &modes)?;
    tcsetwinsize(&theirs, SIZE)?;
    rustix::io::ioctl_fionbio(&ours, true)?;
    // These need only a descriptor that can be polled and does not block.
    let input = pipe::Sender::from_owned_fd_unchecked(ours.try_clone()?)?;
    let output = pipe::Receiver::from_owned_fd_unchecked(ours)?;
    Ok(([theirs.try_clone()?, theirs.try_clone()?, theirs], input, output))
}
