//! Serves an app that has no server of its own.

use escrow_stage::Project;
use hyper::header::{HeaderValue, LOCATION};
use hyper::http::request::Parts;
use hyper::{Method, StatusCode};
use percent_encoding::percent_decode_str;

use super::{Response, page, plain, whole};
use crate::blocking;

const MAX_FILE_BYTES: u64 = 64 << 20;

pub(super) async fn serve(files: Project, request: &Parts, wants_page: bool) -> Response {
    if ![Method::GET, Method::HEAD].contains(&request.method) {
        return plain(StatusCode::METHOD_NOT_ALLOWED, "This app has no server; it only has files.");
    }
    let asked = request.uri.path().trim_start_matches('/');
    let path = percent_decode_str(asked).decode_utf8_lossy().into_owned();
    let is_folder = path.is_empty() || path.ends_with('/');
    let candidates = match is_folder {
        _ if path.split('/').any(|name| name.starts_with('.')) => Vec::new(),
        true => vec![format!("{path}index.html")],
        false => vec![path.clone(), format!("{path}.html"), format!("{path}/index.html")],
    };
    let read = move |path: String| Some((files.read(&path, MAX_FILE_BYTES).ok()?, path));
    let Ok(Some((bytes, found))) =
        blocking(move || Ok(candidates.into_iter().find_map(read))).await
    else {
        return plain(StatusCode::NOT_FOUND, "The app has no such file.");
    };
    // A page's relative links need the final slash.
    if found == format!("{path}/index.html")
        && let Ok(place) = HeaderValue::from_str(&format!("/{asked}/"))
    {
        let mut response = plain(StatusCode::FOUND, "");
        response.headers_mut().insert(LOCATION, place);
        return response;
    }
    let kind = content_type(&found, &bytes);
    let is_page = wants_page && kind.starts_with("text/html");
    whole(
        StatusCode::OK,
        kind,
        if is_page { page::with_script(&bytes, Some(&found)) } else { bytes }.into(),
    )
}

fn content_type(path: &str, bytes: &[u8]) -> &'static str {
    match mime_guess::from_path(path).first_raw().unwrap_or("application/octet-stream") {
        // A page in another encoding must declare it itself.
        "text/html" if std::str::from_utf8(bytes).is_ok() => "text/html; charset=utf-8",
        // A browser would download the last two instead of showing them.
        "text/plain" | "text/markdown" | "text/csv" => "text/plain; charset=utf-8",
        other => other,
    }
}
