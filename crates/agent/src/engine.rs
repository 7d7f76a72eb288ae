//! What every project shares: the configuration, the store, keys and models.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use escrow_model::{Catalog, KeyName, LocalServer};
use escrow_sandbox::{Backend, HostEnv};
use escrow_store::{KeyPlace, Store};

use crate::config::Config;
use crate::error::{Error, Result};
use crate::extension::Extension;
use crate::mcp::McpServer;
use crate::project::OpenProject;

/// Where Escrow keeps its own files.
#[derive(Clone, Debug)]
pub struct Home {
    /// Holds `config.toml`, and the user's own rules, skills and commands.
    pub config: PathBuf,
    /// Holds the store, stages and undo history.
    pub data: PathBuf,
    /// Where a new master key goes.
    pub key: KeyPlace,
}

impl Home {
    /// `ESCROW_HOME`, or else the platform's usual folders and key store.
    pub fn find(env: &HostEnv) -> Result<Self> {
        let folder =
            |name: &str| env.get(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        if let Some(home) = folder("ESCROW_HOME").and_then(|home| std::path::absolute(home).ok()) {
            return Ok(Self { data: home.join("data"), config: home, key: KeyPlace::File });
        }
        let usual = |variable: &str, under_home: &str| {
            let base = folder(variable)
                .filter(|path| path.is_absolute())
                .or_else(|| Some(std::env::home_dir()?.join(under_home)));
            base.map(|base| base.join("escrow")).ok_or_else(|| {
                Error::Usage("there is no home folder; set HOME or ESCROW_HOME".into())
            })
        };
        Ok(Self {
            config: usual("XDG_CONFIG_HOME", ".config")?,
            data: usual("XDG_DATA_HOME", ".local/share")?,
            key: KeyPlace::System,
        })
    }

    /// The user's `config.toml`.
    pub fn config_file(&self) -> PathBuf {
        self.config.join("config.toml")
    }

    /// Where `escrow models --refresh` keeps a newer catalog.
    pub fn catalog_file(&self) -> PathBuf {
        self.data.join("catalog")
    }
}

/// The entry point for every front end. Clones share everything.
#[derive(Clone)]
pub struct Engine(Arc<Inner>);

struct Inner {
    home: Home,
    config: Config,
    env: HostEnv,
    store: Store,
    catalog: OnceLock<Catalog>,
    mcp: Mutex<BTreeMap<String, McpServer>>,
    extensions: Mutex<Vec<Arc<dyn Extension>>>,
}

impl Engine {
    /// Reads the configuration and opens the store. `env` is the only view of the environment that it takes.
    pub fn open(home: Home, env: HostEnv) -> Result<Self> {
        let config = Config::load(&home.config_file())?;
        Backend::requested(&env).map_err(|error| Error::Usage(error.to_string()))?;
        let store = Store::open(&home.data, home.key)?;
        Ok(Self(Arc::new(Inner {
            mcp: Mutex::new(config.mcp.clone()),
            home,
            config,
            env,
            store,
            catalog: OnceLock::new(),
            extensions: Mutex::default(),
        })))
    }

    /// Opens the project in `folder`, first finishing whatever a crash left undone there.
    pub fn open_project(&self, folder: &Path) -> Result<OpenProject> {
        OpenProject::open(self.clone(), folder)
    }

    /// Adds an extension to every later turn, in place of any other of its name.
    pub fn extend(&self, extension: Arc<dyn Extension>) {
        let mut extensions = crate::locked(&self.0.extensions);
        extensions.retain(|other| other.name() != extension.name());
        extensions.push(extension);
    }

    pub(crate) fn extensions(&self) -> Vec<Arc<dyn Extension>> {
        crate::locked(&self.0.extensions).clone()
    }

    /// The extension that runs SQL.
    pub(crate) fn database(&self) -> Option<Arc<dyn Extension>> {
        self.extensions().into_iter().find(|extension| extension.database().is_some())
    }

    /// Escrow's own folders.
    pub fn home(&self) -> &Home {
        &self.0.home
    }

    /// The user's configuration.
    pub fn config(&self) -> &Config {
        &self.0.config
    }

    /// The store, for reading conversations and the audit record.
    pub fn store(&self) -> &Store {
        &self.0.store
    }

    /// What is known of models.
    pub fn catalog(&self) -> &Catalog {
        self.0.catalog.get_or_init(|| crate::models::load_catalog(self))
    }

    /// The private folder of the project with this [`KnownProject::id`](escrow_store::KnownProject::id).
    pub(crate) fn project_data(&self, id: &str) -> PathBuf {
        self.store().data_dir().join("projects").join(id)
    }

    /// The user's MCP servers, with those added and removed since the configuration was read.
    pub(crate) fn configured_mcp(&self) -> MutexGuard<'_, BTreeMap<String, McpServer>> {
        crate::locked(&self.0.mcp)
    }

    pub(crate) fn env(&self) -> &HostEnv {
        &self.0.env
    }

    /// The local servers that a first run tries, at the addresses that the configuration gives them.
    pub fn local_servers(&self) -> Vec<LocalServer> {
        let placed = |server: LocalServer| {
            let configured = self
                .config()
                .providers
                .get(&server.provider)
                .and_then(|provider| provider.base_url.clone());
            LocalServer {
                base_url: configured.unwrap_or(server.base_url),
                provider: server.provider,
            }
        };
        LocalServer::usual().into_iter().map(placed).collect()
    }

    /// A provider's key: from its variable, else as stored.
    pub(crate) fn key(&self, name: KeyName<'_>) -> Option<String> {
        let from_env = name
            .env
            .and_then(|variable| self.env().get(variable))
            .filter(|key| !key.trim().is_empty());
        from_env
            .map(str::to_owned)
            .or_else(|| self.store().secret(&crate::keys::secret_name(name.provider)).ok()?)
    }
}
