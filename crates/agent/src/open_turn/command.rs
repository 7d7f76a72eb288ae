//! Runs one confined command on the stage, with exactly the access that its permit names.

use std::time::Duration;

use escrow_sandbox::{Backend, Command, Connection, Hint, ProjectView, Status, Stdin, Stream};
use escrow_stage::CommandChanges;
use escrow_store::{Actor, AuditRecord};

use super::OpenTurn;
use super::command_view::CommandView;
use crate::outcome::{Cause, Reason};
use crate::packages::Installing;
use crate::policy::{Grant, Permit, TaintSource};
use crate::tools::Failure;

/// What to run.
pub(crate) struct Launch {
    pub(crate) argv: Vec<String>,
    pub(crate) timeout: Option<Duration>,
    pub(crate) stdin: Stdin,
    pub(crate) installing: Installing,
}

impl Launch {
    /// A shell script with no input.
    pub(crate) fn shell(script: &str, timeout: Option<Duration>) -> Self {
        let argv = Command::shell(script, ProjectView::None).argv;
        Self { argv, timeout, stdin: Stdin::Null, installing: Installing::of(script) }
    }
}

/// What a command did.
pub(crate) struct Ran {
    pub(crate) status: Status,
    pub(crate) changes: CommandChanges,
    /// Where the sandbox or the stage stood in its way, and what would help.
    pub(crate) notes: Vec<String>,
}

impl OpenTurn {
    pub(crate) async fn run_command(
        &self,
        launch: Launch,
        permit: &Permit,
        output: impl FnMut(Stream, &[u8]) + Send,
    ) -> Result<Ran, Failure> {
        let sandbox = &self.session.sandbox;
        let backend = sandbox.backend().await?;
        let prepared = self.prepare_view(backend).await?;
        let is_copy = backend == Backend::Overlay && matches!(prepared, CommandView::Mirror(_));
        let detail = format!(
            "back end: {}{}; it lacks: {}",
            backend.name(),
            if is_copy { ", in a mirror because of another owner's files" } else { "" },
            if backend.gaps().is_empty() { "nothing".into() } else { backend.gaps().join("; ") }
        );
        self.recorder.audit(AuditRecord {
            detail,
            approver: Some(permit.approver()),
            ..AuditRecord::new("command", Actor::Escrow)
        });

        let (installing, was_tainted) = (launch.installing, self.is_tainted());
        let mut command = self.command(launch, prepared.view(), permit);
        command.limits.disk = command.limits.disk.saturating_add(prepared.copied_bytes());
        let exit = sandbox.run(command, self.channel.stop(), output).await;
        // The command may have had room in the project, so what it left is not what it would have done.
        if self.stage.is_disk_full() {
            self.hold(Cause::new(
                Reason::Aborted,
                "The disk with Escrow's data filled up while a command ran, so staged files may be \
                 cut short. Discard the turn, free some space there and try again.",
            ));
        }
        let changes = prepared.finish().await?;
        changes.files.iter().for_each(|(path, _)| self.command_changed(path));
        let exit = exit?;

        self.note_connections(&exit.connections, permit);
        // Untrusted text may have shaped the command, so then it must be an install and nothing else.
        let fetched = exit.connections.iter().any(|connection| connection.allowed);
        if installing.only || !was_tainted && (installing.at_all || fetched) {
            let approved = permit.access().any(|grant| *grant == Grant::Packages);
            self.stage.note_install(approved)?;
        }
        if exit.hints.iter().any(Hint::asks_for_mirror) {
            self.project.files().note_foreign_owner();
        }
        let mut notes: Vec<String> = exit.hints.iter().map(ToString::to_string).collect();
        notes.extend(
            changes
                .refused
                .iter()
                .map(|path| format!("The change to {path} cannot be staged and was dropped.")),
        );
        notes.extend(changes.placeholders.iter().map(|path| {
            format!(
                "{path} holds a placeholder for a secret, so it cannot land. Delete it, or read \
                 the variable at run time."
            )
        }));
        Ok(Ran { status: exit.status, changes, notes })
    }

    /// The sandbox's form of `launch`, opened only as far as `permit` says.
    pub(crate) fn command(&self, launch: Launch, view: ProjectView, permit: &Permit) -> Command {
        let mut command = Command::new(launch.argv, view);
        command.timeout = launch.timeout;
        command.stdin = launch.stdin;
        if !permit.access().any(|grant| *grant == Grant::Packages) {
            command.env.extend(crate::packages::offline_settings(&self.stage));
        }
        for grant in permit.access() {
            match grant {
                Grant::Packages => {
                    command.network.packages = true;
                    let (rules, env) =
                        (&self.project.config().packages, self.project.engine().env());
                    command.env.extend(crate::packages::age_settings(rules, &self.stage, env));
                    self.amend(|details| details.installs_approved = true);
                }
                Grant::Net(host) => command.network.hosts.push(host.clone()),
                Grant::Read(path) => command.read.push(path.clone()),
                Grant::Env(name) => command.env.extend(
                    self.project
                        .engine()
                        .env()
                        .get(name)
                        .map(|value| (name.clone(), value.to_owned())),
                ),
                Grant::Mcp { .. } | Grant::Sql | Grant::Database(_) => {}
                Grant::Push | Grant::Deploy => {}
            }
        }
        command
    }

    /// Records each connection. What a granted host sent may be in the output, so it taints; the registries do not.
    pub(crate) fn note_connections(&self, connections: &[Connection], permit: &Permit) {
        for connection in connections {
            let verdict = if connection.allowed { "allowed" } else { "refused" };
            let detail = format!(
                "{}:{} {verdict}, {} times",
                connection.host, connection.port, connection.count
            );
            let approver = connection.allowed.then(|| permit.approver());
            self.recorder.audit(AuditRecord {
                detail,
                approver,
                ..AuditRecord::new("connection", Actor::Tool("shell".into()))
            });
            let granted = |grant: &Grant| matches!(grant, Grant::Net(rule) if rule.allows(&connection.host, connection.port));
            if connection.allowed && permit.access().any(granted) {
                self.taint(TaintSource::Web(connection.host.clone()));
            }
        }
    }
}
