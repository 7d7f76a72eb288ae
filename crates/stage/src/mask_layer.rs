//! The overlay layer that lies between the project and the upper layer, and covers its secrets.

use std::path::PathBuf;

use crate::dir::{Dir, Stat, Type, make_private, remove_layer};
use crate::error::{At, Result};
use crate::layers::{Found, Layers};
use crate::path::RelPath;
use crate::stage::Stage;
use crate::stage_state::{Covered, State};

impl Stage {
    /// Brings the layer up to date, and gives its folder unless there is nothing to cover.
    pub(crate) fn mask_layer(
        &self,
        state: &mut State,
        secrets: Vec<RelPath>,
    ) -> Result<Option<PathBuf>> {
        let project = Layers { upper: None, ..self.view()? };
        let mut cursor = project.cursor();
        let mut covered = Covered::new();
        for path in secrets {
            if let Ok(Found::Project(folder, stat)) = cursor.at(&path)
                && stat.kind == Type::File
                && (self.project().is_masked(&path) || self.project().is_hidden(&folder, &path))
            {
                covered.push((path, stat));
            }
        }
        let layer = self.turn().stage().join("mask");
        if covered.is_empty() {
            return Ok(None);
        } else if covered != state.covered || !layer.exists() {
            state.covered.clear();
            remove_layer(&layer).and_then(|()| make_private(&layer)).at(&layer)?;
            let top = Dir::open_layer(&layer).at(&layer)?;
            covered.iter().try_for_each(|(path, stat)| self.cover(&project, &top, path, stat))?;
            // A merged folder takes its mode from the topmost layer, and its time too, by which a
            // move of it is recognised.
            for folder in covered.iter().flat_map(|(path, _)| path.ancestors()) {
                if let (Some((_, real)), Some((parent, _))) =
                    (project.at(&folder)?.entry(), top.find(&folder).at(&folder)?)
                {
                    let name = folder.file_name();
                    parent.enter(name).and_then(|it| it.set_mode(real.mode | 0o500)).at(&folder)?;
                    parent.set_modified(name, real.modified).at(&folder)?;
                }
            }
            state.covered = covered.into_iter().filter(|(_, stat)| stat.is_settled()).collect();
        }
        Ok(Some(layer))
    }

    /// A masked file gets a twin with placeholders. A key, or a file that cannot be read, is hidden.
    fn cover(&self, project: &Layers, top: &Dir, path: &RelPath, stat: &Stat) -> Result<()> {
        let folder = top.make_all(&path.parent()).at(path)?;
        let name = path.file_name();
        let found = project.at(path)?;
        let is_hidden = found.entry().is_some_and(|(real, _)| self.project().is_hidden(real, path));
        match self.project().masked_file(&found, path) {
            Ok(Some(masked)) if !is_hidden => folder
                .write(name, &masked, Some(stat.mode))
                .and_then(|()| folder.set_modified(name, stat.modified)),
            _ => folder.whiteout(name),
        }
        .at(path)
    }
}
