//! `add_dependency`: screened packages, by the project's own package manager.

use escrow_events::{Pending, ToolKind};
use escrow_packages::{Addition, Manifest};
use escrow_policy::{Effect, Grant};
use escrow_project::{Decider, Failure, add_packages};
use escrow_text::tags;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::turn::{Output, Reach, Tool, ToolRun, Turn, object};

#[derive(Deserialize)]
pub(super) struct AddDependency {
    packages: Vec<String>,
    dev: Option<bool>,
    manifest: Option<String>,
}

impl AddDependency {
    fn install(&self, turn: &Turn) -> Result<Addition, Failure> {
        let manifest = match self.manifest.as_deref().filter(|path| !path.is_empty()) {
            Some(path) => Manifest::Named(path),
            None if turn.model.acts_by_tags => Manifest::First,
            None => Manifest::Only,
        };
        let env = turn.project().profile().env();
        Ok(Addition::new(turn.stage(), env, &self.packages, self.dev == Some(true), manifest)?)
    }
}

impl Tool for AddDependency {
    const NAME: &'static str = "add_dependency";
    const LABEL: &'static str = "Install";
    const TAG: Option<tags::Kind> = Some(tags::Kind::AddDependency);
    const KIND: ToolKind = ToolKind::Execute;
    const REACH: Reach = Reach::BuildMode;
    const DESCRIPTION: &'static str =
        "Install and record packages, such as zod@4, httpx>=0.28 or serde[derive]@1.";

    fn schema() -> Value {
        object(
            1,
            json!({
                "packages": {"type": "array", "items": {"type": "string"}},
                "dev": {"type": "boolean"},
                "manifest": {"type": "string", "description": "Its path, if there are several"},
            }),
        )
    }

    fn subject(&self) -> String {
        self.packages.join(" ")
    }

    async fn effects(&self, turn: &Turn) -> Result<Vec<Effect>, Failure> {
        let install = self.install(turn)?.effect();
        // A project's private registry needs the host and the token that the user has granted to commands.
        let mut effects = turn.open_turn.authority.granted_access(Self::NAME, &install.title())?;
        effects.retain(|effect| !matches!(effect, Effect::Access { grant: Grant::Packages, .. }));
        effects.push(install);
        Ok(effects)
    }

    fn deferred(&self, _: &[Effect]) -> Option<Pending> {
        Some(Pending::Install { packages: self.packages.clone(), dev: self.dev == Some(true) })
    }

    async fn run(self, call: ToolRun<'_>) -> Result<Output, Failure> {
        let install = self.install(call.turn)?;
        add_packages(
            &call.turn.open_turn,
            &install,
            &call.permit,
            Decider::Policy(Self::NAME),
            call.id,
        )
        .await
        .map(Output::text)
    }
}
