//! The model that was picked in the page, kept for the next start.

use std::path::PathBuf;

use escrow_agent::{Engine, Options};
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::failure::{Answer, Failure};

const VERSION: u32 = 1;

#[derive(Clone, Serialize, Deserialize, TS)]
pub(crate) struct ModelChoice {
    /// `PROVIDER/MODEL`.
    pub(crate) model: String,
    pub(crate) base_url: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    version: u32,
    #[serde(flatten)]
    choice: Option<ModelChoice>,
}

fn file(engine: &Engine) -> PathBuf {
    engine.profile().home().data.join("builder.json")
}

impl ModelChoice {
    /// A damaged file costs only the choice.
    pub(crate) fn load(engine: &Engine) -> Answer<Option<Self>> {
        let bytes = std::fs::read(file(engine)).unwrap_or_default();
        match serde_json::from_slice(&bytes) {
            Ok(Stored { version: VERSION, choice }) => Ok(choice),
            Ok(_) => Err(Failure(format!(
                "{} is from a newer Escrow; upgrade, or delete that file",
                file(engine).display()
            ))),
            Err(_) => Ok(None),
        }
    }

    pub(crate) fn save(self, engine: &Engine) -> Answer {
        let (file, stored) = (file(engine), Stored { version: VERSION, choice: Some(self) });
        let partial = file.with_extension("partial");
        std::fs::write(&partial, serde_json::to_vec(&stored)?)?;
        Ok(std::fs::rename(partial, file)?)
    }

    pub(crate) fn apply(self, options: &mut Options) {
        options.set_model(self.model);
        options.base_url = self.base_url.or(options.base_url.take());
    }
}
