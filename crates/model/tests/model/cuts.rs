//! Proves that only a finished response is safe, on streams that were written for this project.
//!
//! Each stream has reasoning, text with multi-byte characters, and two calls. The first call is
//! complete long before the finish, which is the moment at which a careless client would run it.

use escrow_model::{Decoder, Protocol, Reason, Verdict};
use serde_json::{Value, json};

use crate::streams::{calls, feed, withheld};

struct Stream {
    protocol: Protocol,
    body: &'static str,
    /// This text occurs once, in the event that completes the finish.
    last_needed: &'static str,
    /// Replacing the first text by the second makes the stream end at the output limit.
    to_length_cut: (&'static str, &'static str),
}

const STREAMS: [Stream; 4] = [
    Stream {
        protocol: Protocol::Chat,
        body: include_str!("../streams/chat.sse"),
        last_needed: r#""finish_reason":"tool_calls""#,
        to_length_cut: (r#""finish_reason":"tool_calls""#, r#""finish_reason":"length""#),
    },
    Stream {
        protocol: Protocol::Responses,
        body: include_str!("../streams/responses.sse"),
        last_needed: r#""type":"response.completed""#,
        to_length_cut: (
            r#"completed","response":{"status":"completed""#,
            r#"incomplete","response":{"status":"incomplete","incomplete_details":{"reason":"max_output_tokens"}"#,
        ),
    },
    Stream {
        protocol: Protocol::Anthropic,
        body: include_str!("../streams/anthropic.sse"),
        last_needed: r#""type":"message_stop""#,
        to_length_cut: (r#""stop_reason":"tool_use""#, r#""stop_reason":"max_tokens""#),
    },
    Stream {
        protocol: Protocol::Gemini,
        body: include_str!("../streams/gemini.sse"),
        last_needed: r#""finishReason":"STOP""#,
        to_length_cut: (r#""finishReason":"STOP""#, r#""finishReason":"MAX_TOKENS""#),
    },
];

fn whole_response() -> Value {
    json!(["Café → 🦀", [
        {"name": "delete_file", "arguments": {"path": "old.txt"}},
        {"name": "write_file", "arguments": {"path": "né.txt", "content": "}\n"}},
    ]])
}

impl Stream {
    /// Returns the body with each of the line endings that server-sent events allow.
    fn bodies(&self) -> [(&'static str, String); 3] {
        // The files leave out the blank line that ends the last event, since editors trim it.
        let body = format!("{}\n\n", self.body.trim_end());
        ["\n", "\r\n", "\r"].map(|ending| (ending, body.replace('\n', ending)))
    }

    fn decode<'a>(&self, chunks: impl IntoIterator<Item = &'a [u8]>) -> Verdict {
        feed(Decoder::new(self.protocol, Some(100)), chunks)
    }

    /// Returns the text and the calls if the response is safe.
    fn safe_content<'a>(&self, chunks: impl IntoIterator<Item = &'a [u8]>) -> Option<Value> {
        match self.decode(chunks) {
            Verdict::Safe(response) => Some(json!([response.text(), calls(&response)])),
            Verdict::Unsafe(_) => None,
        }
    }
}

#[test]
fn a_stream_cut_at_any_byte_before_its_finish_is_unsafe() {
    for stream in &STREAMS {
        for (ending, body) in stream.bodies() {
            // An event is complete at the first byte of the blank line after it.
            let last = body.find(stream.last_needed).unwrap();
            let finish = last + body[last..].find(ending).unwrap() + ending.len() + 1;
            for cut in 0..=body.len() {
                // The chunk size varies with the cut, so that the cuts meet many chunkings.
                let content = stream.safe_content(body.as_bytes()[..cut].chunks(1 + cut % 97));
                let place = format!("{:?} with {ending:?}, cut at {cut}", stream.protocol);
                if cut < finish {
                    assert_eq!(content, None, "{place}");
                } else if content.is_some() || cut == finish || cut == body.len() {
                    assert_eq!(content, Some(whole_response()), "{place}");
                }
            }
        }
    }
}

#[test]
fn a_stream_gives_the_same_response_at_every_split_and_chunk_size() {
    for stream in &STREAMS {
        let [_, (_, body), _] = stream.bodies();
        let (body, whole) = (body.as_bytes(), Some(whole_response()));
        for at in 1..=body.len() {
            let place = format!("{:?} at {at}", stream.protocol);
            assert_eq!(stream.safe_content([&body[..at], &body[at..]]), whole, "{place}");
            assert_eq!(stream.safe_content(body.chunks(at)), whole, "{place}");
        }
    }
}

#[test]
fn a_stream_that_ends_at_the_output_limit_is_unsafe_wherever_it_is_cut() {
    for stream in &STREAMS {
        let [(_, body), ..] = stream.bodies();
        let body = body.replace(stream.to_length_cut.0, stream.to_length_cut.1).into_bytes();
        let whole = withheld(stream.decode([&body[..]]));
        assert_eq!(whole.reason, Reason::Length, "{:?}", stream.protocol);
        assert_eq!(whole.call_names, ["delete_file", "write_file"]);
        for cut in 0..body.len() {
            assert_eq!(stream.safe_content([&body[..cut]]), None, "{:?} at {cut}", stream.protocol);
        }
    }
}
