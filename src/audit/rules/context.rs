//! Input that cost more than it had to.

use jiff::SignedDuration;

use super::requests;
use crate::audit::bill::Relief;
use crate::audit::case::{Case, Observation};
use crate::catalog::thousands;
use crate::model::{History, Kind, Request};

/// A cached prefix lasts at least this long.
const CACHE_LIFE: SignedDuration = SignedDuration::from_mins(30);
/// A shorter prefix is never cached.
const LEAST_CACHED_TOKENS: u64 = 1024;
/// Instructions that other sessions share stay cached, so even a lost prefix has some hits.
const LOST_SHARE: f64 = 0.6;

pub(super) fn long_context(case: &Case<'_>) -> Option<Observation> {
    let is_surcharged = |request: &Request| {
        case.prices
            .price(request.model(), request.price_day())
            .is_some_and(|price| price.is_long(request.tokens.input))
    };
    let long = case.requests_where(is_surcharged);
    let largest = long
        .iter()
        .map(|&position| case.thread.requests[position].tokens.input)
        .max()?;
    let message = format!(
        "made {} of up to {} input tokens",
        requests(&long),
        thousands(largest)
    );
    Observation::of(long, Relief::ShortContext, message)
}

pub(super) fn full_history_fork(case: &Case<'_>) -> Option<Observation> {
    let (thread, root) = (case.thread, case.root());
    if !thread.is_spawned || thread.history != History::All {
        return None;
    }
    let clean_root = root
        .requests
        .first()
        .filter(|_| root.history == History::None);
    let start = clean_root.map_or(case.typical_opening, |request| request.tokens.input);
    let own = |request: &&Request| request.kind != Kind::Guardian;
    let length = thread
        .requests
        .iter()
        .find(own)?
        .tokens
        .input
        .saturating_sub(start);
    let compacted = thread
        .requests
        .iter()
        .find(|request| request.follows_compaction)
        .map(|request| request.at);
    let rereads =
        case.requests_where(|request| own(&request) && compacted.is_none_or(|at| request.at < at));
    let message = match length {
        0 => "began with a history too short to measure".to_owned(),
        _ => format!(
            "read about {} tokens of history in {}",
            thousands(length),
            requests(&rereads)
        ),
    };
    Observation::of(rereads, Relief::WithoutInput { start, length }, message)
}

pub(super) fn cache_lost(case: &Case<'_>) -> Vec<Observation> {
    let all = &case.thread.requests;
    let is_comparable = |request: &&Request| request.kind != Kind::Guardian && !request.is_inferred;
    let loss = |position: usize| {
        let request = Some(&all[position])
            .filter(is_comparable)
            .filter(|request| !request.follows_compaction)?;
        let previous = all[..position].iter().rfind(is_comparable)?;
        let prefix = previous.tokens.input.min(request.tokens.input);
        let lost = prefix.saturating_sub(request.tokens.cached);
        if lost < LEAST_CACHED_TOKENS || lost as f64 <= prefix as f64 * LOST_SHARE {
            return None;
        }
        let message = format!(
            "paid again for {} tokens after {}",
            thousands(lost),
            cause(previous, request)?
        );
        Observation::of(vec![position], Relief::Cached(lost), message)
    };
    case.selection
        .positions(case.thread)
        .filter_map(loss)
        .collect()
}

fn cause(previous: &Request, request: &Request) -> Option<String> {
    let pause = request.at.duration_since(previous.at);
    if previous.model() != request.model() {
        Some(format!(
            "a change from {} to {}",
            previous.model(),
            request.model()
        ))
    } else if previous.effort() != request.effort() {
        Some(format!(
            "a change from effort {} to {}",
            previous.effort(),
            request.effort()
        ))
    } else {
        (pause > CACHE_LIFE).then(|| {
            format!(
                "a pause of {:#}",
                SignedDuration::from_mins(pause.as_mins())
            )
        })
    }
}
