//! One agent's conversation, and its priced requests.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use jiff::civil::Date;

use super::{Conditions, Edit, Span};
use crate::catalog::{Setting, Tier, Tokens, Usd, prices};
use crate::codex::log::{Kind, Quota};
use crate::codex::{History, Home, SpawnRequest};

#[derive(Clone, Debug, Default)]
pub struct Thread {
    pub id: String,
    pub kind: Kind,
    /// Steps from the root of its session.
    pub depth: u32,
    /// Its place in the session, such as `/root/parser`. Made up where the release logs none.
    pub path: String,
    /// The preset that it ran under.
    pub role: Option<String>,
    pub folder: String,
    /// Its latest log. Empty for a thread that we know only as the parent of others.
    pub log: PathBuf,
    /// It was started by `codex exec`.
    pub unattended: bool,
    /// A parent's `spawn_agent` made it, and not Codex for ends of its own.
    pub is_spawned: bool,
    /// The call that made it, if the parent's log has it.
    pub spawn: Option<Spawn>,
    /// What it really began with, which a hook may have changed from what was asked.
    pub history: History,
    /// What it was first set to run on, which is known before any request has ended.
    pub first_conditions: Option<Arc<Conditions>>,
    /// In order of time.
    pub requests: Vec<Request>,
    pub life: Option<Span>,
    /// The stretches in which it was at work.
    pub turns: Vec<Span>,
    /// Its last turn has not ended: it is at work, or it was killed.
    pub in_turn: bool,
    pub edits: Vec<Edit>,
    pub quotas: Vec<Quota>,
    pub(super) unlogged_compactions: u32,
    pub(super) links: Links,
}

/// Positions in the ledger's list of threads.
#[derive(Clone, Debug, Default)]
pub(super) struct Links {
    pub root: usize,
    pub parent: Option<usize>,
    pub children: Vec<usize>,
}

/// A `spawn_agent` call that started a child.
#[derive(Clone, Debug)]
pub struct Spawn {
    /// The arguments as the model wrote them, before any hook.
    pub request: SpawnRequest,
    /// What the parent ran on at that moment.
    pub parent: Arc<Conditions>,
}

impl Thread {
    /// What it last ran on, leaving aside Codex's own requests in its name.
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

    /// The time that it was at work, without the pauses between its turns.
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

    /// The one of `homes` that holds its log, or else the first.
    pub fn home<'a>(&self, homes: &'a [Home]) -> Option<&'a Home> {
        let own = homes.iter().find(|home| self.log.starts_with(home.path()));
        own.or(homes.first())
    }

    pub fn is_root(&self) -> bool {
        self.links.parent.is_none()
    }
}

/// One response of a model.
#[derive(Clone, Debug)]
pub struct Request {
    /// When it ended.
    pub at: Timestamp,
    pub tokens: Tokens,
    /// `None` if its model has no price.
    pub cost: Option<Usd>,
    pub conditions: Arc<Conditions>,
    /// Its thread's kind, unless it was a compaction or a guardian's.
    pub kind: Kind,
    /// It called `wait_agent`, and the wait timed out.
    pub is_idle_poll: bool,
    /// The context was replaced between the previous request and this one.
    pub follows_compaction: bool,
    /// The running total of its thread, which is what Codex prints, leaves it out.
    pub is_outside_total: bool,
    /// It is known only from the growth of a total.
    pub is_inferred: bool,
}

impl Request {
    pub fn model(&self) -> &str {
        self.conditions.model()
    }

    pub fn effort(&self) -> &str {
        self.conditions.effort()
    }

    pub fn tier(&self) -> Tier {
        self.conditions.tier()
    }

    /// The day whose prices apply.
    pub fn price_day(&self) -> Date {
        prices::price_day(self.at)
    }
}
