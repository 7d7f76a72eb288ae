//! Reads a project's `.mcp.json`, in the forms that other agents write it.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::settings::{McpOAuth, McpServer, plain_name};

/// An entry of `.mcp.json`. It has no key that could open the sandbox.
#[derive(Default, Deserialize)]
#[serde(default)]
struct ProjectEntry {
    r#type: String,
    command: Option<String>,
    args: Vec<String>,
    env: BTreeMap<String, String>,
    url: Option<String>,
    headers: BTreeMap<String, String>,
    oauth: Option<Value>,
    disabled: bool,
    #[serde(flatten)]
    others: Map<String, Value>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ProjectOAuth {
    client_id: Option<String>,
    callback_port: Option<u16>,
    scopes: Option<Scopes>,
    #[serde(flatten)]
    others: Map<String, Value>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "scopes must be a string or a list of strings")]
enum Scopes {
    Spaced(String),
    Listed(Vec<String>),
}

/// The servers of a `.mcp.json`. A server or a setting that cannot be used is left out, with a warning.
pub fn in_project(text: &str, mut warn: impl FnMut(String)) -> Vec<(String, McpServer)> {
    let entries = entries(text).map_err(|why| warn(format!(".mcp.json is ignored: {why}.")));
    let mut servers = Vec::new();
    for (name, entry) in entries.unwrap_or_default() {
        match understand(entry) {
            Ok((server, unused)) => {
                if !unused.is_empty() && !server.disabled {
                    warn(format!(
                        "These settings of the server {name} in .mcp.json are ignored: {}. For more control, set it up in config.toml.",
                        unused.join(", ")
                    ));
                }
                servers.push((plain_name(&name), server));
            }
            Err(why) => warn(format!("The server {name} in .mcp.json is ignored: {why}.")),
        }
    }
    servers
}

/// The servers are under `mcpServers`, or else at the top.
fn entries(text: &str) -> Result<Map<String, Value>, String> {
    let file = serde_json::from_str(text).map_err(|error| error.to_string())?;
    let Value::Object(mut file) = file else { return Err("it is not an object".into()) };
    match file.shift_remove("mcpServers") {
        Some(Value::Object(entries)) => Ok(entries),
        Some(_) => Err("its mcpServers is not an object".into()),
        None => {
            file.retain(|_, entry| entry.get("command").or(entry.get("url")).is_some());
            let neither = "it has no mcpServers object, and no entry with a command or a url";
            if file.is_empty() { Err(neither.into()) } else { Ok(file) }
        }
    }
}

/// Also names the settings that have no effect here.
fn understand(entry: Value) -> Result<(McpServer, Vec<String>), String> {
    let ProjectEntry { r#type, command, args, env, url, headers, oauth, disabled, mut others } =
        serde_json::from_value(entry).map_err(|error| error.to_string())?;
    if r#type == "sse" {
        return Err(
            "the HTTP+SSE transport is not supported; use its Streamable HTTP address".into()
        );
    }
    // Neither a description nor a filter that lets every tool through asks for anything.
    others.retain(|key, value| key != "description" && (key != "tools" || *value != json!(["*"])));
    let mut unused: Vec<String> = others.keys().cloned().collect();
    let mut server =
        McpServer { command, args, env, url, headers, disabled, ..McpServer::default() };
    match oauth.map(serde_json::from_value::<ProjectOAuth>) {
        None => {}
        Some(_) if server.url.is_none() => unused.push("oauth".into()),
        Some(Err(why)) => unused.push(format!("oauth ({why})")),
        Some(Ok(oauth)) => {
            unused.extend(oauth.others.keys().map(|key| format!("oauth.{key}")));
            server.oauth = oauth.into();
        }
    }
    Ok((server, unused))
}

impl From<ProjectOAuth> for McpOAuth {
    fn from(ProjectOAuth { client_id, callback_port, scopes, .. }: ProjectOAuth) -> Self {
        let scopes = match scopes {
            Some(Scopes::Spaced(text)) => text.split_whitespace().map(str::to_owned).collect(),
            Some(Scopes::Listed(scopes)) => scopes,
            None => Vec::new(),
        };
        // The agents that define this block redirect there, so that is what its clients have registered.
        let localhost = client_id.is_some() || callback_port.is_some();
        Self { client_id, scopes, port: callback_port, localhost, ..Self::default() }
    }
}
