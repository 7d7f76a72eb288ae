//! The list under the composer: commands after `/`, and the project's files after `@`.

use std::path::Path;

use escrow_agent::SlashCommand;

use super::App;
use crate::dialog::{self, Item};
use crate::fuzzy;
use crate::terminal::{Key, Size};
use crate::text::Row;

const MAX_FILES: usize = 200_000;
const MAX_MATCHES: usize = 50;
const MAX_WORD_BYTES: usize = 256;
const ROWS: usize = 8;

#[derive(Default)]
pub(super) struct Completion {
    /// Read when first needed, and again after each turn.
    files: Option<Vec<String>>,
    commands: Option<Vec<SlashCommand>>,
    /// The word that `items` complete.
    word: String,
    items: Vec<Item>,
    selected: usize,
    dismissed: bool,
}

impl Completion {
    pub(super) fn dismiss(&mut self) {
        self.dismissed = true;
    }

    /// The draft has changed.
    pub(super) fn reset(&mut self) {
        self.dismissed = false;
    }

    /// The project may have changed.
    pub(super) fn forget(&mut self) {
        (self.files, self.commands) = (None, None);
    }
}

impl App {
    pub(super) fn own_commands(&mut self) -> &[SlashCommand] {
        let read =
            || escrow_agent::slash_commands(&self.project, self.options.trust).unwrap_or_default();
        self.completion.commands.get_or_insert_with(read)
    }

    /// Says whether the list took the key.
    pub(super) fn completion_key(&mut self, key: &Key) -> bool {
        if !matches!(key, Key::Up | Key::Down | Key::Tab | Key::Enter | Key::Esc) {
            return false;
        }
        self.complete();
        let Completion { word, items, selected, dismissed, .. } = &mut self.completion;
        let Some(item) = items.get(*selected) else { return false };
        match key {
            Key::Up => *selected = (*selected + items.len() - 1) % items.len(),
            Key::Down => *selected = (*selected + 1) % items.len(),
            Key::Esc => *dismissed = true,
            // Enter runs a command that was begun or moved to, never one that a typo resembles.
            Key::Enter if word.starts_with('/') => {
                if *selected > 0 || item.label.starts_with(&*word) {
                    self.composer.editor.replace_back(word.len(), &item.label);
                }
                return false;
            }
            _ => {
                let text = match &item.label {
                    command if word.starts_with('/') => format!("{command} "),
                    path if path.contains(' ') => format!("@\"{path}\" "),
                    path => format!("@{path} "),
                };
                self.composer.editor.replace_back(word.len(), &text);
            }
        }
        true
    }

    pub(super) fn completion_rows(&mut self, height: usize) -> Vec<Row> {
        self.complete();
        let items: Vec<&Item> = self.completion.items.iter().collect();
        let size = Size { width: self.size.width.saturating_sub(2), height: ROWS.min(height) };
        let mut rows = dialog::list(&items, Some(self.completion.selected), size, false);
        rows.iter_mut().for_each(|row| row.spans.insert(0, "  ".into()));
        rows
    }

    fn complete(&mut self) {
        let before = self.composer.editor.before_cursor();
        let near =
            &before[before.ceil_char_boundary(before.len().saturating_sub(MAX_WORD_BYTES))..];
        let word = near.rsplit(char::is_whitespace).next().unwrap_or_default();
        let is_wanted = !self.completion.dismissed && !self.composer.is_recalling();
        let completes = word.starts_with('@') || (word.starts_with('/') && word == before);
        let word = if is_wanted && completes { word.to_owned() } else { String::new() };
        if word == self.completion.word {
            return;
        }
        self.completion.items = match word.split_at_checked(1) {
            Some(("/", query)) => self.matching_commands(query),
            Some((_, query)) => self.matching_files(query),
            None => Vec::new(),
        };
        (self.completion.word, self.completion.selected) = (word, 0);
    }

    fn matching_commands(&mut self, query: &str) -> Vec<Item> {
        let all = self.listed_commands();
        let mut ranked = fuzzy::rank(query, all.iter().map(|(name, _)| name.as_str()));
        // Among those that start alike, the list's own order puts looking before changing.
        ranked.sort_by_key(|at| (all[*at].0 != query, !all[*at].0.starts_with(query), *at));
        ranked.into_iter().map(|at| Item::new(format!("/{}", all[at].0), &all[at].1)).collect()
    }

    fn matching_files(&mut self, query: &str) -> Vec<Item> {
        let Some(files) = &self.completion.files else {
            self.completion.files = Some(Vec::new());
            let root = self.project.root().to_owned();
            self.spawn(
                async move || files_in(&root),
                |app, files| {
                    app.completion.files = Some(files);
                    (app.completion.word, app.completion.items) = (String::new(), Vec::new());
                },
            );
            return Vec::new();
        };
        let ranked = fuzzy::rank(query, files.iter().map(String::as_str));
        ranked.into_iter().take(MAX_MATCHES).map(|at| Item::new(&files[at], "")).collect()
    }
}

/// What git does not ignore, the shallowest first.
fn files_in(root: &Path) -> Vec<String> {
    let walk = ignore::WalkBuilder::new(root)
        .hidden(false)
        .require_git(false)
        .filter_entry(|entry| entry.file_name() != ".git" && entry.file_name() != "node_modules")
        .build();
    let files = walk.flatten().filter(|entry| entry.file_type().is_some_and(|kind| !kind.is_dir()));
    let relative =
        |entry: ignore::DirEntry| Some(entry.path().strip_prefix(root).ok()?.to_str()?.to_owned());
    let mut files: Vec<String> = files.filter_map(relative).take(MAX_FILES).collect();
    files.sort_by_cached_key(|path| (path.matches('/').count(), path.clone()));
    files
}
