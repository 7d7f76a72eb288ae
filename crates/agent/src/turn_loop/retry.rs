//! What is done about a dropped response before the next try: wait, make the request smaller, or give up.

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use escrow_events::{Cause, Entry};
use escrow_model::{Limit, Refused, Retry};

use super::compact::{grow_window, shrink};
use super::thread::Thread;
use crate::capacity::LEAST_OUTPUT;
use crate::turn::Turn;

const RETRIES: u32 = 3;
/// With the back-off, these take more than the minute over which providers measure a rate.
const RETRIES_WHILE_BUSY: u32 = 8;
const FIRST_WAIT: Duration = Duration::from_millis(500);
const LONGEST_BACK_OFF: Duration = Duration::from_secs(30);
/// A server may name its limits one at a time.
const MAX_FITS: u32 = 4;
const SHORTER: &str = "Your last response was cut off at the output limit and dropped whole: none of its calls ran. \
    Do the same work in smaller pieces, such as one file or one edit a response.";

/// The tries of one step. Those that mend the request are not counted as retries.
#[derive(Default)]
pub(super) struct Tries {
    retries: u32,
    /// How many of the retries met a busy server.
    busy: u32,
    fits: u32,
    compacted: bool,
    told_shorter: bool,
}

impl Tries {
    /// Returns the wait before the next try, or `None` if there is to be none. `cap` is the one that was sent.
    pub(super) async fn prepare_next(
        &mut self,
        turn: &Turn,
        thread: &mut Thread<'_>,
        retry: Retry,
        cap: u32,
    ) -> Result<Option<Duration>, Cause> {
        let is_mended = match retry {
            Retry::No => false,
            Retry::Compact => self.make_room(turn, thread).await?,
            Retry::Fit(limit) => self.fit(turn, thread, limit, cap).await?,
            Retry::Without(what) => leave_out(turn, thread, what)?,
            retry => {
                let wait = self.wait(&retry, turn.model.retries);
                if wait.is_some()
                    && retry == Retry::Shorter
                    && !std::mem::replace(&mut self.told_shorter, true)
                {
                    thread.push(Entry::Note { text: SHORTER.into() })?;
                }
                return Ok(wait);
            }
        };
        Ok(is_mended.then_some(Duration::ZERO))
    }

    fn wait(&mut self, retry: &Retry, allowed: Option<u32>) -> Option<Duration> {
        let is_busy = matches!(retry, Retry::Busy(_));
        let own = if is_busy { self.busy } else { self.retries - self.busy };
        let is_spent = match allowed {
            Some(allowed) => self.retries >= allowed,
            None => own >= if is_busy { RETRIES_WHILE_BUSY } else { RETRIES },
        };
        if is_spent {
            return None;
        }
        self.retries += 1;
        self.busy += u32::from(is_busy);
        // Jitter keeps the jobs of one CI run from coming back in step.
        let jitter = 0.75 + (RandomState::new().hash_one(own) % 256) as f64 / 1024.0;
        let back_off =
            FIRST_WAIT.saturating_mul(1 << own.min(8)).min(LONGEST_BACK_OFF).mul_f64(jitter);
        Some(match *retry {
            // A wait of milliseconds that did not help the first time would use up every try at once.
            Retry::Busy(Some(named)) if own > 0 => named.max(back_off),
            Retry::After(named) | Retry::Busy(named) => named.unwrap_or(back_off),
            _ => Duration::ZERO,
        })
    }

    async fn make_room(&mut self, turn: &Turn, thread: &mut Thread<'_>) -> Result<bool, Cause> {
        let may_compact = !std::mem::replace(&mut self.compacted, true);
        Ok((may_compact && shrink(turn, thread).await?) || grow_window(turn))
    }

    /// Takes up a limit that the server has named, and says whether the next request differs for it.
    async fn fit(
        &mut self,
        turn: &Turn,
        thread: &mut Thread<'_>,
        limit: Limit,
        cap: u32,
    ) -> Result<bool, Cause> {
        self.fits += 1;
        let (model, capacity) = (&turn.model.name, &turn.model.capacity);
        let window = capacity.window();
        let input = match limit {
            _ if self.fits > MAX_FITS => return Ok(false),
            Limit::Output(tokens) if tokens < LEAST_OUTPUT.min(cap) => return Ok(false),
            Limit::Output(_) => Some(0),
            // This is the window that Escrow itself asked for, and may yet raise.
            Limit::Total { tokens, .. }
                if tokens == window && turn.model.client.endpoint().largest_window().is_some() =>
            {
                return self.make_room(turn, thread).await;
            }
            Limit::Total { input, .. } => input,
        };
        if let Some(input @ 1..) = input {
            thread.counted(input.into());
        }
        let is_news = capacity.learn(limit);
        let has_room =
            input.is_some_and(|input| input.saturating_add(LEAST_OUTPUT) <= capacity.window());
        let lowered = capacity.output_after(thread.input_tokens(&thread.tools()));
        let differs = lowered < cap || (capacity.window() < window && input == Some(0));
        let is_mended = (has_room && differs)
            || self.make_room(turn, thread).await?
            || (input.is_none() && lowered < cap);
        if is_mended && is_news {
            turn.warn(&match limit {
                Limit::Output(tokens) => format!("{model} refused an output cap of {cap} tokens, so it is now {tokens}."),
                Limit::Total { tokens, .. } => format!(
                    "{model} takes {tokens} tokens in one request, input and output together, so the output cap and the conversation are now kept within that."
                ),
            });
        }
        Ok(is_mended)
    }
}

/// Says whether the conversation held anything of that kind.
fn leave_out(turn: &Turn, thread: &mut Thread<'_>, what: Refused) -> Result<bool, Cause> {
    if !thread.history.messages().iter().any(|message| message.holds(what)) {
        return Ok(false);
    }
    thread.push(Entry::Refused { what })?;
    turn.warn(&format!(
        "The provider refused the {what} in this conversation, so the model goes on without."
    ));
    Ok(true)
}
