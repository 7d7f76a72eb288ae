//! `escrow acp`, driven by the protocol's official TypeScript client. The tests are in `tests/editors`.

use std::path::Path;

use escrow_testkit::tool_command;

fn npm(folder: &Path, arguments: &[&str]) {
    let mut npm = tool_command("npm");
    npm.args(arguments).current_dir(folder).env("ESCROW_BINARY", env!("CARGO_BIN_EXE_escrow"));
    let output = npm.output().expect("these tests need Node.js 20 or later, with npm");
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    assert!(output.status.success(), "npm {arguments:?} failed:\n{stdout}\n{stderr}");
}

#[test]
fn the_official_client_gets_what_the_protocol_promises() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/editors");
    let changed = |file: &str| folder.join(file).metadata().and_then(|it| it.modified()).ok();
    if changed("node_modules/.package-lock.json") < changed("package-lock.json") {
        npm(&folder, &["ci", "--ignore-scripts", "--no-audit", "--no-fund"]);
    }
    npm(&folder, &["test"]);
}
