//! Installs a dependency folder afresh, from the project's lock file or requirements.

use std::path::Path;

use escrow_sandbox::HostEnv;
use escrow_stage::{RelPath, Stage};

use crate::error::Error;
use crate::files::Files;
use crate::installer::{Installer, SCRIPT_FAILED};
use crate::manager::{Manager, PackageRoot, Step};
use crate::package::Ecosystem;

const REQUIREMENTS: [&str; 2] = ["requirements.txt", "requirements-dev.txt"];

impl PackageRoot {
    /// Returns the root from which the dependency folder `folder` can be installed afresh, if there is one.
    pub fn of_dependencies(stage: &Stage, folder: &RelPath, env: &HostEnv) -> Option<Self> {
        let ecosystem = match folder.file_name().to_str()? {
            "node_modules" => Ecosystem::Npm,
            ".venv" | "venv" => Ecosystem::Python,
            _ => return None,
        };
        let find = |folder: &Path| Self::find(stage, folder, ecosystem, env).ok();
        let root = find(folder.parent().as_path())?;
        match &root.locked_in {
            // Its lock does not say which groups were wanted, and `uv run` installs by itself.
            Some(_) if root.manager == Manager::Uv => None,
            Some(top) => find(top),
            None => (root.manager == Manager::Pip && !root.requirements(stage).is_empty())
                .then_some(root),
        }
    }

    /// Returns the name and the content of each requirements file.
    fn requirements(&self, stage: &Stage) -> Vec<(&'static str, Vec<u8>)> {
        let read = |name| Some((name, Files::read(stage, &self.folder.join(name))?));
        REQUIREMENTS.into_iter().filter_map(read).collect()
    }
}

impl Installer<'_> {
    /// Installs what `root` has locked on the stage, reusing nothing that a turn may have written.
    pub async fn reinstall(&self, stage: &Stage, root: &PackageRoot) -> Result<(), Error> {
        if root.manager == Manager::Pip {
            return self.reinstall_requirements(stage, root).await;
        }
        self.step(root, Step::Refetch).await?;
        if self.step(root, Step::Scripts(&[])).await.is_err() {
            self.host.warn(SCRIPT_FAILED);
        }
        Ok(())
    }

    /// pip reads the files itself, so that their markers, includes, hashes and indexes all count.
    async fn reinstall_requirements(&self, stage: &Stage, root: &PackageRoot) -> Result<(), Error> {
        let files = root.requirements(stage);
        let arguments: Vec<_> =
            files.iter().map(|(name, _)| format!("--requirement={name}")).collect();
        let arguments = arguments.as_slice();
        // Requirements are not a whole lock, so what they come to now must be screened.
        let report = self.step(root, Step::ResolveFiles { arguments, age: self.rules }).await?;
        let gained = self.reported(&report)?;
        // A file with hashes pins every release already.
        let has_hashes =
            files.iter().any(|(_, text)| String::from_utf8_lossy(text).contains("--hash"));
        let pinned = gained.packages.iter().filter(|it| !has_hashes && it.elsewhere.is_none());
        let pins: Vec<_> = pinned.map(|it| format!("{}=={}", it.name, it.version)).collect();
        self.host.screen(gained).await?;
        self.step(root, Step::FetchFiles { arguments, pins: &pins }).await.map(drop)
    }
}
