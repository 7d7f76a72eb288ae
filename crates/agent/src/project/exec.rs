//! `escrow exec`: one confined command on a stage, with no model.

use escrow_sandbox::{Status, Stdin, Stream};
use escrow_store::{Actor, AuditRecord, Batch};

use super::OpenProject;
use crate::channel::Channel;
use crate::error::{Error, Result};
use crate::event::TurnEnd;
use crate::open_turn::{Launch, OpenTurn, TurnOptions};
use crate::outcome::{Cause, Reason};
use crate::packages::Installing;
use crate::policy::{Effect, Grant, TaintSource};
use crate::session::Session;

/// How a command ended, and what became of its changes.
#[derive(Debug)]
pub struct Executed {
    /// The command's own ending.
    pub status: Status,
    /// Its turn, which is held if it changed anything.
    pub end: TurnEnd,
}

impl OpenProject {
    /// Runs `argv` confined, with the caller's standard input, and holds what it changes.
    pub async fn exec(
        &self,
        argv: Vec<String>,
        allow: Vec<Grant>,
        trust: bool,
        channel: &Channel,
        output: impl FnMut(Stream, &[u8]) + Send,
    ) -> Result<Executed> {
        let session = Session::new(self, None)?;
        session
            .sandbox
            .backend()
            .await
            .map_err(|none| Error::Refused(format!("{none} The command was not run")))?;
        let line = argv.join(" ");
        let options = TurnOptions { flags: allow, review: true, ..TurnOptions::default() };
        let open_turn =
            OpenTurn::begin(self, session, channel.clone(), options, &line, Batch::new())?;
        open_turn.stage.claim()?;
        if !(trust || self.is_trusted()?) {
            open_turn.session.state().taint.insert(TaintSource::Project);
        }
        open_turn.recorder.audit(AuditRecord {
            detail: line.clone(),
            ..AuditRecord::new("exec", Actor::User).hashing("command", &line)
        });
        let installing = match &argv[..] {
            [shell, flag, script] if shell.ends_with("sh") && flag == "-c" => {
                Installing::of(script)
            }
            _ => Installing::of(&line),
        };
        let launch = Launch { argv, timeout: None, stdin: Stdin::Inherit, installing };
        let ran = async {
            open_turn.stage.build_on_set_aside(open_turn.trust())?;
            let mut effects = open_turn.authority.standing_access("exec", &line)?;
            effects.push(Effect::Command { command: line });
            let (launch, permit) =
                open_turn.authority.authorize("exec", effects, launch).await?.into_parts();
            open_turn.recorder.commit()?;
            open_turn.run_command(launch, &permit, output).await
        };
        let ran = ran.await;
        match &ran {
            Ok(ran) => ran.notes.iter().for_each(|note| channel.warn(note)),
            Err(failure) => drop(open_turn.hold(Cause::new(Reason::Aborted, failure.to_string()))),
        }
        if channel.is_interrupted() {
            open_turn.hold(Cause::new(Reason::Aborted, "The command was interrupted."));
        }
        let end = open_turn.settle(crate::Spent::default()).await;
        Ok(Executed {
            status: ran.map_err(|failure| Error::Refused(failure.to_string()))?.status,
            end,
        })
    }
}
