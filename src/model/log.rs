//! All that we keep of one log file: ids, names, paths and counts, and no conversation.
//!
//! These types are what the ledger stores and exports. A change to their fields needs a migration.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;
use jiff::fmt::serde::timestamp::millisecond;
use serde::{Deserialize, Serialize};

use super::{Agent, Conditions, Edit, Kind, Quota, Span, SpawnRequest, WorkFolder, stable_key};
use crate::catalog::{BillingExtras, Tier, Tokens};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Digest {
    pub header: Option<Header>,
    /// The log begins with a copy of all of an ancestor's history.
    pub has_whole_copy: bool,
    /// The settings that were used. Requests and spawns refer to one by its position here.
    pub conditions: Vec<Arc<Conditions>>,
    pub requests: Vec<LoggedRequest>,
    pub side_requests: Vec<SideRequest>,
    /// Keys of requests that an unrelated thread's log may hold too. Logs that share one are
    /// counted together.
    pub shared_keys: Vec<u64>,
    /// Further keys by which a log that continues this one may repeat a request of this one.
    pub repeat_keys: Vec<u64>,
    /// Positions in `requests` of the requests that only waited for a child and timed out.
    pub idle_polls: Vec<usize>,
    pub spawns: Vec<LoggedSpawn>,
    /// From the first record to the last.
    pub life: Option<Span>,
    pub in_turn: bool,
    /// Stored in its own column, because `usage` does not need it.
    #[serde(skip)]
    pub timeline: Timeline,
    /// Compactions whose usage the agent did not log.
    pub unlogged_compactions: u32,
    /// Compactions whose usage is among the side requests of another log, if anywhere.
    pub compactions_logged_elsewhere: u32,
    /// Calls to tools that make a request of their own, which the agent does not log.
    pub unlogged_tool_requests: u32,
    /// The tokens of the whole session by the agent's own latest count, or 0 if it logs none.
    pub agents_own_total: u64,
    pub flaws: Flaws,
}

/// What happened in a thread besides its requests.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Timeline {
    pub turns: Vec<Span>,
    pub edits: Vec<Edit>,
    pub quotas: Vec<Quota>,
}

/// A thread's identity.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Header {
    pub id: String,
    pub agent: Agent,
    pub kind: Kind,
    /// The root thread, if the log names it.
    pub session: Option<String>,
    /// The thread that owns this one.
    pub parent: Option<String>,
    /// The thread whose history this one began with. Without a parent it is the user's own fork.
    pub forked_from: Option<String>,
    /// Steps from the root for a spawned child, and otherwise 0.
    pub depth: u32,
    pub folder: WorkFolder,
    pub branch: Option<String>,
    /// Who served its requests, by the name in the user's settings.
    pub provider: Option<String>,
    /// The name by which other agents address it, such as `/root/parser`.
    pub path: Option<String>,
    pub nickname: Option<String>,
    /// The preset that it runs under.
    pub role: Option<String>,
    /// A script started the thread, as with `codex exec`.
    pub unattended: bool,
    /// Where the child's own files say what started it.
    pub started_by: Option<StartedBy>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum StartedBy {
    /// The parent's call with this id.
    Call(String),
    /// A script that starts many children. `run` is the `child_path` of the call that ran it.
    Workflow {
        run: String,
        request: SpawnRequest,
        /// How many children the run had started when this one's log was first read.
        children: u32,
    },
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct LoggedRequest {
    #[serde(with = "millisecond::required")]
    pub at: Timestamp,
    pub tokens: Tokens,
    pub extras: BillingExtras,
    /// Identifies the request in every log that has a copy of it.
    pub key: u64,
    pub conditions: u32,
    pub evidence: Evidence,
    pub compaction: Option<Compaction>,
    /// The context was replaced between the previous request and this one.
    pub follows_compaction: bool,
    /// It counts only if the history that this log continues does not have it.
    pub may_be_copied: bool,
    /// The log has only the output count from the start of the response.
    pub is_undercounted: bool,
}

/// A request that is not a step of the logged conversation: a consultation, or a compaction that
/// is logged in a file of its own. It counts only if no thread has it as an ordinary request.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SideRequest {
    pub request: LoggedRequest,
    pub kind: Kind,
    /// The thread that it was made for, if that is not the log's own.
    pub thread: Option<String>,
}

/// Where a summary of the context was made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Compaction {
    Local,
    Server,
}

/// What in the log shows that a request was made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Evidence {
    /// A record with the response's id.
    Record,
    /// A step of a running total.
    Count,
    /// Growth of the total that had no event of its own. It may stand for several requests.
    Growth,
    /// The entry turned out not to be a request. It is kept so that later positions do not move.
    Retracted,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LoggedSpawn {
    pub call: String,
    pub request: SpawnRequest,
    /// The service tier that the call asked for.
    pub tier: Option<Tier>,
    /// What the parent itself ran on.
    pub conditions: u32,
    pub child: Option<String>,
    /// What else the child is known by: its path, or what its [`StartedBy`] names.
    pub child_path: Option<String>,
}

/// What could not be read in a log.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Flaws {
    pub broken: SkippedLines,
    pub too_long: SkippedLines,
    /// Valid JSON in a format that holds no usage.
    pub other_format: SkippedLines,
    pub unfinished: Option<UnfinishedLine>,
    pub unknown_records: BTreeSet<String>,
    /// Why reading stopped early.
    pub failure: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct SkippedLines {
    pub count: u64,
    pub first: u64,
}

/// A last line that is still being written, or was torn by a crash.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct UnfinishedLine {
    pub number: u64,
    #[serde(with = "millisecond::required")]
    pub written: Timestamp,
}

impl SkippedLines {
    pub fn note(&mut self, line: u64) {
        if self.count == 0 {
            self.first = line;
        }
        self.count += 1;
    }
}

impl LoggedRequest {
    /// Takes the counts of `other`, another record of the same request, if it is more complete.
    pub fn complete_with(&mut self, other: &Self) {
        if other.completeness() >= self.completeness() {
            (self.tokens, self.extras) = (other.tokens, other.extras);
            (self.conditions, self.is_undercounted) = (other.conditions, other.is_undercounted);
        }
    }

    /// Output is counted as it streams, so the record with the most is the latest.
    pub fn completeness(&self) -> (u64, bool) {
        (self.tokens.output, !self.is_undercounted)
    }
}

impl Digest {
    /// Notes that the log has a record of this time.
    pub fn lived_at(&mut self, at: Timestamp) {
        let now = Span::instant(at);
        self.life = Some(self.life.map_or(now, |life| life.union(now)));
    }

    /// The id of its thread.
    pub fn thread(&self) -> Option<&str> {
        Some(&self.header.as_ref()?.id)
    }

    fn all_requests(&self) -> impl Iterator<Item = &LoggedRequest> {
        let side = self.side_requests.iter().map(|side| &side.request);
        self.requests.iter().chain(side)
    }

    /// From the first request that counts to the last.
    pub fn request_span(&self) -> Option<Span> {
        self.all_requests()
            .filter(|request| request.evidence != Evidence::Retracted)
            .map(|request| Span::instant(request.at))
            .reduce(Span::union)
    }

    pub fn may_hold_copies(&self) -> bool {
        self.requests.iter().any(|request| request.may_be_copied)
    }

    /// The keys under which a log that continues this one may repeat its requests.
    pub fn repeatable_keys(&self) -> impl Iterator<Item = u64> {
        let requests = self.requests.iter().map(|request| request.key);
        requests.chain(self.repeat_keys.iter().copied())
    }

    /// Logs that have one of these keys in common must be counted together: they are of one
    /// session, or one may repeat a request of the other.
    pub fn family_keys(&self) -> Vec<u64> {
        let Some(header) = &self.header else {
            return Vec::new();
        };
        let source = header.forked_from.iter().filter(|_| self.may_hold_copies());
        let owners = header.parent.iter().chain(&header.session);
        let mut keys: Vec<u64> = (owners.chain(source).chain([&header.id]))
            .map(|id| stable_key(id.as_bytes(), &[]))
            .chain(self.side_requests.iter().map(|side| side.request.key))
            .chain(self.shared_keys.iter().copied())
            .collect();
        keys.sort_unstable();
        keys.dedup();
        keys
    }

    /// Whether every position in the digest is in range. An imported digest may be damaged.
    pub fn is_consistent(&self) -> bool {
        self.all_requests()
            .map(|request| request.conditions)
            .chain(self.spawns.iter().map(|spawn| spawn.conditions))
            .all(|position| (position as usize) < self.conditions.len())
    }
}
