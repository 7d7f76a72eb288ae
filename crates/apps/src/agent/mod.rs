//! An app's part in a turn: the agent sees what it built.

mod actions;
mod browser;
mod check;
mod tools;
mod workbench;

use std::sync::{Arc, Mutex, Weak};

use escrow_agent::extension::{
    BoxFuture, Extension, GuestCall, Landed, ToolInfo, TurnExtension, TurnHandle,
};
use escrow_agent::policy::{Taint, TaintSource};
use escrow_agent::{Engine, Mode, OpenProject};
use serde_json::Value;

pub(crate) use self::workbench::Workbench;
use crate::app::App;
use crate::apps::{Apps, Shared};
use crate::recipe::Recipe;
use crate::registry::Entry;
use crate::types::Problem;
use crate::{locked, now};

const INSTRUCTIONS: &str = "This project is an app that Escrow installs and runs itself, so start no server and install \
nothing that it already lists. The user may not be a programmer: make it work and look finished, and answer in plain words.";
const WITH_TOOLS: &str = " Use check_app rather than the shell to check it. Before your changes land, Escrow looks for new \
type errors and runtime errors.";
const WITH_FORM: &str = " Never ask for a key in the chat: use request_secret.";

/// Gives turns in apps their tools, checks and commits. In any other project it costs one look at the disk.
pub fn register(engine: &Engine) {
    register_builder(engine, Weak::new());
}

pub(crate) fn register_builder(engine: &Engine, builder: Weak<Shared>) {
    engine.extend(Arc::new(crate::database::Databases));
    engine.extend(Arc::new(AppExtension { builder }));
    engine.extend(Arc::new(crate::publish::PublishExtension));
}

struct AppExtension {
    builder: Weak<Shared>,
}

impl AppExtension {
    fn app(&self, project: &OpenProject) -> Option<App> {
        let entry = Some(Entry::of(project)).filter(Entry::exists)?;
        Some(match self.builder.upgrade() {
            Some(builder) => Apps(builder).adopt(entry, project),
            None => App::new(entry, project.clone(), None),
        })
    }
}

impl Extension for AppExtension {
    fn name(&self) -> &'static str {
        "apps"
    }

    fn join(&self, turn: TurnHandle<'_>) -> Option<Arc<dyn TurnExtension>> {
        let app = self.app(turn.project())?;
        let conversation = turn.conversation()?.to_string();
        if locked(&app.0.quoting_logs).remove(&conversation) {
            turn.taint(TaintSource::Logs);
        }
        if app.has_repository() {
            turn.always_commit();
        }
        let commands =
            app.entry().load().inspect_err(|error| turn.warn(&error.to_string())).ok()?.commands;
        let recipe = Recipe::of(&app.entry().files(turn.project().root()).ok()?, &commands);
        let reviews = locked(&app.0.reviewing).remove(&conversation);
        Some(Arc::new(AppGuest {
            has_form: app.0.hub.is_some() && turn.is_attended(),
            has_checks: recipe.types.or(recipe.build).or(recipe.test).is_some(),
            has_browser: browser::find(turn.project().engine().host_env()).is_some(),
            reviews,
            app,
            bench: tokio::sync::Mutex::default(),
            builds: Mutex::default(),
            baseline: Mutex::default(),
        }))
    }

    fn will_land(&self, project: &OpenProject, taint: &Taint) -> Result<(), String> {
        let Some(app) = self.app(project) else { return Ok(()) };
        let updated = app.entry().update(|record| {
            record.taint.extend(taint.iter().cloned());
            record.changed = now();
        });
        // A preview must not take tainted code for clean.
        updated.or_else(|error| if taint.is_empty() { Ok(()) } else { Err(error.to_string()) })
    }

    fn landed<'a>(&'a self, project: &'a OpenProject, _landed: &'a Landed) -> BoxFuture<'a, ()> {
        self.app(project).inspect(App::notice_landing);
        Box::pin(async {})
    }
}

struct AppGuest {
    app: App,
    has_form: bool,
    has_checks: bool,
    has_browser: bool,
    reviews: bool,
    /// Opened when first needed.
    bench: tokio::sync::Mutex<Option<Workbench>>,
    builds: Mutex<u32>,
    /// The problems that the app had without this turn.
    baseline: Mutex<Option<Vec<Problem>>>,
}

impl AppGuest {
    async fn bench(&self) -> crate::Result<tokio::sync::MappedMutexGuard<'_, Workbench>> {
        let mut slot = self.bench.lock().await;
        let bench = match slot.take() {
            Some(bench) => bench,
            None => Workbench::open(&self.app).await?,
        };
        Ok(tokio::sync::MutexGuard::map(slot, |slot| slot.insert(bench)))
    }
}

impl TurnExtension for AppGuest {
    fn instructions(&self, turn: TurnHandle<'_>) -> String {
        let has_tools = !turn.acts_by_tags();
        if !has_tools && self.app.0.hub.is_some() && turn.mode() == Mode::Build {
            return format!(
                "{INSTRUCTIONS}\n{}",
                escrow_text::tags::Kind::Command.prompt().unwrap_or_default()
            );
        }
        let parts = [
            (true, INSTRUCTIONS),
            (has_tools && self.has_checks, WITH_TOOLS),
            (has_tools && self.has_form, WITH_FORM),
        ];
        parts
            .iter()
            .filter(|(applies, _)| *applies && turn.mode() == Mode::Build)
            .map(|(_, text)| *text)
            .collect()
    }

    fn tools(&self) -> Vec<ToolInfo> {
        tools::list(self)
    }

    fn parse(
        self: Arc<Self>,
        name: &str,
        arguments: &Value,
    ) -> serde_json::Result<Box<dyn GuestCall>> {
        tools::parse(self, name, arguments)
    }

    fn check<'a>(&'a self, turn: TurnHandle<'a>) -> BoxFuture<'a, Option<String>> {
        Box::pin(async move {
            let checked = turn.stop().run_until_cancelled(self.check_turn(turn)).await?;
            checked
                .inspect_err(|why| turn.warn(&format!("The app was not checked for errors: {why}")))
                .ok()?
        })
    }
}
