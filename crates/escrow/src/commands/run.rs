//! `escrow run`: one unattended turn.

use std::io::Read;
use std::sync::Mutex;

use escrow_agent::{Channel, Conversation, Event, OpenProject, Outcome, Prompt};

use crate::args::TurnArgs;
use crate::context::{Context, block_on};
use crate::failure::{Exit, FAILED, Failure, HELD, INTERRUPTED, OK};
use crate::progress::Progress;
use crate::{output, signals, summary};

/// Above the engine's own limit, so that its message is the one given.
const MAX_INPUT_BYTES: u64 = 32 << 20;

pub(super) fn run(context: &Context, prompt: String, turn: &TurnArgs) -> Exit {
    let mut prompt = Prompt::new(if prompt == "-" { read_input()? } else { prompt });
    turn.attach.iter().try_for_each(|file| prompt.attach_file(file))?;
    let project = context.project()?;
    let channel = if context.json { Channel::unattended(print_event) } else { live_channel() };
    let end = block_on(async {
        signals::interrupt_on_signal(&channel)?;
        Ok(conversation(context, &project, turn)?.prompt(prompt, &turn.options(), &channel).await?)
    })?;
    match (&end.message, context.json) {
        (_, false) => summary::turn_end(context, &project, &end),
        (Some(message), true) => output::note(&format!("escrow: {message}")),
        (None, true) if !end.set_aside.is_empty() => {
            output::note(&summary::set_aside(context, "escrow: set aside", &end.set_aside, None))
        }
        (None, true) => {}
    }
    Ok(match end.outcome {
        Outcome::Applied | Outcome::Unchanged => OK,
        _ if channel.is_interrupted() => INTERRUPTED,
        Outcome::Held => HELD,
        Outcome::Failed => FAILED,
    })
}

/// The conversation that `--continue` or `--session` names, or a new one.
pub(super) fn conversation(
    context: &Context,
    project: &OpenProject,
    turn: &TurnArgs,
) -> escrow_agent::Result<Conversation> {
    context.engine.profile().set_run_options(turn.run_options());
    if turn.continues || turn.session.is_some() {
        context.engine.resume(project, turn.session.as_deref())
    } else {
        context.engine.new_conversation(project)
    }
}

fn live_channel() -> Channel {
    let progress = Mutex::new(Progress::default());
    Channel::unattended(move |event| {
        if let Ok(mut progress) = progress.lock() {
            progress.show(event);
        }
    })
}

/// Programs take a `tool_call` for a call of a safe response, so the tags of an unsafe one are left out.
pub(super) fn print_event(event: Event) {
    match &event {
        Event::ToolCall(call) if call.withheld => {}
        Event::ToolResult(result) if result.withheld => {}
        // A reader that has gone does not decide how the turn ends.
        _ => drop(output::json(&event)),
    }
}

fn read_input() -> Result<String, Failure> {
    let mut bytes = Vec::new();
    std::io::stdin().take(MAX_INPUT_BYTES).read_to_end(&mut bytes)?;
    let text = escrow_text::decode(&bytes).ok_or_else(|| {
        Failure::Usage("standard input is not text; use --attach for an image".into())
    })?;
    Ok(text.lf_text().into_owned())
}
