//! A server's answer as text and images.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use escrow_model::Image;
use serde_json::Value;

use crate::tools::Output;

/// The lowest limit among the providers.
const IMAGE_BYTES: usize = 5 << 20;
const MAX_IMAGES: usize = 8;

/// Renders the answer to any request.
pub(crate) fn render(answer: &Value) -> Output {
    let items = |key: &str| answer[key].as_array().into_iter().flatten();
    let mut images = Vec::new();
    let blocks = items("content").chain(items("messages").map(|message| &message["content"]));
    let mut parts: Vec<String> = blocks.map(|it| block(it, &mut images)).collect();
    parts.extend(items("contents").map(|it| contents(it, &mut images)));
    parts.extend(items("resources").chain(items("templates")).map(link));
    // A server should repeat its structured content as text, and not all do.
    if items("content").all(|block| block["type"] != "text") {
        parts.extend(answer.get("structuredContent").map(Value::to_string));
    }
    let text = if parts.is_empty() { "[The answer is empty.]".into() } else { parts.join("\n") };
    Output { failed: answer["isError"] == true, images, ..Output::text(text) }
}

fn text<'a>(value: &'a Value, key: &str) -> &'a str {
    value[key].as_str().unwrap_or_default()
}

fn block(block: &Value, images: &mut Vec<Image>) -> String {
    match text(block, "type") {
        "text" => text(block, "text").to_owned(),
        "resource_link" => format!("Resource {}", link(block)),
        "resource" => {
            let resource = &block["resource"];
            format!("Resource {}:\n{}", text(resource, "uri"), contents(resource, images))
        }
        _ => binary(text(block, "data"), text(block, "mimeType"), images),
    }
}

fn link(resource: &Value) -> String {
    let parts = ["uri", "uriTemplate", "name", "description"].map(|key| text(resource, key));
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" | ")
}

fn contents(resource: &Value, images: &mut Vec<Image>) -> String {
    match resource["text"].as_str() {
        Some(text) => text.to_owned(),
        None => binary(text(resource, "blob"), text(resource, "mimeType"), images),
    }
}

/// The bytes say what they are; the declared type is only passed on.
fn binary(encoded: &str, mime: &str, images: &mut Vec<Image>) -> String {
    let Ok(bytes) = STANDARD.decode(encoded) else {
        return format!("[{mime} data that is not valid base64.]");
    };
    let size = bytes.len();
    match Image::from_bytes(&bytes) {
        Some(image) if size <= IMAGE_BYTES && images.len() < MAX_IMAGES => {
            let note = format!("[An image: {}, {size} bytes.]", image.mime);
            images.push(image);
            note
        }
        Some(_) => format!("[An image of {size} bytes, past the limit of 8 images of 5 MiB.]"),
        None => match escrow_text::decode(&bytes).filter(|_| !mime.starts_with("audio/")) {
            Some(document) => document.lf_text().into_owned(),
            None => format!("[{size} bytes of {mime}, which cannot be shown.]"),
        },
    }
}
