//! Commands in ask and plan mode, of which nothing lands.

use std::process::Stdio;

use escrow_testkit::{Reply, Run, Server, World};
use serde_json::json;

use crate::world;

#[test]
fn commands_answer_questions_and_leave_nothing_behind() {
    for (mode, back_end) in [("ask", "overlay"), ("plan", "mirror")] {
        let world = world(&[("a.txt", "one\n"), ("b.txt", "b"), (".gitignore", "dist\n")]);
        world.commit("start");
        world.write("a.txt", "two\n");
        let before = world.snapshot();
        let server = Server::start([
            Reply::shell("git diff"),
            Reply::shell(
                "mkdir dist && echo built > dist/out && rm b.txt && git commit -qam more && git branch other",
            ),
            Reply::shell("cat dist/out; git log --oneline; exit 4"),
            Reply::done(),
        ]);
        let output = world
            .turn(&server)
            .env("ESCROW_SANDBOX", back_end)
            .args(["--json", "--mode", mode, "go"])
            .output();
        let run = Run::of(output.unwrap()).ends("unchanged", None);
        assert!(run.output(0).contains("+two") && run.results()[1].0, "{:?}", run.results());
        assert!(
            run.error(2).contains("built")
                && run.error(2).contains("more")
                && run.error(2).contains("exit code 4")
        );
        assert_eq!(world.snapshot(), before);

        let next = Server::start([Reply::shell("ls -A; git branch"), Reply::done()]);
        let output = world
            .turn(&next)
            .env("ESCROW_SANDBOX", back_end)
            .args(["--json", "--continue", "go"])
            .output();
        let seen = Run::of(output.unwrap()).ends("unchanged", None).output(0);
        assert!(
            seen.contains("b.txt") && !seen.contains("dist") && !seen.contains("other"),
            "{seen}"
        );
    }
}

#[test]
fn a_question_about_held_work_sees_it_and_cannot_change_it() {
    let world = world(&[]);
    world
        .run([Reply::write("a.txt", "held\n"), Reply::done()], &["--review"])
        .ends("held", Some("review"));
    let script = [Reply::shell("cat a.txt; echo spoilt > a.txt; touch b.txt"), Reply::done()];
    assert!(world.run(script, &["--continue", "--mode", "ask"]).output(0).contains("held"));
    world.escrow(&["apply"]).exits(0);
    assert!(world.read("a.txt") == "held\n" && !world.has("b.txt"));
}

#[test]
fn such_a_command_gets_no_network_no_job_and_no_way_out_and_follows_the_rule_for_commands() {
    let (world, site) = (world(&[]), Server::start([Reply::http(200, "text/plain", "reached")]));
    let shell = |more: &str| Reply::call("shell", json!({"command": "true", more: true}));
    let script = [
        Reply::shell(&format!("curl -sS {}", site.url())),
        shell("unconfined"),
        shell("background"),
        Reply::done(),
    ];
    let run = world.run(script, &["--mode", "ask", "--allow", &format!("net:{}", site.address())]);
    assert!(
        site.count() == 0
            && run.error(1).contains("unconfined")
            && run.error(2).contains("background")
    );

    world.configure("[consent]\nshell = 'never'");
    assert!(
        world
            .run([Reply::shell("true"), Reply::done()], &["--mode", "ask"])
            .error(0)
            .contains("never")
    );
}

#[test]
fn what_a_crash_leaves_of_such_a_command_is_collected() {
    let world = world(&[]);
    let server = Server::start([
        Reply::shell("echo left > left-behind.txt"),
        Reply::text("").ending(escrow_testkit::End::Hang),
    ]);
    let mut child = world
        .turn(&server)
        .args(["--mode", "ask", "go"])
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    escrow_testkit::wait_until("the second request", || server.count() == 2);
    let is_kept = || {
        World::files_under(&world.escrow_home())
            .keys()
            .any(|path| path.ends_with("left-behind.txt"))
    };
    world.escrow(&["gc"]).exits(0);
    assert!(is_kept());
    child.kill().unwrap();
    child.wait().unwrap();
    world.escrow(&["gc"]).exits(0);
    assert!(!is_kept() && !world.has("left-behind.txt"));
}
