//! No tool that writes lets a remark stand in for code.

use escrow_testkit::Reply;
use serde_json::json;

use crate::world;

fn steps() -> String {
    (0..30).map(|number| format!("    total += step_{number}()\n")).collect()
}

fn file(body: &str) -> String {
    format!("def price():\n    total = 0\n{body}    return total\n")
}

/// Each way to put `body` in place of the steps, with the options that it needs.
fn ways(body: &str) -> Vec<(Reply, &'static [&'static str])> {
    let signed = |sign: &str, text: &str| -> String {
        text.lines().map(|line| format!("{sign}{line}\n")).collect()
    };
    let patch = |text: String| {
        Reply::call(
            "apply_patch",
            json!({"patch": format!("*** Begin Patch\n{text}*** End Patch")}),
        )
    };
    let (old, whole) = (steps(), file(body));
    let chunk = format!("@@\n     total = 0\n{}{}", signed("-", &old), signed("+", body));
    let script = format!("write_file('a.py', {})", json!(whole));
    let blocks = format!("<<<<<<< SEARCH\n{old}=======\n{body}>>>>>>> REPLACE\n");
    let tag = |name: &str, text: &str| {
        Reply::text(format!("<escrow-{name} path=\"a.py\">\n{text}</escrow-{name}>"))
    };
    let tags: &[&str] = &["--actions", "tags"];
    vec![
        (Reply::write("a.py", &whole), &[]),
        (Reply::edit("a.py", &old, body), &[]),
        (patch(format!("*** Update File: a.py\n{chunk}")), &[]),
        (patch(format!("*** Delete File: a.py\n*** Add File: a.py\n{}", signed("+", &whole))), &[]),
        (Reply::call("run_script", json!({"code": script})), &[]),
        (tag("write", &whole), tags),
        (tag("search-replace", &blocks), tags),
    ]
}

#[test]
fn every_tool_that_writes_refuses_a_remark_in_place_of_code() {
    for remark in ["    # ... rest of code unchanged ...\n", "    # y lo demás, tal cual\n"] {
        for (reply, options) in ways(remark) {
            let world = world(&[("a.py", &file(&steps()))]);
            let run = world.run([reply, Reply::done(), Reply::done()], options);
            let told = &run.requests[1].text;
            assert!(told.contains("If you do mean to delete it"), "{}", run.stdout);
            assert_eq!(world.read("a.py"), file(&steps()));
        }
    }
}

#[test]
fn every_tool_that_writes_takes_a_shorter_implementation_with_a_comment() {
    let body = "    # One table serves every step.\n    total = sum(STEPS)\n";
    for (reply, options) in ways(body) {
        let world = world(&[("a.py", &file(&steps()))]);
        world.run([reply, Reply::done()], options).ends("applied", None);
        assert_eq!(world.read("a.py"), file(body));
    }
}

#[test]
fn a_deletion_that_is_meant_can_be_made_as_the_refusal_says() {
    let world = world(&[("a.py", &file(&steps()))]);
    let remark = Reply::edit("a.py", "    return", "    # Free of charge.\n    return");
    world
        .run([Reply::edit("a.py", &steps(), ""), remark, Reply::done()], &[])
        .ends("applied", None);
    assert_eq!(world.read("a.py"), file("    # Free of charge.\n"));
}
