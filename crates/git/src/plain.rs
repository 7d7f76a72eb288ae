//! Reads the files of a git folder that nobody vouches for: through no symlink, and only regular
//! files of a bounded size.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;

use crate::error::{At, Result};

/// The index of a million files is about a tenth of this.
const MAX_BYTES: u64 = 1 << 30;
const MAX_DEPTH: usize = 64;

/// Opens the file at `path`, whose folder the caller has reached through no symlink.
pub(crate) fn open(path: &Path) -> Result<Option<(File, fs::Metadata)>> {
    let flags = (OFlags::NOFOLLOW | OFlags::NONBLOCK).bits().cast_signed();
    let file = match File::options().read(true).custom_flags(flags).open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound || path.is_symlink() => {
            return Ok(None);
        }
        opened => opened.at(path)?,
    };
    let metadata = file.metadata().at(path)?;
    Ok(metadata.is_file().then_some((file, metadata)))
}

pub(crate) fn read_file(path: &Path) -> Result<Option<Vec<u8>>> {
    let Some((file, metadata)) = open(path)? else { return Ok(None) };
    if metadata.len() > MAX_BYTES {
        return Err(io::Error::other("it is larger than 1 GiB")).at(path);
    }
    let mut bytes = Vec::with_capacity(metadata.len() as usize);
    file.take(metadata.len()).read_to_end(&mut bytes).at(path)?;
    Ok(Some(bytes))
}

/// `folder/name`, unless a folder on the way is missing or a symlink.
pub(crate) fn inside(folder: &Path, name: &str) -> Option<PathBuf> {
    let mut way = Path::new(name).ancestors().skip(1).filter(|it| *it != Path::new(""));
    way.all(|it| is_folder(&folder.join(it))).then(|| folder.join(name))
}

pub(crate) fn is_folder(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|it| it.is_dir())
}

pub(crate) fn read(folder: &Path, name: &str) -> Result<Option<Vec<u8>>> {
    inside(folder, name).map_or(Ok(None), |path| read_file(&path))
}

pub(crate) fn read_text(folder: &Path, name: &str) -> Result<Option<String>> {
    Ok(read(folder, name)?.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()))
}

/// The files and symlinks below `folder/name`, each by its path from `folder`. Names that are not
/// UTF-8 are left out.
pub(crate) fn files_below(folder: &Path, name: &str) -> Result<Vec<String>> {
    let start = inside(folder, name).filter(|it| is_folder(it)).map(|_| (name.to_owned(), 0));
    let (mut pending, mut found) = (Vec::from_iter(start), Vec::new());
    while let Some((below, depth)) = pending.pop() {
        let path = folder.join(&below);
        // The user's git removes a folder of references as it packs them.
        let entries = match fs::read_dir(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
            entries => entries.at(&path)?,
        };
        for entry in entries {
            let entry = entry.at(&path)?;
            let Ok(name) = entry.file_name().into_string() else { continue };
            match entry.file_type().at(&path)?.is_dir() {
                true if depth < MAX_DEPTH => pending.push((format!("{below}/{name}"), depth + 1)),
                true => {}
                false => found.push(format!("{below}/{name}")),
            }
        }
    }
    Ok(found)
}

/// The text of each of these small files in `folder`, which [`files_below`] gave. A repository can
/// have thousands of loose references, so this makes as few calls as it can, on two threads.
pub(crate) fn small_texts(folder: &Path, names: Vec<String>) -> Result<Vec<(String, String)>> {
    const ALONE: usize = 256;
    let read_all = |names: &[String]| {
        let (mut found, mut bytes) = (Vec::with_capacity(names.len()), [0; 4096]);
        for names in names.chunk_by(|a, b| Path::new(a).parent() == Path::new(b).parent()) {
            let parent = folder.join(Path::new(&names[0]).parent().unwrap_or(Path::new("")));
            let Ok(parent) = File::open(parent) else { continue };
            for name in names {
                let flags = OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
                let file = rustix::fs::openat(
                    &parent,
                    name.rsplit('/').next().unwrap_or(name),
                    flags,
                    Mode::empty(),
                );
                let length = match file.and_then(|file| rustix::io::read(file, &mut bytes[..])) {
                    Err(Errno::NOENT | Errno::LOOP | Errno::NXIO | Errno::ISDIR) => continue,
                    length => length.map_err(io::Error::from).at(folder.join(name))?,
                };
                found.push((
                    name.clone(),
                    String::from_utf8_lossy(bytes[..length].trim_ascii()).into_owned(),
                ));
            }
        }
        Ok(found)
    };
    if names.len() < ALONE {
        return read_all(&names);
    }
    let (first, second) = names.split_at(names.len() / 2);
    let (first, second) = at_once(|| read_all(first), || read_all(second));
    Ok(first?.into_iter().chain(second?).collect())
}

/// Runs two jobs side by side.
pub(crate) fn at_once<A: Send, B>(
    first: impl FnOnce() -> A + Send,
    second: impl FnOnce() -> B,
) -> (A, B) {
    std::thread::scope(|scope| {
        let (first, second) = (scope.spawn(first), second());
        (first.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), second)
    })
}

/// Writes a file in a folder of Escrow's own, with the folders above it.
pub(crate) fn write(folder: &Path, name: &str, bytes: impl AsRef<[u8]>) -> Result<()> {
    let path = folder.join(name);
    if name.contains('/') {
        fs::create_dir_all(path.parent().unwrap_or(folder)).at(&path)?;
    }
    fs::write(&path, bytes).at(&path)
}

/// Replaces the file at `path` in one step, and gives it the time of the file that `source` describes.
pub(crate) fn write_as_of(path: &Path, bytes: &[u8], source: &fs::Metadata) -> Result<()> {
    let write = || {
        let folder = path.parent().unwrap_or(path);
        fs::create_dir_all(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(bytes)?;
        file.as_file().set_modified(source.modified()?)?;
        file.persist(path).map(drop).map_err(io::Error::from)
    };
    write().at(path)
}

/// Copies a file, if there is one, with its mode and its time.
pub(crate) fn copy(from: Option<PathBuf>, to: &Path) -> Result<()> {
    let Some((mut source, metadata)) = from.map(|it| open(&it)).transpose()?.flatten() else {
        return Ok(());
    };
    let mut copy = || {
        fs::create_dir_all(to.parent().unwrap_or(to))?;
        let mut target = File::create(to)?;
        io::copy(&mut source, &mut target)?;
        target.set_permissions(metadata.permissions())?;
        target.set_modified(metadata.modified()?)
    };
    copy().at(to)
}

/// Removes a file or a tree of Escrow's own, if it is there.
pub(crate) fn remove(path: &Path) -> Result<()> {
    Ok(escrow_stage::remove_data(path).map(drop)?)
}
