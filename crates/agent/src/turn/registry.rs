//! Which tools a turn has: offering them to the model, and understanding its calls.

use escrow_events::ToolKind;
use escrow_model::ToolSpec;
use escrow_project::Failure;
use serde_json::Value;

use super::tool::{AnyCall, Reach, ToolEntry, plain_label};
use super::{Turn, server_tools};

/// Returns the tools that a request offers.
pub(crate) fn offered(turn: &Turn, reach: Reach) -> Vec<ToolSpec> {
    let suitable = native(turn).filter(|tool| {
        tool.reach <= reach && !turn.open_turn.authority.bans(tool.name) && (tool.is_offered)(turn)
    });
    let spec = |tool: &ToolEntry| ToolSpec {
        name: tool.name.into(),
        description: (tool.description)(turn),
        schema: (tool.schema)(),
    };
    let mut specs: Vec<_> = suitable.map(spec).collect();
    if reach > Reach::ReadOnly {
        specs.extend(server_tools::carried(turn));
    }
    specs
}

/// Understands a native call, or says what is wrong with it.
pub(crate) fn parse_call(
    turn: &Turn,
    reach: Reach,
    name: &str,
    arguments: &Value,
) -> Result<Box<dyn AnyCall>, Failure> {
    let Some(tool) = native(turn).find(|tool| tool.name == name) else {
        return server_tools::parse_server_call(turn, name, arguments).unwrap_or_else(|| {
            let names: Vec<String> =
                offered(turn, reach).into_iter().map(|tool| tool.name).collect();
            Err(Failure(format!("There is no such tool. The tools are: {}.", names.join(", "))))
        });
    };
    (tool.parse)(arguments).map_err(|error| {
        Failure(format!(
            "The arguments do not fit {name}: {}. Nothing was done. Its schema: {}",
            escrow_text::ellipsize(&error.to_string(), 300),
            (tool.schema)()
        ))
    })
}

/// Understands the call that an action tag stands for.
pub(crate) fn parse_tag(
    turn: &Turn,
    name: &str,
    arguments: &Value,
) -> Result<Box<dyn AnyCall>, Failure> {
    let tool = turn.tools.iter().find(|tool| tool.name == name);
    let tool = tool.ok_or_else(|| Failure(format!("{name} is not available in this project.")))?;
    Ok((tool.parse)(arguments)?)
}

/// Whether a call to this tool can change what another call finds.
pub(crate) fn may_change(turn: &Turn, name: &str) -> bool {
    let tool = turn.tools.iter().find(|tool| tool.name == name);
    tool.is_none_or(|tool| tool.reach == Reach::BuildMode || tool.kind == ToolKind::Execute)
}

/// Returns the label of the tool, or of the action tag, called `name`.
pub(crate) fn label_of(turn: &Turn, name: &str) -> String {
    turn.tools
        .iter()
        .find(|tool| tool.is_called(name))
        .map_or_else(|| plain_label(name), |tool| tool.label.into())
}

fn native(turn: &Turn) -> impl Iterator<Item = &'static ToolEntry> {
    turn.tools.iter().copied().filter(|tool| tool.stands_for.is_none())
}
