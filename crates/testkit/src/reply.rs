//! What the scripted model answers to one request.

use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

/// How a reply's stream ends.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum End {
    /// The stream ends with its protocol's normal finish value.
    #[default]
    Normal,
    /// The output cap was reached.
    Length,
    /// A content filter stopped the response.
    Filter,
    /// The stream ends with a finish value that no protocol defines.
    Unknown,
    /// An error event arrives inside a stream whose status was 200.
    Error,
    /// The body ends cleanly, but has no finish value.
    Eof,
    /// The socket closes in the middle of the body.
    Cut,
    /// Nothing more comes until the client goes away.
    Hang,
}

/// One scripted answer. The server renders it in whichever protocol the request used.
#[derive(Clone, Default)]
pub struct Reply {
    pub(crate) text: String,
    pub(crate) reasoning: String,
    pub(crate) calls: Vec<(String, String)>,
    /// Whether each call carries plain text instead of JSON arguments.
    pub(crate) freeform: bool,
    pub(crate) images: Vec<Picture>,
    pub(crate) end: End,
    pub(crate) usage: Option<(u64, u64)>,
    pub(crate) pause: Duration,
    pub(crate) raw: Option<Raw>,
    pub(crate) before: Option<Arc<dyn Fn() + Send + Sync>>,
}

#[derive(Clone)]
pub(crate) struct Picture {
    pub(crate) mime: String,
    pub(crate) name: String,
    pub(crate) base64: Arc<str>,
}

#[derive(Clone)]
pub(crate) struct Raw {
    pub(crate) status: u16,
    pub(crate) headers: Vec<(String, String)>,
    pub(crate) body: Vec<u8>,
}

impl Reply {
    /// Returns a reply that has only text.
    pub fn text(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    /// Returns the reply that usually ends a turn.
    pub fn done() -> Self {
        Self::text("done")
    }

    /// Returns a reply that makes one tool call.
    pub fn call(name: &str, arguments: Value) -> Self {
        Self::default().and_call(name, arguments)
    }

    /// Returns a reply that calls a tool whose input is plain text. Only the Responses protocol has such tools.
    pub fn freeform_call(name: &str, input: &str) -> Self {
        Self { freeform: true, ..Self::default() }.and_raw_call(name, input)
    }

    /// Returns a reply that calls `read_file`.
    pub fn read(path: &str) -> Self {
        Self::call("read_file", json!({"path": path}))
    }

    /// Returns a reply that calls `write_file`.
    pub fn write(path: &str, content: &str) -> Self {
        Self::call("write_file", json!({"path": path, "content": content}))
    }

    /// Returns a reply that calls `edit_file`.
    pub fn edit(path: &str, old: &str, new: &str) -> Self {
        Self::call("edit_file", json!({"path": path, "old_string": old, "new_string": new}))
    }

    /// Returns a reply that calls `shell`.
    pub fn shell(command: &str) -> Self {
        Self::call("shell", json!({"command": command}))
    }

    /// Returns a plain HTTP response, whose body is sent exactly as given.
    pub fn http(status: u16, content_type: &str, body: impl Into<Vec<u8>>) -> Self {
        let headers = vec![("Content-Type".into(), content_type.into())];
        Self { raw: Some(Raw { status, headers, body: body.into() }), ..Self::default() }
    }

    /// Adds a header to a reply made by [`Reply::http`].
    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.raw
            .as_mut()
            .expect("only a raw reply has headers")
            .headers
            .push((name.into(), value.into()));
        self
    }

    /// Adds a parallel call.
    pub fn and_call(self, name: &str, arguments: Value) -> Self {
        self.and_raw_call(name, &arguments.to_string())
    }

    /// Adds a call whose arguments need not be JSON.
    pub fn and_raw_call(mut self, name: &str, arguments: &str) -> Self {
        self.calls.push((name.into(), arguments.into()));
        self
    }

    /// Adds a generated image whose declared type is PNG.
    pub fn and_image(self, bytes: &[u8]) -> Self {
        self.and_raw_image("image/png", "", &base64(bytes))
    }

    /// Adds a generated image whose data need not be base64. Only Gemini's protocol carries the name.
    pub fn and_raw_image(mut self, mime: &str, name: &str, base64: &str) -> Self {
        self.images.push(Picture { mime: mime.into(), name: name.into(), base64: base64.into() });
        self
    }

    /// Sets the text that comes before the calls.
    pub fn saying(self, text: &str) -> Self {
        Self { text: text.into(), ..self }
    }

    /// Sets the reasoning that comes before the text.
    pub fn thinking(self, reasoning: &str) -> Self {
        Self { reasoning: reasoning.into(), ..self }
    }

    /// Sets how the stream ends.
    pub fn ending(self, end: End) -> Self {
        Self { end, ..self }
    }

    /// Sets the reported input and output tokens.
    pub fn usage(self, input: u64, output: u64) -> Self {
        Self { usage: Some((input, output)), ..self }
    }

    /// Makes the server wait for `pause` after each event.
    pub fn paced(self, pause: Duration) -> Self {
        Self { pause, ..self }
    }

    /// Runs `action` when the request arrives. This plays a user who does something while the model thinks.
    pub fn after(self, action: impl Fn() + Send + Sync + 'static) -> Self {
        Self { before: Some(Arc::new(action)), ..self }
    }
}

/// Encodes `bytes` in the standard base64 that providers use.
pub fn base64(bytes: &[u8]) -> String {
    BASE64_STANDARD.encode(bytes)
}

/// Returns a PNG image of one pixel, followed by `padding` extra bytes.
pub fn png(padding: usize) -> Vec<u8> {
    let pixel = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg==";
    let mut bytes = BASE64_STANDARD.decode(pixel).unwrap();
    bytes.extend((0..padding).map(|index| (index % 251) as u8));
    bytes
}
