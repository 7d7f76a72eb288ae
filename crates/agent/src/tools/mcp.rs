//! `mcp__SERVER__TOOL`, `search_tools` and `read_resource`.

use std::collections::BTreeMap;
use std::sync::Arc;

use escrow_model::ToolSpec;
use futures_util::future::BoxFuture;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Action, Call, Failure, Output, Reach, Tool, object};
use crate::event::ToolKind;
use crate::mcp::{Listed, PREFIX, Request, Server, render};
use crate::outcome::Pending;
use crate::policy::Effect;
use crate::turn::Turn;

/// Past either limit, the model searches the tools instead of carrying them.
const CARRIED: usize = 40;
const CARRIED_BYTES: usize = 40 << 10;
const DESCRIPTION_BYTES: usize = 4096;
const HITS: usize = 6;

fn usable(turn: &Turn) -> Vec<Arc<Listed>> {
    let mut tools = turn.open_turn.session.mcp.tools();
    tools.retain(|listed| listed.is_usable);
    tools
}

pub(super) fn has_any(turn: &Turn) -> bool {
    !usable(turn).is_empty()
}

fn are_many(turn: &Turn, tools: &[Arc<Listed>]) -> bool {
    let size = |it: &Arc<Listed>| it.tool.description.len() + it.tool.schema.to_string().len();
    // A token is about four bytes, so this is an eighth of a small window.
    let room = CARRIED_BYTES.min(usize::try_from(turn.model.window / 2).unwrap_or(usize::MAX));
    tools.len() > CARRIED || tools.iter().map(size).sum::<usize>() > room
}

fn spec(listed: &Listed) -> ToolSpec {
    // Providers want an object with properties, and some refuse `$schema`.
    let mut schema = listed.tool.schema.as_object().cloned().unwrap_or_default();
    schema.shift_remove("$schema");
    schema.insert("type".into(), "object".into());
    schema.entry("properties").or_insert(json!({}));
    let description = escrow_text::ellipsize(&listed.tool.description, DESCRIPTION_BYTES);
    ToolSpec { name: listed.name.clone(), description: description.into(), schema: schema.into() }
}

/// Adds the servers' tools to a request's, and names the servers in the tools that reach them.
pub(super) fn offer(turn: &Turn, reach: Reach, specs: &mut Vec<ToolSpec>) {
    let (hub, tools) = (&turn.open_turn.session.mcp, usable(turn));
    for spec in specs.iter_mut() {
        let servers = match spec.name.as_str() {
            ReadResource::NAME => hub.with_resources(),
            SearchTools::NAME => {
                let mut counts = BTreeMap::<&str, usize>::new();
                tools.iter().for_each(|it| *counts.entry(it.server.name()).or_default() += 1);
                counts.iter().map(|(server, count)| format!("{server} ({count} tools)")).collect()
            }
            _ => continue,
        };
        spec.description.push_str(&format!(" The servers: {}.", servers.join(", ")));
    }
    if reach > Reach::Looks {
        let are_many = are_many(turn, &tools);
        specs.extend(
            tools.iter().filter(|it| !are_many || hub.was_found(&it.name)).map(|it| spec(it)),
        );
    }
}

/// Understands a call to a server's tool. `None` if the name is not of that form.
pub(super) fn parse(
    turn: &Turn,
    name: &str,
    arguments: &Value,
) -> Option<Result<Box<dyn Action>, Failure>> {
    let (server, _) = name.strip_prefix(PREFIX)?.split_once("__")?;
    let hub = &turn.open_turn.session.mcp;
    let understand = || {
        hub.approved(server).map_err(Failure)?;
        let listed =
            hub.tools().into_iter().find(|listed| listed.name == name).ok_or_else(|| {
                Failure(format!(
                    "The MCP server {server} has no such tool that the user has approved."
                ))
            })?;
        listed.tool.check(arguments).map_err(|why| {
            Failure(format!(
                "The arguments do not fit {name}: {}. Nothing was done. Its schema: {}",
                escrow_text::ellipsize(&why, 600),
                listed.tool.schema
            ))
        })?;
        Ok(Box::new(ServerCall { listed, arguments: arguments.clone() }) as Box<dyn Action>)
    };
    Some(understand())
}

struct ServerCall {
    listed: Arc<Listed>,
    arguments: Value,
}

impl Action for ServerCall {
    fn kind(&self) -> ToolKind {
        ToolKind::Other
    }

    fn reach(&self) -> Reach {
        if self.listed.tool.read_only { Reach::Converses } else { Reach::Changes }
    }

    fn subject(&self) -> String {
        escrow_text::ellipsize(&self.arguments.to_string(), 200).into_owned()
    }

    fn effects<'a>(&'a self, _: &'a Turn) -> BoxFuture<'a, Result<Vec<Effect>, Failure>> {
        Box::pin(async { Ok(vec![self.listed.effect(format!("{:#}", self.arguments))]) })
    }

    fn deferred(&self, _: &[Effect]) -> Option<Pending> {
        None
    }

    fn run<'a>(self: Box<Self>, call: Call<'a>) -> BoxFuture<'a, Result<Output, Failure>> {
        Box::pin(async move {
            let Self { listed, arguments } = *self;
            ask(&listed.server, &call, Request::Tool(&listed.own_name), arguments).await
        })
    }
}

async fn ask(
    server: &Server,
    call: &Call<'_>,
    request: Request<'_>,
    arguments: Value,
) -> Result<Output, Failure> {
    let answer = server.request(&call.turn.open_turn, &call.permit, request, arguments).await?;
    let mut output = render(&answer.value);
    let generated = std::mem::take(&mut output.generated).into_iter();
    let by = escrow_store::Actor::Server(server.name().to_owned());
    let saved = call.turn.open_turn.save_media(generated, &[], &by);
    crate::media::add_placeholders(&mut output.text, &saved);
    if !call.turn.model.sees_images && !std::mem::take(&mut output.images).is_empty() {
        output.text.push_str("\n[This model cannot see images.]");
    }
    output.text.push_str(&answer.notes);
    Ok(output)
}

#[derive(Deserialize)]
pub(super) struct SearchTools {
    query: String,
}

impl Tool for SearchTools {
    const NAME: &'static str = "search_tools";
    const KIND: ToolKind = ToolKind::Other;
    const REACH: Reach = Reach::Converses;
    const DESCRIPTION: &'static str =
        "Find tools of MCP servers by keywords. You can then call those that it finds.";

    fn schema() -> Value {
        object(1, json!({"query": {"type": "string"}}))
    }

    fn is_offered(turn: &Turn) -> bool {
        are_many(turn, &usable(turn))
    }

    fn subject(&self) -> String {
        self.query.clone()
    }

    async fn run(self, call: Call<'_>) -> Result<Output, Failure> {
        let tools = usable(call.turn);
        let texts: Vec<[String; 2]> = tools
            .iter()
            .map(|it| [it.name.to_lowercase(), it.tool.description.to_lowercase()])
            .collect();
        let mut scores = vec![0.0; tools.len()];
        let query = self.query.to_lowercase();
        for word in query.split(|c: char| !c.is_alphanumeric()).filter(|it| !it.is_empty()).take(32)
        {
            let stem = word.strip_suffix('s').filter(|stem| stem.len() > 2).unwrap_or(word);
            let weight = |[name, description]: &[String; 2]| {
                3.0 * f64::from(name.contains(stem)) + f64::from(description.contains(stem))
            };
            // A word that many tools have says little.
            let having = texts.iter().filter(|text| weight(text) > 0.0).count().max(1);
            let rarity = (1.0 + tools.len() as f64 / having as f64).ln();
            scores.iter_mut().zip(&texts).for_each(|(score, text)| *score += rarity * weight(text));
        }
        let mut hits: Vec<_> = scores.into_iter().zip(&tools).filter(|hit| hit.0 > 0.0).collect();
        hits.sort_by(|a, b| b.0.total_cmp(&a.0));
        let mut lines = Vec::new();
        for (_, listed) in hits.iter().take(HITS) {
            call.turn.open_turn.session.mcp.note_found(&listed.name);
            let spec = spec(listed);
            lines.push(format!("{}: {}\n{}", spec.name, spec.description, spec.schema));
        }
        let rest: Vec<&str> = match hits.get(HITS..) {
            _ if hits.is_empty() => tools.iter().map(|listed| listed.name.as_str()).collect(),
            rest => rest.unwrap_or_default().iter().map(|hit| hit.1.name.as_str()).collect(),
        };
        if hits.is_empty() || !rest.is_empty() {
            let lead = if hits.is_empty() { "No tool matches. There are" } else { "Also" };
            lines.push(format!("{lead}: {}", escrow_text::ellipsize(&rest.join(", "), 4000)));
        }
        Ok(Output::text(lines.join("\n\n")))
    }
}

#[derive(Deserialize)]
pub(super) struct ReadResource {
    server: String,
    uri: Option<String>,
}

impl Tool for ReadResource {
    const NAME: &'static str = "read_resource";
    const KIND: ToolKind = ToolKind::Fetch;
    const REACH: Reach = Reach::Converses;
    const DESCRIPTION: &'static str =
        "Read an MCP server's resource, or list them if uri is left out.";

    fn schema() -> Value {
        object(1, json!({"server": {"type": "string"}, "uri": {"type": "string"}}))
    }

    fn is_offered(turn: &Turn) -> bool {
        !turn.open_turn.session.mcp.with_resources().is_empty()
    }

    fn subject(&self) -> String {
        format!("{} {}", self.server, self.uri.as_deref().unwrap_or_default()).trim_end().to_owned()
    }

    async fn effects(&self, turn: &Turn) -> Result<Vec<Effect>, Failure> {
        turn.open_turn.session.mcp.approved(&self.server).map_err(Failure)?;
        Ok(vec![Effect::Mcp {
            server: self.server.clone(),
            tool: Self::NAME.into(),
            arguments: self.uri.clone().unwrap_or_else(|| "List its resources.".into()),
            read_only: true,
        }])
    }

    async fn run(self, call: Call<'_>) -> Result<Output, Failure> {
        let server = call.turn.open_turn.session.mcp.approved(&self.server).map_err(Failure)?;
        let uri = self.uri.as_deref().filter(|uri| !uri.is_empty());
        ask(&server, &call, uri.map_or(Request::Resources, Request::Resource), Value::Null).await
    }
}
