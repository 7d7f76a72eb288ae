//! The answer to `initialize`: what Escrow can do, and the ways to log in.

use agent_client_protocol::schema::ProtocolVersion;
use agent_client_protocol::v1::schema::{
    AgentCapabilities, AuthMethod, AuthMethodAgent, AuthMethodTerminal, ClientCapabilities,
    Implementation, InitializeResponse, McpCapabilities, PromptCapabilities, SessionCapabilities,
    SessionCloseCapabilities, SessionDeleteCapabilities, SessionListCapabilities,
    SessionResumeCapabilities,
};

/// The long option that a client adds to the agent's command line, to have a key entered in a terminal.
pub const LOGIN_FLAG: &str = "login";
pub(crate) const RETRY: &str = "retry";

/// Version 1 is the only one spoken, so it is the answer to any.
pub(crate) fn initialize(client: &ClientCapabilities) -> InitializeResponse {
    let sessions = SessionCapabilities::new()
        .list(SessionListCapabilities::new())
        .resume(SessionResumeCapabilities::new())
        .close(SessionCloseCapabilities::new())
        .delete(SessionDeleteCapabilities::new());
    let abilities = AgentCapabilities::new()
        .load_session(true)
        .prompt_capabilities(PromptCapabilities::new().image(true).embedded_context(true))
        .mcp_capabilities(McpCapabilities::new().http(true))
        .session_capabilities(sessions);
    let login = AuthMethodTerminal::new(LOGIN_FLAG, "Enter an API key")
        .description("Choose a provider and paste its key in a terminal")
        .args(vec![format!("--{LOGIN_FLAG}")]);
    let retry = AuthMethodAgent::new(RETRY, "Look for a model again")
        .description("After `escrow auth set PROVIDER`, or after starting a local model server");
    let login = client.auth.terminal.then_some(AuthMethod::Terminal(login));
    InitializeResponse::new(ProtocolVersion::V1)
        .agent_capabilities(abilities)
        .auth_methods(login.into_iter().chain([AuthMethod::Agent(retry)]).collect())
        .agent_info(Implementation::new("escrow", env!("CARGO_PKG_VERSION")).title("Escrow"))
}
