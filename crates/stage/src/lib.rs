//! A copy-on-write view of a project, with journaled landing and undo.
//!
//! A [`Project`] hands out one [`Stage`] for each turn. File tools and commands change only the
//! stage. Its [`ChangeSet`] is what a person or a policy reviews, and [`Stage::land`] moves exactly
//! that into the project, all at once. Nothing else writes to the project but undo and recovery.
//!
//! ```text
//! DATA/lock, journal                     the landing in progress, if any
//! DATA/turns/ID/stage/upper, ledger      what the turn's paths are now, and what they were
//! DATA/turns/ID/history                  what landed
//! DATA/turns/ID/blobs/, DATA/blobs/      saved contents: a staged turn's, and those that undo needs
//! DATA/set-aside/ID/                     what a turn finished and did not land
//! DATA/cache/mirrors/                    copies for commands with no overlay, and for servers
//! ```

#![warn(missing_docs)]

mod aside;
mod bases;
mod blobs;
mod cache_landing;
mod caches;
mod carry;
mod changes;
mod classify;
mod command;
mod conflicts;
mod credentials;
mod diff;
mod dir;
mod disk;
mod draft;
mod editor;
mod error;
mod files;
mod folder_index;
mod history;
mod ignores;
mod installed;
mod journal;
mod landing;
mod layers;
mod linux;
mod mask_layer;
mod merge;
mod mirror;
mod moves;
mod node;
mod normalise;
mod notice;
mod open_files;
mod patch;
mod path;
mod project;
mod read_only;
mod reconcile;
mod recorder;
mod recovery;
mod repository;
mod retention;
mod reversal;
mod saving;
mod secrets;
mod selection;
mod size;
mod stage;
mod survey;
mod swap;
mod symlinks;
mod times;
mod walk;
mod writer;

pub use aside::{AsideReason, SetAside, Trust, TurnAside};
pub use caches::Cache;
pub use changes::{Change, ChangeKind, ChangeSet};
pub use command::{CommandChanges, CommandGuard};
pub use conflicts::{Buffers, Conflicts, FileConflict, Keep, Place, Side};
pub use diff::{Diff, Hunk, Line, LineKind};
pub use editor::{Delivered, Delivery, EditorWrite};
pub use error::{Conflict, ConflictReason, Error, Result};
pub use landing::{Landed, Landing};
pub use mirror::{Follow, Follower, GitAccess, MirrorGuard};
pub use node::{Digest, InvalidDigest, Kind, Metadata};
pub use notice::Notice;
pub use path::RelPath;
pub use project::{Project, StageState, remove_data};
pub use recovery::{Action, KeptFile, Recovery};
pub use retention::DiskUsage;
pub use secrets::masked;
pub use selection::Selection;
pub use size::DEFAULT_SIZE_LIMIT;
pub use stage::Stage;
pub use walk::{Walk, WalkEntry};
