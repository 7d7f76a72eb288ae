//! `git_commit`, commits after every turn, and the audit head in their trailers.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use escrow_testkit::{Reply, Run, World};
use serde_json::json;

use crate::attended::Attended;
use crate::world;

const TEN_LINES: &str = "1\n2\n3\n4\n5\n6\n7\n8\n9\n10\n";

fn commit(message: &str) -> Reply {
    Reply::call("git_commit", json!({"message": message}))
}

fn repository(files: &[(&str, &str)]) -> World {
    let world = world(files);
    world.commit("Start");
    world
}

fn commits(world: &World, script: &str, options: &[&str]) -> Run {
    world.run([Reply::shell(script), commit("Do it"), Reply::done()], options)
}

fn in_head(world: &World) -> String {
    world.git(&["show", "--format=", "--name-status", "--no-renames"])
}

fn status(world: &World) -> String {
    world.git(&["status", "--porcelain"])
}

fn subjects(world: &World) -> String {
    world.git(&["log", "--format=%s"])
}

#[test]
fn a_commit_holds_the_turn_and_leaves_the_users_work_alone() {
    let world = repository(&[
        ("a", "a\n"),
        ("gone", "g\n"),
        ("dirty", "d\n"),
        ("staged", "s\n"),
        ("old", "o\n"),
        (".gitignore", "*.log\n"),
    ]);
    world.write("dirty", "mine\n");
    world.write("staged", "mine\n");
    world.write("untracked", "mine\n");
    world.git(&["add", "staged"]);
    let before = status(&world);
    let script = "echo b >> a; chmod +x a; rm gone; mv old new; ln -s a link; echo x > ':odd *'; echo x > run.log; mkdir empty";
    let run = commits(&world, script, &[]).ends("applied", None);
    assert_eq!(in_head(&world), "A\t:odd *\nM\ta\nD\tgone\nA\tlink\nA\tnew\nD\told\n");
    assert_eq!(status(&world), before);
    assert_eq!(run.end()["commit"], world.git(&["rev-parse", "HEAD"]).trim());
    assert_eq!(world.git(&["log", "-1", "--format=%an <%ae>"]), "Escrow <escrow@localhost>\n");
    world.git(&["fsck", "--strict"]);
}

#[test]
fn of_a_dirty_file_only_the_turns_lines_are_committed() {
    let world = repository(&[("apart", TEN_LINES), ("staged", TEN_LINES), ("overlap", TEN_LINES)]);
    let mine = TEN_LINES.replace("1\n2", "mine\n2");
    for name in ["apart", "staged", "untracked"] {
        world.write(name, &mine);
    }
    world.write("overlap", TEN_LINES.replace('9', "9 mine"));
    world.git(&["add", "staged"]);
    commits(&world, "sed -i s/9/nine/ apart staged overlap untracked", &[])
        .ends("applied", None)
        .says("overlap is not in the commit")
        .says("untracked is not in the commit");
    assert_eq!(in_head(&world), "M\tapart\nM\tstaged\n");
    assert_eq!(world.git(&["show", "HEAD:apart"]), TEN_LINES.replace('9', "nine"));
    assert_eq!(world.git(&["show", ":staged"]), mine.replace('9', "nine"));
    assert_eq!(status(&world), " M apart\n M overlap\nM  staged\n?? untracked\n");
}

#[test]
fn line_endings_and_identity_follow_the_users_configuration() {
    let world = repository(&[(".gitattributes", "*.txt text eol=crlf\n"), ("a.txt", "one\r\n")]);
    fs::write(world.home().join(".gitconfig"), "[user]\nname = Ada\nemail = ada@example.invalid\n")
        .unwrap();
    commits(&world, r"printf 'two\r\n' >> a.txt", &[]).ends("applied", None);
    assert_eq!(world.git(&["show", "HEAD:a.txt"]), "one\ntwo\n");
    assert_eq!(world.git(&["log", "-1", "--format=%an"]), "Ada\n");
    assert_eq!(status(&world), "");
}

#[test]
fn it_works_on_an_unborn_branch_in_a_subfolder_and_in_a_worktree() {
    let world = world(&[("app/keep", "k\n")]);
    world.git(&["init", "-q"]);
    commits(&world, "echo 1 > a", &["-C", "app"]).ends("applied", None);
    assert_eq!(in_head(&world), "A\tapp/a\n");
    assert_eq!(status(&world), "?? app/keep\n");

    world.git(&["worktree", "add", "-q", "-b", "side", "../side"]);
    commits(&world, "rm -r app; echo 2 > app", &["-C", "../side"]).ends("applied", None);
    assert_eq!(world.git(&["ls-tree", "-r", "--name-only", "side"]), "app\n");
    assert_eq!(world.git(&["-C", "../side", "status", "--porcelain"]), "");
    assert_eq!(subjects(&world), "Do it\n");
}

#[test]
fn no_hook_filter_or_monitor_runs_outside_the_sandbox() {
    let world = repository(&[(".gitattributes", "*.big filter=own\n"), ("old.big", "x\n")]);
    let mark = world.root().join("ran");
    let program = format!("#!/bin/sh\ntouch {} 2>/dev/null || true\n", mark.display());
    let hooks = ["pre-commit", "post-commit", "reference-transaction", "post-index-change"];
    for path in hooks.map(|name| format!(".git/hooks/{name}")).into_iter().chain(["tool".into()]) {
        world.write(&path, &program);
        fs::set_permissions(world.path(&path), fs::Permissions::from_mode(0o755)).unwrap();
    }
    let tool = world.path("tool");
    for key in ["core.fsmonitor", "filter.own.clean"] {
        world.git(&["config", key, tool.to_str().unwrap()]);
    }

    world.write("old.big", "y\n");
    commits(&world, "echo 1 > a; echo 2 > new.big", &[]).ends("applied", None);
    world.escrow(&["audit", "verify"]).exits(0);
    assert!(!mark.exists());
    assert_eq!(in_head(&world), "A\ta\nA\tnew.big\n");
    status(&world);
    assert!(mark.exists(), "plain git does run it");
}

#[test]
fn a_commit_that_cannot_land_holds_the_turn_with_its_files() {
    for blocker in [".git/index.lock", ".git/refs/heads/main.lock"] {
        let world = repository(&[]);
        world.write(blocker, "");
        commits(&world, "echo 1 > a", &[]).ends("held", Some("conflict"));
        fs::remove_file(world.path(blocker)).unwrap();
        assert_eq!((subjects(&world), status(&world)), ("Start\n".into(), String::new()));
        world.escrow(&["apply"]).exits(0);
        assert_eq!(in_head(&world), "A\ta\n");
    }
}

#[test]
fn each_call_makes_a_commit_and_a_later_turn_can_commit_earlier_work() {
    let world = repository(&[("a", TEN_LINES), ("mine", "1\n")]);
    world.write("mine", "2\n");
    let only = Reply::call("git_commit", json!({"message": "One", "paths": ["b"]}));
    let edit = Reply::shell("sed -i s/5/five/ a; echo 1 > b");
    world
        .run(
            [
                edit,
                only,
                commit("Two"),
                Reply::shell("sed -i s/five/FIVE/ a"),
                commit("Three"),
                Reply::done(),
            ],
            &[],
        )
        .ends("applied", None);
    assert_eq!(
        world.git(&["log", "-3", "--format=%s", "--name-only"]),
        "Three\n\na\nTwo\n\na\nOne\n\nb\n"
    );
    for (name, options) in [("c", &["--continue"][..]), ("d", &[])] {
        world.run([Reply::write(name, "1\n"), Reply::done()], &[]).ends("applied", None);
        world.run([commit("Later"), Reply::done()], options).ends("applied", None);
        assert_eq!((in_head(&world), status(&world)), (format!("A\t{name}\n"), " M mine\n".into()));
    }
    let run = world.run([commit("Again"), Reply::done()], &["--continue"]).ends("unchanged", None);
    assert!(run.error(0).contains("name them in paths:\n M mine"), "{}", run.error(0));
}

#[test]
fn a_merge_is_committed_only_once_its_conflicts_are_resolved() {
    let world = repository(&[("a", "1\n")]);
    let merge = "git switch -qc side; echo 2 > a; git commit -qam Side; git switch -q -; echo 3 > a; git commit -qam Main; git merge side";
    let script = [
        Reply::shell(merge),
        commit("Early"),
        Reply::shell("echo 4 > a; git add a"),
        commit("Merge"),
        Reply::done(),
    ];
    let run = world.run(script, &[]).ends("applied", None);
    assert!(
        run.error(1).contains("have conflicts") && !run.output(3).contains("not in the commit")
    );
    assert_eq!(
        (world.git(&["show", "HEAD:a", "HEAD^2:a"]), status(&world)),
        ("4\n2\n".into(), String::new())
    );
}

#[test]
fn files_of_another_repository_are_left_out_with_a_notice() {
    let world = repository(&[]);
    fs::create_dir(world.root().join("sibling")).unwrap();
    let run =
        commits(&world, "echo 1 > a; echo 2 > ../sibling/b", &["--allow", "write:../sibling"]);
    run.ends("applied", None).says("sibling/b is not in the commit");
    assert_eq!(in_head(&world), "A\ta\n");
}

#[test]
fn a_held_turn_is_committed_when_all_of_it_is_applied_but_never_its_env_file() {
    let world = repository(&[]);
    commits(&world, "echo 1 > a; echo 2 > b; echo A=1 > .env", &[])
        .exits(3)
        .says(".env is not in the commit");
    world.escrow(&["apply", "--only", "a"]).exits(0);
    assert_eq!(subjects(&world), "Start\n");
    let applied = world.escrow(&["apply"]).says("Do it (a, b)");
    assert!(!applied.stdout.contains("not done"));
    assert_eq!(in_head(&world), "A\ta\nA\tb\n");
    world.escrow(&["undo"]).exits(0);
    assert_eq!((subjects(&world), status(&world)), ("Start\n".into(), String::new()));
}

#[test]
fn the_tool_is_offered_only_in_a_repository() {
    let run = world(&[]).run([commit("x"), Reply::done()], &[]);
    assert!(run.error(0).contains("not in a git repository"));
    assert!(!run.requests[0].tools().contains(&"git_commit".into()));
    let run = repository(&[])
        .run([commit("x"), Reply::done()], &[])
        .says("Nothing of yours is left to commit");
    assert!(run.requests[0].tools().contains(&"git_commit".into()));
}

#[test]
fn with_a_commit_after_every_turn_undo_and_redo_add_to_the_history() {
    let world = repository(&[("a", TEN_LINES)]);
    let mut builder = Attended::new(&world);
    builder.options.commit = true;
    let first = builder
        .prompt([Reply::shell("sed -i s/2/two/ a; echo b > b"), Reply::done()], &[])
        .end
        .turn;
    builder.options.review = true;
    builder.prompt([Reply::shell("sed -i s/9/nine/ a"), Reply::done()], &[]);
    world.escrow(&["apply"]).exits(0);
    world.escrow(&["undo", &first.to_string()]).exits(0);
    assert_eq!(world.git(&["show", "HEAD:a"]), TEN_LINES.replace('9', "nine"));
    assert_eq!(status(&world), "");
    world.escrow(&["redo"]).exits(0);
    assert_eq!(status(&world), "");
    assert_eq!(
        subjects(&world),
        "Redo: Do the task.\nUndo: Do the task.\nDo the task.\nDo the task.\nStart\n"
    );
    for arguments in [&["undo", "--only", "b"][..], &["redo"], &["undo", "--only", "a"], &["undo"]]
    {
        world.escrow(arguments).exits(0);
        assert_eq!(status(&world), "", "{arguments:?}");
    }
    assert_eq!(world.git(&["ls-files"]), "a\n");
}

#[test]
fn verify_finds_a_record_rolled_back_past_a_commit_and_ignores_other_peoples() {
    let world = repository(&[]);
    world.commit(&format!("Theirs\n\nEscrow-Audit: 0123456789abcdef 7:{}", "0".repeat(32)));
    world.run([Reply::done()], &[]);
    let copy = |from: &str, to: &str| {
        drop(fs::remove_dir_all(world.root().join(to)));
        assert!(
            world
                .program("cp")
                .current_dir(world.root())
                .args(["-a", from, to])
                .status()
                .unwrap()
                .success()
        );
    };
    copy("escrow", "backup");
    world.run(
        [Reply::write("a", "1"), commit("Add a\n\nEscrow-Audit: forged 1:00"), Reply::done()],
        &[],
    );
    let trailers = world.git(&["log", "-1", "--format=%(trailers:key=Escrow-Audit)"]);
    assert_eq!(trailers.trim().lines().count(), 1, "{trailers}");
    let record = world.escrow(&["audit", "show", "--json"]).lines();
    let anchor = record.iter().position(|it| trailers.contains(it["head"].as_str().unwrap()));
    assert!(anchor > record.iter().position(|it| it["kind"] == "prompt"), "{trailers}");
    let head = world.git(&["rev-parse", "HEAD"]);
    world.escrow(&["audit", "show", "--kind", "commit"]).says(head.trim());
    world.escrow(&["audit", "verify"]).exits(0).says("agrees with 1 commit").says("another key");
    copy("backup", "escrow");
    world.escrow(&["audit", "verify"]).exits(1).says(head.trim());
}
