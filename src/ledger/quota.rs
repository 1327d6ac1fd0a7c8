//! Estimates how much of a subscription's quota each session took.
//!
//! A reading is the whole account's. Each rise above the highest reading so far in the same period
//! goes to the session that first logged it, so sessions that run side by side share a rise and do
//! not each get all of it. A rise after a silence may have been spent elsewhere, and goes to nobody.

use std::collections::BTreeMap;

use foldhash::HashMap;
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use super::Selection;

const LONGEST_SILENCE: SignedDuration = SignedDuration::from_mins(30);
/// The logged end of one period wanders by this many seconds at most.
const RESET_JITTER: i64 = 300;
const DAY_IN_MINUTES: u32 = 24 * 60;

/// Percentage points of the quota.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct QuotaPoints {
    /// Of a window of up to a day. It can pass 100 in a session that lasts several.
    pub five_hour: f64,
    pub weekly: f64,
}

/// One window between two resets.
struct Period {
    highest: f64,
    last_read: Timestamp,
}

/// The points of each session that has readings, by the id of its root.
pub fn quota_points(selection: Selection<'_>) -> HashMap<&str, QuotaPoints> {
    let ledger = selection.ledger;
    let mut readings: Vec<_> = ledger
        .threads()
        .flat_map(|thread| thread.quotas.iter().map(move |reading| (reading, thread)))
        .collect();
    readings.sort_by_key(|(reading, _)| reading.at);

    let mut periods: BTreeMap<(Option<u32>, i64), Period> = BTreeMap::new();
    let mut points: HashMap<&str, QuotaPoints> = HashMap::default();
    for (reading, thread) in readings {
        for window in reading.windows() {
            let reset = window.resets_at().map_or(0, Timestamp::as_second);
            let nearby =
                (window.minutes, reset - RESET_JITTER)..=(window.minutes, reset + RESET_JITTER);
            let key = periods
                .range(nearby)
                .next()
                .map_or((window.minutes, reset), |(key, _)| *key);
            let period = periods.entry(key).or_insert(Period {
                highest: window.used_percent,
                last_read: reading.at,
            });
            let was_watched = reading.at.duration_since(period.last_read) <= LONGEST_SILENCE;
            let rise = if was_watched {
                (window.used_percent - period.highest).max(0.0)
            } else {
                0.0
            };
            *period = Period {
                highest: period.highest.max(window.used_percent),
                last_read: reading.at,
            };
            if selection.covers(reading.at) {
                let own = points.entry(&ledger.root(thread).id).or_default();
                let is_long = window
                    .minutes
                    .is_some_and(|minutes| minutes > DAY_IN_MINUTES);
                *if is_long {
                    &mut own.weekly
                } else {
                    &mut own.five_hour
                } += rise;
            }
        }
    }
    points
}
