//! The tools. Each declares its effects, and runs only with a permit for them.

mod capture;
mod commit;
mod dependency;
mod explore;
mod fetch;
mod history;
mod image;
mod interact;
mod jobs;
mod mcp;
mod patch;
mod read;
mod script;
mod search;
mod shell;
mod skill;
mod tag_only;
mod write;

use escrow_model::{Image, ToolSpec};
use escrow_stage::RelPath;
use futures_util::future::BoxFuture;
use serde::de::DeserializeOwned;
use serde_json::Value;

pub(crate) use self::capture::{Capture, Cleaner};
pub use self::script::run_if_script_host;
pub(crate) use self::search::{glob, outline};
pub(crate) use self::write::{SHOWN_BYTES, file_edit};
use crate::event::{FileEdit, ToolKind};
use crate::options::Mode;
use crate::outcome::Pending;
use crate::policy::{Effect, Permit};
use crate::turn::Turn;

/// The most bytes of one result, for a model with a large window.
pub(crate) const RESULT_BYTES: usize = 48 * 1024;
/// The largest file that a tool reads.
pub(crate) const FILE_BYTES: u64 = 64 << 20;

/// Every built-in tool, in the order in which a request offers them.
const TOOLS: &[Definition] = &[
    Definition::of::<read::ReadFile>(),
    Definition::of::<search::ListFiles>(),
    Definition::of::<search::Grep>(),
    Definition::of::<write::WriteFile>(),
    Definition::of::<write::EditFile>(),
    Definition::of::<patch::ApplyPatch>(),
    Definition::of::<write::DeleteFile>(),
    Definition::of::<write::RenameFile>(),
    Definition::of::<shell::Shell>(),
    Definition::of::<dependency::AddDependency>(),
    Definition::of::<commit::GitCommit>(),
    Definition::of::<fetch::WebFetch>(),
    Definition::of::<image::GenerateImage>(),
    Definition::of::<interact::UpdateTodos>(),
    Definition::of::<interact::AskUser>(),
    Definition::of::<explore::Explore>(),
    Definition::of::<skill::UseSkill>(),
    Definition::of::<history::SearchConversations>(),
    Definition::of::<history::ReadConversation>(),
    Definition::of::<jobs::ReadJob>(),
    Definition::of::<jobs::StopJob>(),
    Definition::of::<script::RunScript>(),
    Definition::of::<mcp::SearchTools>(),
    Definition::of::<mcp::ReadResource>(),
];

/// What action tags can do besides.
const TAG_TOOLS: &[Definition] =
    &[Definition::of::<tag_only::SearchReplace>(), Definition::of::<tag_only::CopyFile>()];

/// Who may use a tool.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    /// Anyone, the explorer too. Such calls run side by side.
    Looks,
    /// The main agent, in every mode.
    Converses,
    /// The main agent, in build mode.
    Changes,
}

impl Reach {
    pub(crate) fn of(mode: Mode) -> Self {
        if mode == Mode::Build { Self::Changes } else { Self::Converses }
    }
}

/// Why a call failed, in words for the model.
#[derive(Debug)]
pub struct Failure(pub String);

impl<E: std::error::Error> From<E> for Failure {
    fn from(error: E) -> Self {
        Self(error.to_string())
    }
}

impl std::fmt::Display for Failure {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(&self.0)
    }
}

/// What a call produced.
#[derive(Debug, Default)]
pub struct Output {
    /// What the model is told.
    pub text: String,
    /// It ran, and the answer is a failure, such as a command's exit status.
    pub failed: bool,
    /// What the model is shown.
    pub images: Vec<Image>,
    /// Images that are still to be saved in the project.
    pub(crate) generated: Vec<crate::media::Item>,
    pub(crate) edits: Vec<FileEdit>,
    /// Files whose folders may have rules that the model has not seen.
    pub(crate) touched: Vec<RelPath>,
}

impl Output {
    /// A success that says this.
    pub fn text(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }
}

/// What a running call has to work with.
pub(crate) struct Call<'a> {
    pub(crate) turn: &'a Turn,
    pub(crate) id: &'a str,
    pub(crate) permit: Permit,
}

/// A built-in tool. The implementing type holds the arguments of one call.
pub(crate) trait Tool: DeserializeOwned + Send + Sync + 'static {
    const NAME: &'static str;
    const KIND: ToolKind;
    const REACH: Reach;
    const DESCRIPTION: &'static str;

    fn schema() -> Value;

    /// Whether it is worth its tokens in this turn. A call works either way.
    fn is_offered(_turn: &Turn) -> bool {
        true
    }

    /// What the call works on, for a person to read.
    fn subject(&self) -> String;

    fn effects(&self, _turn: &Turn) -> impl Future<Output = Result<Vec<Effect>, Failure>> + Send {
        async { Ok(vec![Effect::Read]) }
    }

    /// What waits with the turn if these effects cannot be approved now.
    fn deferred(&self, _effects: &[Effect]) -> Option<Pending> {
        None
    }

    fn run(self, call: Call<'_>) -> impl Future<Output = Result<Output, Failure>> + Send;
}

/// A call whose arguments have been understood, of any tool.
pub(crate) trait Action: Send + Sync {
    fn kind(&self) -> ToolKind;
    fn reach(&self) -> Reach;
    fn subject(&self) -> String;
    fn effects<'a>(&'a self, turn: &'a Turn) -> BoxFuture<'a, Result<Vec<Effect>, Failure>>;
    fn deferred(&self, effects: &[Effect]) -> Option<Pending>;
    fn on_deferred(&self, _turn: &Turn) -> Result<(), Failure> {
        Ok(())
    }
    fn run<'a>(self: Box<Self>, call: Call<'a>) -> BoxFuture<'a, Result<Output, Failure>>;
}

struct BuiltIn<T>(T);

impl<T: Tool> Action for BuiltIn<T> {
    fn kind(&self) -> ToolKind {
        T::KIND
    }

    fn reach(&self) -> Reach {
        T::REACH
    }

    fn subject(&self) -> String {
        self.0.subject()
    }

    fn effects<'a>(&'a self, turn: &'a Turn) -> BoxFuture<'a, Result<Vec<Effect>, Failure>> {
        Box::pin(self.0.effects(turn))
    }

    fn deferred(&self, effects: &[Effect]) -> Option<Pending> {
        self.0.deferred(effects)
    }

    fn run<'a>(self: Box<Self>, call: Call<'a>) -> BoxFuture<'a, Result<Output, Failure>> {
        Box::pin(self.0.run(call))
    }
}

struct Definition {
    name: &'static str,
    kind: ToolKind,
    reach: Reach,
    description: &'static str,
    schema: fn() -> Value,
    is_offered: fn(&Turn) -> bool,
    parse: fn(&Value) -> serde_json::Result<Box<dyn Action>>,
}

impl Definition {
    const fn of<T: Tool>() -> Self {
        Self {
            name: T::NAME,
            kind: T::KIND,
            reach: T::REACH,
            description: T::DESCRIPTION,
            schema: T::schema,
            is_offered: T::is_offered,
            parse: |arguments| Ok(Box::new(BuiltIn(T::deserialize(arguments)?))),
        }
    }
}

/// The tools that a request offers.
pub(crate) fn offered(turn: &Turn, reach: Reach) -> Vec<ToolSpec> {
    let suitable = TOOLS.iter().filter(|tool| {
        tool.reach <= reach && !turn.open_turn.authority.bans(tool.name) && (tool.is_offered)(turn)
    });
    let mut specs = suitable
        .map(|tool| ToolSpec {
            name: tool.name.into(),
            description: tool.description.into(),
            schema: (tool.schema)(),
        })
        .chain(crate::extension::offered(turn, reach))
        .collect();
    mcp::offer(turn, reach, &mut specs);
    specs
}

/// Understands a call, or says what is wrong with it.
pub(crate) fn parse(
    turn: &Turn,
    reach: Reach,
    name: &str,
    arguments: &Value,
) -> Result<Box<dyn Action>, Failure> {
    let Some(tool) = TOOLS.iter().find(|tool| tool.name == name) else {
        if let Some(parsed) = mcp::parse(turn, name, arguments) {
            return parsed;
        }
        if let Some(parsed) = crate::extension::parse(turn, name, arguments) {
            return parsed;
        }
        let names: Vec<String> = offered(turn, reach).into_iter().map(|tool| tool.name).collect();
        return Err(Failure(format!(
            "There is no such tool. The tools are: {}.",
            names.join(", ")
        )));
    };
    (tool.parse)(arguments).map_err(|error| {
        let error = error.to_string();
        Failure(format!(
            "The arguments do not fit {name}: {}. Nothing was done. Its schema: {}",
            escrow_text::ellipsize(&error, 300),
            (tool.schema)()
        ))
    })
}

/// Understands the call that an action tag stands for.
pub(crate) fn parse_tag(name: &str, arguments: &Value) -> Result<Box<dyn Action>, Failure> {
    let tool = TOOLS.iter().chain(TAG_TOOLS).find(|tool| tool.name == name);
    Ok((tool.ok_or_else(|| Failure(format!("{name} is not available in this project.")))?.parse)(
        arguments,
    )?)
}

/// Whether a call to this tool can change what another call finds.
pub(crate) fn may_change(name: &str) -> bool {
    TOOLS
        .iter()
        .find(|tool| tool.name == name)
        .is_none_or(|tool| tool.reach == Reach::Changes || tool.kind == ToolKind::Execute)
}

/// Whether the configuration can have a rule for this name.
pub(crate) fn is_tool_name(name: &str) -> bool {
    TOOLS.iter().chain(TAG_TOOLS).any(|tool| tool.name == name)
        || name.starts_with("mcp__")
        || crate::extension::TOOL_NAMES.contains(&name)
}

/// The schema of an object with these properties, of which the first `required` must be given.
pub(crate) fn object(required: usize, properties: Value) -> Value {
    let names: Vec<&String> =
        properties.as_object().into_iter().flat_map(serde_json::Map::keys).take(required).collect();
    let mut schema = serde_json::json!({"type": "object", "required": names});
    schema["properties"] = properties;
    schema
}
