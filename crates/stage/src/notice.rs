//! What a landing or an undo did that the list of changes does not show.

use std::fmt;

use crate::path::RelPath;

/// Something that the user should be told.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Notice {
    /// The file had other names, which still have its old content.
    Unlinked(RelPath),
    /// An undo or a redo left this local file as it is.
    Left(RelPath),
    /// It left this moved file too, because the path that it would go back to is taken.
    NotMovedBack(RelPath),
    /// A cache was moved, or something that the turn could not see moved with its folder.
    Carried {
        /// Where it was.
        from: RelPath,
        /// Where it is.
        to: RelPath,
    },
    /// The turn deleted the folder above this, which it could not see.
    Hidden(RelPath),
}

impl fmt::Display for Notice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unlinked(path) => write!(
                f,
                "{path} was a hard link. It is now a file of its own, and its other names keep the old content."
            ),
            Self::Left(path) => {
                write!(f, "{path} was left as it is, because it has changed since or is in use.")
            }
            Self::NotMovedBack(path) => {
                write!(f, "{path} was left as it is, because its old place is taken.")
            }
            Self::Carried { from, to } if from.file_name() != to.file_name() => {
                write!(f, "{from} moved to {to}.")
            }
            Self::Carried { from, to } => write!(f, "{from} moved with its folder, to {to}."),
            Self::Hidden(path) => {
                write!(f, "{path} was not deleted with its folder, because no turn can see it.")
            }
        }
    }
}
