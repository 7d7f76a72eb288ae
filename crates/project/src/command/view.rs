//! Prepares the stage for one command, in the form that the sandbox's back end can use.

use escrow_sandbox::{Backend, ProjectView};
use escrow_stage::{CommandChanges, CommandGuard, GitAccess, MirrorGuard};

use crate::failure::Failure;
use crate::open_turn::OpenTurn;

/// The stage while a command has it.
pub(super) enum CommandView {
    Overlay(CommandGuard),
    Mirror(MirrorGuard),
}

/// How a mirror may reach the project's repository under `backend`.
pub fn git_access(backend: Backend) -> GitAccess {
    match backend {
        Backend::Overlay | Backend::Mirror => GitAccess::Confined,
        Backend::External => GitAccess::Unconfined,
    }
}

/// Tells the stage what differs between a mirror and the project, besides its path.
pub async fn ready_mirrors(open_turn: &OpenTurn) {
    if let Some((own, private)) = open_turn.session.sandbox.pnpm_stores().await {
        open_turn.project.files().swap_pnpm_store(own, private);
    }
}

pub(super) async fn prepare_view(
    open_turn: &OpenTurn,
    backend: Backend,
    unmasked: Vec<escrow_stage::RelPath>,
) -> Result<CommandView, Failure> {
    let overlay = match (backend == Backend::Overlay)
        .then(|| open_turn.stage.begin_command_with(&unmasked))
    {
        Some(Err(escrow_stage::Error::ForeignOwner)) => None,
        overlay => overlay.transpose()?,
    };
    let prepared = if let Some(guard) = overlay {
        CommandView::Overlay(guard)
    } else {
        ready_mirrors(open_turn).await;
        // The first copy of a large project takes a while.
        let (stage, stop) = (open_turn.stage.clone(), open_turn.channel.stop().clone());
        let copy = move || {
            stage.begin_mirrored_command_with(git_access(backend), &unmasked, &|| {
                stop.is_cancelled()
            })
        };
        CommandView::Mirror(tokio::task::spawn_blocking(copy).await??)
    };
    // Only now are the secrets below the root known.
    open_turn.learn_project_secrets();
    Ok(prepared)
}

impl CommandView {
    pub(super) fn view(&self) -> ProjectView {
        match self {
            Self::Overlay(guard) => ProjectView::Overlay {
                // The sandbox puts the project beneath them itself.
                lowers: guard.lower_layers().split_last().map_or(Vec::new(), |it| it.1.to_vec()),
                upper: guard.upper().to_owned(),
                work: guard.work().to_owned(),
            },
            Self::Mirror(guard) => ProjectView::Mirror { path: guard.path().to_owned() },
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
