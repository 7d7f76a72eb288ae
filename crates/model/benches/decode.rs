//! Decoding time for 1 MB beside 10 MB, memory for an image, and the cost of starting up.
//!
//! `cargo bench -p escrow-model`

use std::alloc::{GlobalAlloc, Layout, System};
use std::hint::black_box;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use escrow_model::Protocol::{self, Anthropic, Chat, Gemini, Responses};
use escrow_model::{Catalog, Client, Decoder, Endpoint, Providers, Verdict};
use serde_json::{Value, json};

const MB: usize = 1_000_000;

static LIVE: AtomicUsize = AtomicUsize::new(0);
static PEAK: AtomicUsize = AtomicUsize::new(0);

#[global_allocator]
static ALLOCATOR: Counting = Counting;

struct Counting;

fn count(added: usize, freed: usize) {
    LIVE.fetch_sub(freed, Relaxed);
    PEAK.fetch_max(LIVE.fetch_add(added, Relaxed) + added, Relaxed);
}

// SAFETY: every call goes on to the system allocator unchanged.
#[allow(unsafe_code, reason = "an allocator is the only exact way to count bytes")]
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size(), 0);
        // SAFETY: the caller upholds the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        count(0, layout.size());
        // SAFETY: the caller upholds the same contract.
        unsafe { System.dealloc(pointer, layout) }
    }

    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        count(size, layout.size());
        // SAFETY: the caller upholds the same contract.
        unsafe { System.realloc(pointer, layout, size) }
    }
}

fn sse(events: &[Value]) -> String {
    events.iter().map(|event| format!("data: {event}\n\n")).collect()
}

/// A body of about `bytes`, whose text comes in events of `piece` bytes each.
fn text_body(protocol: Protocol, bytes: usize, piece: usize) -> String {
    let text = "word ".repeat(piece / 5);
    let (start, each, end) = match protocol {
        Chat | Protocol::Ollama => (
            vec![],
            json!({"choices": [{"delta": {"content": text}}]}),
            vec![json!({"choices": [{"finish_reason": "stop"}]})],
        ),
        Responses => (
            vec![],
            json!({"type": "response.output_text.delta", "output_index": 0, "delta": text}),
            vec![json!({"type": "response.completed"})],
        ),
        Anthropic => (
            vec![
                json!({"type": "message_start"}),
                json!({"type": "content_block_start", "index": 0, "content_block": {"type": "text"}}),
            ],
            json!({"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": text}}),
            vec![
                json!({"type": "content_block_stop", "index": 0}),
                json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}}),
                json!({"type": "message_stop"}),
            ],
        ),
        Gemini => (
            vec![],
            json!({"candidates": [{"content": {"parts": [{"text": text}]}}]}),
            vec![json!({"candidates": [{"finishReason": "STOP"}]})],
        ),
    };
    let each = sse(&[each]);
    sse(&start) + &each.repeat((bytes / each.len()).max(1)) + &sse(&end)
}

fn image_body(protocol: Protocol, bytes: usize) -> String {
    let data = "AAAA".repeat(bytes / 3);
    match protocol {
        Responses => {
            let item = json!({"type": "image_generation_call", "result": data});
            sse(&[
                json!({"type": "response.output_item.done", "item": item}),
                json!({"type": "response.completed", "response": {"output": [item]}}),
            ])
        }
        Gemini => sse(&[
            json!({"candidates": [{"content": {"parts": [{"inlineData": {"data": data}}]}, "finishReason": "STOP"}]}),
        ]),
        _ => {
            let images = json!([{"image_url": {"url": format!("data:image/png;base64,{data}")}}]);
            sse(&[json!({"choices": [{"delta": {"images": images}, "finish_reason": "stop"}]})])
        }
    }
}

fn decode(protocol: Protocol, body: &str) {
    let mut decoder = Decoder::new(protocol, None);
    let _ = body.as_bytes().chunks(1400).try_for_each(|chunk| decoder.push(chunk, &mut |_| {}));
    assert!(matches!(black_box(decoder.finish()), Verdict::Safe(_)));
}

fn best_of_nine<T>(work: impl Fn() -> T) -> Duration {
    let time = |_| {
        let start = Instant::now();
        black_box(work());
        start.elapsed()
    };
    (0..9).map(time).min().unwrap_or_default()
}

fn main() {
    for protocol in [Chat, Responses, Anthropic, Gemini] {
        for (shape, piece) in [("small events", 10), ("one event", usize::MAX)] {
            let [small, large] = [MB, 10 * MB].map(|bytes| {
                let body = text_body(protocol, bytes, piece.min(bytes));
                best_of_nine(|| decode(protocol, &body))
            });
            println!(
                "{protocol:?}, {shape}: 1 MB {small:.1?}, 10 MB {large:.1?} ({:.1} times)",
                large.div_duration_f64(small)
            );
        }
    }
    for protocol in [Chat, Responses, Gemini] {
        let body = image_body(protocol, 5 * MB);
        let idle = LIVE.load(Relaxed);
        PEAK.store(idle, Relaxed);
        decode(protocol, &body);
        println!(
            "{protocol:?}, a 5 MB image: peak heap {:.2} times the image",
            (PEAK.load(Relaxed) - idle) as f64 / (5 * MB) as f64
        );
    }
    println!(
        "catalog look-up of the last model: {:.1?}",
        best_of_nine(|| Catalog::builtin().lookup("xai/grok-imagine-image-quality"))
    );
    let start_up = best_of_nine(|| {
        let url = "http://127.0.0.1:1/v1";
        let client =
            Endpoint::resolve("compatible/m", Some(url), &Providers::new(), &|_| None, &|_| None)
                .map(Client::new);
        (client, url.parse().map(|url| escrow_model::http::builder(&url).build()))
    });
    println!("resolving an endpoint and building its HTTP client: {start_up:.1?}");
}
