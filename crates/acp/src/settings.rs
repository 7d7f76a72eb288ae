//! A session's mode, model and effort: as configuration options, and the mode also as a session mode.

use escrow_agent::{Engine, Mode, Options};

use crate::failure::Result;

pub(crate) const MODES: [(Mode, &str, &str); 3] = [
    (Mode::Build, "Build", "Change the project"),
    (Mode::Ask, "Ask", "Answer questions, and change nothing"),
    (Mode::Plan, "Plan", "Write a plan, and change nothing"),
];
pub(crate) const USUAL_EFFORT: &str = "default";
pub(crate) const EFFORTS: [&str; 6] = [USUAL_EFFORT, "off", "low", "medium", "high", "max"];

pub(crate) struct Settings {
    /// The command line's, with the mode and the effort as they now are.
    pub(crate) base: Options,
    /// The model that `base` leads to.
    pub(crate) first_model: String,
    pub(crate) model: String,
    pub(crate) models: Vec<String>,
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
        let config = engine.profile().config();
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
    pub(crate) fn options_for(&self, model: &str) -> Options {
        let mut options = self.base.clone();
        if model != self.first_model {
            options.model = Some(self.first_model.clone());
            options.set_model(model.to_owned());
        }
        options
    }
}
