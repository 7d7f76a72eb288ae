//! Calls the user back to a window that is not in focus.

use std::io;

use escrow_agent::Notify;

/// `news` is Escrow's own words, so that no outside text gets into an escape sequence.
pub(crate) fn call_user(how: Notify, news: &'static str) -> io::Result<()> {
    match how {
        Notify::Bell => super::write("\x07"),
        Notify::Desktop => super::write(&format!("\x1b]9;Escrow: {news}\x1b\\")),
        Notify::Off => Ok(()),
    }
}
