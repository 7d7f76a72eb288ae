//! How another crate takes part in a project's landings.

use std::sync::Arc;

use escrow_events::{Changed, Channel, Pending};
use escrow_policy::{Permit, Taint};
use escrow_stage::Stage;
use escrow_store::TurnId;
use futures_util::future::BoxFuture;

use super::OpenProject;
use super::database::Database;

/// An extension's part in landings, in a turn or outside one.
pub trait ProjectExtension: Send + Sync {
    /// Registering another extension of this name replaces this one.
    fn name(&self) -> &'static str;

    /// The effects that follow from a turn's changes, and so wait with them. Every turn with a change asks.
    fn due(&self, _turn: &EndingTurn<'_>) -> Vec<Pending> {
        Vec::new()
    }

    /// Carries out a push or a deployment of a turn that has landed. `None` if it is another extension's; else
    /// what to tell the user. A failure leaves the turn as it landed.
    fn after_landing<'a>(
        &'a self,
        _project: &'a OpenProject,
        _pending: &'a Pending,
        _permit: &'a Permit,
        _channel: &'a Channel,
    ) -> BoxFuture<'a, Option<Result<String, String>>> {
        Box::pin(async { None })
    }

    /// Runs the SQL of turns, if this extension does.
    fn database(&self) -> Option<&dyn Database> {
        None
    }

    /// Changes whose author had read `taint` are about to land. An error keeps them from landing.
    fn will_land(&self, _project: &OpenProject, _taint: &Taint) -> Result<(), String> {
        Ok(())
    }

    /// The project has changed, and any commit is made: by a landing, an undo, a redo or a person's edit.
    fn landed<'a>(
        &'a self,
        _project: &'a OpenProject,
        _landed: &'a LandedChanges,
    ) -> BoxFuture<'a, ()> {
        Box::pin(async {})
    }
}

/// Returns the extensions that are registered now.
pub type ExtensionSource = Arc<dyn Fn() -> Vec<Arc<dyn ProjectExtension>> + Send + Sync>;

/// A turn that is about to land or be held.
pub struct EndingTurn<'a> {
    /// Its project.
    pub project: &'a OpenProject,
    /// The project as it would leave it.
    pub stage: &'a Stage,
    /// The paths that it changes.
    pub changes: &'a [Changed],
    /// What its calls have queued.
    pub pending: &'a [Pending],
}

/// A change that has reached the project.
#[derive(Clone, Debug)]
pub struct LandedChanges {
    /// The turn that it belongs to.
    pub turn: TurnId,
    /// The paths that changed.
    pub changes: Vec<Changed>,
}

/// The extensions of one project.
pub(crate) struct Extensions<'a> {
    pub(super) project: &'a OpenProject,
    pub(crate) all: Vec<Arc<dyn ProjectExtension>>,
}

impl Extensions<'_> {
    pub(crate) fn database(&self) -> Option<&dyn Database> {
        self.all.iter().find_map(|extension| extension.database())
    }

    pub(crate) fn notify_will_land(&self, taint: &Taint) -> escrow_stage::Result<()> {
        self.all.iter().try_for_each(|it| it.will_land(self.project, taint)).map_err(|why| {
            let path = self.project.root().into();
            escrow_stage::Error::Io { path, source: std::io::Error::other(why) }
        })
    }

    pub(crate) async fn notify_landed(&self, turn: TurnId, changes: &[Changed]) {
        let landed = LandedChanges { turn, changes: changes.to_vec() };
        for extension in &self.all {
            extension.landed(self.project, &landed).await;
        }
    }
}
