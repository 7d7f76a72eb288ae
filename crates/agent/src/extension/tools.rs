//! Guests' tools, in the form that the turn loop runs.

use std::sync::Arc;

use escrow_model::ToolSpec;
use serde_json::Value;

use super::{BoxFuture, GuestCall, ToolInfo, ToolRun, TurnHandle};
use crate::event::ToolKind;
use crate::outcome::Pending;
use crate::policy::Effect;
use crate::tools::{Action, Call, Failure, Output, Reach};
use crate::turn::Turn;

/// The configuration is read before any extension is registered, and a misspelt name in it is an error.
pub(crate) const TOOL_NAMES: &[&str] = &[
    "read_logs",
    "check_app",
    "restart_app",
    "screenshot",
    "request_secret",
    "report_findings",
    "execute_sql",
    "database_schema",
    "git_push",
    "supabase_logs",
];

pub(crate) fn offered(turn: &Turn, reach: Reach) -> impl Iterator<Item = ToolSpec> {
    let tools = turn.guests.iter().flat_map(|guest| guest.tools());
    tools
        .filter(move |tool| {
            tool.offered && tool.reach <= reach && !turn.open_turn.authority.bans(tool.name)
        })
        .map(|tool| ToolSpec {
            name: tool.name.into(),
            description: tool.description.into(),
            schema: tool.schema,
        })
}

/// `None` if no guest has a tool of that name.
pub(crate) fn parse(
    turn: &Turn,
    name: &str,
    arguments: &Value,
) -> Option<Result<Box<dyn Action>, Failure>> {
    let (guest, info) = turn.guests.iter().find_map(|guest| {
        Some((guest, guest.tools().into_iter().find(|tool| tool.name == name)?))
    })?;
    Some(match Arc::clone(guest).parse(name, arguments) {
        Ok(call) => Ok(Box::new(Adapter { info, call })),
        Err(error) => Err(Failure(format!(
            "The arguments do not fit {name}: {}. Nothing was done. Its schema: {}",
            escrow_text::ellipsize(&error.to_string(), 300),
            info.schema
        ))),
    })
}

struct Adapter {
    info: ToolInfo,
    call: Box<dyn GuestCall>,
}

impl Action for Adapter {
    fn kind(&self) -> ToolKind {
        self.info.kind
    }

    fn reach(&self) -> Reach {
        self.info.reach
    }

    fn subject(&self) -> String {
        self.call.subject()
    }

    fn effects<'a>(&'a self, turn: &'a Turn) -> BoxFuture<'a, Result<Vec<Effect>, Failure>> {
        self.call.effects(TurnHandle(turn))
    }

    fn deferred(&self, effects: &[Effect]) -> Option<Pending> {
        self.call.deferred(effects)
    }

    fn on_deferred(&self, turn: &Turn) -> Result<(), Failure> {
        self.call.on_deferred(TurnHandle(turn))
    }

    fn run<'a>(self: Box<Self>, call: Call<'a>) -> BoxFuture<'a, Result<Output, Failure>> {
        self.call.run(ToolRun { turn: TurnHandle(call.turn), id: call.id, permit: call.permit })
    }
}
