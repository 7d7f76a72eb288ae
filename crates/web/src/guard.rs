//! Who may talk to the server: only a holder of the token, at the right host, from the page's own origin.
//!
//! The token is never a cookie, because a browser would send that to every port of the host, the preview's too.

use parking_lot::Mutex;
use std::io;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::{HeaderValue, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use escrow_agent::ContentHash;

/// Images come only from the server, so Markdown cannot carry text out in an address.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; \
    img-src 'self' data: blob:; connect-src 'self'; \
    frame-src http://127.0.0.1:* http://localhost:* http://*.localhost:*; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'";
const NO_TOKEN: &str = "This address has no valid access token. Open the address that Escrow printed when it started; it changes with each start.";

pub(crate) struct Guard {
    port: u16,
    token: String,
    /// Stands in for the token, once, on the browser's command line, which other users can read.
    ticket: Mutex<Option<String>>,
}

fn secret() -> io::Result<String> {
    let mut bytes = [0; 24];
    getrandom::fill(&mut bytes).map_err(|_| io::Error::other("no source of randomness"))?;
    Ok(hex::encode(bytes))
}

/// Comparing hashes takes a time that says nothing of the secret.
fn same(given: &str, secret: &str) -> bool {
    ContentHash::of(given) == ContentHash::of(secret)
}

impl Guard {
    pub(crate) fn new(port: u16) -> io::Result<Self> {
        Ok(Self { port, token: secret()?, ticket: Mutex::default() })
    }

    pub(crate) fn token(&self) -> &str {
        &self.token
    }

    pub(crate) fn origin(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    pub(crate) fn address(&self) -> String {
        format!("{}/?token={}", self.origin(), self.token)
    }

    pub(crate) fn one_time_address(&self) -> io::Result<String> {
        let ticket = secret()?;
        let address = format!("{}/open/{ticket}", self.origin());
        *self.ticket.lock() = Some(ticket);
        Ok(address)
    }

    /// The answer to a request that goes no further.
    fn intercept(&self, request: &Request) -> Option<Response> {
        let refuse = |why: &'static str| Some((StatusCode::FORBIDDEN, why).into_response());
        let text = |name: &str| request.headers().get(name).map(|it| it.to_str().unwrap_or(""));
        let host = text("host").unwrap_or_default();
        if !["127.0.0.1", "localhost"].iter().any(|name| host == format!("{name}:{}", self.port)) {
            return refuse("Escrow answers only at its own address.");
        }
        // Browsers name the origin of everything but a plain read, and tell of that where it came from.
        let path = request.uri().path();
        let own = match text("origin") {
            Some(origin) => origin.strip_prefix("http://") == Some(host),
            None => {
                matches!(*request.method(), Method::GET | Method::HEAD)
                    && text("upgrade").is_none()
                    && (!path.starts_with("/api/")
                        || matches!(text("sec-fetch-site"), None | Some("same-origin" | "none")))
            }
        };
        if !own {
            return refuse("Escrow answers only its own page.");
        }
        if let Some(given) = path.strip_prefix("/open/")
            && self.ticket.lock().take_if(|ticket| same(given, ticket)).is_some()
        {
            return Some(Redirect::to(&self.address()).into_response());
        }
        let query = request.uri().query().unwrap_or_default();
        let given = [
            text("authorization").and_then(|value| value.strip_prefix("Bearer ")),
            query.split('&').find_map(|pair| pair.strip_prefix("token=")),
            path.strip_prefix("/page/").and_then(|rest| rest.split('/').next()),
        ];
        let admitted = given.into_iter().flatten().any(|given| same(given, &self.token));
        (!admitted).then(|| (StatusCode::UNAUTHORIZED, NO_TOKEN).into_response())
    }
}

pub(crate) async fn check(
    State(guard): State<Arc<Guard>>,
    request: Request,
    next: Next,
) -> Response {
    let mut response = match guard.intercept(&request) {
        Some(response) => response,
        None => next.run(request).await,
    };
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::CACHE_CONTROL, "no-store"),
        (header::REFERRER_POLICY, "same-origin"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::HeaderName::from_static("cross-origin-opener-policy"), "same-origin"),
        (header::HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
    ] {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}
