//! The only writers to the terminal. Control characters in any text are made visible here.

use std::io::{self, IsTerminal, Write};

use escrow_text::visible;
use serde::Serialize;

#[derive(Clone, Copy)]
pub(crate) enum Style {
    Plain,
    Bold,
    Dim,
    Red,
    Green,
    Yellow,
    Cyan,
}

impl Style {
    fn paint(self, text: &str, stream: &impl IsTerminal) -> String {
        let code = match self {
            Self::Plain => None,
            Self::Bold => Some(1),
            Self::Dim => Some(2),
            Self::Red => Some(31),
            Self::Green => Some(32),
            Self::Yellow => Some(33),
            Self::Cyan => Some(36),
        };
        match code.filter(|_| stream.is_terminal() && wants_colour()) {
            Some(code) => format!("\x1b[{code}m{}\x1b[0m", visible(text)),
            None => visible(text).into_owned(),
        }
    }

    /// A line of the command's answer, on standard output.
    pub(crate) fn say(self, text: &str) -> io::Result<()> {
        writeln!(io::stdout(), "{}", self.paint(text, &io::stdout()))
    }

    /// A line for the person, on standard error. There is nowhere to report that it could not be written.
    pub(crate) fn note(self, text: &str) {
        let _ = io::stderr().write_all(format!("{}\n", self.paint(text, &io::stderr())).as_bytes());
    }
}

fn wants_colour() -> bool {
    std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
        && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
}

pub(crate) fn say(text: &str) -> io::Result<()> {
    Style::Plain.say(text)
}

pub(crate) fn note(text: &str) {
    Style::Plain.note(text);
}

/// A piece of streamed text, on standard output at once.
pub(crate) fn stream(text: &str) -> io::Result<()> {
    let mut out = io::stdout().lock();
    out.write_all(visible(text).as_bytes())?;
    out.flush()
}

/// One JSON value on one line of standard output.
pub(crate) fn json(value: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(value)?;
    line.push(b'\n');
    io::stdout().write_all(&line)
}
