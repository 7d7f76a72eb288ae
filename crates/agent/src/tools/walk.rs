//! Walks the staged files for `list_files` and `grep`, leaving out what git ignores.

use escrow_project::{Failure, glob};
use escrow_stage::{Kind, RelPath, WalkEntry};

use crate::turn::{Output, ToolRun};

/// Runs `look` over the files under `path` that `pattern` picks, on a thread where it cannot delay an interrupt.
pub(super) async fn over_files(
    call: &ToolRun<'_>,
    path: Option<&str>,
    pattern: Option<&str>,
    look: impl FnOnce(&RelPath, &mut dyn Iterator<Item = WalkEntry>) -> String + Send + 'static,
) -> Result<Output, Failure> {
    let open_turn = &call.turn.open_turn;
    let base = open_turn.project.path(path.unwrap_or_default())?;
    let matcher = pattern.filter(|pattern| !pattern.is_empty()).map(glob).transpose()?;
    let (stage, stop) = (open_turn.stage.clone(), open_turn.channel.stop().clone());
    let search = tokio::task::spawn_blocking(move || {
        let picked = |entry: &WalkEntry| {
            let path = entry.path.as_path();
            let below = path.strip_prefix(base.as_path()).unwrap_or(path);
            entry.kind != Kind::Folder
                && matcher.as_ref().is_none_or(|glob| glob.is_match(path) || glob.is_match(below))
        };
        let text = look(
            &base,
            &mut stage.walk(&base)?.take_while(|_| !stop.is_cancelled()).filter(picked),
        );
        if stop.is_cancelled() {
            Err(Failure("Interrupted.".into()))
        } else {
            Ok(Output::text(text))
        }
    });
    search.await?
}
