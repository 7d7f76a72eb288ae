//! What Gemini refuses, at Google's own address and at Vertex.
//!
//! Sources: `types.py` and `models.py` in google-genai 3.12.0;
//! https://ai.google.dev/gemini-api/docs/thought-signatures. Most wording comes from users' reports.

use std::sync::LazyLock;

use serde_json::Value;

use super::shape::{Slack, Table};
use super::signature::open;
use super::{Asked, Vendor, Verdict, images, list, text, tools};
use crate::reply::base64;

const FIELDS: &str = "
@request contents!:[@content] systemInstruction:@system tools:[@tool]|@tool toolConfig:obj
  generationConfig:@config safetySettings cachedContent labels model serviceTier store
  modelArmorConfig
@system role:str parts!:[@part]
@content role:user|model parts!:[@part]
@part text:str thought:bool thoughtSignature:str inlineData:@blob functionCall:@call
  functionResponse:@response fileData executableCode codeExecutionResult toolCall toolResponse
  mediaResolution mediaProcessing videoMetadata partMetadata documentMetadata imageMetadata
@blob mimeType!:str data!:str displayName:str
@call name!:str args:obj id:str
@response name!:str response!:obj id:str parts:[@media] willContinue scheduling
@media inlineData:@blob fileData mediaResolution mediaProcessing
@tool functionDeclarations:[@function] googleSearch googleSearchRetrieval googleMaps codeExecution
  urlContext fileSearch computerUse retrieval enterpriseWebSearch mcpServers
@function name!:str description:str parameters:@schema parametersJsonSchema:obj response
  responseJsonSchema behavior
@schema type:str properties:{@schema} items:@schema anyOf:[@schema] required:[str] enum:[str]
  description title default example format nullable pattern minimum maximum minItems maxItems
  minLength maxLength minProperties maxProperties propertyOrdering
@config maxOutputTokens:int temperature:num topP:num topK:num candidateCount:int stopSequences:[str]
  thinkingConfig:@thinking responseModalities:[str] responseMimeType responseSchema
  responseJsonSchema responseFormat responseLogprobs logprobs presencePenalty frequencyPenalty seed
  mediaResolution speechConfig imageConfig audioTimestamp routingConfig enableEnhancedCivicAnswers
@thinking includeThoughts:bool thinkingBudget:int
  thinkingLevel:minimal|low|medium|high|MINIMAL|LOW|MEDIUM|HIGH
";
static TABLE: LazyLock<Table> = LazyLock::new(|| Table::new(&[FIELDS]));

/// These stand in for a signature in history that another model wrote.
const WAIVERS: [&str; 2] =
    ["skip_thought_signature_validator", "context_engineering_is_the_way_to_go"];

/// Renames fields from snake case, which Google also reads. The caller's own data stays as it is.
pub(super) fn to_camel_case(value: &mut Value) {
    value.as_array_mut().into_iter().flatten().for_each(to_camel_case);
    let Some(fields) = value.as_object_mut() else { return };
    for (key, mut item) in std::mem::take(fields) {
        let mut words = key.split('_');
        let mut name = words.next().unwrap_or_default().to_owned();
        for mut letters in words.map(str::chars) {
            name.extend(
                letters.next().map(|it| it.to_ascii_uppercase()).into_iter().chain(letters),
            );
        }
        match (name.as_str(), &mut item) {
            ("args" | "response" | "parametersJsonSchema" | "responseJsonSchema", _) => {}
            ("properties", Value::Object(named)) => named.values_mut().for_each(to_camel_case),
            _ => to_camel_case(&mut item),
        }
        fields.insert(name, item);
    }
}

pub(super) fn check(asked: &Asked) -> Verdict {
    TABLE.check(&asked.body, Slack { nulls: true, ..Slack::default() })?;
    let contents = list(&asked.body["contents"]);
    need!(!contents.is_empty(), "* GenerateContentRequest.contents: contents is not specified");
    functions(&asked.body)?;
    config(asked)?;
    let prompt = |it: &Value| it["role"] != "model" && count(it, "functionResponse") == 0;
    let turn = contents.iter().rposition(prompt).unwrap_or(0);
    for (index, content) in contents.iter().enumerate() {
        let parts = list(&content["parts"]);
        need!(
            !parts.is_empty(),
            "* GenerateContentRequest.contents[{index}].parts: contents.parts must not be empty."
        );
        let first_call = parts.iter().position(|part| part["functionCall"].is_object());
        for (place, part) in parts.iter().enumerate() {
            let leads = index > turn && first_call == Some(place);
            signed(asked, &part["thoughtSignature"], leads.then_some(&part["functionCall"]))?;
            data(asked, index, part)?;
        }
    }
    calls(contents)
}

/// Checks a signature. Gemini 3 needs one on `leading`, the first call of a step in this turn.
pub(super) fn signed(asked: &Asked, signature: &Value, leading: Option<&Value>) -> Verdict {
    if let Some(signature) = signature.as_str() {
        let waived =
            WAIVERS.iter().any(|it| *it == signature || base64(it.as_bytes()) == signature);
        need!(waived || open("gemini", "", signature).is_some(), "Corrupted thought signature.");
    } else if let Some(call) = leading {
        need!(
            asked.version("gemini-") < Some((3, 0)),
            "Function call is missing a thought_signature in functionCall parts. This is required \
             for tools to work correctly. Additional data, function call `default_api:{}`.",
            text(&call["name"])
        );
    }
    Ok(())
}

fn is_before_3(asked: &Asked) -> bool {
    asked.version("gemini-").is_some_and(|version| version < (3, 0))
}

fn count(content: &Value, kind: &str) -> usize {
    list(&content["parts"]).iter().filter(|part| part[kind].is_object()).count()
}

fn data(asked: &Asked, index: usize, part: &Value) -> Verdict {
    let kinds = "text inlineData functionCall functionResponse fileData executableCode \
                 codeExecutionResult toolCall toolResponse";
    let held = kinds.split(' ').filter(|kind| !part[kind].is_null()).count();
    need!(
        held == 1 || (held == 0 && part["thoughtSignature"].is_string()),
        "* GenerateContentRequest.contents[{index}].parts.data: required oneof field 'data' must \
         have one initialized field"
    );
    let nested = list(&part["functionResponse"]["parts"]);
    need!(
        nested.is_empty() || !is_before_3(asked),
        "Multimodal function responses are not supported for this model."
    );
    for blob in nested.iter().chain([part]).map(|it| &it["inlineData"]) {
        let mime = text(&blob["mimeType"]);
        need!(
            !["image/png", "image/jpeg", "image/webp"].contains(&mime)
                || images::read_either_alphabet(text(&blob["data"])).is_some(),
            "Unable to process input image. Please retry or report in \
             https://developers.generativeai.google/guide/troubleshooting"
        );
    }
    Ok(())
}

fn calls(contents: &[Value]) -> Verdict {
    let mut waiting = 0;
    // Neighbouring contents of the model are one turn.
    let turns = contents.chunk_by(|one, next| one["role"] == "model" && next["role"] == "model");
    for (index, turn) in turns.chain([&[][..]]).enumerate() {
        let total = |kind| turn.iter().map(|content| count(content, kind)).sum::<usize>();
        let answers = total("functionResponse");
        need!(
            waiting > 0 || answers == 0,
            "Please ensure that function response turn comes immediately after a function call turn."
        );
        need!(
            answers == waiting,
            "Please ensure that the number of function response parts is equal to the number of \
             function call parts of the function call turn."
        );
        waiting = total("functionCall");
        need!(
            waiting == 0 || index > 0,
            "Please ensure that function call turn comes immediately after a user turn or after \
             a function response turn."
        );
    }
    Ok(())
}

fn functions(body: &Value) -> Verdict {
    let all = || list(&body["tools"]).iter().flat_map(|tool| list(&tool["functionDeclarations"]));
    for function in all() {
        let name = text(&function["name"]);
        need!(
            name.starts_with(|it: char| it.is_ascii_alphabetic() || it == '_')
                && tools::is_plain(&name.replace(['.', ':'], "_"), 128),
            "* GenerateContentRequest.tools.function_declarations.name: Invalid function name."
        );
        need!(
            function["parameters"].is_null() || function["parametersJsonSchema"].is_null(),
            "parameters_json_schema must not be set when parameters is set."
        );
    }
    let twice = tools::repeated(all().map(|it| text(&it["name"])));
    need!(twice.is_none(), "Duplicate function declaration found: {}", twice.unwrap());
    Ok(())
}

fn config(asked: &Asked) -> Verdict {
    let thinking = &asked.body["generationConfig"]["thinkingConfig"];
    let (level, budget) = (&thinking["thinkingLevel"], &thinking["thinkingBudget"]);
    need!(
        level.is_null() || budget.is_null(),
        "You can only set only one of thinking budget and thinking level."
    );
    need!(
        level.is_null() || !is_before_3(asked),
        "Thinking level is not supported for this model."
    );
    let pro = asked.model.starts_with("gemini-") && asked.model.contains("-pro");
    need!(!pro || *budget != 0, "Budget 0 is invalid. This model only works in thinking mode.");
    need!(
        !pro || !text(level).eq_ignore_ascii_case("minimal"),
        "Thinking level MINIMAL is not supported for this model."
    );
    let (_, cap) = asked.cap();
    need!(
        asked.vendor != Vendor::Vertex || cap <= 65_536,
        "Unable to submit request because it has a maxOutputTokens value of {cap} but the \
         supported range is from 1 (inclusive) to 65537 (exclusive)."
    );
    Ok(())
}
