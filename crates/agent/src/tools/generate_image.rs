//! `generate_image`.

use escrow_events::{ToolKind, add_placeholders};
use escrow_model::{Client, Verdict};
use escrow_policy::Effect;
use escrow_project::{Failure, host_of};
use escrow_store::{Actor, AuditRecord};
use reqwest::Url;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::jobs::StageChange;
use crate::media::take_markers;
use crate::models::price;
use crate::turn::{Output, Reach, Tool, ToolRun, Turn, object};

const PROMPT_BYTES: usize = 32_000;
const ANSWER_BYTES: usize = 1000;

#[derive(Deserialize)]
pub(super) struct GenerateImage {
    prompt: String,
    path: Option<String>,
}

impl Tool for GenerateImage {
    const NAME: &'static str = "generate_image";
    const LABEL: &'static str = "Draw";
    const KIND: ToolKind = ToolKind::Other;
    const REACH: Reach = Reach::AnyMode;
    const DESCRIPTION: &'static str = "Have an image model make a picture, saved as a new file in the project. \
        The result gives its real path: use that one.";

    fn schema() -> Value {
        let prompt = json!({"type": "string", "description": "Subject, style, colours and shape"});
        let path = json!({"type": "string", "description": "Such as public/hero.png"});
        object(1, json!({"prompt": prompt, "path": path}))
    }

    fn is_offered(turn: &Turn) -> bool {
        turn.open_turn.project.config().image_model.is_some()
    }

    fn subject(&self) -> String {
        self.prompt.clone()
    }

    async fn effects(&self, turn: &Turn) -> Result<Vec<Effect>, Failure> {
        if self.prompt.trim().is_empty() || self.prompt.len() > PROMPT_BYTES {
            return Err(Failure(format!("The prompt must have 1 to {PROMPT_BYTES} bytes.")));
        }
        let address = Url::parse(&image_model(turn)?.endpoint().address()).ok();
        let host = address.as_ref().and_then(host_of);
        let host = host.ok_or_else(|| Failure("The image model's address has no host.".into()))?;
        Ok(vec![Effect::GenerateImage { host, prompt: turn.redact(&self.prompt) }])
    }

    async fn run(self, call: ToolRun<'_>) -> Result<Output, Failure> {
        let (turn, open_turn) = (call.turn, &call.turn.open_turn);
        let client = image_model(turn)?;
        let (endpoint, prompt) = (client.endpoint(), open_turn.session.redact(&self.prompt));
        let actor = Actor::Model(endpoint.name());
        let record = AuditRecord::new("request", actor.clone()).hashing("prompt", &prompt);
        open_turn.recorder.audit(AuditRecord {
            detail: endpoint.address(),
            approver: Some(call.permit.approver()),
            ..record
        });
        open_turn.recorder.commit()?;

        let verdict = client.generate_image(&prompt, open_turn.channel.stop()).await;
        turn.meter.add(price(endpoint.info(), verdict.usage()));
        let mut response = match verdict {
            Verdict::Safe(response) => response,
            Verdict::Unsafe(withheld) => {
                return Err(Failure(format!("No image was made: {}.", withheld.message)));
            }
        };
        let (images, mut said) = (response.take_images(), response.text().to_owned());
        if images.is_empty() {
            take_markers(&mut said);
            let said = escrow_text::ellipsize(said.trim(), ANSWER_BYTES);
            return Err(Failure(format!("The image model made no image. It said: {said:?}")));
        }
        // Other tools take an absolute path inside the project too.
        let path = self.path.map(|it| open_turn.project.path(&it).map_or(it, |it| it.to_string()));
        let saved = turn.save_media(images.into_iter(), path.as_slice(), &actor);
        if call.turn.jobs.exist() {
            call.turn.jobs.sync(open_turn, StageChange::Sources).await;
        }
        let mut output = Output { failed: saved.iter().all(Option::is_none), ..Output::default() };
        add_placeholders(&mut output.text, &saved);
        Ok(output)
    }
}

fn image_model(turn: &Turn) -> Result<Client, Failure> {
    let (open_turn, config) = (&turn.open_turn, turn.open_turn.project.config());
    let name = config.image_model.as_deref().ok_or_else(|| {
        Failure("No image model is set. The user can set image_model in config.toml.".into())
    })?;
    let client = turn.models.client(turn.models.endpoint(name, config.image_base_url.as_deref())?);
    open_turn.session.learn_secrets(client.endpoint().expose_key().map(str::to_owned));
    if turn.meter.caps_cost() && client.endpoint().info().price.is_none() {
        return Err(Failure(format!(
            "Not run: the turn has a cost cap, and the price of {name} is unknown."
        )));
    }
    // One response can hold many calls, and each of these costs money.
    turn.meter.check_retry().map_err(|cause| Failure(format!("Not run. {}", cause.message)))?;
    Ok(client)
}
