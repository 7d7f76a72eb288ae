//! Changing the user's `config.toml` without harming what is there.

use std::io::ErrorKind;

use toml_edit::{DocumentMut, Item, Table, TableLike};

use super::Profile;
use crate::config::{Config, provider_of};
use crate::error::{Error, Result};

impl Profile {
    /// Makes `model` the default of later runs, at `base_url` if its provider needs one.
    pub fn save_model(&self, model: &str, base_url: Option<&str>) -> Result<()> {
        self.edit_config(|document| {
            let text_of = |key| document.get(key).and_then(Item::as_str);
            let before = text_of("model").map_or("compatible", provider_of).to_owned();
            // The address stays with its provider, so that the new one's key does not go there.
            if let Some(url) = text_of("base_url").filter(|_| before != provider_of(model)) {
                let url = url.to_owned();
                let own = table(document.as_table_mut(), "providers")
                    .and_then(|providers| table(providers, &before));
                set(
                    own.ok_or_else(|| self.left_alone(&"providers is not a table"))?,
                    "base_url",
                    &url,
                );
                document.remove("base_url");
            }
            set(document.as_table_mut(), "model", model);
            base_url.into_iter().for_each(|url| set(document.as_table_mut(), "base_url", url));
            Ok(())
        })
    }

    /// Comments, layout, line endings and encoding stay as they are.
    pub fn edit_config(&self, edit: impl FnOnce(&mut DocumentMut) -> Result<()>) -> Result<()> {
        let path = self.home().config_file();
        // Its errors never quote a line, which may hold a key.
        Config::load(&path, self.tool_names())?;
        let bytes = match std::fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            read => read.map_err(|error| self.left_alone(&error))?,
        };
        let text = escrow_text::decode(&bytes).ok_or_else(|| self.left_alone(&"it is not text"))?;
        let mut document: DocumentMut =
            text.lf_text().parse().map_err(|_| self.left_alone(&"it is not TOML"))?;
        edit(&mut document)?;
        let edited = match bytes.is_empty() {
            true => document.to_string().into_bytes(),
            false => escrow_text::rewrite(&bytes, &document.to_string())
                .map_err(|error| self.left_alone(&error))?,
        };
        crate::files::replace_file(&path, &edited).map_err(|error| self.left_alone(&error))
    }

    pub fn left_alone(&self, why: &dyn std::fmt::Display) -> Error {
        Error::Refused(format!("{} was left as it is: {why}", self.home().config_file().display()))
    }
}

/// The table under `key`, made if there is none.
pub fn table<'a>(parent: &'a mut dyn TableLike, key: &str) -> Option<&'a mut dyn TableLike> {
    if !parent.contains_key(key) {
        let mut table = Table::new();
        table.set_implicit(true);
        parent.insert(key, Item::Table(table));
    }
    parent.get_mut(key)?.as_table_like_mut()
}

/// A comment beside the old value stays.
fn set(table: &mut dyn TableLike, key: &str, text: &str) {
    match table.get_mut(key).and_then(Item::as_value_mut) {
        Some(value) => {
            let decor = value.decor().clone();
            *value = text.into();
            *value.decor_mut() = decor;
        }
        None => drop(table.insert(key, toml_edit::value(text))),
    }
}
