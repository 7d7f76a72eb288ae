//! Empties the private homes, package caches and mirrors of a project.

use std::path::Path;
use std::time::Duration;

use escrow_sandbox::IdleState;
use escrow_store::Store;

use crate::error::Result;

/// The private homes and package caches of a project's commands, which fill again with use.
const CACHES: [&str; 4] = ["sandbox", "sandbox-apart", "sandbox-hooks", "sandbox-hooks-mirror"];

/// Empties the caches that no sandbox is using, and gives the bytes freed.
pub fn drop_caches(data: &Path) -> Result<u64> {
    let mut freed = 0;
    for state in CACHES.iter().filter_map(|cache| IdleState::claim(&data.join(cache))) {
        for folder in state.folders() {
            freed += escrow_stage::remove_data(&folder)?;
        }
    }
    Ok(freed)
}

/// Empties the caches and the idle mirrors, however lately they were used, and returns the bytes freed.
pub fn drop_all_caches(root: &Path, data: &Path) -> Result<u64> {
    let project = escrow_stage::Project::open(root, data);
    Ok(drop_caches(data)?
        + project.map_or(Ok(0), |project| project.drop_mirrors(Duration::ZERO))?)
}

/// On a full disk, empties a project's caches, which no `discard` would. Says what it did.
pub(crate) fn make_room(store: &Store, root: &Path, data: &Path) -> Option<String> {
    let freed = store.is_short_of_space().then(|| drop_all_caches(root, data).ok())??;
    (freed >= 1 << 20).then(|| {
            format!(
                "The disk with Escrow's data was full, so the private home, package caches and mirrors of this project's commands ({} MiB) were emptied.",
                freed >> 20
            )
        })
}
