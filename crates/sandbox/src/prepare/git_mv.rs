//! Makes `git mv` work under the overlay, which can rename neither a folder that was there before
//! the turn, nor anything from one of its mounts to another.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::active_backend::ActiveBackend;
use crate::plan::{Mount, MountSource};
use crate::{Backend, Command, Error};

const FOLDER: &str = "/.escrow/bin";

/// Puts a wrapper before git on the `PATH`, and gives the mount for it. Build tools record where they
/// found git, so only a command that speaks of both gets it.
pub(super) fn wrap(
    active: &ActiveBackend,
    command: &Command,
    env: &mut BTreeMap<String, String>,
) -> Result<Option<Mount>, Error> {
    let has = |wanted| {
        command
            .argv
            .iter()
            .flat_map(|it| it.split(|c: char| !c.is_alphanumeric()))
            .any(|it| it == wanted)
    };
    if active.backend != Backend::Overlay || command.git.is_empty() || !has("git") || !has("mv") {
        return Ok(None);
    }
    let folder = active.scratch.path().join("bin");
    if !folder.join("git").exists() {
        fs::create_dir_all(&folder)?;
        fs::write(folder.join("git"), include_str!("git-mv.bash"))?;
        fs::set_permissions(folder.join("git"), fs::Permissions::from_mode(0o755))?;
    }
    env.entry("PATH".into()).or_default().insert_str(0, &format!("{FOLDER}:"));
    Ok(Some(Mount { at: FOLDER.into(), source: MountSource::Shown(folder) }))
}
