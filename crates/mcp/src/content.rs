//! A server's answer as text and images.

use std::cmp::Ordering;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use escrow_model::{GeneratedImage, Image, ImageError, limits};
use serde_json::Value;

/// The lowest limit among the providers.
const IMAGE_BYTES: usize = 5 << 20;
const MAX_IMAGES: usize = 8;

type GeneratedItem = Result<GeneratedImage, ImageError>;

/// A server's answer, in the form that a model takes.
pub struct ServerOutput {
    /// All of its text.
    pub text: String,
    /// The server reported an error.
    pub failed: bool,
    /// The images for the model to look at.
    pub images: Vec<Image>,
    /// The images to save in the project.
    pub generated: Vec<GeneratedItem>,
}

/// An answer's images.
#[derive(Default)]
struct Images {
    /// For the model to look at.
    shown: Vec<Image>,
    /// For the project.
    kept: Vec<GeneratedItem>,
}

impl Images {
    fn keep(&mut self, item: GeneratedItem) {
        match self.kept.len().cmp(&limits::IMAGES) {
            Ordering::Less => self.kept.push(item),
            Ordering::Equal => self.kept.push(Err(ImageError::TooMany)),
            Ordering::Greater => {}
        }
    }
}

/// Renders the answer to any request.
pub fn render(answer: &Value) -> ServerOutput {
    let items = |key: &str| answer[key].as_array().into_iter().flatten();
    let mut images = Images::default();
    let blocks = items("content").chain(items("messages").map(|message| &message["content"]));
    let mut parts: Vec<String> = blocks.map(|it| block(it, &mut images)).collect();
    parts.extend(items("contents").map(|it| contents(it, &mut images)));
    parts.extend(items("resources").chain(items("templates")).map(link));
    // A server should repeat its structured content as text, and not all do.
    if items("content").all(|block| block["type"] != "text") {
        parts.extend(answer.get("structuredContent").map(Value::to_string));
    }
    let text = if parts.is_empty() { "[The answer is empty.]".into() } else { parts.join("\n") };
    ServerOutput {
        text,
        failed: answer["isError"] == true,
        images: images.shown,
        generated: images.kept,
    }
}

fn text<'a>(value: &'a Value, key: &str) -> &'a str {
    value[key].as_str().unwrap_or_default()
}

fn block(block: &Value, images: &mut Images) -> String {
    match text(block, "type") {
        "text" => text(block, "text").to_owned(),
        "resource_link" => format!("Resource {}", link(block)),
        "resource" => {
            let resource = &block["resource"];
            format!("Resource {}:\n{}", text(resource, "uri"), contents(resource, images))
        }
        _ => binary(text(block, "data"), text(block, "mimeType"), None, images),
    }
}

fn link(resource: &Value) -> String {
    let parts = ["uri", "uriTemplate", "name", "description"].map(|key| text(resource, key));
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" | ")
}

fn contents(resource: &Value, images: &mut Images) -> String {
    match resource["text"].as_str() {
        Some(text) => text.to_owned(),
        None => {
            let name =
                text(resource, "uri").split(['?', '#']).next().and_then(|it| it.rsplit('/').next());
            binary(text(resource, "blob"), text(resource, "mimeType"), name, images)
        }
    }
}

/// The bytes say what they are; the declared type is only passed on.
fn binary(encoded: &str, mime: &str, name: Option<&str>, images: &mut Images) -> String {
    let Ok(bytes) = STANDARD.decode(encoded) else {
        if mime.starts_with("image/") {
            images.keep(Err(ImageError::Unreadable));
        }
        return format!("[{mime} data that is not valid base64.]");
    };
    let size = bytes.len();
    let kind = escrow_text::media::sniff(&bytes);
    let has_room = size <= IMAGE_BYTES && images.shown.len() < MAX_IMAGES;
    let note = match has_room.then(|| Image::from_bytes(&bytes)).flatten() {
        Some(image) => {
            let note = format!("[An image: {}, {size} bytes.]", image.mime);
            images.shown.push(image);
            note
        }
        None if kind.is_some() && !has_room => {
            format!("[An image of {size} bytes, past the limit of 8 images of 5 MiB.]")
        }
        None => match escrow_text::decode(&bytes).filter(|_| !mime.starts_with("audio/")) {
            Some(document) => document.lf_text().into_owned(),
            None => format!("[{size} bytes of {mime}, which cannot be shown.]"),
        },
    };
    if size > limits::IMAGE_BYTES && kind.is_some() {
        images.keep(Err(ImageError::TooLarge));
    } else if kind.is_some() {
        images.keep(Ok(GeneratedImage { bytes, mime: mime.into(), name: name.map(Into::into) }));
    }
    note
}
