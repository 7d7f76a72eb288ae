//! Writing a prompt.

use escrow_testkit::{Reply, Server};

use super::*;
use crate::world;

/// The start of a PNG of 64 by 36 pixels.
const PNG: &[u8] = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x40\0\0\0\x24\x08\x02\0\0\0";

#[test]
fn several_lines_whole_characters_and_history_across_runs() {
    let (world, server) = (world(&[]), Server::start([Reply::done()]));
    let terminal = open(&world, &server, &[]);
    terminal.send("one two\x17漢e\u{301}\x7f字\nthree\\\rfour").send(UP).send("\x01> ").send(ENTER);
    let text = "one 漢字\n> three\nfour";
    assert_eq!(said(&server, 0), text);
    settled(&terminal, "% context");
    drop(terminal);
    open(&world, &server, &[]).send(UP).send(ENTER).shows("% context");
    assert_eq!(said(&server, 1), text);
}

#[test]
fn a_megabyte_paste_is_one_label_and_arrives_whole() {
    let (world, server) = (world(&[]), Server::start([Reply::done()]));
    world.configure("[models.\"compatible/scripted\"]\ncontext = 2000000\n");
    let terminal = open(&world, &server, &[]);
    let log = "a line of the log, 漢字 too\r".repeat(35_000);
    terminal.send("See ").paste(&log).shows("See [paste 1: 35000 lines, 1050 kB]").send("end\r");
    assert!(said(&server, 0) == format!("See {}end", log.replace('\r', "\n")));
    terminal.shows("… 34981 more lines");
}

#[test]
fn files_and_the_users_own_commands_complete() {
    let files = [
        ("src/cart/total.ts", ""),
        ("dist/total.js", ""),
        (".gitignore", "dist\n"),
        (".escrow/commands/ship.md", "Ship $1"),
    ];
    let (world, server) = (world(&files), Server::start([Reply::done()]));
    let terminal = open(&world, &server, &[]);
    snapshot("files", terminal.send("Explain @ttl"), &["› src/cart/total.ts"]);
    terminal.send("\tnow\r").shows("% context");
    assert_eq!(said(&server, 0), "Explain @src/cart/total.ts now");
    enter(&terminal, "/shi\tv2");
    assert_eq!(said(&server, 1), "Ship v2");
    // A slip of the finger runs nothing.
    enter(terminal.shows("› /ship v2"), "/dscrd").shows("There is no command /dscrd");
}

#[test]
fn the_users_own_command_replaces_merge_but_never_undo() {
    let files = [(".escrow/commands/merge.md", "Merge $1"), (".escrow/commands/undo.md", "Mine")];
    let (world, server) = (world(&files), Server::start([Reply::done()]));
    let terminal = open(&world, &server, &[]);
    enter(&terminal, "/undo now");
    enter(&terminal, "/merge topic").shows("% context");
    assert_eq!(said(&server, 0), "Merge topic");
}

#[test]
fn the_users_editor_gets_the_draft_and_a_failing_one_loses_nothing() {
    let (world, server) = (world(&[]), Server::start([Reply::done()]));
    let mut command = command(&world, &server);
    command
        .env("EDITOR", r#"f() { grep -q draft "$1" && printf 'edited\r\ntext\r\n' > "$1"; }; f"#);
    let terminal = start(command, 80, 30);
    terminal
        .send("draft\x07")
        .shows("› edited")
        .send("\x07")
        .shows("The editor failed")
        .send(ENTER);
    assert_eq!(said(&server, 0), "edited\ntext");
}

#[test]
fn a_dropped_image_is_sent_and_drawn_where_the_terminal_can() {
    let drawn = [
        ("TERM", "xterm-kitty", Some("\x1b_Ga=T,f=100,r=2,q=2,m=0;iVBOR")),
        ("TERM_PROGRAM", "iTerm.app", Some("\x1b]1337;File=inline=1;size=29;height=2:iVBOR")),
        ("TERM", "xterm-256color", None),
    ];
    for (name, value, sequence) in drawn {
        let (world, server) = (world(&[]), Server::start([Reply::done()]));
        world.configure("[models.\"compatible/scripted\"]\nimage_input = true\n");
        world.write("my shot.png", PNG);
        let mut command = command(&world, &server);
        command.env(name, value);
        let terminal = start(command, 80, 30);
        terminal.paste(&format!("'{}' ", world.path("my shot.png").display())).send("Look\r");
        terminal.shows("% context").shows("▣ my shot.png");
        assert!(said(&server, 0).contains("data:image/png;base64,iVBOR"));
        assert_eq!(terminal.output().contains(sequence.unwrap_or("iVBOR")), sequence.is_some());
    }
}
