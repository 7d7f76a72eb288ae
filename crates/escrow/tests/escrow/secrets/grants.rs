//! What commands may see of secrets: committed ones, granted ones, and a registry's token.

use escrow_testkit::{Reply, Run, Server};
use serde_json::json;

use super::{seen_by_command, turn_on};
use crate::registry::User;
use crate::world;

const BACK_ENDS: [&str; 2] = ["overlay", "mirror"];
const KEY: &str = "-----BEGIN PRIVATE KEY-----\nTWFkZSB1cCBmb3IgYSB0ZXN0OyBpdCBvcGVucyBub3RoaW5nIGF0IGFsbC4gT0su\n-----END PRIVATE KEY-----\n";

#[test]
fn a_committed_key_and_env_file_are_not_masked() {
    for back_end in BACK_ENDS {
        let world = world(&[("tests/tls.key", KEY), (".env.test", "JWT_SECRET=test-secret\n")]);
        world.commit("First");
        world.write("own.key", KEY);
        let script = vec![
            Reply::shell("git status --short"),
            Reply::shell("rev .env.test *.key tests/*.key 2>&-; true"),
            Reply::read("tests/tls.key"),
        ];
        let run = turn_on(back_end, &world, script, &[]);
        assert_eq!(run.output(0).trim(), "[exit code 0]");
        assert_eq!(seen_by_command(&run, 1), format!("JWT_SECRET=test-secret\n{KEY}"));
        assert!(run.output(2).starts_with("ESCROW_SECRET_"), "{}", run.output(2));
    }
}

#[test]
fn a_read_grant_lifts_the_mask_for_commands_and_not_for_the_model() {
    let (env, value) = ("PORT=1\nAPI_TOKEN=plum-7Qx-tiger\n", "plum-7Qx-tiger");
    for back_end in BACK_ENDS {
        let world = world(&[(".env", env), ("other/.env", env), ("own.key", KEY)]);
        let [grant, key] =
            [".env", "own.key"].map(|it| format!("--allow=read:{}", world.path(it).display()));
        let script = vec![
            Reply::shell("rev .env other/.env own.key"),
            Reply::shell("cat .env; sed -i s/PORT=1/PORT=2/ .env"),
            Reply::read(".env"),
            Reply::edit(".env", "PORT=2", "PORT=3"),
            Reply::shell("rev .env"),
        ];
        let run = turn_on(back_end, &world, script, &[&grant, &key]).exits(3);
        let seen = seen_by_command(&run, 0);
        assert!(seen.matches(value).count() == 1 && seen.ends_with(KEY), "{seen}");
        assert!(seen_by_command(&run, 4).contains(value) && !run.stdout.contains(value));

        let later = turn_on(back_end, &world, vec![Reply::shell("rev .env")], &["--continue"]);
        assert!(seen_by_command(&later, 0).starts_with("PORT=3\nAPI_TOKEN=ESCROW_SECRET_"));
        world.escrow(&["apply"]).exits(0);
        assert_eq!(world.read(".env"), env.replace("PORT=1", "PORT=3"));
    }
}

#[test]
fn a_granted_variable_is_secret_unless_it_is_ordinary_text() {
    let secrets = [
        ("STRIPE_APIKEY", "rk9Xq2Lm7Rv4"),
        ("DB_PASS", "hunter2"),
        ("UNUSUAL", "z!7kq?w"),
        ("PGPASSWORD", "sunflower"),
    ];
    let settings =
        [("APP_ENV", "production"), ("WORKERS", "4"), ("API", "http://localhost:3000/api")];
    let world = world(&[]);
    let echo = Reply::shell("env; echo $STRIPE_APIKEY $DB_PASS $UNUSUAL; echo a sunflower");
    let model = Server::start([echo, Reply::done()]);
    let mut turn = world.turn(&model);
    for (name, value) in secrets.iter().chain(&settings) {
        turn.env(name, value).arg(format!("--allow=env:{name}"));
    }
    let shown = Run::of(turn.args(["--json", "Go."]).output().unwrap()).output(0);
    assert!(shown.contains("a sunflower") && !shown.contains("=sunflower"), "{shown}");
    secrets[..3].iter().for_each(|(_, value)| assert!(!shown.contains(value), "{shown}"));
    settings
        .iter()
        .for_each(|(name, value)| assert!(shown.contains(&format!("{name}={value}")), "{shown}"));
}

#[test]
fn a_password_in_gits_configuration_is_out_of_reach() {
    for (back_end, folder) in
        [("overlay", ""), ("mirror", ""), ("overlay", "sub"), ("mirror", "sub")]
    {
        let world = world(&[("a.txt", "a"), ("sub/b.txt", "b")]);
        world.commit("First");
        world.git(&["remote", "add", "origin", "https://me:walnut-tree@git.example.invalid/a.git"]);
        world.git(&["config", "http.extraheader", "AUTHORIZATION: basic eDptYWRlLXVwLXRva2VuLTc3"]);
        let real = world.path(".git/config");
        // The path is split, so that a mirror does not translate it.
        let (start, end) = real.to_str().unwrap().split_at(3);
        let script = vec![
            Reply::shell(&format!("(git config -l; cat .git/config {start}''{end}) 2>&1 | rev")),
            Reply::shell("git log --format=%s && git status --short"),
            Reply::read(".git/config").and_call("grep", json!({"pattern": "url", "path": ".git"})),
        ];
        let run = turn_on(back_end, &world, script, &["-C", world.path(folder).to_str().unwrap()]);
        let seen = seen_by_command(&run, 0) + &run.stdout;
        assert!(seen.contains("git.example.invalid"), "{back_end} {folder}: {seen}");
        assert!(
            !seen.contains("walnut") && !seen.contains("eDptYWRl"),
            "{back_end} {folder}: {seen}"
        );
        assert_eq!(run.output(1), "First\n[exit code 0]", "{back_end} {folder}");
    }
}

#[test]
fn only_a_command_that_may_reach_the_registry_gets_its_token() {
    for back_end in BACK_ENDS {
        let user = User { back_end, ..User::new(&[("package.json", "{}")]) };
        user.world
            .write(".npmrc", format!("//{}/:_authToken=acorn-5Tz-cap\n", user.registry.address()));
        user.world.write("other/.npmrc", "//npm.corp.invalid/:_authToken=beech-8Kd-nut\n");
        let look = || Reply::shell("rev .npmrc other/.npmrc");
        assert!(!seen_by_command(&user.turn([look()], &["--trust"]), 0).contains("acorn"));

        let install = Reply::call("add_dependency", json!({"packages": ["busy"]}));
        let run =
            user.turn([look(), install], &["--trust", "--allow", "packages"]).ends("applied", None);
        let seen = seen_by_command(&run, 0);
        assert!(
            seen.contains("acorn") && !seen.contains("beech") && !run.stdout.contains("acorn"),
            "{seen}"
        );
        let download =
            user.registry.requests().into_iter().find(|it| it.path.ends_with(".tgz")).unwrap();
        assert_eq!(download.header("authorization"), Some("Bearer acorn-5Tz-cap"));
    }
}
