use escrow_text::{
    EscapeFilter, HeadTail, Utf8Stream, ellipsize, strip_escapes, truncate, visible, visible_line,
};
use proptest::prelude::*;

use crate::support::{chunks, seeded, soup};

#[test]
fn hidden_characters_are_spelled_out() {
    assert_eq!(visible("a\x1b[2K\r\u{202E}b\n\t"), "a\\u{1b}[2K\\r\\u{202e}b\n\t");
    assert_eq!(visible_line("a\nb\u{200D}"), "a\\nb\\u{200d}");
    assert_eq!(visible("👩\u{200D}💻 é"), "👩\u{200D}💻 é");
}

#[test]
fn escape_sequences_are_stripped() {
    let text = "\x1b[1;31mred\x1b(B\x1b[m \x1b]8;;http://a\x1b\\link\x1b]52;c;eA==\x07\x08\r\n";
    assert_eq!(strip_escapes(text), "red link\n");
    assert_eq!(strip_escapes("\r10%\r20%\r\n\r\ndone"), "10%\n20%\n\ndone");
}

#[test]
fn an_unterminated_sequence_does_not_hide_what_follows() {
    assert_eq!(strip_escapes("\x1b]0;title\nerror"), "\nerror");
    assert!(strip_escapes(&format!("\x1bP{}end", "x".repeat(5000))).ends_with("end"));
}

#[test]
fn long_output_keeps_its_first_and_last_lines() {
    let mut output = HeadTail::new(20, 20);
    (0..1000).for_each(|n| output.push(format!("{n:05}\n")));
    let expected = "00000\n00001\n00002\n[… 5964 bytes omitted …]\n00997\n00998\n00999\n";
    assert_eq!(output.text(), expected);
}

const TERMINAL: &[&str] =
    &["\x1b", "[", "]", "\\", "1;", "m", "\x07", "\r", "\n", "é", "\u{9b}", "\u{202E}", "P", "("];

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn stripping_ignores_chunking_and_leaves_no_control(text in soup(TERMINAL, 30), size in 1..6usize) {
        let mut filter = EscapeFilter::default();
        let out: String = chunks(&text, size).map(|chunk| filter.push(chunk)).collect();
        prop_assert_eq!(&out, &strip_escapes(&text));
        prop_assert!(out.chars().all(|it| it == '\n' || !it.is_control()));
        prop_assert!(!visible_line(&text).contains(char::is_control));
    }

    #[test]
    fn utf8_decodes_alike_however_it_is_split(
        bytes in prop::collection::vec(prop::sample::select(&b"a\xF0\x9F\x98\x80\xE2\xC3"[..]), 0..20),
        size in 1..6usize,
    ) {
        let mut stream = Utf8Stream::default();
        let text: String = bytes.chunks(size).map(|chunk| stream.push(chunk)).collect();
        prop_assert_eq!(text + &stream.finish(), String::from_utf8_lossy(&bytes));
    }

    #[test]
    fn cuts_keep_their_bound_and_whole_characters(
        text in soup(&["a", "é", "😀", "\n"], 30), limit in 0..30usize, size in 1..40usize,
    ) {
        prop_assert!(truncate(&text, limit).len() <= limit && ellipsize(&text, limit).len() <= limit);
        let mut output = HeadTail::new(limit, limit);
        text.as_bytes().chunks(size).for_each(|chunk| output.push(chunk));
        prop_assert_eq!(output.text() == text, text.len() <= 2 * limit);
        prop_assert!(!output.text().contains(char::REPLACEMENT_CHARACTER));
    }
}
