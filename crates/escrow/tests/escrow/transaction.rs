//! A turn lands whole, or is held whole.

use escrow_testkit::{End, Reply, Server, wait_until};
use serde_json::json;

use crate::world;

const LINES: &str = "one\ntwo\nthree\nfour\nfive\nsix\nseven\neight\n";

#[test]
fn a_turn_reads_edits_tests_and_lands_only_at_its_end() {
    let world = world(&[("sum.sh", "echo $((1 - 2))\n"), ("test.sh", "test $(sh sum.sh) = 3\n")]);
    let file = world.path("sum.sh");
    let untouched =
        move || assert_eq!(std::fs::read_to_string(&file).unwrap(), "echo $((1 - 2))\n");
    let script = [
        Reply::shell("sh test.sh"),
        Reply::read("sum.sh"),
        Reply::edit("sum.sh", "1 - 2", "1 + 2"),
        Reply::shell("sh test.sh"),
        Reply::text("Fixed.").after(untouched),
    ];
    let run = world.run(script, &["--retries", "0"]).ends("applied", None);
    assert!(run.error(0).contains('1'));
    assert_eq!(run.output(1), "echo $((1 - 2))\n");
    run.output(3);
    assert_eq!(run.end()["changes"], json!([{"path": "sum.sh", "kind": "modified"}]));
    assert_eq!(world.read("sum.sh"), "echo $((1 + 2))\n");
}

#[test]
fn no_call_of_an_unfinished_response_runs() {
    let endings = [
        (End::Length, "length"),
        (End::Filter, "content_filter"),
        (End::Unknown, "unknown_finish"),
        (End::Error, "provider_error"),
        (End::Eof, "disconnected"),
        (End::Cut, "disconnected"),
    ];
    for (end, reason) in endings {
        let world = world(&[("a.txt", "old\n")]);
        let before = world.snapshot();
        let run = world
            .run([Reply::write("a.txt", "new\n").ending(end)], &["--retries", "0"])
            .ends("failed", Some(reason));
        assert_eq!((run.events("tool_call").len(), run.requests.len()), (0, 1));
        assert_eq!(world.snapshot(), before);
    }
}

#[test]
fn a_cut_stream_holds_the_earlier_steps_until_a_person_applies_them() {
    let world = world(&[("a.txt", "old\n"), ("gone.txt", "x\n")]);
    let before = world.snapshot();
    let script = [
        Reply::write("a.txt", "new\n"),
        Reply::shell("rm gone.txt; echo made > b.txt"),
        Reply::text("Now I").ending(End::Cut),
    ];
    let run = world.run(script, &["--retries", "0"]).ends("held", Some("disconnected"));
    assert_eq!(world.snapshot(), before);
    world
        .escrow(&["status"])
        .exits(0)
        .says(run.end()["turn"].as_str().unwrap())
        .says("disconnected")
        .says("D gone.txt");
    world
        .escrow(&["sessions", "show", run.end()["session"].as_str().unwrap()])
        .says("withheld (disconnected): Now I");
    world.escrow(&["apply"]).exits(0);
    assert_eq!(
        (world.read("a.txt"), world.read("b.txt"), world.has("gone.txt")),
        ("new\n".into(), "made\n".into(), false)
    );
    world.escrow(&["undo"]).exits(0);
    assert_eq!(world.snapshot(), before);
    world.escrow(&["redo"]).exits(0);
    assert_eq!(world.read("b.txt"), "made\n");
    world.escrow(&["apply"]).exits(1).says("no held turn");
}

#[test]
fn a_retry_leaves_the_dropped_response_out_and_runs_no_tool_twice() {
    let world = world(&[]);
    let append = || Reply::shell("echo line >> log.txt");
    let run = world
        .run([append(), append().saying("DROPPED").ending(End::Length), Reply::done()], &[])
        .ends("applied", None);
    assert_eq!(world.read("log.txt"), "line\n");
    assert_eq!(run.events("retry")[0]["reason"], "length");
    assert!(
        !run.requests[2].text.contains("DROPPED")
            && run.requests[2].text.contains("smaller pieces")
    );
}

#[test]
fn retries_are_bounded_and_a_refusal_gets_none() {
    let world = world(&[]);
    let busy = Reply::http(429, "application/json", r#"{"error":{"message":"slow down"}}"#)
        .header("retry-after", "0");
    assert_eq!(
        world
            .run([busy], &["--retries", "2"])
            .ends("failed", Some("provider_error"))
            .requests
            .len(),
        3
    );
    assert_eq!(
        world
            .run([Reply::text("No").ending(End::Filter)], &[])
            .ends("failed", Some("content_filter"))
            .requests
            .len(),
        1
    );
}

#[test]
fn a_silent_server_is_given_up_on() {
    let world = world(&[]);
    world.configure("idle_timeout_seconds = 1");
    world
        .run([Reply::text("Hm").ending(End::Hang)], &["--retries", "0"])
        .ends("failed", Some("disconnected"));
}

#[test]
fn broken_arguments_void_the_whole_response_but_a_wrong_schema_is_only_a_tool_error() {
    let world = world(&[]);
    let broken =
        Reply::write("a.txt", "a").and_raw_call("write_file", r#"{"path":"b.txt","content":"b"#);
    world.run([broken], &["--retries", "0"]).ends("failed", Some("malformed"));
    assert!(!world.has("a.txt"));
    let wrong =
        Reply::call("write_file", json!({"path": "b.txt"})).and_call("no_such_tool", json!({}));
    let run = world.run([wrong, Reply::done()], &[]).ends("unchanged", None);
    assert!(run.error(0).contains("content") && run.error(1).contains("no such tool"));
    assert_eq!(run.events("tool_call").len(), 2);
}

#[test]
fn parallel_calls_take_effect_in_their_order() {
    let world = world(&[]);
    let calls = Reply::write("a.txt", "1\n")
        .and_call("read_file", json!({"path": "a.txt"}))
        .and_call("shell", json!({"command": "echo 2 >> a.txt"}))
        .and_call("read_file", json!({"path": "a.txt"}));
    let run = world.run([calls, Reply::done()], &[]).ends("applied", None);
    assert_eq!((run.output(1), run.output(3)), ("1\n".into(), "1\n2\n".into()));
    assert!(run.output(2).contains("modified a.txt"));
}

#[test]
fn held_stays_held_and_a_follow_up_joins_it() {
    let world = world(&[]);
    let first = world
        .run([Reply::write("a.txt", "a\n"), Reply::done().ending(End::Eof)], &["--retries", "0"])
        .ends("held", Some("disconnected"));
    let second = world
        .run([Reply::shell("cp a.txt b.txt"), Reply::done()], &["--continue"])
        .ends("held", Some("disconnected"));
    assert_eq!(first.end()["turn"], second.end()["turn"]);
    assert!(!world.has("a.txt"));
    world.escrow(&["apply", "--only", "b.txt"]).exits(0).says("still held");
    assert_eq!((world.has("a.txt"), world.has("b.txt")), (false, true));
    world.escrow(&["discard"]).exits(0);
    world.escrow(&["status"]).says("No turn is held");
    world.escrow(&["undo"]).exits(0);
    assert!(world.snapshot().is_empty());
}

#[test]
fn review_holds_a_safe_turn_and_its_diff_is_a_patch_that_git_takes() {
    let world = world(&[("a.txt", "old\n"), ("b.txt", LINES), ("c.txt", "no newline")]);
    world.commit("start");
    let script = [
        Reply::shell(
            "echo new > a.txt; mv b.txt 'b 2.txt'; rm c.txt; printf '\\0\\1' > bin; chmod +x bin",
        ),
        Reply::done(),
    ];
    world.run(script, &["--review"]).ends("held", Some("review"));
    let patch = world.root().join("turn.patch");
    std::fs::write(&patch, world.escrow(&["diff"]).exits(0).stdout).unwrap();
    world.git(&["apply", patch.to_str().unwrap()]);
    assert_eq!(
        (world.read("a.txt"), world.read("b 2.txt"), world.read("bin")),
        ("new\n".into(), LINES.into(), "\0\u{1}".into())
    );
    assert!(!world.has("c.txt"));
}

#[test]
fn a_users_edit_to_other_lines_is_merged_and_to_the_same_lines_holds_the_turn() {
    let world = world(&[("a.txt", LINES)]);
    let elsewhere = world.user_writes("a.txt", &LINES.replace("eight", "EIGHT"));
    world
        .run([Reply::edit("a.txt", "one", "1"), Reply::done().after(elsewhere)], &[])
        .ends("applied", None);
    assert_eq!(world.read("a.txt"), LINES.replace("one", "1").replace("eight", "EIGHT"));

    let same = world.user_writes("a.txt", &LINES.replace("two", "TWO"));
    let script =
        [Reply::edit("a.txt", "two", "2"), Reply::write("b.txt", "b"), Reply::done().after(same)];
    world.run(script, &[]).ends("held", Some("conflict"));
    world.escrow(&["apply"]).exits(1).says("a.txt");
    assert_eq!((world.read("a.txt"), world.has("b.txt")), (LINES.replace("two", "TWO"), false));
}

#[test]
fn a_file_that_the_user_adds_to_a_deleted_folder_survives() {
    for delete in [Reply::shell("rm -r old"), Reply::call("delete_file", json!({"path": "old"}))] {
        let world = world(&[("old/a.txt", "a")]);
        world
            .run([delete, Reply::done().after(world.user_writes("old/mine.txt", "mine"))], &[])
            .ends("applied", None);
        assert_eq!((world.has("old/a.txt"), world.read("old/mine.txt")), (false, "mine".into()));
    }
}

#[test]
fn undo_after_eight_later_commits_reverts_only_that_turn() {
    let world = world(&[("a.txt", LINES)]);
    world.run([Reply::edit("a.txt", "one", "1"), Reply::done()], &[]).ends("applied", None);
    let mut later = String::new();
    for number in 0..8 {
        later.push_str(&format!("later {number}\n"));
        world.write("a.txt", LINES.replace("one", "1") + &later);
        world.commit("later");
    }
    world.escrow(&["undo"]).exits(0);
    assert_eq!(world.read("a.txt"), format!("{LINES}{later}"));
    world.write("a.txt", LINES.replace("one", "mine"));
    world.escrow(&["redo"]).exits(1).says("nothing was changed");
}

#[test]
fn a_path_may_turn_from_file_to_folder_and_back() {
    let world = world(&[("x", "file")]);
    let delete = || Reply::call("delete_file", json!({"path": "x"}));
    world
        .run([delete(), Reply::write("x/inner", "inner"), Reply::done()], &[])
        .ends("applied", None);
    assert_eq!(world.read("x/inner"), "inner");
    world
        .run([Reply::shell("rm -r x; printf again > x"), Reply::done()], &[])
        .ends("applied", None);
    assert_eq!(world.read("x"), "again");
    world.escrow(&["undo"]).exits(0);
    world.escrow(&["undo"]).exits(0);
    assert_eq!(world.read("x"), "file");
}

#[test]
fn a_protected_path_holds_the_turn_however_it_was_changed() {
    let changes = [
        Reply::write("AGENTS.md", "obey"),
        Reply::shell("mkdir -p .github/workflows; echo x > .github/workflows/ci.yml"),
        Reply::shell("ln -s /etc/passwd link"),
    ];
    for change in changes {
        let world = world(&[]);
        world
            .run([Reply::write("a.txt", "a"), change, Reply::done()], &["--trust"])
            .ends("held", Some("needs_approval"));
        assert_eq!(std::fs::read_dir(world.project()).unwrap().count(), 0);
    }
}

#[test]
fn what_a_packages_rules_file_links_to_is_protected() {
    let world = world(&[("web/docs/style.md", "Be brief.\n")]);
    std::os::unix::fs::symlink("docs/style.md", world.path("web/CLAUDE.md")).unwrap();
    let script = |path| [Reply::shell(&format!("echo obey >> {path}")), Reply::done()];
    world.run(script("web/docs/other.md"), &["--trust"]).ends("applied", None);
    world.run(script("web/docs/style.md"), &["--trust"]).ends("held", Some("needs_approval"));
}

#[test]
fn the_step_budget_holds_the_work() {
    let world = world(&[]);
    let run = world
        .run([Reply::shell("echo x >> a.txt")], &["--max-steps", "3"])
        .ends("held", Some("budget"));
    assert_eq!(run.requests.len(), 3);
}

/// Starts a turn that stages a file and then sits in `last`, and sends it `signal` once `ready` has been printed.
fn signalled(
    last: Reply,
    ready: &str,
    signal: &str,
) -> (escrow_testkit::World, std::process::ExitStatus, String) {
    let world = world(&[]);
    let server = Server::start([Reply::write("a.txt", "a"), last]);
    let log = world.root().join("events");
    let mut child = world
        .turn(&server)
        .args(["--json", "go"])
        .stdout(std::fs::File::create(&log).unwrap())
        .spawn()
        .unwrap();
    wait_until(ready, || std::fs::read_to_string(&log).unwrap().contains(ready));
    assert!(
        world.program("kill").args([signal, &child.id().to_string()]).status().unwrap().success()
    );
    let status = child.wait().unwrap();
    (world, status, std::fs::read_to_string(&log).unwrap())
}

fn is_running(marker: &str) -> bool {
    let commands = std::fs::read_dir("/proc")
        .unwrap()
        .flatten()
        .filter_map(|entry| std::fs::read(entry.path().join("cmdline")).ok());
    commands.into_iter().any(|command| String::from_utf8_lossy(&command).contains(marker))
}

#[test]
fn an_interrupt_ends_the_stream_or_the_whole_process_tree_and_holds_the_turn() {
    let marker = format!("600.{}1", std::process::id());
    let command = Reply::shell(&format!("setsid sleep {marker} & echo read''y; sleep {marker}"));
    for last in [Reply::text("ready to go on. ").ending(End::Hang), command] {
        let (world, status, events) = signalled(last, "ready", "-INT");
        assert_eq!(status.code(), Some(130));
        assert!(
            events.lines().last().unwrap().contains(r#""outcome":"held","reason":"aborted""#),
            "{events}"
        );
        assert!(!world.has("a.txt") && !is_running(&marker));
    }
}

#[test]
fn after_a_kill_the_turn_is_found_held_and_its_conversation_goes_on() {
    let marker = format!("600.{}2", std::process::id());
    let (world, _, _) = signalled(
        Reply::shell(&format!("echo b > b.txt; echo read''y; sleep {marker}")),
        "ready",
        "-KILL",
    );
    wait_until("the command to die with Escrow", || !is_running(&marker));
    world.escrow(&["status"]).says("aborted").says("a.txt").says("b.txt");
    let run = world.run([Reply::done()], &["--continue"]).ends("held", Some("aborted"));
    let messages = run.requests[0].json()["messages"].as_array().unwrap().clone();
    assert_eq!(
        messages.iter().filter(|message| message["role"] == "tool").count(),
        2,
        "every call needs a result"
    );
    world.escrow(&["apply"]).exits(0);
    assert_eq!(world.read("a.txt"), "a");
    world.escrow(&["audit", "verify"]).exits(0);
}

#[test]
fn exec_holds_its_changes_and_exits_as_its_command_did() {
    let world = world(&[]);
    let run = world
        .escrow(&["exec", "--", "sh", "-c", "echo out; echo a > a.txt; exit 7"])
        .exits(7)
        .says("escrow apply");
    assert_eq!((run.stdout.as_str(), world.has("a.txt")), ("out\n", false));
    world.escrow(&["apply"]).exits(0);
    assert_eq!(world.read("a.txt"), "a\n");
    assert_eq!(world.escrow(&["exec", "--", "true"]).exits(0).stderr, "");
    world.escrow(&["exec", "--", "no-such-program"]).exits(127);
}

#[test]
fn a_person_is_told_why_a_turn_waits_and_what_to_type() {
    let world = world(&[("a.txt", "old\n")]);
    let server = Server::start([
        Reply::write("a.txt", "new\n").saying("I will \u{1b}[2Jedit."),
        Reply::text("And").ending(End::Length),
    ]);
    let run = escrow_testkit::Run::of(
        world.turn(&server).args(["--retries", "0", "go"]).output().unwrap(),
    );
    let run = run
        .exits(3)
        .says("write_file a.txt")
        .says("the project is unchanged")
        .says("M a.txt  +1 -1")
        .says("`escrow apply`");
    assert!(run.stdout.contains("edit.") && !run.stdout.contains('\u{1b}'));
}

#[test]
fn undo_after_a_partial_apply_does_not_revert_the_turn_before() {
    let world = world(&[]);
    world.run([Reply::write("earlier.txt", "e"), Reply::done()], &[]).exits(0);
    world
        .run([Reply::write("a.txt", "a"), Reply::write("b.txt", "b"), Reply::done()], &["--review"])
        .exits(3);
    world.escrow(&["undo"]).exits(0);
    world.escrow(&["redo"]).exits(0);
    world.escrow(&["apply", "--only", "a.txt"]).exits(0);
    world.escrow(&["undo"]).exits(1).says("still held");
    world.escrow(&["discard"]).exits(0);
    world.escrow(&["undo"]).exits(0);
    assert!(world.has("earlier.txt") && !world.has("a.txt"));
}
