//! The env files at a project's root. In each list, a later one outranks an earlier one.

use std::collections::BTreeMap;

use escrow_agent::OpenProject;
use escrow_stage::{RelPath, Stage};

use crate::error::Result;

/// Those that a dev server reads.
pub(crate) const DEVELOPMENT: &[&str] =
    &[".env", ".env.local", ".env.development", ".env.development.local"];
/// Those that a production build reads.
pub(crate) const PRODUCTION: &[&str] =
    &[".env", ".env.local", ".env.production", ".env.production.local"];

/// A variable's real value, and where it is from.
pub(crate) struct Variable {
    pub(crate) value: String,
    pub(crate) source: String,
}

/// Visits those of `names` that the project has.
pub(crate) fn each(
    project: &OpenProject,
    names: &[&str],
    mut visit: impl FnMut(&Stage, &RelPath) -> Result<()>,
) -> Result<()> {
    // A symlink out of the project is not read, and `.env` may be a virtual environment.
    let is_file = |name: &&&str| {
        let real = project.root().join(name).canonicalize();
        real.is_ok_and(|it| it.starts_with(project.root()) && it.is_file())
    };
    let files: Vec<_> = names.iter().filter(is_file).collect();
    if files.is_empty() {
        return Ok(());
    }
    project.look(|view| files.into_iter().try_for_each(|name| visit(view, &RelPath::new(name)?)))?
}

/// The variables of those files, by name.
pub(crate) fn read(project: &OpenProject, names: &[&str]) -> Result<BTreeMap<String, Variable>> {
    let mut all = BTreeMap::new();
    each(project, names, |view, file| {
        for (name, value) in escrow_text::env::variables(&view.reveal(file)?) {
            all.insert(name, Variable { value, source: file.to_string() });
        }
        Ok(())
    })?;
    Ok(all)
}
