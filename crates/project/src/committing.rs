//! Commits on the stage: works out which changes are the agent's, and runs git as any command.

use std::collections::BTreeMap;

use escrow_policy::Permit;
use escrow_sandbox::Stream;
use escrow_stage::{Change, ChangeSet, GitItem, Kind, RelPath};
use escrow_store::{TurnFilter, TurnStatus};

use crate::command::{CommandResult, CommandSpec, run_command};
use crate::failure::Failure;
use crate::open_turn::OpenTurn;
use crate::trailer::with_trailer;

/// How many landed turns are searched for work that is not committed yet.
const EARLIER_TURNS: usize = 50;
/// A file's earlier text goes to git as an argument, in base 16.
const MAX_PARTED_BYTES: usize = 60 << 10;
const MAX_PARTED_TOTAL: usize = 512 << 10;

/// Commits `paths`, or else what the conversation has changed, through the project's own hooks.
pub async fn commit_on_stage(
    open_turn: &OpenTurn,
    message: &str,
    paths: &[RelPath],
    permit: &Permit,
    output: impl FnMut(Stream, &[u8]) + Send,
) -> Result<CommandResult, Failure> {
    // The trailer must cover the turn so far.
    open_turn.recorder.commit()?;
    let mut arguments =
        vec![with_trailer(&open_turn.session.redact(message), open_turn.project.store())?];
    if paths.is_empty() {
        arguments.extend(agents_work(open_turn)?);
    } else {
        arguments.extend(paths.iter().flat_map(|path| ["named".into(), from_top(open_turn, path)]));
    }
    let timeout = Some(std::time::Duration::from_secs(600));
    run_command(
        open_turn,
        CommandSpec::script(include_str!("commit.bash"), arguments, timeout),
        permit,
        output,
    )
    .await
}

fn from_top(open_turn: &OpenTurn, path: &RelPath) -> String {
    let project = open_turn.project.files();
    let (top, path) = (project.absolute(&project.repository_top()), project.absolute(path));
    Some(path.strip_prefix(top).unwrap_or(&path).to_string_lossy().into_owned())
        .filter(|it| !it.is_empty())
        .unwrap_or(".".into())
}

/// Pairs of arguments for the script: how to take a file, and its path.
fn agents_work(open_turn: &OpenTurn) -> Result<Vec<String>, Failure> {
    let (project, staged) = (open_turn.project.files(), open_turn.stage.changes()?);
    let earlier = earlier_changes(open_turn, staged.source().next().is_none())?;
    let mut by_path = BTreeMap::<&RelPath, Vec<&Change>>::new();
    for change in earlier.iter().chain([&staged]).flat_map(ChangeSet::source) {
        change
            .from
            .iter()
            .chain([&change.path])
            .for_each(|path| by_path.entry(path).or_default().push(change));
    }
    let (git, mut arguments, mut room) = (open_turn.project.git()?, Vec::new(), MAX_PARTED_TOTAL);
    // Only a file that differs from `HEAD` in the project can hold work of the user's.
    let differing = git
        .output(&["diff", "-z", "--name-only", "--no-relative", "--no-renames", "HEAD", "--"], &[]);
    let untracked = git
        .output(&["ls-files", "-z", "--others", "--exclude-standard", "--full-name", ":/"], &[])?;
    let differing =
        String::from_utf8_lossy(&[differing.unwrap_or_default(), untracked].concat()).into_owned();
    let differing: std::collections::HashSet<&str> = differing.split('\0').collect();
    let mut others = project.working_trees();
    others.retain(|top| *top != project.repository_top());
    for (path, changes) in by_path {
        let (name, origin) = (
            from_top(open_turn, path),
            from_top(open_turn, changes[0].from.as_ref().unwrap_or(path)),
        );
        let is_file =
            |it: &&Change| it.after.is_some_and(|it| it.kind == Kind::File) && it.path == *path;
        let how = if others.iter().any(|top| path.starts_with(top)) || name.starts_with('/') {
            "elsewhere".into()
        } else if project.is_env_file(path) || project.has_masked_values(path) {
            "secret".into()
        } else if differing.contains(&*origin) && changes.last().is_some_and(is_file) {
            let committed =
                git.output(&["cat-file", "--filters", &format!("HEAD:{origin}")], &[]).ok();
            match users_text(&changes, committed)? {
                Some(text) if text.len() > MAX_PARTED_BYTES.min(room) => "mixed".into(),
                Some(text) => {
                    room -= text.len();
                    format!("{}:{origin}", hex::encode(text))
                }
                None => "whole".into(),
            }
        } else {
            "whole".into()
        };
        arguments.extend([how, name]);
    }
    for edit in staged.git().edits.iter().filter(|it| it.repository == project.repository_top()) {
        if let GitItem::Index(path) = &edit.item {
            arguments.extend(["staged".into(), path.as_path().to_string_lossy().into_owned()]);
        }
    }
    Ok(arguments)
}

/// The text that the agent's `changes` began from, if that held uncommitted work of the user's.
fn users_text(changes: &[&Change], committed: Option<Vec<u8>>) -> Result<Option<Vec<u8>>, Failure> {
    let mut first = changes.first().copied();
    for (at, change) in changes.iter().enumerate() {
        if change.before_content()? == committed {
            return Ok(None);
        } else if change.after_content()? == committed {
            first = changes.get(at + 1).copied();
        }
    }
    Ok(first.map(Change::before_content).transpose()?.flatten())
}

/// What the conversation's earlier turns landed, oldest first. If they and this turn `is_idle`
/// changed nothing, "commit it" means the work of the project's other turns.
fn earlier_changes(open_turn: &OpenTurn, is_idle: bool) -> Result<Vec<ChangeSet>, Failure> {
    let project = &open_turn.project;
    let filter = TurnFilter {
        project: Some(project.root()),
        state: Some(TurnStatus::Applied),
        limit: Some(EARLIER_TURNS),
        ..TurnFilter::default()
    };
    let mut turns = project.store().turns(filter)?;
    let is_own = |turn: &escrow_store::Turn| turn.conversation == open_turn.session.id();
    if !is_idle || turns.iter().any(is_own) {
        turns.retain(is_own);
    }
    Ok(turns
        .iter()
        .rev()
        .map(|turn| project.files().landed_changes(&turn.id.to_string()))
        .collect::<Result<_, _>>()?)
}
