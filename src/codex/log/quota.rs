//! A subscription's quota, as Codex logs it beside each request.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

/// One reading of the quota.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Quota {
    #[serde(with = "jiff::fmt::serde::timestamp::millisecond::required")]
    pub at: Timestamp,
    /// Usually five hours, then a week.
    windows: [Option<Window>; 2],
}

/// How much of one period's allowance is used.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Window {
    pub used_percent: f64,
    pub minutes: Option<u32>,
    /// Seconds since 1970.
    resets: Option<i64>,
}

impl Window {
    pub fn resets_at(&self) -> Option<Timestamp> {
        Timestamp::from_second(self.resets?).ok()
    }
}

#[derive(Deserialize)]
struct RateLimits {
    limit_id: Option<String>,
    primary: Option<LoggedWindow>,
    secondary: Option<LoggedWindow>,
}

#[derive(Deserialize)]
struct LoggedWindow {
    used_percent: f64,
    window_minutes: Option<u32>,
    resets_at: Option<i64>,
    resets_in_seconds: Option<i64>,
}

impl Quota {
    /// Reads `rate_limits`. An API key has no windows, and some models have a limit of their own.
    pub fn parse(at: Timestamp, rate_limits: &[u8]) -> Option<Self> {
        let limits =
            RateLimits::deserialize(&mut serde_json::Deserializer::from_slice(rate_limits)).ok()?;
        let window = |logged: LoggedWindow| Window {
            used_percent: logged.used_percent,
            minutes: logged.window_minutes,
            resets: logged
                .resets_at
                .or_else(|| at.as_second().checked_add(logged.resets_in_seconds?)),
        };
        let quota = Self {
            at,
            windows: [limits.primary.map(window), limits.secondary.map(window)],
        };
        let is_general = limits.limit_id.is_none_or(|id| id == "codex");
        (is_general && quota.windows().next().is_some()).then_some(quota)
    }

    pub fn windows(&self) -> impl Iterator<Item = &Window> {
        self.windows.iter().flatten()
    }

    /// The fullest window that has not been reset by `now`.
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
