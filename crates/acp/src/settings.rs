//! A session's mode, model and effort: as configuration options, and the mode also as a session mode.

use agent_client_protocol::v1::schema::{
    ConfigOptionUpdate, CurrentModeUpdate, SessionConfigOption,
    SessionConfigOptionCategory as Category, SessionConfigOptionValue,
    SessionConfigSelectOption as Choice, SessionMode, SessionModeState, SessionUpdate,
    SetSessionConfigOptionRequest, SetSessionConfigOptionResponse, SetSessionModeResponse,
};
use escrow_agent::{Engine, Mode, Options};

use crate::failure::{Failure, Result};
use crate::locked;
use crate::session::Session;

const MODES: [(Mode, &str, &str); 3] = [
    (Mode::Build, "Build", "Change the project"),
    (Mode::Ask, "Ask", "Answer questions, and change nothing"),
    (Mode::Plan, "Plan", "Write a plan, and change nothing"),
];
const USUAL_EFFORT: &str = "default";
const EFFORTS: [&str; 6] = [USUAL_EFFORT, "off", "low", "medium", "high", "max"];

pub(crate) struct Settings {
    /// The command line's, with the mode and the effort as they now are.
    base: Options,
    /// The model that `base` leads to.
    first_model: String,
    model: String,
    models: Vec<String>,
}

impl Settings {
    /// The picker has the configured models, and the catalog's of each provider that has a key.
    pub(crate) fn new(engine: &Engine, base: Options, model: String) -> Result<Self> {
        let providers = engine.providers()?;
        let keyed: Vec<_> =
            providers.iter().filter(|it| it.stored || it.variable.is_some()).collect();
        let is_usable = |name: &str| {
            name.split_once('/').is_some_and(|(of, _)| keyed.iter().any(|it| it.name == of))
        };
        let mut models = vec![model.clone()];
        let config = engine.config();
        let listed = if keyed.is_empty() { Vec::new() } else { engine.catalog().list() };
        let listed = listed.into_iter().filter(|(name, _)| is_usable(name));
        let listed = listed.map(|(name, _)| name.to_owned());
        for name in config.model.iter().chain(config.models.keys()).cloned().chain(listed) {
            if !models.contains(&name) {
                models.push(name);
            }
        }
        Ok(Self { base, first_model: model.clone(), model, models })
    }

    pub(crate) fn model(&self) -> &str {
        &self.model
    }

    pub(crate) fn options(&self) -> Options {
        self.options_for(&self.model)
    }

    /// Always from the command line's, so that going back to its provider finds its address again.
    fn options_for(&self, model: &str) -> Options {
        let mut options = self.base.clone();
        if model != self.first_model {
            options.model = Some(self.first_model.clone());
            options.set_model(model.to_owned());
        }
        options
    }
}

impl Session {
    pub(crate) fn modes(&self) -> SessionModeState {
        let modes = MODES
            .map(|(mode, name, about)| SessionMode::new(mode.to_string(), name).description(about));
        SessionModeState::new(locked(&self.settings).base.mode.to_string(), modes.into())
    }

    pub(crate) fn config_options(&self) -> Vec<SessionConfigOption> {
        let settings = locked(&self.settings);
        let modes =
            MODES.map(|(mode, name, about)| Choice::new(mode.to_string(), name).description(about));
        let models: Vec<_> = settings.models.iter().map(|it| Choice::new(it.clone(), it)).collect();
        let efforts = EFFORTS.map(|name| Choice::new(name, format!("Effort: {name}")));
        let effort = EFFORTS.into_iter().find(|name| name.parse().ok() == settings.base.effort);
        let select = SessionConfigOption::select;
        vec![
            select("mode", "Mode", settings.base.mode.to_string(), Vec::from(modes))
                .category(Category::Mode),
            select("model", "Model", settings.model.clone(), models).category(Category::Model),
            select(
                "effort",
                "Effort",
                effort.unwrap_or(USUAL_EFFORT).to_owned(),
                Vec::from(efforts),
            )
            .category(Category::ThoughtLevel),
        ]
    }

    pub(crate) fn announce_options(&self) {
        self.peer.update(SessionUpdate::ConfigOptionUpdate(ConfigOptionUpdate::new(
            self.config_options(),
        )));
    }

    /// A running turn keeps the settings that it began with.
    pub(crate) fn set_mode(&self, mode: &str) -> Result<SetSessionModeResponse> {
        locked(&self.settings).base.mode = parse_mode(mode)?;
        self.announce_options();
        Ok(SetSessionModeResponse::new())
    }

    pub(crate) async fn set_model(&self, model: &str) -> Result<()> {
        let options = locked(&self.settings).options_for(model);
        if model != locked(&self.settings).first_model {
            let found = self.project.engine().model_name(&options).await;
            found.map_err(|error| Failure::invalid(error.to_string()))?;
        }
        let mut settings = locked(&self.settings);
        settings.model = model.to_owned();
        if settings.models.iter().all(|listed| listed != model) {
            settings.models.push(model.to_owned());
        }
        Ok(())
    }

    pub(crate) async fn configure(
        &self,
        request: &SetSessionConfigOptionRequest,
    ) -> Result<SetSessionConfigOptionResponse> {
        let SessionConfigOptionValue::ValueId { value } = &request.value else {
            return Err(Failure::invalid("Each option takes one of its listed values."));
        };
        match (&*request.config_id.0, &*value.0) {
            ("mode", mode) => {
                locked(&self.settings).base.mode = parse_mode(mode)?;
                self.peer.update(SessionUpdate::CurrentModeUpdate(CurrentModeUpdate::new(
                    mode.to_owned(),
                )));
            }
            ("model", model) => self.set_model(model).await?,
            ("effort", USUAL_EFFORT) => locked(&self.settings).base.effort = None,
            ("effort", effort) => {
                let unknown =
                    |advice| Failure::invalid(format!("There is no such effort; {advice}."));
                locked(&self.settings).base.effort = Some(effort.parse().map_err(unknown)?);
            }
            _ => {
                return Err(Failure::invalid(
                    "There is no such option; use mode, model or effort.",
                ));
            }
        }
        Ok(SetSessionConfigOptionResponse::new(self.config_options()))
    }
}

fn parse_mode(mode: &str) -> Result<Mode> {
    mode.parse().map_err(|advice| Failure::invalid(format!("There is no such mode; {advice}.")))
}
