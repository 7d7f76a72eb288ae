//! Keeps the redactor ahead of what is shown.

use escrow_stage::RelPath;

use super::OpenTurn;

impl OpenTurn {
    /// Before a file is shown, learns the env files of its own package, which costs no walk.
    pub(crate) fn learn_secrets_near(&self, path: &RelPath) {
        self.session.learn_secrets(self.project.files().secret_values_near(path));
    }

    /// Before many files are shown, learns the env files at any depth.
    pub(crate) fn learn_all_secrets(&self) -> escrow_stage::Result<()> {
        self.session.learn_secrets(self.project.files().all_secret_values()?);
        Ok(())
    }
}
