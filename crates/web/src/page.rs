//! The embedded page. Its assets are stored and sent compressed.

use axum::extract::Path;
use axum::http::{StatusCode, header};
use axum::response::{Html, IntoResponse, Response};

include!(concat!(env!("OUT_DIR"), "/page.rs"));

fn file(name: &str) -> Option<&'static [u8]> {
    FILES.iter().find(|(known, _)| *known == name).map(|(_, bytes)| *bytes)
}

/// Assets are named relative to each other, so a token in their folder's name goes with every one.
pub(crate) fn index(token: &str) -> Html<String> {
    let text = String::from_utf8_lossy(file("index.html").unwrap_or_default());
    Html(text.replace("\"./assets/", &format!("\"/page/{token}/assets/")))
}

pub(crate) async fn asset(Path((_token, name)): Path<(String, String)>) -> Response {
    let Some(bytes) = file(&format!("{name}.gz")) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let kind = if name.ends_with(".css") { "text/css" } else { "text/javascript" };
    let headers = [
        (header::CONTENT_TYPE, kind),
        (header::CONTENT_ENCODING, "gzip"),
        (header::CACHE_CONTROL, "private, max-age=86400, immutable"),
    ];
    (headers, bytes).into_response()
}
