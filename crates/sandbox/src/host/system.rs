//! The parts of the system that a command sees. `/etc` is listed piece by piece, because root can
//! read all of it, password hashes and private keys included.

use std::path::{Path, PathBuf};

const ROOTS: &str = "/usr /bin /sbin /lib /lib32 /lib64 /libx32 /nix/store /gnu/store /var/cache/fontconfig \
    /var/lib/ca-certificates /sys/devices/system/cpu /sys/fs/cgroup \
    /etc/ssl/certs /etc/ssl/cert.pem /etc/ssl/ca-bundle.pem /etc/ssl/openssl.cnf /etc/pki/ca-trust \
    /etc/pki/tls/certs /etc/pki/tls/cert.pem /etc/pki/tls/openssl.cnf /etc/pki/java \
    /etc/maven/m2.conf /etc/maven/logging";

const IN_ETC: &str = "alternatives ca-certificates crypto-policies debian_version fonts group ld.so.cache \
    localtime mime.types nsswitch.conf os-release passwd protocols services terminfo timezone R";

/// Folders whose names carry a version.
const PREFIXES_IN_ETC: &[&str] =
    &["java", "python", "perl", "php", "chromium", "ld-musl", "mono", "ImageMagick"];

pub(super) fn paths() -> Vec<PathBuf> {
    let mut paths: Vec<PathBuf> = ROOTS.split(' ').map(PathBuf::from).collect();
    paths.extend(IN_ETC.split(' ').map(|name| Path::new("/etc").join(name)));
    let entries = std::fs::read_dir("/etc").into_iter().flatten().flatten();
    let versioned = |name: &str| PREFIXES_IN_ETC.iter().any(|prefix| name.starts_with(prefix));
    paths.extend(
        entries
            .filter(|entry| entry.file_name().to_str().is_some_and(versioned))
            .map(|entry| entry.path()),
    );
    paths
}

/// `/etc/passwd` with a line for the user, if it lacks one. A directory service (LDAP, SSSD) is out
/// of a command's reach, and many tools stop at a user with no name.
pub(crate) fn passwd_with_user(name: Option<&str>, home: &Path) -> Option<String> {
    let (user, group) = (rustix::process::geteuid().as_raw(), rustix::process::getegid().as_raw());
    let (known, user) = (std::fs::read_to_string("/etc/passwd").ok()?, user.to_string());
    if known.lines().any(|line| line.split(':').nth(2) == Some(&user)) {
        return None;
    }
    let (name, home) = (name.unwrap_or("user"), home.display());
    Some(format!("{}\n{name}:x:{user}:{group}::{home}:/bin/sh\n", known.trim_end()))
}
