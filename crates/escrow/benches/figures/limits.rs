//! Tries each documented limit on input, just inside it and at twice it, under a cap on memory and processor time.

use escrow_testkit::measure::{Measured, observe};
use escrow_testkit::{Postgres, Reply, Run, Server, World, png};
use serde_json::json;

use crate::{row, world};

const MIB: usize = 1 << 20;
const CAPPED: &str = r#"ulimit -d 1048576 && ulimit -t 30 && exec "$@" < ../prompt"#;
const LINE: &str = "a line of 64 bytes, as a large file or a long paste might have.\n";

/// Prepares a turn whose input has the given size, and returns the model's first reply.
type Case = fn(&World, usize) -> Reply;

const LIMITS: &[(&str, usize, Case)] = &[
    ("a prompt's bytes", 8 * MIB, |world, size| {
        world.write("../prompt", text(size));
        Reply::done()
    }),
    ("an attachment's bytes", 20 * MIB, |world, size| {
        world.write("attached.txt", text(size));
        Reply::done()
    }),
    ("a read file's bytes", 64 * MIB, |world, size| {
        world.write("a.txt", text(size));
        Reply::read("a.txt")
    }),
    ("an edited file's bytes", 64 * MIB, |world, size| {
        world.write("a.txt", text(size) + "end\n");
        Reply::edit("a.txt", "end", "END")
    }),
    ("an edited file's lines", 2_000_000, |world, size| {
        world.write("a.txt", "a\n".repeat(size) + "end\n");
        Reply::edit("a.txt", "end", "END")
    }),
    ("the places of one edit", 1_000_000, |world, size| {
        world.write("a.txt", "a\n".repeat(size));
        let edit =
            json!({"path": "a.txt", "old_string": "a", "new_string": "b", "replace_all": true});
        Reply::call("edit_file", edit)
    }),
    ("a response's text", 32 * MIB, |_, size| Reply::text(text(size))),
    ("a call's arguments", 16 * MIB, |_, size| Reply::write("a.txt", &text(size))),
    ("their nesting", 64, |_, depth| {
        let nested = "[".repeat(depth) + &"]".repeat(depth);
        Reply::text("").and_raw_call("list_files", &format!(r#"{{"more":{nested}}}"#))
    }),
    ("a response's calls", 2048, |_, calls| {
        (0..calls).fold(Reply::text(""), |reply, number| {
            reply.and_call("write_file", json!({"path": format!("{number}.txt"), "content": "a"}))
        })
    }),
    ("an image's bytes", 32 * MIB, |_, size| Reply::done().and_image(&png(size))),
    ("a response's images", 32, |_, images| {
        (0..images).fold(Reply::done(), |reply, number| reply.and_image(&png(number)))
    }),
    ("a script's memory", 256 * MIB, |_, size| {
        script(&format!("new Uint8Array({size}).fill(1).length"))
    }),
    ("a script's calls", 10_000, |world, calls| {
        world.write("a.txt", "a");
        script(&format!("for (let n = 0; n < {calls}; n++) await read_file('a.txt')"))
    }),
];

pub(crate) fn run() {
    for (what, limit, case) in LIMITS {
        try_limit(what, *limit, case);
    }
    let postgres = Postgres::start();
    postgres.query("CREATE TABLE notes (body text)");
    try_limit("a call's SQL", MIB, &|world, size| {
        world.write(".env", format!("DATABASE_URL={}", postgres.url()));
        let rows = ",('a row of text in 32 bytes..')".repeat(size / 32);
        Reply::call("execute_sql", json!({"sql": format!("INSERT INTO notes VALUES (''){rows}")}))
    });
    let flood = |_: &World, size| Reply::shell(&format!("yes | head -c {size}"));
    row("a command that prints 1 GiB", turn(&flood, 1 << 30).0);
}

fn try_limit(what: &str, limit: usize, case: &dyn Fn(&World, usize) -> Reply) {
    let [inside, past] = [limit - limit / 20, limit * 2].map(|size| turn(case, size));
    row(what, format!("{}, {}; twice the limit: {}, {}", inside.0, inside.1, past.0, past.1));
    assert_eq!([inside.1, past.1], ["taken", "refused"]);
}

fn text(bytes: usize) -> String {
    LINE.repeat(bytes / LINE.len())
}

fn script(code: &str) -> Reply {
    Reply::call("run_script", json!({"code": code}))
}

fn turn(case: &dyn Fn(&World, usize) -> Reply, size: usize) -> (Measured, &'static str) {
    let world = world(&[("../prompt", "Do the task.")]);
    world.configure("[models.'compatible/scripted']\ncontext = 100000000");
    let server = Server::start([case(&world, size), Reply::done()]).lenient();
    let escrow = world.turn(&server);
    let mut capped = world.program("sh");
    capped.args(["-c", CAPPED, "sh"]).arg(escrow.get_program()).args(escrow.get_args());
    capped.envs(escrow.get_envs().filter_map(|(name, value)| Some((name, value?))));
    capped.args(["--json", "--trust", "--retries", "0", "--allow", "sql", "-"]);
    if world.has("attached.txt") {
        capped.args(["--attach", "attached.txt"]);
    }
    let (cost, run) = observe(&capped);
    assert!(run.code <= 3, "it hit a cap: {}", run.stderr);
    (cost, if is_taken(&run) { "taken" } else { "refused" })
}

/// Returns whether Escrow accepted the input. A warning counts as a refusal, because an image that is not saved
/// causes only a warning.
fn is_taken(run: &Run) -> bool {
    let warns =
        run.events("warning").iter().any(|it| !it.to_string().contains("SQL has committed"));
    run.code == 0 && run.results().iter().all(|(ok, _)| *ok) && !warns
}
