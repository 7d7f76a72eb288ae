//! `escrow exec`: a person's own command, confined.

use std::io::{self, Write};

use clap::Args;
use escrow_agent::{Channel, Outcome};
use escrow_sandbox::{Status, Stream};
use escrow_text::Utf8Stream;
use serde_json::json;

use crate::args::Access;
use crate::context::{Context, block_on, quiet_channel};
use crate::failure::{Exit, FAILED, INTERRUPTED};
use crate::output::{self, Style};
use crate::{signals, summary};

#[derive(Args)]
pub(crate) struct Exec {
    #[command(flatten)]
    access: Access,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "CMD")]
    command: Vec<String>,
}

impl Exec {
    pub(super) fn run(self, context: &Context) -> Exit {
        let project = context.project()?;
        let as_json = context.json;
        let channel =
            if as_json { Channel::unattended(super::run::print_event) } else { quiet_channel() };
        let (mut out, mut err) = (Utf8Stream::default(), Utf8Stream::default());
        let forward = |stream: Stream, bytes: &[u8]| {
            let written = match stream {
                Stream::Stdout if as_json => output::json(
                    &json!({"type": "output", "stream": "stdout", "text": out.push(bytes)}),
                ),
                Stream::Stderr if as_json => output::json(
                    &json!({"type": "output", "stream": "stderr", "text": err.push(bytes)}),
                ),
                Stream::Stdout => io::stdout().write_all(bytes).and_then(|()| io::stdout().flush()),
                Stream::Stderr => io::stderr().write_all(bytes),
            };
            // As a closed pipe would end the command itself.
            if written.is_err() {
                channel.interrupt();
            }
        };
        let executed = block_on(async {
            signals::interrupt_on_signal(&channel)?;
            Ok(project
                .exec(self.command, self.access.allow, self.access.trust, &channel, forward)
                .await?)
        })?;
        if let Status::OverLimit(_) = executed.status {
            Style::Red.note(&format!("escrow: {}", executed.status));
        }
        if (executed.end.outcome == Outcome::Held || !executed.end.set_aside.is_empty()) && !as_json
        {
            summary::turn_end(context, &project, &executed.end);
        }
        Ok(if channel.is_interrupted() {
            INTERRUPTED
        } else {
            u8::try_from(executed.status.shell_code()).unwrap_or(FAILED)
        })
    }
}
