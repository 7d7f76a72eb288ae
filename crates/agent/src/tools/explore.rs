//! `explore`: a read-only sub-agent with a context of its own. It shares the turn's budgets and taint.

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Call, Failure, Output, Reach, Tool, object};
use crate::event::ToolKind;
use crate::transcript::{Entry, History};
use crate::turn::Thread;

#[derive(Deserialize)]
pub(super) struct Explore {
    task: String,
}

impl Tool for Explore {
    const NAME: &'static str = "explore";
    const KIND: ToolKind = ToolKind::Search;
    const REACH: Reach = Reach::Converses;
    const DESCRIPTION: &'static str = "Have a read-only helper search the project and report back, keeping the files out of your context. It knows only the task.";

    fn schema() -> Value {
        object(1, json!({"task": {"type": "string"}}))
    }

    fn subject(&self) -> String {
        self.task.clone()
    }

    async fn run(self, call: Call<'_>) -> Result<Output, Failure> {
        let mut history = History::default();
        let mut thread = Thread::explorer(call.turn, &mut history, call.id);
        let report = async {
            thread.push(Entry::Prompt { text: self.task, attachments: Vec::new() })?;
            call.turn.converse(&mut thread).await
        };
        report
            .await
            .map(Output::text)
            .map_err(|cause| Failure(format!("The helper did not finish: {}", cause.message)))
    }
}
