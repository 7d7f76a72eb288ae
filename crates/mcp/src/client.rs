//! One connection to a server, over stdio or Streamable HTTP, in either revision of the protocol.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use escrow_policy::Permit;
use escrow_sandbox::{Connections, Process};
use escrow_text::HeadTail;
use rmcp::model::{
    CallToolRequestParams, ClientConfig, ElicitRequestParams, ElicitResult, ElicitationAction,
    GetPromptRequestParams, Implementation, ProtocolVersion, ReadResourceRequestParams,
};
use rmcp::service::{
    ClientCacheConfig, ClientInitializeError, ClientLifecycleMode, ClientServiceExt,
    NotificationContext, RequestContext, RunningService,
};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::{ClientHandler, ErrorData, RoleClient, ServiceError};
use serde::Serialize;
use serde_json::{Map, Value, json};
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::copy::ProjectCopy;
use super::launch::ServerLaunch;
use super::oauth::Login;
use super::pin::{Offer, PinnedPrompt, PinnedTool};
use crate::error::McpError;
use crate::form::FormAsker;
use crate::host::ServerHost;

const MAX_PAGES: usize = 100;
const MAX_OFFER_BYTES: usize = 8 << 20;
/// A package runner's first start includes a download.
const DOWNLOAD: Duration = Duration::from_secs(180);
/// How long a server that has closed its output gets to end, and so to explain itself.
const LAST_WORDS: Duration = Duration::from_secs(2);

/// What can be asked of a server, with the name or address that it is about.
#[derive(Clone, Copy)]
pub enum McpRequest<'a> {
    Tool(&'a str),
    Prompt(&'a str),
    Resource(&'a str),
    Resources,
}

pub struct McpConnection {
    service: RunningService<RoleClient, Handler>,
    forms: mpsc::Receiver<Form>,
    child: Option<Child>,
    timeout: Duration,
    pub copy: Option<ProjectCopy>,
}

/// A server's question, and the way to answer it.
type Form = (Value, oneshot::Sender<Option<Value>>);

struct Handler {
    forms: mpsc::Sender<Form>,
    offer_changed: AtomicBool,
}

/// A local server's process tree, which ends when this is dropped.
struct Child {
    connections: Connections,
    /// Gives how it ended.
    ending: Option<AbortOnDropHandle<String>>,
}

impl McpConnection {
    /// Starts or connects to the server. `permit` must allow [`ServerLaunch::effects`].
    /// With `handshakes`, the older revision of the protocol is tried first.
    pub async fn open(
        host: &ServerHost<'_>,
        name: &str,
        launch: &ServerLaunch,
        permit: &Permit,
        handshakes: bool,
    ) -> Result<Self, McpError> {
        if !launch.effects(name).iter().all(|effect| permit.allows(effect)) {
            return Err(McpError::Broken("its access to the network was not allowed".into()));
        }
        let settings = &launch.settings;
        let downloads = settings.package().is_some() && settings.timeout_seconds.is_none();
        let limit = if downloads { DOWNLOAD } else { settings.timeout() };
        let opened = async {
            match Self::attempt(host, name, launch, permit, handshakes).await {
                // Some older servers die of a request that they do not know.
                Err(McpError::Broken(_)) => {
                    Self::attempt(host, name, launch, permit, !handshakes).await
                }
                opened => opened,
            }
        };
        tokio::time::timeout(limit, Box::pin(opened)).await.unwrap_or(Err(McpError::Silent(limit)))
    }

    async fn attempt(
        host: &ServerHost<'_>,
        name: &str,
        launch: &ServerLaunch,
        permit: &Permit,
        handshakes: bool,
    ) -> Result<Self, McpError> {
        let lifecycle = match handshakes {
            true => ClientLifecycleMode::Initialize,
            false => ClientLifecycleMode::Auto {
                preferred_versions: vec![ProtocolVersion::V_2026_07_28],
                legacy_version: Some(ProtocolVersion::LATEST_WITH_INITIALIZE),
            },
        };
        let (sender, forms) = mpsc::channel(4);
        let handler = Handler { forms: sender, offer_changed: AtomicBool::new(false) };
        let (settings, mut child, mut copy) = (&launch.settings, None, None);
        let started = if settings.url.is_some() {
            let login = Login::new(host.store, settings)?;
            let mut config = StreamableHttpClientTransportConfig::with_uri(login.url().as_str());
            for (name, value) in &settings.headers {
                let bad = || McpError::Broken(format!("the header {name} cannot be sent"));
                let value = value.parse().map_err(|_| bad())?;
                config.custom_headers.insert(name.parse().map_err(|_| bad())?, value);
            }
            let transport =
                StreamableHttpClientTransport::with_client(login.client().await?, config);
            handler.serve_with_lifecycle(transport, lifecycle).await
        } else {
            let mut process;
            (process, copy) = launch.spawn(host, name, permit).await?;
            let pipes = process.stdout.take().zip(process.stdin.take());
            let pipes =
                pipes.ok_or_else(|| McpError::Broken("it has no input or output".into()))?;
            child = Some(Child::watch(process));
            handler.serve_with_lifecycle(pipes, lifecycle).await
        };
        let service = match started {
            Ok(service) => service,
            Err(error) => return Err(explained(McpError::from(error), child.as_mut()).await),
        };
        // A cached listing would hide a change.
        service.set_response_cache_config(ClientCacheConfig::disabled()).await;
        Ok(Self { service, forms, child, copy, timeout: settings.timeout() })
    }

    pub fn is_closed(&self) -> bool {
        self.service.is_closed() || self.service.is_transport_closed()
    }

    pub fn handshakes(&self) -> bool {
        self.service
            .peer_info()
            .is_none_or(|info| info.protocol_version != ProtocolVersion::V_2026_07_28)
    }

    /// Whether the server has announced a change since it was last asked what it has.
    pub fn offer_changed(&self) -> bool {
        self.service.service().offer_changed.load(Ordering::SeqCst)
    }

    /// Where a local server has tried to connect so far.
    pub fn connections(&self) -> Vec<escrow_sandbox::Connection> {
        self.child.as_ref().map(|child| child.connections.list()).unwrap_or_default()
    }

    pub async fn offer(&mut self) -> Result<Offer, McpError> {
        self.service.service().offer_changed.store(false, Ordering::SeqCst);
        let listed = tokio::time::timeout(self.timeout, list(&self.service)).await;
        match listed.unwrap_or(Err(McpError::Silent(self.timeout))) {
            Ok(offer) if to_json(&offer).to_string().len() > MAX_OFFER_BYTES => {
                Err(McpError::Broken("its list of tools is over the limit of 8 MiB".into()))
            }
            Ok(offer) => Ok(offer),
            Err(fault) => Err(explained(fault, self.child.as_mut()).await),
        }
    }

    /// Sends a request. While a person answers the server's question, its time stands still.
    pub async fn ask(
        &mut self,
        name: &str,
        user: &dyn FormAsker,
        request: McpRequest<'_>,
        arguments: Map<String, Value>,
    ) -> Result<Value, McpError> {
        // A question that came between calls belongs to none.
        while self.forms.try_recv().is_ok() {}
        let mut answer = Box::pin(send(&self.service, request, arguments));
        let mut left = self.timeout;
        let answer = loop {
            let since = Instant::now();
            tokio::select! {
                answer = &mut answer => break answer,
                Some((form, reply)) = self.forms.recv() => {
                    left = left.saturating_sub(since.elapsed());
                    drop(reply.send(crate::form::fill(name, &form, user).await));
                }
                () = tokio::time::sleep(left) => break Err(McpError::Silent(self.timeout)),
            }
        };
        match answer {
            Ok(value) => Ok(value),
            Err(fault) => Err(explained(fault, self.child.as_mut()).await),
        }
    }
}

async fn send(
    service: &RunningService<RoleClient, Handler>,
    request: McpRequest<'_>,
    arguments: Map<String, Value>,
) -> Result<Value, McpError> {
    Ok(match request {
        McpRequest::Tool(name) => {
            let mut params = CallToolRequestParams::new(name.to_owned());
            params.arguments = Some(arguments);
            to_json(&service.call_tool(params).await?)
        }
        McpRequest::Prompt(name) => {
            let mut params = GetPromptRequestParams::new(name);
            params.arguments = Some(arguments);
            to_json(&service.get_prompt(params).await?)
        }
        McpRequest::Resource(uri) => {
            to_json(&service.read_resource(ReadResourceRequestParams::new(uri)).await?)
        }
        McpRequest::Resources => {
            let resources = service.list_all_resources_with_max_pages(MAX_PAGES).await?.items;
            let templates = service.list_all_resource_templates_with_max_pages(MAX_PAGES).await;
            json!({"resources": resources, "templates": optional(templates)?})
        }
    })
}

async fn list(service: &RunningService<RoleClient, Handler>) -> Result<Offer, McpError> {
    let has = service.peer_info().map(|info| info.capabilities.clone()).unwrap_or_default();
    let mut offer = Offer { has_resources: has.resources.is_some(), ..Offer::default() };
    let tools = service.list_all_tools_with_max_pages(MAX_PAGES).await;
    // Some servers have tools and do not say so.
    for tool in if has.tools.is_some() { tools?.items } else { optional(tools)? } {
        let described = PinnedTool {
            description: tool.description.unwrap_or_default().into_owned(),
            schema: to_json(&*tool.input_schema),
            read_only: tool.annotations.and_then(|it| it.read_only_hint).unwrap_or(false),
        };
        offer.tools.insert(tool.name.into_owned(), described);
    }
    if has.prompts.is_some() {
        for prompt in optional(service.list_all_prompts_with_max_pages(MAX_PAGES).await)? {
            let arguments = prompt.arguments.into_iter().flatten();
            let described = PinnedPrompt {
                description: prompt.description.unwrap_or_default(),
                arguments: arguments.map(|it| (it.name, it.required == Some(true))).collect(),
            };
            offer.prompts.insert(prompt.name, described);
        }
    }
    Ok(offer)
}

/// A listing that a server need not have.
fn optional<T>(
    listed: Result<rmcp::service::MergedList<T>, ServiceError>,
) -> Result<Vec<T>, McpError> {
    match listed {
        Ok(list) => Ok(list.items),
        Err(
            ServiceError::McpError(_)
            | ServiceError::UnexpectedResponse
            | ServiceError::ResponseDecode { .. },
        ) => Ok(Vec::new()),
        Err(error) => Err(error.into()),
    }
}

fn to_json(value: &impl Serialize) -> Value {
    serde_json::to_value(value).unwrap_or_default()
}

/// How a local server ended says more than a closed pipe does.
async fn explained(fault: McpError, child: Option<&mut Child>) -> McpError {
    if matches!(fault, McpError::Broken(_))
        && let Some(ending) = child.and_then(|child| child.ending.take())
        && let Ok(Ok(ending)) = tokio::time::timeout(LAST_WORDS, ending).await
    {
        return McpError::Broken(ending);
    }
    fault
}

impl Child {
    fn watch(process: Process) -> Self {
        let connections = process.connections();
        let ending = tokio::spawn(async move {
            let mut errors = HeadTail::new(500, 1500);
            let exit =
                process.finish(&CancellationToken::new(), |_, bytes| errors.push(bytes)).await;
            let ending = match exit {
                Ok(exit) => format!("it ended ({})", exit.status),
                Err(error) => error.to_string(),
            };
            match escrow_text::strip_escapes(&errors.text()).trim() {
                "" => ending,
                errors => format!("{ending}, saying: {errors}"),
            }
        });
        Self { connections, ending: Some(AbortOnDropHandle::new(ending)) }
    }
}

impl From<ServiceError> for McpError {
    fn from(error: ServiceError) -> Self {
        match (error.auth_challenge(), &error) {
            (Some(challenge), _) => Self::Login(challenge.to_owned()),
            (_, ServiceError::McpError(answer)) => Self::Answered(answer.message.to_string()),
            (_, ServiceError::ResponseTooLarge { .. }) => {
                Self::Answered("the answer is over the limit of 16 MiB".into())
            }
            _ => Self::Broken(innermost(&error)),
        }
    }
}

impl From<ClientInitializeError> for McpError {
    fn from(error: ClientInitializeError) -> Self {
        match (error.auth_challenge(), &error) {
            (Some(challenge), _) => Self::Login(challenge.to_owned()),
            _ if error.is_authorization_required() => Self::Login(String::new()),
            (_, ClientInitializeError::TransportError { error, .. }) => {
                Self::Broken(innermost(&*error.error))
            }
            _ => Self::Broken(innermost(&error)),
        }
    }
}

/// The outer layers name the SDK's types.
fn innermost(mut error: &(dyn std::error::Error + 'static)) -> String {
    while let Some(deeper) = error.source() {
        error = deeper;
    }
    escrow_text::ellipsize(&error.to_string(), 1000).into_owned()
}

impl ClientHandler for Handler {
    fn get_info(&self) -> ClientConfig {
        let mut info = ClientConfig::default();
        info.protocol_version = ProtocolVersion::LATEST_WITH_INITIALIZE;
        info.client_info = Implementation::new("escrow", env!("CARGO_PKG_VERSION"));
        info.capabilities.elicitation = serde_json::from_value(json!({"form": {}})).ok();
        info
    }

    async fn create_elicitation(
        &self,
        request: ElicitRequestParams,
        _: RequestContext<RoleClient>,
    ) -> Result<ElicitResult, ErrorData> {
        let (reply, answer) = oneshot::channel();
        drop(self.forms.try_send((to_json(&request), reply)));
        Ok(match answer.await {
            Ok(Some(content)) => ElicitResult::new(ElicitationAction::Accept).with_content(content),
            _ => ElicitResult::new(ElicitationAction::Decline),
        })
    }

    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.offer_changed.store(true, Ordering::SeqCst);
    }

    async fn on_prompt_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.offer_changed.store(true, Ordering::SeqCst);
    }
}
