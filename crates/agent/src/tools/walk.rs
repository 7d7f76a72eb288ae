//! Walks files for `list_files` and `grep`, leaving out what git ignores.

use std::path::Path;

use escrow_project::{Failure, Named, OutsideFile, Place, glob};
use escrow_stage::{Kind, WalkEntry};
use escrow_text::{appearance, visible_line};

use super::reading::source;
use crate::turn::{Output, ToolRun};

/// A file or a symlink that a walk has found.
pub(super) enum Walked {
    Inside(WalkEntry),
    Outside(OutsideFile),
}

/// Why a file has no content to search.
pub(super) enum Unread {
    TooLarge,
    Other,
}

impl Walked {
    /// Its path as the model can give it back.
    pub(super) fn name(&self) -> String {
        match self {
            Self::Inside(entry) => entry.path.to_string(),
            Self::Outside(file) => visible_line(&file.path.to_string_lossy()).into_owned(),
        }
    }

    /// The content of a regular file, with its secrets masked.
    pub(super) fn read(&self, limit: u64) -> Result<Vec<u8>, Unread> {
        match self {
            Self::Inside(entry) if entry.kind == Kind::File => {
                entry.read(limit).map_err(|error| match error {
                    escrow_stage::Error::TooLarge { .. } => Unread::TooLarge,
                    _ => Unread::Other,
                })
            }
            Self::Outside(file) if file.is_regular => file
                .read(limit)
                .map_err(|_| if file.is_over(limit) { Unread::TooLarge } else { Unread::Other }),
            _ => Err(Unread::Other),
        }
    }

    fn path(&self) -> &Path {
        match self {
            Self::Inside(entry) => entry.path.as_path(),
            Self::Outside(file) => &file.path,
        }
    }
}

/// Runs `look` over the files under `path` that `pattern` picks, on a thread where it cannot delay an interrupt.
/// It is given the folder too. The result comes with the notes that the model needs about `path`.
pub(super) async fn look_over<T: Send + 'static>(
    call: &ToolRun<'_>,
    path: Option<&str>,
    pattern: Option<&str>,
    look: impl FnOnce(&Path, &mut dyn Iterator<Item = Walked>) -> T + Send + 'static,
) -> Result<Named<T>, Failure> {
    let open_turn = &call.turn.open_turn;
    let pattern = pattern.filter(|pattern| !pattern.is_empty());
    let matcher = pattern.map(glob).transpose()?;
    let by_looks = pattern.and_then(|pattern| glob(&appearance(pattern)).ok());
    let is_ascii = pattern.is_none_or(str::is_ascii);
    let Named { found: place, mut note } = source(call, path).await?;
    if matches!(&place, Place::Outside(outside) if outside.holds_project()) {
        note.push_str("\n[The project is left out. Search it by its own path.]");
    }
    let (stage, stop) = (open_turn.stage.clone(), open_turn.channel.stop().clone());
    let search = tokio::task::spawn_blocking(move || {
        let (base, files): (&Path, Box<dyn Iterator<Item = Walked>>) = match &place {
            Place::Inside(base) => {
                let entries = stage.walk(base)?.take_while(|_| !stop.is_cancelled());
                let files = entries.filter(|entry| entry.kind != Kind::Folder);
                (base.as_path(), Box::new(files.map(Walked::Inside)))
            }
            Place::Outside(outside) => {
                let files = outside.walk().take_while(|_| !stop.is_cancelled());
                (outside.path(), Box::new(files.map(Walked::Outside)))
            }
        };
        let looks_right = |path: &Path| {
            let name = path.to_str().filter(|name| !(is_ascii && name.is_ascii()));
            name.zip(by_looks.as_ref()).is_some_and(|(name, glob)| glob.is_match(appearance(name)))
        };
        let picked = |file: &Walked| {
            let both = [file.path(), file.path().strip_prefix(base).unwrap_or(file.path())];
            matcher
                .as_ref()
                .is_none_or(|glob| both.into_iter().any(|it| glob.is_match(it) || looks_right(it)))
        };
        let found = look(base, &mut files.filter(picked));
        if stop.is_cancelled() {
            Err(Failure("Interrupted.".into()))
        } else {
            Ok(Named { found, note })
        }
    });
    search.await?
}

/// Works as [`look_over`], for a result that is the call's text.
pub(super) async fn over_files(
    call: &ToolRun<'_>,
    path: Option<&str>,
    pattern: Option<&str>,
    look: impl FnOnce(&Path, &mut dyn Iterator<Item = Walked>) -> String + Send + 'static,
) -> Result<Output, Failure> {
    let Named { found, note } = look_over(call, path, pattern, look).await?;
    Ok(Output::text(found + &note))
}
