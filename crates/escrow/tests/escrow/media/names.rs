//! Which name and place an item gets.

use std::os::unix::fs::symlink;

use escrow_testkit::base64;
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use serde_json::{Value, json};

use super::*;
use crate::world;

#[test]
fn the_marker_outranks_the_prompt_and_that_outranks_the_provider() {
    let world = world(&[]);
    let named = |text, name| Reply::text(text).and_raw_image("image/png", name, &base64(&png(0)));
    let asked = "Draw a logo and save it as assets/logo.png";
    let marked = "A rather long first line.\n[media-file: art/fox.png]\nAfter.";
    let run = ask(&world, GEMINI, asked, named(marked, "given.png"), &[]);
    assert_eq!(
        (saved(&run), text(&run)),
        (vec!["art/fox.png".into()], "A rather long first line.\nAfter.".into())
    );
    let export = world.escrow(&["sessions", "export", run.end()["session"].as_str().unwrap()]);
    assert!(!export.exits(0).stdout.contains("media-file"));
    assert_eq!(
        saved(&ask(&world, GEMINI, asked, named("", "given.png"), &[])),
        ["assets/logo.png"]
    );
    assert_eq!(saved(&ask(&world, GEMINI, "go", named("", "given.png"), &[])), ["given.png"]);
    let two = ask(&world, GEMINI, asked, drawing("").and_image(&png(1)), &[]);
    assert_eq!(saved(&two), ["generated-1.png", "generated-2.png"]);
    // With no image to name, the line is only text.
    assert!(text(&world.run([Reply::text(marked)], &[])).contains("[media-file: art/fox.png]"));
}

#[test]
fn the_bytes_decide_the_extension_and_the_notice_names_the_final_path() {
    let world = world(&[("photo.jpg", "the user's")]);
    let run =
        ask(&world, GEMINI, "go", Reply::text("[media-file: photo.png]").and_image(JPEG), &[]);
    assert_eq!(
        (saved(&run), field(&run, "media", "mime")),
        (vec!["photo-1.jpg".into()], vec!["image/jpeg".into()])
    );
    assert!(
        matches!(&warnings(&run)[..], [only] if only.contains("corrected") && only.contains("photo-1.jpg"))
    );
    ask(&world, GEMINI, "go", Reply::text("").and_image(JPEG), &[])
        .says("corrected: it was saved as generated-1.jpg");
}

#[test]
fn a_place_that_is_outside_protected_or_unusable_is_redirected() {
    let world = world(&[("README.md", ""), ("art/keep", "")]);
    world.commit("start");
    world.git(&["config", "core.hooksPath", "tools/hooks"]);
    symlink(world.home(), world.path("away")).unwrap();
    symlink(".git", world.path("inward")).unwrap();
    symlink("art", world.path("pictures")).unwrap();
    let home = world.home().display().to_string();
    let folders = [
        "..",
        &home,
        "~",
        ".git",
        ".github/workflows",
        "away",
        "inward",
        "tools/hooks",
        "README.md",
        "README.md/deeper",
        "node_modules/x",
    ];
    for (number, folder) in folders.iter().enumerate() {
        let reply = drawing(&format!("[media-file: {folder}/p{number}.png]"));
        let run = ask(&world, GEMINI, "go", reply, &[]).ends("applied", None);
        assert_eq!(saved(&run), [format!("p{number}.png")], "{folder}");
        assert!(
            matches!(&warnings(&run)[..], [only] if only.ends_with(&format!("as p{number}.png.")) && !only.contains('/'))
        );
    }
    assert!(World::files_under(&world.home()).is_empty());
    assert_eq!(
        saved(&ask(&world, GEMINI, "go", drawing("[media-file: pictures/a.png]"), &[])),
        ["art/a.png"]
    );
    assert_eq!(
        saved(&ask(&world, GEMINI, "go", drawing("[media-file: lefthook.png]"), &[])),
        ["generated-1.png"]
    );
}

#[test]
fn the_suffix_is_chosen_at_landing_and_the_model_hears_of_it() {
    let world = world(&[]);
    let held = ask(&world, GEMINI, "go", drawing("[media-file: logo.png]"), &["--review"]);
    assert!(saved(&held.ends("held", Some("review"))).is_empty() && !world.has("logo.png"));
    world.write("logo.png", "the user's");
    world.escrow(&["apply"]).exits(0).says("logo-1.png");
    assert_eq!(
        (world.read("logo.png"), bytes(&world, "logo-1.png")),
        ("the user's".into(), png(0))
    );
    let project = crate::attended::Attended::new(&world).conversation.project().clone();
    let [media] = &project.media().list().unwrap()[..] else { panic!("one item was made") };
    assert_eq!((media.path.as_str(), project.media().open(media)), ("logo-1.png", Some(png(0))));
    let next = ask(&world, GEMINI, "go", Reply::done(), &["--continue"]);
    assert!(next.requests[0].text.contains("that generated file is logo-1.png"));
}

#[test]
fn an_image_that_the_turn_moves_or_deletes_is_followed() {
    let world = world(&[]);
    let script = [
        Reply::call("rename_file", json!({"from": "generated-1.png", "to": "art/a.png"}))
            .and_call("delete_file", json!({"path": "generated-2.png"}))
            .and_image(&png(1))
            .and_image(&png(2)),
        Reply::done(),
    ];
    assert_eq!(saved(&world.run(script, &[]).ends("applied", None)), ["art/a.png"]);
}

fn hostile_text() -> impl Strategy<Value = String> {
    let known = vec![
        "..", "../", "/", "\\", "~", ".", ".git/", ".env", "away/", "home/", "C:", "\0",
        "\u{202e}", "\u{85}", "<b>", " ", "CON", ".png", ".sh", "image/", "; x=y", "]", "a",
    ];
    let piece = prop_oneof![
        6 => prop::sample::select(known).prop_map(str::to_owned),
        2 => "\\PC{1,6}",
        1 => "[é語a]{30,90}",
    ];
    prop::collection::vec(piece, 0..7).prop_map(|pieces| pieces.concat())
}

#[track_caller]
fn assert_bounded(media: &Value) {
    for key in ["path", "name", "mime"] {
        let text = media[key].as_str().unwrap();
        let is_bad = |it: char| it.is_control() || "\u{202e}<>\\".contains(it);
        assert!(
            (1..=128).contains(&text.len()) && !text.contains(is_bad) && !text.contains(".."),
            "{media}"
        );
    }
}

#[test]
fn no_name_or_type_writes_outside_the_project_or_passes_a_bound() {
    const ITEMS: usize = 30;
    let mut runner = TestRunner::deterministic();
    let items = prop::collection::vec(
        (hostile_text(), hostile_text(), hostile_text(), any::<bool>()),
        ITEMS,
    );
    for round in 0..10 {
        let world = world(&[]);
        symlink(world.home(), world.path("away")).unwrap();
        let items = items.new_tree(&mut runner).unwrap().current();
        let markers = items.iter().map(|(marker, ..)| format!("[media-file: {marker}]\n"));
        let mut reply = Reply::text(markers.take(round % 2 * ITEMS).collect::<String>());
        for (_, name, mime, is_image) in &items {
            let content = if *is_image { png(0) } else { b"#!/bin/sh".to_vec() };
            reply = reply.and_raw_image(mime, name, &base64(&content));
        }
        let run = ask(&world, GEMINI, "go", reply, &[]).ends("applied", None);
        let mut made: Vec<_> = saved(&run).iter().map(|path| world.path(path)).collect();
        made.sort();
        assert_eq!(made.len(), ITEMS, "{items:?}\n{:?}", warnings(&run));
        let mut written = World::files_under(world.root());
        written.retain(|path, _| !path.starts_with(world.escrow_home()));
        assert_eq!(written.into_keys().collect::<Vec<_>>(), made);
        assert!(saved(&run).iter().all(
            |path| !path.starts_with('.') && (path.ends_with(".png") || path.ends_with(".bin"))
        ));
        run.events("media").iter().for_each(assert_bounded);
        assert!(warnings(&run).iter().all(|warning| warning.len() <= 512));
        let next = world.run([Reply::done()], &["--continue"]).requests[0].json();
        let said = next["messages"].as_array().unwrap().iter().find(|it| it["role"] == "assistant");
        let lines = said.unwrap()["content"].as_str().unwrap().lines();
        let placeholders =
            lines.filter(|line| line.starts_with("[generated media") && line.len() <= 512);
        assert_eq!(placeholders.count(), ITEMS);
    }
}
