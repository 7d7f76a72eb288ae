//! The commands that a prompt can start with.

use escrow_project::{OpenProject, Result};

use crate::guidance::{SlashCommand, written_commands};

/// Returns the project's approved commands, the user's own, and the prompts of MCP servers.
pub fn slash_commands(project: &OpenProject, trust_for_run: bool) -> Result<Vec<SlashCommand>> {
    let mut commands = written_commands(project, trust_for_run)?;
    commands
        .extend(crate::mcp::servers(project, trust_for_run)?.into_iter().flat_map(|it| it.prompts));
    Ok(commands)
}
