//! What a local server can reach, on each back end.

use std::net::TcpListener;

use escrow_testkit::{Reply, Server};

use super::*;
use crate::attended::Attended;

const BACK_ENDS: [&str; 2] = ["overlay", "mirror"];
const KEY: &str = "made-up-provider-key-0123456789";

fn turn_on(back_end: &str, world: &World, calls: Vec<Reply>, options: &[&str]) -> Run {
    let server = Server::start(calls.into_iter().chain([Reply::done()]));
    let mut command = world.turn(&server);
    command.env("ESCROW_SANDBOX", back_end).env("OPENAI_API_KEY", KEY).env("MINE", "my-own-value");
    Run::of(command.arg("--json").args(ALLOW).args(options).arg("Go.").output().unwrap())
}

#[test]
fn a_server_has_only_its_own_variables_paths_and_hosts() {
    for back_end in BACK_ENDS {
        let world = crate::world(&[("a.txt", "text")]);
        let place = |name: &str| world.root().join(name).to_str().unwrap().to_owned();
        for folder in ["shown", "open"] {
            fs::create_dir(place(folder)).unwrap();
        }
        fs::write(place("shown/a"), "shown").unwrap();
        fs::write(place("private"), "private").unwrap();
        let listeners = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let [granted, other] = listeners.each_ref().map(|it| it.local_addr().unwrap().port());
        let settings = format!(
            "env = {{ GIVEN = \"yes\", API_TOKEN = \"made-up-server-token\" }}\nread = [{:?}]\nwrite = [{:?}]\nnetwork = [\"127.0.0.1:{granted}\"]",
            place("shown"),
            place("open")
        );
        configure(&world, &settings);
        let calls = vec![
            demo("env", ""),
            demo("read", &place("shown/a")),
            demo("write", &place("open/new")),
            demo("connect", &granted.to_string()),
            demo("read", &place("private")),
            demo("read", world.path("a.txt").to_str().unwrap()),
            demo("write", &place("shown/new")),
            demo("connect", &other.to_string()),
            demo("write", world.path("b.txt").to_str().unwrap()),
        ];
        let run = turn_on(back_end, &world, calls, &[]);
        has(run.output(0), "\"GIVEN\": \"yes\"");
        for hidden in ["MINE", "OPENAI_API_KEY", "made-up-server-token"] {
            assert!(!run.output(0).contains(hidden), "{back_end}: {hidden}");
        }
        let worked: Vec<bool> = run.results().iter().map(|result| result.0).collect();
        assert_eq!(worked[..8], [true, true, true, true, false, false, false, false], "{back_end}");
        assert!(world.root().join("open/new").exists() && !world.has("b.txt"));
    }
}

#[test]
fn a_server_sees_the_stage_and_its_changes_go_there() {
    for back_end in BACK_ENDS {
        let secret = "API_SECRET=made-up-secret-0123456789\n";
        let world = with_demo(&[(".env", secret), ("old.txt", "old")], "project = true");
        let (before, new) = (world.snapshot(), world.path("new.txt").to_str().unwrap().to_owned());
        let calls = vec![
            Reply::write("staged.txt", "staged"),
            demo("read", "staged.txt"),
            demo("read", ".env"),
            demo("write", &new),
            demo("remove", "old.txt"),
            demo("write", ".env"),
            Reply::read("new.txt"),
        ];
        let run = turn_on(back_end, &world, calls, &["--review"]);
        assert_eq!(run.output(1), "staged");
        has(run.output(2), "ESCROW_SECRET_");
        assert_eq!(run.output(3), format!("wrote {new}\nStaged: added new.txt."));
        has(run.output(5), "was dropped");
        assert_eq!(run.output(6), "from the server\n");
        run.ends("held", Some("review"));
        assert_eq!(world.snapshot(), before);

        world.escrow(&["apply"]).exits(0);
        assert!(world.has("new.txt") && !world.has("old.txt") && world.read(".env") == secret);
    }
}

#[test]
fn a_discarded_change_leaves_the_running_servers_copy() {
    let world = with_demo(&[("a.txt", "mine")], "project = true");
    let mut person = Attended::new(&world);
    person.options.allow = vec!["mcp:demo".parse().unwrap()];
    person.options.review = true;
    person.prompt([demo("write", "a.txt"), demo("write", "b.txt"), Reply::done()], &[]);
    world.escrow(&["discard"]).exits(0);
    let talk = person.prompt([demo("read", "a.txt"), demo("read", "b.txt"), Reply::done()], &[]);
    assert_eq!((talk.results()[0], talk.results()[1].0), ((true, "mine"), false));
    assert_eq!(starts(&world), 1);
}

#[test]
fn a_servers_change_to_a_protected_path_waits_for_a_person() {
    let world = with_demo(&[], "project = true");
    turn(&world, [demo("write", "AGENTS.md")], ALLOW).ends("held", Some("needs_approval"));
}

#[test]
fn no_setting_of_a_confined_server_opens_the_real_project() {
    let world = crate::world(&[("a.txt", "text")]);
    for path in [world.project(), world.path("a.txt"), world.root().to_owned()] {
        configure(&world, &format!("write = [{path:?}]"));
        turn(&world, [], ALLOW).says("overlaps the project");
    }
    assert_eq!(starts(&world), 0);
}

#[test]
fn the_models_commands_share_no_folder_with_a_server() {
    let world = with_demo(&[], "");
    let plant = Reply::shell("echo planted > ~/planted && cat ~/planted");
    let run = turn(&world, [plant, demo("read", "planted")], ALLOW);
    has(run.output(0), "planted");
    has(run.error(1), "No such file");
}

#[test]
fn an_unconfined_server_is_announced_and_gets_no_provider_key() {
    let world = with_demo(&[], "unconfined = true");
    let run = turn_on("mirror", &world, vec![demo("env", "")], &[]);
    has(run.output(0), "my-own-value");
    assert!(!run.output(0).contains("OPENAI_API_KEY"));
    run.says("UNCONFINED");
}
