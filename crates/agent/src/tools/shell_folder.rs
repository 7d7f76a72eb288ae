//! The folder in which a `shell` command starts.
//!
//! The way there becomes the start of the script. So whatever shows, approves, records or stores a command
//! has its folder too, and cannot run it anywhere else.

use escrow_project::{Failure, OpenTurn, Place, locate};
use escrow_stage::{Kind, RelPath};

/// Returns a script that runs `command` in `cwd`, and runs none of it if that folder cannot be entered.
pub(super) async fn script_in(
    open_turn: &OpenTurn,
    cwd: &str,
    command: &str,
) -> Result<String, Failure> {
    let folder = find(open_turn, cwd).await.map_err(|why| {
        Failure(format!(
            "Nothing was run: `cwd` must be a folder of the project ({}). Correct it, or leave it out to start in the project's root.",
            why.0.trim_end_matches('.')
        ))
    })?;
    if folder.is_root() {
        return Ok(command.to_owned());
    }
    let path = folder.as_path().to_str();
    let path = path.ok_or_else(|| Failure(format!("Nothing was run: {folder} is not UTF-8.")))?;
    // `./` keeps `CDPATH` out of it, and `-P` a symlink through which the project was reached.
    let way = match folder.is_beyond_project() {
        true => format!("-P {}", quoted(path)),
        false => quoted(&format!("./{path}")),
    };
    Ok(format!("cd {way} || exit; {command}"))
}

async fn find(open_turn: &OpenTurn, cwd: &str) -> Result<RelPath, Failure> {
    let Place::Inside(path) = locate(open_turn, cwd).await?.found else {
        return Err(Failure(format!("{cwd} is outside it")));
    };
    let path = open_turn.stage.resolve(&path)?;
    match open_turn.stage.metadata(&path)? {
        Some(found) if found.kind == Kind::Folder => Ok(path),
        Some(_) => Err(Failure(format!("{path} is a file"))),
        None => Err(Failure(format!("{path} does not exist"))),
    }
}

fn quoted(path: &str) -> String {
    let is_plain = path.chars().all(|it| it.is_ascii_alphanumeric() || "/._-@".contains(it));
    if is_plain { path.to_owned() } else { format!("'{}'", path.replace('\'', r"'\''")) }
}
