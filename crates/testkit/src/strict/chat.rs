//! What the servers that speak Chat Completions refuse.
//!
//! Sources: the request types of openai 3.76.1, mistralai 3.14.0 and groq 1.7.0;
//! https://api-docs.deepseek.com/guides/thinking_mode. The rules on order and on GPT's tools, and
//! most wording, come from users' reports.

use std::sync::LazyLock;

use serde_json::Value;

use super::shape::{Slack, Table};
use super::signature::open;
use super::{Asked, Vendor, Verdict, gemini, images, is_empty, list, text, tools};

/// Every server reads these, and most pass over what they do not know.
const COMMON: &str = "
@request model!:str messages!:[@message/role] stream:bool stream_options:obj tools:[@tool/type]
  max_tokens:int max_completion_tokens:int temperature:num reasoning_effort:str
@message=system content!:str|[@part/type] name
@message=developer content!:str|[@part/type] name
@message=user content!:str|[@part/type] name
@message=assistant content:str|[@part/type] tool_calls:[@call] *
@message=tool content!:str|[@part/type] tool_call_id!:str name
@part=text text!:str *
@part=image_url image_url!:@image *
@part=file * @part=input_audio * @part=refusal *
@image url!:str detail:auto|low|high|original
@call id!:str type!:function function!:@called *
@called name!:str arguments!:str
@tool=function function!:@function
@function name!:str description:str parameters:obj strict:bool
";
const OTHERS: &str = "@part=* * @tool=* *";
const OPENAI: &str = "
@request model!:str messages!:[@message/role] stream:bool stream_options:@stream tools:[@tool/type]
  tool_choice:none|auto|required|obj max_tokens:int max_completion_tokens:int temperature:num
  top_p:num n:int reasoning_effort:none|minimal|low|medium|high|xhigh|max store:bool
  verbosity:low|medium|high parallel_tool_calls:bool prompt_cache_key:str prompt_cache_options:obj
  prompt_cache_retention:in_memory|24h modalities:[str] audio frequency_penalty function_call
  functions logit_bias logprobs metadata moderation prediction presence_penalty response_format
  safety_identifier seed service_tier stop top_logprobs user web_search_options
@stream include_usage:bool include_obfuscation:bool
@tool=custom custom!:obj
";
const GROQ: &str = "
@request model!:str messages!:[@message/role] stream:bool stream_options:obj tools:[@tool/type]
  tool_choice:none|auto|required|obj max_tokens:int max_completion_tokens:int temperature:num
  top_p:num n:int reasoning_effort:none|default|low|medium|high reasoning_format:hidden|raw|parsed
  include_reasoning:bool parallel_tool_calls:bool citation_options compound_custom documents
  disable_tool_validation exclude_domains include_domains frequency_penalty function_call functions
  logit_bias logprobs metadata presence_penalty response_format search_settings seed service_tier
  stop store top_logprobs user
@message=assistant content:str|[@part/type] tool_calls:[@call] reasoning:str function_call name
@part=text text!:str
@tool=* *
";
const MISTRAL: &str = "
@request model!:str messages!:[@message/role] stream:bool tools:[@tool/type]
  tool_choice:none|auto|any|required|obj max_tokens:int temperature:num top_p:num n:int
  reasoning_effort:none|minimal|low|medium|high|xhigh|max prompt_cache_key:str
  parallel_tool_calls:bool stop random_seed metadata response_format presence_penalty
  frequency_penalty min_tokens repetition_penalty top_k logprobs top_logprobs prompt_logprobs
  top_prompt_logprobs prediction prompt_mode guardrails service_tier watermarking safe_prompt
@message=assistant content:str|[@part/type] tool_calls:[@call] prefix:bool
@part=text text!:str
@part=image_url image_url!:str|@image
@part=thinking thinking!:[@part/type] signature:str closed:bool
@part=reference * @part=document_url *
@tool= function!:@function
@call id:str type:str index:int function!:@called
@called name!:str arguments!:str|obj
@function name!:str parameters!:obj description:str strict:bool
";
static TABLES: LazyLock<[Table; 4]> =
    LazyLock::new(|| [OPENAI, GROQ, MISTRAL, OTHERS].map(|own| Table::new(&[COMMON, own])));

pub(super) fn check(asked: &Asked) -> Verdict {
    let body = &asked.body;
    let (table, unknown_fields) = match asked.vendor {
        vendor if vendor.is_openai() => (&TABLES[0], false),
        Vendor::Groq => (&TABLES[1], false),
        Vendor::Mistral => (&TABLES[2], false),
        _ => (&TABLES[3], true),
    };
    table.check(body, Slack { unknown_fields, nulls: true })?;
    let messages = list(&body["messages"]);
    need!(!messages.is_empty(), "Invalid 'messages': empty array.");
    calls(asked, messages)?;
    pictures(asked, messages)?;
    let names = functions(body).map(|it| text(&it["name"]));
    if matches!(asked.vendor, Vendor::DeepSeek | Vendor::Mistral | Vendor::Xai) {
        need!(tools::repeated(names).is_none(), "Tool names must be unique.");
    }
    match asked.vendor {
        vendor if vendor.is_openai() => openai(asked, messages),
        Vendor::Mistral => mistral(body, messages),
        Vendor::DeepSeek => deepseek(asked, messages),
        Vendor::OpenRouter => openrouter(messages),
        Vendor::Gemini => google(asked, messages),
        _ => Ok(()),
    }
}

fn functions(body: &Value) -> impl Iterator<Item = &Value> {
    list(&body["tools"]).iter().filter_map(|tool| tool.get("function"))
}

fn calls(asked: &Asked, messages: &[Value]) -> Verdict {
    let mut waiting: Vec<&str> = Vec::new();
    let answered = |waiting: &[&str]| {
        need!(
            waiting.is_empty() || asked.vendor != Vendor::Mistral,
            "Not the same number of function calls and responses"
        );
        need!(
            waiting.is_empty(),
            "An assistant message with 'tool_calls' must be followed by tool messages responding \
             to each 'tool_call_id'. The following tool_call_ids did not have response messages: {}",
            waiting.join(", ")
        );
        Ok(())
    };
    for message in messages {
        if message["role"] == "tool" {
            let found = waiting.iter().position(|id| message["tool_call_id"] == *id);
            need!(
                found.is_some(),
                "Invalid parameter: messages with role 'tool' must be a response to a preceeding \
                 message with 'tool_calls'."
            );
            waiting.remove(found.unwrap());
            continue;
        }
        answered(&waiting)?;
        waiting = list(&message["tool_calls"]).iter().map(|call| text(&call["id"])).collect();
        need!(
            !message["content"].is_null() || !waiting.is_empty(),
            "Invalid assistant message: content or tool_calls must be set"
        );
    }
    answered(&waiting)
}

fn pictures(asked: &Asked, messages: &[Value]) -> Verdict {
    let mut count = 0;
    for (index, message) in messages.iter().enumerate() {
        let parts = list(&message["content"]).iter();
        for image in parts.map(|part| &part["image_url"]).filter(|it| !it.is_null()) {
            need!(
                message["role"] == "user" || !asked.vendor.is_openai(),
                "Invalid 'messages[{index}]'. Image URLs are only allowed for messages with role \
                 'user'."
            );
            images::check_url(text(image.get("url").unwrap_or(image)))?;
            count += 1;
        }
    }
    let most = match asked.vendor {
        Vendor::Groq => 5,
        Vendor::Mistral => 8,
        _ => usize::MAX,
    };
    need!(count <= most, "Too many images provided. This model supports up to {most} images");
    Ok(())
}

fn openai(asked: &Asked, messages: &[Value]) -> Verdict {
    let (body, version) = (&asked.body, asked.version("gpt-"));
    functions(body).try_for_each(|function| tools::openai_function(function, 64))?;
    let count = list(&body["tools"]).len();
    need!(
        count <= 128,
        "Invalid 'tools': array too long. Expected an array with maximum length 128, but got an \
         array with length {count} instead."
    );
    for (field, owner) in
        [("tool_choice", "tools"), ("parallel_tool_calls", "tools"), ("stream_options", "stream")]
    {
        need!(
            body[field].is_null() || body[owner] == true || !is_empty(&body[owner]),
            "Invalid value for '{field}': '{field}' is only allowed when '{owner}' is specified."
        );
    }
    for (index, message) in messages.iter().enumerate() {
        need!(
            message["tool_calls"].as_array().is_none_or(|calls| !calls.is_empty()),
            "Invalid 'messages[{index}].tool_calls': empty array."
        );
        need!(
            list(&message["tool_calls"]).iter().all(|call| text(&call["id"]).len() <= 40),
            "Invalid 'messages[{index}].tool_calls[].id': string too long. Expected a string with \
             maximum length 40."
        );
    }
    need!(
        version < Some((5, 0)) || body["max_tokens"].is_null(),
        "Unsupported parameter: 'max_tokens' is not supported with this model. Use \
         'max_completion_tokens' instead."
    );
    // From 5.6 on the default is to reason, so leaving the field out does not help.
    let reasons = match body["reasoning_effort"].as_str() {
        Some(effort) => effort != "none" && version >= Some((5, 4)),
        None => version >= Some((5, 6)),
    };
    need!(
        !reasons || functions(body).next().is_none(),
        "Function tools with reasoning_effort are not supported for {} in /v1/chat/completions. \
         To use function tools, use /v1/responses or set reasoning_effort to 'none'.",
        asked.model
    );
    let most = match version {
        Some((4, 1)) => 32_768,
        Some((5.., _)) => 128_000,
        _ if asked.model.starts_with("gpt-4o") => 16_384,
        _ => u64::MAX,
    };
    let (_, cap) = asked.cap();
    need!(
        cap <= most,
        "max_tokens is too large: {cap}. This model supports at most {most} completion tokens, \
         whereas you provided {cap}."
    );
    super::responses::openai_settings(asked, &body["reasoning_effort"])
}

fn mistral(body: &Value, messages: &[Value]) -> Verdict {
    for name in functions(body).map(|it| text(&it["name"])) {
        need!(
            tools::is_plain(&name.replace('.', "_"), 256),
            "Function name was {name} but must be a-z, A-Z, 0-9, or contain underscores and dashes."
        );
    }
    let mut before = "";
    for message in messages {
        let role = text(&message["role"]);
        need!(
            role != "developer"
                && !matches!((before, role), ("tool", "user" | "system") | ("assistant", "system")),
            "Unexpected role '{role}' after role '{before}'"
        );
        before = role;
        need!(
            role != "assistant"
                || !is_empty(&message["content"])
                || !is_empty(&message["tool_calls"]),
            "Assistant message must have either content or tool_calls, but not none."
        );
        for id in list(&message["tool_calls"]).iter().map(|call| text(&call["id"])) {
            need!(
                id.len() == 9 && id.bytes().all(|it| it.is_ascii_alphanumeric()),
                "Tool call id was {id} but must be a-z, A-Z, 0-9, with a length of 9."
            );
        }
        for chunk in list(&message["content"]) {
            let signature = chunk["signature"].as_str();
            need!(
                signature.is_none_or(|it| open("mistral", "", it).is_some()),
                "Invalid signature in thinking chunk."
            );
        }
    }
    need!(
        before != "assistant" || messages[messages.len() - 1]["prefix"] == true,
        "Expected last role User or Tool (or Assistant with prefix True) for serving but got assistant"
    );
    Ok(())
}

fn deepseek(asked: &Asked, messages: &[Value]) -> Verdict {
    let thinks = match text(&asked.body["thinking"]["type"]) {
        "" => asked.model != "deepseek-chat",
        kind => kind == "enabled",
    };
    for message in messages {
        need!(message["role"] != "developer", "messages.role: unknown variant `developer`");
        need!(
            !thinks || is_empty(&message["tool_calls"]) || message["reasoning_content"].is_string(),
            "The `reasoning_content` in the thinking mode must be passed back to the API."
        );
    }
    Ok(())
}

fn openrouter(messages: &[Value]) -> Verdict {
    for detail in messages.iter().flat_map(|it| list(&it["reasoning_details"])) {
        let signature = detail["signature"].as_str();
        need!(
            signature.is_none_or(|it| open("openrouter", text(&detail["text"]), it).is_some()),
            "Provider returned error: Invalid `signature` in `thinking` block"
        );
    }
    Ok(())
}

fn google(asked: &Asked, messages: &[Value]) -> Verdict {
    let turn = messages.iter().rposition(|it| it["role"] == "user").unwrap_or(0);
    for (index, message) in messages.iter().enumerate() {
        let Some(call) = message["tool_calls"].get(0) else { continue };
        let signature = &call["extra_content"]["google"]["thought_signature"];
        gemini::signed(asked, signature, (index > turn).then_some(&call["function"]))?;
    }
    Ok(())
}
