use std::sync::Arc;

use escrow_testkit::services::{StandIn, Supabase, json_reply};
use escrow_testkit::{Postgres, Reply, World};
use serde_json::json;

use crate::world;

const HELLO: &str = "supabase/functions/hello/index.ts";

fn linked(files: &[(&str, &str)]) -> (World, StandIn<Supabase>) {
    let world = world(files).with(&[("package.json", r#"{"devDependencies": {"vite": "8"}}"#)]);
    let supabase = Supabase::without_database();
    supabase.login(&world);
    world.escrow(&["supabase", "link", "shop"]).exits(0).says(Supabase::PROJECT);
    (world, supabase)
}

#[test]
fn a_link_puts_the_public_key_and_no_other_in_the_env_file() {
    let (world, _supabase) = linked(&[]);
    let expected = format!(
        "VITE_SUPABASE_URL=https://{}.supabase.co\nVITE_SUPABASE_PUBLISHABLE_KEY={}\n",
        Supabase::PROJECT,
        Supabase::PUBLIC_KEY
    );
    assert_eq!(world.read(".env.local"), expected);
    assert_eq!(world.read(".gitignore"), ".env.local\n");
    world.escrow(&["supabase", "link", "other"]).exits(1).says("escrow supabase list");
}

#[test]
fn edge_functions_are_deployed_after_the_landing_with_jwt_checks_on() {
    let (world, supabase) = linked(&[
        ("supabase/functions/other/index.ts", "other"),
        ("supabase/functions/hello/deno.json", "{}"),
        ("supabase/functions/.env", "MAIL_KEY=made-up-mail-key-5521"),
        ("supabase/config.toml", "[functions.hello]\nverify_jwt = false\n"),
    ]);
    world
        .run([Reply::write(HELLO, "hello"), Reply::done()], &["--trust"])
        .ends("held", Some("needs_approval"));
    assert!(supabase.state().functions.is_empty());
    world.escrow(&["apply"]).exits(0).says("Deployed");
    let (metadata, files) = supabase.state().functions.remove("hello").unwrap();
    assert!(supabase.state().functions.is_empty());
    let map = "supabase/functions/hello/deno.json";
    assert_eq!(
        metadata,
        json!({"name": "hello", "entrypoint_path": HELLO, "verify_jwt": true, "import_map_path": map})
    );
    assert_eq!(files, [(map.into(), "{}".into()), (HELLO.into(), "hello".into())].into());

    let shared = "supabase/functions/_shared/cors.ts";
    supabase.trouble("slug=other", 1, json_reply(400, json!({"message": "Failed to bundle"})));
    let run = world.run([Reply::write(shared, "shared"), Reply::done()], &["--allow", "deploy"]);
    run.ends("applied", None).says("Failed to bundle").says("escrow supabase deploy");
    assert_eq!(world.read(shared), "shared");
    world.escrow(&["supabase", "deploy", "other"]).exits(0);
    assert!(
        ["hello", "other"]
            .iter()
            .all(|name| supabase.state().functions[*name].1[shared] == "shared")
    );
    let notes = Reply::write("supabase/functions/README.md", "Deploys nothing.");
    world.run([notes, Reply::done()], &[]).ends("applied", None);

    world.write(HELLO, "const key = 'made-up-mail-key-5521'");
    world.escrow(&["supabase", "deploy"]).exits(1).says("MAIL_KEY").says("Nothing was deployed");
    assert_eq!(supabase.state().functions["hello"].1[HELLO], "hello");
}

#[test]
fn logs_are_redacted_and_taint() {
    let (world, supabase) = linked(&[(".env", &format!("PAYMENT_KEY={}", super::SECRET))]);
    supabase.state().logs = vec!["booted".into(), format!("paying with {}", super::SECRET)];
    let shown = world.escrow(&["supabase", "logs"]).exits(0).stdout;
    assert_eq!(
        shown,
        "2026-03-01T12:00:00Z booted\n2026-03-01T12:00:00Z paying with [REDACTED SECRET]\n"
    );

    // A remembered grant deploys, until the conversation has read the logs.
    world.configure("allow = [\"deploy\"]");
    world.run([Reply::write(HELLO, "1"), Reply::done()], &["--trust"]).ends("applied", None);
    let script = [
        Reply::call("supabase_logs", json!({})),
        Reply::write("supabase/functions/b/index.ts", "2"),
        Reply::done(),
    ];
    let run = world.run(script, &["--trust"]).ends("held", Some("needs_approval"));
    assert_eq!(run.output(0).trim(), shown.trim());
    assert_eq!(supabase.state().functions.len(), 1);
}

#[test]
fn a_self_hosted_installation_is_reached_through_its_gateway() {
    let (world, supabase) =
        (world(&[(HELLO, "hello")]), Supabase::start(&Arc::new(Postgres::start())));
    supabase.login_with(&world, Supabase::PUBLIC_KEY, &["--self-hosted"]).exits(1);
    supabase.login_with(&world, Supabase::SERVICE_KEY, &["--self-hosted"]).exits(0);
    world
        .escrow(&["supabase", "link", "--public-key", Supabase::SERVICE_KEY])
        .exits(2)
        .says("never its service key");
    world.escrow(&["supabase", "link", "--public-key", Supabase::PUBLIC_KEY]).exits(0);
    assert!(world.read(".env").starts_with(&format!("SUPABASE_URL={}\n", supabase.url())));
    world.escrow(&["supabase", "deploy"]).exits(1).says("volumes/functions");
    world.escrow(&["supabase", "logs"]).exits(1).says("docker compose logs");
}
