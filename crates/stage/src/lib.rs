//! A copy-on-write view of a project, with journaled landing and undo.
//!
//! A [`Project`] hands out one [`Stage`] for each turn. File tools and commands change only the
//! stage. Its [`ChangeSet`] is what a person or a policy reviews, and [`Stage::land`] moves exactly
//! that into the project, all at once. Nothing else writes to the project but undo and recovery.
//!
//! ```text
//! DATA/lock, journal                     the landing in progress, if any
//! DATA/turns/ID/stage/upper, ledger      what the turn's paths are now, and what they were
//! DATA/turns/ID/history, blobs/          what landed, and the contents that undo needs
//! DATA/cache/mirrors/                    copies for commands with no overlay, and for servers
//! ```

#![warn(missing_docs)]

mod blobs;
mod build_landing;
mod build_output;
mod changes;
mod command;
mod credentials;
mod diff;
mod dir;
mod disk;
mod editor;
mod error;
mod files;
mod history;
mod ignores;
mod journal;
mod landing;
mod layers;
mod ledger;
mod linux;
mod mask_layer;
mod merge;
mod mirror;
mod node;
mod normalise;
mod patch;
mod path;
mod project;
mod reconcile;
mod recorder;
mod recovery;
mod secret_index;
mod secrets;
mod selection;
mod size;
mod stage;
mod swap;
mod walk;
mod writer;

pub use build_landing::DropReason;
pub use build_output::BuildOutput;
pub use changes::{Change, ChangeKind, ChangeSet};
pub use command::{CommandChanges, CommandGuard};
pub use diff::{Diff, Hunk, Line, LineKind};
pub use editor::{Delivered, Delivery, EditorWrite};
pub use error::{Conflict, ConflictReason, Error, Result};
pub use landing::{BuildPolicy, Landed, Landing};
pub use mirror::{Follow, Follower, GitAccess, MirrorGuard};
pub use node::{Digest, InvalidDigest, Kind, Metadata};
pub use path::RelPath;
pub use project::{Project, TurnState, Usage, remove_data};
pub use recovery::{Action, Kept, Recovery};
pub use secrets::masked;
pub use selection::Selection;
pub use size::DEFAULT_SIZE_LIMIT;
pub use stage::Stage;
pub use walk::{Walk, WalkEntry};
