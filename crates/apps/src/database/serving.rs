/// A database that a command can reach for as long as this lives. It starts at the first connection.
pub(crate) struct Serving(Option<Gate>);

impl Serving {
    /// Lets `command` reach `source`, in place of any other `DATABASE_URL`.
    pub(crate) async fn open(app: &App, source: Option<&Source>, command: &mut Command) -> Result<Self> {
        let workspace = app.workspace();
        let local = match source {
            None => return Ok(Self(None)),
            Some(Source::Live) => Local::live(workspace),
            Some(Source::Staged(batches)) => Local::copy(workspace, Seed::Live(batches.clone())),
            Some(Source::Version(id)) => match app.rewind(id).await? {
                Rewind::To(_, snapshot) => Local::copy(workspace, Seed::Snapshot(snapshot.number)),
                _ => Local::copy(workspace, Seed::Live(Vec::new())),
            },
        };
        let gate = Gate::open(local).await?;
        command.network.hosts.push(format!("127.0.0.1:{}", gate.port).parse().map_err(Error::refused)?);
        command.env.retain(|(name, _)| name != "DATABASE_URL");
        command.env.push(("DATABASE_URL".into(), gate.url()));
        Ok(Self(Some(gate)))
    }

    /// Starts it now, so that a failure is seen.
    pub(crate) async fn start(&self) -> Result<()> {
        match &self.0 {
            Some(gate) => gate.local.ready().await.map(drop),
            None => Ok(()),
        }
    }
}
