//! `config.toml`: the user's, and the narrower one that a trusted project may bring.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::num::NonZeroU32;
use std::path::Path;
use std::str::FromStr;

use escrow_events::Budget;
use escrow_mcp::McpServer;
use escrow_model::{Effort, Providers};
use escrow_packages::PackageRules;
use escrow_policy::{ConsentRules, Grant};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::error::{Error, Result};
use crate::glob::glob;

const VERSION: i64 = 1;
const MAX_BYTES: usize = 1 << 20;

/// How the model acts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Actions {
    /// Native tool calls.
    Tools,
    /// Action tags in plain text.
    Tags,
}

impl FromStr for Actions {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "tools" => Ok(Self::Tools),
            "tags" => Ok(Self::Tags),
            _ => Err("use tools or tags"),
        }
    }
}

/// How the terminal UI calls a user who is in another window.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Notify {
    /// With the terminal's bell.
    #[default]
    Bell,
    /// With a desktop notification, which the terminal shows.
    Desktop,
    /// Not at all.
    Off,
}

/// Returns the part of a model's name before the slash.
pub fn provider_of(model: &str) -> &str {
    model.split_once('/').map_or(model, |(provider, _)| provider)
}

/// The tools that a `[consent]` table may name, each with the tool whose rule it takes when it has none.
#[derive(Clone, Debug, Default)]
pub struct ToolNames(pub Vec<(&'static str, Option<&'static str>)>);

impl ToolNames {
    /// Refuses a key that is neither a tool nor a grant, and fills in the rules that tools inherit.
    pub(crate) fn complete(&self, rules: &mut ConsentRules) -> Result<(), String> {
        let is_tool =
            |name: &str| name.starts_with("mcp__") || self.0.iter().any(|it| it.0 == name);
        rules
            .check_names(is_tool)
            .map_err(|why| format!("[consent]: there is no such tool, and {why}"))?;
        for (tool, other) in &self.0 {
            other.iter().for_each(|other| rules.inherit(tool, other));
        }
        Ok(())
    }
}

/// The user's configuration.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// `PROVIDER/MODEL`.
    pub model: Option<String>,
    /// The address of `model`'s provider.
    pub base_url: Option<String>,
    /// The `PROVIDER/MODEL` that `generate_image` calls. Without one, that tool is not offered.
    pub image_model: Option<String>,
    /// The address of `image_model`'s provider.
    pub image_base_url: Option<String>,
    /// How the model acts.
    pub actions: Option<Actions>,
    /// How hard it reasons.
    pub effort: Option<Effort>,
    /// Hold even safe turns.
    pub review: bool,
    /// Commands that must pass before a turn lands.
    #[serde(deserialize_with = "commands")]
    pub checks: Vec<String>,
    /// How long each of them may run.
    pub check_timeout_seconds: Option<NonZeroU32>,
    /// Further tries for one request.
    pub retries: Option<u32>,
    /// The cap sent with each request.
    pub max_output_tokens: Option<u32>,
    /// How the terminal UI calls a user who is in another window.
    pub notify: Notify,
    /// How long a server may stay silent.
    pub idle_timeout_seconds: Option<u64>,
    /// Remembered grants.
    pub allow: Vec<Grant>,
    /// Always, ask or never, by tool or by grant.
    pub consent: ConsentRules,
    /// Caps for each turn.
    pub budget: Budget,
    /// Caps for each conversation.
    pub conversation_budget: Budget,
    /// Which files a model that acts by tags is shown.
    pub context: ContextRules,
    /// MCP servers, by name, as they were when the file was read.
    pub mcp: BTreeMap<String, McpServer>,
    /// Providers of the user's own, and changes to presets.
    pub providers: Providers,
    /// Where and how to sign in with ChatGPT.
    pub chatgpt: ChatGptConfig,
    /// Corrections to the catalog, by `PROVIDER/MODEL`.
    pub models: escrow_model::ModelOverrides,
    /// How packages are screened.
    pub packages: PackageRules,
    /// How long `escrow gc` keeps what is needed to undo a turn.
    pub retention_days: Option<u64>,
    /// How long an unused conversation is kept. Without it, for ever.
    pub conversation_retention_days: Option<u64>,
    /// How often the model can build an app in one turn.
    pub builds_per_turn: Option<u32>,
}

/// The `[chatgpt]` table.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ChatGptConfig {
    /// The address of the authorization server.
    pub issuer: String,
    /// The loopback port that the browser comes back to. If it is taken, or 0, a free one is used.
    pub port: u16,
    /// How long a sign-in waits for the browser.
    pub wait_seconds: u32,
}

impl Default for ChatGptConfig {
    fn default() -> Self {
        Self { issuer: "https://auth.openai.com".into(), port: 1455, wait_seconds: 600 }
    }
}

/// `.escrow/config.toml`. It has no key that could widen what is allowed.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ProjectConfig {
    pub model: Option<String>,
    pub actions: Option<Actions>,
    pub review: bool,
    #[serde(deserialize_with = "commands")]
    pub checks: Vec<String>,
    pub check_timeout_seconds: Option<NonZeroU32>,
    pub(crate) consent: ConsentRules,
    pub context: ContextRules,
}

/// The `[context]` table.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ContextRules {
    /// Globs of files to show first.
    #[serde(deserialize_with = "globs")]
    pub include: Vec<String>,
    /// Globs of files never to show.
    #[serde(deserialize_with = "globs")]
    pub exclude: Vec<String>,
    /// How many tokens the map and the files may take.
    pub tokens: Option<u64>,
}

fn globs<'de, D: serde::Deserializer<'de>>(source: D) -> Result<Vec<String>, D::Error> {
    let patterns = Vec::<String>::deserialize(source)?;
    for pattern in &patterns {
        if let Err(error) = glob(pattern.trim_end_matches('/')) {
            let why = format!("{pattern:?} is not a glob: {}", error.kind());
            return Err(serde::de::Error::custom(why));
        }
    }
    Ok(patterns)
}

fn commands<'de, D: serde::Deserializer<'de>>(source: D) -> Result<Vec<String>, D::Error> {
    let commands = Vec::<String>::deserialize(source)?;
    if commands.iter().any(|command| command.trim().is_empty()) {
        return Err(serde::de::Error::custom("a check is empty, and so would always pass"));
    }
    Ok(commands)
}

impl Config {
    /// Reads the file, in any encoding. A missing one is an empty one.
    pub fn load(path: &Path, tools: &ToolNames) -> Result<Self> {
        let broken = |why: &dyn std::fmt::Display| {
            Error::Usage(format!(
                "{} cannot be used: {why}. Nothing was done; correct the file and try again",
                path.display()
            ))
        };
        let bytes = match crate::files::read_at_most(path, MAX_BYTES + 1) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Self::default()),
            Ok(bytes) if bytes.len() > MAX_BYTES => {
                return Err(broken(&"it is over the limit of 1 MiB"));
            }
            read => read.map_err(|error| broken(&error))?,
        };
        let document =
            escrow_text::decode(&bytes).ok_or_else(|| broken(&"it is not a text file"))?;
        let mut config: Self = parse(&document.lf_text()).map_err(|why| broken(&why))?;
        tools.complete(&mut config.consent).map_err(|why| broken(&why))?;
        if !(config.budget.is_valid() && config.conversation_budget.is_valid()) {
            return Err(broken(&"a budget is negative or not a number"));
        }
        if config.idle_timeout_seconds == Some(0) || config.max_output_tokens == Some(0) {
            return Err(broken(&"idle_timeout_seconds and max_output_tokens must be at least 1"));
        }
        for (name, server) in &config.mcp {
            server.check(name).map_err(|why| broken(&format_args!("[mcp.{name}]: {why}")))?;
        }
        Ok(config)
    }
}

/// Parses a versioned TOML file. An error gives the line's number but not its text, which may hold a key.
pub(crate) fn parse<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    let explain = |error: toml::de::Error| {
        let before = error.span().and_then(|span| text.get(..span.start));
        let line = before.map(|before| format!("line {}: ", before.matches('\n').count() + 1));
        format!("{}{}", line.unwrap_or_default(), error.message().trim_end())
    };
    let mut table = toml::de::DeTable::parse(text).map_err(explain)?;
    if let Some(version) = table.get_mut().remove("version") {
        let version =
            version.get_ref().as_integer().and_then(|number| number.as_str().parse::<i64>().ok());
        if version != Some(VERSION) {
            return Err(format!(
                "its version is not {VERSION}, the only one that this Escrow reads; upgrade Escrow"
            ));
        }
    }
    T::deserialize(toml::de::Deserializer::from(table)).map_err(explain)
}
