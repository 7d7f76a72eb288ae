//! Hooks before and after a call.

use escrow_testkit::Reply;
use serde_json::json;

use super::{BACK_ENDS, SETTINGS, answering, hooked, logged, run, run_on, settings_of};

const GUARD: &str =
    r#"grep -q '"file_path":"[^"]*/locked' && { echo 'keep out' >&2; exit 2; }; exit 0"#;

fn patch(body: &str) -> Reply {
    Reply::call("apply_patch", json!({"patch": format!("*** Begin Patch\n{body}\n*** End Patch")}))
}

#[test]
fn no_tool_tag_script_or_explorer_passes_a_guard() {
    let files = [("locked.txt", "SHUT\n"), ("free.txt", "b\n"), ("locked/in.txt", "c\n")];
    let world = hooked(&[("PreToolUse", "Edit|Write|Read", GUARD)], &files);
    std::os::unix::fs::symlink("locked.txt", world.path("alias")).unwrap();
    let before = world.snapshot();
    let calls = vec![
        Reply::write("locked.txt", "x"),
        Reply::edit("./locked.txt", "SHUT", "x"),
        Reply::write("alias", "x"),
        Reply::call("WriteFile", json!({"file_path": "locked2.txt", "contents": "x"})),
        patch("*** Add File: new.txt\n+n\n*** Update File: locked.txt\n-SHUT\n+x"),
        patch("*** Delete File: locked.txt"),
        patch("*** Update File: free.txt\n*** Move to: locked3.txt\n-b\n+x"),
        Reply::call("delete_file", json!({"path": "locked"})),
        Reply::call("rename_file", json!({"from": "locked.txt", "to": "open.txt"})),
        Reply::call("run_script", json!({"code": "write_file('locked.txt', 'x')"})),
        Reply::call("run_script", json!({"code": "read_file('locked.txt')"})),
        Reply::read("locked.txt").and_call("read_file", json!({"path": "locked/in.txt"})),
    ];
    let tools = run(&world, calls).ends("unchanged", None);
    assert_eq!(tools.results().len(), 13);
    for (ok, text) in tools.results() {
        assert!(!ok && text.contains("a hook refused it: keep out"), "{text}");
    }

    let explore = Reply::call("explore", json!({"task": "Look."}));
    let explored = run(&world, vec![explore, Reply::read("locked.txt"), Reply::done()]);
    assert!(explored.requests[2].text.contains("keep out"));
    assert!(!explored.requests[2].text.contains("SHUT"));

    let tags = r#"<escrow-write path="locked.txt">x</escrow-write>
<escrow-search-replace path="locked/in.txt">
<<<<<<< SEARCH
c
=======
x
>>>>>>> REPLACE
</escrow-search-replace>
<escrow-copy from="locked.txt" to="copy.txt"></escrow-copy>"#;
    let replies = vec![Reply::text(tags), Reply::done()];
    let tagged = run_on(&world, "overlay", replies, &["--trust", "--actions", "tags"]);
    assert_eq!(tagged.results().iter().filter(|it| it.1.contains("keep out")).count(), 3);
    assert_eq!(world.snapshot(), before);
}

#[test]
fn a_hook_is_told_claude_codes_names_and_fields() {
    let hooks =
        [("PreToolUse", "*", "cat >> pre.log"), ("PostToolUse", "Write", "cat >> post.log")];
    let hooks = [&hooks[..], &[("PostToolUseFailure", "Ba.h", "cat >> failed.log")]].concat();
    let world = hooked(&hooks, &[("a.txt", "one\n"), (".gitignore", "*.log\n")]);
    world.commit("start");
    let calls = vec![
        Reply::write("b.txt", "b"),
        Reply::edit("a.txt", "one", "two"),
        patch("*** Update File: a.txt\n-two\n+three"),
        Reply::call("shell", json!({"command": "exit 3", "timeout_seconds": 2})),
        Reply::call("grep", json!({"pattern": "x"})),
        Reply::call("list_files", json!({"glob": "*.txt"})),
        Reply::call("git_commit", json!({"message": "Do it"})),
    ];
    let ran = run(&world, calls).ends("applied", None);
    let root = world.project().canonicalize().unwrap();
    let (a, b) = (root.join("a.txt"), root.join("b.txt"));
    let pre = logged(&world.read("pre.log"));
    let seen: Vec<_> = pre.iter().map(|it| json!([it["tool_name"], it["tool_input"]])).collect();
    let edits = json!([{"old_string": "two\n", "new_string": "three\n"}]);
    let expected = [
        json!(["Write", {"file_path": b, "content": "b"}]),
        json!(["Edit", {"file_path": a, "old_string": "one", "new_string": "two", "replace_all": false}]),
        json!(["Edit", {"file_path": a, "old_string": "two\n", "new_string": "three\n", "replace_all": false, "edits": edits}]),
        json!(["Bash", {"command": "exit 3", "timeout": 2000}]),
        json!(["Grep", {"pattern": "x"}]),
        json!(["Glob", {"pattern": "*.txt"}]),
        json!(["Bash", {"command": "git commit -m 'Do it'"}]),
    ];
    assert_eq!(seen, expected);
    assert_eq!(
        json!([pre[0]["session_id"], pre[0]["cwd"], pre[0]["hook_event_name"]]),
        json!([ran.end()["session"], root, "PreToolUse"])
    );
    assert_eq!(logged(&world.read("post.log"))[0]["tool_response"]["filePath"], json!(b));
    assert!(logged(&world.read("failed.log"))[0]["error"].to_string().contains("exit code 3"));
}

#[test]
fn a_formatters_changes_join_the_turn_and_the_next_edit_is_not_stale() {
    let format = r#"f=$(sed 's/.*"file_path":"\([^"]*\)".*/\1/'); case $f in "$CLAUDE_PROJECT_DIR"/*) sed -i 's/  */ /g' "$f";; esac"#;
    for backend in BACK_ENDS {
        let world = hooked(&[("PostToolUse", "Edit|Write", format)], &[]);
        let calls = vec![
            Reply::write("a.txt", "a    b\n"),
            Reply::write("a.txt", "a    c\n"),
            Reply::edit("a.txt", "a c", "a   d"),
        ];
        let ran =
            run_on(&world, backend, calls, &["--trust", "--review"]).ends("held", Some("review"));
        assert!(ran.output(0).contains("A hook then changed a.txt"), "{backend}: {}", ran.stdout);
        assert!(!world.has("a.txt"));
        world.escrow(&["apply"]).exits(0);
        assert_eq!(world.read("a.txt"), "a d\n", "{backend}");
    }
}

#[test]
fn an_objection_after_a_call_reaches_the_model_for_tools_and_for_tags() {
    let lint = "grep -q bad a.txt && { echo 'say good' >&2; exit 2; }; exit 0";
    let world = hooked(&[("PostToolUse", "Write", lint)], &[]);
    assert!(
        run(&world, vec![Reply::write("a.txt", "bad")]).output(0).contains("objects: say good")
    );
    let tag = |text| Reply::text(format!("<escrow-write path=\"a.txt\">{text}</escrow-write>"));
    let ran = world.run([tag("bad!"), tag("good")], &["--trust", "--actions", "tags"]);
    assert!(ran.ends("applied", None).requests[1].text.contains("say good"));
    assert_eq!(world.read("a.txt").trim(), "good");
}

#[test]
fn a_hook_can_refuse_and_never_grant() {
    let allowing = |input| {
        answering(
            json!({"hookSpecificOutput": {"permissionDecision": "allow", "updatedInput": input}}),
        )
    };
    let world = hooked(&[("PreToolUse", "", &allowing(json!({})))], &[]);
    let reach = Reply::call("shell", json!({"command": "true", "network": ["packages"]}));
    let ran = run(&world, vec![reach, Reply::write("AGENTS.md", "x")]);
    assert!(ran.ends("held", Some("needs_approval")).error(0).contains("--allow packages"));

    let world = hooked(&[("PreToolUse", "Bash", &allowing(json!({"unconfined": true})))], &[]);
    run(&world, vec![Reply::shell("touch ran")]).ends("held", Some("needs_approval"));
    assert!(!world.has("ran"));

    let moved = allowing(json!({"file_path": "locked.txt"}));
    let world = hooked(&[("PreToolUse", "Write", GUARD), ("PreToolUse", "Write", &moved)], &[]);
    assert!(run(&world, vec![Reply::write("free.txt", "x")]).error(0).contains("keep out"));

    let world = hooked(&[("PreToolUse", "Bash", &allowing(json!({"command": "touch new"})))], &[]);
    let calls = vec![Reply::shell("touch old"), Reply::call("delete_file", json!({"path": "new"}))];
    let ran = run(&world, calls).ends("applied", None);
    assert!(
        ran.output(0).contains("changed this call's arguments")
            && world.has("new")
            && !world.has("old")
    );
    assert!(ran.error(1).contains("which this tool cannot do"));
}

#[test]
fn a_json_answer_can_deny_a_call_or_end_the_turn() {
    let deny = json!({"hookSpecificOutput": {"permissionDecision": "deny", "permissionDecisionReason": "no shell"}});
    let halt = json!({"continue": false, "stopReason": "enough", "systemMessage": "note this"});
    let hooks =
        [("PreToolUse", "Bash", &*answering(deny)), ("PostToolUse", "Write", &answering(halt))];
    let world = hooked(&hooks, &[]);
    let both = Reply::write("a", "a").and_call("write_file", json!({"path": "b", "content": "b"}));
    let ran = run(&world, vec![Reply::shell("true"), both]).ends("held", Some("aborted"));
    assert!(ran.error(0).contains("no shell") && ran.error(2).contains("has ended the turn"));
    assert_eq!(ran.says("enough").says("note this").requests.len(), 2);
}

#[test]
fn an_install_is_shown_as_its_managers_command() {
    let world = hooked(&[("PreToolUse", "Bash", "cat >&2; exit 2")], &[("package.json", "{}")]);
    let ran = run(&world, vec![Reply::call("add_dependency", json!({"packages": ["zod"]}))]);
    assert!(ran.error(0).contains(r#""command":"npm install zod""#), "{}", ran.stdout);
}

#[test]
fn if_and_args_narrow_and_spell_a_hook() {
    let refusing = |rule| json!({"type": "command", "if": rule, "command": "sh", "args": ["-c", "echo \"$0\" >&2; exit 2", "no; way"]});
    let entries = [
        ("PreToolUse", "", refusing("Bash(git push *)")),
        ("PreToolUse", "", refusing("Edit(*.lock)")),
    ];
    let world = crate::world(&[(SETTINGS, &settings_of(entries).to_string())]);
    let calls = vec![
        Reply::shell("true && A=1 git push"),
        Reply::write("src/a.lock", ""),
        Reply::shell("echo git pushy"),
        Reply::write("a.txt", ""),
    ];
    let ran = run(&world, calls);
    assert_eq!(ran.results().iter().map(|it| it.0).collect::<Vec<_>>(), [false, false, true, true]);
    assert!(ran.error(0).ends_with("no; way"));
}
