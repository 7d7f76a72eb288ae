//! Measures the wall time and peak memory of one process, for benchmarks.
//!
//! A child's peak memory starts at its parent's, and a benchmark is large. So the benchmark starts a fresh copy
//! of itself as a watcher, and the watcher starts the process. `main` must call [`run_if_watcher`] first.

use std::fmt;
use std::process::Command;
use std::time::Instant;

use crate::{Run, bare_command};

const WATCH: &str = "--watch";

/// What one run of a process cost.
#[derive(Clone, Copy)]
pub struct Measured {
    /// The milliseconds from start to exit.
    pub ms: f64,
    /// The peak resident size of the process, or of its largest child, in MiB.
    pub mib: f64,
}

impl fmt::Display for Measured {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{:.1} ms, {:.1} MiB", self.ms, self.mib)
    }
}

/// Runs `command`, which must succeed, from start to exit.
pub fn measure(command: &Command) -> Measured {
    let (cost, run) = observe(command);
    run.exits(0);
    cost
}

/// Runs `command`, which may fail, and returns its cost and its output.
pub fn observe(command: &Command) -> (Measured, Run) {
    observe_under(&["env"], command)
}

/// Works like [`observe`], but starts the watcher through the command `wrapper`, whose own cost is not counted.
pub fn observe_under(wrapper: &[&str], command: &Command) -> (Measured, Run) {
    let mut watcher = bare_command(wrapper[0]);
    watcher.args(&wrapper[1..]).arg(std::env::current_exe().unwrap());
    watcher.arg(WATCH).arg(command.get_program()).args(command.get_args());
    watcher
        .envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))))
        .current_dir(command.get_current_dir().unwrap());
    let run = Run::of(watcher.output().unwrap());
    let report = run.stderr.lines().rev().find_map(|line| serde_json::from_str(line).ok());
    let (ms, mib) = report.unwrap_or_else(|| panic!("the process did not finish: {run:?}"));
    (Measured { ms, mib }, run)
}

/// Returns the medians of `runs` measurements, after one that warms the caches.
pub fn median_of(runs: usize, mut once: impl FnMut(usize) -> Measured) -> Measured {
    let all: Vec<Measured> = (0..=runs).map(&mut once).skip(1).collect();
    Measured {
        ms: median(all.iter().map(|one| one.ms)),
        mib: median(all.iter().map(|one| one.mib)),
    }
}

/// Returns the middle value, or the upper of the two middle ones.
pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// If this process was started as a watcher, runs the command in its arguments, reports the cost and exits.
#[allow(unsafe_code, reason = "std has no getrusage")]
pub fn run_if_watcher() {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let [flag, program, rest @ ..] = &arguments[..] else { return };
    if flag != WATCH {
        return;
    }
    let start = Instant::now();
    let status = Command::new(program).args(rest).status().unwrap();
    let ms = start.elapsed().as_secs_f64() * 1000.0;
    // SAFETY: all zeros is a valid `rusage`, and the call only fills it in.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_CHILDREN, &raw mut usage);
        usage
    };
    eprintln!("\n[{ms}, {}]", usage.ru_maxrss as f64 / 1024.0);
    std::process::exit(status.code().unwrap_or(128));
}
