//! Measures the app builder in Chromium, by running `crates/web/page/browser/figures.js`.

use crate::{row, world};

pub(crate) fn run() {
    let run = world(&[]).browse(env!("CARGO_BIN_EXE_escrow"), "figures.js").exits(0);
    for line in run.lines() {
        row(line[0].as_str().unwrap(), line[1].as_str().unwrap());
    }
}
