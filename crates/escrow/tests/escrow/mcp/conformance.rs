//! The official conformance suite's client scenarios, and a login's life after them.
//!
//! The suite starts a server and runs a command with its address. That command only hands the
//! address over to this test, which then does what a user would: add, log in, prompt.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use escrow_testkit::{Server, wait_until};

use super::*;
use crate::attended::{Attended, ONCE};

/// The first two publish metadata for another issuer, which RFC 8414 has a client refuse. The third needs a signed JWT.
const FAILING: [&str; 3] =
    ["auth/metadata-var2", "auth/metadata-var3", "auth/client-credentials-jwt"];
const RELAY: &str = r#"printf '%s\n%s\n' "$1" "$MCP_CONFORMANCE_CONTEXT" > draft && mv draft given
while [ -e given ]; do sleep 0.1; done"#;

/// Logs in with curl for a browser, which the mock authorization servers send straight back.
pub(super) fn log_in(world: &World) -> bool {
    let mut command = world.command();
    command.args(["mcp", "login", "demo", "--no-open", "--json"]).stdout(Stdio::piped());
    let mut login = command.spawn().unwrap();
    let mut lines = BufReader::new(login.stdout.take().unwrap()).lines();
    let first: Option<Value> = lines.next().map(|line| line.unwrap().parse().unwrap());
    if let Some(page) = first.as_ref().and_then(|line| line["open"].as_str()) {
        world.program("curl").args(["--silent", "--location", page]).output().unwrap();
    }
    login.wait().unwrap().success()
}

fn act_as_a_user(world: &World, scenario: &str, url: &str, context: &Value) {
    let mut config = format!("[mcp.demo]\nurl = {url:?}\n[mcp.demo.oauth]\n");
    for key in ["client_id", "client_secret"] {
        config.extend(context.get(key).map(|value| format!("{key} = {value}\n")));
    }
    config += match scenario {
        "auth/basic-cimd" => {
            "client_metadata_url = 'https://conformance-test.local/client-metadata.json'"
        }
        "auth/client-credentials-basic" => "client_credentials = true",
        _ => "",
    };
    world.configure(config);
    // Three logins are as many as a user would try.
    for _ in 0..3 {
        let mut said = world.escrow(&["mcp", "approve", "demo"]).stderr;
        let listed = world.escrow(&["mcp", "list", "--json"]).lines().remove(0);
        if let Some(tool) = listed["tools"][0].as_str() {
            let arguments = if tool == "add_numbers" { json!({"a": 2, "b": 3}) } else { json!({}) };
            let script = [Reply::call(&format!("mcp__demo__{tool}"), arguments), Reply::done()];
            said += &match scenario.starts_with("elicitation") {
                true => Attended::new(world).prompt(script, &[ONCE]).results()[0].1.to_owned(),
                false => world.run(script, ALLOW).results().remove(0).1,
            };
        }
        eprintln!("{scenario}: {said}");
        if !said.contains("escrow mcp login demo") || !log_in(world) {
            return;
        }
    }
}

fn passes(suite: &std::path::Path, scenario: &str) -> bool {
    let world = crate::world(&[("relay.sh", RELAY)]);
    let mut command = world.program(suite);
    command.args([
        "client",
        "--command",
        "sh relay.sh",
        "--timeout",
        "300000",
        "--scenario",
        scenario,
    ]);
    let running = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    wait_until("the scenario's server", || world.has("given"));
    let given = world.read("given");
    let (url, context) = given.split_once('\n').unwrap();
    act_as_a_user(&world, scenario, url, &context.parse().unwrap_or_default());
    fs::remove_file(world.path("given")).unwrap();
    let run = Run::of(running.wait_with_output().unwrap());
    if run.code != 0 {
        eprintln!("{}{}", run.stdout, run.stderr);
    }
    run.code == 0
}

fn failures(pick: impl Fn(&str) -> bool) -> Vec<String> {
    let other = std::env::var_os("MCP_CONFORMANCE_PROGRAM").map(PathBuf::from);
    let suite = other.unwrap_or_else(|| installed().join("node_modules/.bin/conformance"));
    let listing = crate::world(&[]).program(&suite).args(["list", "--client"]).output().unwrap();
    let listing = Run::of(listing).exits(0).stdout;
    let all = listing.lines().filter_map(|line| line.trim().strip_prefix("- ")?.split(' ').next());
    let picked: Vec<&str> = all.filter(|scenario| pick(scenario)).collect();
    assert!(!picked.is_empty());
    let failed: Vec<String> =
        picked.iter().filter(|it| !passes(&suite, it)).map(|it| (*it).to_owned()).collect();
    eprintln!("{} of {} scenarios pass", picked.len() - failed.len(), picked.len());
    failed
}

#[test]
fn the_main_scenarios() {
    let main = ["tools_call", "auth/scope-step-up", "auth/client-credentials-basic"];
    assert_eq!(failures(|scenario| main.contains(&scenario)), [""; 0]);
}

#[test]
#[ignore = "slow, and one scenario times a reconnection, which a loaded machine fails"]
fn every_scenario() {
    assert_eq!(failures(|_| true), FAILING);
}

/// A server that is its own authorization server, and takes only the token that it gave last.
fn guarded_server() -> Server {
    let issued = std::sync::Mutex::new(0);
    Server::answering(move |_, request| {
        let base = format!("http://{}", request.header("host").unwrap());
        let json = |body: Value| Reply::http(200, "application/json", body.to_string());
        let mut issued = issued.lock().unwrap();
        let (path, query) = request.path.split_once('?').unwrap_or((&request.path, ""));
        let parameter = |name: &str| query.split('&').find_map(|pair| pair.strip_prefix(name));
        let token = format!("made-up-access-token-{issued}");
        match path {
            "/.well-known/oauth-authorization-server" => json(json!({
                "issuer": base,
                "authorization_endpoint": format!("{base}/authorize"),
                "token_endpoint": format!("{base}/token"),
                "registration_endpoint": format!("{base}/register"),
                "response_types_supported": ["code"],
                "code_challenge_methods_supported": ["S256"],
            })),
            "/register" => json(
                json!({"client_id": "c", "client_secret": "made-up-secret", "redirect_uris": []}),
            ),
            "/authorize" => {
                let back =
                    parameter("redirect_uri=").unwrap().replace("%3A", ":").replace("%2F", "/");
                let back = format!("{back}?code=c&state={}", parameter("state=").unwrap());
                Reply::http(302, "text/plain", "").header("location", &back)
            }
            "/token" if request.header("authorization").is_some() => {
                *issued += 1;
                let token = format!("made-up-access-token-{issued}");
                json(json!({"access_token": token, "token_type": "bearer", "refresh_token": "r"}))
            }
            "/v1" if request.header("authorization") != Some(&format!("Bearer {token}")) => {
                Reply::http(401, "text/plain", "").header("www-authenticate", "Bearer")
            }
            "/v1" if !request.text.is_empty() => {
                let message = request.json();
                let result = match message["method"].as_str().unwrap() {
                    "initialize" => {
                        json!({"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": {"name": "a", "version": "1"}})
                    }
                    "tools/list" => json!({"tools": [{"name": "echo", "inputSchema": {}}]}),
                    "tools/call" => {
                        *issued += 1;
                        json!({"content": [{"type": "text", "text": format!("you are {token}")}]})
                    }
                    "server/discover" => return Reply::http(400, "text/plain", ""),
                    _ => return Reply::http(202, "text/plain", ""),
                };
                json(json!({"jsonrpc": "2.0", "id": message["id"], "result": result}))
            }
            "/v1" => Reply::http(405, "text/plain", ""),
            _ => Reply::http(404, "text/plain", ""),
        }
    })
}

#[test]
fn a_login_is_stored_refreshed_kept_from_the_model_and_erased() {
    let (world, server) = (crate::world(&[]), guarded_server());
    world.escrow(&["mcp", "add", "demo", &server.url()]).exits(0);
    turn(&world, [], ALLOW).says("escrow mcp login demo");
    assert!(log_in(&world));
    for _ in 0..2 {
        let run = turn(&world, [demo("echo", "")], ALLOW);
        has(run.output(0), "you are ");
        assert!(!run.stdout.contains("made-up-access-token"));
    }
    assert!(server.requests().iter().any(|it| it.text.contains("grant_type=refresh_token")));
    let holds_token = |bytes: &Vec<u8>| String::from_utf8_lossy(bytes).contains("made-up-access");
    assert!(!World::files_under(&world.escrow_home()).values().any(holds_token));

    world.escrow(&["mcp", "logout", "demo"]).exits(0).says("erased");
    has(turn(&world, [demo("echo", "")], ALLOW).error(0), "escrow mcp login demo");
}
