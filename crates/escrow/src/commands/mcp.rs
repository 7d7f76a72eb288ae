//! `escrow mcp`.

use clap::{Args, Subcommand};
use escrow_agent::mcp::{McpState, McpStatus};
use escrow_agent::{McpOAuth, McpServer};
use escrow_text::count;
use serde_json::json;

use crate::context::{Context, block_on};
use crate::failure::{Exit, OK};
use crate::output::Style;

#[derive(Default, Subcommand)]
pub(crate) enum Mcp {
    /// List the servers, without starting any
    #[default]
    List,
    /// Add a server to config.toml
    #[command(
        after_help = "Examples:\n  escrow mcp add time -- uvx mcp-server-time==2026.10.19\n  escrow mcp add tracker https://mcp.example.com/mcp"
    )]
    Add(Box<Add>),
    /// Remove a server from config.toml, with its approval and its login
    Remove { name: String },
    /// Start a server, show what it offers or what has changed, and approve that
    Approve { name: String },
    /// Log in to a remote server, in a browser
    Login {
        name: String,
        /// Only print the address to open
        #[arg(long)]
        no_open: bool,
    },
    /// Erase a remote server's tokens
    Logout { name: String },
}

#[derive(Args)]
pub(crate) struct Add {
    /// Its name in grants and in its tools' names
    name: String,
    /// A local server's command, after --, or a remote one's address
    #[arg(value_name = "COMMAND|URL", required_unless_present = "url")]
    target: Vec<String>,
    /// A remote server's address
    #[arg(long, conflicts_with = "target")]
    url: Option<String>,
    /// A variable for it; NAME alone passes on yours at each start; repeatable
    #[arg(short, long, value_name = "NAME[=VALUE]", value_parser = variable)]
    env: Vec<(String, String)>,
    /// A host that it may reach, or packages for the registries; repeatable
    #[arg(long, value_name = "HOST[:PORT]")]
    network: Vec<String>,
    /// A path that it may read; repeatable
    #[arg(long, value_name = "PATH", value_parser = absolute)]
    read: Vec<String>,
    /// A path outside the project that it may change; repeatable
    #[arg(long, value_name = "PATH", value_parser = absolute)]
    write: Vec<String>,
    /// Run it in a copy of the project, whose changes go to the stage
    #[arg(long)]
    in_project: bool,
    /// Run it outside the sandbox, with all of your access
    #[arg(long)]
    unconfined: bool,
    /// A header for each request; repeatable
    #[arg(short = 'H', long, value_name = "NAME: VALUE", value_parser = header)]
    header: Vec<(String, String)>,
    /// An OAuth client that you have registered
    #[arg(long, value_name = "ID")]
    client_id: Option<String>,
    /// How long it may take to start or to answer [default: 60]
    #[arg(long, value_name = "SECONDS")]
    timeout: Option<u64>,
}

fn variable(text: &str) -> Result<(String, String), &'static str> {
    match text.split_once('=') {
        _ if text.is_empty() || text.starts_with('=') => Err("the name is empty"),
        Some((name, value)) => Ok((name.into(), value.into())),
        None => Ok((text.into(), format!("${{{text}}}"))),
    }
}

fn header(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once(':').ok_or("write it as 'NAME: VALUE'")?;
    Ok((name.trim().into(), value.trim().into()))
}

/// The configuration holds in every project.
fn absolute(text: &str) -> std::io::Result<String> {
    if text.starts_with(['~', '$']) {
        return Ok(text.into());
    }
    Ok(std::path::absolute(text)?.to_string_lossy().into_owned())
}

impl Add {
    fn server(self) -> McpServer {
        let is_address = matches!(self.target.as_slice(), [only] if only.contains("://"));
        let mut words = self.target.into_iter();
        let (command, url) =
            if is_address { (None, words.next()) } else { (words.next(), self.url) };
        McpServer {
            command,
            args: words.collect(),
            env: self.env.into_iter().collect(),
            network: self.network,
            read: self.read,
            write: self.write,
            project: self.in_project.then_some(true),
            unconfined: self.unconfined,
            url,
            headers: self.header.into_iter().collect(),
            oauth: McpOAuth { client_id: self.client_id, ..McpOAuth::default() },
            timeout_seconds: self.timeout,
            disabled: false,
        }
    }
}

impl Mcp {
    pub(super) fn run(self, context: &Context) -> Exit {
        match self {
            Self::List => {
                let none = "No MCP server is set up. `escrow mcp add` adds one.";
                let project = context.project()?;
                escrow_agent::mcp::file_problems(&project)?
                    .iter()
                    .for_each(|problem| Style::Yellow.note(problem));
                let servers = escrow_agent::mcp::servers(&project, false)?;
                context.list(&servers, none, |server| describe(context, server))?;
            }
            Self::Add(add) => {
                let name = add.name.clone();
                let warnings =
                    escrow_agent::mcp::add_server(context.engine.profile(), &name, add.server())?;
                warnings.iter().for_each(|warning| Style::Yellow.note(warning));
                context.answer(&json!({"added": name, "warnings": warnings}), || {
                    let approve = context.command(&format!("mcp approve {name}"));
                    format!(
                        "{name} is added. `{approve}` tries it now; otherwise its first use asks."
                    )
                })?;
            }
            Self::Remove { name } => {
                escrow_agent::mcp::remove_server(context.engine.profile(), &name)?;
                context.answer(&json!({"removed": name}), || format!("{name} is removed."))?;
            }
            Self::Approve { name } => {
                let project = context.project()?;
                let change = block_on(async {
                    Ok(escrow_agent::mcp::approve_server(&project, &name).await?)
                })?;
                context.answer(&json!({"approved": name, "change": change}), || {
                    match change.trim() {
                        "" => format!("{name} has not changed since it was approved."),
                        change => format!("{change}\n\n{name} is approved as shown."),
                    }
                })?;
            }
            Self::Login { name, no_open } => {
                let project = context.project()?;
                let show = |url: &str| {
                    drop(context.answer(&json!({"open": url}), || format!("Log in at {url}")));
                    if !no_open {
                        crate::browser::open(url);
                    }
                };
                block_on(async { Ok(escrow_agent::mcp::login(&project, &name, show).await?) })?;
                context.answer(&json!({"logged_in": name}), || format!("Logged in to {name}."))?;
            }
            Self::Logout { name } => {
                let had_any = escrow_agent::mcp::logout(&context.project()?, &name)?;
                context.answer(&json!({"logged_out": had_any}), || match had_any {
                    true => format!("The tokens for {name} are erased."),
                    false => format!("You were not logged in to {name}."),
                })?;
            }
        }
        Ok(OK)
    }
}

fn describe(context: &Context, server: &McpStatus) -> String {
    let McpStatus { name, state, origin, target, .. } = server;
    let more = match state {
        McpState::Approved => format!(", {}", count(server.tools.len(), "tool")),
        McpState::Untrusted => format!(": {}", context.command("trust")),
        McpState::New | McpState::Changed => {
            format!(": {}", context.command(&format!("mcp approve {name}")))
        }
        _ => String::new(),
    };
    let warnings: String = server.warnings.iter().map(|warning| format!("\n  {warning}")).collect();
    format!("{name}  ({origin})  {state}{more}\n  {target}{warnings}")
}
