//! The `read_resource` tool.

use escrow_events::ToolKind;
use escrow_mcp::McpRequest;
use escrow_policy::Effect;
use escrow_project::Failure;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::turn::{Output, Reach, Tool, ToolRun, Turn, ask_server, object};

#[derive(Deserialize)]
pub(super) struct ReadResource {
    server: String,
    uri: Option<String>,
}

impl Tool for ReadResource {
    const NAME: &'static str = "read_resource";
    const LABEL: &'static str = "Read a resource";
    const KIND: ToolKind = ToolKind::Fetch;
    const REACH: Reach = Reach::AnyMode;
    const DESCRIPTION: &'static str =
        "Read an MCP server's resource, or list them if uri is left out.";

    fn description(turn: &Turn) -> String {
        format!("{} The servers: {}.", Self::DESCRIPTION, turn.mcp.with_resources().join(", "))
    }

    fn schema() -> Value {
        object(1, json!({"server": {"type": "string"}, "uri": {"type": "string"}}))
    }

    fn is_offered(turn: &Turn) -> bool {
        !turn.mcp.with_resources().is_empty()
    }

    fn subject(&self) -> String {
        format!("{} {}", self.server, self.uri.as_deref().unwrap_or_default()).trim_end().to_owned()
    }

    async fn effects(&self, turn: &Turn) -> Result<Vec<Effect>, Failure> {
        turn.mcp.approved(&self.server).map_err(Failure)?;
        Ok(vec![Effect::Mcp {
            server: self.server.clone(),
            tool: Self::NAME.into(),
            arguments: self.uri.clone().unwrap_or_else(|| "List its resources.".into()),
            read_only: true,
        }])
    }

    async fn run(self, call: ToolRun<'_>) -> Result<Output, Failure> {
        let server = call.turn.mcp.approved(&self.server).map_err(Failure)?;
        let uri = self.uri.as_deref().filter(|uri| !uri.is_empty());
        ask_server(
            &server,
            &call,
            uri.map_or(McpRequest::Resources, McpRequest::Resource),
            Value::Null,
        )
        .await
    }
}
