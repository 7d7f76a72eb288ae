//! Hooks at a start, on a prompt and at a stop, and what reaches the model from them.

use escrow_agent::{Channel, Event, Prompt};
use escrow_testkit::{Reply, Server};
use serde_json::json;

use super::{SETTINGS, answering, hooked, logged, run, settings_of};
use crate::attended::Attended;

#[test]
fn a_hooks_text_is_appended_redacted_and_bounded() {
    let secret = "sk-made-up-4f9Qz71LmXw03bTr8KdY";
    let noisy =
        format!("printf 'KEY %s%s \\033[31m' {} {}; seq 100000", &secret[..9], &secret[9..]);
    let context = answering(json!({"hookSpecificOutput": {"additionalContext": "AFTER"}}));
    let hooks = [
        ("SessionStart", "startup", "echo BEGUN"),
        ("SessionStart", "resume", "echo RESUMED"),
        ("UserPromptSubmit", "", &noisy),
        ("PostToolUse", "Read", &context),
    ];
    let world = hooked(&hooks, &[(".env", &format!("API_KEY={secret}\n")), ("a", "a")]);
    let first = run(&world, vec![Reply::read("a")]);
    let second = world.run([Reply::done()], &["--trust", "--continue"]);
    let requests = [&first.requests[0], &first.requests[1], &second.requests[0]];
    let messages = requests.map(|it| it.json()["messages"].as_array().unwrap().clone());
    assert!(messages[1].starts_with(&messages[0]) && messages[2].starts_with(&messages[1]));
    let count = |word| requests.map(|it| it.text.matches(word).count());
    assert_eq!(
        [count("BEGUN"), count("AFTER"), count("RESUMED")],
        [[1, 1, 1], [0, 1, 1], [0, 0, 1]]
    );
    let note = messages[0].iter().map(ToString::to_string).find(|it| it.contains("BEGUN")).unwrap();
    assert!(!messages[0][0].to_string().contains("BEGUN"));
    assert!(note.len() < 12_000 && note.contains("KEY ") && note.contains("100000"));
    assert!(!note.contains(secret) && !note.contains("[31m"));
}

#[test]
fn a_refused_prompt_is_never_sent() {
    let world = hooked(
        &[("UserPromptSubmit", "", "grep -q PLUM && { echo 'no fruit' >&2; exit 2; }; exit 0")],
        &[],
    );
    let refused = world.prompt("A PLUM.", [Reply::done()], &["--trust"]);
    assert!(refused.ends("failed", Some("aborted")).says("no fruit").requests.is_empty());
    let next = world.prompt("A nut.", [Reply::done()], &["--trust", "--continue"]).exits(0);
    assert!(!next.requests[0].text.contains("A PLUM"));
}

#[test]
fn words_that_steer_a_running_turn_pass_the_prompts_hooks_too() {
    let world = hooked(&[("UserPromptSubmit", "", "grep -q PLUM && exit 2; exit 0")], &[]);
    let (server, channel) = (Server::start([Reply::done()]), Channel::unattended(drop));
    let Attended { mut conversation, mut options, runtime, .. } = Attended::new(&world);
    (options.base_url, options.trust) = (Some(server.url()), true);
    channel.steer("A PLUM.".into());
    channel.steer("A WALNUT.".into());
    runtime.block_on(conversation.prompt(Prompt::new("Go."), &options, &channel)).unwrap();
    let sent = &server.requests()[0].text;
    assert!(sent.contains("WALNUT") && !sent.contains("PLUM"));
}

#[test]
fn a_side_question_is_a_prompt_with_no_start_and_no_stop() {
    let hooks = [
        ("UserPromptSubmit", "", "grep -q PLUM && exit 2; exit 0"),
        ("SessionStart", "", "echo BEGUN"),
        ("SubagentStop", "", "exit 2"),
    ];
    let world = hooked(&hooks, &[]);
    let (server, channel) = (Server::start([Reply::text("Yes.")]), Channel::unattended(drop));
    let Attended { conversation, mut options, runtime, .. } = Attended::new(&world);
    (options.base_url, options.trust) = (Some(server.url()), true);
    let (engine, project, id) = (conversation.engine(), conversation.project(), conversation.id());
    let ask = |text| runtime.block_on(engine.ask_aside(project, id, text, &options, &channel));
    assert!(ask("A PLUM?").unwrap_err().to_string().contains("refused the prompt"));
    assert_eq!(ask("A nut?").unwrap(), "Yes.");
    assert!(server.count() == 1 && !server.requests()[0].text.contains("BEGUN"));
}

#[test]
fn a_stop_hook_sends_the_model_back_but_not_for_ever() {
    let until = "cat >> stops.log; [ -f done ] || { echo 'make done' >&2; exit 2; }";
    let world = hooked(&[("Stop", "", until)], &[]);
    let ran =
        run(&world, vec![Reply::text("Over."), Reply::write("done", "")]).ends("applied", None);
    assert!(ran.requests[1].text.contains("make done"));
    let stops = logged(&world.read("stops.log"));
    assert_eq!(
        stops.iter().map(|it| it["stop_hook_active"] == true).collect::<Vec<_>>(),
        [false, true]
    );
    assert_eq!(stops[0]["last_assistant_message"], "Over.");

    let world =
        hooked(&[("Stop", "", &answering(json!({"decision": "block", "reason": "more"})))], &[]);
    let replies = std::iter::once(Reply::write("a", "a")).chain((0..20).map(|_| Reply::done()));
    let ran = run(&world, replies.collect()).ends("held", Some("needs_approval"));
    assert_eq!(ran.says("which is the limit").requests.len(), 10);
}

#[test]
fn an_explorer_has_its_own_stop() {
    let once = "grep -q 'active\":true' || { echo 'look again' >&2; exit 2; }";
    let world = hooked(&[("SubagentStop", "Explore", once)], &[]);
    let explore = Reply::call("explore", json!({"task": "Look."}));
    let ran = run(&world, vec![explore, Reply::text("One."), Reply::text("Two.")]);
    assert!(ran.requests[2].text.contains("look again"));
    assert_eq!(ran.output(0), "Two.");
}

#[test]
fn what_is_not_supported_is_reported_once_and_the_rest_runs() {
    let command = |text| json!({"type": "command", "command": text});
    let entries = [
        ("PreCompact", "", command("true")),
        ("Stop", "", json!({"type": "prompt", "prompt": "Done?"})),
        ("PreToolUse", "(", command("true")),
        ("SessionStart", "compact", command("true")),
        ("SessionStart", "", command("echo x >> starts")),
    ];
    let world = crate::world(&[(SETTINGS, &settings_of(entries).to_string())]);
    world.escrow(&["trust"]).exits(0);
    let mut person = Attended::new(&world);
    let mut warned = || {
        let events = person.prompt([Reply::done()], &[]).events.into_iter();
        let message = |it| if let Event::Warning { message } = it { Some(message) } else { None };
        events.filter_map(message).collect::<Vec<_>>()
    };
    let first = warned();
    for word in ["PreCompact", "\"prompt\"", "regular expression", "\"compact\""] {
        assert_eq!(first.iter().filter(|it| it.contains(word)).count(), 1, "{word}: {first:?}");
    }
    assert_eq!(warned(), [""; 0]);
    assert_eq!(world.read("starts"), "x\n");
}
