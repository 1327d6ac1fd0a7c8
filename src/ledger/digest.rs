//! All that we keep of one log file. It holds ids, names, paths and counts, and no conversation.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;
use jiff::fmt::serde::timestamp::millisecond::required as milliseconds;
use serde::{Deserialize, Serialize};

use crate::catalog::{Setting, Tier, Tokens};
use crate::codex::SpawnRequest;
use crate::codex::log::{Header, Quota};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Digest {
    pub header: Option<Header>,
    /// The header of an ancestor was copied in, as happens when all of its history is.
    pub has_copied_header: bool,
    /// Requests and spawns refer to these by position.
    pub conditions: Vec<Arc<Conditions>>,
    pub requests: Vec<LoggedRequest>,
    /// They count only where the guardian's own log is gone.
    pub guardian_requests: Vec<LoggedRequest>,
    /// Positions in `requests` of those that called `wait_agent` in vain.
    pub idle_polls: Vec<usize>,
    pub spawns: Vec<LoggedSpawn>,
    /// From the first record of the thread's own to the last.
    pub life: Option<Span>,
    pub turns: Vec<Span>,
    pub in_turn: bool,
    pub edits: Vec<Edit>,
    pub quotas: Vec<Quota>,
    /// Compactions on the server whose usage the release did not log.
    pub unlogged_compactions: u32,
    pub unknown_records: BTreeSet<String>,
}

/// What a request ran on, as far as the log says.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Conditions {
    pub model: Option<String>,
    pub effort: Option<String>,
    pub tier: Option<Tier>,
}

impl Conditions {
    pub fn model(&self) -> &str {
        self.model.as_deref().unwrap_or("unknown")
    }

    /// A log that names no effort ran on the model's default, whatever that was at the time.
    pub fn effort(&self) -> &str {
        self.effort.as_deref().unwrap_or("default")
    }

    pub fn tier(&self) -> Tier {
        self.tier.unwrap_or_default()
    }

    pub fn setting(&self) -> Setting {
        Setting::new(self.model(), self.effort())
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct LoggedRequest {
    #[serde(with = "milliseconds")]
    pub at: Timestamp,
    pub tokens: Tokens,
    /// The same wherever this request is logged.
    #[serde(with = "postcard::fixint::le")]
    pub key: u64,
    pub conditions: u32,
    pub evidence: Evidence,
    pub compaction: Option<Compaction>,
    /// The context was replaced between the previous request and this one.
    pub follows_compaction: bool,
    /// It is in a fork whose turns have no ids, and so may be a copy of its source's.
    pub may_be_copied: bool,
}

/// Where a summary of the context was made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Compaction {
    Local,
    Server,
}

/// How we know of a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Evidence {
    Record,
    Count,
    /// Growth of the total that had no event of its own. It may stand for several requests.
    Growth,
    /// Growth that turned out to be a flip between two series.
    Retracted,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct LoggedSpawn {
    pub call: String,
    pub request: SpawnRequest,
    /// What the parent itself ran on.
    pub conditions: u32,
    pub child: Option<String>,
    pub child_path: Option<String>,
}

/// A stretch of time, both ends included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Span {
    #[serde(with = "milliseconds")]
    pub start: Timestamp,
    #[serde(with = "milliseconds")]
    pub end: Timestamp,
}

impl Span {
    pub fn instant(at: Timestamp) -> Self {
        Self { start: at, end: at }
    }

    pub fn contains(&self, at: Timestamp) -> bool {
        (self.start..=self.end).contains(&at)
    }

    pub fn union(self, other: Self) -> Self {
        Self {
            start: self.start.min(other.start),
            end: self.end.max(other.end),
        }
    }

    pub fn duration(&self) -> std::time::Duration {
        self.end.duration_since(self.start).unsigned_abs()
    }
}

/// A change that an agent made to a file with its patch tool.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Edit {
    #[serde(with = "milliseconds")]
    pub at: Timestamp,
    pub file: Arc<str>,
}
