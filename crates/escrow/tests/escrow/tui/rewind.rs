//! Esc twice.

use escrow_testkit::Reply;

use super::*;
use crate::world;

fn open_list(terminal: &Terminal) {
    settled(terminal, "");
    terminal.send(ESC).shows("Press esc again").send(ESC).shows("before which prompt?");
}

#[test]
fn the_first_prompt_is_rewound_to_redone_and_edited() {
    let world = world(&[]);
    let server = Server::start([
        Reply::write("a.txt", "a"),
        Reply::text("Made a."),
        Reply::write("b.txt", "b"),
        Reply::text("Made b."),
        Reply::text("Afresh."),
    ]);
    let terminal = open(&world, &server, &["make a"]);
    settled(&terminal, "Made a.");
    enter(&terminal, "make b");
    settled(&terminal, "Made b.");
    open_list(&terminal);
    terminal.send(DOWN).send(ENTER).shows("2 prompts, and the changes to 2 files").send(ENTER);
    settled(&terminal, "Rewound: 2 files changed.");
    assert!(!world.has("a.txt") && !world.has("b.txt"));

    open_list(&terminal);
    terminal.shows("Redo").send(ENTER);
    assert!(settled(&terminal, "Brought back: 2 files").contains(IDLE));
    assert!(world.has("a.txt") && world.has("b.txt"));

    open_list(&terminal);
    terminal.send(DOWN).send(ENTER).shows("What goes back?").send(DOWN).send(ENTER);
    settled(&terminal, "Rewound the conversation");
    enter(&terminal, ", but better");
    assert!(said(&server, 4).contains("make a, but better"));
    assert!(!server.requests()[4].text.contains("Made a.") && world.has("a.txt"));
}
