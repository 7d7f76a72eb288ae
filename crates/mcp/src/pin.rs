//! What the user approved of a server. It is also all that the model is told, so a turn needs no running server.

use std::collections::BTreeMap;
use std::fmt::Write;

use serde::{Deserialize, Serialize};
use serde_json::Value;

const VERSION: u32 = 1;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Pin {
    pub version: u32,
    /// The description of its launch.
    pub launch: String,
    pub offer: Offer,
    /// It needs the `initialize` handshake, so discovery is not tried first.
    pub handshakes: bool,
}

/// What a server says that it has.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Offer {
    pub tools: BTreeMap<String, PinnedTool>,
    pub prompts: BTreeMap<String, PinnedPrompt>,
    pub has_resources: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PinnedTool {
    pub description: String,
    pub schema: Value,
    /// The server's own claim.
    pub read_only: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PinnedPrompt {
    pub description: String,
    /// Each name, and whether it must be given.
    pub arguments: Vec<(String, bool)>,
}

impl Pin {
    pub fn new(launch: &str, offer: Offer, handshakes: bool) -> Self {
        Self { version: VERSION, launch: launch.to_owned(), offer, handshakes }
    }

    pub fn parse(text: &str) -> Result<Self, String> {
        serde_json::from_str(text).ok().filter(|pin: &Self| pin.version == VERSION).ok_or_else(
            || "its approval was stored by a newer Escrow; upgrade, or approve it again".into(),
        )
    }

    /// All of it for a person to read, or what differs from `approved`.
    pub fn change_from(&self, approved: Option<&Self>) -> String {
        approved.map_or_else(|| self.text(), |approved| diff(&approved.text(), &self.text()))
    }

    fn text(&self) -> String {
        let mut text = self.launch.clone();
        for (name, tool) in &self.offer.tools {
            let claim = if tool.read_only { ", read-only by its own word" } else { "" };
            let description = tool.description.replace('\n', "\n  ");
            let _ = writeln!(text, "\ntool {name}{claim}\n  {description}\n  {}", tool.schema);
        }
        for (name, prompt) in &self.offer.prompts {
            let description = prompt.description.replace('\n', "\n  ");
            let _ = writeln!(text, "\nprompt {name}{}\n  {description}", prompt.usage());
        }
        if self.offer.has_resources {
            text.push_str("\nresources\n");
        }
        text
    }
}

impl PinnedPrompt {
    /// Its arguments, as they follow its name.
    pub fn usage(&self) -> String {
        let shown = |(name, required): &(String, bool)| match required {
            true => format!(" <{name}>"),
            false => format!(" [{name}]"),
        };
        self.arguments.iter().map(shown).collect()
    }
}

pub fn diff(approved: &str, now: &str) -> String {
    similar::TextDiff::from_lines(approved, now)
        .unified_diff()
        .header("approved", "now")
        .to_string()
}

impl PinnedTool {
    /// Says how `arguments` fail its schema. A reference to any other document is never followed.
    pub fn check(&self, arguments: &Value) -> Result<(), String> {
        let mut schemas = boon::Schemas::new();
        let mut compile = |schema: Value| {
            let mut compiler = boon::Compiler::new();
            compiler.use_loader(Box::new(boon::SchemeUrlLoader::new()));
            compiler.add_resource("mcp:///tool", schema).map_err(|why| why.to_string())?;
            compiler.compile("mcp:///tool", &mut schemas).map_err(|why| why.to_string())
        };
        let schema = compile(self.schema.clone()).or_else(|_| compile(lenient(&self.schema)));
        let schema = schema.map_err(|why| format!("the server's own schema is invalid ({why})"))?;
        schemas.validate(arguments, schema).map_err(|error| {
            let causes: Vec<String> = error.causes.iter().map(ToString::to_string).collect();
            causes.join("; ")
        })
    }
}

/// The schema as older generators mean it, less the patterns, some of which need backtracking.
fn lenient(schema: &Value) -> Value {
    fn strip(value: &mut Value) {
        match value {
            Value::Object(fields) => {
                fields.retain(|key, value| !(key == "pattern" && value.is_string()));
                fields.values_mut().for_each(strip);
            }
            Value::Array(items) => items.iter_mut().for_each(strip),
            _ => {}
        }
    }
    let mut schema = schema.clone();
    strip(&mut schema);
    if let Some(fields) = schema.as_object_mut() {
        fields.entry("$schema").or_insert("http://json-schema.org/draft-07/schema#".into());
    }
    schema
}
