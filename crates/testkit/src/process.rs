//! Keeps a test, and the programs that it starts, independent of how the tests were started.
//!
//! A process passes its ignored and blocked signals, its umask, its terminal and its environment on to its
//! children. `nohup`, a background job, a git hook and a CI runner each set these differently.

use std::ffi::OsStr;
use std::fs::File;
use std::os::fd::AsRawFd;
use std::process::{Command, Stdio};
use std::sync::Once;

/// Returns a command that inherits nothing from this process but `PATH`.
pub fn bare_command(program: impl AsRef<OsStr>) -> Command {
    reset_inherited_state();
    let mut command = Command::new(program);
    command.env_clear().stdin(Stdio::null());
    command.env("PATH", std::env::var_os("PATH").unwrap_or_default());
    command
}

/// Returns a command for a tool that needs the user's own settings, as npm needs its registry.
/// It inherits every variable except those that steer Escrow or git.
pub fn tool_command(program: impl AsRef<OsStr>) -> Command {
    let steers = |name: &OsStr| {
        ["ESCROW_", "GIT_"].iter().any(|prefix| name.to_string_lossy().starts_with(prefix))
    };
    let mut command = bare_command(program);
    command.envs(std::env::vars_os().filter(|(name, _)| !steers(name)));
    command
}

/// Fails the test, naming `prerequisite`, unless the command `probe` succeeds.
#[track_caller]
pub fn require(prerequisite: &str, probe: &[&str]) {
    let cause = match bare_command(probe[0]).args(&probe[1..]).output() {
        Ok(output) if output.status.success() => return,
        Ok(output) => String::from_utf8_lossy(&output.stderr).into_owned(),
        Err(error) => error.to_string(),
    };
    panic!("this test needs {prerequisite}, but `{}` failed: {cause}", probe.join(" "));
}

/// Fails the test unless it may create user, mount and PID namespaces.
#[track_caller]
pub fn require_user_namespaces() {
    require("unprivileged user namespaces", &["unshare", "-Urmpf", "--mount-proc", "true"]);
}

/// Gives this process the state that its children should inherit.
#[allow(unsafe_code, reason = "std cannot set a signal mask or a umask")]
pub(crate) fn reset_inherited_state() {
    static PROCESS_WIDE: Once = Once::new();
    PROCESS_WIDE.call_once(|| {
        stop_passing_on_ignored_signals();
        leave_the_terminal();
        // SAFETY: the call only stores a number.
        unsafe { libc::umask(0o022) };
    });
    // Each thread has a signal mask of its own, so this part runs on every call.
    // SAFETY: the set is initialised before it is read, and outlives both calls.
    unsafe {
        let mut none: libc::sigset_t = std::mem::zeroed();
        libc::sigemptyset(&raw mut none);
        libc::pthread_sigmask(libc::SIG_SETMASK, &raw const none, std::ptr::null_mut());
    }
}

/// An ignored signal stays ignored across `exec`, while a handled one returns to its default action. So an empty
/// handler lets this process survive a hang-up under `nohup`, and still gives its children the defaults.
#[allow(unsafe_code, reason = "std cannot set what a signal does")]
fn stop_passing_on_ignored_signals() {
    extern "C" fn do_nothing(_: libc::c_int) {}
    // Rust itself ignores SIGPIPE, and restores it for each child.
    for signal in (1..=libc::SIGRTMAX()).filter(|signal| *signal != libc::SIGPIPE) {
        let replacement = match signal {
            // With a handler, a background job that used its terminal would retry that call for ever.
            libc::SIGTTIN | libc::SIGTTOU => libc::SIG_DFL,
            _ => do_nothing as *const () as libc::sighandler_t,
        };
        // SAFETY: all zeros is a valid `sigaction`, and a handler that does nothing is safe at any moment.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(signal, std::ptr::null(), &raw mut action);
            if action.sa_sigaction == libc::SIG_IGN {
                libc::signal(signal, replacement);
            }
        }
    }
}

/// Makes sure that no child can read the user's keyboard, through standard input or `/dev/tty`.
/// Ctrl-C still ends the tests, because the terminal signals the whole process group.
#[allow(unsafe_code, reason = "std cannot give up a controlling terminal")]
fn leave_the_terminal() {
    let nothing = File::open("/dev/null").unwrap();
    // SAFETY: each call takes only numbers and open descriptors.
    unsafe {
        libc::dup2(nothing.as_raw_fd(), libc::STDIN_FILENO);
        // A session leader that gave up its terminal would be sent a hang-up.
        if libc::getsid(0) != libc::getpid()
            && let Ok(terminal) = File::open("/dev/tty")
        {
            libc::ioctl(terminal.as_raw_fd(), libc::TIOCNOTTY);
        }
    }
}
