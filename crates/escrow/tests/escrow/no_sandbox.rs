//! A system on which no back end works.

use escrow_agent::{Choice, Event};
use escrow_testkit::{Reply, Run, Server, World};
use serde_json::json;

use crate::attended::{Attended, NO, ONCE};
use crate::world;

/// The binary in namespaces of its own, where no further user namespace can be made, and with a
/// `pidfd_getfd` that fails, as in a default Docker container. So both probes fail for real.
pub(crate) fn in_locked_container(world: &World, escrow: &std::process::Command) -> Run {
    const LOCK: &str = "import ctypes, os, struct, sys
open('/proc/sys/user/max_user_namespaces', 'w').write('0')
load_number, if_equal, answer, pidfd_getfd, eperm, allow = 0x20, 0x15, 6, 438, 0x50001, 0x7fff0000
steps = [(load_number, 0, 0, 0), (if_equal, 0, 1, pidfd_getfd), (answer, 0, 0, eperm), (answer, 0, 0, allow)]
code = ctypes.create_string_buffer(b''.join(struct.pack('HBBI', *step) for step in steps))
assert ctypes.CDLL(None).prctl(22, 2, struct.pack('HP', len(steps), ctypes.addressof(code)), 0, 0) == 0
os.execv(sys.argv[1], sys.argv[1:])";
    let mut command = world.program("unshare");
    command.args(["--map-root-user", "/usr/bin/python3", "-c", LOCK]);
    command.arg(escrow.get_program()).args(escrow.get_args());
    command.envs(escrow.get_envs().filter_map(|(name, value)| Some((name, value?))));
    Run::of(command.output().unwrap())
}

#[test]
fn it_is_said_before_any_request_and_nothing_runs_unasked() {
    let world = world(&[("a.txt", "a\n")]);
    let background = Reply::call("shell", json!({"command": "touch ran", "background": true}));
    let server = Server::start([
        Reply::text("Looking.").and_call("shell", json!({"command": "touch ran"})),
        background,
        Reply::done(),
    ]);
    let run = in_locked_container(&world, world.turn(&server).args(["--json", "Go."]));
    let run = run.ends("held", Some("needs_approval"));
    let events = run.lines();
    let position = |kind: &str| events.iter().position(|event| event["type"] == kind).unwrap();
    let warning = events[position("warning")]["message"].as_str().unwrap();
    for part in
        ["cannot be confined", "overlay: ", "mirror: ", "ESCROW_SANDBOX=external", "unconfined"]
    {
        assert!(warning.contains(part), "{part} in {warning}");
    }
    assert!(position("warning") < position("text"));
    assert!(
        run.error(0).contains("needs the user's approval")
            && run.error(1).contains("needs the sandbox")
    );

    in_locked_container(&world, world.command().args(["exec", "--", "touch", "ran"]))
        .exits(1)
        .says("not run");
    in_locked_container(&world, world.command().arg("doctor")).says("AppArmor").says("SYS_PTRACE");
    assert!(!world.has("ran"));
}

#[test]
fn each_command_asks_and_is_labelled_unconfined() {
    let world = world(&[]);
    // The user has ruled out the mirror, and the overlay finds a file where it keeps its folders.
    let mut person = Attended::with_env(&world, &[("ESCROW_SANDBOX", "overlay")]);
    person.prompt([Reply::write("a.txt", "a"), Reply::done()], &[]);
    let data =
        std::fs::read_dir(world.escrow_home().join("data/projects")).unwrap().next().unwrap();
    person = Attended::with_env(&world, &[("ESCROW_SANDBOX", "overlay")]);
    let state = data.unwrap().path().join("sandbox");
    std::fs::remove_dir_all(&state).and_then(|()| std::fs::write(state, "")).unwrap();

    let script = [
        Reply::shell("touch declined"),
        Reply::shell("touch first"),
        Reply::shell("touch second"),
        Reply::done(),
    ];
    let talk = person.prompt(script, &[NO, ONCE, ONCE]);
    let asked: Vec<_> = talk.asked.iter().map(|consent| consent.detail.as_str()).collect();
    assert_eq!(asked, ["touch declined", "touch first", "touch second"]);
    assert!(
        talk.asked.iter().all(
            |consent| consent.title.contains("UNCONFINED") && consent.choices == [Choice::Once]
        )
    );
    assert_eq!(["declined", "first", "second"].map(|name| world.has(name)), [false, true, true]);
    let warnings = talk.events.iter().filter(|event| matches!(event, Event::Warning { message } if message.contains("cannot be confined")));
    assert_eq!(warnings.count(), 1);
}
