//! Finds the prompt at which starting a new session would have saved most.

use super::{CostSource, Trace, TraceStep};
use crate::catalog::Usd;

/// What a new session is assumed to need, in a briefing and in files read again, to go on with the work.
pub const BRIEFING_TOKENS: u64 = 20_000;

#[derive(Clone, Copy, Debug)]
pub struct FreshStart {
    /// The positions in `Trace::steps` from the prompt to the next compaction.
    pub first: usize,
    pub end: usize,
    /// How much smaller the context would have been in those requests.
    pub dropped_tokens: u64,
    /// What it would have cost to catch up, which `saving` allows for.
    pub briefing: Usd,
    pub saving: Usd,
}

impl FreshStart {
    /// `None` if no selected prompt would have paid for its briefing.
    pub fn best(trace: &Trace<'_>) -> Option<Self> {
        let mut best: Option<Self> = None;
        // What one old token cost in all requests from this one to the next compaction.
        let (mut carrying, mut end) = (Usd::ZERO, trace.steps.len());
        for (first, pair) in trace
            .steps
            .windows(2)
            .enumerate()
            .rev()
            .map(|(index, pair)| (index + 1, pair))
        {
            let (previous, step) = (&pair[0], &pair[1]);
            if step.follows_compaction {
                (carrying, end) = (Usd::ZERO, first);
                continue;
            }
            if !trace.selected.contains(&step.position) {
                continue;
            }
            carrying += rate_of_history(previous, step);
            let history = previous
                .request
                .tokens
                .input
                .min(step.request.tokens.input)
                .saturating_sub(trace.opening_tokens());
            let dropped_tokens = history.saturating_sub(BRIEFING_TOKENS);
            let briefing = (step.rates.input - step.rates.cached) * BRIEFING_TOKENS;
            let saving = carrying * dropped_tokens - briefing;
            if step.starts_turn
                && !step.is_goal
                && saving > best.map_or(Usd::ZERO, |best| best.saving)
            {
                best = Some(Self {
                    first,
                    end,
                    dropped_tokens,
                    briefing,
                    saving,
                });
            }
        }
        best
    }
}

/// The average price in `step` of a token that was there before, leaving aside the instructions.
fn rate_of_history(previous: &TraceStep<'_>, step: &TraceStep<'_>) -> Usd {
    let instructions = previous.sizes[CostSource::Instructions];
    let history = previous
        .request
        .tokens
        .input
        .min(step.request.tokens.input)
        .saturating_sub(instructions);
    let cached = step
        .request
        .tokens
        .cached
        .saturating_sub(instructions)
        .min(history);
    ((step.rates.cached * cached + step.rates.input * (history - cached)) / history)
        .unwrap_or_default()
}
