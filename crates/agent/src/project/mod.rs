//! One project, and the commands that need no model.

mod commits;
mod exec;
mod grants;
mod moves;
mod repository;
mod reversal;
mod review;
mod set_aside;
mod turns;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use escrow_sandbox::Sandbox;
use escrow_stage::{Project, Stage};
use escrow_store::{Store, TurnId};

pub use self::exec::Executed;
pub use self::grants::Remembered;
pub(crate) use self::repository::Repository;
pub use self::reversal::{NewerRows, Reverse, Way};
pub use self::review::{Applied, Apply, Review};
pub use self::set_aside::TurnAside;
pub use self::turns::TurnRecord;
use crate::config::Config;
use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::locked;

/// An open project. Clones share everything.
#[derive(Clone)]
pub struct OpenProject(Arc<Inner>);

struct Inner {
    engine: Engine,
    files: Project,
    data: PathBuf,
    repository: Repository,
    /// A stage has one handle at a time, so a look at a running turn borrows the turn's.
    running: Mutex<HashMap<TurnId, Stage>>,
    notices: Mutex<Vec<String>>,
}

impl OpenProject {
    pub(crate) fn open(engine: Engine, folder: &Path) -> Result<Self> {
        let unusable = |why: &dyn std::fmt::Display| {
            Error::Usage(format!("{} cannot be the project: {why}", folder.display()))
        };
        let root = folder.canonicalize().map_err(|error| unusable(&error))?;
        if !root.is_dir() {
            return Err(unusable(&"it is not a folder"));
        }
        let home = engine.home();
        if [&home.data, &home.config]
            .iter()
            .any(|own| own.canonicalize().is_ok_and(|own| own.starts_with(&root)))
        {
            return Err(unusable(
                &"Escrow's own files are inside it. Work in a project's folder, or set ESCROW_HOME to one elsewhere",
            ));
        }
        let (located, repository) = engine.locate(&root)?;
        let data = engine.project_data(&located.id);
        let notices = moves::notice(&root, &located.folder_move).into_iter();
        let notices = Mutex::new(notices.chain(engine.make_room(&root, &data)).collect());
        let files = Project::open(&root, &data)?;
        files.keep_out_of_mirrors(&engine.env().credential_paths());
        let project = Self(Arc::new(Inner {
            engine,
            files,
            data,
            repository,
            running: Mutex::default(),
            notices,
        }));
        project.recover()?;
        project.recover_sql()?;
        Ok(project)
    }

    /// The project's folder, with no symlink in it.
    pub fn root(&self) -> &Path {
        self.files().root()
    }

    /// The engine that it was opened with.
    pub fn engine(&self) -> &Engine {
        &self.0.engine
    }

    /// What recovery did that the user has not been told yet.
    pub fn take_notices(&self) -> Vec<String> {
        std::mem::take(&mut locked(&self.0.notices))
    }

    /// Tries each protection of the sandbox for real.
    pub async fn doctor(&self) -> Vec<escrow_sandbox::Check> {
        self.new_sandbox().doctor().await
    }

    /// A path inside the project, from text that is relative to it or absolute.
    pub fn path(&self, text: impl AsRef<Path>) -> Result<escrow_stage::RelPath> {
        Ok(self.files().path(text)?)
    }

    pub(crate) fn files(&self) -> &Project {
        &self.0.files
    }

    pub(crate) fn repository(&self) -> &Repository {
        &self.0.repository
    }

    pub(crate) fn store(&self) -> &Store {
        self.engine().store()
    }

    pub(crate) fn config(&self) -> &Config {
        self.engine().config()
    }

    /// This project's private folder.
    pub fn data(&self) -> &Path {
        &self.0.data
    }

    pub(crate) fn new_sandbox(&self) -> Sandbox {
        self.sandbox_for(&self.data().join("sandbox"))
    }

    /// Opens a turn's stage for its one writer, until [`OpenProject::release`].
    pub(crate) fn claim(&self, turn: TurnId) -> Result<Stage> {
        let stage = self.files().stage(&turn.to_string())?;
        locked(&self.0.running).insert(turn, stage.clone());
        Ok(stage)
    }

    pub(crate) fn release(&self, turn: TurnId) {
        locked(&self.0.running).remove(&turn);
    }
}
