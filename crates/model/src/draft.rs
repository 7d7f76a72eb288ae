//! The evidence about one response, gathered by a protocol's reader for the gate to judge.

use crate::fault::Fault;
use crate::json::Object;
use crate::limits::{ARGUMENT_BYTES, CONTENT_BYTES, IMAGES, ITEMS};
use crate::message::{Fields, Slot};
use crate::{GeneratedImage, ImageError, Reason, Retry, Usage, image};

/// Progress to show while a response streams. It permits nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Delta<'a> {
    Text(&'a str),
    Reasoning(&'a str),
    CallStarted { name: &'a str },
}

/// Receives progress while a response streams.
pub(crate) type Progress<'a> = &'a mut dyn FnMut(Delta);

#[derive(Default)]
pub(crate) struct DraftCall {
    /// Empty where the provider gave none.
    pub(crate) id: String,
    pub(crate) name: String,
    pub(crate) arguments: String,
    pub(crate) fields: Fields,
}

#[derive(Default)]
pub(crate) struct Draft {
    pub(crate) text: String,
    pub(crate) calls: Vec<DraftCall>,
    pub(crate) slots: Vec<Slot>,
    pub(crate) images: Vec<Result<GeneratedImage, ImageError>>,
    pub(crate) usage: Usage,
    /// Output tokens that the server does not count against the cap.
    pub(crate) uncapped_tokens: u64,
    /// A normal terminal value has come, and no content since.
    pub(crate) finished: bool,
    /// The terminal value said that there are calls to run.
    pub(crate) promised_calls: bool,
    /// The server asked to be sent the content back, to go on.
    pub(crate) paused: bool,
    /// The first error, refusal or bad terminal value. Nothing clears it.
    pub(crate) fault: Option<Fault>,
    /// The first thing wrong with the stream's form. Nothing clears it.
    pub(crate) flaw: Option<&'static str>,
    /// A limit was passed, so that reading must stop.
    pub(crate) overflowed: bool,
    content_bytes: usize,
}

impl Draft {
    pub(crate) fn fail(&mut self, fault: Fault) {
        // A bare "error" finish says less than the error object that may follow it.
        if self.fault.as_ref().is_none_or(|first| first.is_generic) {
            self.fault = Some(fault);
        }
    }

    pub(crate) fn flaw(&mut self, what: &'static str) {
        self.flaw.get_or_insert(what);
    }

    pub(crate) fn overflow(&mut self, what: &str, limit: usize) {
        let limit =
            if limit >= 1 << 20 { format!("{} MiB", limit >> 20) } else { limit.to_string() };
        let message =
            format!("{what} passed the limit of {limit}; ask for the work in smaller pieces");
        self.fail(Fault::new(Reason::Malformed, Retry::No, message));
        self.overflowed = true;
    }

    /// Notes that content came, which voids an earlier finish.
    pub(crate) fn content(&mut self, bytes: usize) {
        self.finished = false;
        self.stored(bytes);
    }

    /// Counts bytes that are kept but are no content, such as a signature, which may trail the finish.
    pub(crate) fn stored(&mut self, bytes: usize) {
        self.content_bytes = self.content_bytes.saturating_add(bytes);
        if self.content_bytes > CONTENT_BYTES {
            self.overflow("the response's content", CONTENT_BYTES);
        }
    }

    /// Notes how many items a reader holds.
    pub(crate) fn items(&mut self, count: usize) {
        if count > ITEMS {
            self.overflow("the number of calls and blocks in the response", ITEMS);
        }
    }

    pub(crate) fn push_text(&mut self, text: &str, progress: Progress) {
        if !text.is_empty() {
            self.content(text.len());
            self.text.push_str(text);
            progress(Delta::Text(text));
        }
    }

    pub(crate) fn push_reasoning(&mut self, text: &str, progress: Progress) {
        if !text.is_empty() {
            self.content(text.len());
            progress(Delta::Reasoning(text));
        }
    }

    /// Begins a call and returns its position.
    pub(crate) fn start_call(&mut self, id: &str) -> usize {
        self.content(id.len());
        self.calls.push(DraftCall { id: id.into(), ..DraftCall::default() });
        self.items(self.calls.len());
        self.calls.len() - 1
    }

    /// Names a call. Later fragments may repeat the name or leave it empty, but not change it.
    pub(crate) fn name_call(&mut self, position: usize, name: &str, progress: Progress) {
        let Some(call) = self.calls.get_mut(position) else { return };
        if name.is_empty() || call.name == name {
            return;
        }
        if !call.name.is_empty() {
            return self.flaw("a tool call changed its name");
        }
        call.name = name.into();
        self.content(name.len());
        progress(Delta::CallStarted { name });
    }

    pub(crate) fn arguments(&self, position: usize) -> &str {
        self.calls.get(position).map_or("", |call| &call.arguments)
    }

    pub(crate) fn push_arguments(&mut self, position: usize, fragment: &str) {
        let Some(call) = self.calls.get_mut(position).filter(|_| !fragment.is_empty()) else {
            return;
        };
        if call.arguments.len() + fragment.len() > ARGUMENT_BYTES {
            return self.overflow("a tool call's arguments", ARGUMENT_BYTES);
        }
        call.arguments.push_str(fragment);
        self.content(fragment.len());
    }

    /// Adds the image held, in base64, in `holder`'s field `key`.
    pub(crate) fn push_image(&mut self, holder: &Object, key: &str, mime: &str, name: &str) {
        self.content(0);
        if self.images.len() < IMAGES {
            self.images.push(image::decode(holder.raw(key).unwrap_or_default(), mime, name));
        } else if self.images.len() == IMAGES {
            self.images.push(Err(ImageError::TooMany));
        }
    }
}
