//! `escrow exec`: one confined command on a stage, with no model.

use escrow_sandbox::{Status, Stdin, Stream};
use escrow_store::{Actor, AuditRecord, Batch};

use super::Workspace;
use crate::error::{Error, Result};
use crate::event::TurnEnd;
use crate::link::Link;
use crate::outcome::{Cause, Reason};
use crate::packages::Installing;
use crate::policy::{Effect, Grant, Source};
use crate::session::Session;
use crate::work::{Launch, Terms, Work};

/// How a command ended, and what became of its changes.
#[derive(Debug)]
pub struct Executed {
    /// The command's own ending.
    pub status: Status,
    /// Its turn, which is held if it changed anything.
    pub end: TurnEnd,
}

impl Workspace {
    /// Runs `argv` confined, with the caller's standard input, and holds what it changes.
    pub async fn exec(
        &self,
        argv: Vec<String>,
        allow: Vec<Grant>,
        trust: bool,
        link: &Link,
        output: impl FnMut(Stream, &[u8]) + Send,
    ) -> Result<Executed> {
        let session = Session::new(self, None)?;
        session
            .sandbox
            .backend()
            .await
            .map_err(|none| Error::Refused(format!("{none} The command was not run")))?;
        let line = argv.join(" ");
        let terms = Terms { flags: allow, review: true, ..Terms::default() };
        let work = Work::begin(self, session, link.clone(), terms, &line, Batch::new())?;
        work.stage.claim()?;
        if !(trust || self.is_trusted()?) {
            work.session.state().taint.insert(Source::Project);
        }
        work.ledger.audit(AuditRecord {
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
            work.stage.build_on_set_aside(work.trust())?;
            let mut effects = work.authority.standing_access("exec", &line)?;
            effects.push(Effect::Command { command: line });
            let (launch, permit) =
                work.authority.authorize("exec", effects, launch).await?.into_parts();
            work.ledger.commit()?;
            work.run_command(launch, &permit, output).await
        };
        let ran = ran.await;
        match &ran {
            Ok(ran) => ran.notes.iter().for_each(|note| link.warn(note)),
            Err(failure) => drop(work.hold(Cause::new(Reason::Aborted, failure.to_string()))),
        }
        if link.is_interrupted() {
            work.hold(Cause::new(Reason::Aborted, "The command was interrupted."));
        }
        let end = work.settle(crate::Spent::default()).await;
        Ok(Executed {
            status: ran.map_err(|failure| Error::Refused(failure.to_string()))?.status,
            end,
        })
    }
}
