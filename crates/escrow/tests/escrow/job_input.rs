//! Typing into a background job, with and without a terminal.

use escrow_testkit::{Reply, Run, Server, World};
use serde_json::json;

use crate::world;

fn start(command: &str, kind: &str) -> Reply {
    Reply::call("shell", json!({"command": command, kind: true}))
}

fn type_in(input: &str) -> Reply {
    Reply::call("write_job", json!({"job": 1, "input": input}))
}

fn wait() -> Reply {
    Reply::call("read_job", json!({"job": 1, "wait_seconds": 120}))
}

/// All that the model is told in one turn. Which result has which output depends on timing.
fn told(world: &World, back_end: &str, steps: Vec<Reply>) -> (Run, String) {
    let server = Server::start(steps.into_iter().chain([wait(), Reply::done()]));
    let output =
        world.turn(&server).env("ESCROW_SANDBOX", back_end).args(["--json", "go"]).output();
    let run = Run::of(output.unwrap()).ends("unchanged", None);
    let text = run.results().into_iter().map(|(_, text)| text + "\n").collect();
    (run, text)
}

#[test]
fn a_repl_answers_on_a_terminal_and_a_prompt_reads_from_dev_tty() {
    for back_end in ["overlay", "mirror"] {
        let world = world(&[]);
        let repl = vec![
            start("python3 -q", "terminal"),
            type_in("6 * 7000\n"),
            type_in("open('x', 'w'); exit(3)\n"),
        ];
        let (run, text) = told(&world, back_end, repl);
        assert!(
            text.contains(">>> ") && text.contains("42000\n") && text.contains("exit code 3"),
            "{back_end}: {text}"
        );
        assert!(!text.contains('\r') && !world.has("x"), "{text:?}");
        let session = run.end()["session"].as_str().unwrap().to_owned();
        assert_ne!(
            world.escrow(&["sessions", "export", &session, "--json"]).lines()[0]["taint"],
            json!([])
        );

        let ask = "test -t 0 && test -t 1 && printf 'Name? ' && read -r name < /dev/tty && seq 3000 && echo \"hello $name\"";
        let (_, text) = told(&world, back_end, vec![start(ask, "terminal"), type_in("Ada\n")]);
        assert!(
            text.contains("Name? ") && text.contains("3000\nhello Ada\n"),
            "{back_end}: {text}"
        );
    }
}

#[test]
fn ctrl_c_interrupts_the_jobs_program_and_nothing_else() {
    let program = "python3 -c \"\nimport time\ntry:\n  print('ready'); time.sleep(600)\nexcept KeyboardInterrupt:\n  print('was', 'interrupted')\n\"";
    for back_end in ["overlay", "mirror"] {
        let (_, text) =
            told(&world(&[]), back_end, vec![start(program, "terminal"), type_in("\u{3}")]);
        assert!(text.contains("was interrupted"), "{back_end}: {text}");
    }
}

#[test]
fn a_job_without_a_terminal_takes_input_too() {
    let steps = vec![
        start("test -t 0 || { read -r line; echo \"got $line\"; }", "background"),
        type_in("this\n"),
    ];
    let (_, text) = told(&world(&[]), "overlay", steps);
    assert!(text.contains("got this"), "{text}");
}

#[test]
fn what_is_typed_passes_the_rule_for_commands() {
    let world = world(&[]);
    world.configure("[consent]\nshell = 'ask'");
    let script = [start("bash", "terminal"), type_in("echo $((40 + 2))\n"), Reply::done()];
    let talk = crate::attended::Attended::new(&world)
        .prompt(script, &[crate::attended::ONCE, crate::attended::NO]);
    assert!(talk.asked.len() == 2 && format!("{:?}", talk.asked[1]).contains("40 + 2"));
    assert!(!talk.results()[1].0);
}
