//! What a person can do about an error, as a value that each front end can put in its own words.

use std::error::Error;

/// The way out of an error. Its `Display` form is the wording for the command line.
///
/// An error ends its message with that wording, and gives the remedy as its [`Error::source`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Remedy {
    /// Give a provider's key, or start a local server.
    #[error(
        "Hosted: set ANTHROPIC_API_KEY, OPENAI_API_KEY, GEMINI_API_KEY or OPENROUTER_API_KEY, or run `escrow auth set PROVIDER`.\n\
         A ChatGPT plan: run `escrow auth login chatgpt`.\n\
         Local: start Ollama (and `ollama pull` a model), LM Studio or llama.cpp, or pass -m compatible/MODEL --base-url URL."
    )]
    SetUpModel,
    /// Sign in with ChatGPT.
    #[error("sign in with `escrow auth login chatgpt`")]
    SignIn,
    /// Sign in with ChatGPT as a new registration.
    #[error("to change accounts, run `escrow auth login chatgpt --new-account`")]
    SignInAnew,
    /// Look at the project's turns.
    #[error("`escrow log` lists its turns")]
    ListTurns,
    /// Look at the project's remembered grants.
    #[error("`escrow grants` lists what is")]
    ListGrants,
    /// Look at the MCP servers and where each is configured.
    #[error("`escrow mcp list` shows the servers, and where each comes from")]
    ListMcpServers,
    /// Approve the project's rules and configuration as they are now.
    #[error("run `escrow trust`")]
    Trust,
    /// Say whether an undo or a redo, as named here, takes the local database with it.
    #[error(
        "to go on, use `escrow {0} --restore-database`; for the files alone, `escrow {0} --keep-database`"
    )]
    ChooseRows(&'static str),
    /// Repeat the undo or the redo, as named here, for the files alone.
    #[error("for the files alone, use `escrow {0} --keep-database`")]
    KeepDatabase(&'static str),
    /// Approve the migrations that are waiting.
    #[error("`escrow db migrate` lists them, and with --yes it runs them")]
    Migrate,
    /// Tell Escrow where an app's folder has gone.
    #[error("put it back, or run `escrow status` in its new place")]
    FindApp,
    /// Store a token for a service.
    #[error("run `escrow {service} login{}`", address.as_ref().map(|it| format!(" --api-url {it}")).unwrap_or_default())]
    LogIn {
        /// The service's command name.
        service: &'static str,
        /// Its address, unless it is the hosted service.
        address: Option<String>,
    },
    /// Replace the token of the service with this command name.
    #[error("give a new one with `escrow {0} login`")]
    NewToken(&'static str),
    /// Say which of a service's logins is meant.
    #[error("choose one with --api-url")]
    ChooseLogin,
    /// Link the project to the service with this command name.
    #[error("see `escrow {0} --help`")]
    LinkService(&'static str),
    /// Give the repository a remote.
    #[error("link one with `escrow github create`, `escrow github link` or `escrow remote URL`")]
    LinkRemote,
    /// Link the Neon project with this id.
    #[error("go on with `escrow neon link {0}`")]
    LinkNeon(String),
    /// Give the app a database that a hosted deployment can reach.
    #[error("run `escrow neon create`, or set DATABASE_URL in .env.production.local")]
    CreateDatabase,
    /// Look at the account's Supabase projects.
    #[error("`escrow supabase list` shows their ids")]
    ListSupabase,
    /// Deploy the edge functions again.
    #[error("try again with `escrow supabase deploy`")]
    DeployFunctions,
    /// Make a branch.
    #[error("`escrow branch --new NAME` makes one")]
    NewBranch,
    /// Pull before pushing.
    #[error("run `escrow pull` first")]
    Pull,
}

impl Remedy {
    /// Returns the message of `error`, with each remedy in the words that `words` has for it.
    /// Where it has none, the wording for the command line stays.
    pub fn reword(
        error: &(dyn Error + 'static),
        words: fn(&Self) -> Option<&'static str>,
    ) -> String {
        let causes = std::iter::successors(Some(error), |&error| error.source());
        let remedies = causes.filter_map(|cause| cause.downcast_ref::<Self>());
        remedies.fold(error.to_string(), |message, remedy| match words(remedy) {
            Some(own) => message.replace(&remedy.to_string(), own),
            None => message,
        })
    }
}
