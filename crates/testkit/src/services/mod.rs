//! Stand-ins for GitHub, Neon, Supabase and Vercel, written from their published specifications.
//!
//! Escrow is pointed at one as it is at any other address: `escrow vercel login --api-url URL`.

mod github;
mod neon;
mod supabase;
mod vercel;

use std::collections::BTreeMap;
use std::io::Write;
use std::process::Stdio;
use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::Value;

pub use self::github::GitHub;
pub use self::neon::Neon;
pub use self::supabase::Supabase;
pub use self::vercel::Vercel;
use crate::{Reply, Request, Run, Server, World};

/// The state of a service, and its answers.
pub trait Service: Send + 'static {
    /// The command for it.
    const NAME: &str;
    /// The made-up token that it takes.
    const TOKEN: &str;
    /// The path of its API.
    const BASE: &str = "";

    /// `path` is split at its slashes, and `query` is decoded.
    fn answer(
        &mut self,
        request: &Request,
        path: &[&str],
        query: &BTreeMap<String, String>,
    ) -> Reply;
}

/// A service on loopback.
pub struct StandIn<S> {
    server: Server,
    state: Arc<Mutex<S>>,
    trouble: Arc<Mutex<Vec<(String, Reply)>>>,
}

impl<S: Service> StandIn<S> {
    fn serve(service: S) -> Self {
        let (state, trouble) =
            (Arc::new(Mutex::new(service)), Arc::<Mutex<Vec<(String, Reply)>>>::default());
        let (service, planned) = (Arc::clone(&state), Arc::clone(&trouble));
        let server = Server::answering(move |_, request| {
            let mut planned = planned.lock().unwrap();
            if let Some(at) = planned.iter().position(|(part, _)| request.path.contains(part)) {
                return planned.remove(at).1;
            }
            drop(planned);
            let (path, query) = request.path.split_once('?').unwrap_or((&request.path, ""));
            let pairs = query.split('&').filter_map(|pair| pair.split_once('='));
            let query = pairs.map(|(name, value)| (name.to_owned(), decode(value))).collect();
            service.lock().unwrap().answer(
                request,
                &path.split('/').skip(1).collect::<Vec<_>>(),
                &query,
            )
        });
        Self { server, state, trouble }
    }

    /// `http://127.0.0.1:PORT`.
    pub fn origin(&self) -> String {
        format!("http://{}", self.server.address())
    }

    /// The value for `--api-url`.
    pub fn url(&self) -> String {
        self.origin() + S::BASE
    }

    /// Its state, to look at or change.
    pub fn state(&self) -> MutexGuard<'_, S> {
        self.state.lock().unwrap()
    }

    /// Every request so far.
    pub fn requests(&self) -> Vec<Request> {
        self.server.requests()
    }

    /// Has the next `times` requests whose path holds `part` answered with `reply` instead.
    pub fn trouble(&self, part: &str, times: usize, reply: Reply) {
        self.trouble.lock().unwrap().extend(vec![(part.to_owned(), reply); times]);
    }

    /// Logs `world` in to it.
    pub fn login(&self, world: &World) {
        self.login_with(world, S::TOKEN, &[]).exits(0);
    }

    /// Runs `escrow NAME login` for it, with `token` on standard input.
    pub fn login_with(&self, world: &World, token: &str, options: &[&str]) -> Run {
        let mut command = world.command();
        command.args([S::NAME, "login", "--api-url", &self.url()]).args(options);
        let pipes = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = pipes.spawn().unwrap();
        drop(writeln!(child.stdin.take().unwrap(), "{token}"));
        Run::of(child.wait_with_output().unwrap())
    }
}

/// An answer of JSON.
pub fn json_reply(status: u16, body: Value) -> Reply {
    Reply::http(status, "application/json", body.to_string())
}

fn bears(request: &Request, token: &str) -> bool {
    request.header("authorization") == Some(&format!("Bearer {token}"))
}

fn decode(value: &str) -> String {
    let value = value.replace('+', " ");
    let mut parts = value.split('%');
    let mut bytes = Vec::from(parts.next().unwrap());
    for part in parts {
        bytes.push(u8::from_str_radix(&part[..2], 16).unwrap());
        bytes.extend(part[2..].bytes());
    }
    String::from_utf8(bytes).unwrap()
}
