//! Connects the installer to a turn's stage and to private folders, and decides about what screening finds.

mod client;
mod folder;
mod rebuild;
mod screening;
mod staged;

pub use self::folder::FolderInstall;
pub(crate) use self::rebuild::rebuild_dependencies;
pub use self::screening::Decider;
pub(crate) use self::screening::screen_before_landing;
pub use self::staged::add_packages;
pub(crate) use self::staged::{has_queued_installs, prepare_packages};
