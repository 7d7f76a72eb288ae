//! The terminal itself: its modes, its input and its screen.

mod attention;
mod image;
mod keys;
mod screen;

use std::io::{self, Write};
use std::sync::{Mutex, Once, PoisonError};

use rustix::process::{self, Signal};
use rustix::stdio::{stdin, stdout};
use rustix::termios::{self, OptionalActions, Termios};

pub(crate) use self::attention::call_user;
pub(crate) use self::image::Graphics;
pub(crate) use self::keys::{Decoder, Key, MAX_PASTE_BYTES};
pub(crate) use self::screen::{Frame, Printed, Screen, Size};

/// Bracketed paste, focus reports, and kitty's key reports, which tell Shift+Enter from Enter.
const MODES_ON: &str = "\x1b[?2004h\x1b[?1004h\x1b[>5u";
/// Also ends a frame that was cut short: its synchronised update, wrapping, style and cursor.
const MODES_OFF: &str = "\x1b[<u\x1b[?1004l\x1b[?2004l\x1b[?2026l\x1b[?7h\x1b[0m\x1b[?25h";
const PANIC_STATUS: i32 = 101;

/// What there is to put back. It is global so that a panic on any thread can reach it.
static TAKEN: Mutex<Option<Taken>> = Mutex::new(None);

struct Taken {
    cooked: Termios,
    alternate_screen: bool,
}

fn taken() -> std::sync::MutexGuard<'static, Option<Taken>> {
    TAKEN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The terminal in raw mode, until this is dropped.
pub(crate) struct Raw(());

impl Raw {
    pub(crate) fn enter() -> io::Result<Self> {
        static HOOK: Once = Once::new();
        HOOK.call_once(|| {
            let report = std::panic::take_hook();
            std::panic::set_hook(Box::new(move |panic| {
                let was_raw = restore();
                report(panic);
                // The next command recovers the turn; a UI with a dead thread could only mislead.
                if was_raw {
                    std::process::exit(PANIC_STATUS);
                }
            }));
        });
        take()?;
        Ok(Self(()))
    }

    /// Hands the terminal, as it was found, to `work`.
    pub(crate) fn hand_over<T>(&self, work: impl FnOnce() -> T) -> io::Result<T> {
        restore();
        let result = work();
        take()?;
        Ok(result)
    }

    /// A shell sets its own modes when a job is stopped from outside.
    pub(crate) fn reassert(&self) {
        if let Some(taken) = taken().as_ref() {
            let _ = make_raw(taken.cooked.clone());
        }
    }

    /// Stops until the shell brings Escrow back. Without a shell to do that, it does nothing.
    pub(crate) fn suspend(&self) -> io::Result<()> {
        if process::getsid(None)? == process::getpgrp() {
            return Ok(());
        }
        // The whole group, so that a wrapper such as `npx` stops too and the shell notices.
        Ok(self.hand_over(|| process::kill_current_process_group(Signal::STOP))??)
    }
}

impl Drop for Raw {
    fn drop(&mut self) {
        restore();
    }
}

fn take() -> io::Result<()> {
    let cooked = termios::tcgetattr(stdin())?;
    make_raw(cooked.clone())?;
    *taken() = Some(Taken { cooked, alternate_screen: false });
    write(MODES_ON)
}

fn make_raw(mut modes: Termios) -> io::Result<()> {
    modes.make_raw();
    Ok(termios::tcsetattr(stdin(), OptionalActions::Now, &modes)?)
}

/// Says whether there was anything to restore. A terminal that has gone needs nothing.
fn restore() -> bool {
    let Some(taken) = taken().take() else { return false };
    let leave = if taken.alternate_screen { "\x1b[?1049l" } else { "" };
    let _ = write(&format!("{leave}{MODES_OFF}"));
    let _ = termios::tcsetattr(stdin(), OptionalActions::Now, &taken.cooked);
    true
}

fn note_alternate_screen(on: bool) {
    if let Some(taken) = taken().as_mut() {
        taken.alternate_screen = on;
    }
}

fn write(text: &str) -> io::Result<()> {
    let mut out = io::stdout().lock();
    out.write_all(text.as_bytes())?;
    out.flush()
}

/// The window's size, or the classic one if the terminal does not say.
pub(crate) fn size() -> Size {
    match termios::tcgetwinsize(stdout()) {
        Ok(size) if size.ws_col > 0 && size.ws_row > 0 => {
            Size { width: size.ws_col.into(), height: size.ws_row.into() }
        }
        _ => Size { width: 80, height: 24 },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// No input makes the product panic, so this test runs itself on a pseudo-terminal and panics there.
    #[test]
    fn a_panic_on_any_thread_restores_the_terminal() {
        const INSIDE: &str = "ESCROW_TEST_ON_A_TERMINAL";
        if std::env::var_os(INSIDE).is_some() {
            let _raw = Raw::enter().unwrap();
            Screen::new().draw_full(&Frame::default()).unwrap();
            let _ = std::thread::spawn(|| panic!("on purpose")).join();
            return;
        }
        let mut command = std::process::Command::new(std::env::current_exe().unwrap());
        command
            .args(["a_panic_on_any_thread", "--nocapture"])
            .env(INSIDE, "1")
            .env("RUST_BACKTRACE", "0");
        let mut terminal = escrow_testkit::Terminal::start(command, 80, 24);
        assert_eq!(terminal.exit_status(), PANIC_STATUS);
        assert!(terminal.shows("on purpose").is_restored());
    }
}
