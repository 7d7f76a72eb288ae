//! `git_commit`: a commit on the stage, which lands with the turn.

use escrow_events::ToolKind;
use escrow_policy::Effect;
use escrow_project::{Capture, Failure, commit_on_stage, summary};
use serde::Deserialize;
use serde_json::{Value, json};

use super::shell::summarise;
use crate::turn::{Output, Reach, Tool, ToolRun, Turn, object};

const MAX_MESSAGE_BYTES: usize = 64 << 10;

#[derive(Deserialize)]
pub(super) struct GitCommit {
    message: String,
    paths: Option<Vec<String>>,
}

impl Tool for GitCommit {
    const NAME: &'static str = "git_commit";
    const LABEL: &'static str = "Commit";
    const KIND: ToolKind = ToolKind::Other;
    const REACH: Reach = Reach::BuildMode;
    const DESCRIPTION: &'static str =
        "Commit your uncommitted changes, or only paths. Only when asked to.";

    fn schema() -> Value {
        object(
            1,
            json!({"message": {"type": "string"}, "paths": {"type": "array", "items": {"type": "string"}}}),
        )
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
        let command = format!("git commit -m {:?}", summary(&self.message));
        let granted = turn.open_turn.authority.granted_access(Self::NAME, &command)?;
        Ok([Effect::Command { command }].into_iter().chain(granted).collect())
    }

    async fn run(self, call: ToolRun<'_>) -> Result<Output, Failure> {
        let open_turn = &call.turn.open_turn;
        let paths = self.paths.iter().flatten().map(|path| open_turn.project.path(path));
        let paths = paths.collect::<Result<Vec<_>, _>>()?;
        let mut capture = Capture::keeping_all(open_turn, call.id, call.turn.result_bytes()).await;
        let output = |stream, bytes: &[u8]| capture.push(stream, bytes);
        let ran = commit_on_stage(open_turn, &self.message, &paths, &call.permit, output).await?;
        let mut lines = vec![capture.finish().trim_end().to_owned()];
        lines.extend((!ran.status.success()).then(|| format!("[{}]", ran.status)));
        lines.extend(ran.notes);
        let text = lines.join("\n") + &summarise(&ran.changes);
        Ok(Output { failed: !ran.status.success(), ..Output::text(text) })
    }
}
