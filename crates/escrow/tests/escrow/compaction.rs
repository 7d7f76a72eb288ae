//! Long conversations stay within the window, and the store keeps all of them.

use std::sync::atomic::{AtomicUsize, Ordering};

use escrow_testkit::{End, Reply, Request, Run, Server, World};

use crate::world;

fn is_summary(request: &Request) -> bool {
    !request.text.contains(r#""tools":"#)
}

/// A turn of `steps` steps in a window of `window` tokens.
fn long_turn(window: u32, steps: usize, step: fn(usize) -> Reply, summary: Reply) -> (World, Run) {
    let world = world(&[("a.txt", &"a line of a file that the model reads\n".repeat(80))]);
    world.configure(format!("[models.'compatible/scripted']\ncontext = {window}"));
    let taken = AtomicUsize::new(0);
    let server = Server::answering(move |_, request| match is_summary(request) {
        true => summary.clone(),
        false => Some(taken.fetch_add(1, Ordering::Relaxed))
            .filter(|number| *number < steps)
            .map_or(Reply::done(), step),
    });
    let output =
        world.turn(&server).args(["--json", "--max-steps", "1000", "THE TASK"]).output().unwrap();
    (world, Run { requests: server.requests(), ..Run::of(output) }.exits(0))
}

fn wordy(number: usize) -> Reply {
    Reply::read("a.txt").saying(&format!("step-{number}; {}", "words ".repeat(100)))
}

#[test]
fn five_hundred_steps_fit_a_small_window_and_nothing_stored_is_cut() {
    let (world, run) = long_turn(32_000, 500, wordy, Reply::text("THE SUMMARY"));
    assert!(run.requests.iter().all(|request| request.text.len() < 32_000 * 4));
    let last = &run.requests.last().unwrap().text;
    assert!(
        ["THE TASK", "THE SUMMARY", "step-499;", "that the model reads"]
            .iter()
            .all(|part| last.contains(part))
    );
    let session = run.end()["session"].as_str().unwrap().to_owned();
    let export = world.escrow(&["sessions", "export", &session]).says("step-0;").stdout;
    assert_eq!(export.matches("that the model reads").count(), 500 * 80);
    assert!(world.run([Reply::done()], &["--continue"]).requests[0].text.len() < 32_000 * 4);
}

#[test]
fn old_tool_output_goes_before_any_summary_is_asked_for() {
    let (_, run) = long_turn(32_000, 40, |_| Reply::read("a.txt"), Reply::text("THE SUMMARY"));
    assert!(!run.events("compacted").is_empty() && !run.requests.iter().any(is_summary));
}

#[test]
fn a_summary_from_an_unsafe_response_is_not_used() {
    let (_, run) = long_turn(16_000, 50, wordy, Reply::text("THE SUMMARY").ending(End::Length));
    assert!(run.requests.iter().any(is_summary));
    assert!(run.requests.iter().all(|request| !request.text.contains("THE SUMMARY")));
}

#[test]
fn an_overflow_error_is_met_by_compacting_and_one_more_try() {
    let overflow = || {
        Reply::http(
            400,
            "application/json",
            r#"{"error":{"code":"context_length_exceeded","message":"This model's maximum context length is 4096 tokens."}}"#,
        )
    };
    for (last, outcome, reason) in
        [(Reply::done(), "unchanged", None), (overflow(), "failed", Some("provider_error"))]
    {
        let world = world(&[("a.txt", &"a line\n".repeat(500))]);
        let script = [wordy(0), wordy(1), wordy(2), overflow(), Reply::text("THE SUMMARY"), last];
        let requests = world.run(script, &["--retries", "0"]).ends(outcome, reason).requests;
        assert!(requests.len() == 6 && requests[5].text.len() < requests[3].text.len());
    }
}

#[test]
fn many_calls_in_one_step_fit_the_window_together() {
    let world = world(&[("a.txt", &"a line of a file that the model reads\n".repeat(400))]);
    world.configure("[models.'compatible/scripted']\ncontext = 32000");
    let reads = (0..11).fold(Reply::read("a.txt"), |reply, _| {
        reply.and_call("read_file", serde_json::json!({"path": "a.txt"}))
    });
    let run = world.run([reads, Reply::done()], &[]).exits(0);
    assert!(run.requests.iter().all(|request| request.text.len() < 32_000 * 3));
    assert!(run.output(0).lines().count() == 400 && run.output(11).contains("fewer such calls"));
}

#[test]
fn compacting_in_an_untrusted_project_leaves_a_held_turns_record_as_it_was() {
    let world = world(&[]);
    let mut person = crate::attended::Attended::new(&world);
    person.options.review = true;
    person.prompt([Reply::write("a.txt", "a"), Reply::done()], &[]);
    let before = world.escrow(&["status", "--json"]).lines();
    assert!(before[0].to_string().contains("a.txt"));

    let summariser = escrow_testkit::Server::start([Reply::text("A summary.")]);
    person.options.base_url = Some(summariser.url());
    let channel = escrow_agent::Channel::attended(|_| ());
    person.runtime.block_on(person.conversation.compact(&person.options, &channel)).unwrap();
    assert_eq!(world.escrow(&["status", "--json"]).lines(), before);
}
