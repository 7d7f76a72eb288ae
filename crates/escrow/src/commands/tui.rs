//! `escrow [PROMPT]`: the terminal UI.

use std::io::{self, IsTerminal};

use escrow_agent::Prompt;
use escrow_tui::{Start, TourStep};

use crate::args::{Global, TurnArgs};
use crate::context::Context;
use crate::failure::{Exit, Failure, OK};

/// A shell reports a signal as this plus its number.
const SIGNALLED: i32 = 128;

pub(super) fn open(global: Global, prompt: Option<String>, turn: &TurnArgs) -> Exit {
    if global.json || !has_terminal() {
        return Err(Failure::Usage(
            "the terminal UI needs a terminal, and prints no JSON. From a script or a pipe, use `escrow run PROMPT`; `escrow --help` lists the commands".into(),
        ));
    }
    turn.attach.iter().try_for_each(|file| Prompt::default().attach_file(file))?;
    run(&Context::open(global)?, prompt, turn, Vec::new())
}

pub(super) fn run(
    context: &Context,
    prompt: Option<String>,
    turn: &TurnArgs,
    tour: Vec<TourStep>,
) -> Exit {
    let conversation =
        super::run::conversation(context, &context.engine.open_project(&context.folder)?, turn)?;
    let (options, attachments) = (turn.options(), turn.attach.clone());
    let open_browser = crate::browser::open_on_desktop;
    let start = Start { conversation, options, prompt, attachments, tour, open_browser };
    let signal = escrow_tui::run(start)?;
    Ok(signal.and_then(|signal| u8::try_from(SIGNALLED + signal).ok()).unwrap_or(OK))
}

pub(super) fn has_terminal() -> bool {
    io::stdin().is_terminal()
        && io::stdout().is_terminal()
        && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
}
