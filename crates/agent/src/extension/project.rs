//! What an extension may do with a project outside any turn, on a person's command.

use std::sync::atomic::{AtomicU64, Ordering};

use escrow_sandbox::{HostEnv, Sandbox};
use escrow_stage::{Follower, GitAccess, Stage};
use escrow_store::{Actor, AuditRecord, Batch, TurnId, TurnStatus};
use escrow_text::Redactor;

use crate::channel::Channel;
use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::open_turn::{OpenTurn, TurnOptions};
use crate::policy::{Decision, Effect, Grant, PolicyContext, Taint, decide};
use crate::project::{Applied, Apply, OpenProject};
use crate::session::Session;

impl Engine {
    /// The environment that it was opened with.
    pub fn host_env(&self) -> &HostEnv {
        self.env()
    }

    /// Whether the project at `root` is trusted, without opening it.
    pub fn trusts(&self, root: &std::path::Path) -> Result<bool> {
        Ok(self.store().is_trusted(&self.locate(root)?.1.key)?)
    }
}

impl OpenProject {
    /// A sandbox with a loopback of its own, and the private home that the model's commands have.
    pub fn sandbox(&self) -> Sandbox {
        self.new_sandbox()
    }

    /// A sandbox whose home the model's commands cannot read, for processes that are given secrets.
    pub fn sandbox_apart(&self) -> Sandbox {
        self.sandbox_for(&self.data().join("sandbox-apart"))
    }

    /// A sandbox that keeps its private home in `folder`.
    pub fn sandbox_for(&self, folder: &std::path::Path) -> Sandbox {
        let home = self.engine().home();
        Sandbox::new(escrow_sandbox::Config {
            project: self.root().to_owned(),
            state: folder.to_owned(),
            hidden: vec![home.data.clone(), home.config.clone()],
            env: self.engine().env().clone(),
        })
    }

    /// The project's mirror called `name`.
    pub fn follower(&self, name: &str, git: GitAccess) -> Result<Follower> {
        Ok(self.files().follower(name, git)?)
    }

    /// Whether a turn is being worked on, so that its stage may be half-written.
    pub fn is_at_work(&self, turn: TurnId) -> bool {
        self.files().is_in_use(&turn.to_string())
    }

    /// A landed file of at most `limit` bytes, reached through no symlink. An env file is masked.
    pub fn read(&self, path: impl AsRef<std::path::Path>, limit: u64) -> Result<Vec<u8>> {
        Ok(self.files().read(path, limit)?)
    }

    /// Reads the project through an empty stage, with secrets masked. Nothing written there lands.
    pub fn look<T>(&self, read: impl FnOnce(&Stage) -> T) -> Result<T> {
        static LOOKS: AtomicU64 = AtomicU64::new(0);
        let number = LOOKS.fetch_add(1, Ordering::Relaxed);
        let view = self.files().stage(&format!("look-{}-{number}", std::process::id()))?;
        let result = read(&view);
        view.discard()?;
        Ok(result)
    }

    /// An empty stage called `name`, which belongs to no turn and never lands. A follower can show it.
    pub fn scratch(&self, name: &str) -> Result<Stage> {
        let stage = self.files().stage(name)?;
        stage.discard()?;
        Ok(stage)
    }

    /// Removes every secret that Escrow holds or that the project's env files have.
    pub fn redactor(&self) -> Result<Redactor> {
        let session = Session::new(self, None)?;
        session.learn_secrets(self.look(Stage::secret_values)?);
        Ok(session.redactor())
    }

    /// Which of `flags` and the remembered grants policy gives `tool` without a question, under `taint`.
    pub fn grants_in_force(&self, tool: &str, flags: &[Grant], taint: Taint) -> Result<Vec<Grant>> {
        let rules = self.config().consent.clone();
        let standing = PolicyContext {
            flags: flags.to_vec(),
            remembered: self.remembered()?,
            tool_rules: rules.tools,
            grant_rules: rules.grants,
            taint,
            ..PolicyContext::default()
        };
        let mut named = standing.named();
        named.retain(|grant| {
            let effect = Effect::Access { grant: grant.clone(), command: String::new() };
            matches!(decide(tool, &effect, &standing), Decision::Allow(_))
        });
        Ok(named)
    }

    /// Puts what a person did, or had done, on the audit record.
    pub fn record_action(&self, kind: &str, detail: &str) -> Result<()> {
        self.record_by_user(kind, self.redactor()?.redact(detail).into_owned())
    }

    /// Lands a person's own change as a turn of its own, whole or not at all, so that it can be undone.
    pub async fn edit<E: From<Error>>(
        &self,
        about: &str,
        commit: bool,
        change: impl FnOnce(&Stage) -> Result<(), E> + Send,
    ) -> Result<Applied, E> {
        self.land_edit(about, commit, |open_turn| change(&open_turn.stage)).await
    }

    /// An edit after which the local database is put back. It counts as landed even if no file changes.
    pub async fn edit_with_database<E: From<Error>>(
        &self,
        about: &str,
        commit: bool,
        change: impl FnOnce(&Stage) -> Result<(), E> + Send,
    ) -> Result<Applied, E> {
        let change = |open_turn: &OpenTurn| {
            open_turn.details().restores_database = true;
            change(&open_turn.stage)
        };
        self.land_edit(about, commit, change).await
    }

    async fn land_edit<E: From<Error>>(
        &self,
        about: &str,
        commit: bool,
        change: impl FnOnce(&OpenTurn) -> Result<(), E> + Send,
    ) -> Result<Applied, E> {
        let (session, channel) = (Session::new(self, None)?, Channel::unattended(drop));
        let open_turn = OpenTurn::begin(
            self,
            session,
            channel.clone(),
            TurnOptions::default(),
            about,
            Batch::new(),
        )?;
        open_turn.stage.claim().map_err(Error::from)?;
        if let Err(error) = change(&open_turn) {
            open_turn.stage.discard().map_err(Error::from)?;
            return Err(error);
        }
        if commit {
            open_turn.always_commit();
        }
        let record = AuditRecord::new("edit", Actor::User);
        open_turn.recorder.audit(AuditRecord { detail: about.to_owned(), ..record });
        let turn = open_turn.id;
        let applied = open_turn.apply(Apply::default()).await;
        // The person still has their text, and a held turn would only be in their way.
        if applied.is_err() && self.turn(turn)?.turn.state == TurnStatus::Held {
            self.discard(turn, &channel)?;
        }
        Ok(applied?)
    }
}
