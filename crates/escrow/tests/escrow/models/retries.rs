//! How long a busy provider is waited for, and what an empty response counts as.

use std::sync::Arc;
use std::time::Duration;

use escrow_agent::{Outcome, Reason};
use escrow_testkit::{Reply, Server, Vendor};
use serde_json::json;

use super::{error, stream, turn};
use crate::attended::Attended;
use crate::world;

fn in_stream(code: &str, message: &str) -> Reply {
    stream(&[json!({"error": {"code": code, "message": message}})])
}

#[test]
fn a_busy_provider_is_tried_for_over_a_minute() {
    let world = world(&[]);
    let mut person = Attended::new(&world);
    for busy in [
        error(429, "Too many requests"),
        error(500, "Internal error"),
        error(529, "Overloaded"),
        in_stream("overloaded_error", "Overloaded"),
        in_stream("rate_limit_exceeded", "Rate limit reached. Please try again in 28ms."),
    ] {
        let (clock, answer) = (Arc::clone(&person.clock), busy.clone());
        let is_over = move || clock.passed() >= Duration::from_secs(61);
        let server =
            Server::answering(move |_, _| if is_over() { Reply::done() } else { answer.clone() });
        assert_eq!(person.talk_to(&server, &[]).end.outcome, Outcome::Unchanged);
        person.clock.take();

        assert_eq!(person.prompt([busy], &[]).end.reason, Some(Reason::ProviderError));
        assert!(person.clock.take().iter().sum::<Duration>() < Duration::from_secs(100));
    }
    person.options.retries = Some(1);
    assert_eq!(person.prompt([error(529, "Overloaded")], &[]).requests.len(), 2);
}

#[test]
fn a_wait_that_is_named_only_in_words_is_kept() {
    let world = world(&[]);
    let mut person = Attended::new(&world);
    for (words, millis) in [
        ("Please try again in 1.898s. Visit the site.", 1898),
        ("Please try again in 28ms.", 28),
        ("Try again in 35 seconds.", 35_000),
        ("Please try again in 1m2.5s. Need more tokens?", 62_500),
        ("Please retry in 12.5s.", 12_500),
        ("Please retry after 20 seconds.", 20_000),
    ] {
        for busy in [in_stream("rate_limit_exceeded", words), error(429, words)] {
            assert_eq!(person.prompt([busy, Reply::done()], &[]).end.outcome, Outcome::Unchanged);
            assert_eq!(person.clock.take(), [Duration::from_millis(millis)], "{words}");
        }
    }
    assert_eq!(person.prompt([error(429, "Please try again in 7m12s.")], &[]).requests.len(), 1);
}

#[test]
fn a_local_server_that_is_not_running_fails_within_seconds() {
    let world = world(&[]);
    let mut person = Attended::new(&world);
    // A port that is bound and not listening refuses connections, and no other program can take it.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    person.options.base_url = Some(format!("http://{}/v1", socket.local_addr().unwrap()));
    person.options.model = Some("ollama/m".into());
    let channel = escrow_agent::Channel::attended(|_| ());
    let turn =
        person.conversation.prompt(escrow_agent::Prompt::new("go"), &person.options, &channel);
    assert_eq!(person.runtime.block_on(turn).unwrap().reason, Some(Reason::Disconnected));
    assert!(person.clock.passed() < Duration::from_secs(4));
}

#[test]
fn an_empty_response_is_no_finish() {
    for (vendor, model) in [
        (Vendor::Anthropic, "anthropic/claude-sonnet-5-5"),
        (Vendor::OpenAi, "openai/gpt-5.6"),
        (Vendor::Gemini, "google/gemini-3.7-flash"),
        (Vendor::Mistral, "mistral/mistral-medium-latest"),
    ] {
        let (world, empty) = (world(&[]), Reply::text("").thinking("Hm."));
        let script = [
            Reply::write("a.txt", "a"),
            empty.clone(),
            Reply::write("b.txt", "b"),
            Reply::text("<think>Now the rest.</think>\n"),
            Reply::done(),
        ];
        let run = turn(&world, &Server::playing(vendor, script), model, &[]).ends("applied", None);
        assert!(
            world.has("b.txt") && run.requests[2].text.contains("Your last response was empty")
        );

        let server = Server::playing(vendor, [Reply::write("c.txt", "half"), empty]);
        assert_eq!(
            turn(&world, &server, model, &[]).ends("held", Some("unknown_finish")).requests.len(),
            3
        );
        assert!(!world.has("c.txt"));
    }
}
