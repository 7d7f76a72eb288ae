//! `doctor`, `gc`, `adopt`, `completions` and `man`.

use escrow_stage::{Concealed, Concealment};
use escrow_text::{count, visible_line};
use std::io::Write;

use clap::CommandFactory;
use escrow_sandbox::Check;
use escrow_store::{KeyPlace, Store};

use super::Cli;
use crate::context::{Context, block_on};
use crate::failure::{Exit, Failure, OK};
use crate::output::{self, Style};

pub(super) fn doctor(context: &Context) -> Exit {
    let project = context.project()?;
    let mut checks = block_on(async { Ok(project.sandbox().doctor().await) })?;
    checks.extend(store_checks(context.engine.profile().store()));
    checks.push(secrets_check(&project.files().concealed_files()?));
    for check in &checks {
        if context.json {
            output::json(check)?;
            continue;
        }
        let (style, mark) = if check.holds { (Style::Plain, "ok") } else { (Style::Yellow, "NO") };
        style.say(&format!("{mark}  {}: {}", check.name, check.detail))?;
        check.fix.iter().try_for_each(|fix| output::say(&format!("    Fix: {fix}")))?;
    }
    Ok(OK)
}

fn secrets_check(files: &[Concealed]) -> Check {
    let describe = |file: &Concealed| {
        let how = match file.how {
            Concealment::Masked(values) => format!("{} masked", count(values, "value")),
            Concealment::Hidden => "hidden".into(),
        };
        format!("\n      {} ({how})", visible_line(&file.path.to_string()))
    };
    let detail = match files {
        [] => "no file of this project needs a mask".into(),
        _ => {
            "commands see these files without their secrets:".to_owned()
                + &files.iter().map(describe).collect::<String>()
        }
    };
    Check { name: "secrets", holds: true, detail, fix: None }
}

fn store_checks(store: &Store) -> [Check; 2] {
    let key = match store.key_place() {
        KeyPlace::System => "the system's key store",
        KeyPlace::File => "a file there that only you can read",
    };
    let data = store.check_integrity().map(|()| {
        format!(
            "conversations in {} are encrypted, with the key in {key}",
            store.data_dir().display()
        )
    });
    let audit = store.verify_audit().map_err(|error| error.to_string()).and_then(|verification| {
        match verification.broken {
            None => Ok(format!("its {} entries are chained and signed", verification.head.seq)),
            Some(broken) => Err(broken.to_string()),
        }
    });
    [("data", data.map_err(|error| error.to_string())), ("audit record", audit)].map(
        |(name, result)| Check {
            name,
            holds: result.is_ok(),
            detail: result.unwrap_or_else(|problem| problem),
            fix: None,
        },
    )
}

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
