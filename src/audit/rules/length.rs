//! Threads whose context grew too long.

use super::{counted, requests};
use crate::audit::bill::{Alternative, Repricing, at_most};
use crate::audit::case::Case;
use crate::audit::observation::{About, Observation};
use crate::catalog::{Tokens, Usd, thousands};
use crate::model::Kind;
use crate::profile::{BRIEFING_TOKENS, FreshStart, Limits, replay};

/// The `compact_at_tokens` that the remedy gives.
const COMPACT_AT_TOKENS: u64 = 150_000;
/// Losing detail is worth it only for this part of a thread's cost, or more.
const CLEAR_SAVING: f64 = 0.15;

pub(super) fn long_context(case: &Case<'_>) -> Option<Observation> {
    let long = Vec::from_iter(
        case.trace
            .selected
            .clone()
            .filter(|&position| case.bill.is_surcharged(position)),
    );
    let largest = long
        .iter()
        .map(|&position| case.thread.requests[position].tokens.input)
        .max()?;
    let message = format!(
        "made {} of up to {} input tokens",
        requests(&long),
        thousands(largest)
    );
    Observation::of(long, Repricing::ShortContext, message)
}

/// A limit is preferred to a fresh session, since it works without the user having to remember it.
pub(super) fn long_thread(case: &Case<'_>) -> Option<Observation> {
    let is_clear =
        |observation: &Observation| case.share_saved(&observation.alternative) >= CLEAR_SAVING;
    earlier_compactions(case)
        .filter(is_clear)
        .or_else(|| fresh_session(case).filter(is_clear))
}

fn earlier_compactions(case: &Case<'_>) -> Option<Observation> {
    let sizes = case
        .trace
        .selected_steps()
        .iter()
        .map(|step| step.request.tokens.input);
    let largest = sizes
        .max()
        .filter(|largest| *largest >= COMPACT_AT_TOKENS)?;
    let limits = Limits {
        compact_at: Some(COMPACT_AT_TOKENS),
        catch_up: BRIEFING_TOKENS,
        ..Limits::default()
    };
    let (mut alternative, mut compactions) = (Alternative::default(), 0);
    for (step, replayed) in case.trace.steps.iter().zip(replay(case.trace, limits, 0)) {
        let logged = step.request.tokens;
        if case.is_selected(step.position) && replayed.tokens != logged {
            // What the replay has beyond the logged request, such as a lost cache, is overhead.
            let beyond = step.rates.cost(replayed.tokens)
                - step.rates.cost(at_most(logged, replayed.tokens));
            alternative.overhead += beyond
                + replayed
                    .compaction
                    .map_or(Usd::ZERO, |tokens| step.rates.cost(tokens));
            alternative
                .changes
                .push((step.position, Repricing::AtMost(replayed.tokens)));
            compactions += usize::from(replayed.compaction.is_some());
        }
    }
    let message = format!(
        "grew to {} tokens, and would have needed {} to stay under {}",
        thousands(largest),
        counted(compactions, "compaction"),
        thousands(COMPACT_AT_TOKENS)
    );
    Some(Observation::new(About::Thread(message), alternative))
}

fn fresh_session(case: &Case<'_>) -> Option<Observation> {
    let fresh = FreshStart::best(case.trace).filter(|_| case.thread.kind == Kind::Main)?;
    let (start, length) = (case.trace.opening_tokens(), fresh.dropped_tokens);
    let steps = &case.trace.steps[fresh.first..fresh.end];
    let smaller = |logged: Tokens| Tokens {
        input: logged.input.saturating_sub(length),
        cached: logged.cached - logged.cached.saturating_sub(start).min(length),
        ..logged
    };
    let selected = steps.iter().filter(|step| case.is_selected(step.position));
    let mut alternative: Alternative = selected
        .map(|step| {
            (
                step.position,
                Repricing::AtMost(smaller(step.request.tokens)),
            )
        })
        .collect();
    alternative.overhead = fresh.briefing;
    let turn = case.trace.steps[..=fresh.first]
        .iter()
        .filter(|step| step.starts_turn)
        .count();
    let message = format!(
        "carried {} tokens through {} that a fresh session at turn {turn} would have dropped",
        thousands(length),
        counted(alternative.changes.len(), "request")
    );
    Some(Observation::new(About::Thread(message), alternative))
}
