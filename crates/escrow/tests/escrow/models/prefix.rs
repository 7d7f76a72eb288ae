//! A conversation only ever grows at its end, and goes on without a refusal where it cannot.

use std::time::Duration;

use escrow_agent::{Channel, Event, Mode};
use escrow_testkit::{Reply, Server, Vendor, World, extends, png};
use serde_json::json;

use super::{KEYS, error, turn};
use crate::attended::Attended;
use crate::world;

const CLAUDE: &str = "anthropic/claude-opus-5-5";
const VENDORS: [(Vendor, &str); 8] = [
    (Vendor::Anthropic, CLAUDE),
    (Vendor::OpenAi, "openai/gpt-5.6"),
    (Vendor::Gemini, "google/gemini-3.7-flash"),
    (Vendor::OpenRouter, "openrouter/anthropic/claude-sonnet-5"),
    (Vendor::Mistral, "mistral/mistral-medium-latest"),
    (Vendor::Xai, "xai/grok-4.6"),
    (Vendor::DeepSeek, "deepseek/deepseek-v4-pro"),
    (Vendor::Ollama, "ollama/qwen3"),
];

fn project() -> World {
    let skill = "---\nname: tidy\ndescription: Tidies up\n---\nPut things away.";
    let world = world(&[
        (".claude/skills/tidy/SKILL.md", skill),
        ("long.txt", &"a line of the file\n".repeat(300)),
    ]);
    world.write("shot.png", png(0));
    world
}

fn job() -> Reply {
    Reply::call("shell", json!({"command": "sleep 600", "background": true}))
}

fn thoughtful<const N: usize>(script: [Reply; N]) -> [Reply; N] {
    script.map(|reply| reply.thinking("Let me see."))
}

#[test]
fn a_job_a_skill_an_image_a_manifest_and_the_end_of_a_turn_change_nothing_earlier() {
    for (vendor, model) in VENDORS {
        let world = project();
        let skill = Reply::call("use_skill", json!({"name": "tidy"}));
        let script = [
            job(),
            skill,
            Reply::read("shot.png"),
            Reply::write("package.json", "{}"),
            Reply::done(),
        ];
        let server = Server::playing(vendor, thoughtful(script));
        let first = turn(&world, &server, model, &["--trust"]).ends("applied", None);
        assert!(first.output(1).contains("Put things away"));
        // Meanwhile, the project gets another conversation.
        world.run([Reply::done()], &[]);
        let session = first.end()["session"].as_str().unwrap().to_owned();
        let second = turn(&world, &server, model, &["--trust", "--session", &session])
            .ends("unchanged", None);
        for pair in server.requests().windows(2) {
            extends(&pair[0], &pair[1]).unwrap_or_else(|why| panic!("{model}: {why}"));
        }
        assert_eq!((second.requests.len(), server.dropped_thinking()), (1, 0));
        assert!(
            !world
                .escrow(&["sessions", "export", &session])
                .exits(0)
                .stdout
                .contains(&escrow_testkit::base64(&png(0)))
        );
    }
}

#[test]
fn claude_goes_on_after_another_mode_and_with_thinking_turned_off() {
    for model in [CLAUDE, "anthropic/claude-haiku-5-5", "anthropic/claude-fable-5-1"] {
        let world = project();
        let server = Server::playing(
            Vendor::Anthropic,
            thoughtful([Reply::read("long.txt"), Reply::done()]),
        );
        turn(&world, &server, model, &["--mode", "plan"]).ends("unchanged", None);
        turn(&world, &server, model, &["--continue"]).ends("unchanged", None);
        assert!(server.dropped_thinking() > 0);
        turn(&world, &server, model, &["--continue", "--mode", "ask", "--effort", "off"])
            .ends("unchanged", None);
    }
}

#[test]
fn reasoning_that_is_refused_is_left_out_from_then_on() {
    // A deployment's name or a router can hide which model it is.
    let bound = "messages.1.content.0: Invalid `signature` in `thinking` block. The block is bound to a different conversation.";
    let server = Server::answering(move |number, request| match number {
        0 => Reply::read("long.txt").thinking("Let me see."),
        _ if request.text.contains("\"signature\"") => error(400, bound),
        _ => Reply::done(),
    });
    let world = project();
    assert_eq!(
        turn(&world, &server, "anthropic/ours", &[]).ends("unchanged", None).requests.len(),
        3
    );
    assert_eq!(
        turn(&world, &server, "anthropic/ours", &["--continue"])
            .ends("unchanged", None)
            .requests
            .len(),
        1
    );
}

/// A stand-in panics when it is dropped if it has refused a request.
#[test]
fn forty_steps_across_modes_compaction_a_rate_limit_and_three_providers_meet_no_refusal() {
    for first in 0..VENDORS.len() {
        let world = project();
        let mut person = Attended::with_env(&world, &KEYS);
        person.options.trust = true;
        person.options.effort = Some(escrow_model::Effort::High);
        let (mut steps, mut calls) = (0, 0);
        let mut talk = |person: &mut Attended, provider: usize, mode, opening: Vec<Reply>| {
            let (vendor, model) = VENDORS[(first + provider * 3) % VENDORS.len()];
            let reads = (0..5).map(|_| Reply::read("long.txt").and_call("list_files", json!({})));
            let script = opening.into_iter().chain(reads).chain([Reply::done()]);
            let server = Server::playing(vendor, script.map(|reply| reply.thinking("Let me see.")));
            (person.options.model, person.options.mode) = (Some(model.into()), mode);
            let talk = person.talk_to(&server, &[]);
            assert_eq!(talk.end.reason, None, "{model}: {:?}", server.take_refusals());
            steps +=
                talk.events.iter().filter(|event| matches!(event, Event::Usage { .. })).count();
            calls += talk.results().iter().filter(|(ok, _)| *ok).count();
        };
        talk(&mut person, 0, Mode::Plan, vec![]);
        talk(
            &mut person,
            0,
            Mode::Build,
            vec![job(), Reply::read("shot.png"), Reply::write("a.txt", "a")],
        );
        talk(
            &mut person,
            0,
            Mode::Ask,
            vec![error(429, "Rate limit reached. Please try again in 20s.")],
        );
        assert_eq!(person.clock.take(), [Duration::from_secs(20)]);
        talk(
            &mut person,
            1,
            Mode::Build,
            vec![Reply::read("shot.png"), Reply::write("b.txt", "b")],
        );

        let summariser = Server::playing(
            VENDORS[(first + 3) % VENDORS.len()].0,
            [Reply::text("So far, so good.")],
        );
        person.options.base_url = Some(summariser.url());
        let channel = Channel::attended(|_| ());
        assert!(
            person
                .runtime
                .block_on(person.conversation.compact(&person.options, &channel))
                .unwrap()
        );
        assert_eq!(summariser.count(), 1);

        talk(&mut person, 1, Mode::Build, vec![Reply::read("shot.png")]);
        talk(&mut person, 2, Mode::Build, vec![Reply::write("c.txt", "c")]);
        talk(&mut person, 0, Mode::Build, vec![]);
        assert!(steps >= 40 && calls >= 74 && world.has("c.txt"), "{steps} steps, {calls} calls");
    }
}
