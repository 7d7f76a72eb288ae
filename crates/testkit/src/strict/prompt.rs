//! Cuts a request of any protocol into the pieces that the model reads, to count and compare them.

use serde_json::{Value, json};

use crate::request::Request;
use crate::strict::{Protocol, list, text};

const IMAGE_BYTES: usize = 4000;
const MARKS: [&str; 2] = ["cache_control", "prompt_cache_breakpoint"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Section {
    Tools,
    System,
    Message(usize),
}

/// One tool, one block of content, or the other fields of one message.
pub(crate) struct Piece {
    pub(crate) section: Section,
    pub(crate) role: String,
    pub(crate) path: String,
    /// The piece without its cache marks.
    pub(crate) value: Value,
    pub(crate) marked: bool,
    pub(crate) tokens: u64,
}

impl Piece {
    fn new(section: Section, role: &str, path: String, mut value: Value) -> Self {
        let marked = settle(&mut value);
        let tokens = bytes("", &value).div_ceil(4) as u64;
        Self { section, role: role.into(), path, value, marked, tokens }
    }

    /// Returns text that is the same for two pieces only if the model reads the same.
    pub(crate) fn identity(&self) -> String {
        let mut value = self.value.clone();
        value.sort_all_objects();
        format!("{} {value}", self.role)
    }
}

/// Takes out the cache marks and tells whether there was one. Plain text becomes a block, because
/// only a block can carry a mark.
fn settle(value: &mut Value) -> bool {
    if value.is_string() {
        *value = json!({"type": "text", "text": value.take()});
    }
    let Some(fields) = value.as_object_mut() else { return false };
    let mut marked = MARKS.iter().filter_map(|it| fields.shift_remove(*it)).count() > 0;
    if let Some(content) = fields.get_mut("content") {
        if content.is_string() {
            *content = json!([content.take()]);
        }
        content.as_array_mut().into_iter().flatten().for_each(|inner| marked |= settle(inner));
    }
    marked
}

fn bytes(key: &str, value: &Value) -> usize {
    match (key, value) {
        (_, Value::Array(items)) => items.iter().map(|item| bytes(key, item)).sum(),
        (_, Value::Object(fields)) => fields.iter().map(|(key, item)| bytes(key, item)).sum(),
        ("type" | "signature" | "thoughtSignature" | "encrypted_content", _) => 0,
        ("data" | "images" | "image_url" | "url", _) if is_image(text(value)) => IMAGE_BYTES,
        _ => text(value).len(),
    }
}

/// Knows a data URL, and the base64 of a PNG, a JPEG, a GIF and a WebP.
fn is_image(data: &str) -> bool {
    ["data:image/", "iVBOR", "/9j/", "R0lG", "UklG"].iter().any(|start| data.starts_with(start))
}

fn blocks(content: &Value) -> &[Value] {
    match content {
        Value::Null => &[],
        Value::Array(blocks) => blocks,
        one => std::slice::from_ref(one),
    }
}

/// Returns the tools, then the system prompt, then the messages, which is the order of a cache.
pub(crate) fn pieces(protocol: Protocol, body: &Value) -> Vec<Piece> {
    let (system, messages, content) = match protocol {
        Protocol::Gemini => (&body["systemInstruction"]["parts"], "contents", "parts"),
        Protocol::Responses => (&body["instructions"], "input", "content"),
        _ => (&body["system"], "messages", "content"),
    };
    let mut all = Vec::new();
    for (section, name, items) in [
        (Section::Tools, "tools", list(&body["tools"])),
        (Section::System, "system", blocks(system)),
    ] {
        let piece = |(index, it): (_, &Value)| {
            Piece::new(section, name, format!("{name}.{index}"), it.clone())
        };
        all.extend(items.iter().enumerate().map(piece));
    }
    for (index, message) in blocks(&body[messages]).iter().enumerate() {
        let (section, role) = (Section::Message(index), text(&message["role"]));
        let rest = match message.as_object() {
            Some(fields) => {
                let rest = fields.iter().filter(|(key, _)| *key != "role" && *key != content);
                Value::Object(rest.map(|(key, it)| (key.clone(), it.clone())).collect())
            }
            None => message.clone(),
        };
        if rest != json!({}) {
            all.push(Piece::new(section, role, format!("{messages}.{index}"), rest));
        }
        for (place, block) in blocks(&message[content]).iter().enumerate() {
            let path = format!("{messages}.{index}.{content}.{place}");
            all.push(Piece::new(section, role, path, block.clone()));
        }
    }
    all
}

pub(crate) fn count(protocol: Protocol, body: &Value) -> u64 {
    pieces(protocol, body).iter().map(|piece| piece.tokens).sum()
}

fn pieces_of(request: &Request) -> Vec<Piece> {
    pieces(Protocol::of(request).expect("the request is for a model"), &request.json())
}

/// Counts input tokens as the server does: one for every 4 bytes of text, and 1,000 for an image.
pub fn count_tokens(request: &Request) -> u64 {
    pieces_of(request).iter().map(|piece| piece.tokens).sum()
}

/// Checks that `later` only adds to the end of `earlier`, so that a prefix cache would hit.
/// Cache marks do not count. The error names the first piece that differs.
pub fn extends(earlier: &Request, later: &Request) -> Result<(), String> {
    let mut later = pieces_of(later).into_iter();
    for old in pieces_of(earlier) {
        let Some(new) = later.next() else { return Err(format!("{} is gone", old.path)) };
        let (was, is) = (old.identity(), new.identity());
        if old.section != new.section || was != is {
            let same = was.chars().zip(is.chars()).take_while(|(a, b)| a == b).count();
            let near = |it: &str| it.chars().skip(same.saturating_sub(40)).take(160).collect();
            let [was, is]: [String; 2] = [near(&was), near(&is)];
            return Err(format!("{} had `{was}` where {} has `{is}`", old.path, new.path));
        }
    }
    Ok(())
}
