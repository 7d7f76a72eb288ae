//! Seeded random turns of the real binary, with a fault at some boundary of each, checked against promises 1 to 4.
//!
//! `ESCROW_SIMULATION=FIRST..END` picks the seeds. Each is a project of its own, and plays [`TURNS`] turns.

mod faults;
mod plan;

use std::process::Command;

use escrow_testkit::{Run, Server, World};

use self::faults::{Fault, Faulted};
use self::plan::{Dice, Plan, Tree, tree, user_lines};

const TURNS: usize = 20;
const IN_NAMESPACE: &str = "ESCROW_SIMULATION_IN_NAMESPACE";

#[test]
fn the_promises_hold_under_random_faults() {
    if std::env::var_os(IN_NAMESPACE).is_none() {
        return again_in_a_namespace();
    }
    let seeds = std::env::var("ESCROW_SIMULATION").unwrap_or("0..12".into());
    let (first, end) = seeds.split_once("..").unwrap();
    let seeds = first.parse::<u64>().unwrap()..end.parse().unwrap();
    let struck: usize = std::thread::scope(|scope| {
        let halves = [0, 1].map(|half| seeds.clone().skip(half).step_by(2));
        let threads = halves.map(|seeds| scope.spawn(|| seeds.map(simulate).sum::<usize>()));
        threads.map(|thread| thread.join().unwrap()).iter().sum()
    });
    let turns = seeds.count() * TURNS;
    println!("{turns} turns, in {struck} of which the fault struck");
    assert!(struck > turns / 3, "the moments of the faults no longer fit what a turn does");
}

/// A disk can be filled only in a mount namespace of the test's own.
fn again_in_a_namespace() {
    if !Command::new("unshare")
        .args(["-Urm", "strace", "-o", "/dev/null", "true"])
        .status()
        .is_ok_and(|status| status.success())
    {
        return eprintln!("SKIPPED: the simulation needs strace and user namespaces");
    }
    let mut command = Command::new("unshare");
    command
        .arg("-Urm")
        .arg(std::env::current_exe().unwrap())
        .args(["simulation::", "--nocapture"])
        .env(IN_NAMESPACE, "1");
    print!("{}", Run::of(command.output().unwrap()).exits(0).says("1 passed").stdout);
}

/// Returns how many of the faults struck.
fn simulate(seed: u64) -> usize {
    let world = crate::world(&[]);
    faults::own_disk(&world);
    let mut dice = Dice(seed);
    world.escrow(&["status"]).exits(0);
    let mut struck = 0;
    for turn in 0..TURNS {
        plan::furnish(&world);
        let mut round = Round {
            world: &world,
            plan: Plan::random(&mut dice, &tree(&world), turn),
            before: tree(&world),
            story: String::new(),
        };
        let fault = Fault::random(&mut dice);
        round.story = format!("seed {seed}, turn {turn}: {fault:?} on {:?}", round.plan);
        let faulted = match dice.below(5) {
            0 => round.faulty_command(&fault, &["--review"], "apply"),
            1 => round.faulty_command(&fault, &[], "undo"),
            _ => round.faulty_turn(&fault),
        };
        struck += usize::from(faulted.struck);
        let verified = world.escrow(&["audit", "verify"]);
        assert_eq!(verified.code, 0, "{}\n{verified:?}", round.story);
    }
    faults::drop_disk(&world);
    struck
}

struct Round<'a> {
    world: &'a World,
    plan: Plan,
    before: Tree,
    /// What to print if a promise is broken.
    story: String,
}

impl Round<'_> {
    fn faulty_turn(&mut self, fault: &Fault) -> Faulted {
        let (script, cut) = self.plan.script(fault.cut());
        let server = Server::start(script);
        let mut command = self.world.turn(&server);
        command.args(["--json", "--retries", "0", "--trust", &self.plan.prompt]);
        let faulted = fault.run(self.world, &command, || server.count() > self.plan.steps());
        self.story.push_str(&format!("\n{faulted:#?}"));
        let results: Vec<bool> = faulted.run.results().into_iter().map(|(ok, _)| ok).collect();
        let after = self.plan.after(&self.before, &results);
        let state = self.state();

        // 1. Nothing from an unfinished response takes effect.
        if let Some(step) = cut {
            assert!(state != "applied" && results.len() == step, "{}", self.story);
        }
        if let Some(end) =
            faulted.run.events("turn_end").pop().filter(|end| end["outcome"] == "applied")
        {
            assert_eq!(end["outcome"], state, "{}", self.story);
        }
        let unsure = self.plan.unsure(&results, cut.is_some());
        self.check_whole(
            &faulted,
            if state == "applied" { &after } else { &self.before },
            if state == "applied" { &unsure } else { &[] },
        );

        // 4. Nothing is silently lost: whatever the model was told had worked is landed or held.
        assert!(
            matches!(state.as_str(), "applied" | "held") || after == self.before,
            "{state}: {}",
            self.story
        );
        if state == "held" && faulted.user_line.is_none() {
            let applied = self.world.escrow(&["apply"]);
            assert_eq!(applied.code, 0, "{}\n{applied:?}", self.story);
            self.check_whole(&faulted, &after, &unsure);
        }
        self.discard_if_held();
        faulted
    }

    /// A turn with no fault, and then `verb` with one.
    fn faulty_command(&mut self, fault: &Fault, options: &[&str], verb: &str) -> Faulted {
        let run = self.world.prompt(&self.plan.prompt, self.plan.script(None).0, options);
        assert!(run.results().iter().all(|(ok, _)| *ok), "{}\n{run:?}", self.story);
        let after = self.plan.after(&self.before, &vec![true; self.plan.steps()]);
        let faulted = fault.run(
            self.world,
            self.world.command().args([verb, run.end()["turn"].as_str().unwrap()]),
            || true,
        );
        self.story.push_str(&format!("\n{verb}: {faulted:#?}"));
        let state = self.state();
        assert!(
            faulted.run.code != 0 || state == if verb == "undo" { "undone" } else { "applied" },
            "{state}: {}",
            self.story
        );
        self.check_whole(&faulted, if state == "applied" { &after } else { &self.before }, &[]);
        if state != "applied" && faulted.user_line.is_none() {
            let landed = self.world.escrow(&[if state == "held" { "apply" } else { "redo" }]);
            assert_eq!(landed.code, 0, "{}\n{landed:?}", self.story);
            self.check_whole(&faulted, &after, &[]);
        }
        self.discard_if_held();
        faulted
    }

    fn check_whole(&self, faulted: &Faulted, expected: &Tree, unsure: &[String]) {
        // 3. The user's work is never overwritten.
        assert!(
            faulted.user_line.iter().all(|line| user_lines(self.world).contains(line)),
            "{}",
            self.story
        );
        assert!(faulted.other_file.iter().all(|file| self.world.has(file)), "{}", self.story);
        // 2. All or nothing. Where the user has since changed a half-landed file, recovery keeps both versions instead.
        if !faulted.user_wrote_before_recovery {
            let sure = |tree: &Tree| -> Tree {
                tree.clone().into_iter().filter(|(path, _)| !unsure.contains(path)).collect()
            };
            assert_eq!(sure(&tree(self.world)), sure(expected), "{}", self.story);
        }
    }

    /// The state of this round's turn, after the recovery that any command begins with.
    fn state(&self) -> String {
        let log = self.world.escrow(&["log", "--json"]);
        assert_eq!(log.code, 0, "{}\n{log:?}", self.story);
        let turn = log.lines().into_iter().find(|turn| turn["summary"] == self.plan.prompt);
        turn.map_or("never stored".into(), |turn| turn["state"].as_str().unwrap().to_owned())
    }

    fn discard_if_held(&self) {
        if self.state() == "held" {
            self.world.escrow(&["discard"]).exits(0);
        }
    }
}
