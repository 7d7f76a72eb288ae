//! Going back to an earlier prompt of a chat.

use std::sync::Arc;

use escrow_agent::{Channel, Event, RewindPoint, RewindScope, RewindTo};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::Table;
use super::chats::InChat;
use super::turns::RowsChoice;
use crate::builder::Builder;
use crate::failure::Answer;

const LABEL_BYTES: usize = 300;

pub(super) fn list(table: &mut impl Table) {
    table.add("rewind_points", points);
    table.add("rewind_plan", plan);
    table.add("rewind", rewind);
}

#[derive(Serialize, TS)]
struct RewindPoints {
    /// The latest first.
    prompts: Vec<EarlierPrompt>,
    can_redo: bool,
}

#[derive(Serialize, TS)]
struct EarlierPrompt {
    turn: String,
    text: String,
    time: i64,
}

async fn points(builder: Builder, input: InChat) -> Answer<RewindPoints> {
    let chat = builder.chat(&input.app, &input.chat)?;
    let rewinding = chat.project().rewinding(chat.id());
    let earlier = |point: RewindPoint| EarlierPrompt {
        turn: point.turn.to_string(),
        text: escrow_text::truncate(&point.prompt, LABEL_BYTES).to_owned(),
        time: point.time.0,
    };
    let prompts = rewinding.points()?.into_iter().rev().map(earlier).collect();
    Ok(RewindPoints { prompts, can_redo: rewinding.can_redo() })
}

#[derive(Deserialize, TS)]
struct BeforePrompt {
    app: String,
    chat: String,
    turn: String,
}

#[derive(Serialize, TS)]
struct RewindOutlook {
    extent: String,
    cautions: Vec<String>,
    has_sql: bool,
}

async fn plan(builder: Builder, input: BeforePrompt) -> Answer<RewindOutlook> {
    let chat = builder.chat(&input.app, &input.chat)?;
    let plan = chat.project().rewinding(chat.id()).plan(RewindTo::Before(input.turn.parse()?))?;
    Ok(RewindOutlook { extent: plan.extent(), cautions: plan.cautions(), has_sql: plan.has_sql })
}

#[derive(Deserialize, TS)]
struct Rewinding {
    app: String,
    chat: String,
    /// With none, the last rewind is redone.
    turn: Option<String>,
    #[ts(type = r#""both" | "files" | "conversation""#)]
    scope: RewindScope,
    rows: RowsChoice,
}

/// Gives the prompt that left the chat, for editing.
async fn rewind(builder: Builder, input: Rewinding) -> Answer<Option<String>> {
    let chat = builder.chat(&input.app, &input.chat)?;
    let notices = Arc::new(Mutex::new(Vec::new()));
    let heard = Arc::clone(&notices);
    let channel = Channel::unattended(move |event| {
        if let Event::Warning { message } = event {
            heard.lock().push(message);
        }
    });
    let (rewinding, rows) = (chat.project().rewinding(chat.id()), input.rows.into());
    let idle = chat.pause()?;
    let done = match input.turn {
        Some(turn) => {
            rewinding.rewind(RewindTo::Before(turn.parse()?), input.scope, rows, &channel).await
        }
        None => rewinding.redo(rows, &channel).await,
    };
    drop(idle);
    chat.show_anew(std::mem::take(&mut notices.lock()));
    Ok(done?.prompt)
}
