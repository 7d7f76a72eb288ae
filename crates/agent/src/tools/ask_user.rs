//! The `ask_user` tool.

use escrow_events::{Question, ToolKind};
use escrow_project::Failure;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::turn::{Output, Reach, Tool, ToolRun, Turn, object};

const MAX_OPTIONS: usize = 9;

#[derive(Deserialize)]
pub(super) struct AskUser {
    question: String,
    options: Option<Vec<String>>,
}

impl Tool for AskUser {
    const NAME: &'static str = "ask_user";
    const LABEL: &'static str = "Ask";
    const KIND: ToolKind = ToolKind::Other;
    const REACH: Reach = Reach::AnyMode;
    const DESCRIPTION: &'static str =
        "Ask the user to decide something that you cannot, and wait for the answer.";

    fn schema() -> Value {
        object(
            1,
            json!({"question": {"type": "string"}, "options": {"type": "array", "items": {"type": "string"}}}),
        )
    }

    fn is_offered(turn: &Turn) -> bool {
        turn.open_turn.channel.is_attended()
    }

    fn subject(&self) -> String {
        self.question.clone()
    }

    async fn run(self, call: ToolRun<'_>) -> Result<Output, Failure> {
        let open_turn = &call.turn.open_turn;
        let options = self
            .options
            .iter()
            .flatten()
            .take(MAX_OPTIONS)
            .map(|option| open_turn.session.redact(option))
            .collect();
        let question = Question { text: open_turn.session.redact(&self.question), options };
        let answer = if open_turn.channel.is_attended() {
            open_turn.channel.ask_question(question).await
        } else {
            None
        };
        answer.map(Output::text).ok_or_else(|| {
            Failure(
                "Nobody answered. Choose what is most reasonable, and say what you chose.".into(),
            )
        })
    }
}
