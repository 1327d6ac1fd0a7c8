//! The subscription's quota over time, one chart for each of its windows.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use super::ShortIds;
use crate::audit::Audit;
use crate::ledger::{Filter, Limit, QuotaReadings, Selection};
use crate::model::{Thread, Window};
use crate::report::html::chart::{Chart, Peak};
use crate::report::html::{CellExtras, Page, PageBlock};
use crate::report::words;

/// A chart is cut into this many slices of time, about one for each pixel.
const SLICES: i64 = 500;

/// A time, and the percentage that was used then.
type Reading = (Timestamp, f64);

/// The quota is the account's, so the readings may come from any project.
pub(super) fn over_time(
    page: &mut Page,
    selection: Selection<'_>,
    audit: &Audit,
    ids: &ShortIds<'_>,
) {
    let overview = &audit.overview;
    page.section("Quota").half();
    let Some(last) = &overview.quota else {
        page.push(PageBlock::note(words::no_quota_readings(&audit.coverage)));
        return;
    };
    // The ledger has the readings of one agent only, because each agent has its own account.
    let mut threads = selection.ledger.threads();
    if let Some(Thread { agent, .. }) = threads.find(|thread| !thread.quotas.is_empty())
        && audit.coverage.agents.iter().any(|other| other != agent)
    {
        page.push(PageBlock::note(format!(
            "This is the quota of {agent}. Each agent has its own, and `--agent` chooses which one is shown."
        )));
    }
    let mut windows: BTreeMap<_, Vec<_>> = BTreeMap::new();
    let readings = selection.ledger.threads().flat_map(|thread| &thread.quotas);
    for reading in readings.filter(|reading| selection.covers(reading.at)) {
        for window in reading.windows() {
            let name = words::window(window.minutes);
            windows.entry(name).or_default().push((reading.at, window));
        }
    }
    let on_clock = |(at, used): Reading| (overview.zone.to_datetime(at).into(), used);
    for (name, readings) in windows {
        // The earliest of the highest readings.
        let highest = readings.iter().max_by(|left, right| {
            let by_use = left.1.used_percent.total_cmp(&right.1.used_percent);
            by_use.then(right.0.cmp(&left.0))
        });
        let Some(&(at, window)) = highest else {
            continue;
        };
        let mut peak = Peak {
            step: on_clock((at, window.used_percent)),
            text: format!(
                "Peak: {:.0}% on {}.",
                window.used_percent,
                overview.minute(at)
            ),
            session: None,
        };
        if let Some((session, points)) = largest_contributor(selection, at, window) {
            peak.text += &format!(
                " Of the sessions in these logs, this one used the most, about {points:.0}% of the limit:"
            );
            peak.session = Some(ids.link(&session, CellExtras::default()));
        }
        let steps = readings
            .iter()
            .map(|(at, window)| ((*at, window.used_percent), window.resets_at()));
        let steps = thinned(&with_resets(steps.collect()));
        page.push(PageBlock::Chart(Chart::Steps {
            title: format!("The {name} limit"),
            steps: steps.into_iter().map(on_clock).collect(),
            peak,
        }));
    }
    page.push(PageBlock::note(overview.quota_lines(last)));
}

/// The session that took most of `window` from its last reset until `at`, and how many points.
fn largest_contributor(
    selection: Selection<'_>,
    at: Timestamp,
    window: &Window,
) -> Option<(String, f64)> {
    let length = SignedDuration::from_mins(window.minutes?.into());
    let began = window.resets_at()?.checked_sub(length).ok()?;
    let period = Filter {
        since: selection.filter().since.max(Some(began)),
        until: Some(at),
        ..selection.filter().clone()
    };
    let limit = Limit::lasting(window.minutes?);
    let sessions = QuotaReadings::of(Selection::new(selection.ledger, &period)).points();
    sessions
        .into_iter()
        .filter_map(|(session, points)| Some((session, *points.get(&limit)?)))
        .filter(|(_, points)| *points >= 1.0)
        .max_by(|left, right| left.1.total_cmp(&right.1).then(right.0.cmp(&left.0)))
}

/// In order of time, with a fall to zero wherever a period ended between two readings.
fn with_resets(mut readings: Vec<(Reading, Option<Timestamp>)>) -> Vec<Reading> {
    readings.sort_by_key(|((at, _), _)| *at);
    let mut steps = Vec::new();
    let mut coming_reset = None;
    for ((at, used), reset) in readings {
        steps.extend(
            coming_reset
                .filter(|reset| *reset < at)
                .map(|reset| (reset, 0.0)),
        );
        steps.push((at, used));
        coming_reset = reset.filter(|reset| *reset > at);
    }
    steps
}

/// Of each slice, the peak and the value that it ends on.
fn thinned(steps: &[Reading]) -> Vec<Reading> {
    let Some(((first, _), (last, _))) = steps.first().zip(steps.last()) else {
        return Vec::new();
    };
    let width = last.duration_since(*first).as_secs() / SLICES + 1;
    let slice = |at: Timestamp| at.duration_since(*first).as_secs() / width;
    let mut kept: Vec<Reading> = steps
        .chunk_by(|left, right| slice(left.0) == slice(right.0))
        .flat_map(|steps| {
            [
                steps
                    .iter()
                    .max_by(|left, right| left.1.total_cmp(&right.1)),
                steps.last(),
            ]
        })
        .flatten()
        .copied()
        .collect();
    kept.dedup();
    kept
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    #[test]
    fn the_line_falls_when_a_period_ends_and_not_at_the_next_reading() {
        let readings = [(900, 5.0, 1500), (10, 40.0, 600), (20, 45.0, 600)];
        let readings = readings.map(|(read, used, reset)| ((at(read), used), Some(at(reset))));
        let expected = [(10, 40.0), (20, 45.0), (600, 0.0), (900, 5.0)];
        assert_eq!(
            with_resets(readings.into()),
            expected.map(|(second, used)| (at(second), used))
        );
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(32))]

        #[test]
        fn thinning_keeps_the_peak_and_the_end(used in prop::collection::vec(0.0..100.0, 1..3000)) {
            let steps: Vec<Reading> = (0..).map(at).zip(used).collect();
            let kept = thinned(&steps);
            let peak = |steps: &[Reading]| steps.iter().map(|step| step.1).reduce(f64::max);
            prop_assert_eq!((peak(&kept), kept.last()), (peak(&steps), steps.last()));
            prop_assert!(kept.len() as i64 <= 2 * SLICES && kept.is_sorted_by_key(|step| step.0));
        }
    }
}
