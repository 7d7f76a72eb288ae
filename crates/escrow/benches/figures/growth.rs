//! Measures how a turn's cost grows when one input is ten times its usual size.

use escrow_testkit::Reply;
use escrow_testkit::measure::{Measured, median_of};
use serde_json::json;

use crate::row;
use crate::turns::{one_edit, repository, turn};

pub(crate) fn run() {
    tenfold("files in the project", 5000, |files| one_edit(&repository(files)));
    tenfold("files in a turn", 100, files_in_a_turn);
    tenfold("megabytes in the edited file", 1, size_of_a_file);
    tenfold("steps in a turn", 50, steps_in_a_turn);
    tenfold("stored conversations", 100, stored_conversations);
}

fn tenfold(what: &str, usual: usize, cost: fn(usize) -> Measured) {
    let (before, after) = (cost(usual), cost(10 * usual));
    row(
        &format!("{what}: {usual}, then {}", 10 * usual),
        format!("{before}; {after} ({:.1} times)", after.ms / before.ms),
    );
}

fn files_in_a_turn(files: usize) -> Measured {
    let world = repository(1);
    median_of(3, |run| {
        let write = |reply: Reply, number| {
            reply.and_call("write_file", json!({"path": format!("{run}/{number}.txt"), "content": format!("{run} {number}")}))
        };
        turn(&world, [(0..files).fold(Reply::text(""), write), Reply::done()])
    })
}

fn size_of_a_file(megabytes: usize) -> Measured {
    let world = repository(1);
    world.write(
        "big.txt",
        format!(
            "version 0\n{}",
            "a line of forty bytes in a large file..\n".repeat(megabytes * 25_000)
        ),
    );
    median_of(3, |run| {
        turn(
            &world,
            [
                Reply::edit("big.txt", &format!("version {run}"), &format!("version {}", run + 1)),
                Reply::done(),
            ],
        )
    })
}

fn steps_in_a_turn(steps: usize) -> Measured {
    let world = repository(1);
    median_of(3, |run| {
        turn(
            &world,
            (0..steps)
                .map(|step| Reply::write("a.txt", &format!("{run} {step}\n")))
                .chain([Reply::done()]),
        )
    })
}

fn stored_conversations(count: usize) -> Measured {
    let world = repository(1);
    for number in 0..count {
        world.run([Reply::write("b.txt", &number.to_string()), Reply::done()], &[]).exits(0);
    }
    one_edit(&world)
}
