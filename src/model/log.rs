//! All that we keep of one log file. It holds ids, names, paths and counts, and no conversation.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;
use jiff::fmt::serde::timestamp::millisecond::required as milliseconds;
use serde::{Deserialize, Serialize};

use super::{Conditions, Edit, Kind, LoggedContext, Quota, Span, SpawnRequest};
use crate::catalog::Tokens;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Digest {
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
    pub context: LoggedContext,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct LoggedRequest {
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
pub enum Compaction {
    Local,
    Server,
}

/// How we know of a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Evidence {
    Record,
    Count,
    /// Growth of the total that had no event of its own. It may stand for several requests.
    Growth,
    /// Growth that turned out to be a flip between two series.
    Retracted,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LoggedSpawn {
    pub call: String,
    pub request: SpawnRequest,
    /// What the parent itself ran on.
    pub conditions: u32,
    pub child: Option<String>,
    pub child_path: Option<String>,
}

/// A thread's identity.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Header {
    pub id: String,
    pub kind: Kind,
    /// The root thread, in releases that log it.
    pub session: Option<String>,
    /// The thread that owns this one.
    pub parent: Option<String>,
    /// The thread whose history this one began with. Without a parent it is the user's own fork.
    pub forked_from: Option<String>,
    /// Steps from the root, for a child that `spawn_agent` made, and otherwise 0.
    pub depth: u32,
    pub folder: Option<String>,
    /// The name by which other agents address it, such as `/root/parser`.
    pub path: Option<String>,
    pub nickname: Option<String>,
    /// The preset that it runs under.
    pub role: Option<String>,
    /// It was started by `codex exec`.
    pub unattended: bool,
}
