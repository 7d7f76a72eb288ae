//! The user's MCP servers. Adding one starts nothing: a chat asks before its first use.

use escrow_agent::{McpServer, OpenProject};
use serde::{Deserialize, Serialize};
use tokio::sync::oneshot;
use ts_rs::TS;

use super::Table;
use crate::builder::Builder;
use crate::failure::{Answer, Failure};

pub(super) fn list(table: &mut impl Table) {
    table.add("mcp_servers", servers);
    table.add("add_mcp_server", add);
    table.add("remove_mcp_server", remove);
    table.add("login_mcp_server", login);
}

/// The engine lists servers for a project, so the user's own are looked at from an empty one.
fn empty_project(builder: &Builder) -> Answer<OpenProject> {
    let folder = builder.engine.profile().home().data.join("empty");
    std::fs::create_dir_all(&folder)?;
    Ok(builder.engine.open_project(&folder)?)
}

#[derive(Deserialize, TS)]
struct McpOf {
    /// With this app's own servers.
    app: Option<String>,
}

#[derive(Serialize, TS)]
struct McpInfo {
    name: String,
    state: String,
    target: String,
    tools: Vec<String>,
    warnings: Vec<String>,
}

async fn servers(builder: Builder, input: McpOf) -> Answer<Vec<McpInfo>> {
    let project = match input.app {
        Some(app) => builder.app(&app)?.project().clone(),
        None => empty_project(&builder)?,
    };
    let info = |server: escrow_agent::mcp::McpStatus| McpInfo {
        name: server.name,
        state: server.state.to_string(),
        target: server.target,
        tools: server.tools,
        warnings: server.warnings,
    };
    Ok(escrow_agent::mcp::servers(&project, builder.options().trust)?
        .into_iter()
        .map(info)
        .collect())
}

#[derive(Deserialize, TS)]
struct NewMcp {
    name: String,
    place: McpPlace,
    /// A local server's environment, or a remote one's headers.
    variables: Vec<(String, String)>,
}

#[derive(Deserialize, TS)]
#[serde(tag = "type", rename_all = "snake_case")]
enum McpPlace {
    Local { words: Vec<String>, network: Vec<String> },
    Remote { url: String },
}

/// Returns what the user should know of it.
async fn add(builder: Builder, input: NewMcp) -> Answer<Vec<String>> {
    let server = match input.place {
        McpPlace::Remote { url } => McpServer::remote(url, input.variables),
        McpPlace::Local { words, network } => {
            let (command, arguments) =
                words.split_first().ok_or_else(|| Failure::new("The command is empty."))?;
            McpServer {
                network,
                ..McpServer::local(command.clone(), arguments.to_vec(), input.variables)
            }
        }
    };
    Ok(escrow_agent::mcp::add_server(builder.engine.profile(), &input.name, server)?)
}

#[derive(Deserialize, TS)]
struct NamedMcp {
    name: String,
}

async fn remove(builder: Builder, input: NamedMcp) -> Answer {
    Ok(escrow_agent::mcp::remove_server(builder.engine.profile(), &input.name)?)
}

/// The address at which the person logs in, if that takes one. The login goes on waiting for them.
async fn login(builder: Builder, input: NamedMcp) -> Answer<Option<String>> {
    let project = empty_project(&builder)?;
    let (show, address) = oneshot::channel();
    let login = tokio::spawn(async move {
        escrow_agent::mcp::login(&project, &input.name, |url| drop(show.send(url.to_owned()))).await
    });
    match address.await {
        Ok(url) if url.starts_with("https://") || url.starts_with("http://") => Ok(Some(url)),
        Ok(_) => Err(Failure::new("The server's login address is not a web address.")),
        Err(_) => Ok(login.await?.map(|()| None)?),
    }
}
