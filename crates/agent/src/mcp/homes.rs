//! The private folder that each local server has in a project's data.

use std::fs::{self, File};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use escrow_store::ContentHash;

use super::McpServer;
use crate::error::Result;
use crate::project::OpenProject;

fn all(project: &OpenProject) -> PathBuf {
    project.data().join("mcp")
}

/// The folder of a server that is about to start, which counts as used from now.
pub(super) fn visit(project: &OpenProject, name: &str, settings: &McpServer) -> PathBuf {
    // Named by its command too, so that no other server finds what this one left in its home.
    let hash = ContentHash::of(settings.target()).to_string();
    let home = all(project).join(format!("{name}-{}", escrow_text::truncate(&hash, 8)));
    drop(File::open(&home).and_then(|folder| folder.set_modified(SystemTime::now())));
    home
}

impl OpenProject {
    /// Removes the folders of servers that are no longer set up and have not started for `age`, which spares an
    /// editor's. Gives the bytes freed.
    pub(crate) fn drop_abandoned_mcp_homes(&self, age: Duration) -> Result<u64> {
        let Ok(homes) = fs::read_dir(all(self)) else { return Ok(0) };
        let servers = self.described_servers(false, Vec::new())?;
        let mut freed = 0;
        for home in homes.flatten() {
            let folder = home.file_name();
            let owner = folder.to_str().and_then(|it| it.rsplit_once('-')).map(|(name, _)| name);
            let used = home.metadata().and_then(|it| it.modified());
            if used.is_ok_and(|used| used.elapsed().unwrap_or_default() >= age)
                && !servers.iter().any(|(server, _)| owner == Some(&server.name))
            {
                freed += escrow_stage::remove_data(&home.path())?;
            }
        }
        Ok(freed)
    }
}
