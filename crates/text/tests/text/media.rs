use std::path::{Component, Path};

use escrow_text::media::{
    Destination, ImageType, MAX_FIELD, MAX_MESSAGE, MarkerFilter, Names, UNKNOWN_MIME,
    is_clean_path, name_from_prompt, placeholder, sanitize_message, sanitize_mime, sanitize_name,
    sniff,
};
use escrow_text::visible_line;
use proptest::prelude::*;

use crate::support::{chunks, seeded, soup};

const PNG: &[u8] = b"\x89PNG\r\n\x1a\n";

fn filtered(text: &str, size: usize) -> (String, Vec<String>) {
    let mut filter = MarkerFilter::default();
    let shown: String = chunks(text, size).map(|chunk| filter.push(chunk)).collect();
    (shown + &filter.finish(), filter.paths().to_vec())
}

#[test]
fn marker_lines_are_cut_and_lookalikes_stay() {
    let text = "a\n[media-file: x/a b.png]\r\nb\n[media-file: c.png]";
    assert_eq!(filtered(text, 3), ("a\nb\n".into(), vec!["x/a b.png".into(), "c.png".into()]));
    let long = "a".repeat(500);
    let text = format!(
        " [media-file: a]\n[Media-file: a]\n[media-file: ]\n[media-file: a ]\n\
         [media-file: a] b\n[media-file: a\tb]\n[media-file: {long}]\n[media-file: a"
    );
    assert_eq!(filtered(&text, 3), (text, vec![]));
}

#[test]
fn text_waits_only_while_it_could_be_a_marker() {
    let mut filter = MarkerFilter::default();
    assert_eq!(filter.push("see [media\n[me"), "see [media\n");
    assert_eq!(filter.push("nu"), "[menu");
}

#[test]
fn a_prompt_names_a_file_only_by_a_clear_cue() {
    for (prompt, name) in [
        ("Draw a fox and save it as assets/logo.png.", Some("assets/logo.png")),
        ("A cat. Save the image to \"my cat.JPG\", please", Some("my cat.JPG")),
        ("like old.png, but call it `new.webp`", Some("new.webp")),
        ("a dog, filename=dog.gif", Some("dog.gif")),
        ("a dog, filename:'a dog.gif'", Some("a dog.gif")),
        ("Generate an image of a red panda as panda.jpeg", Some("panda.jpeg")),
        ("Make a logo of a fox in the same style as old.png", None),
        ("Add a border to photo.png, the one called a.png", None),
        ("save as a.png and save as b.png", None),
        ("save it as .png or save it as notes.txt", None),
    ] {
        assert_eq!(name_from_prompt(prompt), name, "{prompt}");
    }
}

#[test]
fn the_bytes_decide_the_type() {
    for (bytes, image) in [
        (PNG, Some(ImageType::Png)),
        (b"\xFF\xD8\xFF\xE0", Some(ImageType::Jpeg)),
        (b"GIF89a", Some(ImageType::Gif)),
        (b"RIFF\0\0\0\0WEBPVP8 ", Some(ImageType::Webp)),
        (b"\0\0\0\x1cftypavif", Some(ImageType::Avif)),
        (b"<?xml?>\n<!-- > -->\n<svg>", Some(ImageType::Svg)),
        (b"RIFF\0\0\0\0WAVE", None),
        (b"<html><svg>", None),
        (b"", None),
    ] {
        assert_eq!(sniff(bytes), image);
    }
    let script =
        Destination::choose(Names { marker: Some("a.sh"), ..Names::default() }, 1, b"#!/bin/sh");
    assert_eq!((script.path().as_str(), script.mime()), ("a.bin", UNKNOWN_MIME));
}

#[test]
fn a_refused_place_is_redirected_and_a_wrong_extension_corrected() {
    for (marker, path, redirected, corrected) in [
        ("a\\b/../c?.PNG", "a/c-.PNG", false, false),
        ("art/logo.jpg", "art/logo.png", false, true),
        ("logo-v1.2", "logo-v1.2.png", false, false),
        ("../up.png", "up.png", true, false),
        ("/etc/a.png", "a.png", true, false),
        ("C:\\x\\a.png", "a.png", true, false),
        ("~/a.png", "a.png", true, false),
        (".git/hooks/a.png", "a.png", true, false),
        ("art/NUL.png", "generated-2.png", true, false),
        (".env", "generated-2.png", true, false),
    ] {
        let chosen =
            Destination::choose(Names { marker: Some(marker), ..Names::default() }, 2, PNG);
        let got = (chosen.path(), chosen.is_redirected(), chosen.is_extension_corrected());
        assert_eq!(got, (path.into(), redirected, corrected), "{marker}");
    }
}

#[test]
fn names_are_taken_in_order_and_numbered_on_collision() {
    let path = |marker, prompt, provider| {
        Destination::choose(Names { marker, prompt, provider }, 3, PNG).path()
    };
    assert_eq!(path(Some("a"), Some("b"), Some("c")), "a.png");
    assert_eq!(path(None, Some("b"), Some("c")), "b.png");
    assert_eq!(path(None, None, Some("x/c")), "x_c.png");
    assert_eq!(path(None, None, Some("con")), "generated-3.png");
    let chosen = Destination::choose(Names { prompt: Some("d/a.png"), ..Names::default() }, 1, PNG);
    assert_eq!(chosen.candidates().take(2).collect::<Vec<_>>(), ["d/a.png", "d/a-1.png"]);
    assert_eq!((chosen.candidates().count(), chosen.redirect().path()), (10_000, "a.png".into()));
}

#[test]
fn tampered_paths_are_not_clean() {
    for path in ["", ".", ".env", "/a", "a//b", "a/../b", "a\\b", "a\0", "~/a", "c:a", "a/"] {
        assert!(!is_clean_path(path), "{path:?}");
    }
}

#[test]
fn a_placeholder_gives_position_name_and_type() {
    let expected = "[generated media 1/2 omitted: ___a).png (image/png)]";
    assert_eq!(placeholder(1, 2, "../\u{202E}a].png", " IMAGE/png"), expected);
    assert_eq!(sanitize_mime("image/png; a=b"), UNKNOWN_MIME);
}

fn hostile() -> impl Strategy<Value = String> {
    const PIECES: &[&str] = &[
        "/",
        "\\",
        "..",
        ".",
        " ",
        "~",
        "c:",
        "a",
        "con",
        ".png",
        "\0",
        "\u{202E}",
        "\u{85}",
        "<",
        "image/",
        "ééééééééééééééééééééééééééééé",
        "save as ",
        "\"",
        "“",
        "filename=",
    ];
    prop_oneof![4 => soup(PIECES, 16), 1 => prop::collection::vec(any::<char>(), 0..300).prop_map(String::from_iter)]
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn no_name_leads_outside_the_project(
        marker in prop::option::of(hostile()), prompt in hostile(), provider in hostile(),
    ) {
        let names = Names { marker: marker.as_deref(), prompt: name_from_prompt(&prompt), provider: Some(&provider) };
        for path in Destination::choose(names, 1, PNG).candidates().take(2) {
            prop_assert!(Path::new(&path).components().all(|it| matches!(it, Component::Normal(_))));
            prop_assert!(is_clean_path(&path) && path.to_lowercase().ends_with(".png"), "{}", path);
            let name = path.rsplit('/').next().unwrap();
            prop_assert_eq!(sanitize_name(name), name);
        }
    }

    #[test]
    fn every_field_is_bounded_inert_and_stable(name in hostile(), mime in hostile()) {
        let (clean, kind) = (sanitize_name(&name), sanitize_mime(&mime));
        prop_assert!(clean.len() <= MAX_FIELD && kind.len() <= MAX_FIELD);
        prop_assert!(!clean.contains(['/', '\\', '<', '>']) && !clean.contains(".."));
        prop_assert_eq!((sanitize_name(&clean), sanitize_mime(&kind)), (clean, kind));
        for line in [placeholder(usize::MAX, usize::MAX, &name, &mime), sanitize_message(&name)] {
            prop_assert!(line.len() <= MAX_MESSAGE && visible_line(&line) == line);
        }
    }

    #[test]
    fn markers_are_cut_wherever_chunks_split(
        text in soup(&["[media-file: ", "[media-file: a]", "é", "]", "\r", "\n", "\n", " "], 14),
        size in 1..9usize,
    ) {
        prop_assert_eq!(filtered(&text, size), filtered(&text, 1000));
    }
}
