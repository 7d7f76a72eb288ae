//! Action tags: the same effects as tools, and unsafe for good once one response was.

use escrow_testkit::{End, Reply, Run, World};

use crate::world;

fn write(path: &str) -> Reply {
    Reply::text(format!("Here it is.\n<escrow-write path=\"{path}\">\ncontent\n</escrow-write>\n"))
}

fn replace(search: &str) -> Reply {
    Reply::text(format!(
        "<dyad-search-replace path=\"a.txt\">\n<<<<<<< SEARCH\n{search}\n=======\nnew\n>>>>>>> REPLACE\n</dyad-search-replace>"
    ))
}

fn tagged(world: &World, script: impl IntoIterator<Item = Reply>, options: &[&str]) -> Run {
    world.run(script, &[&["--actions", "tags", "--retries", "0"], options].concat())
}

#[test]
fn tags_act_in_the_order_written_in_one_request() {
    let world = world(&[("old.txt", "old\n"), ("gone.txt", "")]);
    let text = "<think><dyad-delete path=\"old.txt\"></dyad-delete></think>Done: a < b.\n\
        <dyad-write file=\"a.txt\" description=\"a <b> tag\">\n```txt\nfirst\n```\n</dyad-write>\
        <escrow-rename from=\"a.txt\" to=\"b.txt\"></escrow-rename><dyad-copy from=\"old.txt\" to=\"copy.txt\"></dyad-copy>\
        <dyad-delete path=\"gone.txt\"></dyad-delete><dyad-chat-summary>Tidy up</dyad-chat-summary>";
    let run = tagged(
        &world,
        [Reply::text(text).thinking("<escrow-write path=\"no.txt\">x</escrow-write>")],
        &[],
    )
    .ends("applied", None);
    assert_eq!((run.requests.len(), run.requests[0].tools().len()), (1, 0));
    let names: Vec<_> =
        world.snapshot().into_keys().map(|path| path.file_name().unwrap().to_owned()).collect();
    assert_eq!(names, ["b.txt", "copy.txt", "old.txt"]);
    assert_eq!(world.read("b.txt"), "first\n");
    world.escrow(&["sessions"]).says("Tidy up");
}

#[test]
fn complete_tags_in_an_unsafe_response_are_held_and_apply_lands_them() {
    for (end, reason) in [
        (End::Length, "length"),
        (End::Error, "provider_error"),
        (End::Filter, "content_filter"),
        (End::Unknown, "unknown_finish"),
        (End::Eof, "disconnected"),
        (End::Cut, "disconnected"),
    ] {
        let world = world(&[]);
        let run = tagged(&world, [write("a.txt").ending(end), Reply::done()], &[])
            .ends("held", Some(reason));
        assert!(
            !world.has("a.txt")
                && run.events("tool_call").is_empty()
                && run.events("retry").is_empty()
        );
        world
            .escrow(&["sessions", "show", run.end()["session"].as_str().unwrap()])
            .says("<escrow-write");
        world.escrow(&["apply"]).exits(0);
        assert_eq!(world.read("a.txt"), "content\n");
    }
}

#[test]
fn unsafe_is_sticky_over_responses_and_restarts() {
    let failing = |path: &str| {
        Reply::text(format!(
            "<escrow-write path=\"{path}\">x</escrow-write><dyad-search-replace path=\"a.txt\">\n<<<<<<< SEARCH\nabsent\n=======\nnew\n>>>>>>> REPLACE\n</dyad-search-replace>"
        ))
    };
    let cases = [
        (vec![failing("b.txt"), replace("old")], "applied", None),
        (vec![write("b.txt").ending(End::Length), replace("old")], "held", Some("length")),
        (
            vec![failing("b.txt"), replace("old").ending(End::Filter)],
            "held",
            Some("content_filter"),
        ),
        (
            vec![failing("b.txt"), write("c.txt").ending(End::Length), replace("old")],
            "held",
            Some("length"),
        ),
    ];
    for (script, outcome, reason) in cases {
        let (world, responses) = (world(&[("a.txt", "old\n")]), script.len());
        assert_eq!(tagged(&world, script, &[]).ends(outcome, reason).requests.len(), responses);
        tagged(&world, [write("d.txt")], &["--continue"]).ends(outcome, reason);
        assert_eq!(world.has("b.txt"), reason.is_none());
    }
}

#[test]
fn a_cut_tag_is_continued_at_most_twice() {
    let world = world(&[]);
    let start = || Reply::text("<escrow-write path=\"a.txt\">\nfirst ha").ending(End::Length);
    tagged(&world, [start(), Reply::text("lf, second half\n</escrow-write>")], &[])
        .ends("held", Some("length"));
    world.escrow(&["apply"]).exits(0);
    assert_eq!(world.read("a.txt"), "first half, second half\n");
    let run = tagged(&world, [start(), Reply::text("more").ending(End::Length)], &[])
        .ends("failed", Some("length"));
    assert_eq!(run.requests.len(), 3);
}

#[test]
fn an_action_that_fails_or_cannot_be_understood_holds_the_turn() {
    let world = world(&[("a.txt", "old\n")]);
    let good = "<escrow-write path=\"b.txt\">b</escrow-write>";
    let bad_edit = "<dyad-search-replace path=\"a.txt\">\n<<<<<<< SEARCH\nabsent\n=======\nnew\n>>>>>>> REPLACE\n</dyad-search-replace>";
    assert_eq!(
        tagged(&world, [Reply::text(format!("{good}{bad_edit}"))], &[])
            .ends("held", Some("malformed"))
            .requests
            .len(),
        3
    );
    for bad in [
        "<escrow-write>no path</escrow-write>",
        "<escrow-write path=\"../out\">x</escrow-write>",
        "<escrow-write path=\"c\"><dyad-delete path=\"a.txt\"></dyad-delete></escrow-write>",
        "<escrow-write path=\"c\">never closed",
    ] {
        tagged(&world, [Reply::text(format!("{good}{bad}")), Reply::done()], &[])
            .ends("held", Some("malformed"));
    }
    assert_eq!(world.snapshot().len(), 1);
}

#[test]
fn the_model_gets_a_map_and_the_relevant_files_within_a_budget() {
    let filler = "filler text\n".repeat(200);
    let world = world(&[
        ("src/billing.rs", "BILLING"),
        ("docs/always.md", "ALWAYS"),
        ("private/billing.md", "EXCLUDED"),
    ]);
    (0..60).for_each(|number| world.write(&format!("other/{number}.txt"), &filler));
    world.configure("[models.'compatible/scripted']\ntools = false\n[context]\ntokens = 3000\ninclude = ['docs']\nexclude = ['private']");
    let sent = world.prompt("Mend the billing", [Reply::done()], &[]).requests.remove(0).text;
    assert!(
        ["BILLING", "ALWAYS", "other/59.txt", "escrow-write"]
            .iter()
            .all(|part| sent.contains(part))
    );
    assert!(!sent.contains("EXCLUDED") && sent.len() < 18_000);
}

#[test]
fn one_repair_does_not_stand_for_two_failed_edits() {
    let edit = |search: &str| {
        format!(
            "<escrow-search-replace path=\"a.txt\">\n<<<<<<< SEARCH\n{search}\n=======\nnew\n>>>>>>> REPLACE\n</escrow-search-replace>"
        )
    };
    let two = |first: &str, second: &str| Reply::text(edit(first) + &edit(second));
    for (repairs, outcome, reason) in [
        (vec![replace("one"), Reply::done()], "held", Some("malformed")),
        (vec![two("one", "two")], "applied", None),
        (vec![two("one", "absent"), replace("two")], "applied", None),
        (vec![replace("one"), write("a.txt")], "applied", None),
    ] {
        let world = world(&[("a.txt", "one\ntwo\n")]);
        tagged(&world, [two("absent", "missing")].into_iter().chain(repairs), &[])
            .ends(outcome, reason);
    }
}

#[test]
fn a_tag_follows_the_consent_rule_of_the_tool_that_does_its_job() {
    let world = world(&[("a.txt", "old\n")]);
    world.configure("[consent]\nedit_file = 'never'\nwrite_file = 'never'");
    let before = world.snapshot();
    for reply in [replace("old"), Reply::text("<escrow-copy from=\"a.txt\" to=\"b.txt\" />")] {
        tagged(&world, [reply], &[]).exits(1).says("to never");
    }
    assert_eq!(world.snapshot(), before);
}

#[test]
fn tags_from_a_model_that_has_tools_get_a_warning() {
    world(&[]).run([write("a.txt")], &[]).ends("unchanged", None).says("--actions tags");
}
