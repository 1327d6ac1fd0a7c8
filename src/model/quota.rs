//! A subscription's quota, as an agent reports it.

use std::num::NonZeroU16;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

/// After this long without a reading, a rise of the quota may come from another machine.
pub const LONGEST_SILENCE: SignedDuration = SignedDuration::from_mins(30);
/// A reading that has not changed is kept again after this long, to show that work went on.
const HEARTBEAT: SignedDuration = SignedDuration::from_mins(10);

/// One reading of the quota.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Quota {
    #[serde(with = "jiff::fmt::serde::timestamp::millisecond::required")]
    pub at: Timestamp,
    pub plan: Option<Plan>,
    /// Usually five hours, then a week.
    pub windows: [Option<Window>; 2],
}

/// Which plan the account is on. Readings under different plans cannot be compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Plan(NonZeroU16);

impl Plan {
    /// There are a handful of plans, and a reading at every request, so a plan is stored as a short
    /// hash of its name.
    pub fn named(name: &str) -> Self {
        Self(
            NonZeroU16::new(super::stable_key(name.as_bytes(), &[]) as u16)
                .unwrap_or(NonZeroU16::MIN),
        )
    }
}

/// How much of one period's allowance is used.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Window {
    pub used_percent: f64,
    pub minutes: Option<u32>,
    /// Seconds since 1970.
    pub resets: Option<i64>,
}

impl Window {
    pub fn resets_at(&self) -> Option<Timestamp> {
        Timestamp::from_second(self.resets?).ok()
    }
}

impl Quota {
    pub fn windows(&self) -> impl Iterator<Item = &Window> {
        self.windows.iter().flatten()
    }

    /// Whether it says nothing that the `earlier` reading did not.
    pub fn repeats(&self, earlier: &Self) -> bool {
        (earlier.windows, earlier.plan) == (self.windows, self.plan)
            && self.at.duration_since(earlier.at) < HEARTBEAT
    }

    /// The highest use among the windows that have not been reset by `now`.
    pub fn used_percent_at(&self, now: Timestamp) -> Option<f64> {
        let holds = |window: &&Window| match (window.resets_at(), window.minutes) {
            (Some(reset), _) => now < reset,
            (None, Some(minutes)) => {
                now.duration_since(self.at) < SignedDuration::from_mins(minutes.into())
            }
            (None, None) => true,
        };
        self.windows()
            .filter(holds)
            .map(|window| window.used_percent)
            .reduce(f64::max)
    }
}
