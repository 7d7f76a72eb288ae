//! The requests that read and change a session's mode and model.

use agent_client_protocol::v1::schema::{
    ConfigOptionUpdate, CurrentModeUpdate, SessionConfigOption,
    SessionConfigOptionCategory as Category, SessionConfigOptionValue,
    SessionConfigSelectOption as Choice, SessionMode, SessionModeState, SessionUpdate,
    SetSessionConfigOptionRequest, SetSessionConfigOptionResponse, SetSessionModeResponse,
};
use escrow_agent::Mode;

use crate::failure::{Failure, Result};
use crate::session::Session;
use crate::settings::{EFFORTS, MODES, USUAL_EFFORT};

impl Session {
    pub(crate) fn modes(&self) -> SessionModeState {
        let modes = MODES
            .map(|(mode, name, about)| SessionMode::new(mode.to_string(), name).description(about));
        SessionModeState::new(self.settings.lock().base.mode.to_string(), modes.into())
    }

    pub(crate) fn config_options(&self) -> Vec<SessionConfigOption> {
        let settings = self.settings.lock();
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
        self.settings.lock().base.mode = parse_mode(mode)?;
        self.announce_options();
        Ok(SetSessionModeResponse::new())
    }

    pub(crate) async fn set_model(&self, model: &str) -> Result<()> {
        let options = self.settings.lock().options_for(model);
        if model != self.settings.lock().first_model {
            let found = self.engine.model_name(None, &options).await;
            found.map_err(|error| Failure::invalid(error.to_string()))?;
        }
        let mut settings = self.settings.lock();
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
                self.settings.lock().base.mode = parse_mode(mode)?;
                self.peer.update(SessionUpdate::CurrentModeUpdate(CurrentModeUpdate::new(
                    mode.to_owned(),
                )));
            }
            ("model", model) => self.set_model(model).await?,
            ("effort", USUAL_EFFORT) => self.settings.lock().base.effort = None,
            ("effort", effort) => {
                let unknown =
                    |advice| Failure::invalid(format!("There is no such effort; {advice}."));
                self.settings.lock().base.effort = Some(effort.parse().map_err(unknown)?);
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
