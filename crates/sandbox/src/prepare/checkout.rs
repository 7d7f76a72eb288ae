//! Lets git work in a project that is a subfolder of a repository, without showing the rest of the
//! working tree. Git gets the ignore rules from above, and an index that vouches for all other files.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::host::{EnclosingRepository, configs_with_credentials, has_long_hashes};
use crate::scratch::{make_private, random_hex};

/// What to show besides the repository's own data.
pub(super) struct Checkout {
    /// The top of the working tree, as a command sees it.
    pub top: PathBuf,
    /// Where each file or folder goes, and where it is.
    pub shown: Vec<(PathBuf, PathBuf)>,
}

impl Checkout {
    /// For the project at its own path. The index is kept in `folder`.
    pub(super) fn in_place(above: &EnclosingRepository, folder: &Path) -> Option<Self> {
        // In a linked working tree, `.git` is a file.
        let rules = rule_files(above).chain([".git".into()]).map(|file| above.top.join(file));
        let mut shown: Vec<_> =
            rules.filter(|file| is_plain(file)).map(|it| (it.clone(), it)).collect();
        let (index, copy) = (above.own.join("index"), folder.join("index"));
        if is_plain(&index) {
            make_private(folder).and_then(|()| copy_index(above, &copy)).ok()?;
            shown.push((index, copy));
        }
        Some(Self { top: above.top.clone(), shown })
    }

    /// Makes a linked working tree of the folder in which `mirror` has the project's place.
    pub(super) fn around_mirror(above: &EnclosingRepository, mirror: &Path) -> Option<Self> {
        let top = mirror.ancestors().nth(above.inside.components().count())?;
        let git = top.join(".git");
        (top.join(&above.inside) == mirror).then(|| link(above, &git))?.ok()?;
        let mut shown = vec![(git.clone(), git)];
        for file in rule_files(above) {
            let copy = top.join(&file);
            mirror_file(&above.top.join(file), &copy, |_| {}).ok()?;
            shown.extend(copy.exists().then(|| (copy.clone(), copy)));
        }
        Some(Self { top: top.into(), shown })
    }
}

fn is_plain(file: &Path) -> bool {
    file.symlink_metadata().is_ok_and(|meta| meta.is_file())
}

/// The files above the project that tell git how to treat it, relative to the top.
fn rule_files(above: &EnclosingRepository) -> impl Iterator<Item = PathBuf> {
    let folders = above.inside.ancestors().skip(1);
    folders.flat_map(|folder| [".gitignore", ".gitattributes"].map(|name| folder.join(name)))
}

fn link(above: &EnclosingRepository, git: &Path) -> io::Result<()> {
    make_private(git)?;
    let common = readable_common(above, git)?;
    let common = common.as_os_str().as_bytes();
    if fs::read(git.join("commondir")).ok().as_deref() != Some(common) {
        fs::write(git.join("commondir"), common)?;
    }
    mirror_file(&above.own.join("HEAD"), &git.join("HEAD"), |_| {})?;
    for name in fs::read_dir(&above.own)?.flatten().map(|entry| entry.file_name()) {
        if name == "logs" || name == "reftable" || name.as_bytes().starts_with(b"sharedindex.") {
            let _ = std::os::unix::fs::symlink(above.own.join(&name), git.join(&name));
        }
    }
    copy_index(above, &git.join("index"))
}

fn copy_index(above: &EnclosingRepository, to: &Path) -> io::Result<()> {
    mirror_file(&above.own.join("index"), to, |index| {
        let hash = if has_long_hashes(&above.common) { 32 } else { 20 };
        let inside = [above.inside.as_os_str().as_bytes(), b"/"].concat();
        // An index that cannot be read is git's to complain of.
        let _ = mark_others_unchanged(index, hash, &inside);
    })
}

/// Keeps `to` as an edited copy of `from`, with its time, by which git judges an index.
fn mirror_file(from: &Path, to: &Path, edit: impl FnOnce(&mut [u8])) -> io::Result<()> {
    if !is_plain(from) {
        let _ = fs::remove_file(to);
        return Ok(());
    }
    let mut source = File::open(from)?;
    let (length, modified) = source.metadata().and_then(|it| Ok((it.len(), it.modified()?)))?;
    if to.metadata().is_ok_and(|it| it.len() == length && it.modified().ok() == Some(modified)) {
        return Ok(());
    }
    let mut bytes = Vec::new();
    source.read_to_end(&mut bytes)?;
    edit(&mut bytes);
    let draft = to.with_added_extension(random_hex::<4>()?);
    let mut copy = File::create_new(&draft)?;
    copy.write_all(&bytes)?;
    copy.set_modified(modified)?;
    fs::rename(draft, to)
}

/// Sets the assume-valid flag of each entry that is not under `inside`, so that git does not miss
/// its file. The layout is that of gitformat-index(5), versions 2 to 4.
fn mark_others_unchanged(index: &mut [u8], hash: usize, inside: &[u8]) -> Option<()> {
    const ASSUME_VALID: u8 = 0x80;
    const EXTENDED: u8 = 0x40;
    let number = |at: usize| Some(u32::from_be_bytes(index.get(at..at + 4)?.try_into().ok()?));
    let (version, count) = (number(4).filter(|it| (2..=4).contains(it))?, number(8)?);
    // Zeroes say that no checksum was made.
    let checksum = index.len().checked_sub(hash)?;
    index.get_mut(checksum..)?.fill(0);
    let (mut start, mut path) = (12, Vec::new());
    for _ in 0..count {
        let flags = start + 40 + hash;
        let mut at = flags + if index.get(flags)? & EXTENDED == 0 { 2 } else { 4 };
        let mut dropped = path.len();
        if version == 4 {
            dropped = usize::from(index.get(at)? & 0x7f);
            while index.get(at)? & 0x80 != 0 {
                at += 1;
                let low = usize::from(index.get(at)? & 0x7f);
                dropped = dropped.checked_add(1)?.checked_mul(128)? | low;
            }
            at += 1;
        }
        let end = at + memchr::memchr(0, index.get(at..)?)?;
        path.truncate(path.len().saturating_sub(dropped));
        path.extend_from_slice(index.get(at..end)?);
        // An entry of a split index may have its name in the shared one.
        if !path.is_empty() && !path.starts_with(inside) {
            *index.get_mut(flags)? |= ASSUME_VALID;
        }
        start = if version == 4 { end + 1 } else { start + (end + 1 - start).next_multiple_of(8) };
    }
    Some(())
}

/// Returns the repository's shared folder. If its configuration holds a credential, this makes a stand-in inside
/// `git`, with a clean configuration and links to all else.
fn readable_common(above: &EnclosingRepository, git: &Path) -> io::Result<PathBuf> {
    let config = above.common.join("config");
    let Some((_, clean)) =
        configs_with_credentials(&above.common).into_iter().find(|it| it.0 == config)
    else {
        return Ok(above.common.clone());
    };
    let common = git.join("common");
    make_private(&common)?;
    fs::write(common.join("config"), clean)?;
    for entry in fs::read_dir(&above.common)?.flatten() {
        // The link is there already if an earlier command needed it.
        let _ = std::os::unix::fs::symlink(entry.path(), common.join(entry.file_name()));
    }
    Ok(common)
}
