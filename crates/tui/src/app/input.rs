//! Where a key goes: to the full screen, to a dialog, to the completion list, or to the composer.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Instant;

use escrow_agent::Mode;

use super::{App, Full, TerminalTask};
use crate::pager::Pager;
use crate::terminal::{Key, MAX_PASTE_BYTES};

const LEAVE_HINT: &str = "Press ctrl+c again to leave.";
const REWIND_HINT: &str = "Press esc again to rewind.";
const ATTACHED: [&str; 6] = ["png", "jpg", "jpeg", "gif", "webp", "pdf"];

impl App {
    pub(crate) fn key(&mut self, key: Key) {
        if let Key::Focus(has_focus) = key {
            return self.has_focus = has_focus;
        }
        let flash = self.flash.take();
        match key {
            _ if self.is_leaving => {}
            Key::Ctrl('z') => self.terminal_task = Some(TerminalTask::Suspend),
            Key::OversizedPaste => self.chat.error(&format!(
                "That paste is over the limit of {} MiB, so none of it was taken. Put it in a file of the project instead.",
                MAX_PASTE_BYTES >> 20
            )),
            _ if self.full.is_some() => self.full_key(&key),
            _ if !self.dialogs.is_empty() => self.dialog_key(&key),
            Key::Ctrl('c') if flash == Some(LEAVE_HINT) => self.is_leaving = true,
            _ if self.completion_key(&key) => {}
            Key::Esc if flash == Some(REWIND_HINT) => self.rewind(),
            Key::Esc if !self.is_busy() => self.flash = Some(REWIND_HINT),
            _ => self.composer_key(&key),
        }
    }

    fn full_key(&mut self, key: &Key) {
        match (&mut self.full, key) {
            (Some(Full::Review(review)), _) => {
                let (Some(action), turn) = (review.key(key), review.record.turn.id) else {
                    return;
                };
                self.full = None;
                self.settle(turn, action);
            }
            (_, Key::Esc | Key::Char('q') | Key::Ctrl('c' | 'o')) => self.full = None,
            (Some(Full::Pager(pager)), _) => return pager.scroll.key(key),
            (None, _) => {}
        }
        self.raise_guard();
        self.go_on();
    }

    fn dialog_key(&mut self, key: &Key) {
        let Some(asking) = self.dialogs.front_mut() else { return };
        let dialog = &mut asking.dialog;
        if *key == Key::Ctrl('c') && asking.of_turn {
            self.interrupt();
        } else if *key == Key::Ctrl('c') && !self.is_set_up {
            self.is_leaving = true;
        } else if *key == Key::Ctrl('o') && !dialog.detail().is_empty() {
            self.full = Some(Full::Pager(Pager::new("In full", dialog.detail().to_vec())));
        } else if dialog.scrolls(key) {
        } else if !dialog.takes_answers() || dialog.passes_on(key) {
            // The user is still writing, so the key goes where it was meant to. Nothing is sent.
            dialog.raise_guard();
            match key {
                Key::Esc => self.interrupt(),
                Key::Up | Key::Down => {}
                _ => {
                    self.composer.editor.insert(&dialog.take_letters());
                    self.composer.key(key, self.size.width);
                }
            }
        } else if let Some(picked) = dialog.key(key)
            && let Some(asking) = self.dialogs.pop_front()
        {
            (asking.then)(self, picked);
            self.go_on();
        }
    }

    fn composer_key(&mut self, key: &Key) {
        let is_empty = self.composer.is_empty();
        match key {
            Key::Esc => self.interrupt(),
            Key::Ctrl('b')
                if self.busy.as_ref().is_some_and(|busy| busy.channel.move_to_background()) => {}
            Key::Ctrl('c') if !is_empty => drop(self.composer.take()),
            Key::Ctrl('c') => {
                let can_stop =
                    self.busy.as_ref().is_some_and(|busy| !busy.channel.is_interrupted());
                self.flash = (!can_stop).then_some(LEAVE_HINT);
                self.interrupt();
            }
            Key::Ctrl('d') if is_empty => self.is_leaving = true,
            Key::Ctrl('g') => {
                self.terminal_task = Some(TerminalTask::Edit(self.composer.expanded()))
            }
            Key::Ctrl('l') => self.terminal_task = Some(TerminalTask::Clear),
            Key::Ctrl('o') => self.unfold(),
            Key::Ctrl('r') => self.search_history(),
            Key::Ctrl('s') => self.review(),
            Key::BackTab => {
                self.options.mode = match self.options.mode {
                    Mode::Build => Mode::Plan,
                    Mode::Plan => Mode::Ask,
                    Mode::Ask => Mode::Build,
                };
            }
            Key::Enter if self.composer.editor.before_cursor().ends_with('\\') => {
                self.composer.editor.replace_back(1, "\n");
            }
            Key::Enter if is_empty && self.status.held.is_some() => self.review(),
            Key::Enter if !is_empty => self.submit(),
            Key::Tab if !is_empty && self.is_busy() => self.queue.push_back(self.composer.take()),
            Key::Up if is_empty && !self.queue.is_empty() => {
                self.queue.pop_back().into_iter().for_each(|draft| self.composer.restore(draft));
            }
            Key::Paste(text) if let Some(file) = dropped_file(text) => {
                self.composer.attachments.push(file)
            }
            _ => {
                if matches!(key, Key::Up | Key::Ctrl('p')) {
                    self.learn_history();
                }
                self.composer.key(key, self.size.width);
            }
        }
        self.completion.reset();
    }

    fn unfold(&mut self) {
        let details = self.chat.details();
        if details.is_empty() {
            return self.flash = Some("There is no reasoning or tool output yet.");
        }
        let mut pager = Pager::new("Reasoning and tool output", details);
        pager.scroll.top = usize::MAX;
        self.full = Some(Full::Pager(pager));
    }

    pub(crate) fn edited(&mut self, edited: io::Result<String>) {
        match edited {
            Ok(text) => drop(self.composer.editor.set(text)),
            Err(error) => self.chat.error(&format!(
                "The editor failed: {error}. Your draft is unchanged; check VISUAL or EDITOR."
            )),
        }
    }

    /// The question on show has been out of sight, or is about to be.
    pub(crate) fn raise_guard(&mut self) {
        self.dialogs.iter_mut().for_each(|asking| asking.dialog.raise_guard());
    }

    pub(crate) fn was_still(&mut self, time: Instant) {
        if let Some(asking) = self.dialogs.front_mut() {
            asking.dialog.was_still(time);
        }
    }
}

/// Whether the model can see such a file only as an attachment.
pub(super) fn is_media(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    ATTACHED.iter().any(|known| extension.eq_ignore_ascii_case(known)) && path.is_file()
}

/// A terminal pastes the path of a file that is dropped on it, quoted as for a shell.
fn dropped_file(pasted: &str) -> Option<PathBuf> {
    let text = Some(pasted.trim()).filter(|text| text.len() < 4096)?.trim_matches(['\'', '"']);
    let path =
        PathBuf::from(text.trim_start_matches("file://").replace("\\ ", " ").replace("%20", " "));
    (path.is_absolute() && is_media(&path)).then_some(path)
}
