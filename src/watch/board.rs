//! What the followed sessions are doing at one moment.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use crate::audit::{Configuration, Configurations, Homes, QuotaReading};
use crate::catalog::{PriceList, Tier, Usd};
use crate::ledger::tree::{LoggedSource, Node};
use crate::ledger::{Filter, Ledger, Selection};
use crate::model::decision::{Rulings, StoppedCall};
use crate::model::{self, History, Kind, Notice, Tally, Thread};
use crate::policy::Mode;
use crate::quota::Forecast;
use crate::workspace;

/// A log does not record a kill, so a turn without records for this long is shown as silent.
const SILENT_AFTER: SignedDuration = SignedDuration::from_mins(10);
/// An agent's setting and spawn are logged just after its start, so we wait this long for them.
const SETTLING_TIME: SignedDuration = SignedDuration::from_millis(500);

#[derive(Debug, Default)]
pub struct Board {
    /// Oldest first.
    pub sessions: Vec<WatchedSession>,
    pub quota: Option<QuotaReading>,
    pub account: Account,
    /// The limits that have come near since the board before.
    pub alerts: Vec<Alert>,
    /// The sessions in the project that are at work and not shown.
    pub others_at_work: usize,
    pub warnings: Vec<Notice>,
    /// An agent is left out until its setting is known.
    pub(super) awaits_agent: bool,
}

/// A limit that is near or reached.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Alert {
    #[serde(flatten)]
    pub limit: NearLimit,
    /// How much of the limit is used.
    pub percent: f64,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(tag = "limit", rename_all = "snake_case")]
pub enum NearLimit {
    Budget { session: String },
    DailyBudget,
    Quota { minutes: Option<u32> },
}

/// Figures that cover every session, and not only those that are followed.
#[derive(Clone, Debug, Default)]
pub struct Account {
    pub forecasts: Vec<Forecast>,
    pub today: Usd,
}

#[derive(Debug, Serialize)]
pub struct WatchedSession {
    #[serde(rename = "session")]
    pub id: String,
    pub project: String,
    pub agent: model::Agent,
    pub total: Tally,
    pub subagents: Tally,
    pub budget_usd: Option<Usd>,
    pub daily_budget_usd: Option<Usd>,
    pub max_quota_percent: Option<f64>,
    /// The calls that the hook bounced or refused.
    #[serde(skip)]
    pub stopped: Vec<StoppedCall>,
    /// Each before its children.
    #[serde(skip)]
    pub agents: Vec<AgentRow>,
}

/// A thread. The fields that [`Node`] also has mean the same here.
#[derive(Debug, Serialize)]
pub struct AgentRow {
    pub thread: String,
    pub parent: Option<String>,
    pub path: String,
    pub depth: u32,
    pub kind: Kind,
    pub role: Option<String>,
    pub model: Option<String>,
    pub effort: Option<String>,
    pub tier: Tier,
    pub model_source: Option<LoggedSource>,
    pub effort_source: Option<LoggedSource>,
    pub history: History,
    pub state: AgentState,
    /// How it ran against the policy's decision.
    pub off_policy: Option<String>,
    pub started: Option<Timestamp>,
    pub duration_seconds: f64,
    pub own: Tally,
    pub context_tokens: Option<u64>,
    /// Where `duration_seconds` ends, while the clock runs on.
    #[serde(skip)]
    timed_until: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum AgentState {
    /// In a turn.
    Working,
    /// Its turn has ended. It can be given another.
    Idle,
    /// In a turn, but neither it nor a descendant has logged anything for long.
    Silent,
}

impl AgentState {
    pub(super) fn of(ledger: &Ledger, thread: &Thread, now: Timestamp) -> Self {
        let is_recent = |at| now.duration_since(at) < SILENT_AFTER;
        match thread.in_turn {
            false => Self::Idle,
            true if last_record(ledger, thread).is_some_and(is_recent) => Self::Working,
            true => Self::Silent,
        }
    }
}

/// The time of the last record of `thread` or of a descendant, for which it may be waiting.
pub(super) fn last_record(ledger: &Ledger, thread: &Thread) -> Option<Timestamp> {
    let lives = ledger.family(thread).filter_map(|thread| thread.life);
    lives.map(|life| life.end).max()
}

impl Board {
    /// The lowest that any session's policy sets.
    pub fn daily_budget(&self) -> Option<Usd> {
        self.sessions
            .iter()
            .filter_map(|session| session.daily_budget_usd)
            .min()
    }

    /// The lowest ceiling that any session's policy puts on the quota.
    pub fn max_quota_percent(&self) -> Option<f64> {
        self.sessions
            .iter()
            .filter_map(|session| session.max_quota_percent)
            .reduce(f64::min)
    }

    pub fn agents(&self) -> impl Iterator<Item = &AgentRow> {
        self.sessions.iter().flat_map(|session| &session.agents)
    }
}

impl WatchedSession {
    /// Whether the hook now refuses spawns, or warns of them.
    pub fn is_over_budget(&self) -> bool {
        self.budget_usd
            .is_some_and(|limit| self.total.cost >= limit)
    }
}

impl AgentRow {
    /// The time at work up to `now`.
    pub fn duration(&self, now: Timestamp) -> Duration {
        let since = |until| Duration::try_from(now.duration_since(until)).ok();
        let unlogged = self.timed_until.and_then(since).unwrap_or_default();
        Duration::from_secs_f64(self.duration_seconds) + unlogged
    }
}

/// All that a board is made from.
pub(super) struct BoardInputs<'a> {
    pub ledger: &'a Ledger,
    pub homes: Homes<'a>,
    pub prices: &'a PriceList,
    pub previous: &'a Board,
    pub now: Timestamp,
}

impl BoardInputs<'_> {
    pub fn board(&self, roots: &[&Thread]) -> Board {
        let everything = Filter::everything();
        let selection = Selection::new(self.ledger, &everything);
        let threads = || roots.iter().flat_map(|root| self.ledger.family(root));
        let mut warnings = selection.warnings(threads(), self.prices);
        let rulings = workspace::rulings(self.homes.codex, self.homes.data_folder);
        let configurations = Configurations::new(self.homes);
        let settled = roots.iter().filter(|root| !self.is_settling(root));
        let session =
            |root: &&Thread| self.session(selection, root, &configurations.of(root), &rulings);
        let sessions = settled.map(session).collect();
        warnings.extend(configurations.faults());
        Board {
            sessions,
            quota: QuotaReading::latest(selection),
            account: Account::default(),
            alerts: Vec::new(),
            others_at_work: 0,
            warnings,
            awaits_agent: threads().any(|thread| self.is_settling(thread)),
        }
    }

    fn is_settling(&self, thread: &Thread) -> bool {
        let is_young = |started| self.now.duration_since(started).abs() < SETTLING_TIME;
        let lacks_spawn = thread.is_spawned && thread.spawn.is_none();
        (thread.first_conditions.is_none() || lacks_spawn)
            && thread.started().is_some_and(is_young)
            && self.ledger.children(thread).next().is_none()
    }

    fn session(
        &self,
        selection: Selection<'_>,
        root: &Thread,
        configuration: &Configuration,
        rulings: &Rulings,
    ) -> WatchedSession {
        let tree = Node::new(selection, root, rulings);
        let enforce = configuration.policy.as_ref().map(|policy| policy.enforce);
        let enforce = enforce.filter(|enforce| enforce.mode != Mode::Off);
        let subagents = self
            .ledger
            .family(root)
            .filter(|thread| thread.is_subagent());
        let mut session = WatchedSession {
            id: root.id.clone(),
            project: root.project.name.to_string(),
            agent: root.agent,
            total: tree.total.clone(),
            subagents: subagents.flat_map(|thread| &thread.requests).sum(),
            budget_usd: enforce.and_then(|enforce| enforce.budget_usd),
            daily_budget_usd: enforce.and_then(|enforce| enforce.daily_budget_usd),
            max_quota_percent: enforce.and_then(|enforce| enforce.max_quota_percent),
            stopped: rulings.stopped(&root.id),
            agents: Vec::new(),
        };
        let mut waiting = vec![(root, tree)];
        while let Some((thread, mut node)) = waiting.pop() {
            let children = self.ledger.children(thread).rev();
            waiting.extend(children.zip(node.children.drain(..).rev()));
            if !self.is_settling(thread) {
                session.agents.push(self.agent(thread, node, configuration));
            }
        }
        session
    }

    fn agent(&self, thread: &Thread, node: Node, configuration: &Configuration) -> AgentRow {
        let state = AgentState::of(self.ledger, thread, self.now);
        // The hook reads the policy at each spawn, so a child is judged by any policy that is older
        // than the child, even if its session is older still. A later edit of the policy does not
        // clear the finding.
        let known = self
            .previous
            .agents()
            .find(|agent| agent.thread == thread.id);
        let off_policy = configuration.departure_from_policy(self.ledger, thread, thread);
        let running_turn = thread.turns.last().filter(|_| state == AgentState::Working);
        AgentRow {
            thread: node.thread,
            parent: self.ledger.parent(thread).map(|parent| parent.id.clone()),
            path: node.path,
            depth: thread.depth,
            kind: node.kind,
            role: node.role,
            model: node.model,
            effort: node.effort,
            tier: node.tier,
            model_source: node.model_source,
            effort_source: node.effort_source,
            history: node.history,
            state,
            off_policy: off_policy.or_else(|| known?.off_policy.clone()),
            started: node.started,
            duration_seconds: node.duration_seconds,
            own: node.own,
            context_tokens: thread.context_tokens(),
            timed_until: running_turn.map(|turn| turn.end),
        }
    }
}
