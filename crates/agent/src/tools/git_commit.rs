//! `git_commit`: asks for a commit once the turn has landed.

use escrow_events::{Pending, ToolKind};
use escrow_policy::Effect;
use escrow_project::{Failure, summary};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::turn::{Output, Reach, Tool, ToolRun, Turn, object};

const MAX_MESSAGE_BYTES: usize = 64 << 10;

#[derive(Deserialize)]
pub(super) struct GitCommit {
    message: String,
}

impl Tool for GitCommit {
    const NAME: &'static str = "git_commit";
    const LABEL: &'static str = "Commit";
    const KIND: ToolKind = ToolKind::Other;
    const REACH: Reach = Reach::BuildMode;
    const DESCRIPTION: &'static str =
        "Commit this turn's changes once they land. Only when asked to.";

    fn schema() -> Value {
        object(1, json!({"message": {"type": "string"}}))
    }

    fn is_offered(turn: &Turn) -> bool {
        turn.open_turn.project.is_in_git()
    }

    fn subject(&self) -> String {
        summary(&self.message)
    }

    async fn effects(&self, turn: &Turn) -> Result<Vec<Effect>, Failure> {
        if !turn.open_turn.project.is_in_git() {
            return Err(Failure("This project is not in a git repository.".into()));
        }
        if self.message.trim().is_empty() || self.message.len() > MAX_MESSAGE_BYTES {
            return Err(Failure("The message must not be empty or over 64 KiB.".into()));
        }
        Ok(vec![Effect::Commit { message: self.message.clone() }])
    }

    async fn run(self, call: ToolRun<'_>) -> Result<Output, Failure> {
        let open_turn = &call.turn.open_turn;
        open_turn.queue(Pending::Commit { message: open_turn.session.redact(&self.message) });
        Ok(Output::text(if open_turn.stage.changes()?.is_empty() {
            "Queued, but this turn has changed nothing so far. To commit earlier work, run git with shell and unconfined."
        } else {
            "Queued: this turn's changes become one commit when they land."
        }))
    }
}
