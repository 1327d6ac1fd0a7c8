//! The rate limits that Codex logs beside each request.

use jiff::Timestamp;
use serde::Deserialize;

use crate::model::{Plan, Quota, Window};

#[derive(Deserialize)]
struct RateLimits {
    limit_id: Option<String>,
    plan_type: Option<String>,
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

/// Reads `rate_limits`. An API key has no windows, and some models have a limit of their own.
pub(super) fn parse(at: Timestamp, rate_limits: &[u8]) -> Option<Quota> {
    let limits =
        RateLimits::deserialize(&mut serde_json::Deserializer::from_slice(rate_limits)).ok()?;
    let window = |logged: LoggedWindow| Window {
        used_percent: logged.used_percent,
        minutes: logged.window_minutes,
        resets: logged
            .resets_at
            .or_else(|| at.as_second().checked_add(logged.resets_in_seconds?)),
    };
    let quota = Quota {
        at,
        plan: limits.plan_type.map(|name| Plan::named(&name)),
        windows: [limits.primary.map(window), limits.secondary.map(window)],
    };
    let is_general = limits.limit_id.is_none_or(|id| id == "codex");
    (is_general && quota.windows().next().is_some()).then_some(quota)
}
