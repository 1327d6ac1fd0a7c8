//! What a request consumes, and the service tier that it is billed on.

use std::fmt;
use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

/// Token counts. For every agent, input includes cache reads and writes, and output includes reasoning.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Tokens {
    #[serde(rename = "input_tokens")]
    pub input: u64,
    #[serde(rename = "cached_input_tokens")]
    pub cached: u64,
    #[serde(rename = "cache_write_input_tokens")]
    pub cache_write: u64,
    #[serde(rename = "output_tokens")]
    pub output: u64,
    #[serde(rename = "reasoning_output_tokens")]
    pub reasoning: u64,
}

impl Tokens {
    pub fn total(&self) -> u64 {
        self.input.saturating_add(self.output)
    }

    /// Input that was neither read from the cache nor written to it.
    pub fn plain_input(&self) -> u64 {
        self.input
            .saturating_sub(self.cached)
            .saturating_sub(self.cache_write)
    }

    /// The share of the input that came from the cache.
    pub fn cache_share(&self) -> Option<f64> {
        (self.input > 0).then(|| self.cached as f64 / self.input as f64)
    }

    /// Applies `combine` to each pair of like counts.
    #[inline]
    pub fn zip(self, other: Self, combine: impl Fn(u64, u64) -> u64) -> Self {
        Self {
            input: combine(self.input, other.input),
            cached: combine(self.cached, other.cached),
            cache_write: combine(self.cache_write, other.cache_write),
            output: combine(self.output, other.output),
            reasoning: combine(self.reasoning, other.reasoning),
        }
    }
}

impl AddAssign for Tokens {
    fn add_assign(&mut self, other: Self) {
        *self = self.zip(other, u64::saturating_add);
    }
}

/// What changes the price of a request, besides its tokens and its tier.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct BillingExtras {
    /// How many of its cache writes are kept for an hour. These cost more than the others.
    pub cache_write_1h: u32,
    pub web_searches: u16,
    /// It had to be served within the United States.
    pub is_us_only: bool,
}

/// A service tier, which multiplies a model's price.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(rename_all = "lowercase")]
pub enum Tier {
    Flex,
    #[default]
    Standard,
    Fast,
    Ultrafast,
    /// A tier newer than this program.
    Unknown,
}

impl Tier {
    /// The tier that Codex means by `name`, in its config or its logs.
    pub fn named(name: &str) -> Self {
        match name {
            "flex" => Self::Flex,
            "" | "default" | "auto" | "standard" => Self::Standard,
            "fast" | "priority" => Self::Fast,
            "ultrafast" => Self::Ultrafast,
            _ => Self::Unknown,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Flex => "flex",
            Self::Standard => "standard",
            Self::Fast => "fast",
            Self::Ultrafast => "ultrafast",
            Self::Unknown => "unknown",
        }
    }
}

impl fmt::Display for Tier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
