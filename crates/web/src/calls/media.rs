//! An app's generated media.

use axum::extract::{Path, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use escrow_agent::Media;

use super::{InApp, Table};
use crate::builder::Builder;
use crate::failure::Answer;
use crate::picture::Picture;

/// An SVG image that is opened as a page of its own runs no script and loads nothing.
const POLICY: &str = "sandbox; default-src 'none'; style-src 'unsafe-inline'";

pub(super) fn list(table: &mut impl Table) {
    table.add("media", library);
}

async fn library(builder: Builder, input: InApp) -> Answer<Vec<Picture>> {
    Ok(builder.app(&input.app)?.project().media().list()?.into_iter().map(Picture::from).collect())
}

/// The bytes of one item, if the engine's checks pass.
pub(crate) async fn file(
    State(builder): State<Builder>,
    Path((app, owner, mime, path)): Path<(String, String, String, String)>,
) -> Answer<Response> {
    let project = builder.app(&app)?.project().clone();
    let media =
        Media { owner: owner.parse()?, path, mime: mime.clone(), name: String::new(), bytes: 0 };
    Ok(match tokio::task::spawn_blocking(move || project.media().open(&media)).await? {
        Some(bytes) => {
            let headers =
                [(header::CONTENT_TYPE, mime.as_str()), (header::CONTENT_SECURITY_POLICY, POLICY)];
            (headers, bytes).into_response()
        }
        None => (StatusCode::NOT_FOUND, "unavailable").into_response(),
    })
}
