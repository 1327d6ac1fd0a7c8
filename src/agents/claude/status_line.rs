//! What Claude Code passes to the command of its status line.

use std::io::Read;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use crate::model::{Quota, Window};

/// The input is about two kilobytes.
const MOST_BYTES: u64 = 1 << 20;
const WINDOWS: [(&str, u32); 2] = [("five_hour", 5 * 60), ("seven_day", 7 * 24 * 60)];

#[derive(Clone, Debug, Deserialize)]
pub struct Input {
    pub session_id: String,
    /// Only subscribers have these, and only after the first response.
    #[serde(default)]
    rate_limits: Value,
}

impl Input {
    /// Does not wait for the end of `source`, which the writer may leave open.
    pub fn read(source: impl Read) -> Option<Self> {
        let mut parser = serde_json::Deserializer::from_reader(source.take(MOST_BYTES));
        Self::deserialize(&mut parser).ok()
    }

    pub fn quota(&self, at: Timestamp) -> Option<Quota> {
        let windows = WINDOWS.map(|(name, minutes)| {
            let (window, reset) = (
                &self.rate_limits[name],
                &self.rate_limits[name]["resets_at"],
            );
            let written_out = || Some(reset.as_str()?.parse::<Timestamp>().ok()?.as_second());
            Some(Window {
                used_percent: window["used_percentage"].as_f64()?,
                minutes: Some(minutes),
                resets: (reset.as_f64().map(|second| second as i64)).or_else(written_out),
            })
        });
        windows.iter().any(Option::is_some).then_some(Quota {
            at,
            plan: None,
            windows,
        })
    }
}
