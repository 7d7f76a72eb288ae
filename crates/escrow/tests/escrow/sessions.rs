//! Stored conversations, and what the model can do besides editing.

use escrow_testkit::{End, Reply, Run, Server, World};
use serde_json::json;

use crate::attended::Attended;
use crate::world;

fn session(run: &Run) -> String {
    run.end()["session"].as_str().unwrap().to_owned()
}

#[test]
fn no_message_text_lies_in_the_data_folder_in_the_clear() {
    let world = world(&[("a.txt", "quokka-file")]);
    let script = [
        Reply::read("a.txt").thinking("quokka-thought"),
        Reply::shell("echo quokka-command"),
        Reply::text("quokka-cut").ending(End::Cut),
        Reply::text("quokka-answer"),
    ];
    let run = world.prompt("quokka-prompt", script, &["--debug"]).ends("unchanged", None);
    for (path, bytes) in World::files_under(&world.escrow_home()) {
        assert!(!String::from_utf8_lossy(&bytes).contains("quokka"), "{}", path.display());
    }
    assert!(!run.stderr.contains("quokka"));
    let export = world
        .escrow(&["sessions", "export", &session(&run)])
        .says("quokka-prompt")
        .says("quokka-cut")
        .says("quokka-answer");
    assert_eq!(export.lines()[0]["title"], "quokka-prompt");
}

#[test]
fn a_conversation_is_continued_searched_forked_and_deleted() {
    let world = world(&[]);
    let first = session(&world.prompt(
        "Plant tulips",
        [Reply::write("a.txt", "a"), Reply::text("They bloom in April.")],
        &[],
    ));
    let other = session(&world.prompt("Something else", [Reply::done()], &[]));
    assert_eq!(session(&world.run([Reply::done()], &["--continue"])), other);
    world.escrow(&["sessions", "list"]).says("Plant tulips").says("Something else");
    assert_eq!(
        world.escrow(&["sessions", "search", "april", "--json"]).lines()[0]["conversation"]["id"],
        first
    );

    let fork = world.escrow(&["sessions", "fork", &first]).exits(0).stdout.trim().to_owned();
    world.escrow(&["sessions", "delete", &first]).exits(0);
    world.escrow(&["sessions", "show", &first]).exits(2);
    assert!(
        world.run([Reply::done()], &["--session", &fork]).requests[0]
            .text
            .contains("bloom in April")
    );
    assert!(world.has("a.txt"));
    world.escrow(&["audit", "verify"]).exits(0);
}

#[test]
fn the_prompt_can_come_from_standard_input() {
    let (world, server) =
        (world(&[("prompt", "From a pipe.\r\n")]), Server::start([Reply::done()]));
    Run::of(
        world
            .turn(&server)
            .arg("-")
            .stdin(std::fs::File::open(world.path("prompt")).unwrap())
            .output()
            .unwrap(),
    )
    .exits(0);
    assert!(server.requests()[0].text.contains("From a pipe."));
}

#[test]
fn several_processes_share_one_store_and_one_project() {
    let world = world(&[]);
    std::thread::scope(|scope| {
        for number in 0..6 {
            let world = &world;
            scope.spawn(move || {
                world
                    .run([Reply::write(&format!("{number}.txt"), "x"), Reply::done()], &[])
                    .ends("applied", None)
            });
        }
    });
    assert_eq!((world.snapshot().len(), world.escrow(&["log", "--json"]).lines().len()), (6, 6));
    world.escrow(&["audit", "verify"]).exits(0);
}

#[test]
fn the_model_searches_and_reads_only_this_projects_conversations() {
    let world = world(&[("sub/x", "")]);
    let here =
        session(&world.prompt("Name the port", [Reply::text("The port is 4711.")], &["--trust"]));
    let elsewhere =
        session(&world.prompt("Name the port", [Reply::text("The port is 9999.")], &["-C", "sub"]));
    let calls = Reply::call("search_conversations", json!({"query": "port"}))
        .and_call("read_conversation", json!({"id": here}))
        .and_call("read_conversation", json!({"id": elsewhere}));
    let run = world.run([calls, Reply::done()], &["--trust"]);
    assert!(
        run.output(0).contains("4711")
            && !run.output(0).contains("9999")
            && run.output(1).contains("4711")
    );
    run.error(2);
    assert!(run.events("taint").is_empty());
}

#[test]
fn ask_and_plan_modes_change_nothing() {
    for mode in ["ask", "plan"] {
        let world = world(&[("a.txt", "a")]);
        let run = world
            .run(
                [
                    Reply::read("a.txt"),
                    Reply::write("a.txt", "b"),
                    Reply::shell("echo c > a.txt"),
                    Reply::done(),
                ],
                &["--mode", mode],
            )
            .ends("unchanged", None);
        assert_eq!(
            run.results().iter().map(|(ok, _)| *ok).collect::<Vec<_>>(),
            [true, false, true]
        );
        assert_eq!(world.read("a.txt"), "a");
        assert!(!run.requests[0].tools().contains(&"write_file".to_owned()));
    }
}

#[test]
fn the_explorer_only_reads_has_its_own_context_and_spends_the_turns_budget() {
    let world = world(&[("a.txt", "BULKY CONTENT")]);
    let script = || {
        [
            Reply::call("explore", json!({"task": "find it"})),
            Reply::read("a.txt"),
            Reply::write("b.txt", "b"),
            Reply::text("It is in a.txt."),
            Reply::done(),
        ]
    };
    let run = world.prompt("MAIN PROMPT", script(), &[]).ends("unchanged", None);
    assert_eq!(run.output(0), "It is in a.txt.");
    assert!(
        !run.requests[1].text.contains("MAIN PROMPT") && !run.requests[4].text.contains("BULKY")
    );
    assert_eq!(
        world.run(script(), &["--max-steps", "3"]).ends("failed", Some("budget")).requests.len(),
        3
    );
}

#[test]
fn the_model_keeps_a_to_do_list_and_asks_a_person_if_there_is_one() {
    let world = world(&[]);
    let script = || {
        let todos = Reply::call(
            "update_todos",
            json!({"todos": [{"content": "Test", "status": "in_progress"}]}),
        );
        [
            todos,
            Reply::call("ask_user", json!({"question": "Which?", "options": ["teal", "red"]})),
            Reply::done(),
        ]
    };
    let run = world.run(script(), &[]);
    assert_eq!(run.events("todos")[0]["items"][0]["content"], "Test");
    assert!(run.error(1).contains("Nobody answered"));
    assert_eq!(Attended::new(&world).prompt(script(), &[]).results()[1], (true, "teal"));
}

#[test]
fn a_fork_is_told_that_it_lacks_the_held_changes() {
    let world = world(&[]);
    let first = session(&world.run([Reply::write("a.txt", "a"), Reply::done()], &["--review"]));
    let fork = world.escrow(&["sessions", "fork", &first]).exits(0).stdout;
    let run = world.run([Reply::read("a.txt"), Reply::done()], &["--session", fork.trim()]);
    assert!(
        run.error(0).contains("does not exist") && run.requests[0].text.contains("nor your stage")
    );
}
