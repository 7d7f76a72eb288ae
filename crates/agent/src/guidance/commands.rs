//! Markdown slash commands: `/name arguments` stands for the text of `name.md`.

use std::path::{Path, PathBuf};

use serde::Serialize;

use super::{Text, TrustCheck, files};
use crate::open_turn::OpenTurn;
use crate::project::OpenProject;

const FOLDERS: [&str; 5] = [
    ".escrow/commands",
    ".claude/commands",
    ".cursor/commands",
    ".opencode/commands",
    ".opencode/command",
];

/// A command that the user or the project has written.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct SlashCommand {
    /// What follows the slash.
    pub name: String,
    /// One line about it.
    pub description: String,
}

fn markdown_in(folder: &Path) -> impl Iterator<Item = String> + use<> {
    files::names_in(folder).into_iter().filter(|name| name.ends_with(".md"))
}

/// Where the project's commands are, relative to its root.
pub(super) fn in_project(project: &OpenProject) -> Vec<String> {
    FOLDERS
        .iter()
        .flat_map(|folder| {
            markdown_in(&project.root().join(folder)).map(move |name| format!("{folder}/{name}"))
        })
        .collect()
}

fn own(project: &OpenProject) -> Vec<PathBuf> {
    let folders = files::own_folders(project, "commands", &[".claude/commands", ".codex/prompts"]);
    folders.iter().flat_map(|folder| markdown_in(folder).map(|name| folder.join(name))).collect()
}

fn name_of(file: impl AsRef<Path>) -> String {
    file.as_ref().file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

impl OpenProject {
    /// The commands that a prompt can start with: the project's approved ones, the user's own, and MCP servers'.
    pub fn slash_commands(&self, trust_for_run: bool) -> crate::Result<Vec<SlashCommand>> {
        let trust = TrustCheck::new(self, trust_for_run)?;
        let project = in_project(self)
            .into_iter()
            .filter_map(|file| Some((name_of(&file), trust.approved(&file)?)));
        let own = own(self)
            .into_iter()
            .filter_map(|file| Some((name_of(&file), files::read(&file, None, drop)?)));
        let mut commands: Vec<SlashCommand> = Vec::new();
        for (name, text) in project.chain(own) {
            let (description, body) = files::front_matter(&text, "description");
            if commands.iter().all(|known| known.name != name) {
                commands.push(SlashCommand {
                    name,
                    description: crate::open_turn::summary(description.as_deref().unwrap_or(body)),
                });
            }
        }
        commands.extend(self.mcp_servers(trust_for_run)?.into_iter().flat_map(|it| it.prompts));
        Ok(commands)
    }
}

impl TrustCheck {
    /// The prompt with its leading command filled in. Any other prompt comes back as it is.
    pub(crate) async fn expand(&self, open_turn: &OpenTurn, prompt: String) -> String {
        let Some(rest) = prompt.strip_prefix('/') else { return prompt };
        let (name, arguments) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
        let mut text = None;
        if let Some(file) =
            in_project(&open_turn.project).into_iter().find(|file| name_of(file) == name)
        {
            match self.consult(open_turn, &file).await {
                Some(Text::Approved(approved)) => text = Some(approved),
                _ => open_turn.channel.warn(format!("{file} was not used, because you have not approved it. `escrow trust` does that.")),
            }
        }
        let own = || {
            files::read(
                &own(&open_turn.project).into_iter().find(|file| name_of(file) == name)?,
                None,
                |why| open_turn.channel.warn(why),
            )
        };
        text.or_else(own)
            .map(|text| fill(files::front_matter(&text, "description").1, arguments.trim()))
            .unwrap_or(prompt)
    }
}

/// One pass, so that a `$1` inside an argument stays as it is. Arguments that have no place go at the end.
fn fill(template: &str, arguments: &str) -> String {
    let mut pieces = template.split('$');
    let mut text = pieces.next().unwrap_or_default().to_owned();
    let mut used = false;
    for piece in pieces {
        let digit =
            piece.chars().next().and_then(|first| first.to_digit(10)).filter(|digit| *digit > 0);
        let (value, rest) = match (piece.strip_prefix("ARGUMENTS"), digit) {
            (Some(rest), _) => (arguments, rest),
            (None, Some(digit)) => (
                arguments.split_whitespace().nth(digit as usize - 1).unwrap_or_default(),
                piece.get(1..).unwrap_or_default(),
            ),
            (None, None) => ("$", piece),
        };
        used |= rest.len() < piece.len();
        text.extend([value, rest]);
    }
    if used || arguments.is_empty() { text } else { format!("{text}\n\n{arguments}") }
}
