//! Copies of a database's folder.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, ErrorKind};
use std::path::Path;

use crate::error::{At, Result};

/// Makes `to` a copy of `from`. A file that `like` has with the same content is linked instead, so neither of the
/// two may be written to afterwards.
pub(super) fn copy(from: &Path, to: &Path, like: Option<&Path>) -> Result<()> {
    remove(to)?;
    fs::create_dir_all(to).at(to)?;
    fs::set_permissions(to, fs::metadata(from).at(from)?.permissions()).at(to)?;
    for entry in fs::read_dir(from).at(from)? {
        let entry = entry.at(from)?;
        let (source, target, kind) =
            (entry.path(), to.join(entry.file_name()), entry.file_type().at(from)?);
        let existing = like.map(|folder| folder.join(entry.file_name()));
        if kind.is_dir() {
            copy(&source, &target, existing.as_deref())?;
        } else if kind.is_file() {
            let existing = existing.filter(|existing| {
                *existing == source || is_same(existing, &source).unwrap_or(false)
            });
            if existing.is_none_or(|existing| fs::hard_link(existing, &target).is_err()) {
                fs::copy(&source, &target).at(&target)?;
            }
        }
    }
    Ok(())
}

/// As [`copy`], so that `to` is never there in part.
pub(super) fn replace(from: &Path, to: &Path) -> Result<()> {
    let (next, old) = (to.with_extension("next"), to.with_extension("old"));
    copy(from, &next, None)?;
    sync(&next)?;
    remove(&old)?;
    if to.exists() {
        fs::rename(to, &old).at(to)?;
    }
    fs::rename(&next, to).at(to)?;
    remove(&old)
}

pub(super) fn remove(folder: &Path) -> Result<()> {
    match fs::remove_dir_all(folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        removed => removed.at(folder),
    }
}

/// One call for the whole file system is far quicker than one for each of a thousand files.
pub(super) fn sync(folder: &Path) -> Result<()> {
    File::open(folder).and_then(|folder| Ok(rustix::fs::syncfs(folder)?)).at(folder)
}

fn is_same(one: &Path, other: &Path) -> std::io::Result<bool> {
    let (one, other) = (File::open(one)?, File::open(other)?);
    if one.metadata()?.len() != other.metadata()?.len() {
        return Ok(false);
    }
    let (mut one, mut other) =
        (BufReader::with_capacity(64 << 10, one), BufReader::with_capacity(64 << 10, other));
    loop {
        let (left, right) = (one.fill_buf()?, other.fill_buf()?);
        let length = left.len().min(right.len());
        if length == 0 || left[..length] != right[..length] {
            return Ok(left.is_empty() && right.is_empty());
        }
        one.consume(length);
        other.consume(length);
    }
}
