//! Reading that a cheaper child could have done.

use std::ops::Range;

use super::counted;
use crate::audit::CHEAP_MODEL_TURNS;
use crate::audit::bill::{Alternative, Repricing};
use crate::audit::case::Case;
use crate::audit::observation::{About, Observation};
use crate::catalog::prices::TokenRates;
use crate::catalog::{Tier, Tokens, Usd, thousands};
use crate::model::Kind;
use crate::model::context::Activity;
use crate::policy::Role;
use crate::profile::{CostSource, Trace, TraceStep, hypothetical_price};

/// A shorter stretch is not worth a child's start and the wait for it.
const LEAST_REQUESTS: usize = 6;
const LEAST_TOKENS: u64 = 20_000;
/// The main model must cost this many times the explorer's.
const LEAST_PRICE_RATIO: u64 = 3;
const LEAST_SAVING: f64 = 0.1;
/// The main agent still makes one request to start the child and one to wait for it.
const REQUESTS_KEPT: usize = 2;
/// It then reads a summary, and this part of the text for itself, in order to edit it.
const SUMMARY_TOKENS: u64 = 2000;
const REREAD_PART: u64 = 3;

pub(super) fn delegable_reading(case: &Case<'_>) -> Option<Observation> {
    let (trace, steps) = (case.trace, &case.trace.steps);
    let mut stretches = if case.thread.kind == Kind::Main {
        stretches(trace)
    } else {
        Vec::new()
    };
    stretches.retain(|stretch| {
        [stretch.start, stretch.end]
            .iter()
            .all(|&index| case.is_selected(steps[index].position))
    });
    let first = &steps[stretches.first()?.start];
    let explorer = &case
        .configuration
        .policy_or_default()
        .route_for(Role::Explorer)
        .setting;
    let child_rates = hypothetical_price(case.prices, &explorer.model, first.request.price_day())?
        .token_rates(Tier::Standard, false);
    stretches.retain(|stretch| {
        steps[stretch.start].rates.input >= child_rates.input * LEAST_PRICE_RATIO
    });

    let mut alternative = Alternative::default();
    let (mut upcoming, mut dropped) = (stretches.iter().peekable(), 0);
    for (index, step) in steps.iter().enumerate() {
        if step.follows_compaction {
            dropped = 0;
        }
        let without = |old, new| Repricing::Without {
            old,
            new,
            growth: step.new_tokens,
        };
        let change = if let Some(stretch) = upcoming.next_if(|stretch| stretch.end == index) {
            // This request takes the summary, and what is read again, in place of all that was read.
            let read = tokens_read(steps, stretch);
            let kept = SUMMARY_TOKENS + read / REREAD_PART;
            alternative.overhead +=
                step.rates.input * kept + child_cost(trace, stretch, child_rates);
            let last = added_output(steps, index);
            let change = without(dropped + read - last, last);
            dropped += read - kept;
            change
        } else if upcoming
            .peek()
            .is_some_and(|stretch| index >= stretch.start + REQUESTS_KEPT)
        {
            Repricing::NotMade
        } else if dropped > 0 {
            without(dropped, 0)
        } else {
            continue;
        };
        if case.is_selected(step.position) {
            alternative.changes.push((step.position, change));
        }
    }
    let message = format!(
        "read {} tokens in {} that {explorer} could have made",
        thousands(
            stretches
                .iter()
                .map(|stretch| tokens_read(steps, stretch))
                .sum::<u64>()
        ),
        counted(stretches.iter().map(Range::len).sum(), "read-only request"),
    );
    (case.share_saved(&alternative) >= LEAST_SAVING)
        .then(|| Observation::new(About::Thread(message), alternative))
}

/// The long runs of steps, within a turn, that called for nothing but reading. The step at a run's
/// end is the first to have all that was read.
fn stretches(trace: &Trace<'_>) -> Vec<Range<usize>> {
    let follows_reading = |step: &TraceStep<'_>| {
        let mut activities = trace.activities_in(step).peekable();
        !step.starts_turn
            && !step.follows_compaction
            && activities.peek().is_some()
            && activities.all(|activity| activity == Activity::Read)
    };
    let mut start = 0;
    let runs = trace
        .steps
        .chunk_by(|_, next| follows_reading(next))
        .map(|run| {
            start += run.len();
            start - run.len()..start - 1
        });
    runs.filter(|run| run.len() >= LEAST_REQUESTS && tokens_read(&trace.steps, run) >= LEAST_TOKENS)
        .collect()
}

fn tokens_read(steps: &[TraceStep<'_>], stretch: &Range<usize>) -> u64 {
    (stretch.start + 1..=stretch.end)
        .map(|index| added_output(steps, index))
        .sum()
}

fn added_output(steps: &[TraceStep<'_>], index: usize) -> u64 {
    steps[index].sizes[CostSource::ToolOutput]
        .saturating_sub(steps[index - 1].sizes[CostSource::ToolOutput])
}

/// The same requests in a clean context, with the summary, and with more turns for a weaker model.
fn child_cost(trace: &Trace<'_>, stretch: &Range<usize>, rates: TokenRates) -> Usd {
    let (mut cost, mut cached) = (rates.output * SUMMARY_TOKENS, 0);
    for step in &trace.steps[stretch.start..=stretch.end] {
        let input = if cached == 0 {
            trace.opening_tokens().max(1)
        } else {
            cached + step.new_tokens
        };
        cost += rates.cost(Tokens {
            input,
            cached,
            output: step.request.tokens.output,
            ..Tokens::default()
        });
        cached = input;
    }
    cost * CHEAP_MODEL_TURNS
}
