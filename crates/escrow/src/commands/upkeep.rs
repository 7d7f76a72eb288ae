//! `gc`, `adopt`, `completions` and `man`.

use std::io::Write;

use clap::CommandFactory;

use super::Cli;
use crate::context::Context;
use crate::failure::{Exit, Failure, OK};

pub(super) fn gc(context: &Context, days: Option<u64>) -> Exit {
    let collected = context.engine.gc(days)?;
    let [freed, held] =
        [collected.freed, collected.held].map(|bytes| bytes as f64 / f64::from(1 << 20));
    context.answer(&collected, || {
        format!("Freed {freed:.1} MiB. Turns of the last {} days can still be undone, and held work ({held:.1} MiB) stays.", collected.days)
    })?;
    Ok(OK)
}

pub(super) fn adopt(context: &Context, from: &std::path::Path) -> Exit {
    let project = context.project()?;
    project.adopt(from)?;
    context.report(&serde_json::json!({"project": project.root().to_string_lossy()}), || {
        "This project now has that folder's turns and conversations. Trust and grants did not come along.".into()
    });
    Ok(OK)
}

pub(super) fn completions(shell: clap_complete::Shell) -> Exit {
    // The generator panics on a write that fails, so it does not get the pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "escrow", &mut script);
    std::io::stdout().write_all(&script)?;
    Ok(OK)
}

pub(super) fn man(folder: &std::path::Path) -> Exit {
    let written = std::fs::create_dir_all(folder)
        .and_then(|()| clap_mangen::generate_to(Cli::command(), folder));
    written.map_err(|error| {
        Failure::Failed(format!("cannot write to {}: {error}", folder.display()))
    })?;
    Ok(OK)
}
