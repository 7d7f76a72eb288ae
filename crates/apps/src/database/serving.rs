//! Gives an app's server its local database: the real one, or a copy that is thrown away.

use escrow_agent::{OpenProject, Sql};
use escrow_sandbox::Command;

use super::local::{DatabaseListener, Local, Seed};
use super::target::{Target, has_local};
use super::versions::Rewind;
use crate::app::App;
use crate::error::{Error, Result};

/// Which data a server is to see.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum DataSource {
    /// The app's own.
    Live,
    /// A copy, after this SQL.
    Staged(Vec<Sql>),
    /// A copy as of this version.
    Version(String),
}

impl DataSource {
    /// `None` if the server is to find its database by itself. Code that has not landed never gets the real one.
    pub(crate) fn for_app(self, project: &OpenProject) -> Option<Self> {
        if !has_local(project) {
            return None;
        }
        match (self, Target::of(project)) {
            (Self::Live, Ok(Some(Target::Url(_))) | Err(_)) => None,
            // The turn's SQL is for Supabase, and the server keeps its own database beside that.
            (Self::Staged(_), Ok(Some(Target::Supabase(_)))) => Some(Self::Staged(Vec::new())),
            (source, _) => Some(source),
        }
    }
}

/// A database that a command can reach for as long as this lives. It starts at the first connection.
pub(crate) struct Serving(Option<DatabaseListener>);

impl Serving {
    /// Lets `command` reach `source`, in place of any other `DATABASE_URL`.
    pub(crate) async fn open(
        app: &App,
        source: Option<&DataSource>,
        command: &mut Command,
    ) -> Result<Self> {
        let project = app.project();
        let local = match source {
            None => return Ok(Self(None)),
            Some(DataSource::Live) => Local::live(project),
            Some(DataSource::Staged(batches)) => Local::copy(project, Seed::Live(batches.clone())),
            Some(DataSource::Version(id)) => match app.rewind(id).await? {
                Rewind::To(_, snapshot) => Local::copy(project, Seed::Snapshot(snapshot.number)),
                _ => Local::copy(project, Seed::Live(Vec::new())),
            },
        };
        let listener = DatabaseListener::open(local).await?;
        command
            .network
            .hosts
            .push(format!("127.0.0.1:{}", listener.port).parse().map_err(Error::refused)?);
        command.env.retain(|(name, _)| name != "DATABASE_URL");
        command.env.push(("DATABASE_URL".into(), listener.url()));
        Ok(Self(Some(listener)))
    }

    /// Starts it now, so that a failure is seen.
    pub(crate) async fn start(&self) -> Result<()> {
        match &self.0 {
            Some(listener) => listener.local.ready().await.map(drop),
            None => Ok(()),
        }
    }
}
