//! Tries a model for real, in a few cheap requests, and says which setting would mend what fails.

mod probes;

use std::sync::Arc;

use escrow_events::Spent;
use escrow_model::{CancellationToken, Message, Protocol, Request, Retry, ToolSpec, Verdict};
use escrow_project::{OpenProject, Result, Session, TrustCheck};
use escrow_store::{Actor, AuditRecord};
use serde::Serialize;

use crate::engine::Engine;
use crate::history::tokens_in;
use crate::models::Model;
use crate::options::Options;

const SYSTEM: &str =
    "You are being checked by the program that calls you. Do exactly as asked, and be brief.";
const RETRIES: usize = 2;

/// What trying a model showed. It holds no key, and nothing of the project.
#[derive(Clone, Debug, Serialize)]
pub struct ModelReport {
    /// Escrow's version.
    pub version: &'static str,
    /// `PROVIDER/MODEL`.
    pub model: String,
    /// The protocol spoken.
    pub protocol: Protocol,
    /// The base URL, without user, password or query.
    pub address: String,
    /// The tokens that one request may hold.
    pub window: u64,
    /// The output cap of a turn's requests.
    pub max_output_tokens: u32,
    /// Each thing that was tried, in order.
    pub checks: Vec<ModelCheck>,
    /// What the requests cost.
    pub usage: Spent,
}

/// One thing that a turn relies on.
#[derive(Clone, Debug, Serialize)]
pub struct ModelCheck {
    /// What was tried.
    pub name: &'static str,
    /// `None` if it does not apply, or could not be told.
    pub holds: Option<bool>,
    /// What was seen.
    pub detail: String,
    /// What would mend it.
    pub fix: Option<String>,
}

impl Engine {
    /// Tries the model that `options` lead to. `on_check` hears of each result as it comes.
    pub async fn check_model(
        &self,
        project: &OpenProject,
        options: &Options,
        on_check: &mut (dyn FnMut(&ModelCheck) + Send),
    ) -> Result<ModelReport> {
        let config = TrustCheck::new(project, options.trust)?.project_config()?;
        let endpoint = self.models.choose(options, &config, None).await?;
        let model = self.models.open(endpoint, options, &config, &CancellationToken::new()).await?;
        let (endpoint, session) = (model.client.endpoint(), Session::new(project, None)?);
        let provider = self.profile().config().providers.get(endpoint.provider());
        let headers = provider.into_iter().flat_map(|it| it.headers.values());
        let words = headers.flat_map(|value| value.split_whitespace().last());
        session.learn_secrets(words.chain(endpoint.expose_key()).map(str::to_owned));
        let address = session.redact(&endpoint.address());
        self.profile().store().audit(AuditRecord {
            detail: format!("a check of the model at {address}"),
            ..AuditRecord::new("request", Actor::Model(model.name.clone()))
        })?;

        let mut trial = Trial {
            engine: self,
            model: &model,
            session,
            on_check,
            checks: Vec::new(),
            usage: Spent::default(),
        };
        probes::run(&mut trial).await;
        Ok(ModelReport {
            version: env!("CARGO_PKG_VERSION"),
            model: model.name.clone(),
            protocol: endpoint.protocol(),
            address,
            window: model.window(),
            max_output_tokens: model.capacity.output(),
            checks: trial.checks,
            usage: trial.usage,
        })
    }
}

/// A check of one model, under way.
struct Trial<'a> {
    engine: &'a Engine,
    model: &'a Model,
    session: Arc<Session>,
    on_check: &'a mut (dyn FnMut(&ModelCheck) + Send),
    checks: Vec<ModelCheck>,
    usage: Spent,
}

impl Trial<'_> {
    /// Sends a request as a turn would, with a turn's own cap unless one is given.
    async fn ask(&mut self, messages: &[Message], tools: &[ToolSpec], cap: Option<u32>) -> Verdict {
        let (model, mut retries) = (self.model, 0);
        let input =
            tokens_in(serde_json::to_vec(&(SYSTEM, messages, tools)).map_or(0, |json| json.len()));
        loop {
            let request = Request {
                system: SYSTEM,
                messages,
                tools,
                max_output_tokens: cap.unwrap_or(model.capacity.output_after(input)),
                window: model.capacity.changed_window(),
                effort: model.effort,
                cache_key: Some("escrow-doctor"),
                want_images: false,
            };
            let verdict = model.client.send(&request, &CancellationToken::new(), |_| ()).await;
            self.usage += model.price(verdict.usage());
            match &verdict {
                Verdict::Unsafe(withheld) if retries < RETRIES => match withheld.retry {
                    Retry::Busy(Some(wait)) => {
                        self.skip(
                            "rate limit",
                            format!(
                                "the provider asks for a wait of {} s",
                                wait.as_secs_f64().ceil()
                            ),
                        );
                        self.engine.clock.sleep(wait).await;
                    }
                    Retry::Fit(limit)
                        if withheld.usage.input_tokens == 0 && model.capacity.learn(limit) => {}
                    _ => return verdict,
                },
                _ => return verdict,
            }
            retries += 1;
        }
    }

    fn pass(&mut self, name: &'static str, detail: impl AsRef<str>) {
        self.record(name, Some(true), detail.as_ref(), None);
    }

    fn fail(&mut self, name: &'static str, detail: impl AsRef<str>, fix: impl Into<String>) {
        self.record(name, Some(false), detail.as_ref(), Some(fix.into()));
    }

    fn skip(&mut self, name: &'static str, detail: impl AsRef<str>) {
        self.record(name, None, detail.as_ref(), None);
    }

    fn record(
        &mut self,
        name: &'static str,
        holds: Option<bool>,
        detail: &str,
        fix: Option<String>,
    ) {
        let (detail, fix) = (self.session.redact(detail), fix.map(|fix| self.session.redact(&fix)));
        let check = ModelCheck { name, holds, detail, fix };
        (self.on_check)(&check);
        self.checks.push(check);
    }

    /// How to give this model a setting.
    fn setting(&self, line: &str) -> String {
        format!("put {line} under [models.{:?}] in config.toml", self.model.name)
    }
}
