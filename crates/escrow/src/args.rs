//! The command line. Help, completions and the manual page all come from these definitions.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};
use escrow_agent::policy::Grant;
use escrow_agent::{Actions, Budget, Mode, Options};
use escrow_model::Effort;

use crate::commands::{acp, audit, auth, exec, grants, mcp, models, sessions, trust, turns};

/// A coding agent in which a turn is a transaction: the project changes all at once, or not at all.
#[derive(Parser)]
#[command(name = "escrow", version)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) command: Option<Command>,
    /// Sent at once, in the terminal UI
    pub(crate) prompt: Option<String>,
    #[command(flatten)]
    pub(crate) turn: TurnArgs,
    #[command(flatten)]
    pub(crate) global: Global,
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Everywhere")]
pub(crate) struct Global {
    /// The project [default: the current folder]
    #[arg(short = 'C', value_name = "DIR", global = true)]
    pub(crate) project: Option<PathBuf>,
    /// Print one JSON object a line
    #[arg(long, global = true)]
    pub(crate) json: bool,
    /// Trace what Escrow does on standard error
    #[arg(long, global = true)]
    pub(crate) debug: bool,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Run one unattended turn, which never asks
    #[command(
        after_help = "Exit status: 0 applied or unchanged, 1 failed, 2 wrong usage, 3 held, 130 interrupted."
    )]
    Run {
        /// What to do; - reads it from standard input
        prompt: String,
        #[command(flatten)]
        turn: TurnArgs,
    },
    /// Build apps in a browser
    Web(crate::commands::web::Web),
    /// Run a command confined, on a stage, and hold its changes
    Exec(exec::Exec),
    /// Serve an editor over standard input and output, by the Agent Client Protocol
    Acp(acp::Acp),
    /// List the held turns, and what is set aside
    Status {
        /// List only what is set aside
        #[arg(long)]
        set_aside: bool,
    },
    /// List past turns
    Log {
        /// How many
        #[arg(short = 'n', long, default_value_t = 20)]
        limit: usize,
    },
    /// Show a turn's changes; piped, as a patch that `git apply` takes
    Diff(turns::Which),
    /// Land a held turn, or what a turn set aside
    Apply(turns::Apply),
    /// Drop a held turn, or what a turn set aside
    Discard(turns::Discard),
    /// Revert a landed turn, keeping later edits
    Undo(turns::Reverse),
    /// Land an undone turn again
    Redo(turns::Reverse),
    /// List, show, search, fork, export or delete conversations
    Sessions {
        #[command(subcommand)]
        command: Option<sessions::Sessions>,
    },
    /// Make an app from a template, as a trusted git repository
    New(crate::commands::new::New),
    #[command(flatten)]
    Publishing(crate::commands::publishing::Publishing),
    /// Show the linked database's tables, schema or rows, or run its migrations
    Db {
        #[command(subcommand)]
        command: Option<crate::commands::db::Db>,
    },
    /// Trust this project's files, rules and configuration as they are now
    Trust(trust::Trust),
    /// List, add or revoke remembered grants
    Grants {
        #[command(subcommand)]
        command: Option<grants::Grants>,
    },
    /// Store, list or remove provider keys
    Auth {
        #[command(subcommand)]
        command: Option<auth::Auth>,
    },
    /// List, add, approve or remove MCP servers, or log in to one
    Mcp {
        #[command(subcommand)]
        command: Option<mcp::Mcp>,
    },
    /// List models, with their limits and prices
    Models(models::Models),
    /// Show, verify or export the audit record
    #[command(subcommand)]
    Audit(audit::Audit),
    /// Take a one-minute tour with a scripted model, which needs no key and no network
    Demo,
    /// Take over the turns and conversations of a project folder that is gone
    Adopt {
        /// Where this project was
        #[arg(value_name = "OLD_PATH")]
        from: PathBuf,
    },
    /// Try each protection, and say what holds here
    Doctor,
    /// Free the space that old turns take; held work stays
    Gc {
        /// Keep this many days of undo history [default: retention_days, or 30]
        #[arg(long)]
        days: Option<u64>,
    },
    /// Print a shell's completion script
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Write the manual pages into a folder
    Man {
        /// Such as ~/.local/share/man/man1
        folder: PathBuf,
    },
}

#[derive(Args, Default, PartialEq)]
#[command(next_help_heading = "Options of a turn")]
pub(crate) struct TurnArgs {
    /// The model, such as anthropic/claude-sonnet-4-5 or ollama/qwen3 [env: ESCROW_MODEL]
    #[arg(short, long, value_name = "PROVIDER/MODEL")]
    model: Option<String>,
    /// The server's address, up to and including the version [env: ESCROW_BASE_URL]
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    /// Go on with the project's latest conversation
    #[arg(long = "continue", short = 'c', conflicts_with = "session")]
    pub(crate) continues: bool,
    /// Go on with this conversation
    #[arg(long, value_name = "ID")]
    pub(crate) session: Option<String>,
    /// ask and plan change nothing [default: build]
    #[arg(long, value_name = "build|ask|plan")]
    mode: Option<Mode>,
    /// Native tool calls, or action tags in plain text [default: as the model is able]
    #[arg(long, value_name = "tools|tags")]
    actions: Option<Actions>,
    /// How hard the model reasons
    #[arg(long, value_name = "off|low|medium|high|max")]
    effort: Option<Effort>,
    /// Hold even a safe turn
    #[arg(long)]
    review: bool,
    #[command(flatten)]
    access: Access,
    /// Further tries for one request [default: 3]
    #[arg(long, value_name = "N")]
    retries: Option<u32>,
    /// The cap sent with each request
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    max_output_tokens: Option<u32>,
    /// Stop after this many requests [default: 100]
    #[arg(long, value_name = "N")]
    max_steps: Option<u64>,
    /// Stop after this many tokens, input plus output
    #[arg(long, value_name = "N")]
    max_tokens: Option<u64>,
    /// Stop at this cost
    #[arg(long, value_name = "USD")]
    max_cost: Option<f64>,
    /// Stop after this long
    #[arg(long, value_name = "SECONDS")]
    max_time: Option<f64>,
    /// Send an image, a PDF or a text file with the prompt; repeatable
    #[arg(long, value_name = "FILE")]
    pub(crate) attach: Vec<PathBuf>,
}

#[derive(Args, Default, PartialEq)]
pub(crate) struct Access {
    /// For this run, trust the project's files, rules and configuration as they are now
    #[arg(long)]
    pub(crate) trust: bool,
    /// For this run: packages, net:HOST[:PORT], env:NAME, read:PATH, mcp:SERVER[/TOOL], sql[:DATABASE], push or deploy; repeatable
    #[arg(long, value_name = "GRANT")]
    pub(crate) allow: Vec<Grant>,
}

impl TurnArgs {
    pub(crate) fn options(&self) -> Options {
        let or_variable = |given: &Option<String>, name| {
            given.clone().or_else(|| std::env::var(name).ok().filter(|value| !value.is_empty()))
        };
        Options {
            model: or_variable(&self.model, "ESCROW_MODEL"),
            base_url: or_variable(&self.base_url, "ESCROW_BASE_URL"),
            mode: self.mode.unwrap_or_default(),
            actions: self.actions,
            effort: self.effort,
            review: self.review,
            commit: false,
            trust: self.access.trust,
            allow: self.access.allow.clone(),
            retries: self.retries,
            max_output_tokens: self.max_output_tokens,
            budget: Budget {
                steps: self.max_steps,
                tokens: self.max_tokens,
                cost: self.max_cost,
                seconds: self.max_time,
            },
        }
    }
}
