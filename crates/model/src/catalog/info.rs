//! What is known of one model.

use serde::{Deserialize, Serialize};

use crate::{Effort, Usage};

/// Every provider's names for reasoning effort, from least to most.
const LEVELS: [&str; 7] = ["none", "minimal", "low", "medium", "high", "xhigh", "max"];

/// A model's limits, prices and abilities. The default stands for a model that the catalog lacks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ModelInfo {
    /// Tokens that input and output share.
    pub context: Option<u32>,
    /// Tokens of input, where that has a lower limit of its own.
    pub max_input: Option<u32>,
    pub max_output: Option<u32>,
    pub price: Option<Price>,
    /// It takes tool calls.
    pub tools: bool,
    /// It can look at images. If not, requests carry a note in their place.
    pub image_input: bool,
    /// It can answer with images.
    pub image_output: bool,
    /// It was trained to edit with `apply_patch`.
    pub apply_patch: bool,
    /// Whether it reasons, if that is known.
    pub reasoning: Option<bool>,
    /// The provider's names for the efforts that it takes.
    pub efforts: Vec<String>,
    /// The least thinking budget, if it takes a budget in tokens.
    pub min_thinking_budget: Option<u32>,
    /// Its reasoning has an off switch.
    pub thinking_toggle: bool,
}

impl Default for ModelInfo {
    fn default() -> Self {
        Self {
            context: None,
            max_input: None,
            max_output: None,
            price: None,
            tools: true,
            image_input: true,
            image_output: false,
            apply_patch: false,
            reasoning: None,
            efforts: Vec::new(),
            min_thinking_budget: None,
            thinking_toggle: false,
        }
    }
}

/// US dollars per million tokens.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Price {
    pub input: f64,
    pub output: f64,
    /// The input price unless given.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cache_read: Option<f64>,
    /// The input price unless given.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cache_write: Option<f64>,
    /// Prices for a whole request whose input is longer than so many tokens.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tiers: Vec<(u64, Price)>,
}

/// A `[models."PROVIDER/MODEL"]` table of the configuration. What it gives outranks the catalog.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ModelOverride {
    pub context: Option<u32>,
    pub max_output: Option<u32>,
    pub price: Option<Price>,
    pub tools: Option<bool>,
    pub image_input: Option<bool>,
    pub image_output: Option<bool>,
    pub apply_patch: Option<bool>,
    pub efforts: Option<Vec<String>>,
}

impl ModelInfo {
    /// The cost of one request in US dollars: what the provider billed, else by the price list.
    /// It is unknown without a price, and when the provider reported no usage.
    pub fn cost(&self, usage: &Usage) -> Option<f64> {
        if usage.billed_usd.is_some() || *usage == Usage::default() {
            return usage.billed_usd;
        }
        let base = self.price.as_ref()?;
        let tiers = base.tiers.iter().filter(|(above, _)| usage.input_tokens > *above);
        let price = tiers.max_by_key(|(above, _)| *above).map_or(base, |(_, price)| price);
        let fresh = usage
            .input_tokens
            .saturating_sub(usage.cache_read_tokens)
            .saturating_sub(usage.cache_write_tokens);
        let millionths = fresh as f64 * price.input
            + usage.cache_read_tokens as f64 * price.cache_read.unwrap_or(price.input)
            + usage.cache_write_tokens as f64 * price.cache_write.unwrap_or(price.input)
            + usage.output_tokens as f64 * price.output;
        Some(millionths / 1e6).filter(|cost| cost.is_finite() && *cost >= 0.0)
    }

    pub(super) fn apply(&mut self, given: &ModelOverride) {
        if given.context.is_some() {
            (self.context, self.max_input) = (given.context, None);
        }
        self.max_output = given.max_output.or(self.max_output);
        self.price = given.price.clone().or(self.price.take());
        self.tools = given.tools.unwrap_or(self.tools);
        self.image_input = given.image_input.unwrap_or(self.image_input);
        self.image_output = given.image_output.unwrap_or(self.image_output);
        self.apply_patch = given.apply_patch.unwrap_or(self.apply_patch);
        if let Some(efforts) = &given.efforts {
            (self.reasoning, self.efforts) = (Some(!efforts.is_empty()), efforts.clone());
        }
    }

    /// The nearest effort that this model takes, or `None` if it is known to take none.
    pub(crate) fn level(&self, effort: Effort) -> Option<&'static str> {
        let (wanted, common): (usize, _) = match effort {
            Effort::Off => (0, "none"),
            Effort::Low => (2, "low"),
            Effort::Medium => (3, "medium"),
            Effort::High => (4, "high"),
            Effort::Max => (6, "high"),
        };
        if self.reasoning.is_none() {
            return Some(common);
        }
        // Only `Off` turns reasoning off, and of two equally near levels the higher wins.
        let levels = LEVELS.into_iter().enumerate().skip(usize::from(effort != Effort::Off)).rev();
        let taken = levels.filter(|(_, name)| self.efforts.iter().any(|taken| taken == name));
        taken.min_by_key(|(rank, _)| rank.abs_diff(wanted)).map(|(_, name)| name)
    }

    /// A thinking budget that leaves a quarter of the cap for the answer.
    pub(crate) fn thinking_budget(effort: Effort, cap: u32) -> u32 {
        let wanted = match effort {
            Effort::Off => 0,
            Effort::Low => 2048,
            Effort::Medium => 8192,
            Effort::High => 16384,
            Effort::Max => 24576,
        };
        wanted.min(cap / 4 * 3)
    }
}

/// OpenAI's models from GPT-5 on, under whatever provider. No catalog records this.
pub(super) fn trained_on_apply_patch(name: &str) -> bool {
    let model = name.rsplit('/').next().unwrap_or(name).to_lowercase();
    let version = model
        .strip_prefix("gpt-")
        .and_then(|rest| rest.split(['.', '-', ':']).next()?.parse::<u8>().ok());
    // Azure writes GPT-3.5 as `gpt-35`.
    model.contains("codex") || version.is_some_and(|version| (5..35).contains(&version))
}
