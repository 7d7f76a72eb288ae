//! Runs a program on a real pseudo-terminal, and emulates the screen that a user would see.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::{Duration, Instant};

/// This limit only keeps a broken test from hanging.
const TIMEOUT: Duration = Duration::from_secs(60);
const SCROLLBACK: usize = 2000;
const FRAME_START: &[u8] = b"\x1b[?2026h";
const FRAME_END: &[u8] = b"\x1b[?2026l";

struct ScreenState {
    emulator: vt100::Parser,
    bytes: Vec<u8>,
    /// How many of `bytes` the emulator has processed. Like a real terminal, it shows only whole frames.
    shown: usize,
    closed: bool,
}

/// A running program and its terminal. The program is killed when this is dropped.
pub struct Terminal {
    child: Child,
    keyboard: File,
    state: Arc<(Mutex<ScreenState>, Condvar)>,
}

#[allow(unsafe_code, reason = "std has no pseudo-terminals or signals")]
impl Terminal {
    /// Starts `command` as the leader of a new session, on a terminal of this size.
    pub fn start(mut command: Command, columns: u16, rows: u16) -> Self {
        let keyboard = File::options().read(true).write(true).open("/dev/ptmx").unwrap();
        let flags = libc::O_RDWR | libc::O_NOCTTY | libc::O_CLOEXEC;
        // SAFETY: both calls take an open descriptor, and the second returns a new one.
        let peer = unsafe {
            assert_eq!(libc::unlockpt(keyboard.as_raw_fd()), 0);
            let peer = libc::ioctl(keyboard.as_raw_fd(), libc::TIOCGPTPEER, flags);
            assert!(peer >= 0, "{}", std::io::Error::last_os_error());
            File::from_raw_fd(peer)
        };
        set_size(&keyboard, columns, rows);
        command.stdin(peer.try_clone().unwrap()).stdout(peer.try_clone().unwrap()).stderr(peer);
        // SAFETY: both calls are safe between fork and exec.
        unsafe {
            command.pre_exec(|| {
                match libc::setsid() >= 0 && libc::ioctl(0, libc::TIOCSCTTY, 0) >= 0 {
                    true => Ok(()),
                    false => Err(std::io::Error::last_os_error()),
                }
            })
        };
        let emulator = vt100::Parser::new(rows, columns, SCROLLBACK);
        let state = ScreenState { emulator, bytes: Vec::new(), shown: 0, closed: false };
        let state = Arc::new((Mutex::new(state), Condvar::new()));
        let (screen, shared) = (keyboard.try_clone().unwrap(), Arc::clone(&state));
        let child = command.spawn().unwrap();
        std::thread::spawn(move || watch(screen, &shared));
        Self { child, keyboard, state }
    }

    /// Returns the program's process id.
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Sends the program a signal.
    pub fn signal(&self, signal: i32) {
        // SAFETY: the child has not been waited for, so the id is still its own.
        assert_eq!(unsafe { libc::kill(self.id().try_into().unwrap(), signal) }, 0);
    }

    /// Stops the program with `SIGSTOP`, and waits until it has stopped. `SIGCONT` resumes it.
    pub fn freeze(&self) {
        self.signal(libc::SIGSTOP);
        crate::wait_until("the program to stop", || {
            let status = std::fs::read_to_string(format!("/proc/{}/status", self.id()));
            status.unwrap().contains("State:\tT")
        });
    }

    /// Returns whether the terminal is back in the modes that a shell expects.
    pub fn is_restored(&self) -> bool {
        // SAFETY: all zeros is a valid `termios`, and the call only fills it in.
        let modes = unsafe {
            let mut modes: libc::termios = std::mem::zeroed();
            assert_eq!(libc::tcgetattr(self.keyboard.as_raw_fd(), &raw mut modes), 0);
            modes.c_lflag
        };
        let state = self.state();
        let screen = state.emulator.screen();
        modes & (libc::ICANON | libc::ECHO) == libc::ICANON | libc::ECHO
            && !(screen.alternate_screen() || screen.hide_cursor() || screen.bracketed_paste())
    }
}

impl Terminal {
    /// Types these bytes.
    pub fn send(&self, keys: &str) -> &Self {
        (&self.keyboard).write_all(keys.as_bytes()).unwrap();
        self
    }

    /// Pastes `text`, as a terminal in bracketed mode does.
    pub fn paste(&self, text: &str) -> &Self {
        self.send(&format!("\x1b[200~{text}\x1b[201~"))
    }

    /// Changes the window's size.
    pub fn resize(&self, columns: u16, rows: u16) {
        self.state().emulator.screen_mut().set_size(rows, columns);
        set_size(&self.keyboard, columns, rows);
    }

    /// Waits until the screen shows `text`.
    pub fn shows(&self, text: &str) -> &Self {
        self.until(text, |screen| screen.contains(text));
        self
    }

    /// Waits until the screen's text satisfies `ready`, and returns it.
    pub fn until(&self, what: &str, ready: impl Fn(&str) -> bool) -> String {
        let (deadline, mut state) = (Instant::now() + TIMEOUT, self.state());
        loop {
            let screen = text_of(state.emulator.screen());
            if ready(&screen) {
                return screen;
            }
            let left = deadline.saturating_duration_since(Instant::now());
            if left.is_zero() || state.closed {
                drop(state);
                panic!("never saw {what:?} on:\n{screen}");
            }
            state = self.state.1.wait_timeout(state, left).unwrap().0;
        }
    }

    /// Returns the screen, with its colours and its scrollback.
    pub fn screen(&self) -> vt100::Screen {
        self.state().emulator.screen().clone()
    }

    /// Returns everything that the program has written.
    pub fn output(&self) -> String {
        String::from_utf8_lossy(&self.state().bytes).into_owned()
    }

    /// Waits for the program to end, and returns its status as a shell would.
    pub fn exit_status(&mut self) -> i32 {
        crate::wait_until("the program's end", || self.state().closed);
        let status = self.child.wait().unwrap();
        status.code().unwrap_or_else(|| 128 + status.signal().unwrap())
    }

    fn state(&self) -> MutexGuard<'_, ScreenState> {
        self.state.0.lock().unwrap()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn text_of(screen: &vt100::Screen) -> String {
    let rows: Vec<String> =
        screen.rows(0, screen.size().1).map(|row| row.trim_end().to_owned()).collect();
    rows.join("\n").trim_end().to_owned()
}

fn watch(mut screen: File, (state, changed): &(Mutex<ScreenState>, Condvar)) {
    let mut buffer = [0; 1 << 16];
    loop {
        let read = screen.read(&mut buffer).unwrap_or(0);
        let ScreenState { emulator, bytes, shown, closed } = &mut *state.lock().unwrap();
        bytes.extend(&buffer[..read]);
        let new = &bytes[*shown..];
        let last = |mark: &[u8]| new.windows(mark.len()).rposition(|window| window == mark);
        let whole =
            last(FRAME_START).filter(|start| Some(*start) > last(FRAME_END)).unwrap_or(new.len());
        emulator.process(&new[..whole]);
        *shown += whole;
        *closed = read == 0;
        changed.notify_all();
        if *closed {
            return;
        }
    }
}

#[allow(unsafe_code, reason = "std has no pseudo-terminals")]
fn set_size(terminal: &File, columns: u16, rows: u16) {
    let size = libc::winsize { ws_row: rows, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 };
    // SAFETY: the call only reads `size`.
    assert_eq!(unsafe { libc::ioctl(terminal.as_raw_fd(), libc::TIOCSWINSZ, &raw const size) }, 0);
}
