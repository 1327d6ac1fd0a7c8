//! Threads that nobody may have meant to start.

use super::counted;
use crate::audit::bill::{Alternative, Repricing};
use crate::audit::case::Case;
use crate::audit::observation::{About, Observation, Topic};
use crate::model::Kind;

/// The effort under which Codex delegates without being asked.
const EAGER_EFFORT: &str = "ultra";
/// Approval reviews matter from this number and this share of a session on.
const LEAST_REVIEWS: u64 = 3;
const LEAST_REVIEW_SHARE: f64 = 0.1;

pub(super) fn ultra_fanout(case: &Case<'_>) -> Option<Observation> {
    let (spawn, got) = case
        .spawn()
        .filter(|(spawn, _)| spawn.parent.effort() == EAGER_EFFORT)?;
    case.whole(format!(
        "was started by {}, and ran on {}",
        spawn.parent.setting(),
        got.setting()
    ))
}

pub(super) fn spawn_in_exec(case: &Case<'_>) -> Option<Observation> {
    let (configuration, root) = (case.configuration, case.root());
    let setting = case
        .thread
        .setting()
        .filter(|_| case.thread.is_spawned && root.unattended)?;
    let is_invited = (configuration.policy.as_ref()).is_some_and(|policy| policy.invite);
    let fits_policy = || {
        let spawn = case.spawn();
        spawn.is_some_and(|(spawn, got)| configuration.is_routed(root, &spawn.request, got))
    };
    // Only the hook's record still holds once the policy has been edited.
    if is_invited && (case.was_routed_by_hook() || fits_policy()) {
        return None;
    }
    case.whole(format!("ran on {setting} in an unattended session"))
}

pub(super) fn approval_reviews(case: &Case<'_>) -> Option<Observation> {
    let (reviews, total) = (&case.session.approval_reviews, &case.session.total);
    // The model that reviews approvals often has no list price.
    let (share, measure) = match reviews
        .cost
        .ratio(total.cost)
        .filter(|_| reviews.unpriced_models.is_empty())
    {
        Some(share) => (share, "cost"),
        None => (
            reviews.tokens.total() as f64 / total.tokens.total().max(1) as f64,
            "tokens",
        ),
    };
    if reviews.requests < LEAST_REVIEWS || share < LEAST_REVIEW_SHARE {
        return None;
    }
    let own = case.requests_where(|request| request.kind == Kind::Guardian);
    let detail = format!(
        "Approval reviews took {:.0}% of the session's {measure}, in {}",
        share * 100.0,
        counted(reviews.requests as usize, "request")
    );
    let topic = Topic {
        name: case.root().id.clone(),
        detail,
        ..Topic::default()
    };
    (!own.is_empty()).then(|| {
        Observation::new(
            About::Topic(topic),
            Alternative::each(own, Repricing::NotMade),
        )
    })
}
