//! The variables that production gets.

use std::collections::BTreeMap;

use escrow_agent::Workspace;
use escrow_stage::RelPath;

use crate::error::{Error, Result};
use crate::publish::leaks::is_local_url;

/// Those that a production build reads. A later one outranks an earlier one.
const ENV_FILES: &[&str] = &[".env", ".env.local", ".env.production", ".env.production.local"];
/// Vercel sets these itself.
const RESERVED: &[&str] = &["PORT", "NODE_ENV", "TZ", "VERCEL"];

/// A value, and where it is from.
pub(super) struct Variable {
    pub(super) value: String,
    pub(super) source: String,
}

impl Variable {
    pub(super) fn is_for_production(&self) -> bool {
        self.source.starts_with(".env.production")
    }
}

/// Those of the env files. `notes` learns of each one that makes sense only on this machine.
pub(super) fn in_env_files(
    workspace: &Workspace,
    notes: &mut Vec<String>,
) -> Result<BTreeMap<String, Variable>> {
    let mut all = BTreeMap::new();
    let is_file =
        |name: &&&str| workspace.root().join(name).symlink_metadata().is_ok_and(|it| it.is_file());
    workspace.look(|view| {
        ENV_FILES.iter().filter(is_file).try_for_each(|file| {
            for (name, value) in escrow_text::env::variables(&view.reveal(&RelPath::new(file)?)?) {
                all.insert(name, Variable { value, source: (*file).into() });
            }
            Ok::<(), Error>(())
        })
    })??;
    all.retain(|name, Variable { value, .. }| {
        let is_local = is_local_url(value);
        if is_local {
            notes.push(format!("{name} is left out, because it names this machine."));
        }
        !is_local
            && !value.is_empty()
            && !RESERVED.contains(&name.as_str())
            && !name.starts_with("VERCEL_")
    });
    Ok(all)
}
