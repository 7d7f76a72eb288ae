//! The `execute_sql` tool.

use std::sync::OnceLock;

use escrow_agent::{Output, Reach, Tool, ToolRun, Turn, object};
use escrow_events::{Pending, ToolKind};
use escrow_policy::Effect;
use escrow_project::Failure;
use escrow_sql::{Risk, Script};
use escrow_text::tags;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{DatabaseTurn, linked};
use crate::rehearsal::{EXECUTE, Rehearsal};

#[derive(Deserialize)]
pub(crate) struct ExecuteSql {
    sql: String,
    /// The env file can change between the question and the run, so a call keeps to the database that was named.
    #[serde(skip)]
    planned: OnceLock<Rehearsal>,
}

impl Tool for ExecuteSql {
    const NAME: &'static str = EXECUTE;
    const LABEL: &'static str = "SQL";
    const TAG: Option<tags::Kind> = Some(tags::Kind::ExecuteSql);
    const KIND: ToolKind = ToolKind::Execute;
    const REACH: Reach = Reach::AnyMode;
    const ALIASES: &'static [(&'static str, &'static str)] = &[("query", "sql")];
    const REMARKS: &'static [&'static str] = &["description"];
    const DESCRIPTION: &'static str = "Run SQL on the project's Postgres database. It sees this turn's earlier writes. No BEGIN, COMMIT or SET.";

    fn schema() -> Value {
        object(1, json!({"sql": {"type": "string"}}))
    }

    fn is_offered(turn: &Turn) -> bool {
        turn.extension::<DatabaseTurn>().is_ok_and(|it| it.is_linked)
    }

    fn subject(&self) -> String {
        self.sql.trim().to_owned()
    }

    async fn effects(&self, turn: &Turn) -> Result<Vec<Effect>, Failure> {
        let (target, sql) = (linked(turn)?, self.sql.clone());
        let script =
            crate::blocking(move || Script::parse(&sql).map_err(crate::Error::sql)).await?;
        let mut effects = target.effects_of_reading(&self.sql);
        if script.risk() > Risk::Read {
            // This is what `ask` and `plan` refuse.
            effects.push(Effect::StagedWrite);
            // A write that could never land is refused now, while the model can still do without it.
            let write = [Effect::Unproven { database: target.name(), sql: self.sql.clone() }];
            if !turn.authority().could_allow(EXECUTE, &write) {
                effects.extend(write);
            }
        }
        let _ = self.planned.set(Rehearsal::new(turn, target, &self.sql, script)?);
        Ok(effects)
    }

    fn deferred(&self, _effects: &[Effect]) -> Option<Pending> {
        self.planned.get()?.unrehearsed()
    }

    fn on_deferred(&self, turn: &Turn) -> Result<(), Failure> {
        self.planned.get().ok_or_else(unplanned)?.stage_migration(turn)
    }

    async fn run(self, call: ToolRun<'_>) -> Result<Output, Failure> {
        let rehearsal = self.planned.into_inner().ok_or_else(unplanned)?;
        let ran =
            call.turn.stop().run_until_cancelled(rehearsal.run(call.turn, &call.permit)).await;
        ran.unwrap_or_else(|| Err(Failure("Interrupted. No row was changed.".into())))
            .map(Output::text)
    }
}

fn unplanned() -> Failure {
    Failure("The call was not planned, so nothing was run.".into())
}
