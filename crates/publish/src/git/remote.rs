//! Which remote is meant, and the rules for its URL.

use escrow_text::Remedy;
use std::path::Path;

use escrow_git::Git;

use crate::error::{Error, Result};
use crate::links::GitRemote;
use crate::{PublishStatus, Publisher};

impl Publisher {
    /// Links any git remote, by its URL or its name in git. Git signs in to it as it does for the user.
    pub async fn link_remote(&self, remote: &str) -> Result<PublishStatus> {
        let named = remote.to_owned();
        let remote =
            self.with_git(move |publisher, git| publisher.remote(git, Some(&named))).await?;
        self.set_remote(remote).await?;
        self.status()
    }

    pub(crate) async fn set_remote(&self, remote: GitRemote) -> Result<()> {
        let url = remote.url.clone();
        self.update_links(&format!("git remote: {url}"), |links| links.remote = Some(remote))?;
        // Only for the user's own git commands. It fails where there is an origin, or no repository.
        let _ = self
            .with_git(move |_, git| Ok(git.run(&["remote", "add", "--", "origin", &url])))
            .await;
        Ok(())
    }

    /// The one that is `named`; else the linked one; else git's `origin`.
    pub(super) fn remote(&self, git: &Git, named: Option<&str>) -> Result<GitRemote> {
        let linked = self.links()?.remote;
        if let (None, Some(linked)) = (named, &linked) {
            return Ok(linked.clone());
        }
        let name = named.unwrap_or("origin").trim();
        let url = match configured(git).into_iter().find(|(known, _)| known == name) {
            Some((_, url)) => url,
            None if name.contains([':', '/']) => name.to_owned(),
            None => {
                return Err(
                    Error::NotFound(format!("there is no remote {name}")).with(Remedy::LinkRemote)
                );
            }
        };
        check_url(&url, self.project.root())
            .map_err(|why| Error::Invalid(format!("that remote cannot be used: {why}")))?;
        Ok(linked.filter(|linked| linked.url == url).unwrap_or(GitRemote { url, github: None }))
    }
}

/// Notes where a remote's branch stands, as git's own push and fetch do.
pub(super) fn track(git: &Git, remote: &GitRemote, branch: &str, commit: &str) {
    for (name, _) in configured(git).iter().filter(|(_, url)| *url == remote.url) {
        // Nothing of Escrow's depends on it.
        let _ = git.run(&["update-ref", &format!("refs/remotes/{name}/{branch}"), commit]);
    }
}

/// The names and URLs of git's remotes.
fn configured(git: &Git) -> Vec<(String, String)> {
    let listed =
        git.run(&["config", "-z", "--get-regexp", r"^remote\..*\.url$"]).unwrap_or_default();
    let remote = |entry: &str| {
        let (key, url) = entry.split_once('\n')?;
        Some((key.strip_prefix("remote.")?.strip_suffix(".url")?.to_owned(), url.to_owned()))
    };
    listed.split('\0').filter_map(remote).collect()
}

fn check_url(url: &str, project: &Path) -> Result<(), &'static str> {
    const KINDS: &str = "give an https or ssh URL, or a folder's full path";
    if url.starts_with('-') || url.contains(char::is_control) {
        return Err(KINDS);
    }
    if url.starts_with('/') || url.starts_with("file://") {
        // A push runs the hooks of the repository that takes it, and a turn may have written those.
        let folder = Path::new(url.trim_start_matches("file://")).canonicalize().ok();
        let is_apart =
            folder.is_some_and(|folder| !folder.starts_with(project)) && !url.contains('%');
        return if is_apart { Ok(()) } else { Err("its folder is missing, or inside the project") };
    }
    let Some((scheme, rest)) = url.split_once("://") else {
        let is_ssh = url
            .split_once(':')
            .is_some_and(|(host, path)| !host.contains('/') && !path.starts_with(':'));
        return if is_ssh { Ok(()) } else { Err(KINDS) };
    };
    let user =
        rest.split('/').next().and_then(|it| it.rsplit_once('@')).map_or("", |(user, _)| user);
    if user.contains(':') || escrow_text::Redactor::default().redact(url) != url {
        return Err(
            "its URL holds a password or a token; keep that in git's credential helper instead",
        );
    }
    match scheme {
        "https" | "ssh" => Ok(()),
        "http" if crate::leaks::is_local_url(url) => Ok(()),
        _ => Err(KINDS),
    }
}
