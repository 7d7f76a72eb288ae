//! Reads a Gemini stream. It has no end marker, and `STOP` can come with more to follow.

use serde_json::{Map, Value};

use super::Reader;
use crate::Usage;
use crate::draft::{Draft, Progress};
use crate::failure::ResponseOrigin;
use crate::fault::Fault;
use crate::json::{Object, Read, Unreadable};
use crate::limits::JSON_DEPTH;
use crate::message::Slot;

const SIGNATURE: &str = "thoughtSignature";

#[derive(Default)]
pub(super) struct GeminiReader {
    /// A call whose arguments Vertex is sending value by value.
    partial: Option<PartialCall>,
}

struct PartialCall {
    position: usize,
    arguments: Value,
    /// The path of a string that will go on.
    open_string: Option<String>,
}

impl Reader for GeminiReader {
    fn read(
        &mut self,
        event: &Object,
        draft: &mut Draft,
        _: &ResponseOrigin,
        progress: Progress,
    ) -> Read<()> {
        read_usage(&event.object("usageMetadata")?, draft);
        if event.object("promptFeedback")?.has("blockReason") {
            draft.fail(Fault::refused());
        }
        for candidate in event.objects("candidates")? {
            if candidate.count("index").is_some_and(|index| index != 0) {
                draft.flaw("it holds more than the one candidate asked for");
                continue;
            }
            let parts = candidate.object("content")?.objects("parts")?;
            // The finish value beside unreadable content still says how the stream ended.
            let content = parts.iter().try_for_each(|part| self.read_part(part, draft, progress));
            draft.items(draft.slots.len());
            match &*candidate.text_or_json("finishReason")? {
                "" => {}
                "STOP" => draft.finished = true,
                "MAX_TOKENS" => draft.fail(Fault::length()),
                "SAFETY"
                | "RECITATION"
                | "LANGUAGE"
                | "BLOCKLIST"
                | "PROHIBITED_CONTENT"
                | "SPII"
                | "IMAGE_SAFETY"
                | "IMAGE_PROHIBITED_CONTENT"
                | "IMAGE_RECITATION" => draft.fail(Fault::refused()),
                value @ ("MALFORMED_FUNCTION_CALL"
                | "UNEXPECTED_TOOL_CALL"
                | "TOO_MANY_TOOL_CALLS"
                | "MALFORMED_RESPONSE") => {
                    draft.fail(Fault::malformed(value));
                }
                other => draft.fail(Fault::unknown_finish(other)),
            }
            content?;
        }
        Ok(())
    }

    fn close(self: Box<Self>, draft: &mut Draft) {
        if self.partial.is_some() {
            draft.flaw("a tool call was begun and never finished");
        }
    }
}

impl GeminiReader {
    fn read_part(&mut self, part: &Object, draft: &mut Draft, progress: Progress) -> Read<()> {
        let (text, thought) = (part.text("text")?, part.is_true("thought"));
        draft.stored(part.raw(SIGNATURE).map_or(0, str::len));
        if part.has("inlineData") {
            // A thinking model's interim sketches are no part of its answer.
            if !thought {
                let blob = part.object("inlineData")?;
                draft.push_image(
                    &blob,
                    "data",
                    &blob.text("mimeType")?,
                    &blob.text("displayName")?,
                );
            }
        } else if thought {
            draft.push_reasoning(&text, progress);
            // Unsigned thoughts are summaries for the reader; the model does not need them back.
            if part.has(SIGNATURE) {
                draft.slots.push(Slot::Opaque { value: part.to_map()?.into() });
            }
        } else if part.has("functionCall") {
            draft.push_text(&text, progress);
            self.read_call(part, &part.object("functionCall")?, draft, progress)?;
        } else if part.has("text") || part.size() == 0 {
            draft.push_text(&text, progress);
            let fields = part.pick(&[SIGNATURE])?;
            match draft.slots.last_mut() {
                Some(Slot::Text { bytes, fields: last })
                    if last.is_empty() && fields.is_empty() =>
                {
                    *bytes += text.len()
                }
                _ => draft.slots.push(Slot::Text { bytes: text.len(), fields }),
            }
        } else {
            draft.content(part.size());
            draft.slots.push(Slot::Opaque { value: part.to_map()?.into() });
        }
        Ok(())
    }

    fn read_call(
        &mut self,
        part: &Object,
        call: &Object,
        draft: &mut Draft,
        progress: Progress,
    ) -> Read<()> {
        let name = call.text("name")?;
        let mut partial = match self.partial.take() {
            Some(partial) if name.is_empty() => partial,
            Some(_) => return Err(Unreadable),
            None => {
                let position = draft.start_call(&call.text("id")?);
                draft.name_call(position, &name, progress);
                let mut fields = part.pick(&[SIGNATURE])?;
                fields.extend(call.pick(&["id"])?);
                draft.slots.push(Slot::Call { fields });
                PartialCall { position, arguments: Value::Null, open_string: None }
            }
        };
        draft.push_arguments(partial.position, call.raw("args").unwrap_or_default());
        for argument in call.objects("partialArgs")? {
            draft.content(argument.size());
            partial.set(&argument)?;
        }
        if call.is_true("willContinue") {
            self.partial = Some(partial);
        } else if partial.open_string.is_some() {
            return Err(Unreadable);
        } else if !partial.arguments.is_null() {
            draft.push_arguments(partial.position, &partial.arguments.to_string());
        }
        Ok(())
    }
}

impl PartialCall {
    fn set(&mut self, argument: &Object) -> Read<()> {
        let path = argument.text("jsonPath")?;
        let open = self.open_string.take();
        if open.as_ref().is_some_and(|open| *open != path) {
            return Err(Unreadable);
        }
        match locate(&mut self.arguments, &path).ok_or(Unreadable)? {
            Value::String(text) if open.is_some() => text.push_str(&argument.text("stringValue")?),
            place @ Value::Null => {
                let given = argument.pick(&["stringValue", "numberValue", "boolValue"])?;
                *place = given.into_values().next().unwrap_or_default();
            }
            _ => return Err(Unreadable),
        }
        self.open_string = argument.is_true("willContinue").then(|| path.into_owned());
        Ok(())
    }
}

/// Follows a path such as `$.edits[0]['old text']`, making what is missing. Arrays grow by one.
fn locate<'a>(mut place: &'a mut Value, path: &str) -> Option<&'a mut Value> {
    let mut rest = path.strip_prefix('$')?;
    for _ in 0..JSON_DEPTH {
        let key;
        if let Some(after) = rest.strip_prefix('.') {
            (key, rest) = after.split_at(after.find(['.', '[']).unwrap_or(after.len()));
        } else if let Some(after) = rest.strip_prefix("['") {
            (key, rest) = after.split_once("']")?;
        } else if let Some(after) = rest.strip_prefix('[') {
            (key, rest) = after.split_once(']')?;
            if place.is_null() {
                *place = Value::Array(Vec::new());
            }
            let (array, index) = (place.as_array_mut()?, key.parse().ok()?);
            if index == array.len() {
                array.push(Value::Null);
            }
            place = array.get_mut::<usize>(index)?;
            continue;
        } else {
            return rest.is_empty().then_some(place);
        }
        if place.is_null() {
            *place = Map::new().into();
        }
        place = place.as_object_mut()?.entry(key).or_insert(Value::Null);
    }
    None
}

fn read_usage(report: &Object, draft: &mut Draft) {
    let count = |name: &str| report.count(name).unwrap_or(0);
    let usage = Usage {
        input_tokens: count("promptTokenCount").saturating_add(count("toolUsePromptTokenCount")),
        output_tokens: count("candidatesTokenCount").saturating_add(count("thoughtsTokenCount")),
        cache_read_tokens: count("cachedContentTokenCount"),
        reasoning_tokens: count("thoughtsTokenCount"),
        ..Usage::default()
    };
    if usage != Usage::default() && usage.output_tokens >= draft.usage.output_tokens {
        draft.usage = usage;
    }
}
