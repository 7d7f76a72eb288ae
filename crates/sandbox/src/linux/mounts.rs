//! Builds a command's root from nothing, one mount at a time.
//!
//! Some mount points lie in folders that earlier commands could write to and that a running job
//! still can. So each is reached by descriptor from the mount that holds it, never through a link.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;

use rustix::fs::{AtFlags, CWD, FileType, Mode, OFlags};
use rustix::mount::{
    FsMountFlags, FsOpenFlags, MountAttrFlags as Attr, MountPropagationFlags, MoveMountFlags,
    OpenTreeFlags, UnmountFlags,
};

use super::{fd_path, sys};
use crate::error::Step;
use crate::plan::{Layers, Mount, Source};
use crate::scratch::remove_tree;

const PLAIN: Attr = Attr::MOUNT_ATTR_NOSUID.union(Attr::MOUNT_ATTR_NODEV);
const READ_ONLY: Attr = PLAIN.union(Attr::MOUNT_ATTR_RDONLY);
const HANDLE: OFlags = OFlags::PATH.union(OFlags::CLOEXEC);

struct Attached<'a> {
    mount: &'a Mount,
    fd: OwnedFd,
}

pub(super) fn change_root(staging: &Path, mounts: &[Mount]) -> io::Result<()> {
    rustix::mount::mount_change("/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)
        .step("make mounts private")?;
    let root_fd = file_system("tmpfs", &[("mode", "755")], PLAIN).step("mount a tmpfs")?;
    rustix::mount::move_mount(&root_fd, "", CWD, staging, MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH)
        .step("mount the new root")?;
    let root = Attached { mount: &Mount { at: "/".into(), source: Source::Empty }, fd: root_fd };

    let mut attached: Vec<Attached> = Vec::new();
    for mount in mounts {
        let holder =
            attached.iter().rfind(|holder| mount.at.starts_with(&holder.mount.at)).unwrap_or(&root);
        match attach(mount, holder, &root.fd) {
            Ok(fd) => attached.extend(fd.map(|fd| Attached { mount, fd })),
            Err(_) if matches!(mount.source, Source::Cache(_) | Source::Link(_)) => {}
            // A toolchain that has been removed since the host was surveyed.
            Err(_) if matches!(mount.source, Source::Read) && !mount.at.exists() => {}
            Err(error) => return Err(error).step(format!("mount {}", mount.at.display())),
        }
    }
    for folder in
        attached.iter().chain([&root]).filter(|folder| matches!(folder.mount.source, Source::Empty))
    {
        sys::set_mount_attributes(folder.fd.as_fd(), READ_ONLY.bits(), 0)
            .step("make the root read-only")?;
    }
    rustix::process::fchdir(&root.fd)?;
    rustix::process::pivot_root(".", ".").step("change the root")?;
    rustix::mount::unmount(".", UnmountFlags::DETACH).step("leave the host's root")
}

fn attach(mount: &Mount, holder: &Attached, root: &OwnedFd) -> io::Result<Option<OwnedFd>> {
    const DRAFT: &str = ".draft";
    let fd = match &mount.source {
        Source::Read => bind(CWD, &mount.at, READ_ONLY)?,
        Source::Write => bind(CWD, &mount.at, PLAIN)?,
        Source::Device => bind(CWD, &mount.at, Attr::MOUNT_ATTR_NOSUID | Attr::MOUNT_ATTR_RDONLY)?,
        Source::Private(folder) => bind(CWD, folder, PLAIN)?,
        Source::Stage(layers) | Source::Cache(layers) => overlay(layers)?,
        Source::Empty => file_system("tmpfs", &[("mode", "755")], PLAIN)?,
        Source::Memory => file_system("tmpfs", &[("mode", "1777"), ("size", "25%")], PLAIN)?,
        // Read-only, because root may write the kernel's settings even without capabilities.
        Source::Proc => file_system("proc", &[], READ_ONLY | Attr::MOUNT_ATTR_NOEXEC)?,
        Source::Terminals => {
            file_system("devpts", &[("ptmxmode", "666"), ("mode", "620")], Attr::MOUNT_ATTR_NOSUID)?
        }
        Source::Text(text) => {
            let flags = OFlags::CREATE | OFlags::EXCL | OFlags::WRONLY | OFlags::CLOEXEC;
            File::from(rustix::fs::openat(root, DRAFT, flags, Mode::from(0o644))?)
                .write_all(text.as_bytes())?;
            bind(root, Path::new(DRAFT), READ_ONLY)?
        }
        Source::Link(target) => {
            if let (folder, Some(name)) = holder.parent_of(&mount.at)? {
                let _ = rustix::fs::unlinkat(&folder, name, AtFlags::empty());
                rustix::fs::symlinkat(target, &folder, name)?;
            }
            return Ok(None);
        }
    };
    let point = match holder.parent_of(&mount.at)? {
        (folder, Some(name)) => holder.entry(&folder, name, kind(&fd)? == FileType::Directory)?,
        (itself, None) => itself,
    };
    let flags = MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH | MoveMountFlags::MOVE_MOUNT_T_EMPTY_PATH;
    rustix::mount::move_mount(&fd, "", &point, "", flags)?;
    if matches!(mount.source, Source::Text(_)) {
        rustix::fs::unlinkat(root, DRAFT, AtFlags::empty())?;
    }
    Ok(Some(fd))
}

impl Attached<'_> {
    /// The folder that holds `path`, made if need be, and the last name in it.
    fn parent_of<'p>(&self, path: &'p Path) -> io::Result<(OwnedFd, Option<&'p OsStr>)> {
        let mut names = path.strip_prefix(&self.mount.at).map_err(io::Error::other)?.iter();
        let last = names.next_back();
        Ok((
            names.try_fold(self.fd.try_clone()?, |folder, name| self.entry(&folder, name, true))?,
            last,
        ))
    }

    /// Opens a folder or file to mount on, and makes it if it is missing.
    fn entry(&self, folder: &OwnedFd, name: &OsStr, want_folder: bool) -> io::Result<OwnedFd> {
        let open = || rustix::fs::openat(folder, name, HANDLE | OFlags::NOFOLLOW, Mode::empty());
        if let Ok(found) = open() {
            let kind = kind(&found)?;
            if kind != FileType::Symlink && (kind == FileType::Directory) == want_folder {
                return Ok(found);
            }
            if !matches!(self.mount.source, Source::Private(_)) {
                return Err(io::Error::other(format!("{} is in the way", name.display())));
            }
            if rustix::fs::unlinkat(folder, name, AtFlags::empty()).is_err() {
                fs::remove_dir_all(Path::new(&fd_path(folder)).join(name))?;
            }
        }
        let made = if want_folder {
            rustix::fs::mkdirat(folder, name, Mode::from(0o755))
        } else {
            rustix::fs::mknodat(folder, name, FileType::RegularFile, Mode::from(0o644), 0)
        };
        // Another command may have made it meanwhile.
        open().map_err(|error| made.err().unwrap_or(error).into())
    }
}

fn kind(fd: &OwnedFd) -> io::Result<FileType> {
    Ok(FileType::from_raw_mode(rustix::fs::fstat(fd)?.st_mode))
}

fn bind(base: impl AsFd, path: &Path, attributes: Attr) -> io::Result<OwnedFd> {
    let flags = OpenTreeFlags::OPEN_TREE_CLONE
        | OpenTreeFlags::OPEN_TREE_CLOEXEC
        | OpenTreeFlags::AT_RECURSIVE;
    let tree = rustix::mount::open_tree(base, path, flags)?;
    sys::set_mount_attributes(tree.as_fd(), attributes.bits(), libc::AT_RECURSIVE)?;
    Ok(tree)
}

/// An option with an empty value is a flag.
fn file_system(name: &str, options: &[(&str, &str)], attributes: Attr) -> io::Result<OwnedFd> {
    let context = rustix::mount::fsopen(name, FsOpenFlags::FSOPEN_CLOEXEC)?;
    for &(key, value) in options {
        match value {
            "" => rustix::mount::fsconfig_set_flag(&context, key)?,
            _ => rustix::mount::fsconfig_set_string(&context, key, value)?,
        }
    }
    rustix::mount::fsconfig_create(&context)?;
    Ok(rustix::mount::fsmount(&context, FsMountFlags::FSMOUNT_CLOEXEC, attributes)?)
}

fn overlay(layers: &Layers) -> io::Result<OwnedFd> {
    fs::create_dir_all(&layers.upper)?;
    fs::create_dir_all(&layers.work)?;
    // A volatile mount leaves a marker that blocks the next one.
    remove_tree(&layers.work.join("work"));
    // Naming layers by descriptor needs no escaping, and fits the 256 bytes that an option may have.
    let open = |path| rustix::fs::open(path, HANDLE | OFlags::DIRECTORY, Mode::empty());
    let lowers = layers.lowers.iter().map(open).collect::<Result<Vec<_>, _>>()?;
    let (upper, work) = (open(&layers.upper)?, open(&layers.work)?);
    let lowerdir = lowers.iter().map(fd_path).collect::<Vec<_>>().join(":");
    let folders = [
        ("lowerdir", lowerdir.as_str()),
        ("upperdir", &fd_path(&upper)),
        ("workdir", &fd_path(&work)),
    ];
    // Without `volatile`, unmounting would sync the whole disk. The index would tie the upper layer
    // to one set of lower ones.
    let options = [("userxattr", ""), ("volatile", ""), ("index", "off"), ("xino", "off")];
    file_system("overlay", &[&folders[..], &options].concat(), PLAIN)
}

/// The kernel leaves a folder that nobody may enter, which would stop the owner from deleting a stage.
pub(super) fn clear_work_folders(mounts: &[Mount]) {
    for mount in mounts {
        match &mount.source {
            Source::Stage(layers) => remove_tree(&layers.work.join("work")),
            Source::Cache(layers) => remove_tree(&layers.work),
            _ => {}
        }
    }
}
