//! How a server is described: in `config.toml`, in a project's `.mcp.json`, or by an editor.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use escrow_sandbox::HostRule;
use serde::{Deserialize, Serialize};

const DEFAULT_SECONDS: u64 = 60;
const MAX_SECONDS: u64 = 3600;
const NAME_BYTES: usize = 32;

/// One `[mcp.NAME]` table. `${VAR}` and `${VAR:-default}` expand in its text.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct McpServer {
    /// The program of a local server.
    pub command: Option<String>,
    /// Its arguments.
    pub args: Vec<String>,
    /// Its variables.
    pub env: BTreeMap<String, String>,
    /// Each `HOST[:PORT]` that it may reach, or `packages` for the registries.
    pub network: Vec<String>,
    /// Paths that it may read, besides those in its command.
    pub read: Vec<String>,
    /// Paths outside the project that it may change.
    pub write: Vec<String>,
    /// Whether it works in a copy of the project. By default, if its command names a path there.
    pub project: Option<bool>,
    /// Runs it outside the sandbox, with all of the user's access.
    pub unconfined: bool,
    /// The address of a remote server.
    pub url: Option<String>,
    /// Sent with each request to it.
    pub headers: BTreeMap<String, String>,
    /// How to log in to it, where the defaults do not do.
    pub oauth: McpOAuth,
    /// How long it may take to start or to answer.
    pub timeout_seconds: Option<u64>,
    /// Leaves it out.
    pub disabled: bool,
}

/// The `oauth` table of a remote server.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct McpOAuth {
    /// A client that was registered beforehand.
    pub client_id: Option<String>,
    /// That client's secret.
    pub client_secret: Option<String>,
    /// The address of a client ID metadata document.
    pub client_metadata_url: Option<String>,
    /// The scopes to ask for, in place of those that the server names.
    pub scopes: Vec<String>,
    /// The loopback port of the redirect. By default, a free one.
    pub port: Option<u16>,
    /// Names `localhost` in the redirect, in place of `127.0.0.1`, for a client that was registered so.
    pub localhost: bool,
    /// Logs in as the client itself, with no browser.
    pub client_credentials: bool,
}

/// Who described a server.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum McpOrigin {
    /// The user's `config.toml`.
    User,
    /// The project's `.mcp.json`.
    Project,
    /// A front end, for one conversation.
    Editor,
}

impl fmt::Display for McpOrigin {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::User => "config.toml",
            Self::Project => ".mcp.json",
            Self::Editor => "the editor",
        })
    }
}

impl McpServer {
    /// A program that speaks over its standard input and output.
    pub fn local(
        command: impl Into<String>,
        args: Vec<String>,
        env: impl IntoIterator<Item = (String, String)>,
    ) -> Self {
        Self {
            command: Some(command.into()),
            args,
            env: env.into_iter().collect(),
            ..Self::default()
        }
    }

    /// A server that speaks Streamable HTTP.
    pub fn remote(
        url: impl Into<String>,
        headers: impl IntoIterator<Item = (String, String)>,
    ) -> Self {
        Self { url: Some(url.into()), headers: headers.into_iter().collect(), ..Self::default() }
    }

    /// Says what is wrong with it, as far as that shows without starting it.
    pub fn check(&self, name: &str) -> Result<(), String> {
        if plain_name(name) != name {
            return Err(format!(
                "a server's name is up to {NAME_BYTES} letters, digits, hyphens and single underscores, such as {}",
                plain_name(name)
            ));
        }
        let has_local_keys = [&self.args, &self.network, &self.read, &self.write]
            .iter()
            .any(|list| !list.is_empty())
            || !self.env.is_empty()
            || self.project.is_some()
            || self.unconfined;
        let has_remote_keys = !self.headers.is_empty() || self.oauth != McpOAuth::default();
        let oauth = &self.oauth;
        let problem = match (self.command.as_deref(), self.url.as_deref()) {
            (None, None) | (Some(_), Some(_)) => "give either a command or a url",
            (Some(""), _) => "the command is empty",
            (Some(command), _) if command.contains("://") => {
                "an address is a url, with no arguments"
            }
            (Some(_), _) if has_remote_keys => "headers and oauth go with a url",
            (_, Some(_)) if has_local_keys => {
                "args, env, network, read, write, project and unconfined go with a command"
            }
            (_, Some(url)) if !url.contains("${") && web_address(url).is_none() => {
                "the url is not an http or https address"
            }
            _ if oauth.client_secret.is_some() && oauth.client_id.is_none() => {
                "a client_secret needs its client_id"
            }
            _ if oauth.client_credentials && oauth.client_secret.is_none() => {
                "client_credentials needs a client_id and a client_secret"
            }
            _ if !(1..=MAX_SECONDS).contains(&self.timeout_seconds.unwrap_or(1)) => {
                "timeout_seconds is from 1 to 3600"
            }
            _ => return self.hosts().map(drop),
        };
        Err(problem.into())
    }

    pub fn hosts(&self) -> Result<Vec<HostRule>, String> {
        let hosts = self.network.iter().filter(|host| *host != "packages");
        hosts.map(|host| host.parse().map_err(|why| format!("network: {why}"))).collect()
    }

    pub fn timeout(&self) -> Duration {
        Duration::from_secs(self.timeout_seconds.unwrap_or(DEFAULT_SECONDS))
    }

    /// The command line or the address, unexpanded.
    pub fn target(&self) -> String {
        let quoted = |word: &String| {
            let is_plain = !word.is_empty()
                && word.chars().all(|c| c.is_ascii_alphanumeric() || "@%+=:,./_-~${}".contains(c));
            if is_plain { word.clone() } else { format!("{word:?}") }
        };
        let words = self.command.iter().chain(&self.args).map(quoted);
        self.url.clone().unwrap_or_else(|| words.collect::<Vec<_>>().join(" "))
    }

    /// The same settings with their variables filled in.
    pub fn expanded(
        &self,
        mut value_of: impl FnMut(&str) -> Option<String>,
    ) -> Result<Self, String> {
        let mut all = self.clone();
        let texts = (all.command.iter_mut().chain(&mut all.args).chain(all.env.values_mut()))
            .chain(all.read.iter_mut().chain(&mut all.write))
            .chain(all.url.iter_mut().chain(all.headers.values_mut()))
            .chain(all.oauth.client_id.iter_mut().chain(&mut all.oauth.client_secret));
        for text in texts {
            *text = expand(text, &mut value_of)?;
        }
        Ok(all)
    }
}

fn expand(text: &str, value_of: &mut impl FnMut(&str) -> Option<String>) -> Result<String, String> {
    let (mut done, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once("${")
        && let Some((inside, after)) = after.split_once('}')
    {
        let (name, default) =
            inside.split_once(":-").map_or((inside, None), |(name, default)| (name, Some(default)));
        let value = value_of(name).or(default.map(str::to_owned));
        done.push_str(before);
        done.push_str(&value.ok_or_else(|| format!("it uses ${{{name}}}, which is not set"))?);
        rest = after;
    }
    Ok(done + rest)
}

pub(crate) fn web_address(url: &str) -> Option<reqwest::Url> {
    reqwest::Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}

/// A name that can stand between the double underscores of `mcp__SERVER__TOOL`.
pub fn plain_name(name: &str) -> String {
    let words = name.split(|c: char| !c.is_ascii_alphanumeric() && c != '-');
    let joined = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_");
    match escrow_text::truncate(&joined, NAME_BYTES).trim_end_matches('_') {
        "" => "server".into(),
        plain => plain.into(),
    }
}
