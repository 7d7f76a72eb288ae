//! Reads an OpenAI Responses stream. Content is told up to four times over (deltas, `.done` events,
//! the finished item, the terminal event); servers leave out any of them, and they must agree.

use serde_json::Value;

use super::Reader;
use crate::draft::{Draft, Progress};
use crate::failure::{ErrorHead, ResponseOrigin};
use crate::fault::Fault;
use crate::json::{self, Object, Read, Unreadable};
use crate::message::{Fields, Slot};
use crate::protocol::Dialect;
use crate::{Usage, image};

pub(super) struct ResponsesReader {
    dialect: Dialect,
    created: bool,
    ended: bool,
    items: Vec<Item>,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Message,
    Call,
    Image,
    /// Reasoning, or the work of one of the server's own tools.
    Opaque,
}

struct Item {
    kind: Kind,
    index: Option<u64>,
    id: String,
    /// Its whole content has been stated.
    whole: bool,
    /// A call's position in the draft.
    position: usize,
    /// A message's text, to hold against the finished item.
    text: String,
    /// What goes back to the provider.
    echo: Fields,
}

impl Kind {
    fn of(item: &Object) -> Read<Self> {
        Ok(match &*item.text("type")? {
            "message" => Self::Message,
            "function_call" => Self::Call,
            "image_generation_call" => Self::Image,
            _ => Self::Opaque,
        })
    }
}

impl Reader for ResponsesReader {
    fn read(
        &mut self,
        event: &Object,
        draft: &mut Draft,
        origin: &ResponseOrigin,
        progress: Progress,
    ) -> Read<()> {
        let kind = event.text("type")?;
        match kind.strip_prefix("response.").unwrap_or_default() {
            "created" if self.created || self.ended || !self.items.is_empty() => {
                draft.flaw("it began twice")
            }
            "created" => self.created = true,
            "output_item.added" => {
                let item = event.object("item")?;
                let (kind, index) = (Kind::of(&item)?, event.count("output_index"));
                self.add(kind, index, &item.text("id")?, draft)?
                    .identify(&item, draft, progress)?;
            }
            "output_item.done" => {
                let item = event.object("item")?;
                self.find(Kind::of(&item)?, event, &item.text("id")?, draft)?
                    .complete(&item, draft, progress)?;
            }
            "output_text.delta" => {
                let item = self.find(Kind::Message, event, &event.text("item_id")?, draft)?;
                item.push_text(&event.text("delta")?, draft, progress);
            }
            "function_call_arguments.delta" => {
                let item = self.find(Kind::Call, event, &event.text("item_id")?, draft)?;
                draft.push_arguments(item.position, &event.text("delta")?);
            }
            "function_call_arguments.done" => {
                let item = self.find(Kind::Call, event, &event.text("item_id")?, draft)?;
                item.reconcile_arguments(&event.text_or_json("arguments")?, draft);
            }
            "reasoning_summary_text.delta" | "reasoning_text.delta" => {
                draft.push_reasoning(&event.text("delta")?, progress)
            }
            "reasoning_summary_part.done" => progress(crate::Delta::Reasoning("\n\n")),
            "refusal.delta" | "refusal.done" => draft.fail(Fault::refused()),
            end @ ("completed" | "incomplete" | "failed" | "cancelled") => {
                self.end(end, &event.object("response")?, draft, origin, progress)?;
            }
            _ => {}
        }
        Ok(())
    }

    fn close(self: Box<Self>, draft: &mut Draft) {
        for item in self.items {
            match item.kind {
                Kind::Call | Kind::Image if !item.whole => {
                    draft.flaw("an item was begun and never finished")
                }
                Kind::Call => draft.slots.push(Slot::Call { fields: item.echo }),
                Kind::Message => {
                    draft.slots.push(Slot::Text { bytes: item.text.len(), fields: item.echo })
                }
                Kind::Opaque if item.whole => {
                    draft.slots.push(Slot::Opaque { value: item.echo.into() })
                }
                Kind::Opaque => {}
                // The image is never sent back, so neither is the reasoning that led to it.
                Kind::Image => drop(draft.slots.pop_if(|slot| matches!(slot, Slot::Opaque { .. }))),
            }
        }
    }
}

impl ResponsesReader {
    pub(super) fn new(dialect: Dialect) -> Self {
        Self { dialect, created: false, ended: false, items: Vec::new() }
    }

    fn add(
        &mut self,
        kind: Kind,
        index: Option<u64>,
        id: &str,
        draft: &mut Draft,
    ) -> Read<&mut Item> {
        draft.content(id.len());
        draft.items(self.items.len() + 1);
        let position = if kind == Kind::Call { draft.start_call("") } else { 0 };
        self.items.push(Item {
            kind,
            index,
            id: id.into(),
            whole: false,
            position,
            text: String::new(),
            echo: Fields::new(),
        });
        self.items.last_mut().ok_or(Unreadable)
    }

    /// The item that an event is about. Copilot changes ids as it goes, and llama.cpp has no index.
    fn find(&mut self, kind: Kind, event: &Object, id: &str, draft: &mut Draft) -> Read<&mut Item> {
        let index = event.count("output_index");
        let latest = |fits: &dyn Fn(&Item) -> bool| {
            self.items.iter().rposition(|item| item.kind == kind && fits(item))
        };
        let found = latest(&|item| item.id == id && item.index == index)
            .or_else(|| latest(&|item| index.is_some() && item.index == index))
            .or_else(|| {
                latest(&|item| {
                    (id.is_empty() || item.id == id) && (index.is_none() || item.index.is_none())
                })
            });
        match found {
            Some(position) => self.items.get_mut(position).ok_or(Unreadable),
            None => self.add(kind, index, id, draft),
        }
    }

    fn end(
        &mut self,
        event: &str,
        response: &Object,
        draft: &mut Draft,
        origin: &ResponseOrigin,
        progress: Progress,
    ) -> Read<()> {
        if std::mem::replace(&mut self.ended, true) {
            draft.flaw("it ended twice");
        }
        self.read_usage(&response.object("usage")?, draft)?;
        let status = response.text("status")?;
        let status = if event == "completed" && !status.is_empty() { &status } else { event };
        if let Some(error) = response.raw("error") {
            draft.fail(origin.server_error(ErrorHead::default(), error));
        } else if status == "incomplete" || response.has("incomplete_details") {
            draft.fail(match &*response.object("incomplete_details")?.text("reason")? {
                "max_output_tokens" | "max_tokens" => Fault::length(),
                "content_filter" => Fault::refused(),
                "" => Fault::unknown_finish("incomplete"),
                other => Fault::unknown_finish(other),
            });
        } else if matches!(status, "failed" | "cancelled") {
            draft.fail(Fault::gave_up(status));
        } else if status != "completed" {
            draft.fail(Fault::unknown_finish(status));
        }
        let reconciled = self.reconcile(&response.objects("output")?, draft, progress);
        draft.finished = true;
        reconciled
    }

    /// Holds the terminal event's items against those that were streamed.
    fn reconcile(&mut self, output: &[Object], draft: &mut Draft, progress: Progress) -> Read<()> {
        let streamed = self.items.len();
        let mut matched = vec![false; streamed];
        for stated in output.iter().take(crate::limits::ITEMS + 1) {
            let (kind, call_id) = (Kind::of(stated)?, stated.text("call_id")?);
            let same_call = |item: &Item| {
                draft
                    .calls
                    .get(item.position)
                    .is_some_and(|call| call.id == call_id || call.id.is_empty())
            };
            let mut unmatched =
                self.items.iter_mut().zip(&mut matched).filter(|(_, matched)| !**matched);
            match unmatched
                .find(|(item, _)| item.kind == kind && (kind != Kind::Call || same_call(item)))
            {
                Some((item, matched)) => {
                    *matched = true;
                    item.complete(stated, draft, progress)?;
                }
                None => self.add(kind, None, "", draft)?.complete(stated, draft, progress)?,
            }
        }
        let calls = |items: &[Item]| items.iter().any(|item| item.kind == Kind::Call);
        let (old, new) = self.items.split_at(streamed);
        if calls(old) && calls(new) {
            draft.flaw("its calls were told in two ways that disagree");
        }
        Ok(())
    }

    fn read_usage(&self, report: &Object, draft: &mut Draft) -> Read<()> {
        let input = report.object("input_tokens_details")?;
        draft.usage = Usage {
            input_tokens: report.count("input_tokens").unwrap_or(0),
            output_tokens: report.count("output_tokens").unwrap_or(0),
            cache_read_tokens: input.count("cached_tokens").unwrap_or(0),
            cache_write_tokens: input.count("cache_write_tokens").unwrap_or(0),
            reasoning_tokens: report
                .object("output_tokens_details")?
                .count("reasoning_tokens")
                .unwrap_or(0),
            billed_usd: report.number("cost").filter(|_| !report.is_true("is_byok")),
        };
        if self.dialect == Dialect::Xai {
            draft.uncapped_tokens = draft.usage.reasoning_tokens;
        }
        Ok(())
    }
}

impl Item {
    fn identify(&mut self, stated: &Object, draft: &mut Draft, progress: Progress) -> Read<()> {
        if self.kind == Kind::Call {
            draft.name_call(self.position, &stated.text("name")?, progress);
            let id = stated.text("call_id")?;
            if let Some(call) = draft.calls.get_mut(self.position).filter(|call| call.id.is_empty())
            {
                call.id = id.as_ref().into();
                draft.content(id.len());
            }
        }
        Ok(())
    }

    /// Takes in the item as finally stated, which may happen twice.
    fn complete(&mut self, stated: &Object, draft: &mut Draft, progress: Progress) -> Read<()> {
        if matches!(self.kind, Kind::Message | Kind::Call) {
            if stated.text("status")? == "incomplete" {
                draft.fail(Fault { is_generic: true, ..Fault::length() });
            }
            if self.echo.is_empty() {
                self.echo = stated.pick(&["id", "phase"])?;
                draft.stored(self.echo.values().filter_map(Value::as_str).map(str::len).sum());
            }
        }
        match self.kind {
            Kind::Message => self.reconcile_text(stated, draft, progress)?,
            Kind::Call => {
                self.identify(stated, draft, progress)?;
                self.reconcile_arguments(&stated.text_or_json("arguments")?, draft);
            }
            _ if self.whole => {}
            Kind::Image => draft.push_image(
                stated,
                "result",
                &image::mime_of(&stated.text("output_format")?),
                "",
            ),
            Kind::Opaque => {
                draft.content(stated.size());
                self.echo = stated.to_map()?;
            }
        }
        self.whole = true;
        Ok(())
    }

    fn push_text(&mut self, text: &str, draft: &mut Draft, progress: Progress) {
        self.text.push_str(text);
        draft.push_text(text, progress);
    }

    fn reconcile_text(
        &mut self,
        stated: &Object,
        draft: &mut Draft,
        progress: Progress,
    ) -> Read<()> {
        let mut text = String::new();
        for part in stated.objects("content")? {
            match &*part.text("type")? {
                "output_text" => text.push_str(&part.text("text")?),
                "refusal" => draft.fail(Fault::refused()),
                _ => {}
            }
        }
        match text.strip_prefix(&self.text) {
            Some(rest) => self.push_text(rest, draft, progress),
            None if text.is_empty() || text.trim() == self.text.trim() => {}
            None => draft.flaw("its text was told in two ways that disagree"),
        }
        Ok(())
    }

    fn reconcile_arguments(&mut self, stated: &str, draft: &mut Draft) {
        self.whole = true;
        let streamed = draft.arguments(self.position);
        let same_value = || {
            json::strict(stated)
                .is_ok_and(|value| json::strict(streamed).is_ok_and(|other| other == value))
        };
        match stated.strip_prefix(streamed) {
            Some(rest) => draft.push_arguments(self.position, rest),
            None if stated.is_empty() || same_value() => {}
            None => draft.flaw("a call's arguments were told in two ways that disagree"),
        }
    }
}
