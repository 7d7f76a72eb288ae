use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE};
use escrow_text::{REDACTED, Redactor};
use proptest::prelude::*;

use crate::support::{chunks, seeded, soup};

const VALUE: &str = "p@ss w/\"örd\"+1";
const KEY_LINE: &str = "bWFkZSB1cCBmb3IgYSB0ZXN0LCBub3QgYSByZWFsIGtleSBhdCBhbGwsIHJlYWxs";
const BEGIN: &str = concat!("-----BEGIN RSA ", "PRIVATE KEY-----");
const END: &str = "-----END RSA PRIVATE KEY-----";

fn redact(text: &str) -> String {
    Redactor::new([VALUE, "abc"]).redact(text).replace(REDACTED, "█")
}

#[test]
fn a_known_value_is_found_in_its_encodings() {
    for form in [
        VALUE,
        "p%40ss%20w%2F%22%C3%B6rd%22%2B1",
        "p%40ss+w%2f%22%c3%b6rd%22%2b1",
        r#"p@ss w/\"örd\"+1"#,
        r#"p@ss w\/\"\u00f6rd\"+1"#,
    ] {
        assert_eq!(redact(&format!("abc={form};")), "abc=█;");
    }
}

#[test]
fn tokens_are_found_by_shape_and_lookalikes_are_not() {
    for token in [
        format!("sk-proj-{}", "a1".repeat(20)),
        format!("ghp_{}", "a".repeat(36)),
        format!("AKIA{}", "A2".repeat(8)),
        "eyJhbGciOiJub25lIn0.eyJhIjoxfQ.c2ln".into(),
    ] {
        assert_eq!(redact(&format!("a={token} \\n{token}")), "a=█ \\n█");
    }
    let code = "task-0123456789012345678901234 sk-fading-circle-animation npm_config_cache";
    assert_eq!(redact(code), code);
}

#[test]
fn a_private_key_goes_whole_or_cut_but_its_header_alone_stays() {
    assert_eq!(redact(&format!("a\n{BEGIN}\n{KEY_LINE}\nAB==\n{END}\nb")), "a\n█\nb");
    assert_eq!(redact(&format!("\"{BEGIN}\\n{KEY_LINE}\\n{END}\"")), "\"█\"");
    assert_eq!(redact(&format!("1\t{BEGIN}\n2\t{KEY_LINE}\ndone")), "1\t█\ndone");
    let code = format!("starts_with(\"{BEGIN}\") && ends_with(\"{END}\")");
    assert_eq!(redact(&code), code);
}

#[test]
fn a_stream_holds_back_only_what_could_be_a_secret() {
    let mut stream = Redactor::new(["hunter22"]).stream();
    assert_eq!(stream.push("Compiling.\nthe hun"), "Compiling.\nthe ");
    assert_eq!(stream.push("t is on, hunter"), "hunt is on, ");
    assert_eq!(stream.push("22, hunt"), format!("{REDACTED}, "));
    assert_eq!(stream.finish(), "hunt");
}

#[test]
fn debug_output_shows_no_value() {
    let mut stream = Redactor::new(["hunter22"]).stream();
    stream.push("hunter2");
    assert!(!format!("{stream:?} {:?}", Redactor::new(["hunter22"])).contains("hunter"));
}

const PIECES: &[&str] = &[
    VALUE,
    "p@ss",
    "a7a7",
    "a7",
    "sk-",
    "0123456789",
    "eyJ",
    ".",
    " ",
    "\n",
    "é",
    "-",
    BEGIN,
    END,
    KEY_LINE,
];

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_stream_gives_the_same_text_however_it_is_chunked(text in soup(PIECES, 40), size in 1..50usize) {
        let redactor = Redactor::new([VALUE, "a7a7a7", "6789 a7", "Wxsa7a7"]);
        let mut stream = redactor.stream();
        let out: String = chunks(&text, size).map(|chunk| stream.push(chunk)).collect();
        let whole = redactor.redact(&text);
        prop_assert!(!whole.contains(VALUE) && !whole.contains("a7a7a7"));
        prop_assert_eq!(out + &stream.finish(), whole);
    }

    #[test]
    fn base64_is_found_at_any_alignment_and_wrapped(value in "[!-~]{8,90}", before in "[a-z]{0,70}") {
        let plain = format!("{before}{value}\n");
        let wrapped = chunks(&STANDARD.encode(&plain), 76).collect::<Vec<_>>().join("\n");
        for text in [wrapped, URL_SAFE.encode(&plain)] {
            let left = Redactor::new([&value]).redact(&text).replace(REDACTED, "").len();
            prop_assert!(text.len() - left >= value.len() * 4 / 3 - 2);
        }
    }
}
