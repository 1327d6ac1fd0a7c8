//! Estimates how much of a subscription's quota each session took.
//!
//! A reading is the whole account's. Each rise above the highest reading so far in the same period
//! goes to the session that first logged it, so sessions that run side by side share a rise and do
//! not each get all of it. A rise after a silence may have been spent elsewhere, and goes to nobody.
//! Each plan has periods of its own, so the jump at a change of plan is no rise.

use std::collections::BTreeMap;

use foldhash::HashMap;
use jiff::SignedDuration;
use serde::Serialize;

use crate::ledger::Selection;
use crate::model::Plan;

pub(super) const LONGEST_SILENCE: SignedDuration = SignedDuration::from_mins(30);
/// The logged end of one period wanders by this many seconds at most.
const RESET_JITTER: u32 = 300;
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
    fn lasting(minutes: u32) -> Self {
        match minutes / DAY_IN_MINUTES {
            0..=1 => Self::FiveHour,
            2..=14 => Self::Weekly,
            _ => Self::Monthly,
        }
    }
}

/// The readings of any number of sessions, kept small, since all must be put in order of time.
#[derive(Debug, Default)]
pub struct QuotaReadings {
    /// The ids of roots.
    sessions: Vec<String>,
    readings: Vec<Reading>,
}

/// One window of one reading.
#[derive(Clone, Copy, Debug)]
struct Reading {
    millisecond: i64,
    /// The second at which the window ends, or 0.
    reset: u32,
    minutes: u32,
    used_percent: f32,
    session: u32,
    plan: Option<Plan>,
    is_selected: bool,
}

/// One window between two resets.
struct Period {
    highest: f32,
    last_read: i64,
}

impl QuotaReadings {
    /// The quota is the account's, so this takes the readings of every project.
    pub fn of(selection: Selection<'_>) -> Self {
        let (ledger, mut all) = (selection.ledger, Self::default());
        for root in ledger.threads().filter(|thread| thread.is_root()) {
            let (session, known) = (all.sessions.len() as u32, all.readings.len());
            for quota in ledger.family(root).flat_map(|thread| &thread.quotas) {
                all.readings.extend(quota.windows().map(|window| {
                    Reading {
                        millisecond: quota.at.as_millisecond(),
                        reset: window
                            .resets
                            .and_then(|second| second.try_into().ok())
                            .unwrap_or(0),
                        minutes: window.minutes.unwrap_or(0),
                        used_percent: window.used_percent as f32,
                        session,
                        plan: quota.plan,
                        is_selected: selection.covers(quota.at),
                    }
                }));
            }
            all.sessions
                .extend((all.readings.len() > known).then(|| root.id.clone()));
        }
        all
    }

    pub fn merge(&mut self, other: Self) {
        let offset = self.sessions.len() as u32;
        self.sessions.extend(other.sessions);
        self.readings
            .extend(other.readings.into_iter().map(|reading| Reading {
                session: reading.session + offset,
                ..reading
            }));
    }

    /// The points of each session that has selected readings, by the id of its root.
    pub fn points(mut self) -> HashMap<String, QuotaPoints> {
        self.readings.sort_unstable_by_key(|reading| {
            (
                reading.millisecond,
                reading.session,
                reading.used_percent.to_bits(),
            )
        });
        let mut periods: BTreeMap<(Option<Plan>, u32, u32), Period> = BTreeMap::new();
        let mut points = vec![QuotaPoints::new(); self.sessions.len()];
        // Not every reading names the plan.
        let mut plan = self.readings.iter().find_map(|reading| reading.plan);
        for reading in self.readings {
            plan = reading.plan.or(plan);
            let key = |reset| (plan, reading.minutes, reset);
            let nearby = key(reading.reset.saturating_sub(RESET_JITTER))
                ..=key(reading.reset.saturating_add(RESET_JITTER));
            let known = periods.range(nearby).next().map(|(key, _)| *key);
            let period = periods
                .entry(known.unwrap_or(key(reading.reset)))
                .or_insert(Period {
                    highest: reading.used_percent,
                    last_read: reading.millisecond,
                });
            let silence = SignedDuration::from_millis(reading.millisecond - period.last_read);
            let rise = match silence <= LONGEST_SILENCE {
                true => (reading.used_percent - period.highest).max(0.0),
                false => 0.0,
            };
            period.highest = period.highest.max(reading.used_percent);
            period.last_read = reading.millisecond;
            if reading.is_selected {
                let limit = Limit::lasting(reading.minutes);
                *points[reading.session as usize].entry(limit).or_default() += f64::from(rise);
            }
        }
        let sessions = self.sessions.into_iter().zip(points);
        sessions.filter(|(_, points)| !points.is_empty()).collect()
    }
}
