//! Measures what an MCP server costs a turn that does not use it, and what a call and a script cost.

use escrow_testkit::Reply;
use escrow_testkit::measure::median;
use serde_json::json;

use crate::row;
use crate::turns::{one_edit, repository, steps};

pub(crate) fn run() {
    let world = repository(1);
    let (server, quirks) = (world.root().join("server.py"), world.root().join("quirks.json"));
    std::fs::write(&server, include_str!("../../tests/escrow/mcp/server.py")).unwrap();
    std::fs::write(&quirks, "{}").unwrap();
    world.configure(format!(
        "[mcp.demo]\ncommand = '/usr/bin/python3'\nargs = [{server:?}, {quirks:?}]"
    ));
    world.escrow(&["mcp", "approve", "demo"]).exits(0);
    row("a one-edit turn with an approved server that it never calls", one_edit(&world));

    let call = Reply::call("mcp__demo__echo", json!({"text": "a"}));
    let script = std::iter::repeat_n(call, 50).chain([Reply::done()]);
    let run = world.run(script, &["--trust", "--allow", "mcp:demo"]).exits(0);
    assert!(run.results().iter().all(|(ok, _)| *ok));
    let gaps = run.requests.windows(2).map(|pair| (pair[1].at - pair[0].at).as_secs_f64() * 1000.0);
    row("each step that calls a running server", format!("{:.2} ms", median(gaps)));

    let times = steps(&world, 50, |_| Reply::call("run_script", json!({"code": "6 * 7"})));
    row("each step that runs a script", format!("{:.2} ms", median(times)));
}
