//! From a prompt to the end of its turn.

use std::sync::Arc;

use escrow_store::ConversationLock;

use super::{ContextPart, Conversation};
use crate::Task;
use crate::error::{Error, Result};
use crate::event::{Event, TurnEnd};
use crate::guidance::{Guidance, Judge, PROJECT_CONFIG};
use crate::link::Link;
use crate::models::Model;
use crate::options::{Options, Prompt};
use crate::outcome::{Cause, Outcome, Reason};
use crate::policy::Source;
use crate::transcript::{Entry, History, tokens_in};
use crate::turn::{Meter, Thread, Turn};
use crate::usage::Budget;
use crate::work::{Terms, Work, summary};

const DEFAULT_STEPS: u64 = 100;

/// What one prompt runs under.
struct Run {
    options: Options,
    model: Arc<Model>,
    meter: Arc<Meter>,
    link: Link,
    _lock: ConversationLock,
}

/// What a turn starts from.
pub(super) enum Opening {
    Prompt(Prompt),
    /// The result of the unconfined command that ended the turn before.
    Result(String),
}

impl Conversation {
    /// Runs one turn. An `Err` means that none began; otherwise the last event is the returned [`TurnEnd`].
    ///
    /// An approved unconfined command lands its turn and opens another, so there can be several `TurnEnd` events.
    #[inline(never)]
    pub fn prompt<'a>(
        &'a mut self,
        prompt: Prompt,
        options: &'a Options,
        link: &'a Link,
    ) -> Task<'a, Result<TurnEnd>> {
        Box::pin(async move {
            prompt.check()?;
            let run = self.prepare(options, link).await?;
            let timer = run.meter.deadline().map(|deadline| {
                let link = run.link.clone();
                tokio_util::task::AbortOnDropHandle::new(tokio::spawn(async move {
                    tokio::time::sleep_until(deadline.into()).await;
                    link.interrupt();
                }))
            });
            let about = summary(&self.session.redact(&prompt.text));
            let mut opening = Opening::Prompt(prompt);
            loop {
                let turn = self.begin(&run, &about).await?;
                let end = self.take_turn(&turn, opening).await;
                let landed = matches!(end.outcome, Outcome::Applied | Outcome::Unchanged);
                match if landed { turn.work.run_handoff().await } else { None } {
                    Some(result) => opening = Opening::Result(result),
                    None => {
                        drop(timer);
                        self.workspace.engine().gc_if_due();
                        return Ok(end);
                    }
                }
            }
        })
    }

    /// Summarises all but the last steps now. Says whether anything went.
    #[inline(never)]
    pub fn compact<'a>(
        &'a mut self,
        options: &'a Options,
        link: &'a Link,
    ) -> Task<'a, Result<bool>> {
        Box::pin(async move {
            if self.unstored.is_some() {
                return Ok(false);
            }
            let run = self.prepare(options, link).await?;
            let last = self.session.state().last_turn.map(|(turn, _)| turn);
            let Some(last) = last.or(self.transcript(1)?.pop().and_then(|entry| entry.turn)) else {
                return Ok(false);
            };
            let work =
                Work::beside(&self.workspace, Arc::clone(&self.session), run.link.clone(), last)?;
            let turn = self.equip(work, &run).await?;
            let shrunk =
                turn.shrink(&mut Thread::main(&turn, &mut self.history, String::new())).await;
            self.session.update(|state| state.usage += run.meter.book());
            let saved = turn.work.ledger.commit();
            self.mark_played(saved.is_ok());
            saved?;
            shrunk.map_err(|cause| Error::Refused(cause.message))
        })
    }

    /// Everything that can be wrong with the options is found here, before anything is stored or spent.
    async fn prepare(&mut self, options: &Options, link: &Link) -> Result<Run> {
        let lock = self.workspace.store().lock_conversation(self.id)?;
        if self.unstored.is_none() {
            self.session.reload(&self.workspace)?;
            self.catch_up()?;
        }
        self.read_project_config(&Judge::new(&self.workspace, options.trust)?)?;
        let engine = self.workspace.engine();
        let model = engine.choose_model(options, &self.session.project_config()).await?;
        self.session.learn_secrets(model.client.endpoint().expose_key().map(str::to_owned));

        let config = engine.config();
        let budget = options
            .budget
            .or(config.budget)
            .or(Budget { steps: Some(DEFAULT_STEPS), ..Budget::default() });
        if !budget.is_valid() {
            return Err(Error::Usage("a budget must be a number that is not negative".into()));
        }
        if (budget.cost.is_some() || config.conversation_budget.cost.is_some())
            && !model.has_price()
        {
            let name = &model.name;
            return Err(Error::Usage(format!(
                "a cost cap cannot be kept, because the price of {name} is unknown. Nothing was sent; use --max-tokens, or give its price under [models.{name:?}] in config.toml"
            )));
        }
        let meter = Meter::new(budget, config.conversation_budget, self.session.state().usage);
        Ok(Run {
            options: options.clone(),
            model: Arc::new(model),
            meter: Arc::new(meter),
            link: link.child(),
            _lock: lock,
        })
    }

    pub(super) fn read_project_config(&self, judge: &Judge) -> Result<()> {
        self.session.set_project_config(judge.project_config()?);
        Ok(())
    }

    /// Opens a turn, or the held one that this prompt joins, and stores that it is running.
    async fn begin(&mut self, run: &Run, about: &str) -> Result<Turn> {
        let review = run.options.review
            || self.workspace.config().review
            || self.session.project_config().review;
        let terms = Terms { mode: run.options.mode, flags: run.options.allow.clone(), review };
        let (session, link) = (Arc::clone(&self.session), run.link.clone());
        let held = if self.unstored.is_some() { None } else { self.workspace.held_in(self.id)? };
        let mut batch = self.unstored.take().unwrap_or_default();
        if self.played == 0 {
            batch.set_title(self.id, about)?;
        }
        let work = match held {
            Some(held) => Work::reopen(&self.workspace, session, link, terms, held.turn.id, batch)?,
            None => Work::begin(&self.workspace, session, link, terms, about, batch)?,
        };
        if run.options.commit {
            work.always_commit();
        }
        work.mark_running()?;
        run.link.emit(Event::TurnStart {
            session: self.id,
            turn: work.turn,
            model: run.model.name.clone(),
        });
        self.workspace.take_notices().into_iter().for_each(|notice| run.link.warn(notice));
        self.equip(work, run).await
    }

    async fn equip(&self, work: Work, run: &Run) -> Result<Turn> {
        let judge = Judge::new(&self.workspace, run.options.trust)?;
        if !judge.trusts_project() {
            work.taint(Source::Project);
        } else if judge.consult(&work, PROJECT_CONFIG).await.is_some() {
            self.read_project_config(&judge)
                .unwrap_or_else(|error| work.link.warn(error.to_string()));
        }
        let guidance = Guidance::load(&work, judge).await;
        let has_past = self
            .workspace
            .store()
            .conversations(Some(self.workspace.root()), 2)?
            .iter()
            .any(|other| other.id != self.id);
        Ok(Turn {
            work,
            model: Arc::clone(&run.model),
            meter: Arc::clone(&run.meter),
            guidance,
            mode: run.options.mode,
            has_past,
            guests: Vec::new(),
        }
        .with_guests())
    }

    async fn take_turn(&mut self, turn: &Turn, opening: Opening) -> TurnEnd {
        let talked = async {
            let (system, entries) = super::opening::open(turn, opening).await?;
            let size = tokens_in(system.len());
            let mut thread = Thread::main(turn, &mut self.history, system);
            let tools = tokens_in(serde_json::to_vec(&thread.tools()).map_or(0, |json| json.len()));
            self.last_request = vec![
                ContextPart { name: "system prompt and rules", tokens: size },
                ContextPart { name: "tools", tokens: tools },
            ];
            entries.into_iter().try_for_each(|entry: Entry| thread.push(entry))?;
            turn.converse(&mut thread).await
        };
        let redacted =
            |cause: Cause| Cause { message: turn.work.session.redact(&cause.message), ..cause };
        self.cut_short = talked.await.err().map(redacted);
        if let Some(cause) = self.cut_short.clone() {
            turn.work.hold(cause);
        }
        if turn.work.link.is_interrupted() {
            turn.work.hold(Cause::new(Reason::Aborted, "It was interrupted."));
        }
        turn.work.leave_jobs();
        self.history.drop_tool_images();
        self.session.update(|state| state.model = Some(turn.model.name.clone()));
        let end = turn.work.settle(turn.meter.book()).await;
        self.mark_played(turn.work.ledger.commit().is_ok());
        end
    }

    /// If the last entries could not be stored, the next prompt starts again from what was.
    fn mark_played(&mut self, saved: bool) {
        match self.workspace.store().conversation(self.id) {
            Ok(stored) if saved => self.played = stored.entries,
            _ => (self.history, self.played) = (History::default(), 0),
        }
    }
}
