//! What the tools that change files have in common. They change only the stage.

use escrow_project::{Failure, Named, OpenTurn, file_edit, project_path};
use escrow_stage::RelPath;

use crate::turn::Output;
use escrow_project::FILE_BYTES;

/// Where a file is to be written. A shell would read `~/x` and `x/` as something else, and so did the model.
pub(super) fn destination(open_turn: &OpenTurn, path: &str) -> Result<Named<RelPath>, Failure> {
    if matches!(path.split('/').next(), Some("~" | "$TMPDIR" | "${TMPDIR}")) {
        return Err(Failure(format!(
            "{path} is outside the project; use a path inside it. Nothing was changed."
        )));
    }
    if path.ends_with('/') {
        return Err(Failure(format!(
            "{path} names a folder; give the file's whole path, and its folders are made. Nothing was changed."
        )));
    }
    project_path(open_turn, path)
}

/// A [`destination`] for all of a file. One that only looks the same is replaced only once the model knows it.
pub(super) fn overwritable(open_turn: &OpenTurn, path: &str) -> Result<Named<RelPath>, Failure> {
    let named = destination(open_turn, path)?;
    let Named { found, note } = &named;
    let is_other = !note.is_empty() && open_turn.stage.metadata(found)?.is_some();
    if is_other && !open_turn.seen.knows(found) {
        return Err(Failure(format!(
            "{found} exists already, under a name that looks the same. Nothing was changed. Read it first; the same call then replaces it.{note}"
        )));
    }
    Ok(named)
}

/// A [`destination`] for `from`. Another spelling of its own name is meant as it is given.
pub(super) fn new_name(
    open_turn: &OpenTurn,
    from: &RelPath,
    path: &str,
) -> Result<RelPath, Failure> {
    let found = destination(open_turn, path)?.found;
    if found != *from {
        return Ok(found);
    }
    let given = open_turn.project.path(path)?;
    Ok(open_turn.project.path(from.as_path().with_file_name(given.file_name()))?)
}

/// A file's staged content, or `None` if there is no such file.
pub(super) fn existing(open_turn: &OpenTurn, path: &RelPath) -> Result<Option<Vec<u8>>, Failure> {
    match open_turn.stage.read(path, FILE_BYTES) {
        Err(escrow_stage::Error::NotFound { .. }) => Ok(None),
        read => Ok(Some(read?)),
    }
}

/// Only peeks: a refusal must not move the base, or the user's change would pass for one that the model has seen.
pub(super) fn refuse_if_stale(open_turn: &OpenTurn, path: &RelPath) -> Result<(), Failure> {
    if open_turn.stage.peek(path, FILE_BYTES).is_ok_and(|now| open_turn.seen.is_stale(path, &now)) {
        let remedy = "Nothing was changed. Read it again first, to its end, or edit only a part.";
        return Err(Failure(format!(
            "{path} has changed since you last saw it, and writing all of it would undo that. {remedy}"
        )));
    }
    Ok(())
}

/// Every tool that writes over a file asks this first.
pub(super) fn refuse_elision(path: &RelPath, before: &[u8], after: &[u8]) -> Result<(), Failure> {
    escrow_text::refuse_elision(&path.to_string(), before, after)
        .map_err(|error| Failure(format!("{path}: {error}")))
}

/// Runs `edit` on a file as the model sees it, and then puts the secrets that it did not see back.
pub(super) fn edit_as_shown(
    open_turn: &OpenTurn,
    path: &RelPath,
    before: &[u8],
    edit: impl FnOnce(&[u8]) -> Result<Vec<u8>, String>,
) -> Result<Vec<u8>, Failure> {
    open_turn.learn_secrets_near(path);
    let edited = match open_turn.session.redactor().mask(before) {
        None => edit(before),
        Some(shown) => edit(&shown.bytes).and_then(|edited| {
            escrow_text::secrets::unmask(&edited, &shown.secrets)
                .map(|it| it.bytes)
                .map_err(|it| it.to_string())
        }),
    };
    edited.map_err(|why| Failure(format!("{path}: {why}")))
}

/// Returns a warning for the model if it has written a placeholder that will keep the turn from landing.
pub(super) fn placeholder_warning(open_turn: &OpenTurn, path: &RelPath, written: &[u8]) -> String {
    let has_any = escrow_text::secrets::contains_placeholder(written);
    let problem = has_any.then(|| open_turn.stage.check_placeholders(path).err()).flatten();
    problem.map(|why| format!("\n{why}.")).unwrap_or_default()
}

/// Stages `after` in place of `before`.
pub(super) fn replace(
    open_turn: &OpenTurn,
    path: RelPath,
    before: Option<&[u8]>,
    after: &[u8],
    text: String,
) -> Result<Output, Failure> {
    refuse_elision(&path, before.unwrap_or_default(), after)?;
    open_turn.stage.write(&path, after)?;
    open_turn.seen.wrote(&path, before, after);
    Ok(Output {
        text: text
            + &placeholder_warning(open_turn, &path, after)
            + &super::syntax::warning(path.as_path(), before, after),
        edits: file_edit(open_turn, &path, before, Some(after)).into_iter().collect(),
        touched: vec![path],
        ..Output::default()
    })
}
