//! Links a project to a service. Each service's own module does the work.

use escrow_services::Service;

use crate::accounts::StoredLogin;
use crate::error::{Error, Result};
use crate::publisher::Publisher;
use crate::types::{PublishStatus, ServiceProject, ServiceTarget};

impl Publisher {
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
        self.update_links(&format!("{service}: none"), |links| match service {
            Service::GitHub => links.remote = None,
            Service::Neon => links.neon = None,
            Service::Supabase => links.supabase = None,
            Service::Vercel => links.vercel = None,
        })?;
        self.status()
    }

    fn login_for(&self, target: &ServiceTarget) -> Result<StoredLogin> {
        StoredLogin::choose(self.project.profile(), target.service, target.address.as_deref())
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
