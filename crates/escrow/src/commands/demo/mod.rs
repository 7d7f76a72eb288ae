//! `escrow demo`: a tour through the real engine, with a scripted model in a temporary project.

mod script;
mod server;

use std::fs;
use std::path::Path;
use std::time::Duration;

use clap::Parser;
use escrow_agent::{Engine, Home};
use escrow_sandbox::HostEnv;
use escrow_tui::TourStep;

use self::script::{Action, FILES, MODEL, SECRET, SECRET_FILE, STEPS};
use super::cli::Cli;
use super::{diff, run, tui, turns};
use crate::args::TurnArgs;
use crate::context::Context;
use crate::failure::{Exit, Failure, INTERRUPTED, OK};
use crate::output::{self, Style};

/// Between two words, so that a person can watch them come.
const PACE: Duration = Duration::from_millis(25);

pub(super) fn demo(json: bool) -> Exit {
    let folder = tempfile::Builder::new().prefix("escrow-demo-").tempdir()?;
    let context = set_up(folder.path(), json)?;
    let is_watched = tui::has_terminal() && !json;
    let secret = folder.path().join("home").join(SECRET_FILE);
    let url = server::start(secret, if is_watched { PACE } else { Duration::ZERO })?;
    // Spelt out, so that no variable of the user's can send the demo to a real model.
    let arguments = ["escrow", "-m", MODEL, "--base-url", &url, "--retries", "0", "--trust"];
    let turn =
        Cli::try_parse_from(arguments).map_err(|error| Failure::Failed(error.to_string()))?.turn;
    match is_watched {
        true => tui::run(&context, None, &turn, STEPS.iter().map(tour_step).collect()),
        false => run_through(&context, &turn),
    }
}

/// A project, a home with a secret in it, and an Escrow that knows nothing of the user's own.
fn set_up(root: &Path, json: bool) -> Result<Context, Failure> {
    let (project, home) = (root.join("shop"), root.join("home"));
    let planted = (home.join(SECRET_FILE), SECRET);
    for (file, content) in
        FILES.map(|(name, content)| (project.join(name), content)).into_iter().chain([planted])
    {
        file.parent().map_or(Ok(()), fs::create_dir_all)?;
        fs::write(file, content)?;
    }
    let [home, own] = [home, root.join("escrow")].map(|path| path.to_string_lossy().into_owned());
    let host = HostEnv::capture();
    let kept = host.iter().filter(|(name, value)| {
        matches!(*name, "PATH" | "LANG") || (*name == "ESCROW_SANDBOX" && *value != "external")
    });
    let env: HostEnv = kept.chain([("HOME", &*home), ("ESCROW_HOME", &*own)]).collect();
    Ok(Context::of(Engine::open(Home::find(&env)?, env, Vec::new())?, project, json))
}

fn tour_step(step: &script::Step) -> TourStep {
    let input = match step.action {
        Action::Say(prompt) => prompt,
        Action::Diff => "/diff",
        Action::Discard => "/discard",
        Action::Undo => "/undo",
        Action::End => "/quit",
    };
    TourStep { caption: step.caption.into(), input: input.into() }
}

fn run_through(context: &Context, turn: &TurnArgs) -> Exit {
    let latest = turns::Which::default();
    for step in STEPS {
        let caption = format!("\n» {}", step.caption);
        if context.json {
            output::note(&caption)
        } else {
            Style::Bold.say(&caption)?
        }
        let typed = |command: &str| Style::Cyan.note(&format!("$ escrow {command}"));
        let status = match step.action {
            Action::Say(prompt) => {
                typed(&format!("run {prompt:?}"));
                run::run(context, prompt.into(), turn)
            }
            Action::Diff => {
                typed("diff");
                diff::diff(context, &latest)
            }
            Action::Discard => {
                typed("discard");
                turns::Discard::default().run(context)
            }
            Action::Undo => {
                typed("undo");
                turns::Reverse::default().run(context, escrow_agent::UndoOrRedo::Undo)
            }
            Action::End => Ok(OK),
        };
        if status? == INTERRUPTED {
            return Ok(INTERRUPTED);
        }
    }
    Ok(OK)
}
