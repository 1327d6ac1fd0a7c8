//! Input that was paid for again although it had been cached.

use jiff::SignedDuration;

use crate::audit::bill::Repricing;
use crate::audit::case::Case;
use crate::audit::observation::Observation;
use crate::catalog::thousands;
use crate::model::{Agent, Kind, Request, Thread};

/// A shorter prefix is never cached.
const LEAST_CACHED_TOKENS: u64 = 1024;
/// Instructions that other sessions share stay cached, so even a lost prefix has some hits.
const LOST_SHARE: f64 = 0.6;
/// So many requests without any hit show a provider that has no cache to lose.
const REQUESTS_WITHOUT_CACHE: usize = 4;

pub(super) fn cache_lost(case: &Case<'_>) -> Vec<Observation> {
    let all = &case.thread.requests;
    let has_cache =
        all.len() < REQUESTS_WITHOUT_CACHE || all.iter().any(|request| request.tokens.cached > 0);
    let is_comparable = |request: &&Request| {
        let reads_conversation = request.place.is_some() || request.kind == Kind::Compaction;
        reads_conversation && !request.kind.is_consultation() && !request.is_inferred
    };
    let cache_life = cache_life(case.thread);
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
        let pause = request.at.duration_since(previous.at);
        let cause = cause(
            previous,
            request,
            Some(pause).filter(|pause| *pause > cache_life),
        );
        let circumstances = match &cause {
            Some(cause) => format!(" after {cause}"),
            None if has_cache => format!(
                ", cause unknown, {:#} after the request before",
                rounded(pause)
            ),
            None => return None,
        };
        let message = format!("paid again for {} tokens{circumstances}", thousands(lost));
        let observation = Observation::of(vec![position], Repricing::Cached(lost), message)?;
        Some(Observation {
            cause_unknown: cause.is_none(),
            ..observation
        })
    };
    case.trace.selected.clone().filter_map(loss).collect()
}

/// A cached prefix lasts at least this long.
fn cache_life(thread: &Thread) -> SignedDuration {
    let pays_for_an_hour = |request: &Request| request.extras.cache_write_1h > 0;
    SignedDuration::from_mins(match thread.agent {
        Agent::Codex => 30,
        Agent::Claude if thread.requests.iter().any(pays_for_an_hour) => 60,
        Agent::Claude => 5,
    })
}

fn cause(
    previous: &Request,
    request: &Request,
    long_pause: Option<SignedDuration>,
) -> Option<String> {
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
        long_pause.map(|pause| format!("a pause of {:#}", rounded(pause)))
    }
}

fn rounded(pause: SignedDuration) -> SignedDuration {
    match pause.as_mins() {
        0 => SignedDuration::from_secs(pause.as_secs()),
        minutes => SignedDuration::from_mins(minutes),
    }
}
