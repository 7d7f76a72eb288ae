//! GitHub's REST API, on github.com or GitHub Enterprise.

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::api::{Api, Request};
use crate::error::{Problem, Result};

const VERSION: (&str, &str) = ("x-github-api-version", "2022-11-28");
const PAGE: usize = 100;

/// A client for one account.
pub struct GitHub(pub Api);

/// A repository.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Repository {
    /// `OWNER/NAME`.
    pub full_name: String,
    /// The branch that pull requests go to.
    pub default_branch: String,
}

/// A pull request.
#[derive(Clone, Debug, Deserialize)]
pub struct PullRequest {
    pub number: u64,
}

/// What a pull request is to say.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Proposal<'a> {
    pub title: &'a str,
    pub body: &'a str,
    pub head: &'a str,
    pub base: &'a str,
}

impl GitHub {
    /// The user's login.
    pub async fn user(&self) -> Result<String> {
        #[derive(Deserialize)]
        struct User {
            login: String,
        }
        Ok(self.get(&["user"]).send::<User>().await?.login)
    }

    /// The repositories that the token can see, the latest first.
    pub async fn repositories(&self) -> Result<Vec<Repository>> {
        let (size, mut page) = (PAGE.to_string(), 1);
        let ask = |page: Option<&str>| {
            let request = self.get(&["user", "repos"]).query("sort", "updated");
            request.query("per_page", size.as_str()).query("page", page)
        };
        let open = |items: Vec<Repository>| {
            page += 1;
            let next = (items.len() == PAGE).then(|| page.to_string());
            (items, next)
        };
        self.0.pages(ask, open).await
    }

    /// The repository `OWNER/NAME`.
    pub async fn repository(&self, full_name: &str) -> Result<Repository> {
        let (owner, name) = self.split(full_name)?;
        self.get(&["repos", owner, name]).send().await
    }

    /// Makes an empty repository, the user's own or an organization's.
    pub async fn create(
        &self,
        owner: Option<&str>,
        name: &str,
        private: bool,
    ) -> Result<Repository> {
        let path = match owner {
            Some(owner) if !owner.eq_ignore_ascii_case(&self.user().await?) => {
                vec!["orgs", owner, "repos"]
            }
            _ => vec!["user", "repos"],
        };
        let body = json!({"name": name, "private": private});
        self.0.post(&path, &body).header(VERSION.0, VERSION.1).send().await
    }

    /// Opens a pull request, or gives the one that is open for those branches.
    pub async fn propose(&self, full_name: &str, proposal: Proposal<'_>) -> Result<PullRequest> {
        let (owner, name) = self.split(full_name)?;
        let (path, head) = (["repos", owner, name, "pulls"], format!("{owner}:{}", proposal.head));
        let open = self.get(&path).query("head", head.as_str()).query("base", proposal.base);
        match open.send::<Vec<PullRequest>>().await?.pop() {
            Some(open) => Ok(open),
            None => self.0.post(&path, &json!(proposal)).header(VERSION.0, VERSION.1).send().await,
        }
    }

    /// A repository's page. It follows from the token's address, and from nothing that a server says.
    pub fn page(&self, full_name: &str) -> Result<String> {
        let (owner, name) = self.split(full_name)?;
        let api = self.0.token.address.url();
        let origin = api.origin().ascii_serialization();
        // Enterprise Server has its API under /api/v3, and the hosted kinds on a host of its own.
        let origin = if api.path() == "/" { origin.replacen("://api.", "://", 1) } else { origin };
        Ok(format!("{origin}/{owner}/{name}"))
    }

    /// A repository's URL for git, and the user name and password that go with that URL alone.
    pub fn git_access(&self, full_name: &str) -> Result<(String, String)> {
        let url = format!("{}.git", self.page(full_name)?);
        self.0.announce(&format!("git {url}"))?;
        Ok((url, format!("x-access-token:{}", self.0.token.secret)))
    }

    fn get(&self, path: &[&str]) -> Request<'_> {
        self.0.get(path).header(VERSION.0, VERSION.1)
    }

    fn split<'a>(&self, full_name: &'a str) -> Result<(&'a str, &'a str)> {
        let is_name = |part: &str| {
            !matches!(part, "" | "." | "..")
                && part.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
        };
        let parts =
            full_name.split_once('/').filter(|(owner, name)| is_name(owner) && is_name(name));
        parts.ok_or_else(|| self.0.fail(Problem::Unsent("a repository is named OWNER/NAME".into())))
    }
}
