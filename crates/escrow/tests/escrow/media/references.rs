//! The transcript, later requests and the manifest hold references, and only a true one selects a file.

use std::os::unix::fs::symlink;

use escrow_agent::Media;
use escrow_testkit::base64;
use serde_json::json;

use super::*;
use crate::attended::Attended;
use crate::world;

#[test]
fn every_provider_gets_the_same_placeholder_and_nothing_stored_has_the_bytes() {
    let (world, image) = (world(&[]), png(2 << 20));
    let first =
        ask(&world, GEMINI, "go", Reply::text("").and_image(&image), &[]).ends("applied", None);
    let line = "[generated media 1/1 omitted: generated-1.png (image/png)]";
    for model in [GEMINI, "openai/m", "anthropic/m", "compatible/m"] {
        let request = ask(&world, model, "more", Reply::done(), &["--continue"]).requests.remove(0);
        assert_eq!(request.text.matches(line).count(), 1, "{model}");
        assert!(request.text.len() < 20_000, "{model}");
    }
    let session = first.end()["session"].clone();
    let export = world.escrow(&["sessions", "export", session.as_str().unwrap()]).exits(0).stdout;
    assert!(export.len() < 20_000 && !export.contains(&base64(&image[..60])));
    let reference = json!({"owner": session, "path": "generated-1.png", "mime": "image/png", "name": "generated-1.png", "bytes": image.len()});
    let export: serde_json::Value = serde_json::from_str(&export).unwrap();
    assert_eq!(
        export.to_string().matches(&reference.to_string()).count(),
        2,
        "as staged, and as landed"
    );
    let mut stored = World::files_under(&world.escrow_home());
    stored.retain(|path, _| path.to_string_lossy().contains("escrow.db"));
    assert!((1..1 << 20).contains(&stored.values().map(Vec::len).sum::<usize>()));
}

#[test]
fn a_summary_is_given_each_item_once() {
    let world = world(&[]);
    let mut person = Attended::new(&world);
    person.prompt([drawing("")], &[]);
    person.prompt([Reply::done()], &[]);
    let server = Server::start([Reply::text("In short.")]);
    person.options.base_url = Some(server.url());
    let channel = escrow_agent::Channel::unattended(drop);
    person.runtime.block_on(person.conversation.compact(&person.options, &channel)).unwrap();
    assert_eq!(server.requests()[0].text.matches("[generated media 1/1").count(), 1);
}

#[test]
fn only_a_recorded_reference_to_an_unchanged_file_opens() {
    let world = world(&[(".env", "TOKEN=made-up-secret-123456\n")]);
    world.write("other.png", png(0));
    let mut person = Attended::new(&world);
    person.prompt([drawing("[media-file: art/a.png]")], &[]);
    let (project, id) = (person.conversation.project().clone(), person.conversation.id());
    let media = project.media().of(id).unwrap().remove(0);
    assert_eq!(project.media().open(&media), Some(png(0)));

    let absolute = world.path("art/a.png").display().to_string();
    for path in
        [".env", "other.png", &absolute, "art/../art/a.png", "art\\a.png", "art/a.png\0", ""]
    {
        assert_eq!(
            project.media().open(&Media { path: path.into(), ..media.clone() }),
            None,
            "{path}"
        );
    }
    assert_eq!(project.media().open(&Media { mime: "text/html".into(), ..media.clone() }), None);
    let stranger = person.conversation.engine().new_conversation(&project).unwrap().id();
    assert_eq!(project.media().open(&Media { owner: stranger, ..media.clone() }), None);
    let tampered = json!({"owner": id, "path": "../.env", "mime": "text/html; x", "name": "<b>\u{202e}/..", "bytes": 1});
    let read: Media = serde_json::from_value(tampered).unwrap();
    assert_eq!([read.path, read.mime, read.name], ["", "application/octet-stream", "_b____"]);

    world.write("art/a.png", vec![0; png(0).len()]);
    assert_eq!(project.media().open(&media), None, "other content");
    fs::remove_file(world.path("art/a.png")).unwrap();
    symlink("../other.png", world.path("art/a.png")).unwrap();
    assert_eq!(project.media().open(&media), None, "a link to the same content");
    fs::remove_dir_all(world.path("art")).unwrap();
    world.write("real/a.png", png(0));
    symlink("real", world.path("art")).unwrap();
    assert_eq!(project.media().open(&media), None, "a linked folder");
}

#[test]
fn a_fork_keeps_the_owner_and_deleting_the_owner_keeps_the_file() {
    let world = world(&[]);
    let mut person = Attended::new(&world);
    person.prompt([drawing("")], &[]);
    let (project, id) = (person.conversation.project().clone(), person.conversation.id());
    let fork = person.conversation.engine().fork(id, None).unwrap().id;
    let media = project.media().of(fork).unwrap().remove(0);
    assert_eq!((media.owner, project.media().open(&media)), (id, Some(png(0))));
    assert_eq!(project.media().list().unwrap(), std::slice::from_ref(&media));
    person.conversation.engine().delete(id).unwrap();
    assert_eq!((project.media().open(&media), project.media().list().unwrap()), (None, vec![]));
    assert_eq!(bytes(&world, "generated-1.png"), png(0));
}

#[test]
fn the_manifest_has_only_what_has_landed() {
    let world = world(&[]);
    let two = drawing("").and_image(&png(1));
    ask(&world, GEMINI, "go", two, &["--review"]).ends("held", Some("review"));
    let project = Attended::new(&world).conversation.project().clone();
    let recorded =
        || project.media().list().unwrap().into_iter().map(|it| it.path).collect::<Vec<_>>();
    assert!(recorded().is_empty());
    world.escrow(&["apply", "--only", "generated-2.png"]).exits(0);
    assert_eq!(recorded(), ["generated-2.png"]);
    world.escrow(&["apply"]).exits(0);
    assert_eq!(recorded(), ["generated-1.png", "generated-2.png"]);
    world.escrow(&["undo"]).exits(0);
    assert!(recorded().is_empty());
    world.escrow(&["redo"]).exits(0);
    assert!(
        project.media().list().unwrap().iter().filter_map(|it| project.media().open(it)).count()
            == 2
    );
}
