//! Opens an address in the user's browser.

use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

/// The address is printed too, so a browser that does not start is no failure.
pub(crate) fn open(url: &str) {
    let browser = std::env::var("BROWSER").ok().filter(|browser| !browser.is_empty());
    let mut command = Command::new(browser.as_deref().unwrap_or("xdg-open"));
    command.arg(url).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    // A group of its own, so that Ctrl-C here does not close the browser.
    drop(command.process_group(0).spawn());
}

/// As [`open`], unless there is no desktop, as over SSH. A text browser would fight for the terminal.
pub(crate) fn open_on_desktop(url: &str) {
    let signs = ["BROWSER", "DISPLAY", "WAYLAND_DISPLAY", "WSL_DISTRO_NAME"];
    if signs.into_iter().any(|name| std::env::var_os(name).is_some_and(|it| !it.is_empty())) {
        open(url);
    }
}
