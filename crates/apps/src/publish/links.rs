//! What a project is linked to, as `links.json` in its private folder.

use std::collections::BTreeMap;
use std::fs::{self, File};

use escrow_agent::OpenProject;
use escrow_services::Address;
use serde::{Deserialize, Serialize};

use super::types::{Live, PublishStatus, ServiceProject};
use crate::error::{At, Result};
use crate::versioned;

const FILE: &str = "links.json";
const REMEDY: &str = "The project is unharmed; delete that file and link again";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Links {
    pub(super) remote: Option<Remote>,
    pub(super) neon: Option<Hosted>,
    pub(super) supabase: Option<Hosted>,
    pub(super) vercel: Option<Hosted>,
    pub(super) live: Option<Live>,
    /// The variables that Escrow has set on the Vercel project from a file for development, each with its value's hash.
    #[serde(default)]
    pub(super) variables: BTreeMap<String, String>,
    /// The name of each migration that a publish has run, and the hash of its text.
    #[serde(default)]
    pub(super) migrations: BTreeMap<String, String>,
}

/// A git repository elsewhere.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Remote {
    pub(super) url: String,
    /// Without it, git signs in as it does for the user.
    pub(super) github: Option<Hosted>,
}

/// A repository or project on a service. The token of `address` is used for it, and for no other of the account.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Hosted {
    pub(super) address: Address,
    pub(super) id: String,
    pub(super) name: String,
    /// The Vercel team that owns it.
    pub(super) team: Option<String>,
}

impl Hosted {
    pub(super) fn new(address: &Address, id: &str, name: &str) -> Self {
        Self { address: address.clone(), id: id.into(), name: name.into(), team: None }
    }
}

/// Drops every link of a project.
pub(crate) fn forget(project: &OpenProject) -> Result<()> {
    let file = project.data().join(FILE);
    if file.exists() { fs::remove_file(&file).at(&file) } else { Ok(()) }
}

impl Links {
    pub(super) fn load(project: &OpenProject) -> Result<Self> {
        Ok(versioned::read(&project.data().join(FILE), REMEDY)?.unwrap_or_default())
    }

    pub(super) fn update(project: &OpenProject, change: impl FnOnce(&mut Self)) -> Result<()> {
        // The folder is the stage's too, which has its own ways of locking it.
        let lock = project.data().join("links.lock");
        fs::create_dir_all(project.data()).at(project.data())?;
        let _held = File::create(&lock).and_then(|file| file.lock().map(|()| file)).at(&lock)?;
        let mut links = Self::load(project)?;
        change(&mut links);
        versioned::write(&project.data().join(FILE), &links)
    }

    pub(super) fn status(self) -> PublishStatus {
        let named = |hosted: Hosted| ServiceProject { id: hosted.id, name: hosted.name };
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
