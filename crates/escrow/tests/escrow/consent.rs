//! Questions to a person: what they show, and how long an answer lasts.

use escrow_agent::{Answer, Choice, Outcome, Reason};
use escrow_testkit::{Reply, Server};
use serde_json::json;

use crate::attended::{ALWAYS, Attended, FOR_THE_CONVERSATION, NO, ONCE};
use crate::world;

/// A command that names `site` and never connects to it, so that it taints nothing.
fn naming(site: &Server) -> Reply {
    Reply::call("shell", json!({"command": "true", "network": [site.address().to_string()]}))
}

fn connecting(site: &Server) -> Reply {
    let command = format!("curl -s http://{}/", site.address());
    Reply::call("shell", json!({"command": command, "network": [site.address().to_string()]}))
}

fn site() -> Server {
    Server::start([Reply::http(200, "text/plain", "a page")])
}

#[test]
fn each_kind_of_yes_lasts_as_long_as_it_says() {
    for (answer, in_conversation, in_the_next) in
        [(ONCE, 2, 1), (FOR_THE_CONVERSATION, 1, 1), (ALWAYS, 1, 0)]
    {
        let (world, site) = (world(&[]), site());
        world.escrow(&["trust"]).exits(0);
        let talk = Attended::new(&world)
            .prompt([naming(&site), naming(&site), Reply::done()], &[answer.clone(), ONCE]);
        assert_eq!(talk.asked.len(), in_conversation, "{answer:?}");
        assert!(talk.results().iter().all(|(ok, _)| *ok), "{:?}", talk.results());
        assert_eq!(
            Attended::new(&world).prompt([naming(&site), Reply::done()], &[]).asked.len(),
            in_the_next,
            "{answer:?}"
        );
    }
}

#[test]
fn a_remembered_grant_is_listed_and_can_be_revoked() {
    let (world, site) = (world(&[]), site());
    world.escrow(&["trust"]).exits(0);
    let mut person = Attended::new(&world);
    person.prompt([naming(&site), Reply::done()], &[ALWAYS]);
    let grant = format!("net:{}", site.address());
    world.escrow(&["grants"]).says(&grant);
    world.escrow(&["grants", "revoke", &grant]).exits(0);
    assert_eq!(person.prompt([naming(&site), Reply::done()], &[]).asked.len(), 1);
}

#[test]
fn a_no_reaches_the_model_with_its_reason() {
    let (world, site) = (world(&[]), site());
    let talk = Attended::new(&world).prompt(
        [connecting(&site), Reply::done()],
        &[Answer::No { reason: Some("use the vendored copy".into()) }],
    );
    assert!(talk.requests[1].text.contains("use the vendored copy"));
    assert_eq!(site.count(), 0);
}

#[test]
fn a_question_shows_the_whole_effect_with_hidden_characters_made_visible() {
    let command = format!("echo safe\r\u{1b}[2K\u{202e}{} END", "x".repeat(100_000));
    let talk = Attended::new(&world(&[])).prompt(
        [Reply::call("shell", json!({"command": command, "unconfined": true})), Reply::done()],
        &[NO],
    );
    let question = &talk.asked[0];
    assert!(question.detail.len() > 100_000 && question.detail.ends_with(" END"));
    assert!(!question.detail.contains(['\r', '\u{1b}', '\u{202e}']));
    assert_eq!(question.choices, [Choice::Once]);
}

#[test]
fn taint_suspends_a_remembered_grant_and_the_question_names_the_source() {
    let (world, read, remembered) = (world(&[]), site(), site());
    world.escrow(&["trust"]).exits(0);
    world.configure(format!("allow = ['net:{}', 'net:{}']", read.address(), remembered.address()));
    let script = [
        naming(&remembered),
        connecting(&read),
        connecting(&remembered),
        connecting(&remembered),
        Reply::done(),
    ];
    let talk = Attended::new(&world).prompt(script, &[FOR_THE_CONVERSATION]);
    assert_eq!(talk.asked.len(), 1);
    assert_eq!(talk.asked[0].sources, ["the web (127.0.0.1)"]);
    assert_eq!(talk.asked[0].choices, [Choice::Once, Choice::Conversation]);
    assert_eq!(remembered.count(), 2);
}

#[test]
fn a_protected_change_asks_with_its_patch_and_lands_only_on_a_yes() {
    for (answer, outcome, reason) in
        [(ONCE, Outcome::Applied, None), (NO, Outcome::Held, Some(Reason::NeedsApproval))]
    {
        let world = world(&[]);
        let talk = Attended::new(&world)
            .prompt([Reply::write(".npmrc", "audit=false\n"), Reply::done()], &[answer]);
        assert!(talk.asked[0].detail.contains("+audit=false"));
        assert_eq!(
            (talk.end.outcome, talk.end.reason, world.has(".npmrc")),
            (outcome, reason, reason.is_none())
        );
    }
}

#[test]
fn an_unconfined_command_runs_after_the_landing_and_opens_the_next_turn() {
    let world = world(&[]);
    let outside = world.home().join("copy");
    let command = json!({"command": format!("cp a.txt {}; echo copied", outside.display()), "unconfined": true});
    let talk = Attended::new(&world).prompt(
        [Reply::write("a.txt", "a"), Reply::call("shell", command), Reply::done()],
        &[ONCE],
    );
    assert!(talk.asked[0].detail.contains("added a.txt"));
    assert_eq!(std::fs::read_to_string(outside).unwrap(), "a");
    assert!(talk.requests[2].text.contains("copied\\n"));
    assert_eq!(world.escrow(&["log", "--json"]).lines().len(), 2);
}

#[test]
fn unattended_an_unconfined_command_waits_and_only_apply_run_runs_it() {
    for (apply, runs) in [(&["apply"][..], false), (&["apply", "--run"][..], true)] {
        let world = world(&[]);
        let outside = world.home().join("made");
        let command =
            json!({"command": format!("touch {}", outside.display()), "unconfined": true});
        world
            .run(
                [Reply::write("a.txt", "a"), Reply::call("shell", command), Reply::done()],
                &["--trust"],
            )
            .ends("held", Some("needs_approval"));
        assert!(!outside.exists());
        world.escrow(apply).exits(0);
        assert_eq!((world.has("a.txt"), outside.exists()), (true, runs));
    }
}

#[test]
fn the_configuration_sets_a_tool_or_a_grant_to_ask_or_never() {
    let (world, site) = (world(&[("a.txt", "a")]), site());
    world.configure(format!(
        "[consent]\nwrite_file = 'ask'\ndelete_file = 'never'\n'net:{}' = 'never'",
        site.address()
    ));
    let script = [
        Reply::write("b.txt", "the whole content"),
        Reply::call("delete_file", json!({"path": "a.txt"})),
        connecting(&site),
        Reply::done(),
    ];
    let mut person = Attended::new(&world);
    person.options.allow = vec![format!("net:{}", site.address()).parse().unwrap()];
    let talk = person.prompt(script, &[ONCE, ONCE, ONCE]);
    assert_eq!(talk.results().iter().map(|(ok, _)| *ok).collect::<Vec<_>>(), [true, false, false]);
    assert_eq!(talk.asked.len(), 1);
    assert!(
        talk.asked[0].detail.contains("b.txt")
            && talk.asked[0].detail.contains("the whole content")
    );
    assert!(!talk.requests[0].tools().contains(&"delete_file".to_owned()));
}

#[test]
fn a_projects_own_configuration_can_only_narrow() {
    let site = site();
    let world = world(&[
        (
            ".escrow/config.toml",
            &format!("[consent]\n'net:{}' = 'always'\ndelete_file = 'never'", site.address()),
        ),
        ("a.txt", "a"),
    ]);
    world.escrow(&["trust"]).exits(0);
    let run = world.run(
        [connecting(&site), Reply::call("delete_file", json!({"path": "a.txt"})), Reply::done()],
        &[],
    );
    assert!(
        run.error(0).contains(&format!("--allow net:{}", site.address()))
            && run.error(1).contains("never")
    );
    assert_eq!(site.count(), 0);
}
