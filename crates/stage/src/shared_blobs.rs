//! Moving a turn's saved contents to the project's shared folder, and removing unused ones.

use std::collections::HashSet;

use crate::bases::BaseIndex;
use crate::blobs;
use crate::dir::remove_tree;
use crate::error::{At, Error, Result};
use crate::history::History;
use crate::node::Node;
use crate::project::Project;
use crate::turn_dir::Turn;

impl Turn {
    /// The contents that its history and its set-aside work name.
    fn lasting_nodes(&self) -> Result<Vec<Node>> {
        let (history, parts) = (History::load(self)?.unwrap_or_default(), self.parts()?);
        Ok(history.nodes().chain(parts.iter().flat_map(|part| part.nodes())).cloned().collect())
    }

    /// Moves what outlasts the stage to the shared blobs, and drops the rest once the stage is gone.
    /// The caller holds the project's lock.
    pub(crate) fn share_blobs(&self) -> Result<()> {
        let blobs = self.blobs();
        self.lasting_nodes()?.iter().try_for_each(|node| blobs.share(node))?;
        if self.stage().exists() { Ok(()) } else { remove_tree(&blobs.own).at(&blobs.own) }
    }
}

impl Project {
    /// Removes the shared blobs that nothing names. The caller holds the project's lock.
    pub(crate) fn sweep_blobs(&self) -> Result<u64> {
        let mut turns = self.turns_with_aside()?;
        turns.extend(self.turns()?.iter().filter_map(|id| self.turn(id).ok()));
        let mut needed = HashSet::new();
        let mut note = |turn: &Turn| {
            let (bases, blobs) = (BaseIndex::load(&turn.bases())?, turn.blobs());
            let bases = bases.entries().values().map(|entry| &entry.base);
            for node in turn.lasting_nodes()?.iter().chain(bases) {
                needed.extend(blobs.names(node)?);
            }
            Ok::<_, Error>(())
        };
        // A record that cannot be read may name any of them.
        match turns.iter().try_for_each(&mut note) {
            Ok(()) => blobs::sweep(&self.shared_blobs(), &needed),
            Err(_) => Ok(0),
        }
    }
}
