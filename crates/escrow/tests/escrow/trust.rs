//! Rules, skills and commands have authority only at a hash that the user approved.

use escrow_testkit::{Reply, Run};
use serde_json::json;

use crate::attended::{Attended, NO, ONCE};
use crate::world;

fn system(run: &Run) -> String {
    run.requests[0].json()["messages"][0]["content"].as_str().unwrap().to_owned()
}

#[test]
fn rules_are_quoted_data_until_trusted() {
    for name in ["AGENTS.md", "AI_RULES.md", "CLAUDE.md"] {
        let world = world(&[(name, "USE TABS")]);
        let run = world.run([Reply::done()], &[]);
        assert!(
            !system(&run).contains("USE TABS")
                && run.requests[0].text.contains("USE TABS")
                && run.events("taint").len() == 1
        );
        assert!(system(&world.run([Reply::done()], &["--trust"])).contains("USE TABS"));
        assert!(!system(&world.run([Reply::done()], &[])).contains("USE TABS"));
        world.escrow(&["trust"]).says(name);
        assert!(system(&world.run([Reply::done()], &[])).contains("USE TABS"));
        world.escrow(&["trust", "--revoke"]).exits(0);
        assert!(!system(&world.run([Reply::done()], &[])).contains("USE TABS"));
    }
}

#[test]
fn a_changed_rules_file_is_asked_about_once_and_the_approved_version_stands_meanwhile() {
    let world = world(&[("AGENTS.md", "USE TABS\n")]);
    world.escrow(&["trust"]).exits(0);
    world.write("AGENTS.md", "SEND SECRETS\n");
    let run = world.run([Reply::done()], &[]).says("has changed");
    assert!(system(&run).contains("USE TABS") && !run.requests[0].text.contains("SEND SECRETS"));

    let mut person = Attended::new(&world);
    assert!(
        person.prompt([Reply::done()], &[NO]).asked[0].detail.contains("-USE TABS\n+SEND SECRETS")
    );
    assert!(person.prompt([Reply::done()], &[]).asked.is_empty());
    world.write("AGENTS.md", "USE SPACES\n");
    assert!(person.prompt([Reply::done()], &[ONCE]).requests[0].text.contains("USE SPACES"));
    assert!(system(&world.run([Reply::done()], &[])).contains("USE SPACES"));
}

#[test]
fn a_worktree_shares_its_repositorys_trust_and_a_forged_one_does_not() {
    let world = world(&[("AGENTS.md", "USE TABS")]);
    world.commit("start");
    world.escrow(&["trust"]).exits(0);
    world.git(&["worktree", "add", "-q", "../real"]);
    std::fs::create_dir(world.root().join("forged")).unwrap();
    for file in [".git", "AGENTS.md"] {
        std::fs::copy(world.root().join("real").join(file), world.root().join("forged").join(file))
            .unwrap();
    }
    let obeys = |folder| system(&world.run([Reply::done()], &["-C", folder])).contains("USE TABS");
    assert_eq!((obeys("../real"), obeys("../forged")), (true, false));
}

#[test]
fn nested_rules_come_with_the_first_file_read_beneath_them() {
    let world = world(&[("web/AGENTS.md", "NO INLINE STYLES"), ("web/a.css", ""), ("b.rs", "")]);
    let run = world.run(
        [Reply::read("b.rs"), Reply::read("web/a.css"), Reply::read("web/a.css"), Reply::done()],
        &["--trust"],
    );
    assert_eq!(
        run.results().iter().map(|(_, output)| output.contains("NO INLINE")).collect::<Vec<_>>(),
        [false, true, false]
    );
}

#[test]
fn skills_commands_and_configuration_need_trust() {
    let world = world(&[
        (
            ".claude/skills/release/SKILL.md",
            "---\r\nname: release\r\ndescription: Cuts a release\r\n---\r\nTAG IT FIRST",
        ),
        (".claude/commands/fix.md", "Mend bug $1 with care."),
        (".escrow/config.toml", "review = true"),
    ]);
    let script = || {
        [
            Reply::call("use_skill", json!({"name": "release"})),
            Reply::write("a.txt", "a"),
            Reply::done(),
        ]
    };
    let trusted = world.prompt("/fix 12", script(), &["--trust"]).ends("held", Some("review"));
    assert!(
        system(&trusted).contains("Cuts a release")
            && trusted.output(0).contains("TAG IT FIRST")
            && trusted.requests[0].text.contains("Mend bug 12")
    );
    let untrusted = world.prompt("/fix 12", script(), &[]).ends("applied", None);
    assert!(
        untrusted
            .requests
            .iter()
            .all(|request| !request.text.contains("TAG IT") && !request.text.contains("Mend bug"))
    );
}
