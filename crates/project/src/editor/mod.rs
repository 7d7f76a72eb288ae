//! A turn's side of the user's editor.

mod buffers;
mod edits;
mod writer;

pub(crate) use self::buffers::buffers;
pub use self::buffers::{consult_editor, rename_with_buffer};
pub use self::edits::{SHOWN_BYTES, StagedBefore, before_command, edits_since, file_edit};
pub(crate) use self::writer::{EditorWriter, Stopped};
