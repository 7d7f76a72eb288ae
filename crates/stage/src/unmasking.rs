//! Puts real values on the stage where a command needs them, and takes them off again.

use escrow_text::secrets;

use crate::dir::{Type, read_whole};
use crate::error::Result;
use crate::layers::Found;
use crate::merge::MAX_TEXT;
use crate::path::RelPath;
use crate::recorder::Recorder;
use crate::secret_names::has_placeholder;
use crate::stage::Stage;
use crate::stage_state::State;

impl Stage {
    /// Gives the staged copies of `paths` their real values, for one command that has been granted them.
    pub(crate) fn unmask_staged(&self, state: &mut State, paths: &[RelPath]) -> Result<()> {
        let view = self.view()?;
        paths.iter().try_for_each(|path| {
            self.rewrite(state, path, |state, staged| {
                Ok(self.restore(&view, &state.bases, path, staged).ok())
            })
        })
    }

    /// Masks the values that the project has in `paths` again, wherever a command left them in the staged copies.
    pub(crate) fn mask_staged(&self, state: &mut State, paths: &[RelPath]) -> Result<()> {
        let project = self.project();
        paths.iter().try_for_each(|path| {
            self.rewrite(state, path, |state, staged| {
                let (Some(file), Some(original)) =
                    (project.masked_as(path), self.original(&state.bases, path)?)
                else {
                    return Ok(None);
                };
                let own = secrets::mask(file, &original, project.salt()?).secrets;
                let is_own = |value: &str| own.iter().any(|secret| secret.value() == value);
                Ok(Some(secrets::mask_only(file, &staged, project.salt()?, is_own).bytes))
            })
        })
    }

    /// Puts back the secrets that a command has overwritten with the redactor's placeholders, as by writing out a
    /// file that the model had read. Commands can read such a file anyway, and the next one needs it whole.
    pub(crate) fn restore_redacted(&self, state: &mut State, path: &RelPath) -> Result<()> {
        let has_any = match self.view()?.at(path)? {
            Found::Staged(folder, _) => has_placeholder(&folder, path.file_name()).unwrap_or(false),
            _ => false,
        };
        if !has_any || self.project().is_masked(path) {
            return Ok(());
        }
        self.rewrite(state, path, |state, staged| {
            let seen = self
                .original(&state.bases, path)?
                .and_then(|it| self.project().redactor().mask(&it));
            Ok(seen.and_then(|seen| Some(secrets::unmask(&staged, &seen.secrets).ok()?.bytes)))
        })
    }

    /// Replaces the content of a staged file, and keeps its mode and its time.
    fn rewrite(
        &self,
        state: &mut State,
        path: &RelPath,
        change: impl FnOnce(&State, Vec<u8>) -> Result<Option<Vec<u8>>>,
    ) -> Result<()> {
        let Found::Staged(folder, stat) = self.view()?.at(path)? else { return Ok(()) };
        if stat.kind != Type::File || stat.size > MAX_TEXT {
            return Ok(());
        }
        let staged = read_whole(&folder, path, MAX_TEXT)?;
        let Some(changed) = change(state, staged.clone())?.filter(|changed| *changed != staged)
        else {
            return Ok(());
        };
        Recorder::new(self.files(), state, None)?.rewrite(path, &changed, &stat)
    }
}
