//! The `[context]` table: limits on the size of the context, and on how often a parent polls.

use std::ops::RangeInclusive;

use schemars::JsonSchema;
use serde::Deserialize;

/// Below these, an agent could not read a screen of output, or would compact on every request.
const OUTPUT_TOKENS: RangeInclusive<u32> = 100..=1_000_000;
const COMPACTION_TOKENS: RangeInclusive<u32> = 10_000..=10_000_000;
/// Codex waits an hour at most.
const WAIT_SECONDS: RangeInclusive<u32> = 1..=3600;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub struct ContextLimits {
    /// The most tokens of one tool output that the model sees. `apply` writes it to config.toml as `tool_output_token_limit`.
    #[schemars(range(min = *OUTPUT_TOKENS.start(), max = *OUTPUT_TOKENS.end()))]
    pub tool_output_tokens: Option<u32>,
    /// The size at which a thread is compacted. `apply` writes it to config.toml as `model_auto_compact_token_limit`.
    #[schemars(range(min = *COMPACTION_TOKENS.start(), max = *COMPACTION_TOKENS.end()))]
    pub compact_at_tokens: Option<u32>,
    /// The hook lengthens shorter `wait_agent` calls to this. A wait still ends as soon as a child has news.
    #[schemars(range(min = *WAIT_SECONDS.start(), max = *WAIT_SECONDS.end()))]
    pub min_wait_seconds: Option<u32>,
}

impl ContextLimits {
    /// These limits, with those of `weaker` where none is set.
    pub(super) fn over(self, weaker: Self) -> Self {
        Self {
            tool_output_tokens: self.tool_output_tokens.or(weaker.tool_output_tokens),
            compact_at_tokens: self.compact_at_tokens.or(weaker.compact_at_tokens),
            min_wait_seconds: self.min_wait_seconds.or(weaker.min_wait_seconds),
        }
    }

    /// The first key whose value is not allowed, with the values that are.
    pub(super) fn out_of_range(self) -> Option<(&'static str, RangeInclusive<u32>)> {
        [
            ("tool_output_tokens", self.tool_output_tokens, OUTPUT_TOKENS),
            (
                "compact_at_tokens",
                self.compact_at_tokens,
                COMPACTION_TOKENS,
            ),
            ("min_wait_seconds", self.min_wait_seconds, WAIT_SECONDS),
        ]
        .into_iter()
        .find_map(|(key, value, range)| (!range.contains(&value?)).then_some((key, range)))
    }

    /// The timeout in milliseconds for a wait that asks for `asked`, if that is too short.
    pub fn lengthened_wait(self, asked: u64) -> Option<u64> {
        Some(u64::from(self.min_wait_seconds?) * 1000).filter(|least| asked < *least)
    }
}
