//! An install on the stage: resolve, screen, fetch with scripts off, then scripts with no network.

use std::path::Path;
use std::time::Duration;

use escrow_sandbox::{Outbound, Stdin, Stream};
use escrow_stage::{ChangeSet, Digest, RelPath, Selection};

use super::screening::{Decider, some_of};
use super::{Launch, OpenTurn};
use crate::outcome::Pending;
use crate::packages::{
    Gained, Installing, MANIFESTS, Manager, Package, PackageRoot, Spec, Step, pip_report,
};
use crate::policy::{Effect, Permit};
use crate::tools::{Capture, FILE_BYTES, Failure};

const STEP_TIME: Duration = Duration::from_secs(900);
const SHOWN_BYTES: usize = 8 << 10;
const MAX_REPORT_BYTES: usize = 64 << 20;

/// Packages to add, and where.
pub(crate) struct Install {
    root: PackageRoot,
    specs: Vec<Spec>,
    dev: bool,
}

/// Runs one manager's steps under one permit.
pub(super) struct Installer<'a> {
    pub(super) open_turn: &'a OpenTurn,
    pub(super) root: &'a PackageRoot,
    pub(super) permit: &'a Permit,
    /// The call that its output belongs to.
    pub(super) id: &'a str,
}

/// How to choose among the manifests at the root.
#[derive(Clone, Copy)]
pub(crate) enum Manifest<'a> {
    Named(&'a str),
    /// A name may belong to a stranger in another ecosystem, so there is no guessing.
    Only,
    /// An action tag has no way to name one.
    First,
}

impl Install {
    pub(crate) fn new(
        open_turn: &OpenTurn,
        packages: &[String],
        dev: bool,
        manifest: Manifest<'_>,
    ) -> Result<Self, Failure> {
        let named = if let Manifest::Named(path) = manifest {
            Some(open_turn.project.path(path)?)
        } else {
            None
        };
        let folder = named.as_ref().map_or(RelPath::root(), RelPath::parent);
        let mut found: Vec<_> = MANIFESTS
            .iter()
            .filter(|(name, _)| {
                let path = RelPath::new(folder.as_path().join(name));
                named.as_ref().is_none_or(|named| named.file_name() == *name)
                    && path.is_ok_and(|path| matches!(open_turn.stage.metadata(&path), Ok(Some(_))))
            })
            .collect();
        found.dedup_by_key(|(_, ecosystem)| *ecosystem);
        let ecosystem = match (found.as_slice(), manifest) {
            ([(_, only)], _) | ([(_, only), ..], Manifest::First) => *only,
            ([], _) => {
                let names = some_of(MANIFESTS.iter().map(|(name, _)| name));
                return Err(Failure(format!(
                    "There is no manifest there ({names}). Create one first, or give its path as manifest."
                )));
            }
            _ => {
                return Err(Failure(format!(
                    "Say which manifest is meant: {}.",
                    some_of(found.iter().map(|(name, _)| name))
                )));
            }
        };
        let specs = Spec::list(ecosystem, packages)?;
        Ok(Self {
            root: PackageRoot::find(
                &open_turn.stage,
                folder.as_path(),
                ecosystem,
                open_turn.project.engine().env(),
            )?,
            specs,
            dev,
        })
    }

    pub(crate) fn effect(&self) -> Effect {
        let mut manager = self.root.manager.name().to_owned();
        if self.root.folder != Path::new("") {
            manager += &format!(" in {}", self.root.folder.display());
        }
        manager += if self.dev { ", for development" } else { "" };
        Effect::Install {
            manager,
            packages: self.specs.iter().map(|spec| spec.requirement(None)).collect(),
        }
    }

    /// Installs, and says what came of it. After a failure the manifest and the lock file are as they were.
    pub(crate) async fn run(
        &self,
        open_turn: &OpenTurn,
        permit: &Permit,
        decider: Decider,
        id: &str,
    ) -> Result<String, Failure> {
        let installer = Installer { open_turn, root: &self.root, permit, id };
        let saved = Saved::of(open_turn, self.root.records())?;
        let was_installed = self.root.is_installed(&open_turn.stage);
        let fetched = async {
            let gained = self.resolve(&installer, &saved).await?;
            let packages: Vec<Package> = gained.packages.iter().cloned().collect();
            let is_screened = open_turn.clear(gained, decider).await?;
            installer.run(Step::Fetch(&installer.pins(&packages))).await?;
            self.record_requirements(open_turn, &packages)?;
            Ok::<_, Failure>((packages, is_screened))
        };
        let (packages, is_screened) = match fetched.await {
            Ok(fetched) => fetched,
            Err(failure) => {
                saved.restore(open_turn)?;
                return Err(Failure(format!("{failure}\nNothing was added.")));
            }
        };
        let ecosystem = self.root.manager.ecosystem();
        let asked = self.specs.iter().map(|spec| {
            let found = packages.iter().find(|package| package.name == spec.locked_name(ecosystem));
            found.map_or(spec.requirement(None), ToString::to_string)
        });
        let mut text = format!(
            "Added with {}: {}. New releases in all: {}{}.",
            self.root.manager.name(),
            asked.collect::<Vec<_>>().join(", "),
            packages.len(),
            if is_screened { "" } else { " (unscreened)" }
        );
        if let Some(programs) = self.root.programs() {
            text += &format!(" To use them, run the programs in {}.", programs.display());
        }
        let plain = packages.iter().filter(|package| was_installed && package.elsewhere.is_none());
        let names: Vec<String> = plain.map(|package| package.name.clone()).collect();
        if !(was_installed && names.is_empty())
            && let Err(failure) = installer.run(Step::Scripts(&names)).await
        {
            open_turn.channel.warn(
                "An install script failed, so a package may not work. Scripts have no network.",
            );
            text += &format!(
                "\nBut an install script failed. If it needs a host, run it with shell and network.\n{failure}"
            );
        }
        Ok(text)
    }

    async fn resolve(&self, installer: &Installer<'_>, saved: &Saved) -> Result<Gained, Failure> {
        let (open_turn, specs, dev) = (installer.open_turn, self.specs.as_slice(), self.dev);
        let rules = &open_turn.project.config().packages;
        let report = match installer.run(Step::Resolve { specs, dev, age: Some(rules) }).await {
            // Perhaps only a new release will do. Screening then names it, and a person decides.
            Err(_) if self.root.age(rules).is_some() && !open_turn.channel.is_interrupted() => {
                saved.restore(open_turn)?;
                installer.run(Step::Resolve { specs, dev, age: None }).await?
            }
            resolved => resolved?,
        };
        if self.root.manager == Manager::Pip {
            return installer.reported(&report);
        }
        Ok(open_turn.gained(&open_turn.stage.changes()?, &Selection::Paths(self.root.records())))
    }

    /// pip keeps no record of its own.
    fn record_requirements(
        &self,
        open_turn: &OpenTurn,
        installed: &[Package],
    ) -> Result<(), Failure> {
        if self.root.manager != Manager::Pip {
            return Ok(());
        }
        let ecosystem = self.root.manager.ecosystem();
        let path = RelPath::new(self.root.folder.join(if self.dev {
            "requirements-dev.txt"
        } else {
            "requirements.txt"
        }))?;
        let before = if open_turn.stage.metadata(&path)?.is_some() {
            open_turn.stage.read(&path, FILE_BYTES)?
        } else {
            Vec::new()
        };
        let document =
            escrow_text::decode(&before).ok_or_else(|| Failure(format!("{path} is not text.")))?;
        if document.text().contains("--hash") {
            return Err(Failure(format!(
                "{path} has hashes, so it is generated. Change its source and compile it again."
            )));
        }
        let mut lines: Vec<String> = document.text().lines().map(str::to_owned).collect();
        for spec in &self.specs {
            let name = spec.locked_name(ecosystem);
            let version = installed
                .iter()
                .find(|package| package.name == name)
                .map(|package| package.version.as_str());
            let names_it = |line: &&mut String| {
                let start =
                    line.trim_start().split([' ', '[', ';', '=', '<', '>', '!', '~']).next();
                start
                    .and_then(|start| Spec::parse(ecosystem, start))
                    .is_some_and(|old| old.locked_name(ecosystem) == name)
            };
            match lines.iter_mut().find(names_it) {
                Some(_) if spec.requirement(version).eq_ignore_ascii_case(&name) => {}
                Some(line) => {
                    let remarks = line.find([';', '#']).map(|at| format!(" {}", &line[at..]));
                    *line = spec.requirement(version) + &remarks.unwrap_or_default();
                }
                None => lines.push(spec.requirement(version)),
            }
        }
        let ending = if document.text().contains("\r\n") { "\r\n" } else { "\n" };
        let after = document.encode(&(lines.join(ending) + ending))?;
        open_turn.stage.write(&path, &after)?;
        open_turn.command_changed(&path);
        Ok(())
    }
}

impl Installer<'_> {
    /// Runs a step, and returns its standard output if that is a report.
    pub(super) async fn run(&self, step: Step<'_>) -> Result<Vec<u8>, Failure> {
        let Some(argv) = self.root.command(&step) else { return Ok(Vec::new()) };
        let offline = self.permit.offline();
        let permit = if matches!(step, Step::Scripts(_)) { &offline } else { self.permit };
        let reports = self.root.manager == Manager::Pip && matches!(step, Step::Resolve { .. });
        let (mut capture, mut report) =
            (Capture::new(self.open_turn, self.id, SHOWN_BYTES), Vec::new());
        let output = |stream, bytes: &[u8]| match stream {
            Stream::Stdout if reports && report.len() < MAX_REPORT_BYTES => {
                report.extend_from_slice(bytes)
            }
            _ => capture.push(stream, bytes),
        };
        let launch = Launch {
            argv,
            timeout: Some(STEP_TIME),
            stdin: Stdin::Null,
            installing: Installing::OWN,
        };
        let ran = self.open_turn.run_command(launch, permit, output).await?;
        let said = capture.finish();
        if ran.status.success() {
            return Ok(report);
        }
        let lines =
            std::iter::once(format!("{said}[{}: {}]", self.root.manager.name(), ran.status))
                .chain(ran.notes);
        Err(Failure(lines.collect::<Vec<_>>().join("\n")))
    }

    pub(super) fn reported(&self, report: &[u8]) -> Result<Gained, Failure> {
        let packages = pip_report(report, &Outbound::read(self.open_turn.project.engine().env()));
        let packages = packages.ok_or_else(|| Failure("pip's report could not be read.".into()))?;
        Ok(Gained { packages: packages.into_iter().collect(), unreadable: Vec::new() })
    }

    /// With no lock file, pip is told exactly what was screened.
    pub(super) fn pins(&self, packages: &[Package]) -> Vec<String> {
        let pinned = packages.iter().filter(|_| self.root.manager == Manager::Pip);
        pinned.map(|package| format!("{}=={}", package.name, package.version)).collect()
    }
}

/// Files as they were before an install.
struct Saved(Vec<(RelPath, Option<Vec<u8>>)>);

impl Saved {
    fn content(open_turn: &OpenTurn, path: &RelPath) -> escrow_stage::Result<Option<Vec<u8>>> {
        open_turn.stage.metadata(path)?.map(|_| open_turn.stage.peek(path, FILE_BYTES)).transpose()
    }

    fn of(open_turn: &OpenTurn, paths: Vec<RelPath>) -> escrow_stage::Result<Self> {
        let saved =
            paths.into_iter().map(|path| Ok((path.clone(), Self::content(open_turn, &path)?)));
        saved.collect::<Result<_, _>>().map(Self)
    }

    fn restore(&self, open_turn: &OpenTurn) -> escrow_stage::Result<()> {
        for (path, before) in self.0.iter().filter(|(path, _)| open_turn.stage.is_staged(path)) {
            match before {
                _ if Self::content(open_turn, path)? == *before => continue,
                Some(bytes) => open_turn.stage.write(path, bytes)?,
                None => open_turn.stage.remove(path)?,
            }
            open_turn.command_changed(path);
        }
        Ok(())
    }
}

impl OpenTurn {
    pub(super) fn has_queued_installs(&self) -> bool {
        self.details().pending.iter().any(|pending| matches!(pending, Pending::Install { .. }))
    }

    /// Runs the installs that waited with the turn, screens what is to land, and returns the digest to land.
    pub(super) async fn prepare_packages(
        &self,
        mut changes: ChangeSet,
        selection: &Selection,
    ) -> Result<Digest, Failure> {
        let queued = if matches!(selection, Selection::All) {
            self.details().pending.clone()
        } else {
            Vec::new()
        };
        for pending in queued {
            let Pending::Install { packages, dev } = &pending else { continue };
            let without = |failure: Failure| {
                Failure(format!(
                    "{failure}\nTo land the files without this install: escrow apply --only ."
                ))
            };
            let install = Install::new(self, packages, *dev, Manifest::First).map_err(without)?;
            let before = self.patch_without(&install.root.records())?;
            let (install, permit) =
                self.authority.by_command("apply", vec![install.effect()], install)?.into_parts();
            self.channel.warn(
                install.run(self, &permit, Decider::Applier, "install").await.map_err(without)?,
            );
            self.amend(|details| details.pending.retain(|other| *other != pending));
            if self.patch_without(&install.root.records())? != before {
                return Err(Failure("The install changed more than the manifest and the lock file. Look at the diff, then apply again.".into()));
            }
            changes = self.changes()?;
        }
        self.clear(self.gained(&changes, selection), Decider::Applier).await?;
        Ok(changes.digest())
    }

    fn patch_without(&self, paths: &[RelPath]) -> escrow_stage::Result<Vec<u8>> {
        let mut patch = Vec::new();
        for change in self.stage.changes()?.source().filter(|change| !paths.contains(&change.path))
        {
            change.write_patch(&mut patch)?;
        }
        Ok(patch)
    }
}
