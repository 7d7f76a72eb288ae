//! An open chat: its conversation, its queue of prompts, and what it shows.

mod item;
mod stored;
mod view;

use escrow_agent::Engine;
use parking_lot::Mutex;
use std::collections::VecDeque;
use std::sync::Arc;

use escrow_agent::{Channel, Conversation, Event, Mode, OpenProject, Options, Outcome, Prompt};
use escrow_agent::{ConversationId, TurnId};
use escrow_apps::App;
use tokio::sync::broadcast::Receiver;

use self::item::Body;
pub(crate) use self::stored::{Page, page};
#[cfg(test)]
pub(crate) use self::view::ChatUpdate;
pub(crate) use self::view::Waiting;
use self::view::{Queued, View};
use crate::failure::{Answer, Failure};
use crate::frame::Frame;

const MAX_QUEUED: usize = 20;
/// Past this many items, a turn begins by going back to the last stored page.
const MAX_ITEMS: usize = 400;
const QUEUED_TEXT_BYTES: usize = 200;

/// A prompt, ready to run.
#[derive(Clone)]
pub(crate) struct Job {
    pub(crate) text: String,
    pub(crate) attachments: Vec<String>,
    pub(crate) prompt: Prompt,
    pub(crate) options: Options,
}

pub(crate) struct Chat {
    id: ConversationId,
    engine: Engine,
    app: App,
    /// Held for the length of a turn.
    conversation: tokio::sync::Mutex<Conversation>,
    state: Mutex<State>,
}

struct State {
    view: View,
    queue: VecDeque<(u64, Job)>,
    /// The running turn's.
    channel: Option<Channel>,
    last: Option<Job>,
    /// How many stored entries the view has, which another process may since have added to.
    entries: Option<u64>,
}

impl State {
    fn send_status(&mut self) {
        let queued = |(id, job): &(u64, Job)| Queued {
            id: *id,
            text: escrow_text::truncate(&job.text, QUEUED_TEXT_BYTES).to_owned(),
        };
        self.view.status.queue = self.queue.iter().map(queued).collect();
        self.view.status.running = self.channel.is_some();
        self.view.send_status();
    }
}

impl Chat {
    pub(crate) fn open(engine: &Engine, app: App, id: ConversationId) -> Answer<Self> {
        let conversation = engine.resume(app.project(), Some(&id.to_string()))?;
        let (mut view, stored) = (View::new(), conversation.state());
        view.status.set_todos(stored.todos);
        view.status.set_spent(stored.usage);
        view.status.taint = stored.taint.iter().map(ToString::to_string).collect();
        let state =
            State { view, queue: VecDeque::new(), channel: None, last: None, entries: None };
        Ok(Self {
            id,
            engine: engine.clone(),
            app,
            conversation: conversation.into(),
            state: Mutex::new(state),
        })
    }

    pub(crate) fn id(&self) -> ConversationId {
        self.id
    }

    pub(crate) fn project(&self) -> &OpenProject {
        self.app.project()
    }

    pub(crate) fn held_turn(&self) -> Option<TurnId> {
        self.state.lock().view.status.held.as_ref()?.turn.parse().ok()
    }

    pub(crate) fn is_in_use(&self) -> bool {
        let state = self.state.lock();
        state.channel.is_some() || !state.queue.is_empty() || state.view.is_watched()
    }

    pub(crate) fn subscribe(&self) -> (Frame, Receiver<Frame>) {
        let mut state = self.state.lock();
        self.catch_up(&mut state);
        state.view.subscribe()
    }

    fn stored_entries(&self) -> Option<u64> {
        self.engine.stored_conversation(self.id).map(|stored| stored.entries)
    }

    /// Takes in what was done elsewhere, such as by `escrow run` or `escrow apply`.
    fn catch_up(&self, state: &mut State) {
        if state.channel.is_some() {
            return;
        }
        let entries = self.stored_entries();
        if state.entries != entries || state.view.page.items.len() > MAX_ITEMS {
            state.entries = entries;
            if let Some(stored) = self.conversation.try_lock().ok().and_then(|it| it.reload().ok())
            {
                state.view.status.set_todos(stored.todos);
            }
            match page(&self.engine, self.project(), self.id, None) {
                Ok(page) => state.view.replace(page),
                Err(Failure(text)) => drop(state.view.push(Body::Error { text })),
            }
        }
        let held = self.conversation.try_lock().ok().and_then(|it| it.held().ok().flatten());
        let was_held = state.view.status.held.as_ref().and_then(|held| held.turn.parse().ok());
        let mut left = self.project().rewinding(self.id).left_held();
        left.retain(|turn| {
            let record = self.project().turns().get(*turn);
            record.is_ok_and(|it| it.turn.state == escrow_agent::TurnStatus::Held)
        });
        state.view.status.left_held = None;
        for turn in was_held.into_iter().chain(held.map(|record| record.turn.id)).chain(left) {
            self.put_turn(state, turn, Vec::new());
        }
    }

    /// Keeps prompts waiting for as long as the result is held. It fails while one is running.
    pub(crate) fn pause(&self) -> Answer<tokio::sync::MutexGuard<'_, Conversation>> {
        let running = |_| Failure::new("A step is running, so nothing was changed. Stop it first.");
        self.conversation.try_lock().map_err(running)
    }

    /// Shows the chat as it is stored now, after a rewind, and then what that had to tell.
    pub(crate) fn show_anew(&self, notices: Vec<String>) {
        let mut state = self.state.lock();
        (state.entries, state.last, state.view.status.planned) = (None, None, false);
        self.catch_up(&mut state);
        notices.into_iter().for_each(|text| drop(state.view.push(Body::Warning { text })));
        state.send_status();
    }

    /// Runs the job now, or after those before it.
    pub(crate) fn send(self: &Arc<Self>, job: Job) -> Answer {
        let mut state = self.state.lock();
        if state.channel.is_none() {
            self.start(&mut state, job);
        } else if state.queue.len() < MAX_QUEUED {
            let id = state.view.next_id();
            state.queue.push_back((id, job));
            state.send_status();
        } else {
            return Err(Failure(format!(
                "{MAX_QUEUED} prompts are waiting already, so this one was not sent. Remove one, or wait."
            )));
        }
        Ok(())
    }

    /// The latest prompt. After a restart only its text is known.
    pub(crate) fn last_job(&self, options: Options) -> Option<Job> {
        let state = self.state.lock();
        let again = |job: Job| {
            let review = options.review || job.options.review;
            let options = Options { mode: job.options.mode, review, ..options.clone() };
            Job { options, ..job }
        };
        state.last.clone().map(again).or_else(|| {
            let text = state.view.page.items.iter().rev().find_map(|item| match &item.body {
                Body::Prompt { text, .. } => Some(text.clone()),
                _ => None,
            })?;
            Some(Job { prompt: Prompt::new(&text), text, attachments: Vec::new(), options })
        })
    }

    pub(crate) fn unqueue(&self, id: u64) {
        let mut state = self.state.lock();
        state.queue.retain(|(queued, _)| *queued != id);
        state.send_status();
    }

    /// Goes on with a queue that paused.
    pub(crate) fn resume(self: &Arc<Self>) {
        let mut state = self.state.lock();
        if state.channel.is_none()
            && let Some((_, job)) = state.queue.pop_front()
        {
            self.start(&mut state, job);
        }
    }

    pub(crate) fn stop(&self) {
        self.state.lock().channel.iter().for_each(Channel::interrupt);
    }

    pub(crate) async fn finished(&self) {
        drop(self.conversation.lock().await);
    }

    pub(crate) fn take_ask(&self, id: u64) -> Option<Waiting> {
        self.state.lock().view.take_ask(id)
    }

    /// A channel whose events and questions go to this chat's tabs.
    pub(crate) fn channel(self: &Arc<Self>) -> Channel {
        let chat = Arc::downgrade(self);
        Channel::attended(move |event| {
            if let Some(chat) = chat.upgrade() {
                chat.show(event);
            }
        })
    }

    /// As [`Self::channel`], but warnings are gathered, to be shown beside the turn that they are about.
    pub(crate) fn channel_with_notices(
        self: &Arc<Self>,
        notices: Arc<Mutex<Vec<String>>>,
    ) -> Channel {
        let chat = Arc::downgrade(self);
        Channel::attended(move |event| match (event, chat.upgrade()) {
            (Event::Warning { message }, _) => notices.lock().push(message),
            (event, Some(chat)) => chat.show(event),
            (_, None) => {}
        })
    }

    fn show(&self, event: Event) {
        match event {
            Event::TurnEnd(end) => self.show_turn(end.turn, Vec::new()),
            event => self.state.lock().view.apply(event),
        }
    }

    /// Shows where a turn stands now.
    pub(crate) fn show_turn(&self, turn: TurnId, notices: Vec<String>) {
        self.put_turn(&mut self.state.lock(), turn, notices);
    }

    fn put_turn(&self, state: &mut State, turn: TurnId, notices: Vec<String>) {
        let Ok(record) = self.project().turns().get(turn) else { return };
        if record.turn.conversation != Some(self.id) {
            return;
        }
        let is_held = record.turn.state == escrow_agent::TurnStatus::Held;
        let outcome = item::Outcome { notices, ..item::Outcome::new(self.project(), record) };
        let view::Status { held, left_held, .. } = &mut state.view.status;
        held.take_if(|held| held.turn == outcome.turn);
        left_held.take_if(|held| held.turn == outcome.turn);
        if is_held && self.project().rewinding(self.id).left_held().contains(&turn) {
            *left_held = Some(outcome.clone());
        } else if is_held {
            *held = Some(outcome.clone());
        }
        state.view.put(outcome.into());
        state.send_status();
    }

    fn start(self: &Arc<Self>, state: &mut State, job: Job) {
        self.catch_up(state);
        let text = match self.project().redact(&job.text) {
            Ok(text) => text,
            Err(error) => {
                state.view.push(Body::Error { text: Failure::from(error).0 });
                return state.send_status();
            }
        };
        state.view.status.planned = false;
        state.last = Some(job.clone());
        let (chat, channel) = (Arc::clone(self), self.channel());
        state.channel = Some(channel.clone());
        state.send_status();
        state.view.push(Body::Prompt { text, attachments: job.attachments.clone() });
        tokio::spawn(async move {
            let mut conversation = chat.conversation.lock().await;
            chat.app.announce(&chat.id.to_string(), &job.text);
            let end = conversation.prompt(job.prompt, &job.options, &channel).await;
            let spent = conversation.state().usage;
            drop(conversation);

            let mut state = chat.state.lock();
            (state.channel, state.entries) = (None, chat.stored_entries());
            state.view.settle();
            state.view.status.set_spent(spent);
            let finished = match end {
                Ok(end) => matches!(end.outcome, Outcome::Applied | Outcome::Unchanged),
                Err(error) => {
                    state.view.push(Body::Error { text: Failure::from(error).0 });
                    false
                }
            };
            state.view.status.planned = finished && job.options.mode == Mode::Plan;
            // Later prompts count on this one, so after any other end they wait for the person.
            match state.queue.pop_front_if(|_| finished && !channel.is_interrupted()) {
                Some((_, job)) => chat.start(&mut state, job),
                None => state.send_status(),
            }
        });
    }
}
