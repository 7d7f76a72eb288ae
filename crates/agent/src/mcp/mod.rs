//! The MCP client. A server's tools are offered from what the user approved, and it starts at the first call.

mod approval;
mod client;
mod content;
mod copy;
mod form;
mod homes;
mod launch;
mod manage;
mod oauth;
mod pin;
mod prompts;
mod runner;
mod server;
mod settings;
mod status;

use std::collections::{BTreeSet, VecDeque};
use std::sync::{Arc, Mutex};

use escrow_store::ContentHash;

pub(crate) use self::client::Request;
pub(crate) use self::content::render;
use self::launch::Launch;
pub(crate) use self::prompts::expand_prompt;
pub(crate) use self::server::Server;
pub use self::settings::{McpOAuth, McpOrigin, McpServer};
pub use self::status::{McpState, McpStatus};
use crate::guidance::{Text, TrustCheck};
use crate::locked;
use crate::open_turn::OpenTurn;
use crate::policy::Effect;
use crate::project::OpenProject;

/// A project's own servers.
const PROJECT_FILE: &str = ".mcp.json";
/// How the names of a server's tools and prompts start.
pub(crate) const PREFIX: &str = "mcp__";
/// The longest tool name that every provider takes.
const NAME_BYTES: usize = 64;
/// How many of the tools that searches have found stay on offer.
const FOUND: usize = 24;

/// A server, and who described it.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Definition {
    name: String,
    origin: McpOrigin,
    settings: McpServer,
}

/// An approved tool.
pub(crate) struct Listed {
    /// As the model knows it.
    pub(crate) name: String,
    /// As the server knows it.
    pub(crate) own_name: String,
    pub(crate) server: Arc<Server>,
    pub(crate) tool: pin::Tool,
    /// Whether the mode and the configuration let it be called.
    pub(crate) is_usable: bool,
}

/// One conversation's servers. They end with it.
#[derive(Default)]
pub(crate) struct McpServers {
    from_editor: Mutex<Vec<(String, McpServer)>>,
    servers: Mutex<Vec<Arc<Server>>>,
    tools: Mutex<Vec<Arc<Listed>>>,
    found: Mutex<VecDeque<String>>,
    warned: Mutex<BTreeSet<String>>,
}

impl McpServers {
    /// Settles which servers this turn has.
    pub(crate) async fn open(&self, open_turn: &OpenTurn, trust: &TrustCheck) {
        let warn = |warning| self.warn_once(open_turn, warning);
        let project = match trust.consult(open_turn, PROJECT_FILE).await {
            Some(Text::Approved(text)) => settings::in_project(&text, warn),
            Some(Text::Unapproved(_)) => {
                warn(format!("{PROJECT_FILE} is ignored until `escrow trust` approves it."));
                Vec::new()
            }
            None => Vec::new(),
        };
        let from_editor = locked(&self.from_editor).clone();
        let mut servers = Vec::new();
        for definition in definitions(&open_turn.project, from_editor, project) {
            if definition.settings.disabled {
                continue;
            }
            let name = definition.name.clone();
            match definition.launch(&open_turn.project) {
                Ok(launch) => servers.push(self.admit(open_turn, definition, launch).await),
                Err(why) => warn(format!("The MCP server {name} is left out: {why}.")),
            }
        }
        *locked(&self.servers) = servers;
        self.list_tools(open_turn);
    }

    async fn admit(
        &self,
        open_turn: &OpenTurn,
        definition: Definition,
        launch: Launch,
    ) -> Arc<Server> {
        open_turn.session.learn_secrets(launch.secrets());
        let known = self
            .server(&definition.name)
            .filter(|server| server.definition == definition && server.launch == launch);
        let server = known.unwrap_or_else(|| Arc::new(Server::new(definition, launch)));
        let name = server.name();
        // One that hangs would otherwise hold up every turn.
        let is_dead = locked(&server.standing).is_err()
            && *locked(&server.failure) == Some(McpState::Failed)
            && matches!(server.definition.pinned(&open_turn.project), Ok(None));
        if is_dead {
            return server;
        }
        let standing = Box::pin(server.admit(open_turn)).await;
        let warnings = match &standing {
            Ok(_) => server.definition.settings.warnings(name),
            Err(_) if locked(&server.failure).is_some() => Vec::new(),
            Err(why) => vec![format!("The MCP server {name} is left out: {why}.")],
        };
        warnings.into_iter().for_each(|warning| self.warn_once(open_turn, warning));
        *locked(&server.standing) = standing;
        server
    }

    fn list_tools(&self, open_turn: &OpenTurn) {
        let mut tools = Vec::new();
        for server in locked(&self.servers).iter() {
            let Ok(pin) = &*locked(&server.standing) else { continue };
            for (own_name, tool) in &pin.offer.tools {
                let mut listed = Listed {
                    name: full_name(server.name(), own_name),
                    own_name: own_name.clone(),
                    server: Arc::clone(server),
                    tool: tool.clone(),
                    is_usable: false,
                };
                listed.is_usable =
                    open_turn.authority.could_allow(&listed.name, &[listed.effect(String::new())]);
                tools.push(Arc::new(listed));
            }
        }
        *locked(&self.tools) = tools;
    }

    fn warn_once(&self, open_turn: &OpenTurn, warning: String) {
        if locked(&self.warned).insert(warning.clone()) {
            open_turn.channel.warn(open_turn.session.redact(&warning));
        }
    }

    pub(crate) fn set_editors(&self, servers: Vec<(String, McpServer)>) {
        let named = servers.into_iter().map(|(name, server)| (settings::plain_name(&name), server));
        *locked(&self.from_editor) = named.collect();
    }

    fn server(&self, name: &str) -> Option<Arc<Server>> {
        locked(&self.servers).iter().find(|server| server.name() == name).cloned()
    }

    /// The server of this name, or why it cannot be used.
    pub(crate) fn approved(&self, name: &str) -> Result<Arc<Server>, String> {
        let server = self.server(name).ok_or("There is no such MCP server here.")?;
        let standing = locked(&server.standing).as_ref().map(drop).map_err(Clone::clone);
        standing.map_err(|why| format!("The MCP server {name} cannot be used: {why}."))?;
        Ok(server)
    }

    pub(crate) fn tools(&self) -> Vec<Arc<Listed>> {
        locked(&self.tools).clone()
    }

    /// The names of the servers that have resources.
    pub(crate) fn with_resources(&self) -> Vec<String> {
        let servers = locked(&self.servers);
        let having = servers.iter().filter(|server| {
            locked(&server.standing).as_ref().is_ok_and(|pin| pin.offer.has_resources)
        });
        having.map(|server| server.name().to_owned()).collect()
    }

    /// Keeps a tool that a search has found on offer, in place of the oldest such.
    pub(crate) fn note_found(&self, name: &str) {
        let mut found = locked(&self.found);
        found.retain(|known| known != name);
        found.push_front(name.to_owned());
        found.truncate(FOUND);
    }

    pub(crate) fn was_found(&self, name: &str) -> bool {
        locked(&self.found).iter().any(|known| known == name)
    }
}

impl Listed {
    pub(crate) fn effect(&self, arguments: String) -> Effect {
        let (server, tool) = (self.server.name().to_owned(), self.own_name.clone());
        Effect::Mcp { server, tool, arguments, read_only: self.tool.read_only }
    }
}

impl Definition {
    fn launch(&self, project: &OpenProject) -> Result<Launch, String> {
        self.settings.check(&self.name)?;
        Launch::resolve(project, &self.settings, self.origin)
    }
}

/// Every server by name. The user's own outranks an editor's, and that a project's.
fn definitions(
    project: &OpenProject,
    from_editor: Vec<(String, McpServer)>,
    from_project: Vec<(String, McpServer)>,
) -> Vec<Definition> {
    let own = project.engine().configured_mcp().clone().into_iter().collect();
    let mut all: Vec<Definition> = Vec::new();
    for (origin, servers) in [
        (McpOrigin::User, own),
        (McpOrigin::Editor, from_editor),
        (McpOrigin::Project, from_project),
    ] {
        for (name, settings) in servers {
            if all.iter().all(|known| known.name != name) {
                all.push(Definition { name, origin, settings });
            }
        }
    }
    all
}

/// `mcp__SERVER__TOOL`. A name that providers would refuse is respelt, with a hash that keeps it apart from others.
fn full_name(server: &str, own: &str) -> String {
    let name = format!("{PREFIX}{server}__{own}");
    let plain = name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
    if plain == name && name.len() <= NAME_BYTES {
        return name;
    }
    let hash = ContentHash::of(own).to_string();
    format!("{}_{}", escrow_text::truncate(&plain, NAME_BYTES - 9), escrow_text::truncate(&hash, 8))
}
