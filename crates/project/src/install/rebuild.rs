//! Installs a dependency folder afresh when taint kept the turn's own copy from landing.

use escrow_packages::{Manager, PackageRoot, is_lock_file};
use escrow_policy::{Confirmation, Effect};
use escrow_stage::{Selection, Trust};
use escrow_store::{Actor, AuditRecord};

use super::screening::Decider;
use super::staged::StageHost;
use crate::failure::Failure;
use crate::open_turn::OpenTurn;
use crate::summary::some_of;

/// Runs once all of the turn has landed, so the stage is empty and holds nothing of the model's.
pub(crate) async fn rebuild_dependencies(open_turn: &OpenTurn) {
    let distrusted = std::mem::take(&mut open_turn.installs.lock().distrusted);
    if distrusted.is_empty() || !open_turn.details().installs_approved {
        return;
    }
    let (project, stage) = (&open_turn.project, &open_turn.stage);
    let landed = project.files().landed_changes(&open_turn.id.to_string());
    let is_relocked =
        landed.is_ok_and(|it| it.changes().iter().any(|change| is_lock_file(&change.path)));
    let mut done = Vec::new();
    // A bundler's cache inside the folder is no reason to install again.
    for folder in distrusted.iter().filter(|it| is_relocked || !project.root().join(it).exists()) {
        let root = PackageRoot::of_dependencies(stage, folder, project.profile().env());
        let Some(root) = root.filter(|root| !done.contains(root)) else { continue };
        let manager = root.manager.name();
        open_turn.channel.warn(match rebuild(open_turn, &root).await {
            Ok(()) => format!("{folder} was installed afresh with {manager}."),
            Err(failure) => {
                drop(stage.discard());
                format!("{folder} could not be installed afresh; install with {manager} yourself.\n{failure}")
            }
        });
        done.push(root);
    }
}

async fn rebuild(open_turn: &OpenTurn, root: &PackageRoot) -> Result<(), Failure> {
    let (stage, packages) = (&open_turn.stage, vec!["what the project has locked".into()]);
    let effect = Effect::Install { manager: root.manager.name().into(), packages };
    let basis = Confirmation::Earlier("the turn's install was approved".into());
    let permit = open_turn.authority.confirm("landing", vec![effect], basis)?;
    let host = StageHost { open_turn, decider: Decider::Applier, id: "rebuild" };
    host.installer(&permit).reinstall(stage, root).await?;

    // Nobody has reviewed anything else that the install wrote, so only caches land.
    let changes = stage.changes()?;
    if let Some(change) = changes.changes().first() {
        let path = change.path.to_string();
        return Err(Failure(format!(
            "The install also changes {}.",
            escrow_text::visible_line(&path)
        )));
    }
    let landed = stage.land(&changes.digest(), &Selection::All, Trust::Full)?;
    open_turn.recorder.audit(AuditRecord {
        detail: some_of(&landed.caches),
        approver: Some(permit.approver()),
        ..AuditRecord::new("rebuild", Actor::Escrow)
    });
    // The turn's own copy could now only replace a sound install. With pip it stays set aside,
    // since it may hold packages that no requirement names.
    if root.manager != Manager::Pip {
        open_turn
            .project
            .files()
            .discard_set_aside_at(&open_turn.id.to_string(), &landed.caches)?;
        let is_replaced = |path: &str| landed.caches.iter().any(|it| it.to_string() == path);
        open_turn.details().set_aside.retain(|aside| !is_replaced(&aside.path));
    }
    let left = landed.set_aside.first();
    left.map_or(Ok(()), |it| Err(Failure(format!("{} was set aside: {}.", it.path, it.reason))))
}
