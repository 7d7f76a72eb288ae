//! The private folder that each local server has in a project's data.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use escrow_store::ContentHash;

use super::McpServer;

fn all(data: &Path) -> PathBuf {
    data.join("mcp")
}

/// The folder of a server that is about to start, which counts as used from now.
pub(crate) fn visit(data: &Path, name: &str, settings: &McpServer) -> PathBuf {
    // Named by its command too, so that no other server finds what this one left in its home.
    let hash = ContentHash::of(settings.target()).to_string();
    let home = all(data).join(format!("{name}-{}", escrow_text::truncate(&hash, 8)));
    drop(File::open(&home).and_then(|folder| folder.set_modified(SystemTime::now())));
    home
}

/// Removes the folders of servers that are no longer set up, and returns the bytes freed.
/// A folder that was used within `age` stays, because it may belong to an editor's server.
pub fn remove_abandoned_homes(
    data: &Path,
    age: Duration,
    is_set_up: impl Fn(&str) -> bool,
) -> escrow_stage::Result<u64> {
    let Ok(homes) = fs::read_dir(all(data)) else { return Ok(0) };
    let mut freed = 0;
    for home in homes.flatten() {
        let folder = home.file_name();
        let owner = folder.to_str().and_then(|it| it.rsplit_once('-')).map(|(name, _)| name);
        let used = home.metadata().and_then(|it| it.modified());
        if used.is_ok_and(|used| used.elapsed().unwrap_or_default() >= age)
            && !owner.is_some_and(&is_set_up)
        {
            freed += escrow_stage::remove_data(&home.path())?;
        }
    }
    Ok(freed)
}
