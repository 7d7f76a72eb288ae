//! From nothing to a prompt.

use escrow_testkit::services::{ChatGpt, visit};
use escrow_testkit::{Reply, Server};

use super::*;
use crate::world;

/// Keeps a first run's search for local servers on this test's own listener.
fn local_servers(absent: &Server) -> String {
    let place = |name| format!("\n[providers.{name}]\nbase_url = \"{}\"\n", absent.url());
    ["ollama", "lmstudio", "llamacpp"].map(place).concat()
}

#[test]
fn a_provider_a_key_and_trust_are_asked_once_and_the_configuration_is_kept() {
    let world = world(&[("AGENTS.md", "Be brief.\n")]);
    let (absent, server) =
        (Server::start([Reply::http(404, "text/plain", "")]), Server::start([Reply::done()]));
    let own = format!("\n[providers.anthropic] # a gateway\nbase_url = \"{}\"\n", server.url());
    let config = format!("# mine\nretries = 0 # none\n{own}{}", local_servers(&absent))
        .replace('\n', "\r\n");
    world.configure(&config);
    let mut command = world.command();
    command.arg("Hello");
    let terminal = start(command, 80, 30);
    snapshot("provider", &terminal, &["Pick a provider"]);
    terminal.send(ENTER).paste("not a key").send(ENTER).shows("That is not a key");
    snapshot("key", terminal.paste("made-up-key-123\n"), &["•••••••••••••••"]);
    terminal.send(ENTER).shows("Pick a model").send("my-own\r");
    snapshot("trust", &terminal, &[ASKED]);
    assert_eq!(server.count(), 0);
    terminal.send("y").shows("% context");
    let request = &server.requests()[0];
    assert_eq!(request.header("x-api-key"), Some("made-up-key-123"));
    assert!(request.text.contains("Hello") && request.text.contains("Be brief."));
    assert!(!terminal.output().contains("made-up-key"));
    let saved = std::fs::read_to_string(world.escrow_home().join("config.toml")).unwrap();
    assert_eq!(saved, config.replace("# none\r\n", "# none\r\nmodel = \"anthropic/my-own\"\r\n"));

    drop(terminal);
    start(world.command(), 80, 30).send("Again\r").shows("% context");
}

#[test]
fn a_local_server_that_lists_no_model_is_named() {
    let (world, absent) = (world(&[]), Server::start([Reply::http(404, "text/plain", "")]));
    world.configure(local_servers(&absent));
    let terminal = start(world.command(), 80, 30);
    terminal.shows("Pick a provider").send("ollama\r");
    terminal.shows(&format!("{} listed no model", absent.url()));
}

#[test]
fn a_configured_address_does_not_pass_to_a_new_provider() {
    let world = world(&[]);
    let (old, new) = (Server::start([Reply::done()]), Server::start([Reply::done()]));
    let own = format!("[providers.anthropic]\nbase_url = \"{}\"\n", new.url());
    world.configure(format!("model = \"compatible/old\"\nbase_url = \"{}\"\n{own}", old.url()));
    world.escrow(&["trust"]).exits(0);
    let terminal = start(world.command(), 80, 30);
    terminal.shows(IDLE).send("/login\r").shows("Pick a provider").send("\rmade-up-key-123\r");
    terminal.shows("Pick a model").send(ENTER).shows("saved in config.toml");
    world.escrow(&["run", "Hello"]).exits(0);
    assert_eq!((old.count(), new.count()), (0, 1));
    world.escrow(&["run", "-m", "compatible/old", "Hello"]).exits(0);
    assert_eq!(old.count(), 1);
}

#[test]
fn an_untrusted_project_works_and_shows_its_taint() {
    let (world, server) = (world(&[]), Server::start([Reply::done()]));
    let mut command = world.command();
    command.args(["-m", "compatible/scripted", "--base-url", &server.url(), "Hello"]);
    start(command, 80, 30).shows(ASKED).send("n").shows("tainted").shows("% context");
    world.escrow(&["trust", "--status"]).says("not trusted");
}

/// Waits for a sign-in, and returns its address as it would be copied from the screen.
fn sign_in_address(terminal: &Terminal) -> String {
    let screen = terminal.until("the sign-in", |it| it.contains("in your browser"));
    let start = screen.rfind("\nhttp://127.0.0.1").unwrap();
    screen[start..].trim_start().lines().take_while(|line| !line.is_empty()).collect()
}

#[test]
fn a_first_run_signs_in_with_chatgpt_and_login_signs_out() {
    let (world, absent) = (world(&[]), Server::start([Reply::http(404, "text/plain", "")]));
    let openai = ChatGpt::start();
    world.configure(openai.config() + &local_servers(&absent));
    let mut command = world.command();
    command.args(["--trust", "Hello"]);
    let terminal = start(command, 80, 60);
    terminal.shows("Continue with ChatGPT").send("chatgpt\r");
    let cancelled = openai.redirect_from(&sign_in_address(&terminal));
    terminal.send(ESC).shows("Pick a provider").send("chatgpt\r");
    let back = openai.redirect_from(&sign_in_address(&terminal));
    terminal.paste(&cancelled).send(ENTER).shows("not from this sign-in");
    terminal.paste(&back).send(ENTER).shows("You're using your ChatGPT plan");
    terminal.send(ENTER).shows("Plan Large").send("small\r").shows("The plan answers.");
    terminal.shows("chatgpt/plan-small · Using ChatGPT plan");

    enter(&terminal, "/login").shows("Pick a provider").send("chatgpt\r").shows("Sign out");
    terminal.send(UP).send(ENTER).shows("Signed out of ChatGPT").shows("Pick a provider");
    assert!(openai.state().sessions[0].is_revoked);
    terminal.send("chatgpt\r").shows("Use another account").send(ENTER);
    visit(&openai.redirect_from(&sign_in_address(&terminal)));
    terminal.shows("Pick a model");
    assert!(openai.state().tokens().iter().all(|token| !terminal.output().contains(token)));
}
