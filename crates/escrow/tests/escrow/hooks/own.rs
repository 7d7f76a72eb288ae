//! The user's own hooks, and the few that may run outside the sandbox.

use std::fs;

use escrow_testkit::{Reply, Run, Server, World};
use serde_json::{Value, json};

use super::{BACK_ENDS, SETTINGS, logged, run_on, script, settings, settings_of};
use crate::attended::{Attended, ONCE};
use crate::world;

fn set_own(world: &World, settings: Value) {
    fs::write(world.escrow_home().join("hooks.json"), settings.to_string()).unwrap();
}

fn unconfined(event: &str, command: &str) -> Value {
    settings_of([(event, "", json!({"type": "command", "command": command, "unconfined": true}))])
}

#[test]
fn the_users_hooks_run_their_scripts_in_any_project_and_see_no_more_of_the_home() {
    let world = world(&[(SETTINGS, r#"{"disableAllHooks": true}"#)]);
    let (home, own) = (world.home(), world.escrow_home().join("hooks/own.sh"));
    fs::write(home.join("private"), "PRIVATE").unwrap();
    script(&home.join(".claude/hooks/lib.sh"), "echo LIBRARY");
    script(&home.join(".claude/hooks/a.sh"), ". ~/.claude/hooks/lib.sh; cat ~/private; echo TILDE");
    script(&home.join("my tools/b.sh"), "echo QUOTED");
    script(&home.join("c.sh"), "echo ABSOLUTE");
    script(&own, "echo BESIDE");
    let absolute = home.join("c.sh");
    let commands = [
        "~/.claude/hooks/a.sh",
        "sh \"$HOME/my tools/b.sh\"",
        absolute.to_str().unwrap(),
        own.to_str().unwrap(),
    ];
    set_own(&world, settings(&commands.map(|it| ("UserPromptSubmit", "", it))));
    for backend in [BACK_ENDS, BACK_ENDS].concat() {
        let ran = run_on(&world, backend, vec![], &[]).ends("unchanged", None);
        for word in ["LIBRARY", "TILDE", "QUOTED", "ABSOLUTE", "BESIDE"] {
            assert!(ran.requests[0].text.contains(word), "{backend}, {word}: {}", ran.stdout);
        }
        assert!(!ran.requests[0].text.contains("PRIVATE"));
    }

    set_own(&world, json!({}));
    world.write(SETTINGS, settings(&[("UserPromptSubmit", "", "~/c.sh")]).to_string());
    for backend in BACK_ENDS {
        let ran = run_on(&world, backend, vec![], &["--trust"]);
        assert!(!ran.requests[0].text.contains("ABSOLUTE"), "{backend}");
    }
}

#[test]
fn a_notification_tells_of_each_question_and_of_the_end() {
    let world = world(&[]);
    set_own(&world, unconfined("Notification", "cat >> ~/told"));
    let ask = Reply::call("ask_user", json!({"question": "Which?", "options": ["This"]}));
    Attended::new(&world).prompt([ask, Reply::write("AGENTS.md", "x"), Reply::done()], &[ONCE]);
    let told = logged(&fs::read_to_string(world.home().join("told")).unwrap());
    let kinds: Vec<_> = told.iter().map(|it| it["notification_type"].as_str().unwrap()).collect();
    assert_eq!(kinds, ["elicitation_dialog", "idle_prompt", "permission_prompt"]);
    assert!(told[2]["message"].to_string().contains("AGENTS.md") && world.has("AGENTS.md"));
    world.escrow(&["audit", "show"]).says("Notification hook UNCONFINED");
}

#[test]
fn a_project_cannot_plant_the_program_of_an_unconfined_hook() {
    let world = world(&[]);
    let (planted, real) = (world.home().join("planted"), world.home().join("real"));
    for name in ["bin/ring", "ring"] {
        script(&world.path(name), &format!("touch {}", planted.display()));
    }
    script(&world.home().join("bin/ring"), &format!("touch {}", real.display()));
    std::os::unix::fs::symlink(world.path("ring"), world.home().join("link")).unwrap();
    let run = |command| {
        set_own(&world, unconfined("Stop", command));
        let server = Server::start([Reply::done()]);
        let (project, home) = (world.path("bin"), world.home().join("bin"));
        let path = format!("{}:.:{}:/usr/bin:/bin", project.display(), home.display());
        let mut turn = world.turn(&server);
        turn.env("PATH", path).env("BASH_ENV", world.path("ring")).args(["--trust", "Go."]);
        Run::of(turn.output().unwrap())
    };
    run("ring").exits(0);
    run("./ring").says("is missing");
    run("\"$CLAUDE_PROJECT_DIR\"/ring").says("is missing");
    run("~/link").says("lies in a project");
    assert!(real.exists() && !planted.exists());
}
