//! Generated media, as a part of the answer.

use agent_client_protocol::v1::schema::{ContentBlock, ContentChunk, ImageContent, SessionUpdate};
use base64::prelude::{BASE64_STANDARD, Engine};
use escrow_agent::{Media, OpenProject};

use crate::markdown;
use crate::peer::Peer;

pub(crate) fn show(peer: &Peer, project: &OpenProject, media: &Media) {
    let path = markdown::code(&media.path);
    let Some(bytes) = project.media().open(media) else {
        return peer.say(&format!("The generated file {path} is unavailable."));
    };
    peer.say(&format!("Saved {path}."));
    // An editor may run the scripts in an SVG image.
    if media.mime.starts_with("image/") && media.mime != "image/svg+xml" {
        let image = ImageContent::new(BASE64_STANDARD.encode(bytes), media.mime.clone());
        peer.update(SessionUpdate::AgentMessageChunk(ContentChunk::new(ContentBlock::Image(
            image,
        ))));
    }
}
