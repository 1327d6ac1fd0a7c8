//! The requests that the same work would have made under other limits on the context.

use super::trace::{BYTES_PER_TOKEN, portion};
use super::{ContextOrigin, CostSource, Segment, Trace, TraceStep};
use crate::catalog::Tokens;
use crate::model::Kind;

/// An output that is cut to a limit takes this many percent of it in the log, with its heading and escapes.
const CUT_OUTPUT_PERCENT: u64 = 120;
/// Where a thread never compacted, a summary is taken to be this part of what the model had
/// written, up to the limit below.
const SUMMARY_PART: u64 = 5;
pub const MOST_SUMMARY_TOKENS: u64 = 4000;
/// A compaction keeps the user's latest prompts, up to this size.
const MOST_PROMPT_TOKENS: u64 = 20_000;
/// A request that found this many percent of the last one's input in the cache had a working cache.
const WARM_PERCENT: u64 = 90;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Limits {
    pub tool_output: Option<u64>,
    pub compact_at: Option<u64>,
    /// The tokens that the model reads again after each compaction that the replay adds.
    pub catch_up: u64,
}

/// What becomes of one step.
#[derive(Clone, Copy, Debug)]
pub struct Replayed {
    /// All zero for a logged compaction that is no longer needed.
    pub tokens: Tokens,
    /// The request of a compaction that now comes just before it.
    pub compaction: Option<Tokens>,
    /// How much of the context's tool output was cut.
    pub cut: u64,
}

/// The tokens that `limit` cuts from an output.
fn excess(output: &[Segment<'_>], limit: u64) -> u64 {
    let (mut tokens, mut size) = (0, 0);
    for share in output {
        if let ContextOrigin::Output { bytes, .. } = share.origin
            && share.origin.can_be_cut()
        {
            tokens += share.tokens;
            size += u64::from(bytes);
        }
    }
    // Codex measures an output by its bytes, and not by its true tokens.
    let kept = portion(
        limit.saturating_mul(BYTES_PER_TOKEN),
        CUT_OUTPUT_PERCENT,
        100,
    );
    portion(tokens, size.saturating_sub(kept), size)
}

/// One item for each of the trace's steps. `inherited_cut` is what was cut from the history that a
/// fork began with.
pub fn replay(trace: &Trace<'_>, limits: Limits, inherited_cut: u64) -> Vec<Replayed> {
    let mut replayed: Vec<Replayed> = Vec::with_capacity(trace.steps.len());
    let mut state = ReplayState {
        trace,
        limits,
        size: 0,
        cut: 0,
        written: 0,
        has_compacted: false,
        logged_summary: logged_summary(trace),
    };
    let mut previous = None;
    for step in &trace.steps {
        replayed.push(state.advance(step, previous, inherited_cut));
        previous = Some(step);
    }
    replayed
}

struct ReplayState<'t, 'a> {
    trace: &'t Trace<'a>,
    limits: Limits,
    /// The input of the last replayed request.
    size: u64,
    cut: u64,
    /// The model's output since the last compaction.
    written: u64,
    /// The replay has compacted since the log last did.
    has_compacted: bool,
    logged_summary: Option<u64>,
}

impl ReplayState<'_, '_> {
    fn advance(
        &mut self,
        step: &TraceStep<'_>,
        previous: Option<&TraceStep<'_>>,
        inherited_cut: u64,
    ) -> Replayed {
        let logged = step.request.tokens;
        let outputs = self.trace.outputs_in(step);
        let new_cut: u64 = outputs
            .filter_map(|output| Some(excess(output, self.limits.tool_output?)))
            .sum();
        let Some(previous) = previous.filter(|_| !step.follows_compaction || self.has_compacted)
        else {
            let inherited = inherited_cut.min(step.sizes[CostSource::Inherited]);
            (self.cut, self.written) = (new_cut + inherited, 0);
            self.size = logged.input.saturating_sub(self.cut);
            let cached = if inherited > 0 {
                portion(logged.cached, self.size, logged.input)
            } else {
                logged.cached
            };
            return self.request(logged, cached, None);
        };
        let (before, logged_before) = (self.size, previous.request.tokens);
        if step.follows_compaction {
            // The replay compacted earlier instead, so its context simply goes on.
            self.has_compacted = false;
            return self.request(logged, before, None);
        }
        self.cut += new_cut;
        self.written += logged_before.output.min(u32::MAX.into());
        let grown = before
            .saturating_add(logged.input)
            .saturating_sub(logged_before.input + new_cut);
        // After a compaction of its own, the replay lacks the old reasoning that the log now loses.
        self.size = grown.max(self.trace.opening_tokens().min(logged.input));
        let is_warm =
            logged.cached >= portion(logged_before.input.min(logged.input), WARM_PERCENT, 100);
        let cached_of = |prefix: u64, size: u64| match is_warm {
            true => portion(logged.cached, prefix, logged_before.input),
            false => portion(logged.cached, size, logged.input),
        };
        let cached = cached_of(before, self.size);
        if step.request.kind == Kind::Compaction {
            let tokens = if self.has_compacted {
                Tokens::default()
            } else {
                resized(logged, self.size, cached)
            };
            return Replayed {
                tokens,
                compaction: None,
                cut: self.cut,
            };
        }
        let summary = self
            .logged_summary
            .unwrap_or((self.written / SUMMARY_PART).min(MOST_SUMMARY_TOKENS));
        let left = self.trace.opening_tokens()
            + self.limits.catch_up
            + summary
            + step.sizes[CostSource::Prompts].min(MOST_PROMPT_TOKENS);
        if self.limits.compact_at.is_none_or(|limit| self.size < limit) {
            return self.request(logged, cached, None);
        }
        let compaction = Tokens {
            output: summary,
            reasoning: 0,
            ..resized(logged, self.size, cached)
        };
        (self.size, self.cut, self.written, self.has_compacted) = (left.min(self.size), 0, 0, true);
        self.request(
            logged,
            cached_of(self.trace.opening_tokens(), self.size),
            Some(compaction),
        )
    }

    fn request(&self, logged: Tokens, cached: u64, compaction: Option<Tokens>) -> Replayed {
        Replayed {
            tokens: resized(logged, self.size, cached),
            compaction,
            cut: self.cut,
        }
    }
}

/// The average size of what the thread's own compactions left.
fn logged_summary(trace: &Trace<'_>) -> Option<u64> {
    let after = || trace.steps.iter().filter(|step| step.follows_compaction);
    after()
        .map(|step| step.sizes[CostSource::Summary])
        .sum::<u64>()
        .checked_div(after().count() as u64)
}

/// The same share of the uncached input is written to the cache.
fn resized(logged: Tokens, input: u64, cached: u64) -> Tokens {
    let cached = cached.min(input);
    let cache_write = portion(
        logged.cache_write,
        input - cached,
        logged.input.saturating_sub(logged.cached),
    );
    Tokens {
        input,
        cached,
        cache_write,
        ..logged
    }
}
