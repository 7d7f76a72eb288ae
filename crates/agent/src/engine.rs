//! The entry point for every front end.

use std::path::Path;
use std::sync::Arc;

use escrow_events::ToolKind;
use escrow_model::{Catalog, LocalServer};
use escrow_policy::{Confirmation, Effect};
use escrow_project::{Error, Home, OpenProject, Profile, Result, ToolNames, TrustCheck, host_of};
use escrow_sandbox::HostEnv;
use parking_lot::Mutex;
use reqwest::Url;

use crate::clock::{Clock, SystemClock};
use crate::models::Models;
use crate::options::Options;
use crate::tools::BUILT_IN;
use crate::turn::{Extension, plain_label, tool_named};

/// The user's profile, models and extensions. Clones share everything.
#[derive(Clone)]
pub struct Engine {
    profile: Profile,
    pub(crate) models: Arc<Models>,
    pub(crate) clock: Arc<dyn Clock>,
    extensions: Arc<Mutex<Vec<Arc<dyn Extension>>>>,
}

impl Engine {
    /// Reads the configuration and opens the store. The configuration may have rules for the tools of `extensions`.
    pub fn open(home: Home, env: HostEnv, extensions: Vec<Arc<dyn Extension>>) -> Result<Self> {
        let tools = BUILT_IN.iter().chain(extensions.iter().flat_map(|it| it.tools()));
        let names = ToolNames(tools.map(|tool| (tool.name, tool.stands_for)).collect());
        let profile = Profile::open(home, env, names)?;
        let models = Arc::new(Models::new(profile.clone()));
        Ok(Self {
            profile,
            models,
            clock: Arc::new(SystemClock),
            extensions: Arc::new(Mutex::new(extensions)),
        })
    }

    /// Has turns wait by `clock`, for a program that embeds the engine and keeps its own time.
    #[must_use]
    pub fn with_clock(self, clock: Arc<dyn Clock>) -> Self {
        Self { clock, ..self }
    }

    /// The user's configuration and data.
    pub fn profile(&self) -> &Profile {
        &self.profile
    }

    /// Opens the project in `folder`, first finishing whatever a crash left undone there.
    pub fn open_project(&self, folder: &Path) -> Result<OpenProject> {
        let extensions = Arc::clone(&self.extensions);
        let current = move || extensions.lock().iter().map(|it| Arc::clone(it) as _).collect();
        OpenProject::open(&self.profile, Arc::new(current), folder)
    }

    /// Adds an extension to every later turn, in place of any other of its name.
    pub fn extend(&self, extension: Arc<dyn Extension>) {
        let mut extensions = self.extensions.lock();
        extensions.retain(|other| other.name() != extension.name());
        extensions.push(extension);
    }

    pub(crate) fn extensions(&self) -> Vec<Arc<dyn Extension>> {
        self.extensions.lock().clone()
    }

    /// Describes a call from a transcript as its event did.
    pub fn describe_call(&self, call: escrow_model::ToolCall) -> escrow_events::ToolCall {
        let escrow_model::ToolCall { id, name, arguments } = call;
        let extensions = self.extensions();
        let tools = || BUILT_IN.iter().chain(extensions.iter().flat_map(|it| it.tools()));
        let by_tag = tools().find(|tool| tool.is_called(&name));
        let tool = by_tag.or_else(|| tool_named(tools(), &name));
        let name = tool.filter(|_| by_tag.is_none()).map_or(name, |tool| tool.name.into());
        let arguments = tool.map(|tool| tool.understand(&arguments).arguments).unwrap_or(arguments);
        escrow_events::ToolCall {
            kind: tool.map_or(ToolKind::Other, |tool| tool.kind),
            label: tool.map_or_else(|| plain_label(&name), |tool| tool.label.into()),
            subject: tool.map(|tool| tool.subject_of(&arguments)).unwrap_or_default(),
            withheld: false,
            id,
            name,
            arguments,
        }
    }

    /// What is known of models.
    pub fn catalog(&self) -> &Catalog {
        self.models.catalog()
    }

    /// The local servers that a first run tries.
    pub fn local_servers(&self) -> Vec<LocalServer> {
        self.models.local_servers()
    }

    /// The model that `options` lead to, in `project` if there is one. [`Error::NoModel(escrow_text::Remedy::SetUpModel)`] means a first run.
    pub async fn model_name(
        &self,
        project: Option<&OpenProject>,
        options: &Options,
    ) -> Result<String> {
        let config = project.map(|it| TrustCheck::new(it, options.trust)?.project_config());
        Ok(self
            .models
            .choose(options, &config.transpose()?.unwrap_or_default(), None)
            .await?
            .name())
    }

    /// Downloads models.dev's data from `url`, for later runs to use.
    pub async fn refresh_catalog(&self, url: &str) -> Result<Catalog> {
        let host = Url::parse(url).ok().as_ref().and_then(host_of);
        let host =
            host.ok_or_else(|| Error::Usage(format!("{url} is not an http or https address")))?;
        let effect =
            Effect::Request { host, purpose: format!("Download the model catalog from {url}") };
        self.profile.authority().confirm("models", vec![effect], Confirmation::Person)?;
        let catalog = Catalog::refresh(url, &self.profile.config().providers).await;
        let catalog = catalog.map_err(|error| Error::Refused(error.to_string()))?;
        let file = self.profile.home().catalog_file();
        escrow_project::replace_file(&file, catalog.text().as_bytes()).map_err(|error| {
            Error::Refused(format!(
                "the model catalog is unchanged, because {} cannot be written: {error}",
                file.display()
            ))
        })?;
        Ok(catalog)
    }
}
