//! What Anthropic's Messages API refuses, apart from thinking.
//!
//! Sources: `types/` and `lib/vertex/` in anthropic 2.25.0; the pages on vision, prompt caching and
//! tool use under https://platform.claude.com/docs. Most wording comes from users' reports.

use std::sync::LazyLock;

use serde_json::Value;

use super::shape::{Flaw, Slack, Table};
use super::{Asked, Fault, Vendor, Verdict, images, is_empty, list, text, tools};

const FIELDS: &str = "
@request model:str anthropic_version:str anthropic_beta:[str] max_tokens!:int
  messages!:[@message/role] system:str|[@system/type] stream:bool tools:[@tool/type]
  tool_choice:@choice/type thinking:@thinking/type output_config:@output metadata:@metadata
  cache_control:@cache|null stop_sequences:[str] temperature:num top_p:num top_k:int
  service_tier:auto|standard_only speed:standard|fast|null container diagnostics inference_geo
  context_management compaction mcp_servers fallbacks fallback_credit_token billing_policy
  resumption server_timeout_minutes thread
@metadata user_id:str|null
@output effort:low|medium|high|xhigh|max|null format task_budget
@cache type!:ephemeral ttl:5m|1h
@thinking=enabled budget_tokens!:int display:summarized|omitted|updates|titles|null block_binding:@binding|null
@thinking=adaptive display:summarized|omitted|updates|titles|null block_binding:@binding|null
@thinking=disabled
@thinking=between_tools
@binding prefix_mismatch_behavior:error|drop_block|null
@choice=auto disable_parallel_tool_use:bool
@choice=any disable_parallel_tool_use:bool
@choice=tool name!:str disable_parallel_tool_use:bool
@choice=none
@tool= name!:str input_schema!:@schema description:str cache_control:@cache|null strict:bool
  defer_loading:bool eager_input_streaming input_examples allowed_callers
@tool=custom name!:str input_schema!:@schema *
@tool=* *
@schema type!:object properties:obj|null required:[str]|null *
@system=text text!:str cache_control:@cache|null citations
@message=user content!:str|[@block/type]
@message=assistant content!:str|[@block/type]
@message=system content clear_at output_config
@block=text text!:str cache_control:@cache|null citations
@block=image source!:@source/type cache_control:@cache|null transformations
@block=tool_use id!:str name!:str input!:obj cache_control:@cache|null caller toolset_name
@block=tool_result tool_use_id!:str content:str|[@block/type] is_error:bool cache_control:@cache|null
  status toolset_name
@block=thinking thinking!:str signature!:str
@block=redacted_thinking data!:str
@block=document * @block=search_result * @block=server_tool_use * @block=web_search_tool_result *
@block=web_fetch_tool_result * @block=code_execution_tool_result * @block=advisor_tool_result *
@block=bash_code_execution_tool_result * @block=text_editor_code_execution_tool_result *
@block=tool_search_tool_result * @block=tool_reference * @block=mcp_tool_use *
@block=mcp_tool_result * @block=container_upload * @block=compaction *
@source=base64 data!:str media_type!:image/jpeg|image/png|image/gif|image/webp
@source=url url!:str
@source=file file_id!:str
";
static TABLE: LazyLock<Table> = LazyLock::new(|| Table::new(&[FIELDS]));

pub(super) fn check(asked: &Asked) -> Verdict {
    if asked.request.body.len() > 32 << 20 {
        return Err(Fault::new("Request exceeds the maximum size").status(413));
    }
    TABLE.check(&asked.body, Slack::default())?;
    envelope(asked)?;
    output_cap(asked)?;
    tool_list(&asked.body)?;
    messages(asked)?;
    calls(list(&asked.body["messages"]))?;
    cache_marks(&asked.body)?;
    pictures(asked)
}

/// Vertex takes the model in the path and the version in the body.
fn envelope(asked: &Asked) -> Verdict {
    let (needed, unknown): (_, &[_]) = match asked.vendor {
        Vendor::Vertex => ("anthropic_version", &["model"]),
        Vendor::Bedrock => ("model", &[]),
        _ => ("model", &["anthropic_version", "anthropic_beta"]),
    };
    if let Some(name) = unknown.iter().find(|name| asked.body.get(name).is_some()) {
        return Err(Fault::flawed(Flaw::Unknown, "").inside(name));
    }
    need!(asked.body.get(needed).is_some(), "{needed}: Field required");
    need!(
        asked.vendor != Vendor::Vertex || asked.body[needed] == "vertex-2023-10-16",
        "anthropic_version: Invalid API version"
    );
    Ok(())
}

fn output_cap(asked: &Asked) -> Verdict {
    let most = match asked.version("claude-") {
        None => i64::MAX,
        Some(version) if version >= (4, 6) => 128_000,
        Some((4, 0 | 1)) if asked.model.contains("opus") => 32_000,
        Some(version) if version >= (3, 7) => 64_000,
        Some(_) => 8192,
    };
    let cap = asked.body["max_tokens"].as_i64().unwrap_or(i64::MAX);
    need!(cap >= 0, "max_tokens: Input should be greater than or equal to 0");
    need!(
        cap <= most,
        "max_tokens: {cap} > {most}, which is the maximum allowed number of output tokens for {}",
        asked.model
    );
    Ok(())
}

fn tool_list(body: &Value) -> Verdict {
    let all = list(&body["tools"]);
    for (index, tool) in all.iter().enumerate().filter(|it| it.1.get("input_schema").is_some()) {
        need!(
            tools::is_plain(text(&tool["name"]), 128),
            "tools.{index}.custom.name: String should match pattern '^[a-zA-Z0-9_-]{{1,128}}$'"
        );
        need!(
            !tools::branches_at_top(&tool["input_schema"]),
            "tools.{index}.custom.input_schema: input_schema does not support oneOf, allOf, or \
             anyOf at the top level"
        );
    }
    let names = all.iter().filter_map(|tool| tool["name"].as_str());
    need!(tools::repeated(names).is_none(), "tools: Tool names must be unique.");
    Ok(())
}

fn messages(asked: &Asked) -> Verdict {
    let all = list(&asked.body["messages"]);
    need!(!all.is_empty(), "messages: at least one message is required");
    list(&asked.body["system"]).iter().try_for_each(|block| some_text("system", block))?;
    for (index, message) in all.iter().enumerate() {
        let content = &message["content"];
        if message["role"] == "system" {
            system_message(asked, all, index)?;
            continue;
        }
        let prefill = index + 1 == all.len() && message["role"] == "assistant";
        need!(
            prefill || !is_empty(content),
            "messages.{index}: all messages must have non-empty content except for the optional \
             final assistant message"
        );
        need!(
            prefill || content.as_str().is_none_or(|it| !it.trim().is_empty()),
            "messages: text content blocks must contain non-whitespace text"
        );
        let ends_in_text = list(content).last().is_none_or(|it| it["type"] == "text");
        need!(
            !prefill || !ends_in_text || asked.version("claude-") < Some((4, 6)),
            "This model does not support assistant message prefill. The conversation must end \
             with a user message."
        );
        for (place, block) in list(content).iter().enumerate() {
            let kind = text(&block["type"]);
            let role = match kind {
                "tool_use" | "thinking" | "redacted_thinking" => "assistant",
                "tool_result" | "image" => "user",
                _ => text(&message["role"]),
            };
            need!(
                message["role"] == role,
                "messages.{index}.content.{place}: `{kind}` blocks can only be in `{role}` messages"
            );
            need!(
                block["is_error"] != true || !is_empty(&block["content"]),
                "messages.{index}.content.{place}.tool_result: content cannot be empty if \
                 `is_error` is true"
            );
            with_inner(block).try_for_each(|it| some_text("messages", it))?;
        }
    }
    Ok(())
}

fn system_message(asked: &Asked, all: &[Value], index: usize) -> Verdict {
    let version = asked.version("claude-");
    let sonnet_5 = version == Some((5, 0)) && asked.model.contains("sonnet");
    need!(
        version.is_none_or(|it| it >= (4, 8)) && !sonnet_5,
        "role 'system' is not supported on this model"
    );
    let before = all[..index].iter().rfind(|it| it["role"] != "system");
    let placed = before.is_some_and(|it| it["role"] == "user")
        && all.get(index + 1).is_none_or(|it| it["role"] != "user");
    need!(
        placed || is_empty(&all[index]["content"]),
        "messages.{index}: role 'system' must follow a 'user' message, and precede an 'assistant' \
         message or end the array"
    );
    Ok(())
}

fn some_text(section: &str, block: &Value) -> Verdict {
    let Some(words) = block["text"].as_str() else { return Ok(()) };
    need!(!words.is_empty(), "{section}: text content blocks must be non-empty");
    need!(
        !words.trim().is_empty(),
        "{section}: text content blocks must contain non-whitespace text"
    );
    Ok(())
}

fn calls(all: &[Value]) -> Verdict {
    let mut open: Vec<&str> = Vec::new();
    let mut index = 0;
    // The API joins neighbouring messages of one role into a turn.
    for turn in all.chunk_by(|one, next| one["role"] == next["role"]) {
        let blocks = turn.iter().flat_map(|message| match &message["content"] {
            Value::Array(blocks) => blocks.as_slice(),
            words => std::slice::from_ref(words),
        });
        for (place, block) in blocks.enumerate() {
            if block["type"] == "tool_result" {
                let id = text(&block["tool_use_id"]);
                need!(
                    open.contains(&id),
                    "messages.{index}.content.{place}: unexpected `tool_use_id` found in \
                     `tool_result` blocks: {id}. Each `tool_result` block must have a \
                     corresponding `tool_use` block in the previous message."
                );
                open.retain(|it| *it != id);
            } else if block["type"] == "tool_use" {
                let (id, at) = (text(&block["id"]), format!("messages.{index}.content.{place}"));
                need!(
                    tools::is_plain(id, usize::MAX),
                    "{at}.tool_use.id: String should match pattern '^[a-zA-Z0-9_-]+$'"
                );
                need!(!open.contains(&id), "{at}: `tool_use` ids must be unique");
                open.push(id);
            } else if turn[0]["role"] != "assistant" {
                answered(&open, index)?;
            }
        }
        if turn[0]["role"] != "assistant" {
            answered(&open, index)?;
        }
        index += turn.len();
    }
    answered(&open, index)
}

fn answered(open: &[&str], index: usize) -> Verdict {
    need!(
        open.is_empty(),
        "messages.{}: `tool_use` ids were found without `tool_result` blocks immediately after: \
         {}. Each `tool_use` block must have a corresponding `tool_result` block in the next \
         message.",
        index - 1,
        open.join(", ")
    );
    Ok(())
}

fn with_inner(block: &Value) -> impl Iterator<Item = &Value> {
    list(&block["content"]).iter().chain([block])
}

fn blocks(body: &Value) -> impl Iterator<Item = &Value> {
    list(&body["messages"]).iter().flat_map(|it| list(&it["content"])).flat_map(with_inner)
}

fn cache_marks(body: &Value) -> Verdict {
    let all = list(&body["tools"]).iter().chain(list(&body["system"])).chain(blocks(body));
    let marks: Vec<_> =
        all.chain([body]).map(|it| &it["cache_control"]).filter(|it| it.is_object()).collect();
    need!(
        marks.len() <= 4,
        "A maximum of 4 blocks with cache_control may be provided. Found {}.",
        marks.len()
    );
    need!(
        marks.is_sorted_by_key(|mark| mark["ttl"] != "1h"),
        "a ttl='1h' cache_control block must not come after a ttl='5m' cache_control block."
    );
    Ok(())
}

fn pictures(asked: &Asked) -> Verdict {
    let all: Vec<_> = blocks(&asked.body).filter(|it| it["type"] == "image").collect();
    let most = if asked.version("claude-").is_some_and(|it| it < (4, 6)) { 100 } else { 600 };
    need!(all.len() <= most, "too many images and documents: {} > {most}", all.len());
    let megabytes = if matches!(asked.vendor, Vendor::Bedrock | Vendor::Vertex) { 5 } else { 10 };
    for source in all.iter().map(|it| &it["source"]).filter(|it| it["type"] == "base64") {
        let (data, mime) = (text(&source["data"]), text(&source["media_type"]));
        let at = "messages.content.image.source.base64";
        need!(
            data.len() <= megabytes << 20,
            "{at}: image exceeds {megabytes} MB maximum: {} bytes > {} bytes",
            data.len(),
            megabytes << 20
        );
        let image = images::read(data).ok_or_else(|| Fault::new("Could not process image"))?;
        need!(
            image.mime == mime,
            "{at}: The image was specified using the {mime} media type, but the image appears to \
             be a {} image",
            image.mime
        );
        need!(
            image.side <= 8000,
            "{at}.data: At least one of the image dimensions exceed max allowed size: 8000 pixels"
        );
        need!(
            image.side <= 2000 || all.len() <= 20,
            "{at}.data: At least one of the image dimensions exceed max allowed size for \
             many-image requests: 2000 pixels"
        );
    }
    Ok(())
}
