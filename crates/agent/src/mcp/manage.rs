//! The user's own commands about servers: add, remove, approve, log in and log out.

use escrow_store::{Actor, Approver, AuditRecord, Scope};
use serde_json::Value;
use toml_edit::{DocumentMut, Item, Table};

use super::client::{Connection, Fault};
use super::launch::Launch;
use super::oauth::Login;
use super::pin::Pin;
use super::{Definition, McpServer};
use crate::Task;
use crate::config_edit::table;
use crate::error::{Error, Result};
use crate::{Engine, OpenProject};

impl Engine {
    /// Adds a server to `config.toml`, and returns what the user should know about it.
    pub fn add_mcp_server(&self, name: &str, server: McpServer) -> Result<Vec<String>> {
        server.check(name).map_err(|why| Error::Usage(format!("{why}. Nothing was added")))?;
        self.edit_servers(|servers| {
            if servers.contains_key(name) {
                return Err(Error::Usage(format!(
                    "there is an MCP server {name} already. Nothing was added; remove it first, or choose another name"
                )));
            }
            servers.insert(name, Item::Table(table_of(&server)));
            Ok(())
        })?;
        self.forget_approval("mcp_added", name)?;
        let warnings = server.warnings(name);
        self.configured_mcp().insert(name.to_owned(), server);
        Ok(warnings)
    }

    /// Removes a server from `config.toml`, with its approval and its login.
    pub fn remove_mcp_server(&self, name: &str) -> Result<()> {
        self.edit_servers(|servers| {
            servers.remove(name).map(drop).ok_or_else(|| {
                Error::Usage(format!(
                    "config.toml has no MCP server {name}; `escrow mcp list` says where each comes from"
                ))
            })
        })?;
        let removed = self.configured_mcp().remove(name);
        let value_of = |name: &str| self.env().get(name).map(str::to_owned);
        if let Some(Ok(server)) = removed.map(|server| server.expanded(value_of))
            && let Ok(login) = Login::new(self, &server)
        {
            login.forget()?;
        }
        self.forget_approval("mcp_removed", name)
    }

    fn forget_approval(&self, kind: &str, name: &str) -> Result<()> {
        for pin in [format!("mcp:{name}"), format!("mcp-declined:{name}")] {
            self.store().unpin(Scope::Global, &pin)?;
        }
        let record = AuditRecord::new(kind, Actor::User);
        let (detail, approver) = (name.to_owned(), Some(Approver::Person));
        self.store().audit(AuditRecord { detail, approver, ..record })?;
        Ok(())
    }

    /// Changes the `mcp` table.
    fn edit_servers(
        &self,
        edit: impl FnOnce(&mut dyn toml_edit::TableLike) -> Result<()>,
    ) -> Result<()> {
        self.edit_config(|document| {
            let comments = comments_above_servers(document);
            // Comments at the end of the file would otherwise slide below a new table.
            let closing = document.trailing().as_str().unwrap_or_default().to_owned();
            let servers = table(document.as_table_mut(), "mcp")
                .ok_or_else(|| self.left_alone(&"mcp is not a table"))?;
            edit(servers)?;
            let mut is_closing_placed = false;
            for (_, server) in servers.iter_mut() {
                if let Some(new) = server.as_table_mut().filter(|it| it.position().is_none())
                    && !new.is_dotted()
                    && !new.is_implicit()
                    && !closing.trim().is_empty()
                {
                    new.decor_mut().set_prefix(format!("{}\n\n", closing.trim_end()));
                    is_closing_placed = true;
                }
            }
            // What stood above a removed table may be about anything before it.
            let orphans: String = comments
                .into_iter()
                .filter(|(name, _)| !servers.contains_key(name))
                .map(|(_, comment)| comment)
                .collect();
            document.set_trailing(if is_closing_placed {
                String::new()
            } else {
                orphans + &closing
            });
            Ok(())
        })
    }
}

fn comments_above_servers(document: &DocumentMut) -> Vec<(String, String)> {
    let servers = document.get("mcp").and_then(Item::as_table).into_iter().flatten();
    let above = |(name, server): (&str, &Item)| {
        let prefix = server.as_table()?.decor().prefix()?.as_str()?;
        prefix.contains('#').then(|| (name.to_owned(), prefix.to_owned()))
    };
    servers.filter_map(above).collect()
}

/// The keys that differ from their defaults.
fn table_of(server: &McpServer) -> Table {
    fn convert(value: &Value, default: &Value) -> Option<toml_edit::Value> {
        Some(match value {
            _ if value == default => return None,
            Value::Null => return None,
            Value::Bool(yes) => (*yes).into(),
            Value::Number(number) => number.as_i64()?.into(),
            Value::String(text) => text.into(),
            Value::Array(items) => items.iter().filter_map(Value::as_str).collect(),
            Value::Object(fields) => fields
                .iter()
                .filter_map(|(key, field)| Some((key, convert(field, &default[key])?)))
                .collect(),
        })
    }
    let [server, default] =
        [server, &McpServer::default()].map(|it| serde_json::to_value(it).unwrap_or_default());
    match convert(&server, &default) {
        Some(toml_edit::Value::InlineTable(table)) => table.into_table(),
        _ => Table::new(),
    }
}

impl OpenProject {
    /// Starts a server and approves it as it is now. Returns all that it offers, or what has changed.
    #[inline(never)]
    pub fn approve_mcp_server<'a>(&'a self, name: &'a str) -> Task<'a, Result<String>> {
        Box::pin(async move {
            let (definition, launch) = self.usable_server(name)?;
            let listed = async {
                let mut connection = Connection::open(self, name, &launch, false).await?;
                Ok(Pin::new(
                    &launch.description,
                    connection.offer().await?,
                    connection.handshakes(),
                ))
            };
            let pin =
                listed.await.map_err(|fault| self.failure(name, &launch, "approved", &fault))?;
            let change = pin.change_from(definition.pinned(self).unwrap_or_default().as_ref());
            let change = self.engine().redactor()?.redact(&change).into_owned();
            definition.pin(self, &pin)?;
            self.record_by_user("mcp_approved", format!("{name}\n{change}"))?;
            Ok(change)
        })
    }

    /// Logs in to a remote server. `show` gets the address that the user must open in a browser.
    pub async fn login_mcp_server(&self, name: &str, show: impl FnOnce(&str)) -> Result<()> {
        let (_, launch) = self.usable_server(name)?;
        let done = async {
            let login = Login::new(self.engine(), &launch.settings)?;
            if launch.settings.oauth.client_credentials {
                return login.client().await.map(drop);
            }
            // Its refusal says where to log in, and for which scopes.
            if let Err(Fault::Login(challenge)) = Connection::open(self, name, &launch, false).await
            {
                login.note_challenge(&challenge);
            }
            login.through_browser(show).await
        };
        if launch.settings.url.is_none() {
            return Err(Error::Usage(format!("{name} is a local server, which has no login")));
        }
        done.await.map_err(|fault| self.failure(name, &launch, "logged in to", &fault))?;
        self.record_by_user("mcp_login", name.to_owned())
    }

    /// Erases a remote server's tokens, and says whether there were any.
    pub fn logout_mcp_server(&self, name: &str) -> Result<bool> {
        let (_, launch) = self.usable_server(name)?;
        let Ok(login) = Login::new(self.engine(), &launch.settings) else { return Ok(false) };
        let had_any = login.forget()?;
        self.record_by_user("mcp_logout", name.to_owned())?;
        Ok(had_any)
    }

    fn usable_server(&self, name: &str) -> Result<(Definition, Launch)> {
        let servers = self.described_servers(false, Vec::new())?;
        let unusable = |why: &str| Error::Usage(format!("the MCP server {name} {why}"));
        match servers.into_iter().find(|(definition, _)| definition.name == name) {
            None => Err(unusable("is not set up; `escrow mcp list` shows those that are")),
            Some((_, false)) => Err(unusable("is this project's; run `escrow trust` first")),
            Some((definition, true)) => match definition.launch(self) {
                Ok(launch) => Ok((definition, launch)),
                Err(why) => Err(unusable(&format!("cannot be used: {why}"))),
            },
        }
    }

    fn failure(&self, name: &str, launch: &Launch, undone: &str, fault: &Fault) -> Error {
        let secrets = self.engine().known_secrets().unwrap_or_default();
        let redactor = escrow_text::Redactor::new(secrets.iter().chain(&launch.secrets()));
        let why = launch.explain(self, name, fault);
        Error::Refused(format!("the MCP server {name} was not {undone}: {}", redactor.redact(&why)))
    }
}
