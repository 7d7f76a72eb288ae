//! One server in one conversation: it starts when first needed, and again after it has failed.

use std::sync::Mutex;

use escrow_store::{Actor, AuditRecord, TurnId};
use serde_json::Value;

use super::client::{Connection, Fault, Request};
use super::launch::Launch;
use super::oauth::Login;
use super::pin::Pin;
use super::{Definition, McpState};
use crate::locked;
use crate::open_turn::OpenTurn;
use crate::policy::{Permit, TaintSource};
use crate::tools::Failure;

pub(crate) struct Server {
    pub(super) definition: Definition,
    pub(super) launch: Launch,
    pub(super) live: tokio::sync::Mutex<Option<Live>>,
    /// What is approved, or why the server cannot be used.
    pub(super) standing: Mutex<Result<Pin, String>>,
    /// Why it last failed, until it next answers.
    pub(super) failure: Mutex<Option<McpState>>,
}

pub(super) struct Live {
    pub(super) connection: Connection,
    /// What it offered when last asked, and in which turn.
    pub(super) seen: (TurnId, Pin),
    /// The connections that are on record already.
    recorded: Vec<escrow_sandbox::Connection>,
}

/// A server's answer.
pub(crate) struct Answer {
    pub(crate) value: Value,
    /// What the call did besides, for the model.
    pub(crate) notes: String,
}

impl Server {
    pub(super) fn new(definition: Definition, launch: Launch) -> Self {
        let standing = Mutex::new(Err("it is not approved".into()));
        Self { definition, launch, standing, live: Default::default(), failure: Mutex::default() }
    }

    pub(crate) fn name(&self) -> &str {
        &self.definition.name
    }

    /// Sends one request that policy has allowed, if what it asks for is still as approved.
    pub(crate) async fn request(
        &self,
        open_turn: &OpenTurn,
        _: &Permit,
        request: Request<'_>,
        arguments: Value,
    ) -> Result<Answer, Failure> {
        // Even a failure is told in the server's words.
        open_turn.taint(TaintSource::Mcp(self.name().to_owned()));
        let mut slot = self.live.lock().await;
        let asked = Box::pin(self.exchange(open_turn, &mut slot, request, arguments));
        let answer = open_turn.channel.stop().run_until_cancelled(asked).await;
        answer.ok_or_else(|| Failure("Interrupted. The server may still have done it.".into()))?
    }

    async fn exchange(
        &self,
        open_turn: &OpenTurn,
        slot: &mut Option<Live>,
        request: Request<'_>,
        mut arguments: Value,
    ) -> Result<Answer, Failure> {
        let mut live = self.start(open_turn, slot.take()).await.map_err(|why| {
            Failure(format!(
                "The MCP server {} did not start: {why}. Nothing was done.",
                self.name()
            ))
        })?;
        let approved = self.compare(open_turn, &live.seen.1, request).await;
        let Live { connection, .. } = &mut live;
        let answer = async {
            let may_write = !approved?;
            let mut before = None;
            if let Some(copy) = &mut connection.copy {
                copy.follow(open_turn)?;
                copy.inward(&mut arguments);
                before = may_write.then(|| copy.mark()).transpose()?;
            }
            let arguments = arguments.as_object().cloned().unwrap_or_default();
            let mut answer =
                connection.ask(self.name(), &open_turn.channel, request, arguments).await;
            let mut notes = String::new();
            if let Some(copy) = &mut connection.copy {
                answer.iter_mut().for_each(|value| copy.outward(value));
                // A server that hangs or has died may have left a file half written.
                if let (Some(before), Ok(_) | Err(Fault::Answered(_))) = (before, &answer) {
                    notes = copy.take_in(open_turn, &before)?;
                }
            }
            Ok::<_, Failure>((answer, notes))
        };
        let (answer, mut notes) = match answer.await {
            Ok(answered) => answered,
            Err(failure) => {
                *slot = Some(live);
                return Err(failure);
            }
        };
        notes.push_str(&self.note_connections(open_turn, &mut live));
        self.learn_tokens(open_turn);
        let name = self.name();
        match answer {
            Ok(value) => {
                *slot = Some(live);
                Ok(Answer { value, notes })
            }
            Err(fault @ Fault::Answered(_)) => {
                *slot = Some(live);
                Err(Failure(format!("The MCP server {name} failed: {fault}{notes}")))
            }
            Err(fault @ Fault::Login(_)) => Err(Failure(format!(
                "The MCP server {name} refused: {}. Nothing was done.",
                self.failed(open_turn, &fault)
            ))),
            Err(fault) => Err(Failure(format!(
                "The MCP server {name} failed: {}. The call may or may not have taken effect, and the next one starts afresh.{notes}",
                self.failed(open_turn, &fault)
            ))),
        }
    }

    /// Starts the server unless it is running, and learns what it offers unless that is known for this turn.
    pub(super) async fn start(
        &self,
        open_turn: &OpenTurn,
        live: Option<Live>,
    ) -> Result<Live, String> {
        let started = async {
            let (mut connection, recorded) = match live.filter(|it| !it.connection.is_closed()) {
                Some(live) if live.seen.0 == open_turn.id && !live.connection.offer_changed() => {
                    return Ok(live);
                }
                Some(live) => (live.connection, live.recorded),
                None => (self.connect(open_turn).await?, Vec::new()),
            };
            let offer = connection.offer().await?;
            let pin = Pin::new(&self.launch.description, offer, connection.handshakes());
            Ok(Live { connection, seen: (open_turn.id, pin), recorded })
        };
        let started = open_turn.channel.stop().run_until_cancelled(Box::pin(started)).await;
        *locked(&self.failure) = None;
        self.learn_tokens(open_turn);
        started.ok_or("it was interrupted")?.map_err(|fault| self.failed(open_turn, &fault))
    }

    async fn connect(&self, open_turn: &OpenTurn) -> Result<Connection, Fault> {
        let record = AuditRecord::new("mcp_start", Actor::Server(self.name().to_owned()));
        open_turn.recorder.audit(AuditRecord { detail: self.launch.description.clone(), ..record });
        let handshakes = locked(&self.standing).as_ref().is_ok_and(|pin| pin.handshakes);
        Connection::open(&open_turn.project, self.name(), &self.launch, handshakes).await
    }

    fn learn_tokens(&self, open_turn: &OpenTurn) {
        if let Ok(login) = Login::new(open_turn.project.engine(), &self.launch.settings) {
            open_turn.session.learn_secrets(login.secrets());
        }
    }

    fn failed(&self, open_turn: &OpenTurn, fault: &Fault) -> String {
        let is_login = matches!(fault, Fault::Login(_));
        *locked(&self.failure) =
            Some(if is_login { McpState::NeedsLogin } else { McpState::Failed });
        open_turn.session.redact(&self.launch.explain(&open_turn.project, self.name(), fault))
    }

    /// Records its new connections, and names those that the sandbox refused.
    pub(super) fn note_connections(&self, open_turn: &OpenTurn, live: &mut Live) -> String {
        let (now, mut notes) = (live.connection.connections(), String::new());
        for connection in now.iter().filter(|connection| !live.recorded.contains(connection)) {
            let place = format!("{}:{}", connection.host, connection.port);
            let verdict = if connection.allowed { "allowed" } else { "refused" };
            open_turn.recorder.audit(AuditRecord {
                detail: format!("{place} {verdict}, {} times so far", connection.count),
                ..AuditRecord::new("connection", Actor::Server(self.name().to_owned()))
            });
            if !connection.allowed {
                let note = format!(
                    "The sandbox kept the server from {place}. To allow that, add it to `network` under [mcp.{}] in config.toml.",
                    self.name()
                );
                notes.push_str(&format!("\n{note}"));
                open_turn.channel.warn(note);
            }
        }
        live.recorded = now;
        notes
    }
}

impl Launch {
    /// Puts a fault into words that say what to do, and keeps a challenge for the next login.
    pub(super) fn explain(
        &self,
        project: &crate::OpenProject,
        name: &str,
        fault: &Fault,
    ) -> String {
        match fault {
            Fault::Login(challenge) => {
                if let Ok(login) = Login::new(project.engine(), &self.settings) {
                    login.note_challenge(challenge);
                }
                format!("{fault}, which `escrow mcp login {name}` gives")
            }
            Fault::Silent(_) => format!("{fault} (timeout_seconds sets that)"),
            _ => fault.to_string(),
        }
    }
}
