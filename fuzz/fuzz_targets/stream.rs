//! The framer, the five decoders and the gate. The first byte picks the protocol, the second the
//! size of the chunks, and the rest is the body.
#![no_main]

use std::collections::HashSet;
use std::sync::LazyLock;

use escrow_model::{Decoder, Delta, Endpoint, Message, Providers, Request, Verdict};

static ENDPOINTS: LazyLock<[Endpoint; 5]> = LazyLock::new(|| {
    ["openrouter/anthropic/m", "openai/m", "anthropic/m", "google/m", "ollama/m"].map(|name| {
        Endpoint::resolve(name, None, &Providers::new(), &|_| Some("made-up-key".into()), &|_| None)
            .unwrap()
    })
});

/// Decodes a body, checks what must hold of any verdict, and describes the verdict.
fn decode(endpoint: &Endpoint, body: &[u8], chunk_size: usize) -> String {
    let mut decoder = Decoder::for_endpoint(endpoint, Some(1000));
    let mut shown = String::new();
    let mut show = |delta: Delta| {
        if let Delta::Text(text) = delta {
            shown.push_str(text);
        }
    };
    let _ = body.chunks(chunk_size).try_for_each(|chunk| decoder.push(chunk, &mut show));
    match decoder.finish() {
        Verdict::Safe(mut response) => {
            assert_eq!(response.text(), shown);
            let mut ids = HashSet::new();
            for call in response.calls() {
                assert!(
                    call.arguments.is_object() && !call.name.is_empty() && ids.insert(&call.id)
                );
            }
            let messages = &[Message::user("Hi"), response.message()];
            assert!(!endpoint.request_body(&Request { messages, ..Request::default() }).is_empty());
            let images = response.take_images();
            let calls: Vec<_> =
                response.calls().iter().map(|call| (&call.name, &call.arguments)).collect();
            format!("{shown:?} {calls:?} {images:?} {:?}", response.usage())
        }
        Verdict::Unsafe(withheld) => {
            assert_eq!(withheld.text, shown);
            assert!(
                !withheld.message.contains(char::is_control)
                    && !withheld.message.contains("made-up-key")
            );
            format!("{withheld:?}")
        }
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [protocol, size, body @ ..] = input else { return };
    let endpoint = &ENDPOINTS[usize::from(protocol % 4)];
    assert_eq!(decode(endpoint, body, usize::from(*size) + 1), decode(endpoint, body, usize::MAX));
});
