//! Estimates how much of a subscription's quota each session took.
//!
//! A reading is the whole account's. Each rise above the highest reading so far in the same period
//! goes to the session that first logged it, so sessions that run side by side share a rise and do
//! not each get all of it. A rise after a silence may have been spent elsewhere, and goes to nobody.

use std::collections::BTreeMap;

use foldhash::HashMap;
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use crate::ledger::Selection;

const LONGEST_SILENCE: SignedDuration = SignedDuration::from_mins(30);
/// The logged end of one period wanders by this many seconds at most.
const RESET_JITTER: i64 = 300;
const DAY_IN_MINUTES: u32 = 24 * 60;

/// Percentage points of each limit that a session saw. They can pass 100 if it outlasts a reset.
pub type QuotaPoints = BTreeMap<Limit, f64>;

/// One of a subscription's limits, by the rough length of its window. Plans differ in which they have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Limit {
    Weekly,
    FiveHour,
    Monthly,
}

impl Limit {
    fn lasting(minutes: Option<u32>) -> Self {
        match minutes.unwrap_or_default() / DAY_IN_MINUTES {
            0..=1 => Self::FiveHour,
            2..=14 => Self::Weekly,
            _ => Self::Monthly,
        }
    }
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
                *own.entry(Limit::lasting(window.minutes)).or_default() += rise;
            }
        }
    }
    points
}
