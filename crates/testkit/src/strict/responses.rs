//! What OpenAI's Responses API refuses, with a key and with a ChatGPT plan.
//!
//! Sources: `types/responses/` in openai 3.76.1;
//! https://developers.openai.com/siwc/token-sharing-open-source/preview-limitations. Most wording,
//! and the rule that a call's namespace must come back, come from users' reports.

use std::sync::LazyLock;

use serde_json::Value;

use super::shape::{Slack, Table};
use super::signature::open;
use super::{Asked, Fault, Vendor, Verdict, images, list, text, tools};

const FIELDS: &str = "
@request model!:str input:str|[@item/type] instructions:str stream:bool store:bool
  max_output_tokens:int tools:[@tool/type] tool_choice:none|auto|required|obj reasoning:@reasoning
  include:[str] parallel_tool_calls:bool prompt_cache_key:str prompt_cache_options:obj
  prompt_cache_retention:in_memory|24h stream_options:@stream temperature:num top_p:num text:@text
  truncation:auto|disabled previous_response_id:str access_programs background background_options
  context_management conversation image max_tool_calls metadata moderation multi_agent prompt
  safety_identifier service_tier storage_routing top_logprobs user
@stream include_obfuscation:bool
@text format:obj verbosity:low|medium|high
@reasoning effort:none|minimal|low|medium|high|xhigh|max summary:auto|concise|detailed
  context:auto|current_turn|all_turns generate_summary mode experimental
@tool=function name!:str parameters:obj description:str strict:bool allowed_callers defer_loading
  output_schema async
@tool=custom name!:str description:str format:obj allowed_callers defer_loading async
@tool=namespace name!:str description!:str tools!:[@tool/type]
@tool=* type! *
@item= role!:user|assistant|system|developer content!:str|[@part/type] phase:commentary|final_answer
  id:str status
@item=message role!:user|assistant|system|developer content!:str|[@part/type]
  phase:commentary|final_answer id:str status
@item=function_call call_id!:str name!:str arguments!:str id:str namespace:str status caller
@item=custom_tool_call call_id!:str name!:str input!:str id:str namespace:str status caller
@item=function_call_output call_id!:str output!:str|[@part/type] id name namespace status caller
@item=custom_tool_call_output call_id!:str output!:str|[@part/type] id caller
@item=reasoning id:str summary!:[@summary/type] encrypted_content:str content status
@item=additional_tools role!:developer tools!:[@tool/type] id
@item=* *
@summary=summary_text text!:str
@part=input_text text!:str prompt_cache_breakpoint
@part=input_image image_url:str file_id:str detail:auto|low|high|original prompt_cache_breakpoint
@part=output_text text!:str annotations logprobs
@part=refusal refusal!:str
@part=input_file *
";
static TABLE: LazyLock<Table> = LazyLock::new(|| Table::new(&[FIELDS]));

const NOT_ON_A_PLAN: &str = "background conversation max_output_tokens max_tool_calls metadata
  moderation multi_agent previous_response_id prompt prompt_cache_retention safety_identifier
  temperature top_logprobs top_p truncation user";
const TOOLS_NOT_ON_A_PLAN: &str = "function custom image_generation file_search code_interpreter
  computer computer_use_preview mcp tool_search";

pub(super) fn check(asked: &Asked) -> Verdict {
    let (body, openai) = (&asked.body, asked.vendor.is_openai());
    TABLE.check(body, Slack { unknown_fields: !openai, nulls: true })?;
    if asked.vendor == Vendor::ChatGptPlan {
        plan(body)?;
    }
    let stored = ["previous_response_id", "conversation", "prompt"].map(|it| !body[it].is_null());
    if !stored.contains(&true) {
        need!(!super::is_empty(&body["input"]), "Missing required parameter: 'input'.");
        calls(list(&body["input"]))?;
    }
    for (index, item) in list(&body["input"]).iter().enumerate() {
        parts(item)?;
        reasoning(asked, index, item)?;
        if openai {
            names(body, index, item)?;
        }
    }
    if !openai {
        return Ok(());
    }
    let ids = list(&body["input"]).iter().filter_map(|item| item["id"].as_str());
    if let Some(id) = tools::repeated(ids) {
        return Err(Fault::new(format!("Duplicate item found with id {id}.")));
    }
    let mut functions = offered(body).map(|it| it.1).filter(|tool| tool["type"] == "function");
    functions.try_for_each(|function| tools::openai_function(function, 128))?;
    need!(
        body["max_output_tokens"].as_i64().is_none_or(|cap| cap >= 16),
        "Invalid 'max_output_tokens': integer below minimum value. Expected a value >= 16."
    );
    openai_settings(asked, &body["reasoning"]["effort"])
}

/// Checks the settings that both of OpenAI's protocols have.
pub(super) fn openai_settings(asked: &Asked, effort: &Value) -> Verdict {
    need!(
        text(&asked.body["prompt_cache_key"]).len() <= 64,
        "Invalid 'prompt_cache_key': string too long. Expected a string with maximum length 64."
    );
    let (Some(version), Some(effort)) = (asked.version("gpt-"), effort.as_str()) else {
        return Ok(());
    };
    let supported = match effort {
        "minimal" => version == (5, 0),
        "none" => version >= (5, 1),
        "xhigh" => version >= (5, 2) || asked.model.contains("codex-max"),
        "max" => version >= (5, 6),
        _ => version >= (5, 0),
    };
    need!(
        supported,
        "Unsupported value: '{effort}' is not supported with the '{}' model.",
        asked.model
    );
    Ok(())
}

/// Returns each tool with its namespace.
fn offered(body: &Value) -> impl Iterator<Item = (Option<&str>, &Value)> {
    let added = list(&body["input"]).iter().flat_map(|item| list(&item["tools"]));
    list(&body["tools"]).iter().chain(added).flat_map(|tool| {
        let inner = list(&tool["tools"]).iter().map(|it| (tool["name"].as_str(), it));
        inner.chain((tool["type"] != "namespace").then_some((None, tool)))
    })
}

/// Returns the namespace that a call of the tool `name` carries.
pub(crate) fn namespace<'a>(body: &'a Value, name: &str) -> Option<&'a str> {
    offered(body).filter(|(_, tool)| tool["name"] == name).map(|it| it.0).min().flatten()
}

fn plan(body: &Value) -> Verdict {
    let refused =
        |tool: &Value| TOOLS_NOT_ON_A_PLAN.split_whitespace().any(|it| tool["type"] == it);
    let broken = [
        ("store", body["store"] != false),
        ("stream", body["stream"] != true),
        ("input", !body["input"].is_array()),
        ("input", list(&body["input"]).iter().any(|item| item["role"] == "system")),
        ("tools", list(&body["tools"]).iter().any(refused)),
    ];
    let sent = NOT_ON_A_PLAN.split_whitespace().map(|name| (name, body.get(name).is_some()));
    match sent.chain(broken).find(|it| it.1) {
        Some((name, _)) => Err(Fault::new(format!("Unsupported parameter or value: {name}"))
            .code("subscription_sharing_unsupported_capability")
            .inside(name)),
        None => Ok(()),
    }
}

fn calls(items: &[Value]) -> Verdict {
    let mut waiting = Vec::new();
    for item in items {
        let (kind, id) = (text(&item["type"]), text(&item["call_id"]));
        match kind {
            "function_call" | "custom_tool_call" => waiting.push((kind, id)),
            "function_call_output" | "custom_tool_call_output" => {
                let call = (kind.trim_end_matches("_output"), id);
                let found = waiting.iter().position(|it| *it == call);
                need!(
                    found.is_some(),
                    "No tool call found for {} with call_id {id}.",
                    kind.replace('_', " ")
                );
                waiting.remove(found.unwrap());
            }
            _ => {}
        }
    }
    let Some((kind, id)) = waiting.first() else { return Ok(()) };
    Err(Fault::new(format!("No tool output found for {} {id}.", kind.replace('_', " "))))
}

fn parts(item: &Value) -> Verdict {
    if item["type"] == "reasoning" {
        return Ok(());
    }
    for part in list(&item["content"]).iter().chain(list(&item["output"])) {
        let kind = text(&part["type"]);
        let (fits, supported) = match text(&item["role"]) {
            "assistant" => (!kind.starts_with("input_"), "'output_text' and 'refusal'"),
            _ => (kind.starts_with("input_"), "'input_text', 'input_image' and 'input_file'"),
        };
        need!(fits, "Invalid value: '{kind}'. Supported values are: {supported}.");
        part["image_url"].as_str().map_or(Ok(()), images::check_url)?;
    }
    Ok(())
}

fn reasoning(asked: &Asked, index: usize, item: &Value) -> Verdict {
    if item["type"] != "reasoning" && item["type"] != "item_reference" {
        return Ok(());
    }
    let id = text(&item["id"]);
    match item["encrypted_content"].as_str() {
        Some(sealed) => {
            let maker = if asked.vendor == Vendor::Xai { "xai" } else { "openai" };
            if open(maker, "", sealed).is_none_or(|owner| !id.is_empty() && owner != id) {
                let words = format!("The encrypted content for item {id} could not be verified.");
                return Err(Fault::new(words).code("invalid_encrypted_content"));
            }
        }
        None if asked.body["store"] == false && asked.vendor.is_openai() && !id.is_empty() => {
            let words = format!(
                "Item with id '{id}' not found. Items are not persisted when `store` is set to \
                 false. Try again with `store` set to true, or remove this item from your input."
            );
            return Err(Fault::new(words).status(404));
        }
        None => {}
    }
    let next = asked.body["input"].get(index + 1);
    let followed = next.is_some_and(|it| it.get("role").is_none_or(|role| role == "assistant"));
    need!(
        followed || item["type"] != "reasoning" || !asked.vendor.is_openai(),
        "Item '{id}' of type 'reasoning' was provided without its required following item."
    );
    Ok(())
}

fn names(body: &Value, index: usize, item: &Value) -> Verdict {
    let kind = text(&item["type"]);
    let prefix = match kind {
        "message" => "msg",
        "reasoning" => "rs",
        "function_call" => "fc",
        "custom_tool_call" => "ctc",
        _ => return Ok(()),
    };
    need!(
        item["id"].as_str().is_none_or(|id| id.starts_with(prefix)),
        "Invalid 'input[{index}].id': {}. Expected an ID that begins with '{prefix}'.",
        item["id"]
    );
    let Some(name) = item["name"].as_str() else { return Ok(()) };
    need!(
        (1..=64).contains(&text(&item["call_id"]).len()),
        "Invalid 'input[{index}].call_id': expected a string with a length from 1 to 64."
    );
    need!(
        tools::is_plain(name, 128),
        "Invalid 'input[{index}].name': string does not match pattern '^[a-zA-Z0-9_-]+$'."
    );
    need!(
        item["namespace"].is_string() || namespace(body, name).is_none(),
        "Missing namespace for {kind} '{name}'. It does not exist in the default namespace. \
         Round-trip the model's {kind} item with its namespace field included."
    );
    Ok(())
}
