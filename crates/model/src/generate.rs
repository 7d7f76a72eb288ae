//! One prompt in, images out: what a `generate_image` tool needs.

use serde_json::json;
use tokio::time::timeout;

use crate::client::Post;
use crate::draft::Draft;
use crate::failure::ErrorHead;
use crate::fault::Fault;
use crate::json::{Object, Read};
use crate::limits::EVENT_BYTES;
use crate::protocol::Dialect;
use crate::{
    CancellationToken, Client, Message, Protocol, Reason, Request, Retry, Verdict, gate, http,
};

/// Room for several images and the reasoning before them.
const OUTPUT_TOKENS: u32 = 32_768;

impl Client {
    /// Asks this endpoint's model for an image, in one attempt. A safe response has the images in
    /// [`take_images`](crate::SafeResponse::take_images); a model may also answer with text alone.
    pub async fn generate_image(&self, prompt: &str, cancel: &CancellationToken) -> Verdict {
        let endpoint = self.endpoint();
        let draws_only = ["image", "dall-e"].iter().any(|word| endpoint.model().contains(word));
        let converses = match endpoint.protocol() {
            Protocol::Gemini => true,
            Protocol::Chat => endpoint.dialect == Dialect::OpenRouter,
            Protocol::Responses => !draws_only,
            Protocol::Ollama => false,
            Protocol::Anthropic => {
                let message =
                    format!("{} cannot make images; choose an image model", endpoint.name());
                return Verdict::Unsafe(endpoint.origin().withhold(Fault::new(
                    Reason::ProviderError,
                    Retry::No,
                    message,
                )));
            }
        };
        if converses {
            let messages = &[Message::user(format!("Generate an image: {prompt}"))];
            let max_output_tokens =
                endpoint.info().max_output.unwrap_or(OUTPUT_TOKENS / 2).min(OUTPUT_TOKENS);
            let request =
                Request { messages, max_output_tokens, want_images: true, ..Request::default() };
            return self.send(&request, cancel, |_| {}).await;
        }
        let mut draft = Draft::default();
        let fetched = cancel.run_until_cancelled(self.call_images_api(prompt, &mut draft)).await;
        gate::decide(draft, fetched.map_or(Some(Fault::aborted()), Result::err), &endpoint.origin())
    }

    /// OpenAI's Images API, whose answer is one JSON document: being whole is its finish.
    async fn call_images_api(&self, prompt: &str, draft: &mut Draft) -> Result<(), Fault> {
        let endpoint = self.endpoint();
        let mut request = json!({"model": endpoint.model(), "prompt": prompt, "n": 1});
        // GPT image models refuse this field. Others would answer with a URL, which is never fetched.
        if !endpoint.model().contains("gpt-image") {
            request["response_format"] = "b64_json".into();
        }
        let url = endpoint.url(&["images", "generations"]);
        let body = request.to_string().into_bytes();
        let post = Post { url, headers: Default::default(), body, sent: Default::default() };
        let response = self.post(post).await?;
        let mut body = Vec::new();
        let read =
            timeout(self.idle_timeout, http::read_into(&mut body, response, EVENT_BYTES)).await;
        read.map_err(|_| self.silent())?.map_err(|error| self.broken(error))?;
        if body.len() > EVENT_BYTES {
            draft.overflow("the response", EVENT_BYTES);
            return Ok(());
        }
        let body = String::from_utf8_lossy(&body);
        match Object::parse(&body) {
            Ok(answer) if answer.has("data") && !answer.has("error") => read_images(&answer, draft)
                .map_err(|_| Fault::malformed("its images could not be read")),
            Err(_) if body.starts_with('{') => Err(Fault::cut_off()),
            _ => Err(endpoint.origin().server_error(ErrorHead::default(), &body)),
        }
    }
}

fn read_images(answer: &Object, draft: &mut Draft) -> Read<()> {
    let usage = answer.object("usage")?;
    draft.usage.input_tokens = usage.count("input_tokens").unwrap_or(0);
    draft.usage.output_tokens = usage.count("output_tokens").unwrap_or(0);
    let mime = crate::image::mime_of(&answer.text("output_format")?);
    for image in answer.objects("data")? {
        draft.push_image(&image, "b64_json", &mime, "");
    }
    draft.finished = true;
    Ok(())
}
