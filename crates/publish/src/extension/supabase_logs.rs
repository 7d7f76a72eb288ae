//! The `supabase_logs` tool.

use escrow_agent::{Output, Reach, Tool, ToolRun, Turn, object};
use escrow_events::ToolKind;
use escrow_policy::{Effect, TaintSource};
use escrow_project::Failure;
use escrow_services::supabase::SupabaseLog;
use escrow_store::Actor;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::accounts::request_to;
use crate::links::Links;
use crate::publisher::Publisher;
use crate::supabase;

#[derive(Deserialize)]
pub(super) struct SupabaseLogs {
    log: Option<SupabaseLog>,
    limit: Option<usize>,
}

impl Tool for SupabaseLogs {
    const NAME: &'static str = "supabase_logs";
    const LABEL: &'static str = "Read Supabase's logs";
    const KIND: ToolKind = ToolKind::Read;
    const REACH: Reach = Reach::AnyMode;
    const DESCRIPTION: &'static str =
        "Read the latest lines of one of the Supabase project's logs.";

    fn schema() -> Value {
        let logs = json!({"type": "string", "enum": ["functions", "api", "auth", "postgres"]});
        object(0, json!({"log": logs, "limit": {"type": "integer"}}))
    }

    fn is_offered(turn: &Turn) -> bool {
        turn.extension::<Links>()
            .is_ok_and(|links| links.supabase.as_ref().is_some_and(supabase::is_hosted))
    }

    fn subject(&self) -> String {
        format!("{:?}", self.log.unwrap_or_default()).to_lowercase()
    }

    /// The model writes no word of the request, so it can carry nothing out.
    async fn effects(&self, turn: &Turn) -> Result<Vec<Effect>, Failure> {
        let linked = turn.extension::<Links>()?.supabase.iter();
        Ok(linked
            .flat_map(|it| request_to(&it.address.to_string(), "Use the API of Supabase".into()))
            .collect())
    }

    async fn run(self, call: ToolRun<'_>) -> Result<Output, Failure> {
        let turn = call.turn;
        let publisher =
            Publisher::under(turn.project(), Actor::Tool(Self::NAME.into()), &call.permit);
        let reading = publisher
            .supabase_logs(self.log.unwrap_or_default(), self.limit.unwrap_or(50).min(200));
        let lines = turn.stop().run_until_cancelled(reading).await;
        let lines = lines.ok_or_else(|| Failure("The turn was stopped.".into()))??;
        if lines.is_empty() {
            return Ok(Output::text("That log has no line from the last day."));
        }
        turn.taint(TaintSource::Logs);
        Ok(Output::text(
            lines.iter().map(|it| format!("{} {}\n", it.time, it.text)).collect::<String>(),
        ))
    }
}
