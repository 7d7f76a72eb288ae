use escrow_text::{Conventions, EncodeError, Encoding, LineEnding, LineEndings, decode, is_binary};
use proptest::prelude::*;

use crate::support::{SAVES, seeded, utf16le};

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
fn stray_bytes_windows_quotes_and_other_scripts_are_told_apart() {
    assert_eq!(decode(b"caf\xC3\xA9 \xFF").unwrap().text(), "café \u{FFFD}");
    assert_eq!(decode(b"\x93caf\xE9\x94 \x80").unwrap().text(), "“café” €");
    let cyrillic = decode(b"// \xEF\xF0\xE8\xE2\xE5\xF2\n").unwrap();
    assert_eq!(cyrillic.conventions().encoding, Encoding::Unknown);
}

#[test]
fn binary_is_told_from_text() {
    assert!(is_binary(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"));
    assert!(is_binary(b"\xFF\xFE\0\0a\0\0\0"));
    assert!(is_binary(b"\x01\x02\x03a"));
    assert!(!is_binary(b""));
    assert!(!is_binary(b"\x1b[1m\x1b[0m\n"));
}

#[test]
fn a_character_that_the_encoding_lacks_is_refused() {
    let error = decode(b"caf\xE9\n").unwrap().encode("café\n→\n").unwrap_err();
    let expected =
        EncodeError::Unencodable { character: '→', line: 2, encoding: Encoding::Latin1 };
    assert_eq!(error, expected);
}

#[test]
fn undecodable_bytes_are_kept_or_refused_never_replaced() {
    let document = decode(b"\xC3\xA9 \xFF\nb\n").unwrap();
    assert_eq!(document.encode("new\né \u{FFFD}\n").unwrap(), b"new\n\xC3\xA9 \xFF\n");
    assert_eq!(document.encode("x \u{FFFD}\n"), Err(EncodeError::UndecodableBytes { line: 1 }));
}

proptest! {
    #![proptest_config(seeded())]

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
