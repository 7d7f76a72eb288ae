//! Effects that once missed the policy, and records that named the wrong approver.

use std::os::unix::fs::symlink;

use escrow_agent::{Grant, Outcome};
use escrow_testkit::services::GitHub;
use escrow_testkit::{Reply, Server, base64, png};
use serde_json::json;

use super::{approvers, entries, person, rule};
use crate::attended::{Attended, NO, ONCE};
use crate::world;

#[test]
fn generate_image_sends_nothing_under_taint_without_a_yes() {
    let answer = json!({"data": [{"b64_json": base64(&png(0))}]}).to_string();
    let painter =
        Server::answering(move |_, _| Reply::http(200, "application/json", answer.clone()));
    let world = world(&[("a.txt", "Untrusted, since the project is.")]);
    world.configure(format!(
        "image_model = 'compatible/painter'\nimage_base_url = '{}'",
        painter.url()
    ));
    let script = || {
        let draw = Reply::call("generate_image", json!({"prompt": "a fox", "path": "fox.png"}));
        [Reply::read("a.txt"), draw, Reply::done()]
    };
    assert!(world.run(script(), &[]).error(1).contains("--allow net:"));
    let talk = Attended::new(&world).prompt(script(), &[NO]);
    assert_eq!((talk.asked[0].detail.as_str(), painter.count()), ("a fox", 0));
    Attended::new(&world).prompt(script(), &[ONCE]);
    assert_eq!(painter.count(), 1);
    world.run(script(), &["--trust"]).ends("applied", None);
    assert_eq!(approvers(&world, "approval", "image model"), [person(), rule("default")]);
}

#[test]
fn a_denial_is_printed_as_a_refusal() {
    let world = world(&[]);
    let unconfined =
        Reply::call("shell", json!({"command": "true", "network": ["example.invalid"]}));
    Attended::new(&world).prompt([unconfined, Reply::done()], &[NO]);
    let shown = world.escrow(&["audit", "show", "--kind", "denial"]).says("refused by person");
    assert!(!shown.stdout.contains("approved"));
}

#[test]
fn a_landing_names_each_approver_and_apply_obeys_never() {
    let (world, github) = (world(&[("a.txt", "a")]), GitHub::start());
    world.commit("First");
    github.login(&world);
    world.escrow(&["github", "create"]).exits(0);
    let pushed =
        || world.git(&["ls-remote", github.state().folder("octo/project").to_str().unwrap()]);
    let script = |path| [Reply::write(path, "text").and_call("git_push", json!({})), Reply::done()];

    for place in [world.escrow_home().join("config.toml"), world.path(".escrow/config.toml")] {
        world.run(script("b.txt"), &["--trust"]).ends("held", Some("needs_approval"));
        std::fs::create_dir_all(place.parent().unwrap()).unwrap();
        std::fs::write(&place, "[consent]\npush = 'never'").unwrap();
        world.escrow(&["apply"]).says("sets push to never");
        assert_eq!((world.has("b.txt"), pushed()), (true, String::new()));
        std::fs::remove_file(place).unwrap();
        world.escrow(&["undo"]).exits(0);
    }
    assert_eq!(approvers(&world, "denial", "Push main").pop(), Some(rule("policy")));

    let mut person = Attended::new(&world);
    person.options.allow = vec![Grant::Push];
    assert_eq!(person.prompt(script("AGENTS.md"), &[ONCE]).end.outcome, Outcome::Applied);
    let landing = entries(&world, "landing", "AGENTS.md").remove(0);
    let detail = landing["detail"].as_str().unwrap();
    assert_eq!(landing["approver"], super::person());
    assert!(detail.contains("person") && detail.contains("flag --allow push"), "{detail}");
    assert_ne!(pushed(), "");
}

#[test]
fn the_target_of_a_protected_symlink_is_protected_wherever_it_is() {
    let world = world(&[
        ("config/editor.json", "{}"),
        ("config/other.json", "{}"),
        (".vscode/a", ""),
        ("deep/er/a", ""),
    ]);
    symlink("../config/editor.json", world.path(".vscode/settings.json")).unwrap();
    symlink("../../notes/rules.md", world.path("deep/er/AGENTS.md")).unwrap();
    for path in ["config/editor.json", "notes/rules.md"] {
        let command = format!("mkdir -p notes; echo changed > {path}");
        world
            .run([Reply::shell(&command), Reply::done()], &["--trust"])
            .ends("held", Some("needs_approval"))
            .says(path);
        world.escrow(&["discard"]).exits(0);
    }
    world
        .run([Reply::write("config/other.json", "[]"), Reply::done()], &["--trust"])
        .ends("applied", None);
}

#[test]
fn the_model_hears_of_every_undo() {
    let world = world(&[]);
    for (path, options) in [("first.txt", &[][..]), ("second.txt", &["--continue"])] {
        world
            .prompt(&format!("Write {path}"), [Reply::write(path, "text"), Reply::done()], options)
            .ends("applied", None);
    }
    world.escrow(&["undo"]).exits(0);
    world.escrow(&["undo"]).exits(0);
    let request = world.run([Reply::done()], &["--continue"]).requests[0].json();
    let messages = request["messages"].as_array().unwrap();
    let news =
        messages[messages.iter().rposition(|it| it["role"] == "assistant").unwrap() + 1..].to_vec();
    let news = json!(news).to_string();
    assert!(
        news.contains("undid the changes of your last turn") && news.contains("Write first.txt"),
        "{news}"
    );
}
