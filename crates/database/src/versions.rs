//! The database's side of going back to an earlier version of an app.

use escrow_agent::OpenProject;
use escrow_git::Git;

use crate::blocking;
use crate::error::{Error, Result};
use crate::local::{DatabaseSnapshot, LocalDatabase, PreparedRestore};
use crate::migrations::{FOLDER, SUPABASE_FOLDER, landed_names, name_at};
use crate::remote::FindRemote;
use crate::target::LinkedDatabase;

/// What restoring an earlier version of an app would do to its data. The default leaves the data alone.
#[derive(Default)]
pub struct RestorePlan(pub(crate) DataOutcome);

#[derive(Default)]
pub(crate) enum DataOutcome {
    /// Escrow has not changed the database since that version.
    #[default]
    Nothing,
    /// The database cannot be put back, for this reason.
    Stays(String),
    /// The local database goes back to this snapshot.
    Restores(LocalDatabase, Box<DatabaseSnapshot>),
}

impl RestorePlan {
    /// Works out what going back to `commit`, which is a hash, means for the linked database.
    pub async fn to(project: &OpenProject, find_remote: FindRemote, commit: &str) -> Result<Self> {
        if !commit.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Err(Error::Invalid(format!("{commit:?} is not the hash of a commit")));
        }
        let Ok(Some(target)) = LinkedDatabase::of(project, find_remote) else {
            return Ok(Self::default());
        };
        let history = match &target {
            LinkedDatabase::Local(local) => local.history()?.snapshots,
            _ => Vec::new(),
        };
        let (id, opened) = (commit.to_owned(), project.clone());
        let (found, migrations, differs) = blocking(move || {
            let git = opened.git()?;
            let changed = git.run(&["diff", "--name-only", &id, "--", FOLDER, SUPABASE_FOLDER])?;
            let migrations = migrations_at(&git, &id)?;
            Ok((snapshot_at(&git, &id, &migrations, history), migrations, !changed.is_empty()))
        })
        .await?;
        let name = target.name();
        Ok(Self(match (target, found) {
            (LinkedDatabase::Local(local), Some(snapshot)) => DataOutcome::Restores(local, Box::new(snapshot)),
            (LinkedDatabase::Local(_), None) if migrations != landed_names(project) => DataOutcome::Stays(
                "No snapshot of the local database is left from that version, so it stays as it is.".into(),
            ),
            (LinkedDatabase::Url(_) | LinkedDatabase::Supabase(_), _) if differs => DataOutcome::Stays(format!(
                "The SQL that has run on {name} since that version is not undone, and stays."
            )),
            _ => DataOutcome::Nothing,
        }))
    }

    /// Returns whether the local database would be put back.
    pub fn restores_database(&self) -> bool {
        matches!(self.0, DataOutcome::Restores(..))
    }

    /// Returns a warning if newer rows would be replaced, or if the database cannot be put back.
    pub async fn warning(&self) -> Result<Option<String>> {
        Ok(match &self.0 {
            DataOutcome::Nothing => None,
            DataOutcome::Stays(why) => Some(why.clone()),
            DataOutcome::Restores(local, snapshot) => {
                local.lock().await?.contents().await?.newer_than(Some(&snapshot.contents))
            }
        })
    }

    /// Saves the present data and stops the database. Returns `None` if there is nothing to put back.
    pub async fn prepare(&self) -> Result<Option<PreparedRestore>> {
        let DataOutcome::Restores(local, snapshot) = &self.0 else { return Ok(None) };
        local.lock().await?.prepare_restore(snapshot).await.map(Some)
    }
}

/// Each snapshot was taken just before a change. So this is the last one before the app moved on from `commit`.
fn snapshot_at(
    git: &Git,
    commit: &str,
    migrations: &[String],
    snapshots: Vec<DatabaseSnapshot>,
) -> Option<DatabaseSnapshot> {
    let is_earlier = |snapshot: &DatabaseSnapshot| {
        let follows =
            |head: &String| git.run(&["merge-base", "--is-ancestor", commit, head]).is_ok();
        !snapshot.head.as_ref().is_some_and(follows)
    };
    let mut later = snapshots.into_iter().skip_while(is_earlier).peekable();
    let head = later.peek()?.head.clone();
    later
        .take_while(|snapshot| snapshot.head == head)
        .filter(|it| it.contents.migrations == migrations)
        .last()
}

fn migrations_at(git: &Git, commit: &str) -> Result<Vec<String>> {
    let listed = git.run(&["ls-tree", "-z", "--name-only", commit, "--", &format!("{FOLDER}/")])?;
    let mut names: Vec<String> =
        listed.split('\0').filter_map(name_at).map(str::to_owned).collect();
    names.sort();
    Ok(names)
}
