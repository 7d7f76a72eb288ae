//! Makes an index describe a mirror's copies, so that git need not hash them to know what they hold.

use std::ffi::OsStr;
use std::fs::Metadata;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use escrow_stage::{MirrorGuard, Project, RelPath};
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, SHA256, digest};
use rustix::fs::{Stat, lstat};

use crate::command::Git;
use crate::error::{At, Result};
use crate::index_file::{self, Entry, STAT_BYTES};
use crate::layout::name_for;
use crate::plain;
use crate::state::{hash_bytes, whole_index};
use crate::work_tree::WorkTree;

/// An entry's ten numbers: two times of two each, then device, inode, mode, user, group and size.
type Recorded = [[u8; 4]; 10];
const MODE: usize = 6;
const DEVICE: usize = 4;
/// The time of the last write, and the size, which a copy shares with its source.
const SHARED: [usize; 3] = [2, 3, 9];

/// A file with the index that `real` describes, in which each entry that vouches for a file vouches
/// for its copy. It is kept with the mirror, and made again only once the index has changed.
pub(crate) fn translated(
    project: &Project,
    mirror: &MirrorGuard,
    tree: &WorkTree,
    git: &Git,
    real: &Metadata,
) -> Result<PathBuf> {
    let cache = mirror.index_cache(&name_for(&tree.place));
    let (note, source) = (
        cache.with_extension("source"),
        format!("{} {} {}.{}", real.ino(), real.len(), real.ctime(), real.ctime_nsec()),
    );
    if plain::read_file(&note)?.as_deref() != Some(source.as_bytes()) {
        plain::remove(&note)?;
        let earlier = plain::read_file(&cache)?.unwrap_or_default();
        let index =
            translate(project, mirror, tree, whole_index(tree, git)?, &earlier, hash_bytes(git))?;
        plain::write_as_of(&cache, &index, real)?;
        std::fs::write(&note, source).at(&note)?;
    }
    Ok(cache)
}

fn translate(
    project: &Project,
    mirror: &MirrorGuard,
    tree: &WorkTree,
    source: Vec<u8>,
    earlier: &[u8],
    hash: usize,
) -> Result<Vec<u8>> {
    let known = index_file::parse(earlier, hash).unwrap_or_default();
    let (mut known, copies) = (known.iter().peekable(), mirror.path_of(&tree.place));
    let mut index = source.clone();
    for entry in index_file::parse(&source, hash)? {
        let Some(real) = recorded(&source, &entry) else { continue };
        while known.next_if(|it| it.path < entry.path).is_some() {}
        // What was true of a copy stays true, for as long as the copy looks the same.
        let remembered = known.peek().filter(|it| it.path == entry.path && it.id == entry.id);
        let remembered = remembered.and_then(|it| recorded(earlier, it));
        let mut copy = remembered
            .filter(|it| it[0] != [0; 4] && SHARED.iter().all(|&at| it[at] == real[at]))
            .or_else(|| {
                let file = Path::new(OsStr::from_bytes(&entry.path));
                let path = project.path_in(&tree.place, &RelPath::new(file).ok()?).ok()?;
                let (source, copy) =
                    (lstat(tree.top.join(file)).ok()?, lstat(copies.join(file)).ok()?);
                let is_fresh = numbers(&source)
                    .iter()
                    .zip(real)
                    .enumerate()
                    .all(|(at, (now, then))| *now == then || at == MODE || at == DEVICE);
                (is_fresh && mirror.is_copy(&path, &source, &copy)).then(|| numbers(&copy))
            })
            .unwrap_or_default();
        copy[MODE] = real[MODE];
        if let Some(place) = index.get_mut(entry.offset..entry.offset + STAT_BYTES) {
            place.copy_from_slice(copy.as_flattened());
        }
    }
    index.truncate(index.len().saturating_sub(hash));

    let algorithm = if hash == 32 { &SHA256 } else { &SHA1_FOR_LEGACY_USE_ONLY };
    index.extend(digest(algorithm, &index).as_ref().to_owned());
    Ok(index)
}

fn recorded(index: &[u8], entry: &Entry<'_>) -> Option<Recorded> {
    index.get(entry.offset..)?.as_chunks().0.first_chunk().copied()
}

#[allow(clippy::unnecessary_cast, reason = "the field types differ between platforms")]
fn numbers(it: &Stat) -> Recorded {
    let times =
        [it.st_ctime as u32, it.st_ctime_nsec as u32, it.st_mtime as u32, it.st_mtime_nsec as u32];
    let rest = [it.st_dev as u32, it.st_ino as u32, 0, it.st_uid, it.st_gid, it.st_size as u32];
    std::array::from_fn(|at| {
        if at < times.len() { times[at] } else { rest[at - times.len()] }.to_be_bytes()
    })
}
