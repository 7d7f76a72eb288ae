//! A project's way to the world: git remotes, GitHub, Neon, Supabase and Vercel. It works on any project.
//!
//! Tokens are the user's, and lie in the engine's key store ([`login`]). Links are a project's, and lie in its
//! private folder, so no file of the project can say where a token goes. A [`Publisher`] uses the two together.

mod accounts;
mod dockerfile;
mod extension;
mod functions;
mod git;
mod github;
mod leaks;
mod links;
mod neon;
pub(crate) mod supabase;
mod types;
mod vercel;

use std::sync::Arc;

use escrow_agent::OpenProject;
pub use escrow_services::Service;
pub use escrow_services::supabase::{SupabaseLine, SupabaseLog};
use escrow_services::{Address, Api};
use escrow_store::{Actor, Approver, AuditRecord};

use self::accounts::Login;
pub use self::accounts::{accounts, login, logout};
pub(crate) use self::extension::PublishExtension;
use self::links::Links;
pub(crate) use self::links::forget;
pub use self::types::*;
pub use self::vercel::Progress;
use crate::app::App;
use crate::error::{Error, Result};
use crate::registry::Entry;

/// Acts on one project's links. Every use of a token goes on the audit record first.
#[derive(Clone)]
pub struct Publisher {
    project: OpenProject,
    actor: Actor,
    approver: Option<Approver>,
}

impl Publisher {
    /// For a person's own commands.
    pub fn new(project: &OpenProject) -> Self {
        Self::acting(project, Actor::User, Some(Approver::Person))
    }

    /// For what a rule or an option has approved, in place of a person.
    pub fn approved_by(self, approver: Approver) -> Self {
        Self { approver: Some(approver), ..self }
    }

    fn acting(project: &OpenProject, actor: Actor, approver: Option<Approver>) -> Self {
        Self { project: project.clone(), actor, approver }
    }

    /// What the project is linked to. It asks no service.
    pub fn status(&self) -> Result<PublishStatus> {
        Ok(self.links()?.status())
    }

    /// The repositories or projects that could be linked. Of `target`, the name plays no part.
    pub async fn choices(&self, target: &ServiceTarget) -> Result<Vec<ServiceProject>> {
        let login = self.login_for(target)?;
        match target.service {
            Service::GitHub => self.github_choices(&login).await,
            Service::Neon => self.neon_choices(&login, target).await,
            Service::Supabase => self.supabase_choices(&login).await,
            Service::Vercel => self.vercel_choices(&login, target).await,
        }
    }

    /// Links a repository or project that exists, in place of any other of that service.
    pub async fn link(&self, target: &ServiceTarget) -> Result<PublishStatus> {
        let login = self.login_for(target)?;
        match target.service {
            Service::GitHub => self.link_github(&login, &target.name).await?,
            Service::Neon => self.link_neon(&login, &target.name).await?,
            Service::Supabase => self.link_supabase(&login, target).await?,
            Service::Vercel => self.link_vercel(&login, target).await?,
        }
        self.status()
    }

    /// Makes a repository or project, and links it.
    pub async fn create(&self, target: &ServiceTarget) -> Result<PublishStatus> {
        let login = self.login_for(target)?;
        let name = match target.name.trim() {
            "" => self.usual_name(),
            name => name.to_owned(),
        };
        let target = &ServiceTarget { name, ..target.clone() };
        match target.service {
            Service::GitHub => self.create_github(&login, target).await?,
            Service::Neon => self.create_neon(&login, target).await?,
            Service::Vercel => self.create_vercel(&login, target).await?,
            Service::Supabase => {
                return Err(Error::Invalid(
                    "make the project in Supabase's dashboard, then link it".into(),
                ));
            }
        }
        self.status()
    }

    /// Forgets a link; GitHub's stands for any git remote. The service and the env files stay as they are.
    pub fn unlink(&self, service: Service) -> Result<PublishStatus> {
        self.relink(&format!("{service}: none"), |links| match service {
            Service::GitHub => links.remote = None,
            Service::Neon => links.neon = None,
            Service::Supabase => links.supabase = None,
            Service::Vercel => links.vercel = None,
        })?;
        self.status()
    }

    fn links(&self) -> Result<Links> {
        Links::load(&self.project)
    }

    fn relink(&self, detail: &str, change: impl FnOnce(&mut Links)) -> Result<()> {
        self.record("link", detail)?;
        Links::update(&self.project, change)
    }

    fn login_for(&self, target: &ServiceTarget) -> Result<Login> {
        Login::choose(self.project.engine(), target.service, target.address.as_deref())
    }

    fn api(&self, service: Service, address: &Address) -> Result<Api> {
        let login = Login::choose(self.project.engine(), service, Some(&address.to_string()))?;
        let publisher = self.clone();
        let witness =
            move |what: &str| publisher.record("service", what).map_err(|it| it.to_string());
        Ok(Api::new(login.token(self.project.engine())?, Arc::new(witness))?)
    }

    fn record(&self, kind: &str, detail: &str) -> Result<()> {
        let recorded = self.project.engine().store().audit(AuditRecord {
            project: Some(self.project.root().to_owned()),
            approver: self.approver.clone(),
            detail: self.project.redactor()?.redact(detail).into_owned(),
            ..AuditRecord::new(kind, self.actor.clone())
        });
        Ok(recorded.map(drop).map_err(escrow_agent::Error::from)?)
    }

    /// Sets a variable in the env file, as an edit that can be undone.
    async fn set_variable(&self, name: &str, value: &str) -> Result<()> {
        let entry = Entry::of(&self.project);
        App::new(entry, self.project.clone(), None).set_env(name, Some(value)).await
    }

    /// A text file of the project, with secrets masked. Empty if it cannot be read.
    fn text(&self, path: &str) -> String {
        let read = self.project.look(|view| view.project().read(path, 4 << 20));
        let bytes = read.ok().and_then(Result::ok).unwrap_or_default();
        escrow_text::decode(&bytes).map(|it| it.text().to_owned()).unwrap_or_default()
    }

    /// The folder's name, in the letters that every service takes.
    fn usual_name(&self) -> String {
        let folder = self.project.root().file_name().unwrap_or_default().to_string_lossy();
        let words =
            folder.split(|it: char| !it.is_ascii_alphanumeric()).filter(|it| !it.is_empty());
        let name = words.collect::<Vec<_>>().join("-").to_lowercase();
        if name.is_empty() { "app".into() } else { escrow_text::truncate(&name, 60).into() }
    }
}

impl From<escrow_services::Error> for Error {
    fn from(error: escrow_services::Error) -> Self {
        Self::refused(error)
    }
}

fn not_linked(service: Service) -> Error {
    let id = service.id();
    Error::Refused(format!(
        "nothing on {service} is linked to this project; see `escrow {id} --help`"
    ))
}
