//! Skills: a name and a description in the system prompt, and a body that is loaded on use.

use std::path::{Path, PathBuf};

use escrow_project::{OpenTurn, SteeringText, TrustCheck, steering, summary};

const NAME_BYTES: usize = 64;
const DESCRIPTION_BYTES: usize = 1024;

pub(crate) struct Skill {
    pub(crate) name: String,
    pub(crate) description: String,
    pub(crate) body: String,
    pub(crate) folder: PathBuf,
}

impl Skill {
    fn new(file: &Path, text: &str) -> Option<Self> {
        let folder = file.parent()?.to_owned();
        let name = steering::front_matter(text, "name").0.unwrap_or_else(|| {
            folder.file_name().unwrap_or_default().to_string_lossy().into_owned()
        });
        let (description, body) = steering::front_matter(text, "description");
        let description = description.unwrap_or_else(|| summary(body));
        let cut = |text: &str, bytes| escrow_text::truncate(text, bytes).to_owned();
        Some(Self {
            name: cut(&name, NAME_BYTES),
            description: cut(&description, DESCRIPTION_BYTES),
            body: body.to_owned(),
            folder,
        })
    }

    /// Another file in the skill's folder.
    pub(crate) fn read(&self, file: &str) -> Result<String, String> {
        let folder = self.folder.canonicalize().map_err(|error| error.to_string())?;
        steering::read(&folder.join(file), Some(&folder), drop)
            .ok_or_else(|| "The skill's folder has no such text file.".to_owned())
    }
}

/// The project's approved skills, then the user's own. The first of a name wins.
pub(super) async fn find(open_turn: &OpenTurn, trust: &TrustCheck) -> Vec<Skill> {
    let mut found = Vec::new();
    for name in steering::project_skills(&open_turn.project) {
        if let Some(SteeringText::Approved(text)) =
            trust.consult(&open_turn.authority, &open_turn.channel, &name).await
        {
            found.extend(Skill::new(&open_turn.project.root().join(name), &text));
        }
    }
    for folder in
        steering::own_folders(&open_turn.project, "skills", &[".agents/skills", ".claude/skills"])
    {
        for file in
            steering::names_in(&folder).into_iter().map(|name| folder.join(name).join("SKILL.md"))
        {
            found.extend(
                steering::read(&file, None, |why| open_turn.channel.warn(why))
                    .and_then(|text| Skill::new(&file, &text)),
            );
        }
    }
    let mut names = std::collections::BTreeSet::new();
    found.retain(|skill| names.insert(skill.name.clone()));
    found
}
