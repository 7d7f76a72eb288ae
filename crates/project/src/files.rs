//! Small reads and writes of Escrow's own files, and the limits on reading a project's.

use std::fs::{self, File};
use std::io::{Read, Result, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

/// The most bytes of one result, for a model with a large window.
pub const RESULT_BYTES: usize = 48 * 1024;

/// The largest file that a tool reads.
pub const FILE_BYTES: u64 = 64 << 20;

/// The first `limit` bytes of a file.
pub fn read_at_most(path: &Path, limit: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(limit as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Replaces one of Escrow's own files, whole or not at all. A symlink to it stays one.
pub fn replace_file(path: &Path, content: &[u8]) -> Result<()> {
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    let draft = path.with_extension(format!("{}.new", std::process::id()));
    let written =
        File::options().write(true).create(true).truncate(true).mode(0o600).open(&draft).and_then(
            |mut file| {
                file.write_all(content)?;
                file.sync_all()?;
                fs::rename(&draft, &path)
            },
        );
    written.inspect_err(|_| drop(fs::remove_file(&draft)))
}
