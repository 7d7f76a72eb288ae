//! Wall time and peak memory of one process.

use std::fmt;
use std::process::Command;
use std::time::Instant;

use escrow_testkit::Run;

const WATCH: &str = "--watch";

#[derive(Clone, Copy)]
pub(crate) struct Measured {
    pub(crate) ms: f64,
    pub(crate) mib: f64,
}

impl fmt::Display for Measured {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{:.1} ms, {:.1} MiB", self.ms, self.mib)
    }
}

/// Runs `command`, which must succeed, from start to exit.
pub(crate) fn measure(command: &Command) -> Measured {
    let (cost, run) = observe(command);
    run.exits(0);
    cost
}

/// A child's peak memory starts at its parent's, so a small watcher process stands between the two.
pub(crate) fn observe(command: &Command) -> (Measured, Run) {
    let mut watcher = Command::new(std::env::current_exe().unwrap());
    watcher.arg(WATCH).arg(command.get_program()).args(command.get_args()).env_clear();
    watcher
        .envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))))
        .current_dir(command.get_current_dir().unwrap());
    let run = Run::of(watcher.output().unwrap());
    let (ms, mib) = serde_json::from_str(run.stderr.lines().last().unwrap()).unwrap();
    (Measured { ms, mib }, run)
}

/// The medians of `runs` measurements, after one that warms the caches.
pub(crate) fn median_of(runs: usize, mut once: impl FnMut(usize) -> Measured) -> Measured {
    let all: Vec<Measured> = (0..=runs).map(&mut once).skip(1).collect();
    Measured {
        ms: median(all.iter().map(|one| one.ms)),
        mib: median(all.iter().map(|one| one.mib)),
    }
}

pub(crate) fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

#[allow(unsafe_code, reason = "std has no getrusage")]
pub(crate) fn run_if_watcher() {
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
