use escrow_text::{EditError, REDACTED, edit, rewrite};
use proptest::prelude::*;

use crate::support::{SAVES, seeded, soup};

fn edited(original: &str, old: &str, new: &str) -> String {
    String::from_utf8(edit(original.as_bytes(), old, new, false).unwrap().bytes).unwrap()
}

fn refusal(original: &str, old: &str, new: &str) -> EditError {
    edit(original.as_bytes(), old, new, false).unwrap_err()
}

#[test]
fn edits_and_rewrites_keep_every_way_of_saving() {
    let (before, after) = ("café\none\ntwo\nend\n", "café\none\né\n2\nend\n");
    for (name, save) in SAVES {
        let result = edit(&save(before), "two\nend\n", "é\n2\nend\n", false).unwrap();
        assert_eq!((result.bytes, result.line), (save(after), 3), "{name}");
        assert_eq!(rewrite(&save(before), after).unwrap(), save(after), "{name}");
    }
}

#[test]
fn unchanged_lines_of_a_mixed_file_keep_their_endings() {
    let original = "a\r\nb\nc\r\nd\ne\r\n";
    assert_eq!(edited(original, "a\nb\nc\nd", "A\nb\nc\nD"), "A\r\nb\nc\r\nD\ne\r\n");
    let rewritten = rewrite(original.as_bytes(), "new\na\nb\nd\nE\n").unwrap();
    assert_eq!(rewritten, b"new\r\na\r\nb\nd\nE\r\n");
}

#[test]
fn stray_bytes_on_the_edited_line_survive() {
    let original = b"\xEF\xBB\xBF\xC3\xA9 \xFF x = 1 \xFE\n";
    let result = edit(original, "x = 1", "x = 2", false).unwrap();
    assert_eq!(result.bytes, b"\xEF\xBB\xBF\xC3\xA9 \xFF x = 2 \xFE\n");
    assert!(matches!(edit(original, "\u{FFFD} x", "\u{FFFD} y", false), Err(EditError::Encode(_))));
}

#[test]
fn an_exact_match_wins_over_folded_ones() {
    assert_eq!(edited("“a”\n\"a\"\n", "\"a\"", "b"), "“a”\nb\n");
    assert_eq!(edited("a \nb\na\nb\n", "a\nb", "c"), "a \nb\nc\n");
}

#[test]
fn a_folded_match_leaves_the_context_as_the_file_has_it() {
    assert_eq!(edited("it’s…  \nx = 1\n", "it's...\nx = 1", "it's...\nx = 2"), "it’s…  \nx = 2\n");
    assert_eq!(edited("a\nb\n", "a  ", "c"), "c\nb\n");
}

#[test]
fn nothing_merely_similar_matches() {
    for (file, old) in [("foobar\n", "foo "), ("\tif a {\n", "    if a {"), ("a…\n", "a..")] {
        assert!(matches!(refusal(file, old, "x"), EditError::NotFound { .. }), "{old:?}");
    }
}

#[test]
fn several_matches_are_refused_with_their_lines_even_if_they_overlap() {
    let expected = EditError::Ambiguous { count: 2, lines: vec![1, 2] };
    assert_eq!(refusal("}\n}\n}\n", "}\n}", "x"), expected);
    assert!(expected.to_string().contains("2 times (at lines 1, 2)"));
    let all = edit(b"aaaaa\r\naa", "aa", "b", true).unwrap();
    assert_eq!((all.bytes.as_slice(), all.replacements), (&b"bba\r\nb"[..], 3));
}

#[test]
fn a_miss_shows_the_nearest_real_lines() {
    let file = "fn a() {}\n\nfn total() {\n    let sum = 2;\n}\n";
    let message = refusal(file, "fn total() {\n    let sum = 1;", "    let sum = 2;").to_string();
    assert!(message.ends_with("3\tfn total() {\n4\t    let sum = 2;\n5\t}"), "{message}");
    assert!(message.contains("done already"));
    assert!(refusal(file, "let sum=2", "x").to_string().contains("4\t    let sum = 2;"));
}

#[test]
fn pointless_and_impossible_edits_are_refused() {
    assert_eq!(refusal("a", "", "b"), EditError::EmptySearch);
    assert_eq!(refusal("a", "a", "a"), EditError::NoChange);
    assert_eq!(refusal("a\0", "a", "b"), EditError::Binary);
    let huge = edit(&[b'a'; 1000], "a", &"b".repeat(1 << 20), true);
    assert!(matches!(huge, Err(EditError::TooLarge { .. })));
}

#[test]
fn a_rewrite_cannot_put_a_redaction_mark_over_a_secret() {
    let result = rewrite(b"a\nkey = 'real'\n", &format!("b\nkey = '{REDACTED}'\n"));
    assert_eq!(result, Err(EditError::Redacted { line: 2 }));
}

#[test]
fn a_file_without_conventions_takes_the_content_as_written() {
    for original in [&b""[..], b"old", b"\0binary"] {
        assert_eq!(rewrite(original, "a\r\nb\n").unwrap(), b"a\r\nb\n");
    }
}

const PLAIN: &[&str] = &["a", "b", "é", "\n"];
const MESSY: &[&str] = &["a", " ", "\n", "\r\n", "\r", "…", ".", "’", "'", "\u{A0}", "\u{FFFD}"];

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn an_edit_is_a_plain_replacement_of_the_only_match(
        body in soup(PLAIN, 80), old in soup(PLAIN, 5), new in soup(PLAIN, 5), save in 0..8usize,
    ) {
        // Long runs of accents would not pass for Latin-1.
        let body = body.replace("éé", "éa");
        let (text, save) = (format!("1234 é\n{body}\nend\n"), SAVES[save].1);
        let places = text.char_indices().filter(|&(at, _)| text[at..].starts_with(&old)).count();
        match edit(&save(&text), &old, &new, false) {
            Ok(result) => {
                prop_assert_eq!(places, 1);
                prop_assert_eq!(result.bytes, save(&text.replacen(&old, &new, 1)));
            }
            Err(EditError::Ambiguous { count, .. }) => prop_assert_eq!(count, places),
            Err(_) => prop_assert!(places == 0 || old.is_empty() || old == new),
        }
    }

    #[test]
    fn bytes_outside_an_edit_never_change(
        head in prop::collection::vec(0x80..=0xFFu8, 0..90), tail in soup(MESSY, 9),
        body in soup(MESSY, 8), old in soup(MESSY, 3), new in soup(MESSY, 3),
    ) {
        let (head, tail) = ([b"#", &head[..], b"#"].concat(), format!("#{tail}"));
        let original = [&head[..], b"<", body.as_bytes(), b">", tail.as_bytes()].concat();
        for old in [format!("<{old}"), format!("{old}>")] {
            if let Ok(result) = edit(&original, &old, &new, false) {
                prop_assert!(result.bytes.starts_with(&head) && result.bytes.ends_with(tail.as_bytes()));
            }
        }
    }

    #[test]
    fn rewriting_a_file_with_what_the_model_read_changes_nothing(text in soup(MESSY, 30)) {
        let original = [text.as_bytes(), b"\xFF", text.as_bytes()].concat();
        let read = escrow_text::decode(&original).unwrap().lf_text().into_owned();
        prop_assert_eq!(rewrite(&original, &read).unwrap(), original);
    }

    #[test]
    fn no_edit_panics(text in soup(MESSY, 12), old in soup(MESSY, 3), new in soup(MESSY, 3)) {
        if let Ok(result) = edit(text.as_bytes(), &old, &new, true) {
            prop_assert!(result.replacements > 0 && str::from_utf8(&result.bytes).is_ok());
        }
    }
}

#[test]
fn too_many_lines_or_matches_are_refused_by_every_kind_of_edit() {
    let long = format!("a{}", "\n".repeat(2_000_001));
    assert_eq!(refusal(&long, "a", "b"), EditError::TooManyLines);
    assert_eq!(rewrite(long.as_bytes(), "b"), Err(EditError::TooManyLines));
    let blocks = "<<<<<<< SEARCH\na\n=======\nb\n>>>>>>> REPLACE\n";
    let refused = escrow_text::tags::search_replace(long.as_bytes(), blocks).unwrap_err();
    assert!(refused.to_string().contains("over 2000000 lines"));
    assert_eq!(refusal(&"a".repeat(1_000_001), "a", "b"), EditError::TooManyMatches);
}
