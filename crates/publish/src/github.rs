//! A repository on GitHub: making one, linking it, and pull requests.

use escrow_services::Service;
use escrow_services::github::{GitHub, Proposal};
use escrow_text::Remedy;

use crate::Publisher;
use crate::accounts::StoredLogin;
use crate::error::{Error, Result};
use crate::git::BranchHead;
use crate::leaks::SecretScanner;
use crate::links::{GitRemote, ServiceLink};
use crate::types::{NewPullRequest, PullRequest, ServiceProject, ServiceTarget};

impl Publisher {
    /// Pushes the current branch and opens a pull request for it, or gives the one that is open.
    pub async fn pull_request(&self, new: NewPullRequest) -> Result<PullRequest> {
        let linked = self.links()?.remote.and_then(|remote| remote.github);
        let linked = linked.ok_or(Error::not_linked(Service::GitHub))?;
        let github = GitHub(self.api(Service::GitHub, &linked.address)?);
        let base = match new.base {
            Some(base) => base,
            None => github.repository(&linked.id).await?.default_branch,
        };
        let said = format!("{}\n{}", new.title.as_deref().unwrap_or_default(), new.body);
        let (head, subject) = self
            .with_git(move |publisher, git| {
                SecretScanner::of(publisher)?.check("the pull request's text", said.as_bytes())?;
                Ok((BranchHead::of(git)?, git.run(&["log", "-1", "--format=%s"])?))
            })
            .await?;
        if head.branch == base {
            return Err(Error::NotReady(format!(
                "you are on {base}, which the pull request would go to. Nothing was pushed. It needs a branch of its own"
            )).with(Remedy::NewBranch));
        }
        self.push_branch(None, Some(head.branch.clone())).await?;
        let title = new.title.filter(|title| !title.trim().is_empty()).unwrap_or(subject);
        let proposal = Proposal { title: &title, body: &new.body, head: &head.branch, base: &base };
        let number = github.propose(&linked.id, proposal).await?.number;
        Ok(PullRequest { number, url: format!("{}/pull/{number}", github.page(&linked.id)?) })
    }

    pub(crate) async fn github_choices(&self, login: &StoredLogin) -> Result<Vec<ServiceProject>> {
        let all = GitHub(self.api(Service::GitHub, &login.address)?).repositories().await?;
        Ok(all
            .into_iter()
            .map(|it| ServiceProject { id: it.full_name.clone(), name: it.full_name })
            .collect())
    }

    pub(crate) async fn link_github(&self, login: &StoredLogin, name: &str) -> Result<()> {
        let github = GitHub(self.api(Service::GitHub, &login.address)?);
        // What a browser's address bar or the clone button gives is taken too.
        let name = name.trim().trim_end_matches('/').trim_end_matches(".git");
        let start = name.rmatch_indices(['/', ':']).nth(1).map_or(0, |(at, _)| at + 1);
        let repository = github.repository(&name[start..]).await?;
        self.adopt(login, &github, &repository.full_name).await
    }

    pub(crate) async fn create_github(
        &self,
        login: &StoredLogin,
        target: &ServiceTarget,
    ) -> Result<()> {
        self.with_git(|_, git| BranchHead::of(git)).await?;
        let github = GitHub(self.api(Service::GitHub, &login.address)?);
        let (owner, name) = match target.name.split_once('/') {
            Some((owner, name)) => (Some(owner), name),
            None => (target.owner.as_deref(), target.name.as_str()),
        };
        let repository = github.create(owner, name, !target.public).await?;
        self.adopt(login, &github, &repository.full_name).await
    }

    async fn adopt(&self, login: &StoredLogin, github: &GitHub, name: &str) -> Result<()> {
        let url = format!("{}.git", github.page(name)?);
        self.set_remote(GitRemote {
            url,
            github: Some(ServiceLink::new(&login.address, name, name)),
        })
        .await
    }
}
