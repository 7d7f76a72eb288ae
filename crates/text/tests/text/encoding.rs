use encoding_rs::{
    BIG5, EUC_JP, EUC_KR, GBK, KOI8_U, SHIFT_JIS, WINDOWS_1250, WINDOWS_1251, WINDOWS_1252,
    WINDOWS_1253,
};
use escrow_text::{
    Conventions, EditError, EncodeError, Encoding, LineEnding, LineEndings, can_merge_as_text,
    decode, edit, is_binary, rewrite,
};
use proptest::prelude::*;

use crate::support::{SAVES, seeded, utf16le};

type Codec = &'static encoding_rs::Encoding;

const CZECH: &str = "Příliš žluťoučký kůň úpěl ďábelské ódy";
const JAPANESE: &str = "合計を計算して、結果を表示するソース";
const CHINESE: &str = "計算總數，並且把結果顯示給使用者";

/// One comment for each encoding, in a language that is usually saved in it.
const COMMENTS: [(Codec, &str); 10] = [
    (WINDOWS_1250, CZECH),
    (WINDOWS_1251, "Вычисляет сумму и показывает результат"),
    (WINDOWS_1252, "“Déjà vu” coûte 5 € à côté"),
    (WINDOWS_1253, "Υπολογίζει το άθροισμα και δείχνει το αποτέλεσμα"),
    (KOI8_U, "Вычисляет сумму и показывает результат"),
    (SHIFT_JIS, JAPANESE),
    (EUC_JP, JAPANESE),
    (GBK, "计算总数，并且把结果显示给用户"),
    (BIG5, CHINESE),
    (EUC_KR, "합계를 계산하고 결과를 보여 줍니다"),
];

fn saved(codec: Codec, text: &str) -> Vec<u8> {
    let (bytes, _, unmappable) = codec.encode(text);
    assert!(!unmappable, "{text}");
    bytes.into_owned()
}

/// Returns a file with a line of `comment` in `codec`, and then the bytes of `rest`.
fn file(codec: Codec, comment: &str, rest: &[u8]) -> Vec<u8> {
    [&saved(codec, &format!("// {comment}\n")), rest].concat()
}

fn edited(original: &[u8], old: &str, new: &str) -> Result<Vec<u8>, EditError> {
    edit(original, old, new, false).map(|edited| edited.bytes)
}

#[test]
fn every_way_of_saving_reads_as_the_same_text() {
    for (name, save) in SAVES {
        let bytes = save("un café\nnaïve\n");
        assert_eq!(decode(&bytes).unwrap().lf_text().trim_end(), "un café\nnaïve", "{name}");
    }
}

#[test]
fn conventions_are_reported() {
    let expected = Conventions {
        encoding: Encoding::Utf16Le,
        bom: true,
        line_endings: LineEndings::Mixed(LineEnding::CrLf),
        final_newline: false,
    };
    assert_eq!(decode(&utf16le("\u{FEFF}a\r\nb\nc\r\nd")).unwrap().conventions(), expected);
}

#[test]
fn source_files_in_legacy_encodings_are_read_and_edited() {
    let ascii = "let total = 1;\r\n".repeat(5000);
    for (codec, comment) in COMMENTS {
        let text = format!("{ascii}// {comment}\r\nlet last = 1;");
        let bytes = saved(codec, &text);
        let document = decode(&bytes).unwrap();
        assert_eq!(document.encoding(), Encoding::Legacy(codec));
        assert!(document.text() == text, "{codec:?}");

        let new = format!("let last = \"{comment}\";");
        let expected = saved(codec, &text.replace("let last = 1;", &new));
        assert!(edited(&bytes, "let last = 1;", &new).unwrap() == expected, "{codec:?}");
        let content = document.lf_text().replace("let last = 1;", &new);
        assert!(rewrite(&bytes, &content).unwrap() == expected, "{codec:?}");
    }
}

#[test]
fn one_accent_or_sign_in_an_ascii_file_is_read_as_western() {
    for word in ["café", "Müller", "résumés", "señor", "© 1999", "it’s", "25 °C"] {
        let text = format!("int main() {{\n    // {word}\n    return 0;\n}}\n");
        assert_eq!(decode(&saved(WINDOWS_1252, &text)).unwrap().text(), text);
    }
}

/// One byte is too little evidence for the detector, which here picks another Latin encoding.
#[test]
fn a_file_whose_encoding_is_guessed_wrongly_keeps_its_bytes() {
    for (word, shown) in [("naïve", "naīve"), ("£5", "Ł5")] {
        let with = |value| saved(WINDOWS_1252, &format!("n = {value}; // {word}\n"));
        assert_eq!(decode(&with(1)).unwrap().text(), format!("n = 1; // {shown}\n"));
        let (old, new) = (format!("1; // {shown}"), format!("2; // {shown}"));
        assert_eq!(edited(&with(1), &old, &new).unwrap(), with(2));
        assert_eq!(rewrite(&with(1), &format!("n = {new}\n")).unwrap(), with(2));
    }
}

#[test]
fn utf8_is_still_utf8_when_it_is_cut_or_damaged_far_down() {
    assert_eq!(decode(b"caf\xC3\xA9 \xE2\x82").unwrap().text(), "café \u{FFFD}");
    assert_eq!(decode(b"\xEF\xBB\xBFcaf\xC3\xA9 \xFF").unwrap().text(), "café \u{FFFD}");
    let long = ["café\n".repeat(20_000).as_bytes(), b"\xFF\n"].concat();
    assert_eq!(decode(&long).unwrap().encoding(), Encoding::Utf8);
}

#[test]
fn a_character_with_two_codes_keeps_the_one_that_the_file_uses() {
    // Both 87 90 and 81 E0 are `≒`. An encoder writes only the second.
    let original = file(SHIFT_JIS, JAPANESE, b"a \x87\x90 1\n");
    let expected = file(SHIFT_JIS, JAPANESE, b"a \x87\x90 2\n");
    assert_eq!(edited(&original, "a ≒ 1", "a ≒ 2").unwrap(), expected);

    let both = file(SHIFT_JIS, JAPANESE, b"\x81\xE0\n\x87\x90\n\x81\xE0 \x87\x90 x = 1\n");
    let document = decode(&both).unwrap();
    assert_eq!(document.encode(document.text()).unwrap(), both);
    assert_eq!(
        edited(&both, "x = 1\n", "x = 2\n").unwrap(),
        [&both[..both.len() - 2], b"2\n"].concat()
    );
}

#[test]
fn a_character_that_an_encoder_would_substitute_is_refused() {
    let original = file(SHIFT_JIS, JAPANESE, b"x\n");
    for character in ['¥', '‾', '−', 'é'] {
        let encoding = Encoding::Legacy(SHIFT_JIS);
        let expected = EncodeError::Unencodable { character, line: 2, encoding };
        assert_eq!(edited(&original, "x", &format!("y\n{character}")), Err(expected.into()));
    }
}

#[test]
fn the_second_byte_of_a_character_is_never_taken_for_ascii() {
    // The second byte of both `表` and `ソ` is a backslash.
    let original = file(SHIFT_JIS, JAPANESE, b"a\\b\n");
    assert_eq!(edited(&original, "\\", "/").unwrap(), file(SHIFT_JIS, JAPANESE, b"a/b\n"));
}

#[test]
fn a_code_for_a_letter_with_its_accent_is_not_split() {
    let original = file(BIG5, &CHINESE.repeat(4), b"\x88\x62 x\n");
    assert!(decode(&original).unwrap().text().ends_with("Ê\u{304} x\n"));
    assert_eq!(edited(&original, "Ê", "E"), Err(EncodeError::SplitCharacter { line: 2 }.into()));
    assert!(edited(&original, "x", "y").unwrap().ends_with(b"\x88\x62 y\n"));
}

#[test]
fn versions_merge_as_text_only_if_that_alters_no_byte() {
    let as_text = |a: &[u8], b: &[u8]| can_merge_as_text(&[decode(a).unwrap(), decode(b).unwrap()]);
    assert!(as_text(b"caf\xE9\n", b"caf\xE9\nmore\n"));
    assert!(as_text(b"caf\xE9\n", "café\n".as_bytes()));
    assert!(!as_text(b"caf\xE9\n", &file(WINDOWS_1250, CZECH, b"caf\xE9\n")));
    assert!(!as_text(b"caf\xC3\xA9\n", b"caf\xC3\xA9\n\xFF\n"));
    let japanese = |rest| file(SHIFT_JIS, JAPANESE, rest);
    assert!(!as_text(&japanese(b""), &japanese(b"\x87\x90\n")));
}

#[test]
fn binary_is_told_from_text() {
    assert!(is_binary(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"));
    assert!(is_binary(b"\xFF\xFE\0\0a\0\0\0"));
    assert!(is_binary(b"\x01\x02\x03a"));
    assert!(is_binary(&utf16le("without a byte order mark")));
    assert!(!is_binary(b""));
    assert!(!is_binary(b"\x1b[1m\x1b[0m\n"));
}

#[test]
fn a_character_that_the_encoding_lacks_is_refused() {
    let error = decode(b"caf\xE9\n").unwrap().encode("café\n→\n").unwrap_err();
    let expected = EncodeError::Unencodable {
        character: '→',
        line: 2,
        encoding: Encoding::Legacy(WINDOWS_1252),
    };
    assert_eq!(error, expected);
}

#[test]
fn undecodable_bytes_are_kept_or_refused_never_replaced() {
    let document = decode(b"\xEF\xBB\xBF\xC3\xA9 \xFF\nb\n").unwrap();
    assert_eq!(document.encode("new\né \u{FFFD}\n").unwrap(), b"\xEF\xBB\xBFnew\n\xC3\xA9 \xFF\n");
    assert_eq!(document.encode("x \u{FFFD}\n"), Err(EncodeError::UndecodableBytes { line: 1 }));
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn valid_utf8_is_always_read_as_itself(text in "a[\\PC\\n\x1b]{0,40}") {
        let document = decode(text.as_bytes()).unwrap();
        prop_assert_eq!((document.encoding(), document.text()), (Encoding::Utf8, text.as_str()));
    }

    #[test]
    fn any_text_file_encodes_back_to_its_bytes(
        bom in prop::sample::select(vec![&b""[..], b"\xEF\xBB\xBF", b"\xFF\xFE", b"\xFE\xFF"]),
        body in prop::collection::vec(
            prop_oneof![any::<u8>(), prop::sample::select(&b"ab\r\n\xC3\xA9\xEF\xBF\xBD\xD8"[..])],
            0..40,
        ),
    ) {
        let bytes = [bom, &body].concat();
        if let Some(document) = decode(&bytes) {
            prop_assert_eq!(&document.encode(document.text()).unwrap(), &bytes);
        }
    }
}

/// The random bytes come after the part that the detector sees, so they can be malformed.
#[test]
fn an_edit_among_arbitrary_bytes_keeps_them_in_every_encoding() {
    let byte = || prop_oneof![0x80..=0xFFu8, prop::sample::select(&b"0\\@a \n"[..])];
    let noise = || prop::collection::vec(byte(), 0..2000);
    let config = ProptestConfig { cases: 2, ..seeded() };
    for (codec, comment) in COMMENTS {
        let start = file(codec, comment, (" ".repeat(65_536) + "\n").as_bytes());
        proptest!(config.clone(), |(before in noise(), after in noise())| {
            let with = |middle: &[u8]| [&start, &before, middle, &after].concat();
            let original = with(b" <old> ");
            let document = decode(&original).unwrap();
            prop_assert_eq!(document.encoding(), Encoding::Legacy(codec));
            prop_assert!(document.encode(document.text()).unwrap() == original);
            prop_assert!(edited(&original, "<old>", "<new>").unwrap() == with(b" <new> "));
        });
    }
}
