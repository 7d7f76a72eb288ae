//! Chats, prompts and the answers to questions.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use escrow_agent::{Choice, Mode, Options, Prompt, StoredConversation};
use escrow_apps::{App, Finding, Picked, PreviewState, Problem, ProblemKind};
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::{InApp, Table};
use crate::builder::Builder;
use crate::chat::{self, Job, Page, Waiting};
use crate::failure::{Answer, Failure};

const MAX_CHATS: usize = 500;
const MAX_ATTACHMENTS: usize = 10;
const MAX_ATTACHMENT_BYTES: usize = 10 << 20;
const MAX_ATTACHED_BYTES: usize = 25 << 20;

pub(super) fn list(table: &mut impl Table) {
    table.add("list_chats", list_chats);
    table.add("new_chat", new_chat);
    table.add("rename_chat", rename_chat);
    table.add("delete_chat", delete_chat);
    table.add("older_items", older_items);
    table.add("send", send);
    table.add("control_chat", control);
}

#[derive(Deserialize, TS)]
pub(super) struct InChat {
    pub(super) app: String,
    pub(super) chat: String,
}

#[derive(Serialize, TS)]
struct ChatInfo {
    id: String,
    title: String,
    updated: i64,
}

async fn list_chats(builder: Builder, input: InApp) -> Answer<Vec<ChatInfo>> {
    let app = builder.app(&input.app)?;
    let chats = builder.engine.conversations(Some(app.project().root()), MAX_CHATS)?;
    let info = |chat: StoredConversation| ChatInfo {
        id: chat.id.to_string(),
        title: chat.title,
        updated: chat.updated.0,
    };
    Ok(chats.into_iter().map(info).collect())
}

/// The id of an empty chat.
async fn new_chat(builder: Builder, input: InApp) -> Answer<String> {
    let app = builder.app(&input.app)?;
    if let Some(empty) = builder.engine.empty_conversation(app.project().root())? {
        return Ok(empty.to_string());
    }
    let mut conversation = builder.engine.new_conversation(app.project())?;
    conversation.store_now()?;
    Ok(conversation.id().to_string())
}

#[derive(Deserialize, TS)]
struct RenameChat {
    app: String,
    chat: String,
    title: String,
}

async fn rename_chat(builder: Builder, input: RenameChat) -> Answer {
    let id = builder.chat(&input.app, &input.chat)?.id();
    let title = escrow_text::truncate(input.title.trim(), 200);
    Ok(builder.engine.rename(id, title)?)
}

async fn delete_chat(builder: Builder, input: InChat) -> Answer {
    let id = builder.chat(&input.app, &input.chat)?.id();
    builder.engine.delete(id)?;
    builder.close_chats(|chat| chat.id() == id).await;
    Ok(())
}

#[derive(Deserialize, TS)]
struct Older {
    app: String,
    chat: String,
    before: u64,
}

async fn older_items(builder: Builder, input: Older) -> Answer<Page> {
    let chat = builder.chat(&input.app, &input.chat)?;
    chat::page(&builder.engine, chat.project(), chat.id(), Some(input.before))
}

#[derive(Deserialize, TS)]
struct Sending {
    app: String,
    chat: String,
    request: Request,
    /// The mode on show. A request that has a mode of its own keeps that.
    #[ts(type = r#""build" | "ask" | "plan""#)]
    mode: Mode,
    /// Hold the turn even if it is safe.
    review: bool,
}

#[derive(Deserialize, TS)]
#[serde(tag = "type", rename_all = "snake_case")]
#[ts(rename = "ChatRequest")]
enum Request {
    Words {
        text: String,
        picked: Vec<Picked>,
        attachments: Vec<Attachment>,
    },
    Retry,
    AcceptPlan,
    /// Has the model settle the held turn's conflicts.
    Merge,
    /// Those with this message, or all of them.
    FixProblems {
        message: Option<String>,
    },
    FixLog {
        number: u64,
    },
    /// The reason why the preview does not run.
    FixStart,
    FixFinding {
        finding: Finding,
    },
    SecurityReview,
}

#[derive(Deserialize, TS)]
struct Attachment {
    name: String,
    /// In base64.
    data: String,
    /// Copy it into the app, rather than only show it to the model.
    into_app: bool,
}

async fn send(builder: Builder, input: Sending) -> Answer {
    let (app, chat) = (builder.app(&input.app)?, builder.chat(&input.app, &input.chat)?);
    // A prompt works on top of the held turn, which the page may still be reading.
    let _claim = match chat.held_turn() {
        Some(turn) => Some(builder.claim(turn).await),
        None => None,
    };
    let gone = || Failure::new("That is no longer there, so nothing was sent.");
    let mut options = Options { mode: Mode::Build, ..builder.options() };
    options.review |= input.review;
    let mut files = Vec::new();
    let text = match input.request {
        Request::Words { mut text, picked, attachments } => {
            options.mode = input.mode;
            files = decode(attachments)?;
            for picked in &picked {
                text += &format!("\n\n{}", app.describe_picked(picked));
            }
            text
        }
        Request::Retry => {
            options.mode = input.mode;
            return chat.send(chat.last_job(options).ok_or_else(gone)?);
        }
        Request::AcceptPlan => "I accept the plan. Build it.".into(),
        Request::Merge => {
            "Merge your changes with my edits. Keep what each was meant to do.".into()
        }
        Request::FixProblems { message } => {
            let mut problems = app.problems();
            problems.retain(|problem| message.as_ref().is_none_or(|it| *it == problem.message));
            problems.first().ok_or_else(gone)?;
            app.fix_problems(&problems, &input.chat)
        }
        Request::FixLog { number } => {
            let entry = app.logs().into_iter().find(|entry| entry.number == number);
            app.fix_log(&entry.ok_or_else(gone)?, &input.chat)
        }
        Request::FixStart => {
            let PreviewState::Failed { reason, log } = app.preview().state else {
                return Err(gone());
            };
            let message = format!("{reason}\n{log}");
            let problem = Problem { kind: ProblemKind::Runtime, message, location: None };
            app.fix_problems(&[problem], &input.chat)
        }
        Request::FixFinding { finding } => escrow_apps::fix_finding(&finding),
        Request::SecurityReview => {
            options.mode = Mode::Ask;
            app.security_prompt()
        }
    };
    let mut job = job(&app, text, &files, options).await?;
    for file in std::mem::take(&mut *builder.attach.lock()) {
        job.prompt.attach_file(&file)?;
        job.attachments.push(file.file_name().unwrap_or_default().to_string_lossy().into_owned());
    }
    chat.send(job)
}

/// Each attachment with its bytes. All limits are checked before anything is done with one.
fn decode(attachments: Vec<Attachment>) -> Answer<Vec<(Attachment, Vec<u8>)>> {
    let refuse = |why: String| Err(Failure(format!("{why}, so nothing was sent.")));
    if attachments.len() > MAX_ATTACHMENTS {
        return refuse(format!("The limit is {MAX_ATTACHMENTS} attachments"));
    }
    let (mut files, mut total) = (Vec::new(), 0);
    for mut attachment in attachments {
        let bytes = STANDARD.decode(std::mem::take(&mut attachment.data))?;
        total += bytes.len();
        if bytes.len() > MAX_ATTACHMENT_BYTES {
            return refuse(format!("{} is over the limit of 10 MiB", attachment.name));
        } else if total > MAX_ATTACHED_BYTES {
            return refuse("The attachments are over the limit of 25 MiB in all".into());
        } else if !attachment.into_app {
            Prompt::default().attach(&attachment.name, &bytes)?;
        }
        files.push((attachment, bytes));
    }
    Ok(files)
}

async fn job(
    app: &App,
    mut text: String,
    files: &[(Attachment, Vec<u8>)],
    options: Options,
) -> Answer<Job> {
    for (file, bytes) in files.iter().filter(|(file, _)| file.into_app) {
        text +=
            &format!("\n\nI added the file {} to the app.", app.add_file(&file.name, bytes).await?);
    }
    if text.trim().is_empty() && files.is_empty() {
        return Err(Failure::new("The prompt is empty. Say what you want done."));
    }
    let (mut prompt, mut attachments) = (Prompt::new(&text), Vec::new());
    for (file, bytes) in files.iter().filter(|(file, _)| !file.into_app) {
        prompt.attach(&file.name, bytes)?;
        attachments.push(file.name.clone());
    }
    Ok(Job { text, attachments, prompt, options })
}

#[derive(Deserialize, TS)]
struct Controlling {
    app: String,
    chat: String,
    control: Control,
}

#[derive(Deserialize, TS)]
#[serde(tag = "type", rename_all = "snake_case")]
#[ts(rename = "ChatControl")]
enum Control {
    Stop,
    Resume,
    Unqueue { id: u64 },
    Answer { ask: u64, reply: Said },
}

#[derive(Deserialize, TS)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Said {
    Once,
    Conversation,
    Always,
    /// For a question, the answer. For a consent, a no with its reason.
    Words {
        text: String,
    },
}

async fn control(builder: Builder, input: Controlling) -> Answer {
    let chat = builder.chat(&input.app, &input.chat)?;
    match input.control {
        Control::Stop => chat.stop(),
        Control::Resume => chat.resume(),
        Control::Unqueue { id } => chat.unqueue(id),
        Control::Answer { ask, reply } => {
            let answered = || Failure::new("That question has been answered already.");
            match (chat.take_ask(ask).ok_or_else(answered)?, reply) {
                (Waiting::Consent(waiting), reply) => waiting.send(consent(reply)),
                (Waiting::Text(waiting), Said::Words { text }) if !text.is_empty() => {
                    waiting.send(text);
                }
                (Waiting::Text(_), _) => {}
            }
        }
    }
    Ok(())
}

fn consent(reply: Said) -> escrow_agent::Answer {
    use escrow_agent::Answer::{No, Yes};
    match reply {
        Said::Once => Yes(Choice::Once),
        Said::Conversation => Yes(Choice::Conversation),
        Said::Always => Yes(Choice::Always),
        Said::Words { text } => No { reason: Some(text).filter(|text| !text.trim().is_empty()) },
    }
}
