//! `run_script`.

use super::*;
use crate::attended::{Attended, NO};

fn script(code: &str) -> Reply {
    Reply::call("run_script", json!({"code": code}))
}

#[test]
fn the_last_expression_is_the_result() {
    let cases = [
        ("const a = 6; a * 7", "42"),
        ("({ list: [1, 2n], set: new Set(['é']) })", r#"{"list":[1,"2"],"set":["é"]}"#),
        ("console.log('one', { a: 1 }); 'two'", "one {\"a\":1}\ntwo"),
        ("await Promise.resolve(5)", "5"),
        ("(async () => 'later')()", "later"),
        ("const a = 1;\nreturn a + 1; // done", "2"),
        ("let a", "undefined"),
        ("'\\ud800'", "\u{fffd}"),
    ];
    let run = turn(&crate::world(&[]), cases.map(|case| script(case.0)), &[]);
    for (index, (code, result)) in cases.into_iter().enumerate() {
        assert_eq!(run.output(index), result, "{code}");
    }
}

#[test]
fn it_reads_whole_files_and_writes_to_the_stage() {
    let long = "line\n".repeat(50_000);
    let world = crate::world(&[("src/long.txt", &long), ("src/dos.md", "a\r\nb\r\n")]);
    let code = "write_file('src/dos.md', read_file({ path: 'src/dos.md' }).toUpperCase());
        [list_files().length, list_files('src', '*.txt'), read_file('src/long.txt').length]";
    let run = turn(&world, [script(code)], &["--review"]);
    assert_eq!(run.output(0), "[2,[\"src/long.txt\"],250000]\nStaged (1): src/dos.md");
    assert_eq!(world.read("src/dos.md"), "a\r\nb\r\n");
    world.escrow(&["apply"]).exits(0);
    assert_eq!(world.read("src/dos.md"), "A\r\nB\r\n");
}

#[test]
fn it_reaches_nothing_else() {
    let world = crate::world(&[(".env", "API_SECRET=made-up-secret-0123456789\n")]);
    fs::write(world.root().join("outside"), "private").unwrap();
    let calls = [
        "[typeof require, typeof process, typeof fetch, typeof std, typeof os].join()",
        "[...read_file('.env')].join(' ').replaceAll(' ', '').includes('made-up')",
        "read_file('../outside')",
        "write_file('../outside', '')",
        "await import('os')",
        "call_tool('shell', { command: 'true' })",
        "call_tool('run_script', { code: '1' })",
    ];
    let run = turn(&world, calls.map(script), &[]);
    assert_eq!(run.output(0), ["undefined"; 5].join(","));
    assert_eq!(run.output(1), "false");
    (2..calls.len()).for_each(|index| drop(run.error(index)));
    assert_eq!(fs::read_to_string(world.root().join("outside")).unwrap(), "private");
}

#[test]
fn each_call_goes_through_policy_and_on_record() {
    let world = with_demo(&[], "");
    let write = || script("write_file('a.txt', 'a')");
    has(turn(&world, [write()], &["--mode", "ask"]).error(0), "ask mode changes nothing");
    turn(&world, [script("write_file('AGENTS.md', 'a')")], &[])
        .ends("held", Some("needs_approval"));

    let calls = [
        "mcp__demo__flood({ text: '900000' }).length + call_tool('mcp__demo__flood', { text: '1' })",
        "try { mcp__demo__echo({ text: 'a' }) } catch (error) { error.message }",
    ];
    let run = turn(&world, calls.map(script), &["--trust", "--allow", "mcp:demo/flood"]);
    assert_eq!(run.output(0), "900000x");
    has(run.output(1), "--allow mcp:demo/echo");
    assert_eq!(run.events("taint").len(), 1);
    world.escrow(&["audit", "export"]).says("mcp__demo__flood");

    world.configure("[consent]\nwrite_file = \"ask\"");
    let talk = Attended::new(&world).prompt([write(), Reply::done()], &[NO]);
    assert_eq!(talk.asked[0].tool, "write_file");
    assert!(!talk.results()[0].0 && !world.has("a.txt"));
}

#[test]
fn memory_stack_and_output_are_limited_and_errors_are_told() {
    let cases = [
        ("const all = []; for (;;) all.push(new ArrayBuffer(1 << 24))", "out of memory"),
        ("const down = () => down() + 1; down()", "stack"),
        ("await new Promise(() => {})", "nothing will settle"),
        ("let a = 1;\nlet b = ;", "script:2"),
        ("console.log('before'); null.field", "before\nThe script failed: TypeError"),
    ];
    let flood =
        script("for (let i = 0; i < 50; i++) console.log('x'.repeat(9999)); 'y'.repeat(1e6)");
    let calls = cases.map(|case| script(case.0)).into_iter().chain([flood]);
    let run = turn(&crate::world(&[]), calls, &[]);
    cases.iter().enumerate().for_each(|(index, case)| has(run.error(index), case.1));
    assert!(run.output(cases.len()).len() < 70_000);
    run.ends("unchanged", None);
}

#[test]
fn time_is_limited_even_for_a_script_that_catches_everything() {
    let endless = || script("for (;;) try { for (;;); } catch {}");
    let world = crate::world(&[]);
    has(turn(&world, [endless()], &[]).error(0), "time limit");
    turn(&world, [endless()], &["--max-time", "1"]).ends("failed", Some("budget"));
}
