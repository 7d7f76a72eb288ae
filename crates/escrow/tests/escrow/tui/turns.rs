//! A turn's way through the UI: consent, hold, review, apply and undo.

use std::sync::{Arc, Barrier};
use std::time::{Duration, Instant};

use escrow_testkit::{End, Reply, Server, wait_until};
use serde_json::json;

use super::*;
use crate::world;

/// Holds a reply back until the test has typed what it wants to.
fn gated(reply: Reply) -> (Reply, Arc<Barrier>) {
    let gate = Arc::new(Barrier::new(2));
    let waiting = Arc::clone(&gate);
    (reply.after(move || _ = waiting.wait()), gate)
}

#[test]
fn prompt_consent_hold_review_apply_and_undo() {
    let world = world(&[("steps.ts", &numbered(&[]))]);
    world.configure("[consent]\nshell = \"ask\"\n");
    let before = world.snapshot();
    let server = Server::start([
        Reply::shell("echo made > made.txt"),
        Reply::read("steps.ts"),
        Reply::write("steps.ts", &numbered(&[3, 25])),
        Reply::text("And then").ending(End::Cut),
    ]);
    let mut terminal = open(&world, &server, &[]);
    enter(&terminal, "Round the steps").shows(ASKED).shows("echo made > made.txt").send("y");
    settled(&terminal, "2 files held");
    assert_eq!(world.snapshot(), before);

    // The second hunk of the second file, and nothing else.
    terminal
        .send(ENTER)
        .shows("a apply all")
        .send(RIGHT)
        .send("n ")
        .shows("[x] hunk 2 of 2")
        .send(ENTER);
    settled(&terminal, "Applied in part");
    assert_eq!((world.read("steps.ts"), world.has("made.txt")), (numbered(&[25]), false));

    terminal.send(ENTER).shows("a apply all").send("f").send(ENTER);
    settled(&terminal, "1 file held");
    assert_eq!(
        (world.read("steps.ts"), world.read("made.txt")),
        (numbered(&[25]), "made\n".into())
    );

    enter(&terminal, "/apply").shows("nothing staged");
    assert_eq!(world.read("steps.ts"), numbered(&[3, 25]));
    enter(&terminal, "/undo").shows("Undone: 2 files");
    assert_eq!(world.snapshot(), before);
    enter(&terminal, "/timeline")
        .shows("undone  ·")
        .send(ENTER)
        .shows("r redo ·")
        .send("r")
        .shows("Redone");
    assert_eq!(world.read("steps.ts"), numbered(&[3, 25]));

    settled(&terminal, IDLE);
    terminal.send("\x04");
    assert_eq!(terminal.exit_status(), 0);
    assert!(terminal.is_restored());
}

#[test]
fn discarding_asks_first() {
    let world = world(&[]);
    let server = Server::start([Reply::write("a.txt", "a\n"), Reply::done()]);
    let terminal = open(&world, &server, &["--review", "Write it"]);
    settled(&terminal, "1 file held");
    terminal.send("/discard").send(ENTER).shows("Discard the held changes to 1 file?").send("n");
    terminal
        .shows("1 file held")
        .send(ENTER)
        .shows("d discard")
        .send("d")
        .shows("y/n")
        .send("n")
        .shows("d discard");
    terminal.send("dy").shows("Discarded").shows("nothing staged");
    assert!(!world.has("a.txt"));
}

#[test]
fn what_changed_since_the_review_opened_does_not_land() {
    let world = world(&[]);
    let server = Server::start([Reply::write("a.txt", "seen\n"), Reply::done()]);
    let terminal = open(&world, &server, &["--review", "Write it"]);
    settled(&terminal, "1 file held");
    terminal.send(ENTER).shows("a apply all");
    world.run([Reply::write("b.txt", "unseen\n"), Reply::done()], &["--continue"]).exits(3);
    terminal.send("a").shows("✗").shows("2 files held");
    assert!(world.snapshot().is_empty());
}

/// How long a question ignores keys when the user has a draft.
const KEYS_IGNORED_FOR: Duration = Duration::from_millis(1500);

/// Returns a UI that has a draft, and is frozen while it shows a question that takes no answer yet.
///
/// A busy machine may freeze the UI too late. The set-up then starts again, so that the machine's speed
/// decides only how long this takes, and never what the test checks.
fn frozen_at_a_new_question() -> (World, Server, Terminal) {
    let mut frozen = None;
    wait_until("a UI that was frozen in time", || {
        let world = world(&[]);
        world.configure("[consent]\nshell = \"ask\"\n");
        let (reply, gate) = gated(Reply::shell("touch ran"));
        let server = Server::start([reply, Reply::done()]);
        let terminal = open(&world, &server, &["Go"]);
        terminal.shows("Type to steer").send("ma").shows("› ma");
        wait_until("the first request", || server.count() == 1);
        let before_the_question = Instant::now();
        gate.wait();
        // The call's own line comes before the question, so wait for the question's border too.
        terminal.shows("touch ran").shows("┃").freeze();
        let in_time = before_the_question.elapsed() < KEYS_IGNORED_FOR;
        frozen = in_time.then_some((world, server, terminal));
        in_time
    });
    frozen.unwrap()
}

#[test]
fn keys_that_were_waiting_when_a_question_came_do_not_answer_it() {
    let (world, _server, terminal) = frozen_at_a_new_question();
    // The UI will read these keys only after the wait is over, and cannot tell when they were typed.
    terminal.send("y\ry");
    std::thread::sleep(KEYS_IGNORED_FOR);
    terminal.signal(libc::SIGCONT);
    // With a draft, even a later Enter is a no.
    terminal.shows(ASKED).send(ENTER);
    settled(&terminal, "Declined");
    terminal.shows("› mayy");
    assert!(!world.has("ran"));
}

#[test]
fn a_sentence_begun_after_a_question_came_does_not_answer_it() {
    let world = world(&[]);
    world.configure("[consent]\nshell = \"ask\"\n");
    let server = Server::start([Reply::shell("touch ran"), Reply::done()]);
    let terminal = open(&world, &server, &["Go"]);
    // Both halves start with an answer's letter.
    terminal.shows(ASKED).send("can ").shows("› can").shows(ASKED).send("you wait");
    terminal.shows("› can you wait").shows(ASKED).send(ENTER);
    settled(&terminal, "Declined");
    terminal.shows("› can you wait");
    assert!(!world.has("ran"));
}

#[test]
fn a_review_of_a_running_turn_says_when_the_turn_is_over() {
    let world = world(&[]);
    let (reply, gate) = gated(Reply::done());
    let server = Server::start([Reply::write("a.txt", "a\n"), reply]);
    let terminal = open(&world, &server, &["Go"]);
    terminal.shows("1 file staged").send("\x13").shows("Staged so far");
    gate.wait();
    terminal.shows("The turn is over").send("q").shows("Applied: 1 file");
}

#[test]
fn hold_reaches_the_turn_that_is_running() {
    let world = world(&[]);
    let (reply, gate) = gated(Reply::done());
    let server = Server::start([Reply::write("a.txt", "a\n"), reply]);
    let terminal = open(&world, &server, &["Go"]);
    terminal.shows("1 file staged").send("/hold\r").shows("review all");
    gate.wait();
    terminal.shows("1 file held").shows("It waits for your review.");
    assert!(!world.has("a.txt"));
}

#[test]
fn a_long_question_scrolls_to_its_end_and_a_no_can_carry_a_reason() {
    let world = world(&[]);
    world.configure("[consent]\nshell = \"ask\"\n");
    let command = format!("{}echo the-last-line", "true\n".repeat(60));
    let server = Server::start([Reply::shell(&command), Reply::done()]);
    let terminal = open(&world, &server, &["Go"]);
    assert!(!terminal.until(ASKED, |screen| screen.contains(ASKED)).contains("the-last-line"));
    terminal.send(&PAGE_DOWN.repeat(4)).shows("the-last-line");
    terminal.send("t").shows("instead?").send("use make\r");
    settled(&terminal, IDLE);
    assert!(server.requests()[1].text.contains("use make"));
}

#[test]
fn enter_steers_the_turn_and_tab_queues_another() {
    let world = world(&[]);
    let (reply, gate) = gated(Reply::write("a.txt", "a\n"));
    let server = Server::start([reply, Reply::done()]);
    let terminal = open(&world, &server, &["Go"]);
    escrow_testkit::wait_until("the request", || server.count() > 0);
    terminal
        .shows("Type to steer")
        .send("afterwards\tright now\r")
        .shows("queued: afterwards")
        .shows("↳ right now");
    gate.wait();
    assert_eq!([said(&server, 1), said(&server, 2)], ["right now", "afterwards"]);
}

#[test]
fn escape_holds_the_turn_and_gives_the_queue_back() {
    let world = world(&[]);
    let server = Server::start([Reply::write("a.txt", "a\n"), Reply::text("Hm").ending(End::Hang)]);
    let terminal = open(&world, &server, &["Go"]);
    terminal.shows("1 file staged").send("next\t").shows("queued: next").send("\x1b");
    settled(&terminal, "1 file held");
    terminal.shows("› next");
    assert!(!world.has("a.txt"));
}

#[test]
fn the_models_question_takes_an_option_or_words() {
    let world = world(&[]);
    let ask = || {
        Reply::call("ask_user", json!({"question": "Which colour?", "options": ["red", "green"]}))
    };
    let server = Server::start([ask(), ask(), Reply::done()]);
    let terminal = open(&world, &server, &["Go"]);
    snapshot("question", &terminal, &[ASKED]);
    terminal.send(DOWN).send(ENTER).shows("│ green").shows(ASKED).send("teal\r").shows("│ teal");
}

#[test]
fn a_conversation_resumes_with_its_held_turn_and_forks_without_it() {
    let world = world(&[]);
    world
        .prompt("The first task", [Reply::write("a.txt", "a\n"), Reply::done()], &["--review"])
        .exits(3);
    let server = Server::start([Reply::done()]);
    let terminal = open(&world, &server, &[]);
    enter(terminal.shows("Held from earlier: 1 turn"), "/resume")
        .shows("The first task")
        .send(ENTER);
    terminal.shows("Write a.txt").shows("1 file held");
    enter(&terminal, "/fork").shows("Forked").shows("nothing staged");
    enter(&terminal, "More");
    assert!(said(&server, 0).ends_with("nor your stage has them.\n\nMore"));
    assert!(server.requests()[0].text.contains("The first task"));
}

#[test]
fn a_generated_image_is_drawn_and_on_resume_only_while_it_is_unchanged() {
    let world = world(&[]);
    let server = Server::start([Reply::done().and_image(&escrow_testkit::png(0))]);
    let is_drawn = |argument: &str, caption: &str| {
        let mut command = command(&world, &server);
        command.arg(argument).env("TERM", "xterm-kitty");
        let terminal = start(command, 80, 30);
        terminal.shows(caption).shows(IDLE);
        settled(&terminal, IDLE);
        terminal.output().contains("\x1b_Ga=T,f=100")
    };
    assert!(is_drawn("Draw", "▣ generated-1.png"));
    assert!(is_drawn("--continue", "▣ generated-1.png"));
    world.write("generated-1.png", escrow_testkit::png(1));
    assert!(!is_drawn("--continue", "▣ generated-1.png (unavailable)"));
}
