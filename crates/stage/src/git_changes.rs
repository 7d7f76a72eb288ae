//! What a turn does to git, as plain data. The journal and the history hold it beside the files,
//! and a [`GitDriver`](crate::GitDriver) does the work.

use serde::{Deserialize, Serialize};

use crate::path::RelPath;

/// A part of a repository that a turn can change.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum GitItem {
    /// Its value is an object id, or `ref: ` and a branch's full name.
    Head,
    /// A reference by its full name. Its value is an object id.
    Ref(String),
    /// Its value has a line for each entry, oldest first: an object id and a message.
    Stash,
    /// The index's entries for one path from the top of the working tree.
    Index(RelPath),
    /// A key of the configuration.
    Setting(String),
    /// A file in the git folder, such as `MERGE_HEAD`.
    File(String),
}

/// One change to a repository. With `from` equal to `to`, it is only a condition of the others.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct GitEdit {
    /// The top of the working tree.
    pub repository: RelPath,
    /// What changes.
    pub item: GitItem,
    /// What it must be beforehand, if it exists.
    pub from: Option<String>,
    /// What it becomes.
    pub to: Option<String>,
}

impl GitEdit {
    /// The edits that take `edits` back.
    pub fn reverse(edits: &[Self]) -> Vec<Self> {
        let reversed =
            |edit: &Self| Self { from: edit.to.clone(), to: edit.from.clone(), ..edit.clone() };
        edits.iter().map(reversed).collect()
    }
}

/// A commit that a turn made.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NewCommit {
    /// The top of the working tree.
    pub repository: RelPath,
    /// Its object id.
    pub id: String,
    /// The first line of its message.
    pub subject: String,
    /// The files that it changes, from the top of the working tree.
    pub files: Vec<RelPath>,
}

/// A version of a file that a turn put into a commit, the stash or the index.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct NewVersion {
    /// The top of the working tree.
    pub repository: RelPath,
    /// Its path from there.
    pub path: RelPath,
    /// The object id of its content.
    pub blob: String,
}

/// All that a turn does to git.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct GitChanges {
    /// What lands.
    pub edits: Vec<GitEdit>,
    /// The new commits, oldest first.
    pub commits: Vec<NewCommit>,
    /// What a later checkout could write to the working tree.
    pub versions: Vec<NewVersion>,
    /// Why it cannot land as it is, such as a rebase that is not finished.
    pub obstacles: Vec<String>,
    /// What the turn changed in git that never lands, such as a hook.
    pub left_out: Vec<String>,
}

impl GitChanges {
    /// Whether there is nothing to land, and nothing to wait for.
    pub fn is_empty(&self) -> bool {
        self.edits.is_empty() && self.obstacles.is_empty()
    }
}
