//! Escrow's own slash commands. Any other goes to the engine as a prompt.

use agent_client_protocol::v1::schema::{
    AvailableCommand, AvailableCommandInput, AvailableCommandsUpdate, ContentBlock, SessionUpdate,
    ToolCall, ToolCallContent, ToolCallStatus, UnstructuredCommandInput,
};
use escrow_agent::{Applied, Apply, Changed, Conversation, Error, FileEdit, Link, Pending};
use escrow_stage::{Change, Kind, Selection};
use escrow_store::{TurnId, TurnState};

use crate::failure::{Failure, Result};
use crate::markdown::{block, code, prose};
use crate::session::Session;
use crate::{calls, locked};

const LISTED: usize = 40;
/// `/diff` only names the files that come after this much text.
const DIFF_BYTES: usize = 4 << 20;
const RUN: &str = "--run";

pub(crate) const NEXT_STEPS: &str = "Look with `/diff`, then `/apply` or `/discard`.";

#[derive(Clone, Copy)]
enum Verb {
    Apply,
    Discard,
    Diff,
    Undo,
    Redo,
    Compact,
    Trust,
    Model,
}

/// Each command's name, what it does, and what may follow it.
const COMMANDS: [(Verb, &str, &str, Option<&str>); 8] = [
    (Verb::Apply, "apply", "Land the held turn", Some("nothing for all of it, one path, or --run")),
    (Verb::Discard, "discard", "Drop what the held turn has staged", None),
    (Verb::Diff, "diff", "Show the held turn's changes, or else the last landed turn's", None),
    (Verb::Undo, "undo", "Revert the last landed turn, keeping later edits", None),
    (Verb::Redo, "redo", "Land the last undone turn again", None),
    (Verb::Compact, "compact", "Summarise earlier steps to free the model's window", None),
    (Verb::Trust, "trust", "Trust this project's files, rules and configuration as they are", None),
    (Verb::Model, "model", "Switch to any model, listed or not", Some("PROVIDER/MODEL")),
];

pub(crate) struct Command {
    verb: Verb,
    argument: String,
    takes_argument: bool,
}

impl Session {
    pub(crate) fn announce_commands(&self) {
        let command = |name: &str, description: &str, hint: Option<&str>| {
            let input = hint.map(UnstructuredCommandInput::new);
            AvailableCommand::new(name, description)
                .input(input.map(AvailableCommandInput::Unstructured))
        };
        let trust = locked(&self.settings).options().trust;
        let written = self.workspace.slash_commands(trust).unwrap_or_default();
        let written = written.iter().filter(|it| COMMANDS.iter().all(|own| own.1 != it.name));
        let all = COMMANDS.iter().map(|(_, name, about, hint)| command(name, about, *hint));
        let all =
            all.chain(written.map(|it| command(&it.name, &it.description, Some("arguments"))));
        let update = AvailableCommandsUpdate::new(all.collect());
        self.peer.update(SessionUpdate::AvailableCommandsUpdate(update));
    }
}

impl Command {
    /// Some clients add the open file to every prompt, so only the first text counts.
    pub(crate) fn parse(blocks: &[ContentBlock]) -> Option<Self> {
        let text = blocks.iter().find_map(|block| match block {
            ContentBlock::Text(block) => Some(block.text.trim()),
            _ => None,
        })?;
        let line = text.strip_prefix('/')?;
        let (name, argument) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        let (verb, _, _, hint) = COMMANDS.iter().find(|command| command.1 == name)?;
        Some(Self { verb: *verb, argument: argument.trim().into(), takes_argument: hint.is_some() })
    }

    pub(crate) async fn run(
        self,
        session: &Session,
        conversation: &mut Conversation,
        link: &Link,
    ) -> Result<()> {
        let (workspace, argument) = (&session.workspace, self.argument.as_str());
        let held = conversation.held()?.map(|record| record.turn.id);
        let words = match (self.verb, held) {
            _ if !self.takes_argument && !argument.is_empty() => {
                "That command takes nothing after it, so nothing was done.".into()
            }
            (Verb::Apply | Verb::Discard, None) => "No turn of this conversation is held.".into(),
            (Verb::Apply, Some(turn)) => apply(session, turn, argument, link).await?,
            (Verb::Discard, Some(turn)) => {
                workspace.discard(turn, link)?;
                let in_part = workspace.turn(turn)?.turn.state == TurnState::Applied;
                let rest = if in_part { " `/undo` reverts the part that had landed." } else { "" };
                format!("Discarded the held changes.{rest}")
            }
            (Verb::Diff, _) => match held.or(latest(conversation, TurnState::Applied)?) {
                Some(turn) => diff(session, turn)?,
                None => "This conversation has changed nothing.".into(),
            },
            // It would revert an earlier turn, which is hardly what is meant.
            (Verb::Undo, Some(_)) => "The last turn is held. `/discard` drops what waits of it, \
                and then `/undo` reverts what has landed."
                .into(),
            (Verb::Undo, None) => match latest(conversation, TurnState::Applied)? {
                Some(turn) => done("Undid", workspace.undo(turn, link).await, "/undo")?,
                None => "This conversation has no landed turn to undo.".into(),
            },
            (Verb::Redo, _) => redo(session, conversation, link).await?,
            (Verb::Compact, _) => {
                let options = locked(&session.settings).options();
                let went = conversation.compact(&options, link).await?;
                if went { "Compacted." } else { "There is too little to compact." }.into()
            }
            (Verb::Trust, _) => trust(session)?,
            (Verb::Model, _) => {
                if !argument.is_empty() {
                    session.set_model(argument).await?;
                    session.announce_options();
                }
                format!("The model is {}.", code(locked(&session.settings).model()))
            }
        };
        session.peer.say(&words);
        Ok(())
    }
}

/// The conversation's turn that last came into `state`.
fn latest(conversation: &Conversation, state: TurnState) -> Result<Option<TurnId>> {
    let turns = conversation.workspace().engine().store().turns(escrow_store::TurnFilter {
        conversation: Some(conversation.id()),
        state: Some(state),
        limit: Some(1),
        project: None,
    })?;
    Ok(turns.first().map(|turn| turn.id))
}

async fn apply(session: &Session, turn: TurnId, argument: &str, link: &Link) -> Result<String> {
    let selection = match argument {
        "" | RUN => Selection::All,
        path => Selection::Paths(vec![session.workspace.path(path)?]),
    };
    let apply = Apply { selection, run_unconfined: argument == RUN, ..Apply::default() };
    done("Applied", session.workspace.apply(turn, apply, link).await, "/apply")
}

async fn redo(session: &Session, conversation: &Conversation, link: &Link) -> Result<String> {
    let workspace = &session.workspace;
    // A redo that the editor stopped part-way has left its turn applied.
    let in_part =
        latest(conversation, TurnState::Applied)?.filter(|it| workspace.is_undone_in_part(*it));
    match in_part.or(latest(conversation, TurnState::Undone)?) {
        Some(turn) => done("Redid", workspace.redo(turn, link).await, "/redo"),
        None => Ok("This conversation has no undone turn.".into()),
    }
}

fn trust(session: &Session) -> Result<String> {
    let files: Vec<String> = session.workspace.trust()?.files.iter().map(|it| code(it)).collect();
    session.announce_commands();
    let approved = if files.is_empty() { "none".into() } else { files.join(", ") };
    Ok(format!("This project is now trusted. Rules and configuration approved: {approved}."))
}

fn done(verb: &str, result: escrow_agent::Result<Applied>, again: &str) -> Result<String> {
    let applied = result.map_err(|error| match error {
        Error::Undelivered(cause) => {
            Failure::failed(format!("{} `{again}` sends the rest.", cause.message))
        }
        other => other.into(),
    })?;
    let mut parts = vec![format!("{verb} the turn."), list(&applied.changes)];
    parts.extend(applied.not_run.iter().map(|it| format!("Not done: {}", code(&it.to_string()))));
    parts.extend(applied.commit.as_deref().map(committed));
    parts.extend((applied.state == TurnState::Held).then(|| "The rest is still held.".to_owned()));
    Ok(paragraphs(parts))
}

/// Shows the text files as the diffs of one tool call, and lists every change.
fn diff(session: &Session, turn: TurnId) -> Result<String> {
    let review = session.workspace.review(turn)?;
    let mut room = DIFF_BYTES;
    let edits = review.changes.changes().iter().filter_map(|change| edit(change, &mut room));
    let diffs: Vec<ToolCallContent> =
        edits.filter_map(|it| calls::diff(&session.peer, it)).collect();
    let is_held = review.record.turn.state == TurnState::Held;
    if !diffs.is_empty() {
        let title = if is_held { "Held changes" } else { "Landed changes" };
        let call = ToolCall::new(calls::fresh_id(), title).status(ToolCallStatus::Completed);
        session.peer.update(SessionUpdate::ToolCall(call.content(diffs)));
    }
    let details = &review.record.details;
    Ok(if is_held {
        held(
            details.cause.as_ref().map(|it| it.message.as_str()),
            &details.changes,
            &details.pending,
        )
    } else {
        paragraphs(vec!["The last landed turn changed:".into(), list(&details.changes)])
    })
}

fn edit(change: &Change, room: &mut usize) -> Option<FileEdit> {
    let sides = [&change.before, &change.after].into_iter().flatten();
    let size = sides.map(|it| (it.kind == Kind::File).then_some(it.size)).sum::<Option<u64>>()?;
    *room = room.checked_sub(usize::try_from(size).ok()?)?;
    let text = |bytes: Option<Vec<u8>>| match bytes {
        Some(bytes) => escrow_text::decode(&bytes).map(|it| Some(it.lf_text().into_owned())),
        None => Some(None),
    };
    Some(FileEdit {
        path: change.path.to_string(),
        before: text(change.before_content().ok()?)?,
        after: text(change.after_content().ok()?)?,
    })
}

/// Why a turn waits, what waits, and what to type.
pub(crate) fn held(why: Option<&str>, changes: &[Changed], pending: &[Pending]) -> String {
    let mut parts =
        vec![format!("**This turn is held.** {}", prose(why.unwrap_or_default())), list(changes)];
    parts.extend(pending.iter().map(|pending| match pending {
        Pending::Sql(batch) => {
            let sql = block("sql", &escrow_text::visible(&batch.to_string()));
            format!("Also waiting, for {}:\n\n{sql}", code(&batch.database))
        }
        other => format!("Also waiting: {}", code(&other.to_string())),
    }));
    parts.push(NEXT_STEPS.into());
    if pending.iter().any(|it| matches!(it, Pending::Unconfined { .. })) {
        parts.push(format!("`/apply {RUN}` also runs what waits, with all of your access."));
    }
    paragraphs(parts)
}

pub(crate) fn committed(commit: &str) -> String {
    format!("Committed as {}.", code(escrow_text::truncate(commit, 12)))
}

fn list(changes: &[Changed]) -> String {
    let line = |change: &Changed| {
        let from =
            change.from.as_ref().map(|from| format!("{} to ", code(from))).unwrap_or_default();
        format!("- {} {from}{}", change.kind.as_str(), code(&change.path))
    };
    let rest = (changes.len() > LISTED).then(|| format!("- and {} more", changes.len() - LISTED));
    changes.iter().take(LISTED).map(line).chain(rest).collect::<Vec<_>>().join("\n")
}

fn paragraphs(mut parts: Vec<String>) -> String {
    parts.retain(|part| !part.is_empty());
    parts.join("\n\n")
}
