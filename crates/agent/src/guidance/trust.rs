//! A project's files have authority only at content that the user approved.

use std::collections::BTreeSet;
use std::sync::Mutex;

use escrow_stage::Kind;
use escrow_store::{Actor, Approver, AuditRecord, ContentHash};
use serde::Serialize;

use super::{PROJECT_CONFIG, RULES, commands, files, skills};
use crate::error::Result;
use crate::locked;
use crate::open_turn::OpenTurn;
use crate::policy::{Effect, Refusal};
use crate::project::OpenProject;

/// A steering file's text, and whether it has authority.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Text {
    Approved(String),
    Unapproved(String),
}

/// What `escrow trust` approved.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Trusted {
    /// The steering files that now have authority, relative to the project.
    pub files: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Trust {
    None,
    Stored,
    ForThisRun,
}

/// Says which text of each steering file counts.
pub(crate) struct TrustCheck {
    project: OpenProject,
    trust: Trust,
    /// Files already asked or warned about in this turn.
    raised: Mutex<BTreeSet<String>>,
}

fn pin_name(file: &str) -> String {
    format!("file:{file}")
}

impl TrustCheck {
    pub(crate) fn new(project: &OpenProject, trust_for_run: bool) -> Result<Self> {
        let trust = match trust_for_run {
            true => Trust::ForThisRun,
            false if project.is_trusted()? => Trust::Stored,
            false => Trust::None,
        };
        Ok(Self { project: project.clone(), trust, raised: Mutex::default() })
    }

    pub(crate) fn trusts_project(&self) -> bool {
        self.trust != Trust::None
    }

    /// The text of `file` that has authority, without a question.
    pub(crate) fn approved(&self, file: &str) -> Option<String> {
        match self.trust {
            Trust::None => None,
            Trust::ForThisRun => self.project.steering_file(file, drop),
            Trust::Stored => {
                self.project.steering_file(file, drop).and_then(|_| self.pinned(&pin_name(file)))
            }
        }
    }

    /// The text of `file` to go by. If it has changed, asks once; meanwhile the approved text stands.
    pub(crate) async fn consult(&self, open_turn: &OpenTurn, file: &str) -> Option<Text> {
        let first_time = || locked(&self.raised).insert(file.to_owned());
        let now = self.project.steering_file(file, |why| {
            if first_time() {
                open_turn.channel.warn(why);
            }
        })?;
        let approved = match self.trust {
            Trust::ForThisRun => return Some(Text::Approved(now)),
            Trust::None => return Some(Text::Unapproved(now)),
            Trust::Stored => self.pinned(&pin_name(file)),
        };
        if approved.as_ref() == Some(&now)
            || (first_time() && self.adopt(open_turn, file, approved.as_deref(), &now).await)
        {
            return Some(Text::Approved(now));
        }
        Some(approved.map_or(Text::Unapproved(now), Text::Approved))
    }

    async fn adopt(
        &self,
        open_turn: &OpenTurn,
        file: &str,
        approved: Option<&str>,
        now: &str,
    ) -> bool {
        let (declined, hash) = (format!("declined:{file}"), ContentHash::of(now).to_string());
        if self.pinned(&declined).as_ref() == Some(&hash) {
            return false;
        }
        let change = similar::TextDiff::from_lines(approved.unwrap_or_default(), now)
            .unified_diff()
            .header("approved", "now")
            .to_string();
        let answer = open_turn
            .authority
            .authorize("trust", vec![Effect::Adopt { name: file.to_owned(), change }], ())
            .await;
        let pin = |name: &str, text: &str| {
            self.project
                .store()
                .pin(self.project.scope(), name, text)
                .map_err(|error| open_turn.channel.warn(error.to_string()))
        };
        match answer {
            Ok(_) => return pin(&pin_name(file), now).is_ok(),
            Err(Refusal::Declined(_)) => drop(pin(&declined, &hash)),
            Err(_) => {
                let meanwhile = if approved.is_some() {
                    "has changed since you approved it, so the approved version is used"
                } else {
                    "is new, so it has no authority"
                };
                open_turn
                    .channel
                    .warn(format!("{file} {meanwhile}. `escrow trust` approves it as it is now."));
            }
        }
        false
    }

    fn pinned(&self, name: &str) -> Option<String> {
        Some(self.project.store().pinned(self.project.scope(), name).ok()??.text)
    }
}

impl OpenProject {
    /// Whether the user has trusted this project, or another worktree of it.
    pub fn is_trusted(&self) -> Result<bool> {
        Ok(self.store().is_trusted(&self.repository().key)?)
    }

    /// Trusts the project, and approves its steering files as they are now.
    pub fn trust(&self) -> Result<Trusted> {
        let mut record = AuditRecord::new("trust", Actor::User);
        let mut files = Vec::new();
        for file in self.steering_files()? {
            if let Some(text) = self.steering_file(&file, drop) {
                self.store().pin(self.scope(), &pin_name(&file), &text)?;
                record = record.hashing(&files.len().to_string(), text);
                files.push(file);
            }
        }
        self.store().trust(&self.repository().key)?;
        self.store().audit(AuditRecord {
            project: Some(self.root().to_owned()),
            approver: Some(Approver::Person),
            detail: files.join("\n"),
            ..record
        })?;
        Ok(Trusted { files })
    }

    /// Trusts a copy of the trusted project `original`, with just the steering texts that are approved there.
    pub fn trust_as(&self, original: &Self) -> Result<()> {
        for name in self.steering_files()?.iter().map(|file| pin_name(file)) {
            if let Some(pinned) = self.store().pinned(original.scope(), &name)? {
                self.store().pin(self.scope(), &name, &pinned.text)?;
            }
        }
        self.store().trust(&self.repository().key)?;
        self.record_by_user("trust", format!("as a copy of {}", original.root().display()))
    }

    /// Withdraws trust, with the project's approvals and remembered grants. Says whether there was any.
    pub fn distrust(&self) -> Result<bool> {
        let had_any = self.store().distrust(&self.repository().key)?;
        self.record_by_user("distrust", String::new())?;
        Ok(had_any)
    }

    /// The files that trusting the project would give authority to.
    pub fn steering_files(&self) -> Result<Vec<String>> {
        let mut found: BTreeSet<String> = files::rules_down_to_root(self).into_iter().collect();
        found.extend([PROJECT_CONFIG, ".mcp.json"].map(str::to_owned));
        found.extend(skills::in_project(self).into_iter().chain(commands::in_project(self)));
        let view = self.files().stage(&format!("view-{}", std::process::id()))?;
        let is_rules = |path: &std::path::Path| {
            path.file_name().is_some_and(|name| RULES.iter().any(|rules| name == *rules))
        };
        let nested = view
            .walk(&self.path("")?)?
            .filter(|entry| entry.kind != Kind::Folder && is_rules(entry.path.as_path()));
        found.extend(nested.map(|entry| entry.path.to_string()));
        view.discard()?;
        Ok(found.into_iter().filter(|file| self.root().join(file).exists()).collect())
    }

    fn steering_file(&self, file: &str, warn: impl FnOnce(String)) -> Option<String> {
        files::read(&self.root().join(file), Some(&self.repository().top), warn)
    }
}
