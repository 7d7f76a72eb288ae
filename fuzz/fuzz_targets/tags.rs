//! The action tag parser. The first byte picks the size of the chunks; the rest is the response.
#![no_main]

use escrow_text::tags::{Action, Parser, search_replace};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [size, response @ ..] = input else { return };
    let response = String::from_utf8_lossy(response);
    let whole = Parser::parse(&response);

    let mut parser = Parser::default();
    let mut rest = &*response;
    while !rest.is_empty() {
        let chunk;
        (chunk, rest) = rest.split_at(rest.ceil_char_boundary(usize::from(size % 16) + 1));
        parser.push(chunk);
    }
    let chunked = parser.finish();
    assert_eq!((&chunked.actions, &chunked.problems), (&whole.actions, &whole.problems));

    for action in &whole.actions {
        if let Action::SearchReplace { blocks, .. } = action {
            // The response's own start stands in for the file, so that blocks can match.
            let _ = search_replace(&input[1..input.len().min(64)], blocks);
        }
    }
});
