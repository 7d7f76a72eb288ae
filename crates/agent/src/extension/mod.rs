//! How another crate adds tools, instructions and checks to turns, under the same policy as the built-in ones.
//!
//! An [`Extension`] is registered on the [`Engine`](crate::Engine). As each turn begins, it may send a [`TurnExtension`]
//! into it. A guest's tools declare their effects and run only with a permit for them.

mod database;
mod project;
mod tools;
mod turn;

use std::sync::Arc;

use escrow_stage::Stage;
use escrow_store::TurnId;
pub use futures_util::future::BoxFuture;
use serde_json::Value;

pub use self::database::{Commit, Database, Reversal, Uncommitted};
pub(crate) use self::tools::{TOOL_NAMES, offered, parse};
pub use self::turn::{Finished, ToolRun, TurnHandle};
use crate::channel::Channel;
use crate::event::{Changed, ToolKind};
use crate::outcome::Pending;
pub use crate::policy::Permit;
use crate::policy::{Effect, Taint};
use crate::project::OpenProject;
pub use crate::tools::{Failure, Output, Reach};

/// Something that takes part in the turns of some projects. It must not own an `Engine`, which owns it.
pub trait Extension: Send + Sync {
    /// Registering another extension of this name replaces this one.
    fn name(&self) -> &'static str;

    /// Its part in a turn that is beginning. Every turn asks, so saying no must cost next to nothing.
    fn join(&self, turn: TurnHandle<'_>) -> Option<Arc<dyn TurnExtension>>;

    /// The effects that follow from a turn's changes, and so wait with them. Every turn with a change asks.
    fn due(&self, _turn: &Settling<'_>) -> Vec<Pending> {
        Vec::new()
    }

    /// Carries out a push or a deployment of a turn that has landed. `None` if it is another extension's; else
    /// what to tell the user. A failure leaves the turn as it landed.
    fn after_landing<'a>(
        &'a self,
        _workspace: &'a OpenProject,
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
    fn will_land(&self, _workspace: &OpenProject, _taint: &Taint) -> Result<(), String> {
        Ok(())
    }

    /// The project has changed, and any commit is made: by a landing, an undo, a redo or a person's edit.
    fn landed<'a>(&'a self, _workspace: &'a OpenProject, _landed: &'a Landed) -> BoxFuture<'a, ()> {
        Box::pin(async {})
    }
}

/// An extension's part in one turn. It is dropped when the turn is over.
pub trait TurnExtension: Send + Sync {
    /// Text for the system prompt. It must not change within the turn.
    fn instructions(&self, _turn: TurnHandle<'_>) -> String {
        String::new()
    }

    /// Text for the system prompt of a model that writes action tags, and so cannot look anything up.
    fn briefing<'a>(&'a self, _turn: TurnHandle<'a>) -> BoxFuture<'a, Option<String>> {
        Box::pin(async { None })
    }

    /// Its tools. A name must be listed in `TOOL_NAMES` for the configuration to have a rule about it.
    fn tools(&self) -> Vec<ToolInfo>;

    /// Understands a call to one of its tools, which may come from an action tag.
    fn parse(
        self: Arc<Self>,
        name: &str,
        arguments: &Value,
    ) -> serde_json::Result<Box<dyn GuestCall>>;

    /// Runs when the model has finished in build mode, before the landing. Text sends the model back to work,
    /// at most [`MAX_CHECKS`] times in a turn; after that, the user is shown its first line.
    fn check<'a>(&'a self, _turn: TurnHandle<'a>) -> BoxFuture<'a, Option<String>> {
        Box::pin(async { None })
    }
}

/// How often a turn's checks can send the model back to work.
pub const MAX_CHECKS: u32 = 2;

/// One of a guest's tools.
#[derive(Clone, Debug)]
pub struct ToolInfo {
    /// What the model calls it.
    pub name: &'static str,
    /// What the model is told of it.
    pub description: &'static str,
    /// The JSON schema of its arguments.
    pub schema: Value,
    /// What sort of work it does.
    pub kind: ToolKind,
    /// Who may use it.
    pub reach: Reach,
    /// Whether it is worth its tokens in this turn. A call works either way.
    pub offered: bool,
}

/// A call to a guest's tool, with its arguments understood.
pub trait GuestCall: Send + Sync {
    /// What it works on, for a person to read.
    fn subject(&self) -> String;

    /// Everything that running it would do.
    fn effects<'a>(&'a self, turn: TurnHandle<'a>) -> BoxFuture<'a, Result<Vec<Effect>, Failure>>;

    /// What waits with the turn if these effects cannot be approved now.
    fn deferred(&self, _effects: &[Effect]) -> Option<Pending> {
        None
    }

    /// It waits with the turn, and will not run. Stages whatever must land with it.
    fn on_deferred(&self, _turn: TurnHandle<'_>) -> Result<(), Failure> {
        Ok(())
    }

    /// Runs it. The output passes the redactor and is bounded before the model sees it.
    fn run<'a>(self: Box<Self>, run: ToolRun<'a>) -> BoxFuture<'a, Result<Output, Failure>>;
}

/// A turn that is about to land or be held.
pub struct Settling<'a> {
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
pub struct Landed {
    /// The turn that it belongs to.
    pub turn: TurnId,
    /// The paths that changed.
    pub changes: Vec<Changed>,
}

impl OpenProject {
    pub(crate) fn forewarn(&self, taint: &Taint) -> escrow_stage::Result<()> {
        let extensions = self.engine().extensions();
        extensions.iter().try_for_each(|it| it.will_land(self, taint)).map_err(|why| {
            escrow_stage::Error::Io { path: self.root().into(), source: std::io::Error::other(why) }
        })
    }

    pub(crate) async fn announce(&self, turn: TurnId, changes: &[Changed]) {
        let landed = Landed { turn, changes: changes.to_vec() };
        for extension in self.engine().extensions() {
            extension.landed(self, &landed).await;
        }
    }
}
