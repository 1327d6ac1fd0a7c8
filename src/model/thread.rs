//! One agent's conversation, and its priced requests.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use jiff::fmt::serde::timestamp::millisecond::required as milliseconds;
use serde::{Deserialize, Serialize};

use super::{
    Agent, Conditions, History, Kind, LoggedContext, Project, Quota, Request, SpawnRequest,
};
use crate::catalog::{Setting, Tier};

/// The person whose logs are on this machine. An import under this name joins them.
pub const OWN_PERSON: &str = "me";

#[derive(Clone, Debug, Default)]
pub struct Thread {
    pub id: String,
    pub agent: Agent,
    pub kind: Kind,
    /// Steps from the root of its session.
    pub depth: u32,
    /// Its place in the session, such as `/root/parser`. We generate one if the log has none.
    pub path: String,
    /// The preset that it ran under.
    pub role: Option<String>,
    /// Where it worked, as its log spells it.
    pub folder: String,
    /// The project of the thread's session, even if the thread worked in another folder.
    pub project: Project,
    pub branch: Option<String>,
    pub provider: Option<String>,
    /// Whose export it came from. `None` for a thread of this machine.
    pub person: Option<Arc<str>>,
    /// Its latest log. Empty for a thread that we know only as the parent of others.
    pub log: PathBuf,
    /// A script started the thread, as with `codex exec`.
    pub unattended: bool,
    /// Its parent's model asked for it. Reviews and guardians are started by the agent itself.
    pub is_spawned: bool,
    /// The call that made it, if the parent's log has it.
    pub spawn: Option<Spawn>,
    /// The history that the thread really began with. A hook may have changed what was asked for.
    pub history: History,
    /// The thread's first setting, which is known before any request has ended.
    pub first_conditions: Option<Arc<Conditions>>,
    /// In order of time.
    pub requests: Vec<Request>,
    pub life: Option<Span>,
    /// The periods in which the thread was working.
    pub turns: Vec<Span>,
    /// The last turn has not ended, so the thread is still working or was killed.
    pub in_turn: bool,
    pub edits: Vec<Edit>,
    pub quotas: Vec<Quota>,
    /// What each of its logs put into the context.
    pub contexts: Vec<LoggedContext>,
    pub unlogged_compactions: u32,
    pub unlogged_tool_requests: u32,
    /// Children that it started and whose logs are missing.
    pub missing_children: u32,
    /// For a root: the tokens by which the agent's own count of the session exceeds its logs, where
    /// nothing above explains that.
    pub unexplained_tokens: u64,
    /// Some requests have no logged tier, and other records suggest that it was not the standard
    /// one.
    pub has_doubtful_tier: bool,
    pub links: Links,
}

/// Positions in the ledger's list of threads.
#[derive(Clone, Debug, Default)]
pub struct Links {
    pub root: usize,
    pub parent: Option<usize>,
    pub children: Vec<usize>,
}

/// A call that started a child.
#[derive(Clone, Debug)]
pub struct Spawn {
    /// The agent's id for the call.
    pub call: String,
    /// The arguments as the model wrote them, before any hook.
    pub request: SpawnRequest,
    /// The service tier that it asked for.
    pub tier: Option<Tier>,
    /// What the parent ran on at that moment.
    pub parent: Arc<Conditions>,
}

impl Thread {
    /// The setting of the thread's last request, not counting compactions and approval reviews.
    pub fn last_conditions(&self) -> Option<&Conditions> {
        let own = self
            .requests
            .iter()
            .rfind(|request| request.kind == self.kind);
        own.map(|request| &*request.conditions)
            .or(self.first_conditions.as_deref())
    }

    pub fn setting(&self) -> Option<Setting> {
        self.last_conditions().map(Conditions::setting)
    }

    /// Whether its log shows that more was spent than it counts.
    pub fn has_unlogged_usage(&self) -> bool {
        self.unlogged_compactions > 0
            || self.unlogged_tool_requests > 0
            || self.missing_children > 0
            || self.unexplained_tokens > 0
            || self.requests.iter().any(|request| request.is_undercounted)
    }

    /// The thread's working time, without the pauses between its turns.
    pub fn duration(&self) -> Duration {
        self.turns.iter().map(Span::duration).sum()
    }

    pub fn started(&self) -> Option<Timestamp> {
        self.life.map(|life| life.start)
    }

    /// Whether it counts in the subagents' share, which reviews and guardians do not.
    pub fn is_subagent(&self) -> bool {
        self.kind == Kind::Subagent
    }

    pub fn is_imported(&self) -> bool {
        self.person.is_some()
    }

    /// It ran on this machine, or on another of the same person's.
    pub fn is_users_own(&self) -> bool {
        self.person
            .as_deref()
            .is_none_or(|person| person == OWN_PERSON)
    }

    /// The size of the context, which the next request reads again. Unknown just after a
    /// compaction.
    pub fn context_tokens(&self) -> Option<u64> {
        let mut own = self.requests.iter().filter(|request| {
            (request.place.is_some() || request.kind == Kind::Compaction) && !request.is_inferred
        });
        own.next_back()
            .filter(|last| last.kind == self.kind)
            .map(|last| last.tokens.total())
    }

    pub fn is_root(&self) -> bool {
        self.links.parent.is_none()
    }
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

/// A change that an agent made to a file with one of its editing tools.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Edit {
    #[serde(with = "milliseconds")]
    pub at: Timestamp,
    pub file: Arc<str>,
}
