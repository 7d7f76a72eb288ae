//! The draft of the next prompt: its text, long pastes, attachments and the prompts before it.

use std::path::PathBuf;

use escrow_text::count;

use crate::editor::Editor;
use crate::terminal::Key;

/// A longer paste stands in the draft as one label.
const INLINE_BYTES: usize = 2000;
const INLINE_LINES: usize = 12;

/// A prompt that has not been sent.
#[derive(Clone, Default)]
pub(crate) struct Draft {
    pub(crate) text: String,
    pub(crate) attachments: Vec<PathBuf>,
}

#[derive(Default)]
pub(crate) struct Composer {
    pub(crate) editor: Editor,
    pub(crate) attachments: Vec<PathBuf>,
    /// Earlier prompts, oldest first.
    history: Vec<String>,
    /// How far back the user has gone, and the draft that was left.
    recalled: Option<(usize, String)>,
    /// Each label, and the text that it stands for.
    pastes: Vec<(String, String)>,
}

impl Composer {
    pub(crate) fn is_empty(&self) -> bool {
        self.editor.text().is_empty() && self.attachments.is_empty()
    }

    pub(crate) fn key(&mut self, key: &Key, columns: usize) {
        match key {
            Key::Newline => self.editor.insert("\n"),
            Key::Paste(text) => self.paste(text),
            Key::Up | Key::Ctrl('p') if !self.editor.move_by_row(-1, columns) => self.recall(1),
            Key::Down | Key::Ctrl('n') if !self.editor.move_by_row(1, columns) => self.recall(-1),
            Key::Backspace if self.editor.text().is_empty() => drop(self.attachments.pop()),
            Key::Backspace => {
                let before = self.editor.before_cursor();
                match self.pastes.iter().find(|(label, _)| before.ends_with(label)) {
                    Some((label, _)) => self.editor.replace_back(label.len(), ""),
                    None => self.editor.key(key),
                }
            }
            _ => self.editor.key(key),
        }
    }

    pub(crate) fn paste(&mut self, text: &str) {
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        let lines = text.lines().count();
        if text.len() <= INLINE_BYTES && lines <= INLINE_LINES {
            return self.editor.insert(&text);
        }
        let (number, size) = (self.pastes.len() + 1, text.len().div_ceil(1000));
        let label = format!("[paste {number}: {}, {size} kB]", count(lines, "line"));
        self.editor.insert(&label);
        self.pastes.push((label, text));
    }

    /// The text with each paste in its label's place. What a paste holds is never taken for a label.
    pub(crate) fn expanded(&self) -> String {
        let (mut text, mut rest) = (String::new(), self.editor.text());
        while let Some(at) = rest.find("[paste ") {
            let paste = self.pastes.iter().find(|(label, _)| rest[at..].starts_with(label));
            let (length, content) = paste.map_or((1, "["), |(label, text)| (label.len(), text));
            text.extend([&rest[..at], content]);
            rest = &rest[at + length..];
        }
        text + rest
    }

    /// Empties the composer. The text joins the history, so even a cleared draft can be had back.
    pub(crate) fn take(&mut self) -> Draft {
        let text = self.expanded();
        let typed = self.editor.set(String::new());
        if !typed.trim().is_empty() && self.history.last() != Some(&typed) {
            self.history.push(typed);
        }
        self.recalled = None;
        Draft { text, attachments: std::mem::take(&mut self.attachments) }
    }

    /// Puts back what was not sent, ahead of whatever has been typed since.
    pub(crate) fn restore(&mut self, draft: Draft) {
        let typed = self.editor.set(String::new());
        self.paste(&draft.text);
        if !typed.is_empty() {
            self.editor.insert(&format!("\n{typed}"));
        }
        self.attachments.extend(draft.attachments);
    }

    pub(crate) fn history(&self) -> &[String] {
        &self.history
    }

    /// Adds the prompts of earlier runs, oldest first.
    pub(crate) fn add_earlier(&mut self, mut prompts: Vec<String>) {
        prompts.retain(|prompt| prompt.len() <= 4 * INLINE_BYTES && !self.history.contains(prompt));
        prompts.dedup();
        self.history.splice(..0, prompts);
    }

    /// Whether the text is an earlier prompt, just as it was.
    pub(crate) fn is_recalling(&self) -> bool {
        let at = self.recalled.as_ref().and_then(|(back, _)| self.history.len().checked_sub(*back));
        at.and_then(|at| self.history.get(at)).is_some_and(|it| it == self.editor.text())
    }

    fn recall(&mut self, step: isize) {
        let back = self.recalled.as_ref().map_or(0, |(back, _)| *back);
        let Some(back) = back.checked_add_signed(step).filter(|it| *it <= self.history.len())
        else {
            return;
        };
        let left = self.recalled.take().map_or_else(|| self.editor.text().to_owned(), |it| it.1);
        self.editor.set(self.history.get(self.history.len() - back).unwrap_or(&left).clone());
        self.recalled = (back > 0).then_some((back, left));
    }
}
