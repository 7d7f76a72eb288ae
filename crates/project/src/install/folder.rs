//! Installs in a private folder: a preview's mirror, a trial build, or Escrow's own copy of a package.

use crate::command::unmasked_files;
use escrow_stage::{Follower, RelPath};
use parking_lot::Mutex;
use std::path::Path;
use std::time::Duration;

use escrow_packages::{Error, Gained, InstallCommand, InstallHost, InstallOutput, Installer};
use escrow_policy::{Effect, Permit, Taint};
use escrow_sandbox::{Command, ProjectView, Sandbox, Stream};
use escrow_text::HeadTail;
use futures_util::future::BoxFuture;

use super::client::look_up;
use super::screening::{too_young, unscreened_effect, unscreened_warning};
use crate::project::OpenProject;
use crate::summary::some_of;

const STEP_TIME: Duration = Duration::from_secs(900);
const KEPT_BYTES: usize = 4 << 10;

/// One install in a folder that never lands.
pub struct FolderInstall<'a> {
    /// The project that it is for.
    pub project: &'a OpenProject,
    /// The folder, which commands see as their project.
    pub folder: &'a Path,
    /// The sandbox whose caches it uses.
    pub sandbox: &'a Sandbox,

    /// Who wants the install, for the rules and the audit record.
    pub tool: &'a str,
    /// The access that fetching gets. Without the registries, only caches can supply packages.
    pub permit: &'a Permit,

    /// The mirror that `folder` is, if it is one. It gets a registry's token only for the steps that fetch.
    pub mirror: Option<&'a Mutex<Option<Follower>>>,
    /// Takes the package manager's output.
    pub output: &'a (dyn Fn(Stream, &[u8]) + Sync),
    /// Takes a warning for the user.
    pub warn: &'a (dyn Fn(&str) + Sync),
}

impl FolderInstall<'_> {
    /// Runs a project's install command. No package's code runs until it has been screened.
    pub async fn run_script(&self, script: &str) -> Result<(), Error> {
        self.installer().install_folder(self.folder, script).await
    }

    /// Installs the folder's `package-lock.json`, which is Escrow's own.
    pub async fn run_pinned(&self) -> Result<(), Error> {
        self.installer().install_pinned(self.folder).await
    }

    fn unmask(&self, paths: Vec<RelPath>) -> Result<(), Error> {
        let unmasked = self.mirror.and_then(|mirror| Some(mirror.lock().as_mut()?.unmask(paths)));
        unmasked.unwrap_or(Ok(())).map_err(|error| Error::Failed(error.to_string()))
    }

    fn installer(&self) -> Installer<'_> {
        let profile = self.project.profile();
        Installer {
            host: self,
            permit: self.permit,
            rules: &profile.config().packages,
            env: profile.env(),
        }
    }

    /// Returns whether the releases may run their install scripts. Malware is an error.
    async fn decide(&self, gained: Gained) -> Result<bool, Error> {
        if gained.is_empty() {
            return Ok(true);
        }
        let authority =
            self.project.authority(Taint::new()).map_err(|it| Error::Failed(it.to_string()))?;
        let (findings, record) = look_up(self.project, &authority, &gained).await;
        authority.record(self.permit, record)?;
        if !findings.malware.is_empty() {
            let malware = some_of(&findings.malware);
            return Err(Error::Failed(format!(
                "Refused as known malware: {malware}. None of its code has run."
            )));
        }
        let (mut effects, days) = (Vec::new(), self.project.config().packages.days());
        if !findings.young.is_empty() {
            (self.warn)(&too_young(&findings, days));
            effects.push(Effect::Young { packages: findings.young.clone(), days });
        }
        if let Some(effect) = unscreened_effect(&findings) {
            (self.warn)(&unscreened_warning(&findings));
            effects.push(effect);
        }
        // Nobody can be asked here, so without a flag the install goes on with scripts off.
        Ok(effects.is_empty() || authority.authorize(self.tool, effects).await.is_ok())
    }
}

impl InstallHost for FolderInstall<'_> {
    fn run<'a>(
        &'a self,
        install: InstallCommand<'a>,
    ) -> BoxFuture<'a, Result<InstallOutput, Error>> {
        Box::pin(async move {
            self.unmask(unmasked_files(self.project, install.permit))?;
            let mut command =
                Command::new(install.argv, ProjectView::Mirror { path: self.folder.to_owned() });
            command.timeout = Some(STEP_TIME);
            let quiet = [("NO_COLOR", "1"), ("npm_config_update_notifier", "false")];
            command.env.extend(quiet.map(|(name, value)| (name.into(), value.into())));
            install.permit.open(&mut command, self.project.profile().env());
            let mut kept = HeadTail::new(KEPT_BYTES, KEPT_BYTES);
            let keep = |stream, bytes: &[u8]| {
                kept.push(bytes);
                (self.output)(stream, bytes);
            };
            let exit = self.sandbox.run(command, &Default::default(), keep).await;
            self.unmask(Vec::new())?;
            let exit = exit.map_err(|error| Error::Failed(error.to_string()))?;
            exit.hints.iter().for_each(|hint| (self.warn)(&hint.to_string()));
            let failure = (!exit.status.success())
                .then(|| format!("{}\n[{}]", kept.text().trim_end(), exit.status));
            Ok(InstallOutput { failure, report: Vec::new() })
        })
    }

    fn screen(&self, gained: Gained) -> BoxFuture<'_, Result<bool, Error>> {
        Box::pin(self.decide(gained))
    }

    fn warn(&self, message: &str) {
        (self.warn)(message);
    }
}
