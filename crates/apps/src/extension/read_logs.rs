//! The `read_logs` tool.

use escrow_agent::{Output, Reach, Tool, ToolRun, Turn, object};
use escrow_events::ToolKind;
use escrow_policy::TaintSource;
use escrow_project::Failure;
use serde::Deserialize;
use serde_json::{Value, json};

use super::AppTurn;
use crate::types::{LogEntry, LogLevel, LogSource, PreviewState};

const MAX_BYTES: usize = 24 << 10;

#[derive(Deserialize)]
pub(super) struct ReadLogs {
    source: Option<LogSource>,
    level: Option<LogLevel>,
    search: Option<String>,
    limit: Option<usize>,
}

impl Tool for ReadLogs {
    const NAME: &'static str = "read_logs";
    const LABEL: &'static str = "Read the console";
    const KIND: ToolKind = ToolKind::Read;
    const REACH: Reach = Reach::AnyMode;
    const DESCRIPTION: &'static str =
        "Read the latest server and browser logs of the preview that the user sees.";

    fn schema() -> Value {
        object(
            0,
            json!({
                "source": {"type": "string", "enum": ["server", "browser"]},
                "level": {"type": "string", "enum": ["info", "warning", "error"]},
                "search": {"type": "string"},
                "limit": {"type": "integer"},
            }),
        )
    }

    fn is_offered(turn: &Turn) -> bool {
        turn.extension::<AppTurn>().is_ok_and(|it| it.app.0.builder.is_some())
    }

    fn subject(&self) -> String {
        self.search.clone().unwrap_or_default()
    }

    async fn run(self, call: ToolRun<'_>) -> Result<Output, Failure> {
        let (turn, app_turn) = (call.turn, call.turn.extension::<AppTurn>()?);
        let (search, limit) =
            (self.subject().to_lowercase(), self.limit.unwrap_or(50).clamp(1, 200));
        let wanted = |entry: &LogEntry| {
            self.source.is_none_or(|it| it == entry.source)
                && self.level.is_none_or(|it| it <= entry.level)
                && entry.text.to_lowercase().contains(&search)
        };
        let state = match app_turn.app.preview().state {
            PreviewState::Stopped { reason }
            | PreviewState::Failed { reason, .. }
            | PreviewState::NeedsInstall { reason, .. } => reason,
            _ => "The preview is running, without this turn's changes.".into(),
        };
        let (mut lines, mut room) = (Vec::new(), MAX_BYTES);
        for entry in app_turn.app.logs().into_iter().rev().filter(wanted).take(limit) {
            let line = format!("[{:?} {:?}]", entry.source, entry.level).to_lowercase()
                + " "
                + &entry.text;
            let Some(left) = room.checked_sub(line.len()) else { break };
            room = left;
            lines.insert(0, line);
        }
        if lines.is_empty() {
            return Ok(Output::text(format!("{state}\nNo line matches.")));
        }
        turn.taint(TaintSource::Logs);
        Ok(Output::text(format!("{state}\n{}", lines.join("\n"))))
    }
}
