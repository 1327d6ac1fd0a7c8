//! Estimates how much of a subscription's quota each session took.
//!
//! A reading is the whole account's. Each rise above the highest reading so far in the same period
//! goes to the session that first logged it, so sessions that run side by side share a rise and do
//! not each get all of it. A rise after a long gap may have been spent elsewhere, and is credited
//! to no session. Each plan has periods of its own, so the jump at a change of plan is no rise.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use crate::ledger::Selection;
use crate::model::{LONGEST_SILENCE, Plan, Quota};

/// The logged end of one period varies by at most this many seconds.
const RESET_JITTER: u32 = 300;
/// A session that was idle may log a stale reading. A drop of this many points in this many
/// consecutive readings is a reset, even where the logged end of the period stays.
const RESET_DROP: (f32, usize) = (20.0, 3);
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
    pub fn lasting(minutes: u32) -> Self {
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
    /// Earlier readings are only what the first rises are measured from.
    since: Option<Timestamp>,
}

/// One window of one reading.
#[derive(Clone, Copy, Debug)]
pub struct Reading {
    pub millisecond: i64,
    pub used_percent: f32,
    /// The second at which the window ends, or 0.
    reset: u32,
    /// The window's length, or 0. The longest that plans have is a month.
    minutes: u16,
    session: u32,
    plan: Option<Plan>,
}

/// One window between two resets, under one plan.
#[derive(Clone, Copy, Debug)]
pub struct QuotaPeriod<'a> {
    pub plan: Option<Plan>,
    pub minutes: Option<u32>,
    pub resets_at: Option<Timestamp>,
    pub began: Option<Timestamp>,
    /// In order of time, and never empty.
    pub readings: &'a [Reading],
    sessions: &'a [String],
}

impl QuotaReadings {
    /// The readings up to the end of the selection. The quota is the account's, so those of every
    /// project count.
    pub fn of(selection: Selection<'_>) -> Self {
        let (ledger, end, mut all) = (
            selection.ledger,
            selection.filter().period().end,
            Self::default(),
        );
        for root in ledger.threads().filter(|thread| thread.is_root()) {
            let quotas = ledger.family(root).flat_map(|thread| &thread.quotas);
            all.merge(Self::of_session(
                &root.id,
                quotas.filter(|quota| quota.at <= end).copied(),
            ));
        }
        Self {
            since: selection.filter().since,
            ..all
        }
    }

    pub fn of_session(root: &str, quotas: impl Iterator<Item = Quota>) -> Self {
        let mut readings = Vec::new();
        for quota in quotas {
            readings.extend(quota.windows().map(|window| {
                Reading {
                    millisecond: quota.at.as_millisecond(),
                    used_percent: window.used_percent as f32,
                    reset: window
                        .resets
                        .and_then(|second| second.try_into().ok())
                        .unwrap_or(0),
                    minutes: window
                        .minutes
                        .and_then(|minutes| minutes.try_into().ok())
                        .unwrap_or(0),
                    session: 0,
                    plan: quota.plan,
                }
            }));
        }
        let sessions = Vec::from_iter((!readings.is_empty()).then(|| root.to_owned()));
        Self {
            sessions,
            readings,
            since: None,
        }
    }

    pub fn merge(&mut self, other: Self) {
        self.since = other.since;
        let offset = self.sessions.len() as u32;
        self.sessions.extend(other.sessions);
        self.readings
            .extend(other.readings.into_iter().map(|reading| Reading {
                session: reading.session + offset,
                ..reading
            }));
    }

    /// In the order of their first readings.
    pub fn periods(&mut self) -> Vec<QuotaPeriod<'_>> {
        let moment = |reading: &Reading| {
            (
                reading.millisecond,
                reading.session,
                reading.used_percent.to_bits(),
            )
        };
        let period = |reading: &Reading| (reading.plan, reading.minutes, reading.reset);
        self.readings.sort_unstable_by_key(moment);
        // Not every reading names the plan.
        let mut plan = self.readings.iter().find_map(|reading| reading.plan);
        let mut known = BTreeSet::new();
        for reading in &mut self.readings {
            plan = reading.plan.or(plan);
            let key = |reset| (plan, reading.minutes, reset);
            let nearby = key(reading.reset.saturating_sub(RESET_JITTER))
                ..=key(reading.reset.saturating_add(RESET_JITTER));
            (reading.plan, _, reading.reset) = known
                .range(nearby)
                .next()
                .copied()
                .unwrap_or(key(reading.reset));
            known.insert(period(reading));
        }
        self.readings
            .sort_unstable_by_key(|reading| (period(reading), moment(reading)));
        let runs = self
            .readings
            .chunk_by(|left, right| period(left) == period(right));
        let mut periods = Vec::new();
        for mut rest in runs {
            let Reading {
                plan,
                minutes,
                reset,
                ..
            } = rest[0];
            let minutes = Some(u32::from(minutes)).filter(|minutes| *minutes > 0);
            let resets_at = Timestamp::from_second(reset.into())
                .ok()
                .filter(|_| reset > 0);
            let mut began = resets_at.zip(minutes).and_then(|(end, minutes)| {
                end.checked_sub(SignedDuration::from_mins(minutes.into()))
                    .ok()
            });
            while !rest.is_empty() {
                let readings;
                (readings, rest) = rest.split_at(early_reset(rest).unwrap_or(rest.len()));
                let resets_at = rest.first().map(Reading::at).or(resets_at);
                periods.push(QuotaPeriod {
                    plan,
                    minutes,
                    resets_at,
                    began,
                    readings,
                    sessions: &self.sessions,
                });
                began = resets_at;
            }
        }
        periods.sort_by_key(|period| period.readings[0].millisecond);
        periods
    }

    /// The points of each session that has selected readings, by the id of its root.
    pub fn points(mut self) -> HashMap<String, QuotaPoints> {
        let since = self.since;
        let mut points = vec![QuotaPoints::new(); self.sessions.len()];
        for period in self.periods() {
            for (reading, rise) in period
                .rises()
                .filter(|(reading, _)| Some(reading.at()) >= since)
            {
                *points[reading.session as usize]
                    .entry(Limit::lasting(reading.minutes.into()))
                    .or_default() += rise;
            }
        }
        let sessions = self.sessions.into_iter().zip(points);
        sessions.filter(|(_, points)| !points.is_empty()).collect()
    }
}

/// The position of the first reading after a reset that left the period's end as it was.
fn early_reset(readings: &[Reading]) -> Option<usize> {
    let ((drop, count), mut highest) = (RESET_DROP, 0.0_f32);
    readings.windows(count).position(|next| {
        let has_dropped = next
            .iter()
            .all(|reading| reading.used_percent <= highest - drop);
        highest = highest.max(next[0].used_percent);
        has_dropped
    })
}

impl Reading {
    pub fn at(&self) -> Timestamp {
        Timestamp::from_millisecond(self.millisecond).unwrap_or_default()
    }

    /// Whether so long has passed since the reading `before` that a rise may be from elsewhere.
    pub fn follows_silence(&self, before: Self) -> bool {
        SignedDuration::from_millis(self.millisecond - before.millisecond) > LONGEST_SILENCE
    }
}

impl<'a> QuotaPeriod<'a> {
    pub fn last_read(&self) -> Timestamp {
        self.readings.last().map(Reading::at).unwrap_or_default()
    }

    pub fn highest(&self) -> f64 {
        self.readings
            .iter()
            .map(|reading| reading.used_percent)
            .fold(0.0, f32::max)
            .into()
    }

    /// The root of the session that logged `reading`.
    pub fn session(&self, reading: &Reading) -> &'a str {
        &self.sessions[reading.session as usize]
    }

    /// Each reading, with the points that go to its session.
    pub fn rises(&self) -> impl Iterator<Item = (&'a Reading, f64)> + use<'a> {
        let (mut before, mut highest) = (self.readings[0], self.readings[0].used_percent);
        self.readings.iter().map(move |reading| {
            let rise = if reading.follows_silence(before) {
                0.0
            } else {
                (reading.used_percent - highest).max(0.0)
            };
            (before, highest) = (*reading, highest.max(reading.used_percent));
            (reading, rise.into())
        })
    }
}
