//! The state of each server, for front ends. Nothing here starts one.

use std::fmt;
use std::time::Duration;

use escrow_mcp::{McpOrigin, McpServer, in_project, remove_abandoned_homes};
use escrow_project::{OpenProject, Result, TrustCheck, summary};
use serde::Serialize;

use super::{McpServers, PROJECT_FILE, ServerDefinition, definitions, full_name};
use crate::guidance::SlashCommand;

/// Whether a server can be used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum McpState {
    /// Its settings turn it off.
    Disabled,
    /// It is in a `.mcp.json` that the user has not trusted.
    Untrusted,
    /// Its settings cannot be used; a warning says why.
    Invalid,
    /// It has never been approved.
    New,
    /// Its settings differ from those that were approved.
    Changed,
    /// It starts at its first call.
    Approved,
    /// It is connected, in this conversation.
    Running,
    /// It has refused this conversation for want of a login.
    NeedsLogin,
    /// It has hung or died in this conversation.
    Failed,
}

impl fmt::Display for McpState {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Disabled => "disabled",
            Self::Untrusted => "not trusted",
            Self::Invalid => "invalid",
            Self::New => "not approved yet",
            Self::Changed => "changed since approval",
            Self::Approved => "approved",
            Self::Running => "running",
            Self::NeedsLogin => "needs a login",
            Self::Failed => "failed",
        })
    }
}

/// One server, as a front end shows it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct McpStatus {
    /// Its name in grants and in its tools' names.
    pub name: String,
    /// Who described it.
    pub origin: McpOrigin,
    /// Whether it can be used.
    pub state: McpState,
    /// Its command line or address.
    pub target: String,
    /// The names of its approved tools.
    pub tools: Vec<String>,
    /// Its approved prompts.
    pub prompts: Vec<SlashCommand>,
    /// What the user should know.
    pub warnings: Vec<String>,
}

/// The user's servers and the project's.
pub fn servers(project: &OpenProject, trust_for_run: bool) -> Result<Vec<McpStatus>> {
    statuses(project, trust_for_run, Vec::new())
}

/// Why the project's `.mcp.json`, or a server in it, is left out.
pub fn file_problems(project: &OpenProject) -> Result<Vec<String>> {
    let mut problems = Vec::new();
    if let Some(text) = TrustCheck::new(project, true)?.approved(PROJECT_FILE) {
        in_project(&text, |problem| problems.push(problem));
    }
    let redactor = project.profile().redactor()?;
    Ok(problems.iter().map(|problem| redactor.redact(problem).into_owned()).collect())
}

/// Each server, and whether whoever described it is trusted.
pub(super) fn described_servers(
    project: &OpenProject,
    trust_for_run: bool,
    from_editor: Vec<(String, McpServer)>,
) -> Result<Vec<(ServerDefinition, bool)>> {
    let approved = TrustCheck::new(project, trust_for_run)?.approved(PROJECT_FILE);
    let is_trusted = approved.is_some();
    let text = approved.or(TrustCheck::new(project, true)?.approved(PROJECT_FILE));
    let projects = text.map(|text| in_project(&text, drop)).unwrap_or_default();
    let judged = |definition: ServerDefinition| {
        let is_trusted = is_trusted || definition.origin != McpOrigin::Project;
        (definition, is_trusted)
    };
    Ok(definitions(project, from_editor, projects).into_iter().map(judged).collect())
}

fn statuses(
    project: &OpenProject,
    trust: bool,
    from_editor: Vec<(String, McpServer)>,
) -> Result<Vec<McpStatus>> {
    let servers = described_servers(project, trust, from_editor)?;
    if servers.is_empty() {
        return Ok(Vec::new());
    }
    let redactor = project.profile().redactor()?;
    let describe = |(definition, is_trusted): (ServerDefinition, bool)| {
        let name = &definition.name;
        let mut status = McpStatus {
            name: name.clone(),
            origin: definition.origin,
            state: McpState::Approved,
            target: redactor.redact(&definition.settings.target()).into_owned(),
            tools: Vec::new(),
            prompts: Vec::new(),
            warnings: definition.settings.warnings(name),
        };
        status.state = match (definition.launch(project), definition.pinned(project)) {
            _ if definition.settings.disabled => McpState::Disabled,
            _ if !is_trusted => McpState::Untrusted,
            (Err(why), _) | (_, Err(why)) => {
                status.warnings.push(format!("The MCP server {name} cannot be used: {why}."));
                McpState::Invalid
            }
            (_, Ok(None)) => McpState::New,
            (Ok(launch), Ok(Some(pin))) if launch.description != pin.launch => McpState::Changed,
            (_, Ok(Some(pin))) => {
                status.tools = pin.offer.tools.into_keys().collect();
                status.prompts.extend(pin.offer.prompts.iter().map(|(own, prompt)| {
                    let description = summary(&prompt.description) + &prompt.usage();
                    SlashCommand { name: full_name(name, own), description }
                }));
                McpState::Approved
            }
        };
        status
    };
    Ok(servers.into_iter().map(describe).collect())
}

impl McpServers {
    /// Returns the servers of one conversation, with how each has fared in it.
    pub(crate) fn statuses(
        &self,
        project: &OpenProject,
        trust_for_run: bool,
    ) -> Result<Vec<McpStatus>> {
        let from_editor = self.from_editor.lock().clone();
        let mut statuses = statuses(project, trust_for_run, from_editor)?;
        for status in &mut statuses {
            let Some(server) = self.server(&status.name) else { continue };
            let is_running = server.live.try_lock().map_or(true, |live| {
                live.as_ref().is_some_and(|live| !live.connection.is_closed())
            });
            if matches!(status.state, McpState::New | McpState::Approved) {
                let running = is_running.then_some(McpState::Running);
                status.state = server.failure.lock().or(running).unwrap_or(status.state);
            }
        }
        Ok(statuses)
    }
}

/// Removes the homes of servers that are no longer set up, and returns the bytes freed.
pub(crate) fn remove_abandoned(project: &OpenProject, age: Duration) -> Result<u64> {
    if !project.data().join("mcp").exists() {
        return Ok(0);
    }
    let servers = described_servers(project, false, Vec::new())?;
    let is_set_up = |name: &str| servers.iter().any(|(server, _)| server.name == name);
    Ok(remove_abandoned_homes(project.data(), age, is_set_up)?)
}
