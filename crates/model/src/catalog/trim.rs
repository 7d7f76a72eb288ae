//! Cuts models.dev's data down to what Escrow uses.

use serde_json::Value;

use super::{ModelInfo, Price};
use crate::json::Object;
use crate::{PRESETS, Providers};

/// The catalog's lines, sorted. A model that cannot be read is left out.
pub(super) fn rows(json: &[u8], providers: &Providers) -> Option<String> {
    let all = Object::parse(std::str::from_utf8(json).ok()?).ok()?;
    // A local server's window is set by its user, and its models have no price.
    let hosted = PRESETS.iter().filter(|preset| preset.needs_key).map(|preset| preset.name);
    let defaults = serde_json::to_value(ModelInfo::default()).ok()?;
    let mut rows = Vec::new();
    for provider in hosted.chain(providers.keys().map(String::as_str)) {
        let Some(entry) = all.raw(provider) else { continue };
        let entry: Value = serde_json::from_str(entry).ok()?;
        for (id, model) in entry["models"].as_object().into_iter().flatten() {
            let Some(info) = read(model).filter(|_| !id.contains(char::is_control)) else {
                continue;
            };
            let mut fields = serde_json::to_value(info).ok()?;
            fields.as_object_mut()?.retain(|key, value| defaults.get(key) != Some(value));
            rows.push(format!("{provider}/{id}\t{fields}\n"));
        }
    }
    rows.sort();
    rows.dedup();
    Some(rows.concat())
}

fn read(model: &Value) -> Option<ModelInfo> {
    let has = |side: &str, kind: &str| items(&model["modalities"][side]).any(|value| value == kind);
    let embeds = model["id"].as_str().is_some_and(|id| id.contains("embed"));
    if !has("input", "text") || !(has("output", "text") || has("output", "image")) || embeds {
        return None;
    }
    let tokens = |value: &Value| u32::try_from(value.as_u64()?).ok();
    let limit = |name: &str| tokens(&model["limit"][name]).filter(|limit| *limit > 0);
    let option =
        |kind: &str| items(&model["reasoning_options"]).find(|option| option["type"] == kind);
    let efforts = option("effort").into_iter().flat_map(|option| items(&option["values"]));
    Some(ModelInfo {
        context: limit("context"),
        max_input: limit("input").filter(|input| Some(*input) != limit("context")),
        max_output: limit("output"),
        price: price(&model["cost"]),
        tools: model["tool_call"] == true,
        image_input: has("input", "image"),
        image_output: has("output", "image"),
        apply_patch: false,
        reasoning: model["reasoning"].as_bool(),
        efforts: efforts.filter_map(|name| Some(name.as_str()?.to_owned())).collect(),
        min_thinking_budget: option("budget_tokens")
            .map(|option| tokens(&option["min"]).unwrap_or(0)),
        thinking_toggle: option("toggle").is_some(),
    })
}

fn price(cost: &Value) -> Option<Price> {
    let dollars = |name: &str| cost[name].as_f64().filter(|dollars| *dollars >= 0.0);
    let tier = |tier: &Value| Some((tier["tier"]["size"].as_u64()?, price(tier)?));
    let mut tiers: Vec<_> = items(&cost["tiers"]).filter_map(tier).collect();
    if tiers.is_empty() {
        tiers.extend(cost.get("context_over_200k").and_then(price).map(|price| (200_000, price)));
    }
    let (cache_read, cache_write) = (dollars("cache_read"), dollars("cache_write"));
    Some(Price {
        input: dollars("input")?,
        output: dollars("output")?,
        cache_read,
        cache_write,
        tiers,
    })
}

fn items(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().into_iter().flatten()
}
