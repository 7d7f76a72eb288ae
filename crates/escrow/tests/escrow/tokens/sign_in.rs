//! Signing in with ChatGPT and out again, on the command line.

use std::io::Write;
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;

use escrow_store::{KeyPlace, Store};
use escrow_testkit::services::{Consent, json_reply};
use escrow_testkit::{Reply, Server, wait_until};
use serde_json::json;

use super::*;

#[test]
fn a_sign_in_pays_for_a_first_run_and_a_sign_out_revokes_it() {
    let user = User::new();
    let User { world, openai } = &user;
    world.escrow(&["auth"]).says("chatgpt      not signed in");
    user.run().exits(2).says("sign in with `escrow auth login chatgpt`");
    world.escrow(&["auth", "set", "chatgpt"]).exits(2).says("takes no key");
    assert_eq!(openai.requests().len(), 0);

    let answer = json!({"logged_in": "chatgpt", "account": "ada@example.invalid", "model": "chatgpt/plan-large"});
    assert_eq!(user.sign_in(&[]).exits(0).lines(), [answer]);
    world.escrow(&["auth"]).says("chatgpt      signed in as ada@example.invalid");
    let models = world.escrow(&["models", "chatgpt/plan", "--json"]).lines();
    let models: Vec<_> = models.iter().map(|it| it["model"].as_str().unwrap()).collect();
    assert_eq!(models, ["chatgpt/plan-large", "chatgpt/plan-small"]);
    let run = world.escrow(&["run", "--json", "Hello"]).ends("unchanged", None);
    assert_eq!(run.events("turn_start")[0]["model"], "chatgpt/plan-large");
    assert!(run.stdout.contains("answers") && !run.stdout.contains("\"cost_usd\":0"));

    let out = world.escrow(&["auth", "logout", "chatgpt", "--json"]).exits(0);
    assert_eq!(out.lines(), [json!({"removed": "chatgpt", "revoked": true})]);
    assert!(openai.state().sessions[0].is_revoked && !user.is_signed_in());
    world.escrow(&["auth", "logout", "chatgpt"]).exits(1).says("not signed in");
    let record = audit(world);
    for entry in ["Sign in with ChatGPT", "signed_in", "List the models", "Revoke a", "signed_out"]
    {
        assert!(record.contains(entry), "{entry} in {record}");
    }
    assert_unseen(world, &run, &openai.state().tokens());
}

#[test]
fn a_key_outranks_the_sign_in_in_a_first_run() {
    let (user, server) = (User::signed_in(), Server::start([Reply::done()]));
    let own = format!("[providers.groq]\nbase_url = '{}'\n", server.url());
    user.world.configure(own + &user.openai.config());
    let mut command = user.world.command();
    Run::of(command.args(["run", "Hi"]).env("GROQ_API_KEY", "made-up-1").output().unwrap())
        .exits(0);
    assert_eq!((server.count(), user.requests_to("/responses")), (1, 0));
}

#[test]
fn the_host_and_the_issued_client_are_kept_and_another_account_gets_its_own() {
    let user = User::signed_in();
    user.world.escrow(&["auth", "logout", "chatgpt"]).exits(0);
    user.sign_in(&[]).exits(0);
    user.openai.state().user = "bob".into();
    user.sign_in(&[]).exits(1).says("not the account that signed in before").says("--new-account");
    user.world.escrow(&["auth"]).says("ada@");
    user.run().exits(0);
    user.sign_in(&["--new-account"]).exits(0).says("bob@");
    user.run().exits(0);

    let state = user.openai.state();
    let sent = |name| state.authorizations.iter().map(move |it| it.get(name).map_or("", |it| it));
    let new = "dynamic_agent_client";
    assert_eq!(Vec::from_iter(sent("client_id")), [new, "oaiapp_1", "oaiapp_1", new]);
    assert_eq!(sent("login_hint").nth(1), Some("ada@example.invalid"));
    assert!(sent("ext_agent_host_id").all(|id| Some(id) == sent("ext_agent_host_id").next()));
    assert!(sent("prompt").chain(sent("id_token_hint")).all(str::is_empty));
    let revoked: Vec<_> = state.sessions.iter().map(|it| it.is_revoked).collect();
    assert_eq!(revoked, [true, true, true, false]);
}

#[test]
fn a_busy_port_a_wrong_state_and_stray_requests_do_not_end_a_sign_in() {
    let (user, owner) = (User::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let busy = owner.local_addr().unwrap();
    let port = format!("port = {}", busy.port());
    user.world.configure(user.openai.config().replace("port = 0", &port));
    let waiting = user.begin(&[]);
    let back = user.openai.redirect_from(&waiting.url);
    let (origin, _) = back.split_once("/auth/").unwrap();
    assert_ne!(origin, format!("http://{busy}"));

    let connect = || TcpStream::connect(origin.trim_start_matches("http://")).unwrap();
    let _silent = connect();
    connect().write_all(b"\x16\x03\x01 not HTTP\r\n\r\n").unwrap();
    assert!(visit(&format!("{origin}/favicon.ico")).starts_with("HTTP/1.1 404"));
    let denial = format!("{origin}/auth/callback?error=access_denied");
    for stray in [back.replace("state=", "state=x"), denial] {
        assert!(visit(&stray).contains("not the sign-in that Escrow waits for"));
    }
    assert_eq!(user.requests_to("/token"), 0);
    visit(&back);
    waiting.end().exits(0);
}

#[test]
fn the_browser_is_opened_unless_that_is_turned_off() {
    let user = User::new();
    let (browser, opened) = (user.world.home().join("browser"), user.world.home().join("opened"));
    std::fs::write(&browser, "#!/bin/sh\necho \"$1\" >> \"$HOME/opened\"\n").unwrap();
    std::fs::set_permissions(&browser, PermissionsExt::from_mode(0o755)).unwrap();
    let [_, last] = [&["--no-open"][..], &[]].map(|options| {
        let mut command = user.world.command();
        command.env("BROWSER", &browser).args(["auth", "login", "chatgpt", "--json"]).args(options);
        let waiting = Waiting::start(&mut command);
        let url = waiting.url.clone();
        visit(&user.openai.redirect_from(&url));
        waiting.end().exits(0);
        url + "\n"
    });
    let read = || std::fs::read_to_string(&opened).unwrap_or_default();
    wait_until("the browser", || read().ends_with(&last));
    assert_eq!(read(), last);
}

#[test]
fn over_ssh_the_last_address_is_pasted() {
    let user = User::new();
    let mut waiting = user.begin(&[]);
    let back = user.openai.redirect_from(&waiting.url);
    writeln!(waiting.child.stdin.take().unwrap(), "hello\n\n{}\n  {back} ", waiting.url).unwrap();
    let run = waiting.end().exits(0);
    assert_eq!(run.stderr.matches("not from this sign-in").count(), 2);
    user.run().exits(0);
}

#[test]
fn a_denial_a_timeout_and_an_interrupt_store_no_token() {
    let user = User::new();
    user.openai.state().consent = Consent::Denied;
    user.sign_in(&[]).exits(1).says("declined in the browser");
    let waiting = user.begin(&[]);
    interrupt(&waiting.child);
    waiting.end().exits(130);
    user.world.configure(user.openai.config() + "wait_seconds = 0");
    user.begin(&[]).end().exits(1).says("the browser did not come back");
    assert!(!user.is_signed_in() && user.requests_to("/token") == 0);
}

#[test]
fn a_sign_in_without_the_plan_is_not_used_and_the_next_asks_for_consent() {
    let user = User::new();
    user.openai.state().consent = Consent::WithoutPlan;
    user.sign_in(&[]).exits(1).says("did not let Escrow use your plan");
    user.run().exits(2);
    user.openai.state().consent = Consent::Full;
    user.sign_in(&[]).exits(0);
    let again = user.openai.state().authorizations[1].clone();
    assert_eq!([&again["client_id"], &again["prompt"]], ["oaiapp_1", "consent"]);
}

#[test]
fn a_wrong_id_token_or_client_is_refused() {
    let user = User::new();
    let waiting = user.begin(&[]);
    visit(&user.openai.redirect_from(&waiting.url).replace("&client_id=oaiapp_1", ""));
    waiting.end().exits(1).says("issued no client id");
    for (claims, why) in [
        (json!({"iss": "https://other.invalid"}), "is from another issuer"),
        (json!({"aud": "oaiapp_other"}), "is for another client"),
        (json!({"aud": ["oaiapp_2", "oaiapp_other"]}), "is for another client"),
        (json!({"exp": 1000}), "has expired"),
        (json!({"exp": "never"}), "has expired"),
        (json!({"nonce": null}), "belongs to another sign-in"),
        (json!({"sub": ""}), "names no account"),
    ] {
        user.openai.state().wrong_claims = claims;
        user.sign_in(&[]).exits(1).says(why);
    }
    user.openai.state().wrong_claims = json!({});
    user.openai.state().forges = true;
    user.sign_in(&[]).exits(1).says("does not have the issuer's signature");
    user.openai.trouble("/token", 1, Reply::http(200, "text/html", "<p>Log in to the Wi-Fi"));
    user.sign_in(&[]).exits(1).says("the ID token is missing");
    let waiting = user.begin(&[]);
    visit(&(user.openai.redirect_from(&waiting.url) + "&client_id=oaiapp_other"));
    waiting.end().exits(1).says("the answer is for another client");
    assert!(!user.is_signed_in());
    assert_eq!(user.openai.state().clients.len(), 2);
}

#[test]
fn a_sign_out_that_is_not_confirmed_erases_the_tokens_and_says_so() {
    let user = User::signed_in();
    user.openai.trouble("/revoke", 2, json_reply(503, json!({})));
    user.world.escrow(&["auth", "logout", "chatgpt"]).exits(0).says("did not confirm");
    assert!(!user.is_signed_in() && user.requests_to("/revoke") == 2);
}

#[test]
fn the_plans_tokens_go_to_no_other_address_or_issuer() {
    let (user, other) = (User::signed_in(), Server::start([Reply::done()]));
    let run = user.turn().args(["--base-url", &other.url()]).output().unwrap();
    Run::of(run).exits(2).says("the ChatGPT sign-in is not for");
    let issuer = |address: &str| {
        let own = format!("issuer = '{}'", user.openai.origin());
        user.world.configure(user.openai.config().replace(&own, &format!("issuer = '{address}'")));
    };
    issuer(&format!("http://{}", other.address()));
    user.run().exits(2).says("not signed in");
    user.world.escrow(&["auth", "logout", "chatgpt"]).exits(1);
    assert_eq!(other.count(), 0);
    issuer("ftp://127.0.0.1");
    user.world.escrow(&["auth", "login", "chatgpt"]).exits(2).says("not an https address");
}

#[test]
fn a_never_rule_for_the_issuer_stops_the_sign_in() {
    let user = User::new();
    let host = user.openai.origin().replace("http://", "net:");
    user.world.configure(format!("[consent]\n'{host}' = 'never'\n{}", user.openai.config()));
    user.sign_in(&[]).exits(1).says("Refused");
    assert_eq!(user.openai.requests().len(), user.requests_to("/authorize"));
    assert!(audit(&user.world).contains("denial"));
}

#[test]
fn a_sign_in_from_a_newer_escrow_is_refused_and_left_alone() {
    let user = User::signed_in();
    let store = Store::open(user.world.escrow_home().join("data"), KeyPlace::File).unwrap();
    let name = store.secret_names().unwrap().remove(0);
    let newer = store.secret(&name).unwrap().unwrap().replace("\"version\":1", "\"version\":2");
    store.set_secret(&name, &newer).unwrap();
    user.run().exits(1).says("newer Escrow");
    for command in ["login", "logout"] {
        user.world.escrow(&["auth", command, "chatgpt"]).exits(1).says("newer Escrow");
    }
    assert_eq!(store.secret(&name).unwrap(), Some(newer));
}
