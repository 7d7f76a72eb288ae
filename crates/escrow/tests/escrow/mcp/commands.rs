//! `escrow mcp add`, `list` and `remove`.

use super::*;

fn config(world: &World) -> String {
    fs::read_to_string(world.escrow_home().join("config.toml")).unwrap()
}

#[test]
fn add_list_use_and_remove() {
    let world = crate::world(&[]);
    world.escrow(&["mcp", "list"]).exits(0).says("No MCP server");
    let arguments = demo_arguments(&world);
    let add =
        ["mcp", "add", "demo", "-e", "A=1", "--", "/usr/bin/python3", &arguments[0], &arguments[1]];
    world.escrow(&add).exits(0);
    world.escrow(&add).exits(2).says("already");
    assert_eq!(world.escrow(&["mcp", "list", "--json"]).lines()[0]["state"], "new");
    has(turn(&world, [demo("env", "")], ALLOW).output(0), "\"A\": \"1\"");
    world.escrow(&["mcp"]).says("approved, 12 tools");

    world.escrow(&["mcp", "remove", "demo"]).exits(0);
    world.escrow(&["mcp", "remove", "demo"]).exits(2);
    world.escrow(&add).exits(0);
    world.escrow(&["mcp"]).says("not approved yet");
}

#[test]
fn editing_keeps_comments_layout_and_line_endings() {
    let plain = "# Mine.\nretries   = 2 # few\n\n# The tracker.\n[mcp.old]\nurl = 'https://example.com/mcp'\n\n[budget]\nsteps = 5\n";
    let forms = [
        plain.to_owned(),
        format!("\u{feff}{}", plain.replace('\n', "\r\n")),
        "# Only a comment.\n".into(),
        "retries = 2\n# At the end.\n".into(),
        "mcp = { old = { url = 'https://example.com/mcp' } } # inline\n".into(),
        "mcp.old.url = 'https://example.com/mcp' # dotted\nretries = 2\n".into(),
    ];
    for before in forms {
        let world = crate::world(&[]);
        world.configure(&before);
        world.escrow(&["mcp", "add", "new", "https://example.com/new", "-H", "X-Team: a"]).exits(0);
        world.escrow(&["mcp", "list"]).exits(0).says("https://example.com/new");
        let after = config(&world);
        has(&after, "X-Team = \"a\"");
        assert_eq!(after.matches('#').count(), before.matches('#').count(), "{after}");
        assert_eq!(after.replace("\r\n", "").contains('\n'), !before.contains('\r'), "{after}");
        world.escrow(&["mcp", "remove", "new"]).exits(0);
        let words = |text: &str| text.split_whitespace().collect::<String>();
        assert_eq!(words(&config(&world)), words(&before));
        if before.contains("[budget]") {
            assert_eq!(config(&world), before);
        }
    }
}

#[test]
fn an_unversioned_package_gets_a_warning() {
    let world = crate::world(&[]);
    let commands = [
        ("npx -y @scope/server", true),
        ("npx -y @scope/server@latest", true),
        ("npx server@^1.2.3", true),
        ("npx server@1", true),
        ("uvx --python 3.12 server", true),
        ("pnpm dlx server", true),
        ("npx -y @scope/server@1.2.3 /a/path", false),
        ("npx --package=server@1.2.3 program", false),
        ("uvx server==2026.10.19", false),
        ("uvx --from server@1.2.3 program", false),
        ("node server.js", false),
    ];
    for (index, (command, warns)) in commands.into_iter().enumerate() {
        let line = format!("mcp add s{index} -- {command}");
        let run = world.escrow(&line.split(' ').collect::<Vec<_>>()).exits(0);
        assert_eq!(run.stderr.contains("without an exact version"), warns, "{command}");
    }
}

#[test]
fn bad_settings_are_named_and_change_nothing() {
    let world = crate::world(&[]);
    for bad in [["a__b", "program"], ["a b", "program"], ["a", "ftp://example.com"]] {
        world.escrow(&[&["mcp", "add"], &bad[..]].concat()).exits(2).says("Nothing was added");
    }
    assert!(!world.escrow_home().join("config.toml").exists());
    for (table, said) in [("args = []", "either a command or a url"), ("comand = 'x'", "comand")] {
        world.configure(format!("[mcp.a]\n{table}"));
        world.escrow(&["mcp", "list"]).exits(2).says(said);
    }
    world.configure("[mcp.a]\ncommand = '${UNSET}'");
    world.write(".mcp.json", "{ not json");
    turn(&world, [], &["--trust"]).says("${UNSET}").says(".mcp.json is ignored").exits(0);
}

#[test]
fn list_says_why_a_projects_file_is_ignored() {
    let world =
        crate::world(&[(".mcp.json", "{\"mcpServers\": {\n\"a\": {\"command\": \"true\"},\n}}")]);
    world.escrow(&["mcp", "list"]).exits(0).says(".mcp.json is ignored: trailing comma at line 3");
}

#[test]
fn gc_drops_a_servers_home_only_once_the_server_is_removed_and_long_unused() {
    let world = with_demo(&[], "");
    turn(&world, [demo("echo", "hello")], ALLOW).output(0);
    let projects = world.escrow_home().join("data/projects");
    let homes = fs::read_dir(projects).unwrap().next().unwrap().unwrap().path().join("mcp");
    let left_after_gc = |days| {
        world.escrow(&["gc", "--days", days]).exits(0);
        fs::read_dir(&homes).unwrap().count()
    };
    assert_eq!(left_after_gc("0"), 1);
    world.escrow(&["mcp", "remove", "demo"]).exits(0);
    assert_eq!((left_after_gc("1"), left_after_gc("0")), (1, 0));
}
