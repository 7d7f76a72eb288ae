//! The one place where a turn's stage is handed to the project.

use escrow_events::{Changed, GitWork, SetAside, describe};
use escrow_policy::Permit;
use escrow_stage::{AsideReason, ChangeSet, Digest, RelPath, Selection};
use escrow_store::{Actor, AuditRecord};

use super::commit::commit_landed;
use super::delivery::deliver_to_editor;
use super::effects::run_after_landing;
use super::sql::commit_sql;
use crate::editor::EditorWriter;
use crate::error::{Error, Result};
use crate::install::rebuild_dependencies;
use crate::open_turn::OpenTurn;
use crate::report::report;

/// Exactly which changes are to land.
pub(super) struct Landing {
    pub(super) digest: Digest,
    pub(super) selection: Selection,
}

/// Commits the SQL and lands the files. Only policy can build the `permit`.
pub(super) async fn land(
    open_turn: &OpenTurn,
    landing: Landing,
    permit: &Permit,
) -> Result<Vec<Changed>> {
    open_turn.project.extensions().notify_will_land(&open_turn.session.state().taint.clone())?;
    commit_sql(open_turn, &landing, permit).await?;
    let landed = match EditorWriter::of(&open_turn.project, &open_turn.channel) {
        Some(writer) => deliver_to_editor(open_turn, writer, &landing, permit).await,
        None => open_turn
            .stage
            .land(&landing.digest, &landing.selection, open_turn.trust())
            .map_err(Error::from),
    };
    let follows_sql = open_turn.details().committing.take().is_some();
    let landed = landed.map_err(|error| match error {
        error if follows_sql => Error::Refused(format!(
            "its SQL has committed and will not run again, but its files could not follow: {error}"
        )),
        error => error,
    })?;
    let mut changes = report(&landed, &open_turn.channel);
    let git = GitWork::of(&landed.git);
    if !landed.git.is_empty() {
        let mut details = open_turn.details();
        details.commit = git.commits.last().map(|commit| commit.id.clone());
        details.git = git.clone();
    }
    for commit in &git.commits {
        let record = AuditRecord::new("commit", Actor::Escrow).hashing("subject", &commit.subject);
        open_turn.recorder.audit(AuditRecord { detail: commit.id.clone(), ..record });
    }
    let distrusted = landed.set_aside.iter().filter(|it| it.reason == AsideReason::Tainted);
    open_turn.installs.lock().distrusted = distrusted.map(|it| it.path.clone()).collect();
    if landed.complete {
        note_set_aside(open_turn, &landed.set_aside);
    }
    record_media(open_turn, &changes, &landed.renamed);
    let staged = open_turn.details();
    let sources: std::collections::HashMap<_, _> =
        staged.changes.iter().filter_map(|old| Some((&old.path, old.from.as_ref()?))).collect();
    for change in &mut changes {
        change.from = sources.get(&change.path).map(|from| (*from).clone());
    }
    let record =
        AuditRecord::new("landing", Actor::Escrow).hashing("changes", landing.digest.to_string());
    open_turn.recorder.audit(AuditRecord {
        approver: Some(permit.approver()),
        detail: permit
            .describe_approvers()
            .into_iter()
            .chain([describe(&changes)])
            .chain(git.lines())
            .collect::<Vec<_>>()
            .join("\n"),
        ..record
    });
    Ok(changes)
}

/// Notes what the turn does to git, and tells the user of what it did there that never lands.
pub(super) fn note_git(open_turn: &OpenTurn, changes: &ChangeSet) {
    const NAMED: usize = 10;
    open_turn.details().git = GitWork::of(changes.git());
    let left_out = &changes.git().left_out;
    if !left_out.is_empty() {
        let more = if left_out.len() > NAMED { ", and more" } else { "" };
        let names = left_out[..left_out.len().min(NAMED)].join(", ");
        open_turn.channel.warn(format!(
            "The turn's changes to these parts of git do not land: {}{more}.",
            escrow_text::visible_line(&names)
        ));
    }
}

pub(super) fn note_set_aside(open_turn: &OpenTurn, paths: &[escrow_stage::SetAside]) {
    let set_aside = SetAside::list(paths);
    if !set_aside.is_empty() {
        let detail = SetAside::describe(&set_aside);
        open_turn
            .recorder
            .audit(AuditRecord { detail, ..AuditRecord::new("set_aside", Actor::Escrow) });
    }
    open_turn.details().set_aside = set_aside;
}

/// What is due once the whole turn has landed.
pub(super) async fn finish_landing(open_turn: &OpenTurn, changes: &[Changed], permit: &Permit) {
    commit_landed(open_turn);
    rebuild_dependencies(open_turn).await;
    open_turn.project.extensions().notify_landed(open_turn.id, changes).await;
    run_after_landing(open_turn, permit).await;
}

/// Records the media among `changes`, which have just landed.
pub(crate) fn record_media(
    open_turn: &OpenTurn,
    changes: &[Changed],
    renamed: &[(RelPath, RelPath)],
) {
    let mut staged = open_turn.details().media.clone();
    if staged.is_empty() {
        return;
    }
    for (from, to) in renamed {
        let (from, to) = (from.to_string(), to.to_string());
        let news = format!("The name {from} was taken, so that generated file is {to}.");
        open_turn.session.update(|state| state.news.push(news));
        staged.iter_mut().filter(|it| it.media.path == from).for_each(|it| {
            it.media.path.clone_from(&to);
        });
    }
    open_turn.project.media().record(open_turn.id, &mut staged, changes, &open_turn.channel);
    open_turn.amend(|details| details.media = staged);
}
