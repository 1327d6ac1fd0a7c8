//! Whether the worth of a point has really changed.
//!
//! A quota need not follow list prices, so another mix of models changes the worth by itself. Use
//! elsewhere lowers it. And there are five short periods a day, so a test at 5% would raise a false alarm every week.

use std::collections::BTreeMap;

use super::worth::{Estimate, QuotaStep, Worth, quantile};
use crate::ledger::QuotaPeriod;

/// A period is compared with so many before it, back to the last change.
const MOST_BASELINE_PERIODS: usize = 8;
pub const LEAST_CHANGE_PERCENT: f64 = 15.0;
/// The change must be this many times its 95% margin.
const MARGINS: f64 = 1.5;
/// Two mixes of models are alike if no more than this share of the cost has moved between models.
const MOST_MOVED_SHARE: f64 = 0.05;

#[derive(Clone, Copy, Debug)]
pub(super) struct WorthChange {
    pub percent: f64,
    pub is_real: bool,
}

/// The change in each period, where there is something to compare it with.
pub(super) fn changes(periods: &[QuotaPeriod<'_>], worths: &[Worth]) -> Vec<Option<WorthChange>> {
    let mut baselines: BTreeMap<_, Vec<&Worth>> = BTreeMap::new();
    let mut changes = Vec::new();
    for (period, worth) in periods.iter().zip(worths) {
        let earlier = baselines.entry((period.plan, period.minutes)).or_default();
        let latest = earlier.iter().rev().take(MOST_BASELINE_PERIODS);
        let baseline = Worth::from_steps(
            latest
                .flat_map(|worth| worth.steps.iter().cloned())
                .collect(),
        );
        let change = compare(&baseline, worth);
        if change.is_some_and(|change| change.is_real) {
            earlier.clear();
        }
        earlier.extend(worth.overall.map(|_| worth));
        changes.push(change);
    }
    changes
}

fn compare(before: &Worth, after: &Worth) -> Option<WorthChange> {
    let (old, new) = (
        QuotaStep::joined(&before.steps),
        QuotaStep::joined(&after.steps),
    );
    let shift = |model: &u16| (new.share_of(*model) - old.share_of(*model)).max(0.0);
    if new.usd.keys().map(shift).sum::<f64>() <= MOST_MOVED_SHARE {
        return Some(judge(
            before.overall?,
            after.overall?,
            [before, after],
            |_| true,
        ));
    }
    // The periods are compared on the model that both measure most precisely.
    let shared = after
        .by_model
        .iter()
        .filter_map(|(model, now)| Some((*model, *before.by_model.get(model)?, *now)));
    let (model, then, now) =
        shared.min_by(|left, right| noise(left.1, left.2).total_cmp(&noise(right.1, right.2)))?;
    Some(judge(then, now, [before, after], |step| {
        step.share_of(model) > 0.5
    }))
}

fn noise(then: Estimate, now: Estimate) -> f64 {
    (then.margin / then.value).hypot(now.margin / now.value)
}

fn judge(
    then: Estimate,
    now: Estimate,
    worths: [&Worth; 2],
    is_comparable: impl Fn(&QuotaStep) -> bool,
) -> WorthChange {
    let change = now.value / then.value - 1.0;
    // Use elsewhere lowers only some steps, so the highest steps move only if the worth itself has
    // changed.
    let [best_then, best_now] = worths.map(|worth| {
        quantile(
            worth
                .steps
                .iter()
                .filter(|step| is_comparable(step))
                .map(QuotaStep::worth)
                .collect(),
            0.8,
        )
    });
    let change_at_best = best_now / best_then - 1.0;
    WorthChange {
        percent: 100.0 * change,
        is_real: 100.0 * change.abs() >= LEAST_CHANGE_PERCENT
            && change.ln_1p().abs() >= MARGINS * noise(then, now)
            && change_at_best.is_finite()
            && change_at_best / change >= 2.0 / 3.0,
    }
}
