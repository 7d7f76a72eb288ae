//! Hostile text, odd terminals, and leaving the terminal as it was found.

use escrow_testkit::{End, Reply, Server, wait_until};

use super::*;
use crate::world;

const HOSTILE: &str = "a\x1b]52;c;aGk=\x07b\x1b[6nc\u{9b}6nd\u{202e}e";

#[test]
fn escape_sequences_never_reach_the_terminal() {
    let world = world(&[("hostile.txt", HOSTILE)]);
    let server = Server::start([
        Reply::shell("cat hostile.txt")
            .saying(&format!("{HOSTILE} &#27;[6n\n```sh\n{HOSTILE}\n```"))
            .thinking(HOSTILE),
        Reply::write(&format!("{HOSTILE}.txt"), HOSTILE).and_call(HOSTILE, serde_json::json!({})),
        Reply::write("plain.txt", HOSTILE),
        Reply::call("ask_user", serde_json::json!({"question": HOSTILE, "options": [HOSTILE]})),
        Reply::done(),
    ]);
    let terminal = open(&world, &server, &["--review", HOSTILE]);
    terminal.shows(ASKED).send(ENTER);
    settled(&terminal, " held");
    terminal
        .send(ENTER)
        .shows("a apply all")
        .shows(r"a\u{1b}]52")
        .send("q\x0f")
        .shows("and tool output");
    terminal.send("q").paste(HOSTILE).shows(r"› a\u{1b}]52");
    let output = terminal.output();
    for sequence in ["\x1b]", "\x07", "\x1b[6n", "\u{9b}", "\u{202e}"] {
        assert!(!output.contains(sequence), "{sequence:?} got through");
    }
}

#[test]
fn only_the_terminals_palette_is_used_and_none_under_no_color() {
    for no_color in ["", "1"] {
        let world = world(&[]);
        let server = Server::start([
            Reply::write("a.ts", "a\n").saying("```ts\nconst a = 1\n```"),
            Reply::done(),
        ]);
        let mut command = command(&world, &server);
        command.env("NO_COLOR", no_color).arg("Go");
        let output = start(command, 80, 30).shows("Applied").output();
        let styles = output.split("\x1b[").filter_map(|rest| {
            rest.split_once('m')?
                .0
                .split(';')
                .map(|code| code.parse::<u8>().ok())
                .collect::<Option<Vec<_>>>()
        });
        let colours: Vec<u8> = styles.flatten().filter(|code| *code > 9).collect();
        assert!(colours.iter().all(|code| (31..=36).contains(code)), "{colours:?}");
        assert_eq!(colours.is_empty(), no_color == "1");
    }
}

#[test]
fn a_long_answer_is_in_the_scrollback_once_and_in_order() {
    let world = world(&[]);
    let lines: Vec<String> = (0..200).map(|number| format!("line {number}")).collect();
    let server = Server::start([Reply::text(lines.join("\n"))]);
    let terminal = start(command(&world, &server), 40, 12);
    settled(enter(&terminal, "Go").shows("% context"), "line 199");
    let mut screen = terminal.screen();
    screen.set_scrollback(usize::MAX);
    let mut rows = Vec::new();
    for back in (1..=screen.scrollback()).rev() {
        screen.set_scrollback(back);
        rows.extend(screen.rows(0, 40).next());
    }
    screen.set_scrollback(0);
    rows.extend(screen.rows(0, 40));
    assert_eq!(
        rows.iter().filter(|row| row.contains("Working") || row.contains("staged")).count(),
        1
    );
    rows.retain(|row| row.starts_with("line"));
    assert_eq!(rows, lines);
}

#[test]
fn every_view_survives_a_tiny_window() {
    let world = world(&[]);
    let server = Server::start([
        Reply::write("AGENTS.md", "漢字\n").saying("|a|b|\n|-|-|\n|1|2|"),
        Reply::done(),
    ]);
    let terminal = open(&world, &server, &["Go"]);
    let squeeze = |shown: &str| {
        terminal.shows(shown);
        for (columns, rows) in [(12, 4), (3, 3), (2, 2), (80, 30)] {
            let before = terminal.output().len();
            terminal.resize(columns, rows);
            wait_until("a frame", || {
                terminal.output().len() > before && terminal.output().ends_with("\x1b[?2026l")
            });
        }
        terminal.shows(shown);
    };
    squeeze(ASKED);
    settled(terminal.send("n"), "1 file held");
    terminal.send(ENTER);
    squeeze("a apply all");
    terminal.send("q\x0f");
    squeeze("and tool output");
    terminal.send("q/");
    squeeze("revert the last");
}

#[test]
fn a_signal_holds_the_turn_and_restores_the_terminal() {
    for signal in [libc::SIGTERM, libc::SIGHUP, libc::SIGINT] {
        let world = world(&[]);
        let server =
            Server::start([Reply::write("a.txt", "a\n"), Reply::text("Hm").ending(End::Hang)]);
        let mut terminal = open(&world, &server, &["Go"]);
        terminal.shows("1 file staged").send("\x13").shows("Staged so far");
        assert!(!terminal.is_restored());
        terminal.signal(signal);
        assert_eq!(terminal.exit_status(), 128 + signal);
        assert!(terminal.is_restored());
        world.escrow(&["diff"]).says("+a");
    }
}

#[test]
fn a_suspend_gives_the_shell_its_terminal_and_comes_back() {
    let (world, server) = (world(&[]), Server::start([Reply::done()]));
    let escrow = command(&world, &server);
    let mut shell = world.program("sh");
    shell.args(["-mc", r#""$@"; echo "back in the shell"; read line; fg >/dev/null"#, "sh"]);
    shell.arg(escrow.get_program()).args(escrow.get_args());
    let terminal = start(shell, 80, 30);
    terminal.send("a draft").shows("› a draft").send("\x1a").shows("back in the shell");
    assert!(terminal.is_restored());
    terminal.send(ENTER).shows("› a draft").send(ENTER);
    assert_eq!(said(&server, 0), "a draft");
}

#[test]
fn without_a_terminal_it_points_to_run() {
    let world = world(&[]);
    world.escrow(&[]).exits(2).says("escrow run");
    world.escrow(&["Fix it"]).exits(2).says("escrow run");
}
