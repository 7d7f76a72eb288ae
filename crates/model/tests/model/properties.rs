//! Seeded properties of the framer and the decoders.

use escrow_model::{Decoder, Delta, Verdict};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use crate::streams::*;

fn pieces<'a>(bytes: &'a [u8], cuts: &[Index]) -> Vec<&'a [u8]> {
    let mut cuts: Vec<usize> =
        cuts.iter().map(|cut| cut.index(bytes.len() + 1)).chain([0, bytes.len()]).collect();
    cuts.sort_unstable();
    cuts.windows(2).map(|pair| &bytes[pair[0]..pair[1]]).collect()
}

fn summary(verdict: Verdict) -> Value {
    match verdict {
        Verdict::Safe(response) => json!([response.text(), calls(&response)]),
        Verdict::Unsafe(withheld) => json!([withheld.text, withheld.call_names, withheld.reason]),
    }
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(2), cases: 400, failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_legal_framing_in_any_chunks_gives_the_same_response(
        protocol in select(&PROTOCOLS[..]),
        text in any::<Vec<char>>(),
        ending in select(&["\n", "\r\n", "\r"][..]),
        field in select(&["data:{", "data: {", ": ping\nid: 1\nevent: message\ndata: {", "data: {\ndata: "][..]),
        bom in select(&["", "\u{feff}"][..]),
        cuts in prop::collection::vec(any::<Index>(), 0..40),
    ) {
        let text = String::from_iter(text);
        let arguments = json!({"content": text});
        let body = Script { text: &text, calls: &[("a", &arguments.to_string())], ..EDIT }.body(protocol);
        let body: String = body.split_inclusive('\n').map(|line| line.replacen("data: {", field, 1).replace('\n', ending)).collect();
        let body = format!("{bom}{body}");
        let (mut decoder, mut shown) = (Decoder::new(protocol, None), String::new());
        for piece in pieces(body.as_bytes(), &cuts) {
            let _ = decoder.push(piece, &mut |delta| if let Delta::Text(more) = delta { shown.push_str(more) });
        }
        prop_assert_eq!(&shown, &text);
        prop_assert_eq!(summary(decoder.finish()), json!([text, [{"name": "edit", "arguments": arguments}]]));
    }

    #[test]
    fn a_damaged_body_gets_one_verdict_however_it_is_chunked(
        protocol in select(&PROTOCOLS[..]),
        damage in prop::collection::vec((any::<Index>(), prop_oneof![any::<u8>(), select(&b"\n\r:\"{}"[..])]), 1..4),
        cuts in prop::collection::vec(any::<Index>(), 0..40),
    ) {
        let mut body = EDIT.body(protocol).into_bytes();
        for (at, byte) in damage {
            *at.get_mut(&mut body) = byte;
        }
        let chunked = feed(Decoder::new(protocol, Some(100)), pieces(&body, &cuts));
        prop_assert_eq!(summary(chunked), summary(decode(protocol, &body)));
    }

    #[test]
    fn no_arrangement_of_events_is_safe_without_the_last_one(
        protocol in select(&PROTOCOLS[..]),
        picks in prop::collection::vec(any::<Index>(), 0..20),
    ) {
        let body = EDIT.body(protocol);
        let mut events: Vec<&str> = body.split_inclusive("\n\n").collect();
        events.pop();
        let body: String = picks.iter().map(|pick| *pick.get(&events)).chain(["data: [DONE]\n\n"]).collect();
        withheld(decode(protocol, body));
    }
}
