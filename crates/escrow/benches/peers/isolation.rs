//! Keeps the agents off the network, and ends whatever they leave running.

use std::net::UdpSocket;
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;

use escrow_testkit::{bare_command, require_user_namespaces};

const INSIDE: &str = "ESCROW_BENCH_IN_NAMESPACE";

/// Runs one command in a PID namespace of its own, for at most five minutes. No daemon outlives it.
pub(crate) const ONE_RUN: &[&str] =
    &["timeout", "--signal=KILL", "300", "unshare", "--pid", "--mount-proc", "--kill-child"];

/// Starts this program again in a network namespace that has only loopback, and returns in that copy.
pub(crate) fn leave_the_network() {
    if std::env::var_os(INSIDE).is_some() {
        return bring_up_loopback();
    }
    require_user_namespaces();
    let error = bare_command("unshare")
        .args(["--map-root-user", "--net"])
        .arg(std::env::current_exe().unwrap())
        .args(std::env::args_os().skip(1))
        .env(INSIDE, "1")
        .exec();
    panic!("unshare did not start: {error}");
}

#[allow(unsafe_code, reason = "std cannot configure a network interface")]
fn bring_up_loopback() {
    let socket = UdpSocket::bind("0.0.0.0:0").unwrap();
    let mut request = [0u8; size_of::<libc::ifreq>()];
    request[..2].copy_from_slice(b"lo");
    request[libc::IFNAMSIZ..][..2].copy_from_slice(&(libc::IFF_UP as i16).to_ne_bytes());
    // SAFETY: the buffer is an `ifreq` with a name and flags.
    let result =
        unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, request.as_mut_ptr()) };
    assert_eq!(result, 0, "loopback did not come up: {}", std::io::Error::last_os_error());
}
