//! Tools that speak to the user: the to-do list and a question.

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Call, Failure, Output, Reach, Tool, object};
use crate::channel::Question;
use crate::event::{Event, Todo, TodoStatus, ToolKind};
use crate::turn::Turn;

const MAX_ITEMS: usize = 100;
const ITEM_BYTES: usize = 500;
const MAX_OPTIONS: usize = 9;

#[derive(Deserialize)]
pub(super) struct UpdateTodos {
    todos: Vec<Todo>,
}

#[derive(Deserialize)]
pub(super) struct AskUser {
    question: String,
    options: Option<Vec<String>>,
}

impl Tool for UpdateTodos {
    const NAME: &'static str = "update_todos";
    const KIND: ToolKind = ToolKind::Think;
    const REACH: Reach = Reach::Converses;
    const DESCRIPTION: &'static str =
        "Replace the to-do list that the user sees. For tasks of several steps.";

    fn schema() -> Value {
        let status = json!({"type": "string", "enum": ["pending", "in_progress", "completed"]});
        let item = object(2, json!({"content": {"type": "string"}, "status": status}));
        object(1, json!({"todos": {"type": "array", "items": item}}))
    }

    fn subject(&self) -> String {
        let done = self.todos.iter().filter(|todo| todo.status == TodoStatus::Completed).count();
        format!("{done} of {} done", self.todos.len())
    }

    async fn run(self, call: Call<'_>) -> Result<Output, Failure> {
        if self.todos.len() > MAX_ITEMS
            || self.todos.iter().any(|todo| todo.content.len() > ITEM_BYTES)
        {
            return Err(Failure(format!(
                "The list was not changed: it can have {MAX_ITEMS} items of {ITEM_BYTES} bytes each."
            )));
        }
        let (open_turn, text) = (&call.turn.open_turn, format!("{}.", self.subject()));
        let items: Vec<Todo> = self
            .todos
            .into_iter()
            .map(|todo| Todo { content: open_turn.session.redact(&todo.content), ..todo })
            .collect();
        open_turn.session.update(|state| state.todos.clone_from(&items));
        open_turn.channel.emit(Event::Todos { items });
        Ok(Output::text(text))
    }
}

impl Tool for AskUser {
    const NAME: &'static str = "ask_user";
    const KIND: ToolKind = ToolKind::Other;
    const REACH: Reach = Reach::Converses;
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

    async fn run(self, call: Call<'_>) -> Result<Output, Failure> {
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
