//! The patch parser and applier. The input is a file's bytes, then a patch for it.
#![no_main]

use escrow_text::patch::{FileChange, apply, parse};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let start = input.windows(3).position(|window| window == b"***").unwrap_or(0);
    let (file, patch) = input.split_at(start);
    let Ok(changes) = parse(&String::from_utf8_lossy(patch)) else { return };
    assert!(!changes.is_empty());
    for change in changes {
        if let FileChange::Update { chunks, .. } = change {
            let _ = apply(file, &chunks);
        }
    }
});
