//! What outlasts a turn within one conversation: taint, approvals, known secrets and the sandbox.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};

use escrow_sandbox::Sandbox;
use escrow_store::{ContentHash, ConversationId, TurnId, TurnStatus};
use escrow_text::Redactor;
use serde::{Deserialize, Serialize};

use crate::config::ProjectConfig;
use crate::error::Result;
use crate::event::{SetAside, Todo};
use crate::jobs::Jobs;
use crate::locked;
use crate::policy::{Approval, Taint};
use crate::project::OpenProject;
use crate::usage::Spent;

/// What the store keeps with a conversation, besides its transcript.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct State {
    /// The untrusted sources that it has read.
    pub taint: Taint,
    /// The model's to-do list.
    pub todos: Vec<Todo>,
    /// What it has cost.
    pub usage: Spent,
    /// The model of its latest turn.
    pub model: Option<String>,
    /// Turns that are left out of later requests, because the provider refused them.
    pub retracted: Vec<TurnId>,
    /// Whose approvals these are. A fork copies the state but must ask for itself.
    pub(crate) owner: Option<ConversationId>,
    pub(crate) approvals: Vec<Approval>,
    /// Each file's content as the model last knew it.
    pub(crate) seen: BTreeMap<String, ContentHash>,
    /// Nested rules that are already in the model's window.
    pub(crate) rules_shown: BTreeSet<ContentHash>,
    /// The latest turn, and how it stood when the model last heard.
    pub(crate) last_turn: Option<(TurnId, TurnStatus)>,
    pub(crate) titled: bool,
    /// What a landing changed that the model must hear of as its next turn begins.
    pub(crate) news: Vec<String>,
    /// The set-aside work that the model has been told is on its stage.
    pub(crate) built_on: Vec<SetAside>,
}

/// The live side of a conversation, or of a turn that has none.
pub(crate) struct Session {
    id: Option<ConversationId>,
    state: Mutex<State>,
    unsaved: AtomicBool,
    project_config: Mutex<Arc<ProjectConfig>>,
    secrets: Mutex<(BTreeSet<String>, Redactor)>,
    pub(crate) jobs: Jobs,
    pub(crate) mcp: crate::mcp::McpServers,
    pub(crate) sandbox: Sandbox,
}

impl Session {
    pub(crate) fn new(project: &OpenProject, id: Option<ConversationId>) -> Result<Arc<Self>> {
        let session = Self {
            id,
            state: Mutex::new(State { owner: id, ..State::default() }),
            unsaved: AtomicBool::new(false),
            project_config: Mutex::default(),
            secrets: Mutex::default(),
            jobs: Jobs::default(),
            mcp: crate::mcp::McpServers::default(),
            sandbox: project.new_sandbox(),
        };
        session.learn_secrets(project.engine().known_secrets()?);
        // A title is made from the prompt before there is a stage to ask.
        session.learn_secrets(project.files().secret_values_near(&escrow_stage::RelPath::root()));
        Ok(Arc::new(session))
    }

    pub(crate) fn id(&self) -> Option<ConversationId> {
        self.id
    }

    /// Takes up the stored state, which another process may have moved on.
    pub(crate) fn reload(&self, project: &OpenProject) -> Result<()> {
        let Some(id) = self.id else { return Ok(()) };
        let Some(mut stored) = project.store().conversation_state::<State>(id)? else {
            return Ok(());
        };
        if stored.owner != self.id {
            stored = State {
                owner: self.id,
                taint: stored.taint,
                todos: stored.todos,
                seen: stored.seen,
                retracted: stored.retracted,
                last_turn: stored.last_turn,
                ..State::default()
            };
        }
        let mut state = self.state();
        stored.taint.append(&mut state.taint);
        *state = stored;
        Ok(())
    }

    /// Changes made through this guard are saved with the next [`Session::update`], at the latest when the turn ends.
    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        locked(&self.state)
    }

    /// A change that must be stored with the step that made it.
    pub(crate) fn update<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let result = change(&mut self.state());
        self.unsaved.store(true, Ordering::SeqCst);
        result
    }

    pub(crate) fn take_unsaved(&self) -> Option<(ConversationId, State)> {
        let id = self.id?;
        self.unsaved.swap(false, Ordering::SeqCst).then(|| (id, self.state().clone()))
    }

    pub(crate) fn project_config(&self) -> Arc<ProjectConfig> {
        Arc::clone(&locked(&self.project_config))
    }

    pub(crate) fn set_project_config(&self, config: ProjectConfig) {
        *locked(&self.project_config) = Arc::new(config);
    }

    /// Adds values for the redactor to remove from now on.
    pub(crate) fn learn_secrets(&self, values: impl IntoIterator<Item = String>) {
        let (known, redactor) = &mut *locked(&self.secrets);
        let before = known.len();
        known.extend(values);
        if known.len() > before {
            *redactor = Redactor::new(known.iter());
        }
    }

    pub(crate) fn redactor(&self) -> Redactor {
        locked(&self.secrets).1.clone()
    }

    pub(crate) fn redact(&self, text: &str) -> String {
        self.redactor().redact(text).into_owned()
    }
}
