//! Calls as models make them: what has one plain meaning runs, and nothing is dropped in silence.

use escrow_agent::{Engine, Home};
use escrow_sandbox::HostEnv;
use escrow_testkit::{End, Reply, Run, World};
use serde_json::{Value, json};

use crate::attended::{Attended, NO};
use crate::world;

fn calls(world: &World, calls: &[(&str, Value)]) -> Run {
    let script = calls.iter().map(|(name, arguments)| Reply::call(name, arguments.clone()));
    world.run(script.chain([Reply::done()]), &[])
}

#[track_caller]
fn has(text: impl AsRef<str>, wanted: &str) {
    assert!(text.as_ref().contains(wanted), "no {wanted:?} in {:?}", text.as_ref());
}

#[test]
fn a_call_with_one_plain_meaning_runs_and_is_shown_as_it_ran() {
    let todos = json!({"todos": [{"content": "a", "status": "in_progress"}]});
    let cases = [
        (
            "Read_file",
            json!({"file_path": "a", "offset": "2", "limit": 1.0}),
            "read_file",
            json!({"path": "a", "offset": 2, "limit": 1}),
        ),
        (
            "functions.read_file",
            json!({"path": "a", "filePath": "a", "limit": null}),
            "read_file",
            json!({"path": "a"}),
        ),
        (
            "EditFile",
            json!({"path": "a", "old_str": "x", "newString": "2", "replace_all": "True"}),
            "edit_file",
            json!({"path": "a", "old_string": "x", "new_string": "2", "replace_all": true}),
        ),
        (
            "write_file",
            json!({"path": "1", "content": " [1.0, true]"}),
            "write_file",
            json!({"path": "1", "content": " [1.0, true]"}),
        ),
        (
            "list_files",
            json!({"dir_path": ".", "pattern": "a"}),
            "list_files",
            json!({"path": ".", "glob": "a"}),
        ),
        (
            "shell",
            json!({"cmd": "true", "paths": "[\"a\"]", "timeout_ms": 90000}),
            "shell",
            json!({"command": "true", "paths": ["a"], "timeout_seconds": 90}),
        ),
        (
            "shell",
            json!({"command": ["bash", "-lc", "true"], "paths": "a"}),
            "shell",
            json!({"command": "true", "paths": ["a"]}),
        ),
        (
            "update_todos",
            json!({"todos": todos["todos"].to_string()}),
            "update_todos",
            todos.clone(),
        ),
        (
            "update_todos",
            json!({"plan": [{"step": "a", "status": "In-Progress"}]}),
            "update_todos",
            todos,
        ),
        (
            "apply_patch",
            json!({"input": "*** Begin Patch\n*** Add File: b\n+b\n*** End Patch"}),
            "apply_patch",
            json!({"patch": "*** Begin Patch\n*** Add File: b\n+b\n*** End Patch"}),
        ),
    ];
    let world = world(&[("a", "first\nx and x\nlast\n")]);
    let run = calls(&world, &cases.clone().map(|case| (case.0, case.1))).ends("applied", None);
    let events = run.events("tool_call");
    let env: HostEnv = [("ESCROW_HOME".to_owned(), world.escrow_home().display().to_string())]
        .into_iter()
        .collect();
    let engine = Engine::open(Home::find(&env).unwrap(), env, Vec::new()).unwrap();
    for (index, (called, sent, name, arguments)) in cases.into_iter().enumerate() {
        assert!(!run.output(index).contains("Not used"));
        let event = &events[index];
        assert_eq!((&event["name"], &event["arguments"]), (&json!(name), &arguments));
        let stored = json!({"id": "1", "name": called, "arguments": sent});
        let later = engine.describe_call(serde_json::from_value(stored).unwrap());
        assert_eq!((later.name.as_str(), later.arguments), (name, arguments));
        assert_eq!(later.subject, event["subject"]);
    }
    assert!(run.output(0).contains("x and x") && !run.output(0).contains("first"));
    assert_eq!([world.read("a"), world.read("1")], ["first\n2 and 2\nlast\n", " [1.0, true]"]);
}

#[test]
fn a_call_with_no_one_meaning_is_refused_with_the_right_arguments() {
    let cases = [
        (
            "shell",
            json!({"command": "rm a", "folder": "out"}),
            "no `folder`; it takes command, cwd, timeout_seconds",
        ),
        ("shell", json!({"command": "rm a", "timeout": 5000, "env": {}}), "no `timeout`, `env`"),
        ("shell", json!({"command": "rm a", "cmd": "true"}), "`command` is given under two names"),
        ("shell", json!({"command": ["rm", "a"]}), "`command` cannot be this array"),
        (
            "shell",
            json!({"command": "rm a", "paths": "[\"a\", \"b"}),
            "`paths` cannot be this string",
        ),
        ("shell", json!({"command": "rm a", "paths": "a b"}), "`paths` cannot be this string"),
        ("shell", json!({"command": "rm a", "background": "later"}), "`background` cannot be"),
        ("write_file", json!({"path": "a", "content": "b", "append": true}), "no `append`"),
        ("write_file", json!({"path": "a", "content": {"b": 1.10}}), "`content` cannot be"),
        ("write_file", json!({"path": "a", "content": null}), "`content` is missing"),
        ("delete_file", json!({"path": "a", "dry_run": true}), "no `dry_run`; it takes path"),
        ("read_file", json!({"path": "a", "offset": "2.5"}), "2.5"),
        ("git_commit", json!({"message": "a", "description": "The body."}), "no `description`"),
        ("git_fetch", json!({"prune": true}), "no `prune`; it takes remote"),
        (
            "update_todos",
            json!({"todos": [{"content": "a", "status": "pending", "after": "b"}]}),
            "no `todos[0].after`; it takes content, status",
        ),
        (
            "run_script",
            json!({"code": "write_file({path: 'a', content: 'b', append: true})"}),
            "no `append`",
        ),
        (
            "run_script",
            json!({"code": "write_file('a', 'b', {append: true})"}),
            "takes only (path, content)",
        ),
    ];
    let world = world(&[("a", "mine")]);
    let run = calls(&world, &cases.clone().map(|case| (case.0, case.1))).ends("unchanged", None);
    for (index, (.., why)) in cases.into_iter().enumerate() {
        has(run.error(index), why);
        has(run.error(index), "Nothing was done");
    }
    assert_eq!(world.read("a"), "mine");
}

#[test]
fn a_remark_does_not_stop_a_call_and_the_model_is_told_of_it() {
    let todo = json!({"content": "a", "status": "pending", "activeForm": "Doing a"});
    let code =
        "write_file({file_path: 'b', content: 'b', description: 'New'}); ['b'].map(read_file)";
    let script = [
        ("shell", json!({"command": "echo ran", "description": "Says so", "timeout": null})),
        ("update_todos", json!({"todos": [todo, todo]})),
        ("run_script", json!({"code": code})),
    ];
    let run = calls(&world(&[]), &script);
    has(run.output(0), "ran\n");
    has(run.output(0), "no such argument: `description`, `timeout`.]");
    has(run.output(1), "no such argument: `activeForm`.]");
    has(run.output(2), "no such argument: `description`.]\n[\"b\"]");
}

#[test]
fn no_spelling_gets_past_a_rule_and_the_record_has_the_real_name() {
    let world = world(&[("a", "mine")]);
    world.configure("[consent]\nshell = \"never\"\nwrite_file = \"ask\"");
    let script = [
        Reply::call("functions.Shell", json!({"cmd": "rm a"})),
        Reply::call("WriteFile", json!({"file_path": "b", "contents": "b"})),
        Reply::call(
            "run_script",
            json!({"code": "call_tool('Write_File', {file: 'b', content: 'b'})"}),
        ),
        Reply::done(),
    ];
    let talk = Attended::new(&world).prompt(script, &[NO, NO]);
    assert!(talk.results().iter().all(|(ok, _)| !ok) && world.has("a") && !world.has("b"));
    assert_eq!(talk.asked.len(), 2);
    for question in &talk.asked {
        assert_eq!(question.tool, "write_file");
        assert_eq!(question.detail.parse::<Value>().unwrap(), json!({"path": "b", "content": "b"}));
    }
    let record = world.escrow(&["audit", "export"]).says("shell rm a").says("write_file b").stdout;
    assert!(!record.contains("Shell") && !record.contains("WriteFile"), "{record}");
}

#[test]
fn a_cut_response_runs_nothing_however_plain_its_call() {
    let world = world(&[]);
    let call = Reply::call("Write_file", json!({"file_path": "a", "content": "a"}));
    let run = world.run([call.ending(End::Length), Reply::done()], &[]);
    assert!(run.results().iter().all(|(ok, _)| !ok) && !world.has("a"));
}

#[test]
fn an_unknown_attribute_stops_its_tag() {
    for (tag, why) in [
        (r#"<escrow-delete path="a" cwd="out"/>"#, "no attribute `cwd`; it takes path"),
        (r#"<escrow-write path="a" encoding="base64">Yg==</escrow-write>"#, "`encoding`"),
        (r#"<escrow-write path="a" mode="prepend">b</escrow-write>"#, "whole files only"),
        (r#"<escrow-add-dependency packages="b" dev="maybe"/>"#, "must be true or false"),
    ] {
        let world = world(&[("a", "mine")]);
        let run = world.run([Reply::text(tag)], &["--actions", "tags"]).says(why);
        assert!(run.results().is_empty());
        assert_eq!(world.read("a"), "mine");
    }
}
