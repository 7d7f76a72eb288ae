//! The one place where a turn's stage is handed to the project.

use escrow_stage::{AsideReason, ChangeKind, ChangeSet, Digest, Landed, RelPath, Selection};
use escrow_store::{Actor, AuditRecord};

use super::OpenTurn;
use crate::channel::Channel;
use crate::editor::EditorWriter;
use crate::error::Error;
use crate::event::{Changed, SetAside};
use crate::policy::{Permit, Permitted};

const NOTICES: usize = 20;

/// Exactly which changes are to land.
pub(super) struct Landing {
    pub(super) digest: Digest,
    pub(super) selection: Selection,
}

impl OpenTurn {
    pub(super) async fn land(
        &self,
        permitted: Permitted<Landing>,
    ) -> crate::Result<(Vec<Changed>, Permit)> {
        let (landing, permit) = permitted.into_parts();
        self.project.forewarn(&self.session.state().taint.clone())?;
        self.commit_sql(&landing, &permit).await?;
        let landed = match EditorWriter::of(&self.project, &self.channel) {
            Some(writer) => self.deliver(writer, &landing, &permit).await,
            None => self
                .stage
                .land(&landing.digest, &landing.selection, self.trust())
                .map_err(Error::from),
        };
        let follows_sql = self.details().committing.take().is_some();
        let landed = landed.map_err(|error| match error {
            error if follows_sql => Error::Refused(format!(
                "its SQL has committed and will not run again, but its files could not follow: {error}"
            )),
            error => error,
        })?;
        let mut changes = report(&landed, &self.channel);
        let distrusted = landed.set_aside.iter().filter(|it| it.reason == AsideReason::Tainted);
        crate::locked(&self.installs).distrusted = distrusted.map(|it| it.path.clone()).collect();
        if landed.complete {
            self.note_set_aside(&landed.set_aside);
        }
        self.record_media(&changes, &landed.renamed);
        let staged = self.details();
        let sources: std::collections::HashMap<_, _> =
            staged.changes.iter().filter_map(|old| Some((&old.path, old.from.as_ref()?))).collect();
        for change in &mut changes {
            change.from = sources.get(&change.path).map(|from| (*from).clone());
        }
        let record = AuditRecord::new("landing", Actor::Escrow)
            .hashing("changes", landing.digest.to_string());
        self.recorder.audit(AuditRecord {
            approver: Some(permit.approver()),
            detail: describe(&changes),
            ..record
        });
        Ok((changes, permit))
    }

    pub(super) fn note_set_aside(&self, paths: &[escrow_stage::SetAside]) {
        let set_aside = SetAside::list(paths);
        if !set_aside.is_empty() {
            let detail = SetAside::describe(&set_aside);
            self.recorder
                .audit(AuditRecord { detail, ..AuditRecord::new("set_aside", Actor::Escrow) });
        }
        self.details().set_aside = set_aside;
    }

    /// What is due once the whole turn has landed.
    pub(super) async fn finish_landing(&self, changes: &[Changed], permit: &Permit) {
        self.commit_landed();
        self.rebuild_dependencies().await;
        self.project.announce(self.id, changes).await;
        self.run_after_landing(permit).await;
    }
}

/// The paths of a change set: source first, then local files with their deletions first.
pub(crate) fn listed(changes: &ChangeSet) -> Vec<Changed> {
    let list = changes.source().chain(changes.local());
    list.map(|change| Changed {
        path: change.path.to_string(),
        kind: change.kind,
        from: change.from.as_ref().map(ToString::to_string),
        local: change.local,
    })
    .collect()
}

/// One line for each change.
pub(crate) fn describe(changes: &[Changed]) -> String {
    changes
        .iter()
        .map(|change| format!("{} {}", change.kind.as_str(), change.path))
        .collect::<Vec<_>>()
        .join("\n")
}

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
