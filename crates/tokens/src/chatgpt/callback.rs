//! Waits for the browser to come back, to a loopback port or by an address that the user pastes.

use std::collections::BTreeMap;
use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::http::{StatusCode, Uri, header};
use axum::routing::get;
use escrow_project::{Error, Result};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;
use url::form_urlencoded;

const PATH: &str = "/auth/callback";
/// How long the browser's page may take to go out.
const LAST_ANSWER: Duration = Duration::from_secs(1);

pub(super) type Query = BTreeMap<String, String>;

/// Reaches a sign-in that is waiting, from any thread.
#[derive(Clone)]
pub struct Callback {
    state: Arc<str>,
    /// `None` cancels.
    answers: mpsc::Sender<Option<Query>>,
}

impl Callback {
    /// Takes the address at which the browser ended, for when it cannot reach this machine.
    pub fn paste(&self, address: &str) -> Result<()> {
        let query = address.trim().split_once('?').map_or("", |(_, query)| query);
        if self.offer(query.split('#').next().unwrap_or_default()) {
            return Ok(());
        }
        Err(Error::Usage(
            "that address is not from this sign-in, which is still waiting. Copy all of the one that starts with http://127.0.0.1".into(),
        ))
    }

    /// Ends the wait, unless the browser has come back already.
    pub fn cancel(&self) {
        drop(self.answers.try_send(None));
    }

    /// Anything on this machine can send a request, so one without the state changes nothing.
    fn offer(&self, query: &str) -> bool {
        let query: Query = form_urlencoded::parse(query.as_bytes()).into_owned().collect();
        let is_ours = query.get("state").is_some_and(|state| **state == *self.state)
            && (query.contains_key("code") || query.contains_key("error"));
        if is_ours {
            // Only the first answer counts.
            drop(self.answers.try_send(Some(query)));
        }
        is_ours
    }
}

pub(super) struct Listener {
    socket: TcpListener,
    answers: mpsc::Receiver<Option<Query>>,
    pub(super) callback: Callback,
    pub(super) redirect_uri: String,
}

impl Listener {
    /// A busy `port` is left to its owner. OpenAI lets the port vary, but not the host or the path.
    pub(super) fn bind(port: u16, state: &str) -> io::Result<Self> {
        let bind = |port| TcpListener::bind((Ipv4Addr::LOCALHOST, port));
        let socket = bind(port).or_else(|_| bind(0))?;
        socket.set_nonblocking(true)?;
        let redirect_uri = format!("http://{}{PATH}", socket.local_addr()?);
        let (sender, answers) = mpsc::channel(1);
        let callback = Callback { state: state.into(), answers: sender };
        Ok(Self { socket, answers, callback, redirect_uri })
    }

    /// Returns what the browser brought, or `None` if the wait was cancelled.
    pub(super) async fn wait(self) -> io::Result<Option<Query>> {
        let Self { socket, mut answers, callback, .. } = self;
        let answer = async move |uri: Uri| {
            let (status, text) = match callback.offer(uri.query().unwrap_or_default()) {
                true => (StatusCode::OK, "You can close this page and go back to Escrow.\n"),
                false => {
                    (StatusCode::BAD_REQUEST, "This is not the sign-in that Escrow waits for.\n")
                }
            };
            (status, [(header::CACHE_CONTROL, "no-store")], text)
        };
        // Open connections end too, or the browser would use one for the next sign-in on this port.
        let over = CancellationToken::new();
        let guard = over.clone().drop_guard();
        let socket = tokio::net::TcpListener::from_std(socket)?;
        let server = axum::serve(socket, Router::new().route(PATH, get(answer)));
        let server =
            tokio::spawn(server.with_graceful_shutdown(over.cancelled_owned()).into_future());
        let query = answers.recv().await.flatten();
        drop(guard);
        drop(tokio::time::timeout(LAST_ANSWER, server).await);
        Ok(query)
    }
}
