//! Tells from a server's own token count that it dropped part of the prompt. Some do so without a word.

use serde_json::Value;

use crate::fault::Fault;
use crate::{Endpoint, Message, Part, Protocol, Request, Usage};

/// A cut prompt still fills half of the smallest window in use. A count below this is not a real one.
const LEAST_COUNT: u64 = 1024;
/// No common tokenizer packs more of ordinary text or code into a token.
const MOST_BYTES_A_TOKEN: u64 = 5;
const LONG_WORD: usize = 8;

/// What is wrong with a response that used `usage`, if the prompt did not arrive whole.
pub(crate) fn check(endpoint: &Endpoint, request: &Request, usage: Usage) -> Option<Fault> {
    let read = usage.input_tokens;
    // Vendors refuse what does not fit, and some of their gateways leave cached tokens out of the count.
    if !endpoint.is_self_hosted()
        || (endpoint.info().price.is_some() && endpoint.given.price.is_none())
    {
        return None;
    }
    if let Some(window) = request
        .window
        .or(endpoint.info().context)
        .filter(|_| endpoint.dialect.is_self_hosted())
        .map(u64::from)
    {
        // A count above the window shows only that the window is larger than was thought.
        if (window.saturating_sub(1)..=window).contains(&read) {
            return Some(Fault::prompt_cut(read, None));
        }
        if read < window
            && read.saturating_add(usage.output_tokens) > window
            && endpoint.protocol() == Protocol::Ollama
        {
            return Some(Fault::window_full());
        }
    }
    if read < LEAST_COUNT {
        return None;
    }
    let size = Size::of(request);
    let window = Some(read.saturating_add(read % 2))
        .filter(|it| it.is_power_of_two() && size.bytes / MOST_BYTES_A_TOKEN > read);
    // The margin is for what a chat template leaves out.
    (window.is_some() || read < size.pieces.max(size.unspaced) / 10 * 9)
        .then(|| Fault::prompt_cut(read, window.and_then(|it| it.try_into().ok())))
}

/// The text of a request, without its tools and the model's reasoning.
#[derive(Default)]
struct Size {
    /// Without long runs of one kind, which a single token can hold.
    bytes: u64,
    /// Words, and the punctuation between them. Tokenizers split text there, so each takes a token at least.
    pieces: u64,
    /// The least tokens for the letters of scripts without spaces.
    unspaced: u64,
}

impl Size {
    fn of(request: &Request) -> Self {
        let mut size = Self::default();
        size.add(request.system);
        for message in request.messages {
            match message {
                Message::User { parts } => parts.iter().for_each(|part| {
                    if let Part::Text { text } = part {
                        size.add(text);
                    }
                }),
                Message::Assistant { text, calls, .. } => {
                    // Templates drop the reasoning that some servers leave in the text.
                    size.add(text.rsplit("</think>").next().unwrap_or_default());
                    calls.iter().for_each(|call| size.add_value(&call.arguments));
                }
                Message::ToolResults { results } => {
                    results.iter().for_each(|it| size.add(&it.text))
                }
            }
        }
        size
    }

    fn add(&mut self, text: &str) {
        // Scripts such as Chinese have no spaces, and no tokenizer takes more than a few of their letters at a time.
        let wide = text.chars().filter(|it| it.len_utf8() > 2 && it.is_alphabetic()).count() as u64;
        self.unspaced += wide / 4;
        let is_word =
            |byte: &u8| !byte.is_ascii() || byte.is_ascii_alphanumeric() || *byte == b'\'';
        for run in text.as_bytes().chunk_by(|a, b| is_word(a) == is_word(b)) {
            self.bytes +=
                if run.first().is_some_and(is_word) { run.len().min(LONG_WORD) } else { 1 } as u64;
            // The last mark before a word may share that word's token.
            let own = run.split_last().map_or(&[][..], |(_, before)| before);
            self.pieces += u64::from(
                run.first().is_some_and(is_word) || own.iter().any(u8::is_ascii_punctuation),
            );
        }
    }

    fn add_value(&mut self, value: &Value) {
        match value {
            Value::String(text) => self.add(text),
            Value::Array(items) => items.iter().for_each(|item| self.add_value(item)),
            Value::Object(fields) => fields.values().for_each(|field| self.add_value(field)),
            _ => {}
        }
    }
}
