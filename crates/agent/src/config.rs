//! `config.toml`: the user's, and the narrower one that a trusted project may bring.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::Path;

use escrow_model::{Effort, Providers};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::error::{Error, Result};
use crate::options::Actions;
use crate::policy::{Grant, Rule};
use crate::usage::Budget;

const VERSION: i64 = 1;
const MAX_BYTES: usize = 1 << 20;
/// An action tag that has no rule of its own follows that of the tool which does its job.
const TAGS_LIKE_TOOLS: [(&str, &str); 2] =
    [("search_replace", "edit_file"), ("copy_file", "write_file")];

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
    /// Further tries for one request.
    pub retries: Option<u32>,
    /// The cap sent with each request.
    pub max_output_tokens: Option<u32>,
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
    pub mcp: BTreeMap<String, crate::McpServer>,
    /// Providers of the user's own, and changes to presets.
    pub providers: Providers,
    /// Corrections to the catalog, by `PROVIDER/MODEL`.
    pub models: escrow_model::ModelOverrides,
    /// How packages are screened.
    pub packages: crate::PackageRules,
    /// How long `escrow gc` keeps what is needed to undo a turn.
    pub retention_days: Option<u64>,
    /// How long an unused conversation is kept. Without it, for ever.
    pub conversation_retention_days: Option<u64>,
    /// How often the model can build an app in one turn.
    pub builds_per_turn: Option<u32>,
}

/// `.escrow/config.toml`. It has no key that could widen what is allowed.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct ProjectConfig {
    pub(crate) model: Option<String>,
    pub(crate) actions: Option<Actions>,
    pub(crate) review: bool,
    pub(crate) consent: ConsentRules,
    pub(crate) context: ContextRules,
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
        if let Err(error) = crate::tools::glob(pattern.trim_end_matches('/')) {
            let why = format!("{pattern:?} is not a glob: {}", error.kind());
            return Err(serde::de::Error::custom(why));
        }
    }
    Ok(patterns)
}

/// The `[consent]` table, whose keys are tools or grants.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(try_from = "BTreeMap<String, Rule>")]
pub struct ConsentRules {
    /// Rules by tool name.
    pub tools: BTreeMap<String, Rule>,
    /// Rules by grant.
    pub grants: Vec<(Grant, Rule)>,
}

impl TryFrom<BTreeMap<String, Rule>> for ConsentRules {
    type Error = String;

    fn try_from(table: BTreeMap<String, Rule>) -> Result<Self, String> {
        let mut rules = Self::default();
        for (key, rule) in table {
            match key.parse() {
                Ok(grant) => rules.grants.push((grant, rule)),
                Err(_) if crate::tools::is_tool_name(&key) => drop(rules.tools.insert(key, rule)),
                // A misspelt "never" must not pass for a ban.
                Err(not_a_grant) => {
                    return Err(format!("there is no such tool, and {not_a_grant}"));
                }
            }
        }
        for (tag, tool) in TAGS_LIKE_TOOLS {
            if let Some(rule) = rules.tools.get(tool).copied() {
                rules.tools.entry(tag.into()).or_insert(rule);
            }
        }
        Ok(rules)
    }
}

impl ConsentRules {
    /// Adds those of a project's rules that allow less.
    pub(crate) fn tighten(&mut self, project: &Self) {
        for (tool, rule) in project.tools.iter().filter(|(_, rule)| **rule != Rule::Always) {
            self.tools
                .entry(tool.clone())
                .and_modify(|own| *own = (*own).max(*rule))
                .or_insert(*rule);
        }
        self.grants
            .extend(project.grants.iter().filter(|(_, rule)| *rule != Rule::Always).cloned());
    }
}

impl Config {
    /// Reads the file, in any encoding. A missing one is an empty one.
    pub fn load(path: &Path) -> Result<Self> {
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
        let config: Self = parse(&document.lf_text()).map_err(|why| broken(&why))?;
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
