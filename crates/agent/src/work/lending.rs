//! Lends the stage to one command, in the form that the sandbox's back end can use.

use escrow_sandbox::{Backend, Workspace};
use escrow_stage::{CommandChanges, CommandGuard, GitAccess, MirrorGuard};

use super::Work;
use crate::tools::Failure;

/// The stage while a command has it.
pub(super) enum Lent {
    Overlay(CommandGuard),
    Mirror(MirrorGuard),
}

/// How a mirror may reach the project's repository under `backend`.
pub(crate) fn git_access(backend: Backend) -> GitAccess {
    match backend {
        Backend::Overlay | Backend::Mirror => GitAccess::Confined,
        Backend::External => GitAccess::Unconfined,
    }
}

impl Work {
    /// Tells the stage what differs between a mirror and the project, besides its path.
    pub(crate) async fn ready_mirrors(&self) {
        if let Some((own, private)) = self.session.sandbox.pnpm_stores().await {
            self.workspace.project().swap_pnpm_store(own, private);
        }
    }

    pub(super) async fn lend_stage(&self, backend: Backend) -> Result<Lent, Failure> {
        let overlay = match (backend == Backend::Overlay).then(|| self.stage.begin_command()) {
            Some(Err(escrow_stage::Error::ForeignOwner)) => None,
            overlay => overlay.transpose()?,
        };
        let lent = if let Some(guard) = overlay {
            Lent::Overlay(guard)
        } else {
            self.ready_mirrors().await;
            // The first copy of a large project takes a while.
            let (stage, stop) = (self.stage.clone(), self.link.stop().clone());
            let copy =
                move || stage.begin_mirrored_command(git_access(backend), &|| stop.is_cancelled());
            Lent::Mirror(tokio::task::spawn_blocking(copy).await??)
        };
        // Only now are the env files below the root known.
        self.learn_project_secrets();
        Ok(lent)
    }
}

impl Lent {
    pub(super) fn workspace(&self) -> Workspace {
        match self {
            Self::Overlay(guard) => Workspace::Overlay {
                // The sandbox puts the project beneath them itself.
                lowers: guard.lower_layers().split_last().map_or(Vec::new(), |it| it.1.to_vec()),
                upper: guard.upper().to_owned(),
                work: guard.work().to_owned(),
            },
            Self::Mirror(guard) => Workspace::Mirror { path: guard.path().to_owned() },
        }
    }

    /// The bytes in the workspace that are only a copy, and so are not the command's doing.
    pub(super) fn copied_bytes(&self) -> u64 {
        match self {
            Self::Overlay(_) => 0,
            Self::Mirror(guard) => guard.size(),
        }
    }

    /// Takes in what the command did.
    pub(super) async fn finish(self) -> Result<CommandChanges, Failure> {
        Ok(match self {
            Self::Overlay(guard) => guard.finish()?,
            Self::Mirror(guard) => tokio::task::spawn_blocking(|| guard.finish()).await??,
        })
    }
}
