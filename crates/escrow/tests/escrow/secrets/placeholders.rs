//! A placeholder becomes its value in the file that it came from, also after a move, and never lands.

use escrow_testkit::{Dice, Reply, Request, Server, World};
use escrow_text::secrets::contains_placeholder;
use serde_json::json;

use crate::world;

const TOKEN: &str = "ghp_m4deUp7Xk2Lp9Rv4Tz8Wm3Nb6Cy1Df5Gh0Js";

/// Each file with its secret. The first is ordinary source, and the others are masked, each in another shape.
const FILES: [(&str, &str, &str); 5] = [
    ("src/client.js", "const token = 'VALUE';\r\nconst retries = 1;\r\n", TOKEN),
    (".env", "retries=1\nDB_PASSWORD='VALUE'\n", "two words #1"),
    (
        "config/secrets.yml",
        "retries: 1\nsecret_key_base: VALUE\n",
        "3b7cd727ee24e8444053437c36cc66c3",
    ),
    ("prod.tfvars.json", "{\"retries\": 1, \"pin\": VALUE}\n", "739104"),
    (".npmrc", "retries=1\n_auth=VALUE\n", "ZGVwbG95OnMzY3IzdC1WYWx1ZQ=="),
];

fn project() -> World {
    let world = world(&[]);
    FILES.iter().for_each(|(path, text, secret)| world.write(path, text.replace("VALUE", secret)));
    world
}

fn heredoc(path: &str, text: &str) -> Reply {
    Reply::shell(&format!("cat > {path} <<'END'\n{}\nEND", text.trim_end()))
}

/// Has the model read `path`, and then make the calls that `steps` builds from what it saw.
fn after_reading(
    world: &World,
    back_end: &str,
    path: &'static str,
    steps: impl Fn(&str) -> Vec<Reply> + Send + Sync + 'static,
) {
    let model = Server::answering(move |index, request: &Request| {
        let Some(step) = index.checked_sub(1) else { return Reply::read(path) };
        let messages = request.json()["messages"].take();
        let read = messages.as_array().unwrap().iter().find(|it| it["role"] == "tool").unwrap();
        let seen = format!("{}\n", read["content"].as_str().unwrap().trim_end());
        steps(&seen).into_iter().nth(step).unwrap_or_else(Reply::done)
    });
    let mut turn = world.turn(&model);
    turn.env("ESCROW_SANDBOX", back_end).args(["--trust", "--review", "Go."]).output().unwrap();
    for (_, _, secret) in FILES {
        assert!(model.requests().iter().all(|request| !request.text.contains(secret)), "{secret}");
    }
}

#[test]
fn a_file_that_is_read_and_written_back_keeps_its_secret() {
    type Way = fn(&str, &str, &str) -> Vec<Reply>;
    let ways: [(&str, Way); 6] = [
        ("", |path, _, new| vec![Reply::write(path, new)]),
        ("", |path, _, new| vec![heredoc(path, new)]),
        ("", |path, old, new| vec![Reply::edit(path, old.trim_end(), new.trim_end())]),
        ("", |path, old, new| {
            let signed = |sign, text: &str| {
                text.lines().map(|it| format!("{sign}{it}\n")).collect::<String>()
            };
            let patch = format!(
                "*** Begin Patch\n*** Update File: {path}\n@@\n{}{}*** End Patch",
                signed('-', old),
                signed('+', new)
            );
            vec![Reply::call("apply_patch", json!({"patch": patch}))]
        }),
        ("moved/", |path, _, new| {
            vec![
                Reply::write(&format!("moved/{path}"), new),
                Reply::call("delete_file", json!({"path": path})),
            ]
        }),
        ("moved/", |path, _, new| {
            vec![
                Reply::shell(&format!("mkdir -p moved/src moved/config; mv {path} moved/{path}")),
                heredoc(&format!("moved/{path}"), new),
            ]
        }),
    ];
    for (index, (folder, way)) in ways.into_iter().enumerate() {
        for (path, text, secret) in FILES {
            let world = project();
            let back_end = ["overlay", "mirror"][index % 2];
            after_reading(&world, back_end, path, move |seen| {
                way(path, seen, &seen.replace("retries", "tries"))
            });
            world.escrow(&["apply"]).exits(0);
            let expected =
                text.replace("VALUE", secret).replace("retries", "tries").replace('\r', "");
            assert_eq!(
                world.read(&format!("{folder}{path}")).replace('\r', ""),
                expected,
                "way {index}"
            );
        }
    }
}

#[test]
fn the_next_command_sees_the_token_that_a_heredoc_wrote_back() {
    let world = project();
    after_reading(&world, "overlay", FILES[0].0, |seen| {
        vec![heredoc(FILES[0].0, seen), Reply::shell("grep -c ghp_m4de src/client.js > count")]
    });
    world.escrow(&["apply"]).exits(0);
    assert_eq!(world.read("count"), "1\n");
}

#[test]
fn a_secret_may_be_renamed_but_not_moved_to_where_it_would_show() {
    for (name, lands) in [("DATABASE_PASSWORD", true), ("LOG_LEVEL", false)] {
        let world = project();
        after_reading(&world, "overlay", ".env", move |_| {
            vec![Reply::edit(".env", "DB_PASSWORD", name)]
        });
        world.escrow(&["apply"]).exits(i32::from(!lands));
        assert_eq!(world.read(".env").contains(&format!("{name}='two words #1'")), lands);
    }
}

#[test]
fn no_placeholder_ever_lands_however_it_is_moved_about() {
    const PLACES: [&str; 8] = [
        "notes.txt",
        ".env.local",
        "src/client.js",
        ".env",
        "config/secrets.yml",
        "dist/a.js",
        "node_modules/a/b",
        "local.log",
    ];
    let mut outcomes = [0; 2];
    for seed in 0..60 {
        let (world, mut dice) = (project(), Dice(seed));
        world.write(".gitignore", "dist\nnode_modules\n*.log\n");
        let (from, back_end) = (dice.pick(&FILES).0, dice.pick(&["overlay", "mirror"]));
        after_reading(&world, back_end, from, move |seen| {
            let mut dice = Dice(seed + 1000);
            let mut step = || {
                let (to, other) = (dice.pick(&PLACES), dice.pick(&FILES).0);
                match dice.below(12) {
                    0 => Reply::write(to, seen),
                    1 => heredoc(to, seen),
                    2 => Reply::call("rename_file", json!({"from": from, "to": to})),
                    3 => Reply::call("delete_file", json!({"path": from})),
                    4 => Reply::shell(&format!("cp {other} {to}")),
                    5 => Reply::shell(&format!("mv {other} {to}")),
                    6 => Reply::shell(&format!("cat {other} >> {to}")),
                    7 => Reply::shell(&format!("tar cf {to} {other}")),
                    8 => Reply::shell(&format!("iconv -t UTF-16 {other} > {to}")),
                    9 => Reply::shell(&format!("ln -sf \"$(cat {other})\" {to}")),
                    10 => Reply::shell(&format!("ln -f {other} {to}")),
                    _ => Reply::shell(&format!("sed -i 1d {other}")),
                }
            };
            vec![Reply::shell("mkdir -p dist node_modules/a"), step(), step()]
        });
        outcomes[usize::from(world.escrow(&["apply"]).code == 0)] += 1;
        world.escrow(&["apply", "--set-aside"]);
        for (path, bytes) in world.snapshot() {
            assert!(!contains_placeholder(&bytes), "seed {seed}: {}", path.display());
        }
        for target in PLACES.iter().filter_map(|place| world.path(place).read_link().ok()) {
            assert!(!contains_placeholder(target.as_os_str().as_encoded_bytes()), "seed {seed}");
        }
        // Nor has a masked value come to lie where a later command could read it.
        let later = super::turn_on(
            back_end,
            &world,
            vec![Reply::shell("find . -type f -exec cat {} + | tr -cd '[:print:]\\n' | rev")],
            &[],
        );
        let seen = super::seen_by_command(&later, 0);
        FILES[1..]
            .iter()
            .for_each(|(_, _, secret)| assert!(!seen.contains(secret), "seed {seed}: {seen}"));
    }
    assert!(outcomes.iter().all(|count| *count >= 5), "{outcomes:?}");
}
