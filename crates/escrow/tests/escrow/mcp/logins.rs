//! Logins that processes share, and those that a project's `.mcp.json` describes.

use std::net::TcpListener;
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use escrow_testkit::{Request, Server, wait_until};

use super::conformance::log_in;
use super::*;

/// A server and its authorization server, which rotates refresh tokens and ends a login when one is used twice.
#[derive(Default)]
struct Rotating {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// The number of the newest pair of tokens.
    issued: usize,
    /// Access tokens up to this number have run out.
    expired: usize,
    refusals: usize,
    is_revoked: bool,
    /// A refresh gets its answer only once this is off.
    is_holding: bool,
}

impl Rotating {
    fn start() -> (Arc<Self>, Server) {
        let rotating = Arc::new(Self::default());
        let shared = Arc::clone(&rotating);
        (rotating, Server::answering(move |_, request| shared.answer(request)))
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        change(&mut self.state.lock().unwrap());
        self.changed.notify_all();
    }

    fn answer(&self, request: &Request) -> Reply {
        let base = format!("http://{}", request.header("host").unwrap());
        match request.path.split('?').next().unwrap() {
            "/.well-known/oauth-authorization-server" => ok(json!({
                "issuer": base,
                "authorization_endpoint": format!("{base}/authorize"),
                "token_endpoint": format!("{base}/token"),
                "response_types_supported": ["code"],
                "code_challenge_methods_supported": ["S256"],
            })),
            "/authorize" => {
                let [back, state] =
                    ["redirect_uri", "state"].map(|it| field(&request.path, it).unwrap());
                let back = format!("{back}?code=c&state={state}");
                Reply::http(302, "text/plain", "").header("location", &back)
            }
            "/token" => self.tokens(field(&request.text, "refresh_token")),
            "/v1" => self.serve(request),
            _ => Reply::http(404, "text/plain", ""),
        }
    }

    fn tokens(&self, spent: Option<String>) -> Reply {
        let mut state = self.state.lock().unwrap();
        state.is_revoked |=
            spent.is_some_and(|it| it != format!("made-up-refresh-{}", state.issued));
        if state.is_revoked {
            self.changed.notify_all();
            return Reply::http(400, "application/json", r#"{"error": "invalid_grant"}"#);
        }
        state.issued += 1;
        let [access, refresh] =
            ["access", "refresh"].map(|it| format!("made-up-{it}-{}", state.issued));
        drop(self.changed.wait_while(state, |state| state.is_holding));
        ok(json!({"access_token": access, "token_type": "bearer", "refresh_token": refresh}))
    }

    fn serve(&self, request: &Request) -> Reply {
        let mut state = self.state.lock().unwrap();
        let number =
            request.header("authorization").and_then(|it| it.rsplit('-').next()?.parse().ok());
        if state.is_revoked || number.is_none_or(|number: usize| number <= state.expired) {
            state.refusals += 1;
            return Reply::http(401, "text/plain", "").header("www-authenticate", "Bearer");
        }
        if request.text.is_empty() {
            return Reply::http(405, "text/plain", "");
        }
        let message = request.json();
        let result = match message["method"].as_str().unwrap() {
            "initialize" => {
                json!({"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": {"name": "a", "version": "1"}})
            }
            "tools/list" => json!({"tools": [{"name": "echo", "inputSchema": {}}]}),
            "tools/call" => json!({"content": [{"type": "text", "text": "served"}]}),
            "server/discover" => return Reply::http(400, "text/plain", ""),
            _ => return Reply::http(202, "text/plain", ""),
        };
        ok(json!({"jsonrpc": "2.0", "id": message["id"], "result": result}))
    }
}

fn ok(body: Value) -> Reply {
    Reply::http(200, "application/json", body.to_string())
}

fn field(form: &str, name: &str) -> Option<String> {
    let value =
        form.split(['?', '&']).find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))?;
    Some(value.replace("%3A", ":").replace("%2F", "/").replace('+', " "))
}

/// A user whose access token has run out, and a server that holds back its answer to a refresh.
fn due_for_a_refresh() -> (World, Arc<Rotating>, Server) {
    let (world, (rotating, server)) = (crate::world(&[]), Rotating::start());
    world.configure(format!("[mcp.demo]\nurl = {:?}\noauth.client_id = \"c\"", server.url()));
    assert!(log_in(&world));
    world.escrow(&["mcp", "approve", "demo"]).exits(0);
    rotating.change(|state| (state.expired, state.refusals, state.is_holding) = (1, 0, true));
    (world, rotating, server)
}

#[test]
fn two_processes_never_spend_one_refresh_token() {
    let (world, rotating, _server) = due_for_a_refresh();
    let runs = std::thread::scope(|scope| {
        let runs = [(); 2].map(|()| scope.spawn(|| world.escrow(&["mcp", "approve", "demo"])));
        wait_until("both to be refused", || rotating.state.lock().unwrap().refusals >= 2);
        // This only gives a second use of the token its chance. No pause can fail a client that waits its turn.
        let (state, pause) = (rotating.state.lock().unwrap(), Duration::from_secs(1));
        drop(rotating.changed.wait_timeout_while(state, pause, |state| !state.is_revoked));
        rotating.change(|state| state.is_holding = false);
        runs.map(|run| run.join().unwrap())
    });
    assert!(!rotating.state.lock().unwrap().is_revoked);
    runs.into_iter().for_each(|run| drop(run.exits(0)));
    rotating.change(|state| state.expired = state.issued);
    assert_eq!(turn(&world, [demo("echo", "")], ALLOW).output(0), "served");
}

#[test]
fn a_refresh_does_not_undo_a_logout() {
    let (world, rotating, _server) = due_for_a_refresh();
    let logout = std::thread::scope(|scope| {
        scope.spawn(|| world.escrow(&["mcp", "approve", "demo"]));
        wait_until("the refresh", || rotating.state.lock().unwrap().issued == 2);
        let logout = world.escrow(&["mcp", "logout", "demo"]);
        rotating.change(|state| state.is_holding = false);
        logout
    });
    logout.exits(0);
    has(turn(&world, [demo("echo", "")], ALLOW).error(0), "escrow mcp login demo");
}

#[test]
fn a_projects_oauth_block_names_the_client_the_redirect_and_the_scopes() {
    let (_, server) = Rotating::start();
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let oauth =
        json!({"clientId": "ours", "callbackPort": port, "scopes": "read write", "other": 1});
    let file =
        json!({"mcpServers": {"demo": {"type": "http", "url": server.url(), "oauth": oauth}}});
    let world = crate::world(&[(".mcp.json", &file.to_string())]);
    world.escrow(&["trust"]).exits(0);
    assert!(log_in(&world));
    let page = server.requests().into_iter().find(|it| it.path.starts_with("/authorize")).unwrap();
    assert_eq!(
        ["client_id", "redirect_uri", "scope"].map(|name| field(&page.path, name).unwrap()),
        ["ours", &format!("http://localhost:{port}/callback"), "read write"]
    );
    world.escrow(&["mcp", "approve", "demo"]).exits(0).says("login client: \"ours\"");
    let run = turn(&world, [demo("echo", "")], ALLOW).says("are ignored: oauth.other.");
    assert_eq!(run.output(0), "served");
}

#[test]
fn a_project_file_may_list_its_servers_at_the_top() {
    let world = crate::world(&[("server.py", include_str!("server.py")), ("quirks.json", "{}")]);
    let server = json!({"type": "local", "command": "/usr/bin/python3", "args": ["server.py", "quirks.json"], "tools": ["*"]});
    world.write(".mcp.json", json!({"$schema": "a", "inputs": {}, "demo": server}).to_string());
    let run = turn(&world, [demo("echo", "a")], ALLOW);
    assert_eq!(run.output(0), "echo: a");
    assert!(!run.stdout.contains("ignored"), "{}", run.stdout);

    world.write(".mcp.json", json!({"servers": {"demo": server}}).to_string());
    turn(&world, [], ALLOW).says("no entry with a command or a url");
}
