//! `use_skill`: loads the body of a skill that the system prompt lists.

use escrow_events::ToolKind;
use escrow_project::Failure;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::turn::{Output, Reach, Tool, ToolRun, Turn, object};

#[derive(Deserialize)]
pub(super) struct UseSkill {
    name: String,
    file: Option<String>,
}

impl Tool for UseSkill {
    const NAME: &'static str = "use_skill";
    const LABEL: &'static str = "Use a skill";
    const KIND: ToolKind = ToolKind::Read;
    const REACH: Reach = Reach::AnyMode;
    const ALIASES: &'static [(&'static str, &'static str)] = &[("skill", "name")];
    const DESCRIPTION: &'static str = "Load a skill's instructions, or a file from its folder.";

    fn schema() -> Value {
        object(1, json!({"name": {"type": "string"}, "file": {"type": "string"}}))
    }

    fn is_offered(turn: &Turn) -> bool {
        !turn.guidance.skills.is_empty()
    }

    fn subject(&self) -> String {
        self.name.clone()
    }

    async fn run(self, call: ToolRun<'_>) -> Result<Output, Failure> {
        let skill = call.turn.guidance.skills.iter().find(|skill| skill.name == self.name);
        let skill = skill.ok_or_else(|| {
            Failure("There is no such skill, or the user has not approved it.".into())
        })?;
        match self.file {
            None => Ok(Output::text(format!(
                "The skill's folder is {}.\n\n{}",
                skill.folder.display(),
                skill.body
            ))),
            Some(file) => skill.read(&file).map(Output::text).map_err(Failure),
        }
    }
}
