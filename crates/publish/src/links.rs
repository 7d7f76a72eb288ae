//! What a project is linked to, as `links.json` in its private folder.

use std::collections::BTreeMap;
use std::fs::{self, File};

use escrow_agent::OpenProject;
use escrow_services::Address;
use escrow_store::versioned::{self, VersionedFileError};
use serde::{Deserialize, Serialize};

use crate::error::{At, Result};
use crate::types::{Live, PublishStatus, ServiceProject};

const FILE: &str = "links.json";
const REMEDY: &str = "The project is unharmed; delete that file and link again";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Links {
    pub(crate) remote: Option<GitRemote>,
    pub(crate) neon: Option<ServiceLink>,
    pub(crate) supabase: Option<ServiceLink>,
    pub(crate) vercel: Option<ServiceLink>,
    pub(crate) live: Option<Live>,
    /// The variables that Escrow has set on the Vercel project from a file for development, each with its value's hash.
    #[serde(default)]
    pub(crate) variables: BTreeMap<String, String>,
    /// The name of each migration that a publish has run, and the hash of its text.
    #[serde(default)]
    pub(crate) migrations: BTreeMap<String, String>,
}

/// A git repository elsewhere.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct GitRemote {
    pub(crate) url: String,
    /// Without it, git signs in as it does for the user.
    pub(crate) github: Option<ServiceLink>,
}

/// A repository or project on a service. The token of `address` is used for it, and for no other of the account.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ServiceLink {
    pub(crate) address: Address,
    pub(crate) id: String,
    pub(crate) name: String,
    /// The Vercel team that owns it.
    pub(crate) team: Option<String>,
}

impl ServiceLink {
    pub(crate) fn new(address: &Address, id: &str, name: &str) -> Self {
        Self { address: address.clone(), id: id.into(), name: name.into(), team: None }
    }
}

/// Drops every link of a project.
pub fn forget(project: &OpenProject) -> Result<()> {
    let file = project.data().join(FILE);
    if file.exists() { fs::remove_file(&file).at(&file) } else { Ok(()) }
}

impl Links {
    pub(crate) fn load(project: &OpenProject) -> Result<Self, VersionedFileError> {
        Ok(versioned::read(&project.data().join(FILE), REMEDY)?.unwrap_or_default())
    }

    pub(crate) fn update(project: &OpenProject, change: impl FnOnce(&mut Self)) -> Result<()> {
        // The folder is the stage's too, which has its own ways of locking it.
        let lock = project.data().join("links.lock");
        fs::create_dir_all(project.data()).at(project.data())?;
        let _held = File::create(&lock).and_then(|file| file.lock().map(|()| file)).at(&lock)?;
        let mut links = Self::load(project)?;
        change(&mut links);
        Ok(versioned::write(&project.data().join(FILE), &links)?)
    }

    pub(crate) fn status(self) -> PublishStatus {
        let named = |hosted: ServiceLink| ServiceProject { id: hosted.id, name: hosted.name };
        PublishStatus {
            remote: self.remote.as_ref().map(|remote| remote.url.clone()),
            github: self.remote.and_then(|remote| remote.github).map(named),
            neon: self.neon.map(named),
            supabase: self.supabase.map(named),
            live: self.live.filter(|_| self.vercel.is_some()),
            vercel: self.vercel.map(named),
        }
    }
}
