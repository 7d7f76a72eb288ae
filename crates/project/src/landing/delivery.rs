//! Lands a turn through an editor.

use std::collections::HashSet;

use escrow_events::listed;
use escrow_policy::Permit;
use escrow_stage::{Landed, RelPath};
use escrow_store::{Actor, AuditRecord};

use super::files::Landing;
use crate::editor::{EditorWriter, Stopped, consult_editor};
use crate::error::Result;
use crate::files::FILE_BYTES;
use crate::open_turn::OpenTurn;

pub(super) async fn deliver_to_editor(
    open_turn: &OpenTurn,
    writer: EditorWriter<'_>,
    landing: &Landing,
    permit: &Permit,
) -> Result<Landed> {
    let mut known = known_as_staged(open_turn)?;
    let delivery =
        open_turn.stage.begin_delivery(&landing.digest, &landing.selection, open_turn.trust())?;
    let landed = match writer.deliver(delivery).await {
        Ok(landed) => landed,
        Err(Stopped { sent, error }) => {
            record_part(open_turn, &sent, permit);
            return Err(error);
        }
    };
    // The editor may have formatted what it saved, which is no more the user's edit than a command's would be.
    for path in &landed.merged {
        known.remove(path);
    }
    for (path, _) in landed.changes.iter().filter(|(path, _)| known.contains(path)) {
        consult_editor(open_turn, path).await;
        if let Ok(now) = open_turn.stage.peek(path, FILE_BYTES) {
            open_turn.seen.saw(path, &now);
        }
    }
    open_turn.session.update(|_| ());
    Ok(landed)
}

/// The changed files that the model knows exactly as they are staged.
fn known_as_staged(open_turn: &OpenTurn) -> Result<HashSet<RelPath>> {
    let is_known = |path: &RelPath| {
        let was_seen = open_turn.session.state().seen.contains_key(&path.to_string());
        was_seen
            && open_turn
                .stage
                .peek(path, FILE_BYTES)
                .is_ok_and(|it| !open_turn.seen.is_stale(path, &it))
    };
    let changes = open_turn.stage.changes()?;
    Ok(changes.source().map(|change| change.path.clone()).filter(is_known).collect())
}

/// These files have reached the project, and the others still wait.
fn record_part(open_turn: &OpenTurn, sent: &[RelPath], permit: &Permit) {
    if let Ok(rest) = open_turn.changes() {
        open_turn.details().changes = listed(&rest);
    }
    if !sent.is_empty() {
        let lines: Vec<String> = sent.iter().map(|path| format!("delivered {path}")).collect();
        open_turn.recorder.audit(AuditRecord {
            approver: Some(permit.approver()),
            detail: lines.join("\n"),
            ..AuditRecord::new("landing", Actor::Escrow)
        });
    }
}
