//! The one place that runs a package manager.
//!
//! Every install has the same order: find out which releases it needs, screen them, fetch them with scripts off,
//! and only then run their scripts, with no network.

use escrow_policy::Permit;
use escrow_sandbox::{HostEnv, Outbound};
use escrow_stage::RelPath;
use futures_util::future::BoxFuture;

use crate::error::Error;
use crate::gained::Gained;
use crate::manager::{Manager, PackageRoot, Step};
use crate::python_locks::pip_report;
use crate::rules::PackageRules;

pub(crate) const SCRIPT_FAILED: &str =
    "An install script failed, so a package may not work. Scripts have no network.";

/// One command of an install.
pub struct InstallCommand<'a> {
    /// The program and its arguments.
    pub argv: Vec<String>,
    /// The access that it gets.
    pub permit: &'a Permit,
    /// Its standard output is a report for the installer, and not for the user.
    pub prints_report: bool,
}

/// How an [`InstallCommand`] ended.
pub struct InstallOutput {
    /// What it printed and how it ended, if it failed.
    pub failure: Option<String>,
    /// Its standard output, if that is a report.
    pub report: Vec<u8>,
}

/// Where an install happens: a turn's stage, or a private folder.
pub trait InstallHost: Sync {
    /// Runs a command confined, at the top of the stage or the folder.
    fn run<'a>(
        &'a self,
        command: InstallCommand<'a>,
    ) -> BoxFuture<'a, Result<InstallOutput, Error>>;

    /// Screens releases, and fails unless they may be fetched. Returns whether nothing is left in doubt.
    fn screen(&self, gained: Gained) -> BoxFuture<'_, Result<bool, Error>>;

    /// Tells the user something.
    fn warn(&self, message: &str);

    /// Whether the user has stopped the work, so that a failed step should not be tried another way.
    fn is_interrupted(&self) -> bool {
        false
    }

    /// The installer itself has rewritten this file on the stage.
    fn wrote(&self, _path: &RelPath) {}
}

/// Installs packages in one place, under one permit.
pub struct Installer<'a> {
    /// Where the commands run.
    pub host: &'a dyn InstallHost,
    /// The access that fetching gets. Without the registries, only caches can supply packages.
    pub permit: &'a Permit,
    /// The user's settings for screening.
    pub rules: &'a PackageRules,
    /// Escrow's environment, which names the user's registries.
    pub env: &'a HostEnv,
}

impl Installer<'_> {
    /// Runs a step, and returns its standard output if that is a report.
    pub(crate) async fn step(&self, root: &PackageRoot, step: Step<'_>) -> Result<Vec<u8>, Error> {
        let Some(argv) = root.command(&step) else { return Ok(Vec::new()) };
        let offline = self.permit.offline();
        let permit = if matches!(step, Step::Scripts(_)) { &offline } else { self.permit };
        let prints_report = root.manager == Manager::Pip
            && matches!(step, Step::Resolve { .. } | Step::ResolveFiles { .. });
        self.run(InstallCommand { argv, permit, prints_report }).await
    }

    pub(crate) async fn run(&self, command: InstallCommand<'_>) -> Result<Vec<u8>, Error> {
        let output = self.host.run(command).await?;
        output.failure.map_or(Ok(output.report), |failure| Err(Error::Failed(failure)))
    }

    /// Reads pip's report of what it would install.
    pub(crate) fn reported(&self, report: &[u8]) -> Result<Gained, Error> {
        let packages = pip_report(report, &Outbound::read(self.env));
        let packages =
            packages.ok_or_else(|| Error::Failed("pip's report could not be read.".into()))?;
        let mut gained = Gained::default();
        gained.add(packages, Vec::new());
        Ok(gained)
    }
}
