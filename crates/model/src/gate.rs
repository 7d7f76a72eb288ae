//! The gate: decides once, after the body has ended, whether a response finished. Only this module
//! can build a [`SafeResponse`] or a [`SafeCall`].

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};
use std::ops::Deref;

use serde_json::{Map, Value};

use crate::draft::{Draft, DraftCall};
use crate::failure::ResponseOrigin;
use crate::fault::Fault;
use crate::message::Slot;
use crate::{Echo, GeneratedImage, ImageError, Message, Reason, Retry, ToolCall, Usage, Withheld};
use crate::{history, json};

/// The gate's decision on a response.
#[derive(Debug)]
#[must_use]
pub enum Verdict {
    /// It provably finished.
    Safe(SafeResponse),
    /// Nothing in it may take effect.
    Unsafe(Withheld),
}

impl Verdict {
    /// What the attempt used, as far as the provider said.
    pub fn usage(&self) -> Usage {
        match self {
            Self::Safe(response) => response.usage(),
            Self::Unsafe(withheld) => withheld.usage,
        }
    }
}

/// A response that provably finished.
#[derive(Debug)]
pub struct SafeResponse {
    text: String,
    calls: Vec<SafeCall>,
    images: Vec<Result<GeneratedImage, ImageError>>,
    usage: Usage,
    echo: Echo,
    is_empty: bool,
}

/// A call from a safe response: the only kind that may run.
#[derive(Clone, Debug, PartialEq)]
pub struct SafeCall(ToolCall);

impl Deref for SafeCall {
    type Target = ToolCall;

    fn deref(&self) -> &ToolCall {
        &self.0
    }
}

impl SafeResponse {
    /// The visible text, without reasoning.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The calls in the order written, each with its own id and an object for arguments.
    pub fn calls(&self) -> &[SafeCall] {
        &self.calls
    }

    /// What the response used.
    pub fn usage(&self) -> Usage {
        self.usage
    }

    /// Whether it came with no text, call or image. Such a response says nothing about the work being done.
    pub fn is_empty(&self) -> bool {
        self.is_empty
    }

    /// Whether it holds generated images, readable or not.
    pub fn has_images(&self) -> bool {
        !self.images.is_empty()
    }

    /// Moves the generated images out, in order. Each may have failed alone.
    pub fn take_images(&mut self) -> Vec<Result<GeneratedImage, ImageError>> {
        std::mem::take(&mut self.images)
    }

    /// The entry for the conversation. It holds no image bytes.
    pub fn message(&self) -> Message {
        Message::Assistant {
            text: self.text.clone(),
            calls: self.calls.iter().map(|call| call.0.clone()).collect(),
            echo: Some(self.echo.clone()),
        }
    }
}

/// Judges a response. `ending` is what went wrong with the body's end, if anything did.
pub(crate) fn decide(mut draft: Draft, ending: Option<Fault>, origin: &ResponseOrigin) -> Verdict {
    let slots = std::mem::take(&mut draft.slots);
    let mut echo = Echo { origin: origin.model.clone(), protocol: origin.protocol, slots };
    let checked =
        check_ending(&mut draft, ending, origin.sent.cap).and_then(|()| check_calls(&draft));
    let fault = match checked {
        Ok(calls) if !draft.paused => {
            let Draft { text, images, usage, .. } = draft;
            // Some servers leave the reasoning in the text.
            let said =
                text.trim_start().strip_prefix("<think>").and_then(|it| it.split_once("</think>"));
            let is_empty = said.map_or(&*text, |(_, said)| said).trim().is_empty()
                && calls.is_empty()
                && images.is_empty();
            return Verdict::Safe(SafeResponse { text, calls, images, usage, echo, is_empty });
        }
        Ok(_) => {
            echo.slots.retain(|slot| !matches!(slot, Slot::Call { .. }));
            let message = Message::Assistant {
                text: draft.text.clone(),
                calls: Vec::new(),
                echo: Some(echo),
            };
            let retry = Retry::Continue(Box::new(message));
            Fault::new(
                Reason::UnknownFinish,
                retry,
                "the model paused before it had finished; ask it to go on",
            )
        }
        Err(fault) => fault,
    };
    let names = draft.calls.into_iter().map(|call| call.name).filter(|name| !name.is_empty());
    Verdict::Unsafe(Withheld {
        text: draft.text,
        call_names: names.collect(),
        usage: draft.usage,
        ..origin.withhold(fault)
    })
}

/// How the stream ended outranks what was wrong with its form.
fn check_ending(draft: &mut Draft, ending: Option<Fault>, cap: Option<u32>) -> Result<(), Fault> {
    let ending = match ending {
        Some(fault) if fault.reason == Reason::Aborted => return Err(fault),
        other => other,
    };
    if let Some(fault) = draft.fault.take() {
        return Err(fault);
    }
    let counted = draft.usage.output_tokens.saturating_sub(draft.uncapped_tokens);
    if cap.is_some_and(|cap| counted >= u64::from(cap)) {
        return Err(Fault::length());
    }
    if let Some(fault) = ending {
        return Err(fault);
    }
    if !draft.finished {
        return Err(Fault::cut_off());
    }
    draft.flaw.map_or(Ok(()), |flaw| Err(Fault::malformed(flaw)))
}

fn check_calls(draft: &Draft) -> Result<Vec<SafeCall>, Fault> {
    if draft.promised_calls && draft.calls.is_empty() {
        return Err(Fault::malformed("it announced tool calls and held none"));
    }
    let calls = draft.calls.iter().map(check_call).collect::<Result<Vec<_>, _>>()?;
    if calls.iter().map(|call| &call.id).collect::<HashSet<_>>().len() < calls.len() {
        return Err(Fault::malformed("two tool calls share an id"));
    }
    Ok(calls)
}

fn check_call(call: &DraftCall) -> Result<SafeCall, Fault> {
    if call.name.is_empty() {
        return Err(Fault::malformed("a tool call has no name"));
    }
    let parsed = if call.arguments.is_empty() {
        Ok(Map::new().into())
    } else {
        json::strict(&call.arguments)
    };
    let arguments = match parsed {
        Ok(object @ Value::Object(_)) => object,
        Ok(_) => return Err(Fault::malformed("a tool call's arguments are not a JSON object")),
        Err(error) => {
            return Err(Fault::malformed(&format!(
                "a tool call's arguments are not valid: {error}"
            )));
        }
    };
    let id = match call.id.as_str() {
        "" => history::short_id(RandomState::new().hash_one(&call.name)),
        id => id.to_owned(),
    };
    Ok(SafeCall(ToolCall { id, name: call.name.clone(), arguments }))
}
