//! The database's side of going back to an earlier version of an app.

use escrow_agent::Git;

use super::local::{Local, Restoring, Snapshot};
use super::migrations::{FOLDER, landed_names, name_at};
use super::target::Target;
use crate::app::App;
use crate::error::Result;
use crate::versions::resolve;

/// What restoring a version means for the data.
pub(crate) enum Rewind {
    /// Escrow has not changed the database since.
    Nothing,
    /// The database cannot follow, for this reason.
    Stays(String),
    To(Local, Box<Snapshot>),
}

impl Rewind {
    pub(crate) async fn warning(&self) -> Result<Option<String>> {
        Ok(match self {
            Self::Nothing => None,
            Self::Stays(why) => Some(why.clone()),
            Self::To(local, snapshot) => {
                local.lease().await?.contents().await?.newer_than(Some(&snapshot.contents))
            }
        })
    }

    pub(crate) async fn prepare(&self) -> Result<Option<Restoring>> {
        let Self::To(local, snapshot) = self else { return Ok(None) };
        local.lease().await?.prepare_restore(snapshot).await.map(Some)
    }
}

impl App {
    /// The warning that is due before `id` is restored: about newer rows, or a database that cannot follow.
    pub async fn newer_rows(&self, id: &str) -> Result<Option<String>> {
        self.rewind(id).await?.warning().await
    }

    /// Whether the local database can go back with a restore of `id`.
    pub async fn restores_database(&self, id: &str) -> Result<bool> {
        Ok(matches!(self.rewind(id).await?, Rewind::To(..)))
    }

    pub(crate) async fn rewind(&self, id: &str) -> Result<Rewind> {
        let Ok(Some(target)) = Target::of(self.project()) else { return Ok(Rewind::Nothing) };
        let history = match &target {
            Target::Local(local) => local.history()?.snapshots,
            _ => Vec::new(),
        };
        let id = id.to_owned();
        let (found, migrations, differs) = self
            .with_git(move |git| {
                let id = resolve(git, &id)?;
                let changed =
                    git.run(&["diff", "--name-only", &id, "--", FOLDER, "supabase/migrations"])?;
                let migrations = migrations_at(git, &id)?;
                Ok((as_at(git, &id, &migrations, history), migrations, !changed.is_empty()))
            })
            .await?;
        let name = target.name();
        Ok(match (target, found) {
            (Target::Local(local), Some(snapshot)) => Rewind::To(local, Box::new(snapshot)),
            (Target::Local(_), None) if migrations != landed_names(self.project()) => Rewind::Stays(
                "No snapshot of the local database is left from that version, so it stays as it is.".into(),
            ),
            (Target::Url(_) | Target::Supabase(_), _) if differs => Rewind::Stays(format!(
                "The SQL that has run on {name} since that version is not undone, and stays."
            )),
            _ => Rewind::Nothing,
        })
    }
}

/// Each snapshot was taken just before a change. So this is the last one before the app moved on from `commit`.
fn as_at(
    git: &Git,
    commit: &str,
    migrations: &[String],
    snapshots: Vec<Snapshot>,
) -> Option<Snapshot> {
    let is_earlier = |snapshot: &Snapshot| {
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
