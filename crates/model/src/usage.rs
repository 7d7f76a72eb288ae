//! The tokens and money that a request used.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

/// Token counts, the same for every provider. Zero where the provider gave none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    /// All input, cached or not.
    pub input_tokens: u64,
    /// All output, reasoning included.
    pub output_tokens: u64,
    /// The part of the input that was read from a cache.
    pub cache_read_tokens: u64,
    /// The part of the input that was written to a cache.
    pub cache_write_tokens: u64,
    /// The part of the output that was reasoning.
    pub reasoning_tokens: u64,
    /// The charge in US dollars, where the provider states it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub billed_usd: Option<f64>,
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        let unused = |usage: &Self| *usage == Self::default();
        // A sum is known only if every part of it is.
        self.billed_usd = match (self.billed_usd, other.billed_usd) {
            (Some(left), Some(right)) => Some(left + right),
            (left, right) if unused(self) || unused(&other) => left.or(right),
            _ => None,
        };
        self.input_tokens = self.input_tokens.saturating_add(other.input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(other.output_tokens);
        self.cache_read_tokens = self.cache_read_tokens.saturating_add(other.cache_read_tokens);
        self.cache_write_tokens = self.cache_write_tokens.saturating_add(other.cache_write_tokens);
        self.reasoning_tokens = self.reasoning_tokens.saturating_add(other.reasoning_tokens);
    }
}
