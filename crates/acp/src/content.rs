//! From a prompt's content blocks to the engine's prompt.

use std::path::Path;

use agent_client_protocol::v1::schema::{ContentBlock, EmbeddedResourceResource as Resource};
use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use escrow_agent::Prompt;

use crate::failure::{Failure, Result};

/// A mention stays in its place in the text, as a path that the model's tools take.
pub(crate) fn prompt(blocks: Vec<ContentBlock>, cwd: &Path) -> Result<Prompt> {
    let (mut text, mut attached) = (String::new(), Vec::new());
    let mut after_text = false;
    for block in blocks {
        let follows_text =
            std::mem::replace(&mut after_text, matches!(block, ContentBlock::Text(_)));
        match block {
            ContentBlock::Text(block) => {
                text.extend(follows_text.then_some('\n'));
                text.push_str(&block.text);
            }
            ContentBlock::Image(image) => attached.push(("the image".into(), decode(&image.data)?)),
            ContentBlock::ResourceLink(link) => drop(mention(&mut text, &link.uri, cwd)),
            ContentBlock::Resource(embedded) => {
                let (uri, bytes) = match embedded.resource {
                    Resource::TextResourceContents(it) => (it.uri, it.text.into_bytes()),
                    Resource::BlobResourceContents(it) => (it.uri, decode(&it.blob)?),
                    _ => return Err(unsupported()),
                };
                attached.push((mention(&mut text, &uri, cwd).unwrap_or(uri), bytes));
            }
            _ => return Err(unsupported()),
        }
    }
    let mut prompt = Prompt::new(text);
    attached.iter().try_for_each(|(name, bytes)| prompt.attach(name, bytes))?;
    Ok(prompt)
}

/// Adds `uri` to `text`. Gives its path alone if it has one, since a file's name says whether it holds secrets.
fn mention(text: &mut String, uri: &str, cwd: &Path) -> Option<String> {
    let url = url::Url::parse(uri).ok();
    let file =
        url.as_ref().filter(|url| url.scheme() == "file").and_then(|url| url.to_file_path().ok());
    let path = file.map(|file| file.strip_prefix(cwd).unwrap_or(&file).display().to_string());
    let lines = url.as_ref().and_then(|url| url.fragment()).filter(|_| path.is_some());
    text.extend(text.ends_with(|last: char| !last.is_whitespace()).then_some(' '));
    text.push('`');
    text.push_str(path.as_deref().unwrap_or(uri));
    text.push('`');
    text.extend(lines.map(|lines| format!(" ({lines})")));
    path
}

fn decode(data: &str) -> Result<Vec<u8>> {
    BASE64
        .decode(data)
        .map_err(|_| Failure::invalid("An attachment is not base64, so nothing was sent."))
}

fn unsupported() -> Failure {
    Failure::invalid("A prompt can have text, images and files, but no audio. Nothing was sent.")
}
