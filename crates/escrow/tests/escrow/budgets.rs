//! A cap is overrun by one response at most, and reaching it holds the work.

use escrow_testkit::{End, Reply};

use crate::world;

const PRICED: &str = "[models.'compatible/scripted']\nprice = { input = 1000, output = 0 }\n";

fn step() -> [Reply; 1] {
    [Reply::write("a.txt", "a").usage(900, 100)]
}

#[test]
fn each_budget_of_a_turn_holds_the_work() {
    let world = world(&[]);
    world.configure(PRICED);
    for (options, requests) in
        [(&["--max-tokens", "2500"][..], 3), (&["--max-cost", "1"], 2), (&[], 100)]
    {
        assert_eq!(
            world.run(step(), options).ends("held", Some("budget")).requests.len(),
            requests,
            "{options:?}"
        );
    }
}

#[test]
fn a_conversations_budget_spans_its_turns() {
    let world = world(&[]);
    world.configure("[conversation_budget]\ntokens = 2500");
    world.run([Reply::done().usage(1900, 100)], &[]).ends("unchanged", None);
    assert_eq!(world.run(step(), &["--continue"]).ends("held", Some("budget")).requests.len(), 1);
}

#[test]
fn the_time_budget_ends_a_stream_or_a_running_tool() {
    for endless in [Reply::shell("sleep 600"), Reply::text("Hm").ending(End::Hang)] {
        let end =
            world(&[]).run([endless], &["--max-time", "1"]).ends("failed", Some("budget")).end();
        assert!(end["message"].as_str().unwrap().contains("--max-time"));
    }
}

#[test]
fn a_cost_cap_without_a_price_is_refused_at_the_start() {
    assert!(
        world(&[]).run(step(), &["--max-cost", "1"]).exits(2).says("price").requests.is_empty()
    );
}

#[test]
fn the_same_failing_call_repeated_stops_the_turn() {
    let run = world(&[])
        .run([Reply::write("a.txt", "a"), Reply::read("absent")], &[])
        .ends("held", Some("budget"));
    assert_eq!(run.requests.len(), 5);
}

#[test]
fn a_cap_that_the_server_gives_no_counts_for_goes_by_an_estimate() {
    let world = world(&[]);
    world.configure(PRICED);
    let step = || Reply::write("a.txt", "a").usage(0, 0);
    for cap in [["--max-tokens", "5000"], ["--max-cost", "5"]] {
        let run = world.run([step()], &cap).ends("held", Some("budget"));
        assert!((2..10).contains(&run.requests.len()), "{} requests", run.requests.len());
        assert_eq!(run.stdout.matches("no token counts").count(), 1);
    }
    let uncapped = world.run([step(), Reply::done().usage(0, 0)], &[]).exits(0);
    assert_eq!(uncapped.end()["usage"]["input_tokens"], 0);
}
