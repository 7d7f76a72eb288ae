//! A dependency folder that could not land is installed afresh from the lock file that did.

use std::path::Path;

use escrow_stage::{RelPath, Selection, Trust};
use escrow_store::{Actor, AuditRecord};

use super::OpenTurn;
use super::install::Installer;
use super::screening::Decider;
use crate::locked;
use crate::packages::{Ecosystem, Manager, PackageRoot, Spec, Step, is_lock_file};
use crate::policy::Effect;
use crate::tools::{FILE_BYTES, Failure};

impl OpenTurn {
    /// Runs once all of the turn has landed, so the stage is empty and holds nothing of the model's.
    pub(super) async fn rebuild_dependencies(&self) {
        let distrusted = std::mem::take(&mut locked(&self.installs).distrusted);
        if distrusted.is_empty() || !self.details().installs_approved {
            return;
        }
        let landed = self.project.files().landed_changes(&self.id.to_string());
        let is_relocked = landed
            .is_ok_and(|landed| landed.changes().iter().any(|change| is_lock_file(&change.path)));
        let mut done = Vec::new();
        // A bundler's cache inside the folder is no reason to install again.
        for folder in distrusted
            .iter()
            .filter(|folder| is_relocked || !self.project.root().join(folder).exists())
        {
            let Some(root) = self.package_root_of(folder).filter(|root| !done.contains(root))
            else {
                continue;
            };
            let manager = root.manager.name();
            match self.rebuild(&root).await {
                Ok(()) => {
                    self.channel.warn(format!("{folder} was installed afresh with {manager}."))
                }
                Err(failure) => {
                    drop(self.stage.discard());
                    self.channel.warn(format!("{folder} could not be installed afresh; install with {manager} yourself.\n{failure}"));
                }
            }
            done.push(root);
        }
    }

    fn package_root_of(&self, folder: &RelPath) -> Option<PackageRoot> {
        let ecosystem = match folder.file_name().to_str()? {
            "node_modules" => Ecosystem::Npm,
            ".venv" | "venv" => Ecosystem::Python,
            _ => return None,
        };
        let find = |folder: &Path| {
            PackageRoot::find(&self.stage, folder, ecosystem, self.project.engine().env()).ok()
        };
        let root = find(folder.parent().as_path())?;
        match &root.locked_in {
            // Its lock does not say which groups were wanted, and `uv run` installs by itself.
            Some(_) if root.manager == Manager::Uv => None,
            Some(top) => find(top),
            None => (root.manager == Manager::Pip && !self.requirements(&root).is_empty())
                .then_some(root),
        }
    }

    /// The lines of pip's requirement files that name a package and no path or address.
    fn requirements(&self, root: &PackageRoot) -> Vec<Spec> {
        let read = |name| {
            let bytes =
                self.stage.peek(&RelPath::new(root.folder.join(name)).ok()?, FILE_BYTES).ok()?;
            Some(escrow_text::decode(&bytes)?.text().replace(' ', ""))
        };
        let texts: Vec<String> =
            ["requirements.txt", "requirements-dev.txt"].into_iter().filter_map(read).collect();
        let lines = texts
            .iter()
            .flat_map(|text| text.lines())
            .filter_map(|line| line.split(['#', '\\']).next());
        lines.filter_map(|line| Spec::parse(Ecosystem::Python, line)).collect()
    }

    async fn rebuild(&self, root: &PackageRoot) -> Result<(), Failure> {
        let effect = Effect::Install {
            manager: root.manager.name().into(),
            packages: vec!["what the project has locked".into()],
        };
        let permit = self.authority.again("landing", effect, "the turn's install was approved")?;
        let installer = Installer { open_turn: self, root, permit: &permit, id: "rebuild" };
        let mut pins = Vec::new();
        if root.manager == Manager::Pip {
            // Requirements are not a whole lock, so what they come to now is screened as well.
            let (specs, age) = (self.requirements(root), Some(&self.project.config().packages));
            let gained = installer.reported(
                &installer.run(Step::Resolve { specs: &specs, dev: false, age }).await?,
            )?;
            pins = installer.pins(&Vec::from_iter(gained.packages.iter().cloned()));
            self.clear(gained, Decider::Applier).await?;
        }
        installer.run(Step::Refetch(&pins)).await?;
        if installer.run(Step::Scripts(&[])).await.is_err() {
            self.channel.warn(
                "An install script failed, so a package may not work. Scripts have no network.",
            );
        }
        // Nobody has reviewed anything else that the install wrote, so only caches land.
        let changes = self.stage.changes()?;
        if let Some(change) = changes.changes().first() {
            return Err(Failure(format!(
                "The install also changes {}.",
                escrow_text::visible_line(&change.path.to_string())
            )));
        }
        let landed = self.stage.land(&changes.digest(), &Selection::All, Trust::Full)?;
        let detail = super::screening::some_of(&landed.caches);
        self.recorder.audit(AuditRecord {
            detail,
            approver: Some(permit.approver()),
            ..AuditRecord::new("rebuild", Actor::Escrow)
        });
        // What the turn made of the folder could now only replace a sound install. With pip it stays
        // set aside, since it may hold packages that no requirement names.
        if root.manager != Manager::Pip {
            let name = self.id.to_string();
            self.project.files().discard_set_aside_at(&name, &landed.caches)?;
            let is_replaced = |path: &str| landed.caches.iter().any(|it| it.to_string() == path);
            self.details().set_aside.retain(|aside| !is_replaced(&aside.path));
        }
        let left = landed.set_aside.first();
        left.map_or(Ok(()), |it| Err(Failure(format!("{} was set aside: {}.", it.path, it.reason))))
    }
}
