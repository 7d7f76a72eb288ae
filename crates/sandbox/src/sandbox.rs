//! One conversation's sandbox: its back end, and the commands that it starts.

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use tokio::sync::OnceCell;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::error::Step;
use crate::host::{Host, PNPM_STORE, real};
use crate::linux::{Broker, Launchers, OwnListeners};
use crate::plan::{Confinement, Groundwork, Layers, Mount, Plan, Source};
use crate::scratch::{Scratch, make_private, mark_in_use};
use crate::{Backend, Command, Error, Exit, HostEnv, Process, Stream, Unavailable, prepare};

/// What a [`Sandbox`] is made from.
#[derive(Clone, Debug)]
pub struct Config {
    /// The project's root.
    pub project: PathBuf,
    /// A folder for this project's private home and cache layers, made when first needed.
    pub state: PathBuf,
    /// Folders that no grant opens, such as Escrow's data and configuration.
    pub hidden: Vec<PathBuf>,
    /// The environment to take toolchains, registries and `ESCROW_SANDBOX` from.
    pub env: HostEnv,
}

/// Runs commands confined. Its commands share a private loopback and a temporary folder, and clones
/// are the same sandbox.
#[derive(Clone)]
pub struct Sandbox(Arc<Shared>);

struct Shared {
    config: Config,
    ready: OnceCell<Result<Ready, Unavailable>>,
}

/// A back end that has been seen to work, and what its commands share.
pub(crate) struct Ready {
    pub backend: Backend,
    /// The configuration, with its paths free of symbolic links.
    pub config: Config,
    pub host: std::sync::OnceLock<Host>,
    pub scratch: Scratch,
    pub launchers: Arc<Launchers>,
    pub listeners: Arc<OwnListeners>,
    pub closed: DropGuard,
    /// When the lock files had last changed, as of the last look at them.
    pub seeded_locks: Mutex<[Option<SystemTime>; 2]>,
    commands: AtomicU32,
    _in_use: File,
}

impl Sandbox {
    /// Does no work until the back end is needed.
    pub fn new(config: Config) -> Self {
        Self(Arc::new(Shared { config, ready: OnceCell::new() }))
    }

    /// The back end that `ESCROW_SANDBOX` names, or else the best one, tried for real on this project
    /// the first time that it is asked for.
    pub async fn backend(&self) -> Result<Backend, Unavailable> {
        self.ready().await.map(|ready| ready.backend)
    }

    /// Runs a command to its end. Dropping the future kills it.
    pub async fn run(
        &self,
        command: Command,
        cancel: &CancellationToken,
        on_output: impl FnMut(Stream, &[u8]) + Send,
    ) -> Result<Exit, Error> {
        let mut process = self.spawn(command).await?;
        process.expect_another();
        process.finish(cancel, on_output).await
    }

    /// Starts a command that may run for long.
    pub async fn spawn(&self, command: Command) -> Result<Process, Error> {
        let ready = self.ready().await?;
        let prepared = prepare::confined(ready, &command)?;
        Process::start(self.clone(), prepared, command.stdin, Arc::clone(&ready.launchers)).await
    }

    /// Runs a command in the real project with the user's whole environment and authority. Its
    /// workspace, grants and limits play no part. It needs no back end.
    pub async fn run_unconfined(
        &self,
        command: Command,
        cancel: &CancellationToken,
        on_output: impl FnMut(Stream, &[u8]) + Send,
    ) -> Result<Exit, Error> {
        self.spawn_unconfined(command).await?.finish(cancel, on_output).await
    }

    /// As [`Sandbox::run_unconfined`], for a command that may run for long.
    pub async fn spawn_unconfined(&self, command: Command) -> Result<Process, Error> {
        let prepared = prepare::unconfined(&self.0.config, &command)?;
        Process::start(self.clone(), prepared, command.stdin, Arc::default()).await
    }

    /// The user's pnpm store and the one that commands use, where their paths differ.
    pub async fn pnpm_stores(&self) -> Option<(PathBuf, PathBuf)> {
        let ready = self.ready().await.ok().filter(|ready| ready.backend != Backend::Overlay)?;
        Some((ready.host().pnpm_store.clone(), ready.private_home().join(PNPM_STORE)))
    }

    pub(crate) fn config(&self) -> &Config {
        &self.0.config
    }

    async fn ready(&self) -> Result<&Ready, Unavailable> {
        self.0.ready.get_or_init(|| choose(self.config())).await.as_ref().map_err(Clone::clone)
    }
}

async fn choose(config: &Config) -> Result<Ready, Unavailable> {
    let requested = Backend::requested(&config.env)?;
    let config = resolved(config).map_err(|error| Unavailable {
        reason: error.to_string(),
        fix: "Check that the project exists and that Escrow's data folder can be written.".into(),
    })?;
    let candidates =
        requested.map_or(vec![Backend::Overlay, Backend::Mirror], |backend| vec![backend]);
    let mut reasons = Vec::new();
    for &backend in &candidates {
        match Ready::probe(backend, &config).await {
            Ok(ready) => return Ok(ready),
            Err(Error::Setup(why)) => reasons.push(format!("{backend}: {why}")),
            Err(error) => reasons.push(format!("{backend}: {error}")),
        }
    }
    let fixes: Vec<_> = candidates.into_iter().map(|backend| backend.fix()).collect();
    let external = "In a container that already confines everything, set ESCROW_SANDBOX=external.";
    Err(Unavailable { reason: reasons.join("; "), fix: format!("{} {external}", fixes.join(" ")) })
}

fn resolved(config: &Config) -> io::Result<Config> {
    make_private(&config.state)?;
    Ok(Config {
        project: config
            .project
            .canonicalize()
            .step(format!("open {}", config.project.display()))?,
        state: config.state.canonicalize()?,
        hidden: config.hidden.iter().chain([&config.state]).map(|path| real(path)).collect(),
        env: config.env.clone(),
    })
}

impl Ready {
    async fn probe(backend: Backend, config: &Config) -> Result<Self, Error> {
        let in_use = mark_in_use(&config.state)?;
        // Without a mount namespace, the temporary folder's own path must be short enough for sockets.
        let scratch = match backend {
            Backend::Overlay => Scratch::new(&config.state)?,
            _ if Path::new("/tmp").starts_with(&config.project) => Scratch::new(&config.state)?,
            _ => Scratch::new("/tmp".as_ref()).or_else(|_| Scratch::new(&config.state))?,
        };
        let plan = match backend {
            Backend::Overlay => Some(overlay_probe(config, &scratch)?),
            Backend::Mirror => {
                Broker::probe().step("take a descriptor from another process")?;
                Some(Plan::probe(Confinement::Landlock { read: Vec::new(), write: Vec::new() }))
            }
            Backend::External => None,
        };
        let mut namespaces = None;
        if let Some(plan) = plan {
            let null = || File::open("/dev/null").map(OwnedFd::from);
            namespaces =
                Launchers::default().launch(&plan, [null()?, null()?, null()?]).await?.namespaces;
        }
        let (host, listeners, seeded_locks, commands) = Default::default();
        let closed = CancellationToken::new().drop_guard();
        Ok(Self {
            backend,
            config: config.clone(),
            host,
            scratch,
            launchers: Arc::new(Launchers::new(namespaces)),
            listeners,
            closed,
            seeded_locks,
            commands,
            _in_use: in_use,
        })
    }

    pub(crate) fn host(&self) -> &Host {
        self.host.get_or_init(|| Host::survey(&self.config.env, &self.config.project))
    }

    /// One for each way of placing it, since tools record their home's path in it.
    pub(crate) fn private_home(&self) -> PathBuf {
        self.config.state.join(if self.backend == Backend::Overlay { "home" } else { "bare-home" })
    }

    /// A number that no other recent command of this sandbox has.
    pub(crate) fn next_number(&self) -> u32 {
        self.commands.fetch_add(1, Ordering::Relaxed)
    }
}

fn overlay_probe(config: &Config, scratch: &Scratch) -> io::Result<Plan> {
    // Only one user and one group exist in the namespace, and others' files cannot be copied up.
    let owner = config.project.metadata()?;
    if (owner.uid(), owner.gid())
        != (rustix::process::geteuid().as_raw(), rustix::process::getegid().as_raw())
    {
        return Err(io::Error::other("the project belongs to another user or group"));
    }
    let folder = |name| scratch.path().join(name);
    make_private(&folder("root"))?;
    let layers = Layers {
        lowers: vec![config.project.clone()],
        upper: folder("probe-upper"),
        work: folder("probe-work"),
    };
    let mounts = vec![
        Mount { at: "/proc".into(), source: Source::Proc },
        Mount { at: config.project.clone(), source: Source::Stage(layers) },
    ];
    let confinement =
        Confinement::Namespaces { mounts, spent: folder("probe-spent"), listen: Vec::new() };
    let groundwork = Groundwork { staging: folder("root"), mounts: Vec::new() };
    Ok(Plan { groundwork: Some(groundwork), ..Plan::probe(confinement) })
}
