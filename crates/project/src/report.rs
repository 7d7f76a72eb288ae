//! Tells the user what a landing, an undo or a redo did.

use escrow_events::{Changed, Channel};
use escrow_stage::{ChangeKind, Landed, RelPath};

const NOTICES: usize = 20;

/// Tells the user whatever did not go plainly, and lists what changed.
pub(crate) fn report(landed: &Landed, channel: &Channel) -> Vec<Changed> {
    for path in &landed.merged {
        channel.warn(format!("{path} was merged with your own edits."));
    }
    for notice in landed.notices.iter().take(NOTICES) {
        channel.warn(notice.to_string());
    }
    if landed.notices.len() > NOTICES {
        channel.warn(format!("There are {} more such files.", landed.notices.len() - NOTICES));
    }
    for kept in &landed.kept {
        channel.warn(kept.to_string());
    }
    let describe = |(path, kind): &(RelPath, ChangeKind)| Changed {
        path: path.to_string(),
        kind: *kind,
        from: None,
        local: landed.local.contains(path),
    };
    let mut changes: Vec<_> = landed.changes.iter().map(describe).collect();
    changes.sort_by_key(|it| (it.local, it.local && it.kind != ChangeKind::Deleted));
    changes
}
