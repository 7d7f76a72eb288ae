//! What a turn does to git, as front ends show it.

use escrow_stage::{GitChanges, GitEdit, GitItem, RelPath};
use escrow_text::visible_line;
use serde::{Deserialize, Serialize};

/// Of references and of commits, no more than this many of each get a line.
const LISTED: usize = 30;
const LISTED_FILES: usize = 5;

/// A turn's commits, and what it moves.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct GitWork {
    /// The references that move.
    pub refs: Vec<RefMove>,
    /// Each `HEAD` that moves, from and to a branch's full name or a commit.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub heads: Vec<RefMove>,
    /// The new commits, oldest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub commits: Vec<Commit>,
    /// At how many paths the index changes.
    #[serde(skip_serializing_if = "is_zero")]
    pub index_changes: usize,
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}

/// One reference, before and after.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RefMove {
    /// Its full name.
    pub name: String,
    /// None if it is new.
    pub from: Option<String>,
    /// None if it is deleted.
    pub to: Option<String>,
    /// The working tree, if it is a submodule's or another that the project is not part of.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repository: Option<String>,
}

/// A commit that a turn made.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Commit {
    /// Its object id.
    pub id: String,
    /// The first line of its message.
    pub subject: String,
    /// The files that it changes, from the top of its working tree.
    pub files: Vec<String>,
}

impl GitWork {
    /// The parts of `changes` that people follow.
    pub fn of(changes: &GitChanges) -> Self {
        let mut work = Self::default();
        for GitEdit { repository, item, from, to } in
            changes.edits.iter().filter(|it| it.from != it.to)
        {
            let moved = |name: &str, value: fn(&str) -> Option<&str>| RefMove {
                name: name.to_owned(),
                from: from.as_deref().and_then(value).map(str::to_owned),
                to: to.as_deref().and_then(value).map(str::to_owned),
                repository: other(repository),
            };
            match item {
                GitItem::Head => work.heads.push(moved("HEAD", |it| it.rsplit(' ').next())),
                GitItem::Ref(name) => work.refs.push(moved(name, |it| Some(it))),
                GitItem::Stash => {
                    work.refs.push(moved("refs/stash", |it| it.lines().last()?.split(' ').next()))
                }
                GitItem::Index(_) => work.index_changes += 1,
                GitItem::Setting(_) | GitItem::File(_) => {}
            }
        }
        let commits = changes.commits.iter().map(|it| Commit {
            id: it.id.clone(),
            subject: it.subject.clone(),
            files: it.files.iter().map(ToString::to_string).collect(),
        });
        Self { commits: commits.collect(), ..work }
    }

    /// Whether there is nothing to show.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// What the project's `HEAD` becomes, if it moves: a branch's full name, or a commit.
    pub fn new_head(&self) -> Option<&str> {
        self.heads.iter().find(|it| it.repository.is_none())?.to.as_deref()
    }

    /// The `commit` that Escrow made after the landing, if it is not one of the turn's own.
    pub fn unlisted<'a>(&self, commit: Option<&'a str>) -> Option<&'a str> {
        commit.filter(|id| self.commits.iter().all(|it| it.id != *id))
    }

    /// One harmless line for each commit and each move.
    pub fn lines(&self) -> Vec<String> {
        let more =
            |all: usize, what| (all > LISTED).then(|| format!("and {} more {what}", all - LISTED));
        let mut lines: Vec<String> = self.commits.iter().take(LISTED).map(Commit::line).collect();
        lines.extend(more(self.commits.len(), "commits"));
        lines.extend(self.refs.iter().take(LISTED).chain(&self.heads).map(RefMove::line));
        lines.extend(more(self.refs.len(), "references"));
        if lines.is_empty() && self.index_changes > 0 {
            let plural = if self.index_changes == 1 { "" } else { "s" };
            lines.push(format!("git's index changes at {} path{plural}", self.index_changes));
        }
        lines.iter().map(|line| visible_line(line).to_string()).collect()
    }
}

fn other(repository: &RelPath) -> Option<String> {
    repository.as_path().iter().any(|name| name != "..").then(|| repository.to_string())
}

fn short(value: &str) -> &str {
    value.strip_prefix("refs/heads/").unwrap_or(escrow_text::truncate(value, 12))
}

impl Commit {
    fn line(&self) -> String {
        let mut files: Vec<_> = self.files.iter().take(LISTED_FILES).cloned().collect();
        files.extend(
            (self.files.len() > LISTED_FILES)
                .then(|| format!("{} more", self.files.len() - LISTED_FILES)),
        );
        let files =
            if files.is_empty() { String::new() } else { format!(" ({})", files.join(", ")) };
        format!("commit {} {}{files}", short(&self.id), self.subject)
    }
}

impl RefMove {
    fn line(&self) -> String {
        let kinds = [
            ("refs/heads/", "branch "),
            ("refs/tags/", "tag "),
            ("refs/remotes/", "remote branch "),
            ("refs/", ""),
        ];
        let name = kinds
            .iter()
            .find_map(|(space, kind)| Some(format!("{kind}{}", self.name.strip_prefix(space)?)));
        let place = self.repository.as_ref().map_or(String::new(), |it| format!(" in {it}"));
        let change = match (self.from.as_deref().map(short), self.to.as_deref().map(short)) {
            (Some(from), Some(to)) if from == to => "an older entry changes".into(),
            (Some(from), Some(to)) => format!("{from} -> {to}"),
            (None, Some(to)) => format!("new, at {to}"),
            (from, None) => format!("deleted, was {}", from.unwrap_or_default()),
        };
        format!("{}{place}: {change}", name.as_ref().unwrap_or(&self.name))
    }
}
