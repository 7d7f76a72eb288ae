//! Starting, resuming, forking and compacting conversations, and the prompts of earlier ones.

use escrow_agent::{Conversation, Entry, Reason, StoredConversation, TurnRecord, TurnStatus};
use escrow_text::count;

use super::App;
use super::settle::ago;
use crate::dialog::{Dialog, Input, Item};

const REPLAYED_ENTRIES: usize = 100;
const LISTED: usize = 200;
/// History comes from the encrypted store, so that prompts are kept nowhere else.
const HISTORY_CONVERSATIONS: usize = 20;
const HISTORY_ENTRIES: usize = 200;

impl App {
    /// Prints the end of the conversation, and where it stands.
    pub(super) fn show_conversation(&mut self) {
        let Some(conversation) = &self.conversation else { return };
        let entries = conversation.transcript(REPLAYED_ENTRIES);
        let entries = self.or_report(entries).unwrap_or_default();
        if let Some(earlier) = entries.first().map(|first| first.seq - 1).filter(|it| *it > 0) {
            self.chat.note(&format!(
                "`escrow sessions show {}` has the {earlier} entries before these.",
                self.id
            ));
        }
        for entry in entries {
            match entry.value {
                Entry::Media { items } => items.iter().for_each(|media| self.show_media(media)),
                other => self.chat.replay(other, &self.engine),
            }
        }
        self.chat.end_turn();
        self.show_standing();
    }

    pub(super) fn show_standing(&mut self) {
        let Some(state) = self.conversation.as_ref().map(Conversation::state) else { return };
        (self.status.spent, self.status.context) = (state.usage, None);
        self.status.taint = state.taint.iter().map(ToString::to_string).collect();
        if let Some(TurnRecord { turn, details: held }) = self.look_for_held() {
            let (reason, why) = held.cause.map(|cause| (cause.reason, cause.message)).unzip();
            let why = why.unwrap_or_default();
            self.chat.held(
                reason,
                &why,
                (&held.changes, &held.git),
                &held.pending,
                &held.set_aside,
            );
            if reason == Some(Reason::Conflict) {
                self.tell_ways_out(turn.id);
            }
            return;
        }
        let elsewhere =
            self.project.turns().list(Some(TurnStatus::Held), LISTED).map_or(0, |held| held.len());
        if elsewhere > 0 {
            self.chat.warn(&format!(
                "Held from earlier: {}. /diff shows the latest.",
                count(elsewhere, "turn")
            ));
        }
    }

    /// Says whether there was one to switch to.
    fn switch(&mut self, conversation: escrow_agent::Result<Conversation>, news: &str) -> bool {
        let Some(conversation) = self.or_report(conversation) else { return false };
        (self.id, self.conversation) = (conversation.id(), Some(conversation));
        self.chat.note(news);
        true
    }

    pub(super) fn start_anew(&mut self) {
        if self.is_free()
            && self.switch(self.engine.new_conversation(&self.project), "A new conversation.")
        {
            self.show_standing();
        }
    }

    pub(super) fn fork(&mut self) {
        let engine = self.engine.clone();
        if engine.stored_conversation(self.id).is_none() {
            return self.chat.note("There is nothing to fork yet.");
        }
        if self.is_free() {
            let fork = engine.fork(self.id, None);
            let fork =
                fork.and_then(|fork| self.engine.resume(&self.project, Some(&fork.id.to_string())));
            if self.switch(fork, "Forked. You are in the copy; /resume leads back.") {
                self.show_standing();
            }
        }
    }

    pub(super) fn resume(&mut self, name: &str) {
        if !self.is_free() {
            return;
        } else if !name.is_empty() {
            if self.switch(self.engine.resume(&self.project, Some(name)), "Resumed.") {
                self.show_conversation();
            }
            return;
        }
        let stored = self.engine.conversations(Some(self.project.root()), LISTED);
        let Some(mut stored) = self.or_report(stored) else { return };
        stored.retain(|other| other.id != self.id);
        if stored.is_empty() {
            return self.chat.note("This project has no other conversation.");
        }
        let item = |it: &StoredConversation| {
            Item::new(
                &it.title,
                ago(it.updated) + if it.parent.is_some() { " · a fork" } else { "" },
            )
        };
        let dialog =
            Dialog::new("Resume a conversation", stored.iter().map(item).collect(), Input::Filter);
        self.ask(dialog, move |app, picked| {
            if let Some(chosen) = picked.among(&stored) {
                app.resume(&chosen.id.to_string());
            }
        });
    }

    pub(super) fn compact(&mut self) {
        let conversation = self.is_free().then(|| self.conversation.take()).flatten();
        let (Some(mut conversation), options) = (conversation, self.options.clone()) else {
            return;
        };
        let job =
            async move |channel| (conversation.compact(&options, &channel).await, conversation);
        self.work("Compacting", job, |app, (shrunk, conversation)| {
            app.conversation = Some(conversation);
            if app.or_report(shrunk) == Some(false) {
                app.chat.note("There is nothing to compact yet.");
            }
        });
    }

    pub(super) fn learn_history(&mut self) {
        if std::mem::replace(&mut self.knows_history, true) {
            return;
        }
        let recent = self.engine.conversations(Some(self.project.root()), HISTORY_CONVERSATIONS);
        let entries = recent.into_iter().flatten().rev().flat_map(|conversation| {
            self.engine.entries(conversation.id, None, HISTORY_ENTRIES).unwrap_or_default()
        });
        let prompts = entries.filter_map(|entry| match entry.value {
            Entry::Prompt { text, .. } => Some(text),
            _ => None,
        });
        self.composer.add_earlier(prompts.collect());
    }

    pub(super) fn search_history(&mut self) {
        self.learn_history();
        let prompts: Vec<String> = self.composer.history().iter().rev().cloned().collect();
        if prompts.is_empty() {
            return self.flash = Some("There is no earlier prompt in this project yet.");
        }
        let items = prompts.iter().map(|prompt| Item::new(prompt.replace('\n', " "), "")).collect();
        self.ask(Dialog::new("Earlier prompts", items, Input::Filter), move |app, picked| {
            if let Some(prompt) = picked.among(&prompts) {
                app.composer.editor.insert(prompt);
            }
        });
    }
}
