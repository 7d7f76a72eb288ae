//! Confines a process with Landlock, which needs no namespace.

use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use landlock::{
    ABI, Access, AccessFs, AccessNet, BitFlags, CompatLevel, Compatible, PathBeneath, Ruleset,
    RulesetAttr, RulesetCreated, RulesetCreatedAttr, RulesetStatus, Scope,
};
use rustix::fs::{FileType, Mode, OFlags};

use crate::error::Step;
use crate::plan::{Mount, MountSource};

/// This is the first version that can stop truncation. It came with Linux 6.2.
const REQUIRED: ABI = ABI::V3;

/// Lets this process read only beneath `read`, and write only beneath `write`.
pub(super) fn restrict(read: &[PathBuf], write: &[PathBuf]) -> io::Result<()> {
    let ruleset = requiring(AccessFs::from_all(REQUIRED)).ok_or_else(|| {
        io::Error::other(
            "this kernel has no Landlock that can stop truncation (Linux 6.2 or later)",
        )
    })?;
    // The broker already decides on TCP, abstract sockets and signals. Where the kernel can deny
    // them too, it is a second line of defence.
    let mut ruleset = ruleset
        .set_compatibility(CompatLevel::BestEffort)
        .handle_access(AccessNet::from_all(ABI::V4))
        .and_then(|ruleset| ruleset.scope(Scope::from_all(ABI::V6)))
        .and_then(Ruleset::create)
        .map_err(io::Error::other)
        .step("create Landlock rules")?;
    let writing = AccessFs::from_all(REQUIRED) & !(AccessFs::MakeChar | AccessFs::MakeBlock);
    for (paths, rights) in [(read, AccessFs::from_read(REQUIRED)), (write, writing)] {
        for path in paths {
            let Ok(fd) = open(path, OFlags::empty()) else { continue };
            let rights = match FileType::from_raw_mode(rustix::fs::fstat(&fd)?.st_mode) {
                FileType::Directory => rights,
                FileType::Symlink => continue,
                _ => rights & AccessFs::from_file(REQUIRED),
            };
            allow(&mut ruleset, fd, rights).step(format!("allow {}", path.display()))?;
        }
    }
    enforce(ruleset).step("enforce Landlock rules")
}

/// Lets this process connect only to Unix sockets in the sandbox's own folders, because a read-only
/// mount does not stop a connection. It does nothing on a kernel that lacks this right.
pub(super) fn restrict_sockets(mounts: &[&Mount]) -> io::Result<()> {
    let Some(ruleset) = requiring(AccessFs::ResolveUnix | AccessFs::Refer) else { return Ok(()) };
    let mut ruleset = ruleset.create().map_err(io::Error::other)?;
    // Any ruleset forbids moving files between folders unless it allows that explicitly.
    allow(&mut ruleset, open(Path::new("/"), OFlags::DIRECTORY)?, AccessFs::Refer.into())?;
    // A right also covers the mounts beneath a folder, so a folder that has a host folder mounted
    // in it gets none. A command can always reach its own sockets. This right is for the sockets of
    // the sandbox's other commands.
    let shows_host = |folder: &Path| {
        mounts.iter().any(|mount| {
            matches!(mount.source, MountSource::Read | MountSource::Shown(_))
                && mount.at.starts_with(folder)
        })
    };
    for mount in mounts {
        if matches!(mount.source, MountSource::Private(_)) && !shows_host(&mount.at) {
            allow(&mut ruleset, open(&mount.at, OFlags::DIRECTORY)?, AccessFs::ResolveUnix.into())?;
        }
    }
    enforce(ruleset)
}

/// Returns a ruleset that denies `rights` by default, or `None` if the kernel lacks any of them.
fn requiring(rights: BitFlags<AccessFs>) -> Option<Ruleset> {
    Ruleset::default().set_compatibility(CompatLevel::HardRequirement).handle_access(rights).ok()
}

/// The crate's `PathFd` follows symbolic links, so a planted link could redirect a rule.
fn open(path: &Path, flags: OFlags) -> io::Result<OwnedFd> {
    let flags = flags | OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    Ok(rustix::fs::open(path, flags, Mode::empty())?)
}

fn allow(ruleset: &mut RulesetCreated, fd: OwnedFd, rights: BitFlags<AccessFs>) -> io::Result<()> {
    ruleset.add_rule(PathBeneath::new(fd, rights)).map(drop).map_err(io::Error::other)
}

fn enforce(ruleset: RulesetCreated) -> io::Result<()> {
    match ruleset.restrict_self().map_err(io::Error::other)?.ruleset {
        RulesetStatus::NotEnforced => Err(io::ErrorKind::Unsupported.into()),
        RulesetStatus::FullyEnforced | RulesetStatus::PartiallyEnforced => Ok(()),
    }
}
