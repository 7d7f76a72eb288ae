//! What the injected script reports. The app's own code can send the same, so none of it is trusted.

use escrow_sandbox::HostRule;
use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use hyper::{Request, StatusCode};
use serde::Deserialize;

use super::{Response, Shared, plain};
use crate::types::{Location, LogLevel, LogSource};

const MAX_BODY_BYTES: usize = 1 << 20;

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum PageReport {
    /// The page has been loaded or updated, so its earlier errors are over.
    Fresh,
    Log {
        level: LogLevel,
        text: String,
    },
    Error {
        message: String,
        stack: String,
        location: Option<Location>,
    },
    Blocked {
        host: String,
    },
}

pub(super) async fn receive(shared: &Shared, request: Request<Incoming>) -> Response {
    let Ok(body) = Limited::new(request.into_body(), MAX_BODY_BYTES).collect().await else {
        return plain(StatusCode::PAYLOAD_TOO_LARGE, "A report is at most 1 MiB.");
    };
    let (body, console) = (body.to_bytes(), &shared.console);
    if !shared.reports.lock().allows(body.len(), console) {
        return plain(StatusCode::OK, "");
    }
    let Ok(reports) = serde_json::from_slice::<Vec<PageReport>>(&body) else {
        return plain(StatusCode::BAD_REQUEST, "That is not a report.");
    };
    for report in reports {
        match report {
            PageReport::Fresh => console.forget_errors(),
            PageReport::Log { level, text } => console.log(LogSource::Browser, level, &text),
            PageReport::Error { message, stack, location } => {
                console.log(LogSource::Browser, LogLevel::Error, &format!("{message}\n{stack}"));
                console.error(&message, location);
            }
            // One click must never allow more than a single host.
            PageReport::Blocked { host } if !host.contains('*') => {
                let Ok(rule) = host.parse::<HostRule>() else { continue };
                // On this machine, each port is a program of its own.
                let is_every_port = rule.port().is_none() && rule.allows("localhost", 80);
                console.block(if is_every_port { format!("{rule}:80") } else { rule.to_string() });
            }
            PageReport::Blocked { .. } => {}
        }
    }
    plain(StatusCode::OK, "")
}
