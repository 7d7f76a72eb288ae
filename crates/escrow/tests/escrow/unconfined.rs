//! What an unconfined command changed is told to the model, to the user and to the audit record.

use escrow_agent::Event;
use escrow_testkit::{Reply, Server, Terminal, World};
use serde_json::json;

use crate::attended::{Attended, ONCE, Talk};
use crate::world;

const COMMIT: &str = "git -c user.name=Test -c user.email=test@example.invalid commit -q";

fn unconfined(command: &str) -> Reply {
    Reply::call("shell", json!({"command": command, "unconfined": true}))
}

fn approved(world: &World, command: &str) -> Talk {
    Attended::new(world).prompt([unconfined(command), Reply::done()], &[ONCE])
}

fn warnings(talk: &Talk) -> String {
    let warning = |event: &Event| match event {
        Event::Warning { message } => Some(message.clone()),
        _ => None,
    };
    talk.events.iter().filter_map(warning).collect()
}

#[test]
fn changed_files_and_references_reach_the_model_the_user_and_the_record() {
    let files = [("a.txt", "a"), ("gone.txt", "x"), ("same.txt", "x"), (".gitignore", "dist\n")];
    let world = world(&files);
    world.commit("start");
    world.git(&["tag", "old"]);
    let command = format!(
        "git switch -qc fix; printf b > a.txt; rm gone.txt; touch same.txt new.txt; mkdir dist; \
         touch dist/1 dist/2; {COMMIT} -am fix; git tag -d old; git config made.up 1; exit 3"
    );
    let talk = approved(&world, &command);
    let tip = world.git(&["rev-parse", "--short=12", "HEAD"]);
    let record = world.escrow(&["audit", "show", "--kind", "unconfined", "--json"]).stdout;
    let lines = [
        "6 files, 3 git references and git's index changed",
        "modified a.txt",
        "deleted gone.txt",
        "added new.txt",
        "modified .git/config",
        "changed 2 files in dist/ (ignored by git)",
        "moved HEAD from refs/heads/main to refs/heads/fix",
        &format!("created refs/heads/fix at {}", tip.trim()),
        "deleted refs/tags/old",
    ];
    for told in [&talk.requests[1].text, &warnings(&talk), &record] {
        lines.iter().for_each(|line| assert!(told.contains(line), "{line}: {told}"));
        assert!(!told.contains("modified same.txt"));
    }
    world.escrow(&["log"]).says("(then 6 files, 3 git references and git's index, unconfined)");
}

#[test]
fn a_command_that_changes_nothing_is_said_to_and_one_outside_git_is_watched_too() {
    let world = world(&[("a.txt", "a")]);
    let talk = approved(&world, "touch a.txt");
    assert!(talk.requests[1].text.contains("changed no file") && warnings(&talk).is_empty());
    assert!(warnings(&approved(&world, "chmod +x a.txt")).contains("modified a.txt"));
    assert!(
        warnings(&approved(&world, "git init -qb main"))
            .contains("created HEAD at refs/heads/main")
    );
}

#[test]
fn apply_run_reports_the_rest_of_the_repository_and_the_model_hears_later() {
    let world = world(&[("web/a.txt", "a"), ("api/b.txt", "b")]);
    world.commit("start");
    let script = [unconfined("echo c > ../api/b.txt; git branch made"), Reply::done()];
    world.run(script, &["-C", "web"]).ends("held", Some("needs_approval"));
    world
        .escrow(&["-C", "web", "apply", "--run"])
        .says("modified ../api/b.txt")
        .says("Unconfined commands then changed 1 file and 1 git reference.");
    let next = world.run([Reply::done()], &["-C", "web", "--continue"]);
    assert!(next.requests[0].text.contains("created refs/heads/made"));
}

#[test]
fn a_failure_after_the_command_does_not_say_that_the_project_is_unchanged() {
    let world = world(&[]);
    let failure = Reply::http(400, "application/json", r#"{"error":{"message":"Broken."}}"#);
    let server = Server::start([unconfined("touch made.txt"), failure]);
    let mut command = world.command();
    command.env("ESCROW_MODEL", "compatible/scripted").env("ESCROW_BASE_URL", server.url());
    command.args(["--trust", "Go."]);
    let terminal = Terminal::start(command, 100, 40);
    terminal.shows("UNCONFINED").shows("esc decline").send("y");
    terminal.shows("added made.txt").shows("Stopped. Nothing more was changed.");
    assert!(!terminal.output().contains("unchanged"));
}
