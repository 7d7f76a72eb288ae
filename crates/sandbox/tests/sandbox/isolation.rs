//! Puts a case in namespaces of its own, as root or as an ordinary user.

use std::fs::Permissions;
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::{CommandExt, parent_id};
use std::process::Command;

use escrow_sandbox::Backend;
use libtest_mimic::Failed;
use tempfile::NamedTempFile;

/// In every case's environment, as a provider's key is in Escrow's.
pub(crate) const KEY: &str = "made-up-secret-key";
/// This variable names the file that a case's mount namespace shows as `/etc/hosts`.
pub(crate) const HOSTS_VARIABLE: &str = "ESCROW_TEST_HOSTS";
const NOBODY: u32 = 65534;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Identity {
    Root,
    User,
    /// Root of a user namespace in which no further one can be made.
    WithoutNamespaces,
}

#[derive(Clone, Copy)]
pub(crate) struct Setting {
    pub name: &'static str,
    pub backend: Backend,
    pub identity: Identity,
}

pub(crate) const SETTINGS: &[Setting] = &[
    Setting { name: "overlay_root", backend: Backend::Overlay, identity: Identity::Root },
    Setting { name: "overlay_user", backend: Backend::Overlay, identity: Identity::User },
    Setting { name: "mirror_root", backend: Backend::Mirror, identity: Identity::Root },
    Setting { name: "mirror_user", backend: Backend::Mirror, identity: Identity::User },
    Setting {
        name: "no_namespaces",
        backend: Backend::Mirror,
        identity: Identity::WithoutNamespaces,
    },
];

fn unshare(identity: Identity) -> Command {
    let mut command = Command::new("unshare");
    command.env_clear().env("PATH", "/usr/bin:/bin").env("OPENAI_API_KEY", KEY).current_dir("/");
    match (identity, rustix::process::geteuid().is_root()) {
        (Identity::WithoutNamespaces, _) | (Identity::Root, false) => {
            command.arg("--map-root-user")
        }
        (Identity::User, false) => command.args(["--map-current-user", "--keep-caps"]),
        (_, true) => &mut command,
    };
    command.args(["--pid", "--net", "--ipc", "--mount-proc", "--kill-child"]);
    command
}

pub(crate) fn available() -> bool {
    unshare(Identity::WithoutNamespaces)
        .arg("true")
        .output()
        .is_ok_and(|output| output.status.success())
}

impl Setting {
    pub(crate) fn run(self, case: &str) -> Result<(), Failed> {
        let output = unshare(self.identity)
            .arg(std::env::current_exe()?)
            .args(["--enter", self.name, case])
            .output()?;
        if output.status.success() {
            Ok(())
        } else {
            Err(String::from_utf8_lossy(&output.stderr).into())
        }
    }

    /// Runs as the new namespaces' first process: prepares them, starts the case and collects orphans.
    pub(crate) fn enter(self, case: &str) {
        assert_eq!((std::process::id(), parent_id()), (1, 0), "not in a PID namespace of its own");
        bring_up_loopback();
        let hosts = private_hosts_file();
        let mut command = Command::new("/proc/self/exe");
        command.env(HOSTS_VARIABLE, hosts.path());
        match self.identity {
            Identity::User if rustix::process::geteuid().is_root() => {
                command.uid(NOBODY).gid(NOBODY);
            }
            Identity::User => rustix::thread::clear_ambient_capability_set().unwrap(),
            Identity::Root => {}
            Identity::WithoutNamespaces => {
                let map = std::fs::read_to_string("/proc/self/uid_map").unwrap();
                assert!(map.trim().ends_with(" 1"), "not in a user namespace of its own");
                std::fs::write("/proc/sys/user/max_user_namespaces", "0").unwrap();
            }
        }
        let case = command.args(["--case", self.name, case]).spawn().unwrap().id();
        std::thread::spawn(|| {
            std::thread::sleep(std::time::Duration::from_secs(240));
            eprintln!("the case hung");
            std::process::exit(1);
        });
        while let Ok(Some((pid, status))) =
            rustix::process::wait(rustix::process::WaitOptions::empty())
        {
            if pid.as_raw_pid().unsigned_abs() == case {
                drop(hosts);
                std::process::exit(status.exit_status().unwrap_or(1));
            }
        }
        panic!("lost the case's process");
    }
}

/// Covers `/etc/hosts` with a copy that the case can change, whichever user it runs as.
fn private_hosts_file() -> NamedTempFile {
    let hosts = NamedTempFile::new().unwrap();
    std::fs::write(&hosts, std::fs::read("/etc/hosts").unwrap()).unwrap();
    std::fs::set_permissions(&hosts, Permissions::from_mode(0o666)).unwrap();
    rustix::mount::mount_bind(hosts.path(), "/etc/hosts").unwrap();
    hosts
}

#[allow(unsafe_code)]
fn bring_up_loopback() {
    let socket = std::net::UdpSocket::bind("0.0.0.0:0").unwrap();
    let mut request = [0u8; size_of::<libc::ifreq>()];
    request[..2].copy_from_slice(b"lo");
    request[16..18].copy_from_slice(&(libc::IFF_UP as i16).to_ne_bytes());
    // SAFETY: the buffer is an `ifreq` with a name and flags.
    let result =
        unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, request.as_mut_ptr()) };
    assert_eq!(result, 0);
}
