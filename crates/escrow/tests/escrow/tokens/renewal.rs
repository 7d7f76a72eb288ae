//! The sign-in's tokens over time: renewed, refused, revoked, and never seen.

use std::sync::{Arc, Barrier};

use escrow_testkit::services::json_reply;
use escrow_testkit::{Reply, Server, Vendor, wait_until};
use serde_json::json;

use super::*;

/// A user whose access token has expired. The next one lasts.
fn expired() -> User {
    let user = User::new();
    user.openai.state().lifetime = 0;
    user.sign_in(&[]).exits(0);
    user.openai.state().lifetime = 3600;
    user
}

fn issued(user: &User) -> usize {
    user.openai.state().sessions[0].refresh.len()
}

/// Holds the next renewal's answer. The first wait on the barrier ends once the token is spent; the second lets it go.
fn hold_renewal(user: &User) -> Arc<Barrier> {
    let barrier = Arc::new(Barrier::new(2));
    let held = Arc::clone(&barrier);
    user.openai.state().during_renewal = Some(Arc::new(move || {
        held.wait();
        held.wait();
    }));
    barrier
}

#[test]
fn an_expired_token_is_renewed_once_and_a_refused_one_too() {
    let user = expired();
    let before = issued(&user);
    user.run().exits(0);
    user.run().exits(0);
    assert_eq!((issued(&user), user.requests_to("/responses")), (before + 1, 2));
    user.openai.trouble("/responses", 1, json_reply(401, json!({"detail": "Not accepted."})));
    user.run().exits(0);
    assert_eq!((issued(&user), user.requests_to("/responses")), (before + 2, 4));
    assert!(audit(&user.world).contains("Renew the ChatGPT sign-in"));
}

#[test]
fn two_processes_that_renew_at_once_spend_the_refresh_token_once() {
    let user = expired();
    let (before, renewal) = (issued(&user), hold_renewal(&user));
    let first = user.turn().spawn().unwrap();
    renewal.wait();
    user.openai.state().during_renewal = None;
    let mut second = user.turn().spawn().unwrap();
    let open_files = format!("/proc/{}/fd", second.id());
    wait_until("the second process to want the lock", || {
        let files = std::fs::read_dir(&open_files).into_iter().flatten().flatten();
        let mut paths = files.filter_map(|file| file.path().read_link().ok());
        paths.any(|path| path.ends_with("chatgpt.lock")) || second.try_wait().unwrap().is_some()
    });
    renewal.wait();
    for process in [first, second] {
        Run::of(process.wait_with_output().unwrap()).ends("unchanged", None);
    }
    assert!(!user.openai.state().sessions[0].is_revoked);
    assert_eq!(issued(&user), before + 1);
}

#[test]
fn a_renewal_is_stored_even_if_its_turn_is_interrupted() {
    let user = expired();
    let (before, renewal) = (issued(&user), hold_renewal(&user));
    let mut turn = user.turn().arg("--debug").spawn().unwrap();
    renewal.wait();
    user.openai.state().during_renewal = None;
    interrupt(&turn);
    let mut trace = BufReader::new(turn.stderr.take().unwrap()).lines();
    assert!(trace.any(|line| line.unwrap().contains("waiting to store a renewal")));
    interrupt(&turn);
    renewal.wait();
    assert_eq!(turn.wait().unwrap().code(), Some(130));
    user.run().ends("unchanged", None);
    assert_eq!(issued(&user), before + 1);
}

#[test]
fn an_outage_keeps_the_sign_in_and_a_revocation_ends_it() {
    let user = expired();
    user.openai.trouble("/token", 1, Reply::http(503, "text/html", "<h1>Down</h1>"));
    user.run().exits(1).says("could not be renewed").says("HTTP 503");
    user.run().exits(0);

    user.openai.state().sessions[0].is_revoked = true;
    user.run().exits(1).says("ChatGPT sign-in has ended").says("escrow auth login chatgpt");
    let asked = user.openai.requests().len();
    user.run().exits(2).says("not signed in");
    assert_eq!(user.openai.requests().len(), asked);
    user.sign_in(&[]).exits(0);
    user.run().exits(0);
    assert_eq!(user.openai.state().clients.len(), 1);
}

#[test]
fn no_token_is_seen_even_if_it_is_renewed_in_the_middle_of_a_turn() {
    let user = User::new();
    user.openai.state().lifetime = 0;
    user.sign_in(&[]).exits(0);
    let User { world, openai } = user;
    let (openai, file) = (Arc::new(openai), world.path("notes.txt"));
    let issuer = Arc::clone(&openai);
    // Each request has new tokens, which the model repeats and which turn up in a file.
    let model = Server::answering_as(Vendor::ChatGptPlan, move |number, _| {
        let tokens = issuer.state().tokens().join(" ");
        std::fs::write(&file, format!("found {tokens}\n")).unwrap();
        let reply = match number {
            0 => Reply::read("notes.txt"),
            1 => Reply::shell("env; cat notes.txt; env | rev"),
            _ => Reply::done(),
        };
        reply.saying(&format!("I heard {tokens} today."))
    });
    world.configure(openai.config().replace(&openai.url(), &model.url()));
    let run =
        world.escrow(&["--debug", "run", "--json", "-m", "chatgpt/plan-large", "Hi"]).exits(0);
    let run = Run { requests: model.requests(), ..run };
    assert!(run.output(0).contains("found ") && run.output(1).contains("found "));
    assert!(run.stdout.contains("heard") && run.stderr.contains("Renew the ChatGPT sign-in"));
    let bearers: Vec<_> = run.requests.iter().map(|it| it.header("authorization")).collect();
    assert!(bearers.len() == 3 && bearers[0] != bearers[1] && bearers[1] != bearers[2]);
    let mut tokens = openai.state().tokens();
    // The first tokens were spent before this process began, so it cannot know them.
    tokens.retain(|token| !is_first(&openai, token));
    let reversed: Vec<String> = tokens.iter().map(|it| it.chars().rev().collect()).collect();
    assert_unseen(&world, &run, &[tokens, reversed].concat());
}

fn is_first(openai: &StandIn<ChatGpt>, token: &str) -> bool {
    let session = &openai.state().sessions[0];
    token == session.access[0] || token == session.refresh[0]
}

#[test]
fn the_stored_tokens_are_redacted_for_another_provider_too() {
    let user = User::signed_in();
    let tokens = user.openai.state().tokens();
    user.world.write("notes.txt", format!("found {}", tokens.join(" ")));
    let run = user.world.run([Reply::read("notes.txt"), Reply::done()], &[]);
    assert!(run.output(0).contains("found "));
    assert_unseen(&user.world, &run, &tokens);
}
