//! A generated image, as the page is told of it.

use escrow_agent::Media;
use serde::Serialize;
use ts_rs::TS;

#[derive(Clone, Serialize, TS)]
pub(crate) struct Picture {
    owner: String,
    path: String,
    mime: String,
    name: String,
    bytes: u64,
}

impl From<Media> for Picture {
    fn from(Media { owner, path, mime, name, bytes }: Media) -> Self {
        Self { owner: owner.to_string(), path, mime, name, bytes }
    }
}
