//! The loop: draw, sleep, read keys, read mail.

use std::io::{self, Write};
use std::process::Command;
use std::time::{Duration, Instant};

use signal_hook::consts::{SIGCONT, SIGINT, SIGQUIT, SIGTSTP, SIGWINCH};

use crate::Start;
use crate::app::{App, TerminalTask};
use crate::mailbox::{Mailbox, Message};
use crate::terminal::{Decoder, Raw, Screen};

/// A stream is drawn this often. A key is drawn at once.
const FRAME: Duration = Duration::from_millis(16);
/// Mail is read for this long before keys get their turn.
const MAIL_SLICE: Duration = Duration::from_millis(3);
/// An escape with nothing after it for this long is the Esc key.
const ESCAPE_PAUSE: Duration = Duration::from_millis(40);
/// How long a running turn gets to be held when the UI must end. After that, recovery holds it.
const GRACE: Duration = Duration::from_secs(5);

struct Session {
    app: App,
    mailbox: Mailbox<App>,
    screen: Screen,
    raw: Raw,
    decoder: Decoder,
    last_input: Instant,
    signal: Option<i32>,
    /// Ctrl+C and Ctrl+Z in the user's editor are signalled to Escrow too.
    deaf_until: Instant,
}

pub(crate) fn run(start: Start) -> io::Result<Option<i32>> {
    let mailbox = Mailbox::open()?;
    let (raw, screen, now) = (Raw::enter()?, Screen::new(), Instant::now());
    let app = App::new(start, mailbox.sender.clone(), screen.size);
    let decoder = Decoder::default();
    let mut session = Session {
        app,
        mailbox,
        screen,
        raw,
        decoder,
        last_input: now,
        signal: None,
        deaf_until: now,
    };
    let ran = session.run();
    session.wind_down();
    let left = session.screen.leave(session.app.chat.take_printed());
    // After a hang-up there is no terminal to write to, and that is no failure.
    session.signal.map_or(ran.and(left).map(|()| None), |signal| Ok(Some(signal)))
}

impl Session {
    fn run(&mut self) -> io::Result<()> {
        self.draw()?;
        self.app.begin();
        let (mut drawn, mut had_input, mut has_more_mail) = (Instant::now(), true, false);
        while !self.app.is_leaving && self.signal.is_none() {
            let mut wake = Some(drawn + FRAME);
            if had_input || drawn.elapsed() >= FRAME {
                wake = self.draw()?;
                drawn = Instant::now();
            }
            let escape = self.decoder.is_undecided().then(|| self.last_input + ESCAPE_PAUSE);
            let now = Instant::now();
            let wake = [wake, escape, has_more_mail.then_some(now)].into_iter().flatten().min();
            had_input = self.mailbox.wait(wake.map(|at| at.saturating_duration_since(now)))?;
            if had_input {
                self.read_keys()?;
            } else if escape.is_none() {
                self.app.was_still(now);
            } else if self.last_input.elapsed() >= ESCAPE_PAUSE {
                self.decoder.settle().into_iter().for_each(|key| self.app.key(key));
            }
            has_more_mail = self.read_mail();
            self.run_terminal_task()?;
        }
        Ok(())
    }

    /// Returns when the picture will next change by itself.
    fn draw(&mut self) -> io::Result<Option<Instant>> {
        // The signal can come later than the resize, and a frame in between would be misplaced.
        if crate::terminal::size() != self.screen.size {
            self.measure();
        }
        match self.app.full_view() {
            Some(frame) => self.screen.draw_full(&frame)?,
            None => {
                let frame = self.app.view();
                self.screen.draw(self.app.chat.take_printed(), &frame)?;
            }
        }
        Ok(self.app.drawn())
    }

    fn measure(&mut self) {
        self.screen.measure();
        self.app.resize(self.screen.size);
    }

    fn read_keys(&mut self) -> io::Result<()> {
        let mut bytes = [0; 16 << 10];
        let read = rustix::io::retry_on_intr(|| rustix::io::read(io::stdin(), &mut bytes))?;
        self.app.is_leaving |= read == 0;
        self.last_input = Instant::now();
        self.decoder.push(&bytes[..read]).into_iter().for_each(|key| self.app.key(key));
        Ok(())
    }

    /// Says whether it stopped for lack of time.
    fn read_mail(&mut self) -> bool {
        let began = Instant::now();
        while let Some(message) = self.mailbox.take() {
            match message {
                Message::Event(event) => self.app.event(*event),
                Message::Done(follow) => follow(&mut self.app),
                Message::Signal(SIGWINCH) => {}
                Message::Signal(SIGCONT) => self.raw.reassert(),
                Message::Signal(SIGINT | SIGQUIT | SIGTSTP) if began < self.deaf_until => {}
                Message::Signal(SIGTSTP) => self.app.terminal_task = Some(TerminalTask::Suspend),
                Message::Signal(signal) => self.signal = Some(signal),
            }
            if began.elapsed() >= MAIL_SLICE {
                return true;
            }
        }
        false
    }

    fn run_terminal_task(&mut self) -> io::Result<()> {
        let Some(terminal_task) = self.app.take_terminal_task() else { return Ok(()) };
        self.screen.leave(self.app.chat.take_printed())?;
        match terminal_task {
            TerminalTask::Clear => self.screen.clear()?,
            TerminalTask::Suspend => self.raw.suspend()?,
            TerminalTask::Edit(draft) => {
                let edited = self.raw.hand_over(|| edit(&draft))?;
                self.deaf_until = Instant::now() + Duration::from_millis(200);
                self.app.edited(edited);
            }
        }
        self.app.raise_guard();
        Ok(())
    }

    /// Stops a running turn, and lets it be held.
    fn wind_down(&mut self) {
        self.app.is_leaving = true;
        self.app.interrupt();
        let deadline = Instant::now() + GRACE;
        while self.app.is_busy() && Instant::now() < deadline {
            if !self.read_mail() {
                std::thread::sleep(FRAME);
            }
        }
        self.app.farewell();
    }
}

/// `draft` as the user's editor leaves it.
fn edit(draft: &str) -> io::Result<String> {
    let named = |name| std::env::var(name).ok().filter(|value| !value.trim().is_empty());
    let editor = named("VISUAL").or_else(|| named("EDITOR")).unwrap_or_else(|| "vi".into());
    let mut file = tempfile::Builder::new().prefix("escrow-prompt-").suffix(".md").tempfile()?;
    file.write_all(draft.as_bytes())?;
    // The variable is a command line, as for git. The path stays an argument.
    let script = format!("{editor} \"$1\"");
    let status = Command::new("sh").args(["-c", &script, "sh"]).arg(file.path()).status()?;
    if !status.success() {
        return Err(io::Error::other(format!("{editor} ended with {status}")));
    }
    let bytes = std::fs::read(file.path())?;
    let saved = escrow_text::decode(&bytes).ok_or_else(|| io::Error::other("it saved no text"))?;
    Ok(saved.lf_text().trim_end().to_owned())
}
