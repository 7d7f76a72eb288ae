//! The launcher: a process that stays outside the confinement, and a child that enters it.
//!
//! ```text
//! Escrow ── launcher (watches, kills, reports) ── child (confines itself) ── command
//! ```
//!
//! In namespaces the child stays, as their first process; otherwise it becomes the command.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{ExitStatus, exit};

use rustix::net::RecvFlags;
use rustix::process::{DumpableBehavior, Pid, Resource, Rlimit, Signal, WaitOptions};
use rustix::thread::{CapabilitySet, CapabilitySets};

use super::sys::{self, Launcher};
use super::{channel, landlock, mounts, namespaces, seccomp, tree};
use crate::Status;
use crate::error::Step;
use crate::plan::{Confinement, Plan, Report, Seed};

/// Becomes the sandbox's launcher, and never returns, if this process was started as one.
///
/// Call it first in `main`, before any thread is started or any file opened.
pub fn run_if_launcher() {
    let Some(launcher) = Launcher::claim() else { return };
    let Ok(control) = io::stdin().as_fd().try_clone_to_owned() else { exit(1) };
    let last = supervise(&launcher, &control)
        .map_or_else(|error| Report::Failed(error.to_string()), Report::Ended);
    exit(channel::report(&control, &last, &[]).is_err().into())
}

fn supervise(launcher: &Launcher, control: &OwnedFd) -> io::Result<Status> {
    let mut fds = channel::receive(control, RecvFlags::empty())?.1.into_iter();
    let mut text = Vec::new();
    File::from(fds.next().ok_or(io::ErrorKind::InvalidInput)?).read_to_end(&mut text)?;
    let plan: Plan = serde_json::from_slice(&text)?;
    let requests = fds.next().ok_or(io::ErrorKind::InvalidInput)?;
    let streams: Vec<OwnedFd> = fds.by_ref().take(3).collect();

    if let Confinement::Namespaces { listen, .. } = &plan.confinement {
        namespaces::enter(control, fds.collect(), listen)?;
    }
    let me = rustix::process::getpid();
    rustix::process::set_child_subreaper(Some(me))?;
    sys::block_signals(tree::SIGNALS);
    let (mut status_reader, status_writer) = io::pipe()?;
    let Some(child) = launcher.fork().step("start a process")? else {
        drop(requests);
        if let Err(error) = confine(&plan, control, streams, me) {
            let _ = channel::report(control, &Report::Failed(error.to_string()), &[]);
            exit(1);
        }
        run(&plan, status_writer)
    };
    drop((streams, status_writer));

    let outcome = tree::watch(&plan, control, &requests, child);
    tree::end(child, matches!(plan.confinement, Confinement::None));
    if let Confinement::Namespaces { mounts, .. } = &plan.confinement {
        mounts::clear_work_folders(mounts);
    }
    let mut raw = [0; 4];
    Ok(match (outcome?, status_reader.read_exact(&mut raw)) {
        (Status::Code(_), Ok(())) => tree::status_of(ExitStatus::from_raw(i32::from_ne_bytes(raw))),
        (outcome, _) => outcome,
    })
}

fn confine(plan: &Plan, control: &OwnedFd, streams: Vec<OwnedFd>, launcher: Pid) -> io::Result<()> {
    rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?;
    sys::block_signals(&[]);
    // A session of its own has no controlling terminal.
    rustix::process::setsid()?;
    let [stdin, stdout, stderr] =
        <[OwnedFd; 3]>::try_from(streams).map_err(|_| io::ErrorKind::InvalidInput)?;
    rustix::stdio::dup2_stdin(stdin)?;
    rustix::stdio::dup2_stdout(stdout)?;
    rustix::stdio::dup2_stderr(stderr)?;

    if plan.limits.is_some() {
        // Should memory run out between two looks by the launcher, the kernel ends this first.
        let _ = fs::write("/proc/self/oom_score_adj", "800");
    }
    match &plan.confinement {
        Confinement::Namespaces { staging, mounts, .. } => {
            sys::unshare(libc::CLONE_NEWNS | libc::CLONE_NEWIPC | libc::CLONE_NEWUTS)
                .step("create namespaces")?;
            rustix::system::sethostname(b"escrow").step("name the sandbox")?;
            mounts::change_root(staging, mounts)?;
            drop_privileges()?;
            // This process stays inside with the control socket, so the command must not inspect it.
            rustix::process::set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
            landlock::restrict_sockets(mounts).step("enforce Landlock rules")?;
            seccomp::install_for_namespaces()?;
        }
        Confinement::Landlock { read, write } => {
            drop_privileges()?;
            landlock::restrict(read, write)?;
            let notifications = seccomp::install_for_landlock()?;
            channel::report(
                control,
                &Report::Broker(launcher.as_raw_pid()),
                &[notifications.as_fd()],
            )?;
        }
        Confinement::None => {}
    }
    if let Some(limits) = plan.limits {
        // Stops a fork bomb between two looks by the launcher. The kernel counts threads, and outside
        // a user namespace those of the user's other programs too.
        let others = u64::from(rustix::system::sysinfo().procs);
        lower_limit(
            Resource::Nproc,
            limits.processes.saturating_mul(8).max(1024).saturating_add(others),
        )?;
        // A dump would land in the project, or start the host's crash handler.
        lower_limit(Resource::Core, 0)?;
    }
    std::env::set_current_dir(&plan.cwd).step(format!("enter {}", plan.cwd.display()))?;
    channel::report(control, &Report::Started, &[])
}

fn lower_limit(resource: Resource, most: u64) -> io::Result<()> {
    let most = Some(
        rustix::process::getrlimit(resource).maximum.map_or(most, |maximum| maximum.min(most)),
    );
    Ok(rustix::process::setrlimit(resource, Rlimit { current: most, maximum: most })?)
}

/// Gives up this thread's capabilities for good: with `no_new_privs`, not even root regains any
/// by running a program.
pub(super) fn drop_privileges() -> io::Result<()> {
    let none = CapabilitySet::empty();
    // Only a thread that has capabilities can empty the bounding set; for others it does not matter.
    let _ = CapabilitySet::all()
        .iter()
        .try_for_each(rustix::thread::remove_capability_from_bounding_set);
    rustix::thread::set_no_new_privs(true).step("set no_new_privs")?;
    rustix::thread::set_capabilities(
        None,
        CapabilitySets { effective: none, permitted: none, inheritable: none },
    )
    .step("drop capabilities")
}

fn run(plan: &Plan, mut status_writer: io::PipeWriter) -> ! {
    // A seed only saves a download or sets a default, and the home is the command's to spoil.
    plan.seeds.iter().for_each(|seed| drop(plant(seed)));
    let Some((program, arguments)) = plan.argv.split_first() else { exit(0) };
    let mut command = std::process::Command::new(program);
    command.args(arguments).env_clear().envs(&plan.env);
    let error = match plan.confinement {
        Confinement::Namespaces { .. } => match command.spawn() {
            Ok(child) => {
                let status = reap_until(Pid::from_child(&child));
                exit(status_writer.write_all(&status.to_ne_bytes()).is_err().into())
            }
            Err(error) => error,
        },
        _ => command.exec(),
    };
    let missing = error.kind() == io::ErrorKind::NotFound;
    let why = if missing { "command not found".into() } else { error.to_string() };
    let _ = writeln!(io::stderr(), "{program}: {why}");
    exit(if missing { 127 } else { 126 })
}

/// As a namespace's first process, collects orphans until the command ends, then ends the rest.
fn reap_until(command: Pid) -> i32 {
    let mut status = libc::SIGKILL;
    while let Ok(Some((pid, ended))) =
        rustix::io::retry_on_intr(|| rustix::process::wait(WaitOptions::empty()))
    {
        if pid == command {
            status = ended.as_raw();
            sys::kill_namespace();
        }
    }
    status
}

fn plant(seed: &Seed) -> io::Result<()> {
    let (at, content) = match seed {
        Seed::Text { at, text } => {
            let same_size = at
                .symlink_metadata()
                .map_or(text.is_empty(), |meta| meta.is_file() && meta.len() == text.len() as u64);
            if same_size && fs::read(at).unwrap_or_default() == text.as_bytes() {
                return Ok(());
            }
            (at, text.clone().into_bytes())
        }
        Seed::Copy { at, .. } | Seed::Link { at, .. } if at.exists() => return Ok(()),
        Seed::Link { at, to } => {
            to.metadata()?;
            at.parent().map_or(Ok(()), fs::create_dir_all)?;
            return std::os::unix::fs::symlink(to, at);
        }
        Seed::Copy { at, from } => (at, fs::read(from)?),
    };
    at.parent().map_or(Ok(()), fs::create_dir_all)?;
    let draft = at.with_added_extension(crate::scratch::random_hex::<4>()?);
    fs::write(&draft, content)?;
    fs::rename(&draft, at).inspect_err(|_| drop(fs::remove_file(&draft)))
}
