//! What the scripted model answers to one request.

use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

/// How a reply's stream ends.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum End {
    /// The protocol's normal finish.
    #[default]
    Normal,
    /// The output cap was reached.
    Length,
    /// A content filter stopped it.
    Filter,
    /// A finish value that no protocol defines.
    Unknown,
    /// An error event inside the 200 stream.
    Error,
    /// The body ends cleanly with no finish.
    Eof,
    /// The socket closes in the middle of the body.
    Cut,
    /// Nothing more comes until the client goes away.
    Hang,
}

/// One scripted answer, rendered in whichever protocol the request spoke.
#[derive(Clone, Default)]
pub struct Reply {
    pub(crate) text: String,
    pub(crate) reasoning: String,
    pub(crate) calls: Vec<(String, String)>,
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
    /// A reply with text alone.
    pub fn text(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    /// The usual last reply of a turn.
    pub fn done() -> Self {
        Self::text("done")
    }

    /// A reply with one tool call.
    pub fn call(name: &str, arguments: Value) -> Self {
        Self::default().and_call(name, arguments)
    }

    /// A `read_file` call.
    pub fn read(path: &str) -> Self {
        Self::call("read_file", json!({"path": path}))
    }

    /// A `write_file` call.
    pub fn write(path: &str, content: &str) -> Self {
        Self::call("write_file", json!({"path": path, "content": content}))
    }

    /// An `edit_file` call.
    pub fn edit(path: &str, old: &str, new: &str) -> Self {
        Self::call("edit_file", json!({"path": path, "old_string": old, "new_string": new}))
    }

    /// A `shell` call.
    pub fn shell(command: &str) -> Self {
        Self::call("shell", json!({"command": command}))
    }

    /// An HTTP answer given byte for byte.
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

    /// Adds a generated image that is declared a PNG.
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

    /// Waits this long after each event.
    pub fn paced(self, pause: Duration) -> Self {
        Self { pause, ..self }
    }

    /// Runs `action` when the request arrives, as a user would while the model thinks.
    pub fn after(self, action: impl Fn() + Send + Sync + 'static) -> Self {
        Self { before: Some(Arc::new(action)), ..self }
    }
}

/// `bytes` as providers encode them.
pub fn base64(bytes: &[u8]) -> String {
    BASE64_STANDARD.encode(bytes)
}

/// A PNG image of one pixel, padded with `padding` bytes after its end.
pub fn png(padding: usize) -> Vec<u8> {
    let pixel = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg==";
    let mut bytes = BASE64_STANDARD.decode(pixel).unwrap();
    bytes.extend((0..padding).map(|index| (index % 251) as u8));
    bytes
}
