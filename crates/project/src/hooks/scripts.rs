//! Notices when the stage no longer has a hook's scripts as they were approved.

use std::path::Path;

use escrow_stage::{ChangeSet, RelPath};

use super::ApprovedHook;
use super::state::{HookState, is_agents_folder};
use crate::hook_files::{HOOK_FOLDERS, Script, is_program};
use crate::open_turn::OpenTurn;

/// The paths whose staged version could make a hook act otherwise than it was approved to.
pub(super) struct Altered {
    pub(super) paths: Vec<RelPath>,
}

impl Altered {
    pub(super) fn find(
        open_turn: &OpenTurn,
        hook: &ApprovedHook,
        staged: Option<&ChangeSet>,
        state: &HookState,
    ) -> Self {
        let scripts = hook.files.scripts.iter();
        let scripts: Vec<_> = scripts
            .filter_map(|(name, it)| Some((open_turn.project.path(name).ok()?, it)))
            .collect();
        let differs = |(path, approved): &&(RelPath, &Script)| {
            Script::on(&open_turn.stage, path) != **approved
        };
        let mut paths: Vec<RelPath> =
            scripts.iter().filter(differs).map(|it| it.0.clone()).collect();
        let Some(staged) = staged else { return Self { paths } };

        // A guard has nothing to write, so it can afford to be kept from its rules and its neighbours too.
        let is_gate = hook.hook.event.is_a_gate();
        let in_hook_folder = |path: &Path| HOOK_FOLDERS.iter().any(|it| path.starts_with(it));
        let is_neighbour = |path: &Path| {
            let folders = scripts.iter().filter_map(|(script, _)| script.as_path().parent());
            folders.filter(|it| *it != Path::new("")).any(|folder| path.starts_with(folder))
        };
        for change in staged.changes() {
            for path in std::iter::once(&change.path).chain(&change.from) {
                let (plain, is_code) = (path.as_path(), is_program(path.as_path()));
                let is_own = !is_code && state.holds_own(open_turn, path);
                let for_gate = !is_own && (is_agents_folder(path) || is_neighbour(plain));
                if (is_code && in_hook_folder(plain)) || (is_gate && for_gate) {
                    paths.push(path.clone());
                }
            }
        }
        let caches = staged.caches().iter().map(|cache| &cache.path);
        let is_loaded = |path: &&RelPath| {
            is_gate && is_neighbour(path.as_path()) && path.file_name() != "__pycache__"
        };
        paths.extend(caches.filter(is_loaded).cloned());
        Self { paths }
    }
}
