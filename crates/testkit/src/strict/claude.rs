//! How each generation of Claude thinks, and what its signatures bind. The account is a new one,
//! for which the binding is enforced.
//!
//! Sources: anthropic 2.25.0; `build-with-claude/preserved-thinking`, `thinking-troubleshooting`
//! and the models' migration guides under https://platform.claude.com/docs;
//! `skills/claude-api/shared/preserved-thinking-migration/causes.md` in
//! https://github.com/anthropics/skills.

use serde_json::{Value, json};

use super::signature::{hash, open, sign};
use super::{Asked, Fault, Verdict, list, text};
use crate::strict::prompt::{self, Section};

const BINDING_BETA: &str = "thinking-binding-controls-2026-08-01";

/// What the next thinking block is bound to.
#[derive(Default)]
pub(crate) struct Binding {
    prefix: String,
    /// The hash of the last signature that held.
    previous: String,
    /// The paths of the blocks that `drop_block` took out.
    pub(crate) dropped: Vec<String>,
}

pub(super) fn check(asked: &Asked) -> Result<Binding, Fault> {
    mode(asked)?;
    companions(asked)?;
    signatures(asked)?;
    if binds(asked) { binding(asked) } else { Ok(Binding::default()) }
}

/// Returns the text and the signature of the block that opens the reply, if there is one.
pub(crate) fn think(asked: &Asked, binding: &Binding, scripted: &str) -> Option<(String, String)> {
    let (thinking, version) = (&asked.body["thinking"], asked.version("claude-"));
    let thinks = match text(&thinking["type"]) {
        // Manual thinking opens every turn, whatever the script says.
        "enabled" => !scripted.is_empty() || turn(&asked.body).is_empty(),
        "disabled" => false,
        "" if version.is_some_and(|it| it < (5, 0)) => false,
        _ => !scripted.is_empty(),
    };
    let shown = match text(&thinking["display"]) {
        "" => version < Some((4, 7)) || thinking["type"] == "between_tools",
        display => display == "summarized",
    };
    let words = if shown { scripted } else { "" };
    let note = format!("{} {} {}", binding.prefix, binding.previous, asked.model);
    thinks.then(|| (words.to_owned(), sign("claude", words, &note)))
}

fn is_fable(asked: &Asked) -> bool {
    asked.model.contains("fable") || asked.model.contains("mythos")
}

fn binds(asked: &Asked) -> bool {
    asked.version("claude-") >= Some(if is_fable(asked) { (5, 1) } else { (5, 5) })
}

fn mode(asked: &Asked) -> Verdict {
    let Some(version) = asked.version("claude-") else { return Ok(()) };
    let is = |family, at| asked.model.contains(family) && version == at;
    let modes: &[&str] = match version {
        _ if is_fable(asked) => &["adaptive"],
        _ if is("sonnet", (5, 5)) => &["adaptive", "between_tools"],
        _ if is("haiku", (5, 5)) => &["adaptive", "disabled"],
        _ if version >= (5, 5) => &["adaptive"],
        _ if version >= (4, 7) => &["adaptive", "disabled"],
        (4, 6) => &["adaptive", "enabled", "disabled"],
        _ if version >= (3, 7) => &["enabled", "disabled"],
        _ => &["disabled"],
    };
    let kind = text(&asked.body["thinking"]["type"]);
    need!(
        kind != "adaptive" || modes.contains(&kind),
        "adaptive thinking is not supported on this model"
    );
    need!(
        kind.is_empty() || modes.contains(&kind),
        "\"thinking.type.{kind}\" is not supported for this model. Use \"thinking.type.{}\" and \
         \"output_config.effort\" to control thinking behavior.",
        if kind == "disabled" { modes[modes.len() - 1] } else { modes[0] }
    );
    let Some(effort) = asked.body["output_config"]["effort"].as_str() else { return Ok(()) };
    need!(
        version >= (4, 6) || is("opus", (4, 5)),
        "This model does not support the effort parameter."
    );
    need!(
        (effort != "xhigh" || version >= (4, 7)) && (effort != "max" || version >= (4, 6)),
        "This model does not support effort level '{effort}'."
    );
    let off = matches!(kind, "disabled" | "between_tools");
    need!(
        !(off && matches!(effort, "xhigh" | "max") && version >= (5, 0)) || is("sonnet", (5, 0)),
        "output_config.effort '{effort}' is not supported when thinking is disabled on this model."
    );
    Ok(())
}

fn has_beta(asked: &Asked, name: &str) -> bool {
    let headers = asked.request.headers.iter().filter(|it| it.0 == "anthropic-beta");
    let in_body = list(&asked.body["anthropic_beta"]).iter().map(text);
    headers.flat_map(|it| it.1.split(',')).chain(in_body).any(|it| it.trim() == name)
}

/// Checks the fields that must agree with the way of thinking.
fn companions(asked: &Asked) -> Verdict {
    let (body, thinking) = (&asked.body, &asked.body["thinking"]);
    let kind = text(&thinking["type"]);
    need!(
        thinking.get("block_binding").is_none() || has_beta(asked, BINDING_BETA),
        "thinking.{kind}.block_binding: Extra inputs are not permitted"
    );
    need!(
        match text(&thinking["display"]) {
            "updates" => has_beta(asked, "thinking-display-updates-2026-08-18"),
            "titles" => has_beta(asked, "thinking-display-titles-2026-12-01"),
            _ => true,
        },
        "thinking.{kind}.display: Input should be 'summarized' or 'omitted'"
    );
    let fixed = kind == "enabled" || asked.version("claude-") >= Some((4, 7));
    need!(
        !fixed || body["temperature"].as_f64().is_none_or(|it| it == 1.0),
        "`temperature` may only be set to 1 with this model or when thinking is enabled."
    );
    let forced = matches!(text(&body["tool_choice"]["type"]), "any" | "tool");
    need!(
        !forced || !binds(asked) || asked.model.contains("haiku"),
        "tool_choice: type \"tool\" and \"any\" are not supported for this model."
    );
    if kind != "enabled" {
        return Ok(());
    }
    need!(!forced, "Thinking may not be enabled when tool_choice forces tool use.");
    let budget = thinking["budget_tokens"].as_u64().unwrap_or(0);
    need!(
        budget >= 1024,
        "thinking.enabled.budget_tokens: Input should be greater than or equal to 1024"
    );
    need!(
        budget < asked.cap().1 || has_beta(asked, "interleaved-thinking-2025-05-14"),
        "`max_tokens` must be greater than `thinking.budget_tokens`."
    );
    let Some(first) = turn(body).first() else { return Ok(()) };
    let found = first["content"][0]["type"].as_str().unwrap_or("text");
    need!(
        found.ends_with("thinking"),
        "messages.{}.content.0.type: Expected `thinking` or `redacted_thinking`, but found \
         `{found}`. When `thinking` is enabled, a final `assistant` message must start with a \
         thinking block.",
        list(&body["messages"]).len() - turn(body).len()
    );
    Ok(())
}

/// Returns the messages of the tool loop that is under way, from its first assistant message.
fn turn(body: &Value) -> &[Value] {
    let all = list(&body["messages"]);
    let mut start = all.len();
    for (index, message) in all.iter().enumerate().rev() {
        let calls = list(&message["content"]).iter().any(|it| it["type"] == "tool_use");
        match text(&message["role"]) {
            "assistant" if calls => start = index,
            "assistant" => break,
            _ => {}
        }
        let prompt = message["role"] == "user" && message["content"][0]["type"] != "tool_result";
        if prompt {
            break;
        }
    }
    &all[start..]
}

fn note(block: &Value) -> Option<String> {
    let signature = block.get("signature").unwrap_or(&block["data"]);
    open("claude", text(&block["thinking"]), text(signature))
}

fn signatures(asked: &Asked) -> Verdict {
    for (index, message) in list(&asked.body["messages"]).iter().enumerate() {
        for (place, block) in list(&message["content"]).iter().enumerate() {
            let kind = text(&block["type"]);
            need!(
                !kind.ends_with("thinking") || note(block).is_some(),
                "messages.{index}.content.{place}: Invalid `signature` in `{kind}` block"
            );
        }
    }
    Ok(())
}

fn binding(asked: &Asked) -> Result<Binding, Fault> {
    let drops = asked.body["thinking"]["block_binding"]["prefix_mismatch_behavior"] == "drop_block";
    let mut pieces = prompt::pieces(asked.protocol, &asked.body);
    // Tools count as a set, and a deferred one does not count.
    pieces.retain(|it| it.value["defer_loading"] != true);
    let tools = pieces.partition_point(|it| it.section == Section::Tools);
    pieces[..tools].sort_by_key(|it| it.value["name"].to_string());
    let mut state = Binding { prefix: hash(""), ..Binding::default() };
    for mut piece in pieces {
        if let Some(words) = piece.value["text"].as_str() {
            piece.value["text"] = json!(words.trim());
        }
        if !text(&piece.value["type"]).ends_with("thinking") {
            state.prefix = hash(&(state.prefix + &piece.identity()));
            continue;
        }
        let note = note(&piece.value).unwrap_or_default();
        let [prefix, previous, model] = note.splitn(3, ' ').collect::<Vec<_>>()[..] else {
            continue;
        };
        // A change of model never fails a request.
        if model != asked.model {
            continue;
        }
        // The oldest blocks may be left out, but none between two that stay.
        if prefix == state.prefix && (state.previous.is_empty() || previous == state.previous) {
            state.previous = hash(&note);
            continue;
        }
        need!(
            drops,
            "{}: Invalid `signature` in `thinking` block. The block is bound to a different \
             conversation. Remove the block, or set \
             `thinking.block_binding.prefix_mismatch_behavior` to \"drop_block\".",
            piece.path
        );
        state.dropped.push(piece.path);
    }
    Ok(state)
}
