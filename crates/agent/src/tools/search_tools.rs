//! The `search_tools` tool.

use std::collections::BTreeMap;

use escrow_events::ToolKind;
use escrow_project::Failure;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::turn::{Output, Reach, Tool, ToolRun, Turn, are_many, object, spec, usable};

const HITS: usize = 6;
/// How many of the tools that searches have found stay on offer.
const KEPT: usize = 24;

#[derive(Deserialize)]
pub(super) struct SearchTools {
    query: String,
}

impl Tool for SearchTools {
    const NAME: &'static str = "search_tools";
    const LABEL: &'static str = "Search tools";
    const KIND: ToolKind = ToolKind::Other;
    const REACH: Reach = Reach::AnyMode;
    const DESCRIPTION: &'static str =
        "Find tools of MCP servers by keywords. You can then call those that it finds.";

    fn description(turn: &Turn) -> String {
        let (tools, mut counts) = (usable(turn), BTreeMap::<&str, usize>::new());
        tools.iter().for_each(|it| *counts.entry(it.server.name()).or_default() += 1);
        let servers: Vec<_> =
            counts.iter().map(|(server, count)| format!("{server} ({count} tools)")).collect();
        format!("{} The servers: {}.", Self::DESCRIPTION, servers.join(", "))
    }

    fn schema() -> Value {
        object(1, json!({"query": {"type": "string"}}))
    }

    fn is_offered(turn: &Turn) -> bool {
        are_many(turn, &usable(turn))
    }

    fn subject(&self) -> String {
        self.query.clone()
    }

    async fn run(self, call: ToolRun<'_>) -> Result<Output, Failure> {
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
            call.turn.open_turn.session.update(|state| {
                state.found_tools.retain(|known| *known != listed.name);
                state.found_tools.insert(0, listed.name.clone());
                state.found_tools.truncate(KEPT);
            });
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
