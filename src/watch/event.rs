//! The changes between two boards. Each event carries the whole of what changed, so that a reader
//! needs to keep no state.

use foldhash::HashMap;
use jiff::Timestamp;
use serde::Serialize;

use super::{AgentRow, Alert, Board, WatchedSession};
use crate::audit::{QuotaReading, QuotaWindow};
use crate::model::Notice;
use crate::model::decision::{Ruling, StoppedCall};
use crate::quota::Forecast;

#[derive(Debug, Serialize)]
pub struct Event<'a> {
    /// When it was noticed.
    at: Timestamp,
    #[serde(flatten)]
    change: BoardChange<'a>,
}

#[derive(Debug, Serialize)]
#[serde(tag = "event", rename_all = "snake_case")]
enum BoardChange<'a> {
    /// There is no session to follow.
    Waiting,
    Session(&'a WatchedSession),
    Total(&'a WatchedSession),
    /// The limits were edited, or the total has reached the budget.
    Budget {
        #[serde(flatten)]
        session: &'a WatchedSession,
        reached: bool,
    },
    /// It is no longer followed.
    Left(&'a WatchedSession),
    Agent(Member<'a>),
    Setting(Member<'a>),
    OffPolicy(Member<'a>),
    Usage(Member<'a>),
    State(Member<'a>),
    /// The hook bounced or refused a call.
    Stopped {
        session: &'a str,
        call: &'a str,
        #[serde(flatten)]
        ruling: &'a Ruling,
    },
    Quota {
        read_at: Timestamp,
        windows: &'a [QuotaWindow],
    },
    Forecast {
        windows: &'a [Forecast],
    },
    NearLimit(&'a Alert),
    Warning(&'a Notice),
}

#[derive(Clone, Copy, Debug, Serialize)]
struct Member<'a> {
    session: &'a str,
    #[serde(flatten)]
    agent: &'a AgentRow,
}

/// The events that turn `old` into `new`. Without an old board, everything is new.
pub fn events<'a>(old: Option<&'a Board>, new: &'a Board, at: Timestamp) -> Vec<Event<'a>> {
    let find =
        |sessions: &'a [WatchedSession], id: &str| sessions.iter().find(|other| other.id == id);
    let before = old.map_or(&[][..], |old| &old.sessions);
    let left = before
        .iter()
        .filter(|session| find(&new.sessions, &session.id).is_none());
    let mut changes: Vec<BoardChange<'_>> = left.map(BoardChange::Left).collect();
    for session in &new.sessions {
        session_changes(find(before, &session.id), session, &mut changes);
    }
    if let Some(quota) = &new.quota
        && !old
            .and_then(|old| old.quota.as_ref())
            .is_some_and(|old| agree(old, quota))
    {
        changes.push(BoardChange::Quota {
            read_at: quota.at,
            windows: &quota.windows,
        });
    }
    let outlooks = |board: &Board| {
        let judged = board
            .account
            .forecasts
            .iter()
            .filter(|window| window.has_verdict());
        Vec::from_iter(judged.map(|window| (window.minutes, window.outlook)))
    };
    if old.map(outlooks).unwrap_or_default() != outlooks(new) {
        changes.push(BoardChange::Forecast {
            windows: &new.account.forecasts,
        });
    }
    changes.extend(new.alerts.iter().map(BoardChange::NearLimit));
    let is_new = |notice: &&Notice| old.is_none_or(|old| !old.warnings.contains(notice));
    changes.extend(new.warnings.iter().filter(is_new).map(BoardChange::Warning));
    let is_empty = new.sessions.is_empty() && !new.awaits_agent;
    if is_empty && old.is_none_or(|old| !old.sessions.is_empty()) {
        changes.push(BoardChange::Waiting);
    }
    changes
        .into_iter()
        .map(|change| Event { at, change })
        .collect()
}

fn session_changes<'a>(
    old: Option<&WatchedSession>,
    new: &'a WatchedSession,
    changes: &mut Vec<BoardChange<'a>>,
) {
    if old.is_none() {
        changes.push(BoardChange::Session(new));
    }
    let is_new = |call: &&StoppedCall| old.is_none_or(|old| !old.stopped.contains(call));
    changes.extend(
        new.stopped
            .iter()
            .filter(is_new)
            .map(|stopped| BoardChange::Stopped {
                session: &new.id,
                call: &stopped.call,
                ruling: &stopped.ruling,
            }),
    );
    let known: HashMap<&str, &AgentRow> = old
        .iter()
        .flat_map(|old| &old.agents)
        .map(|agent| (agent.thread.as_str(), agent))
        .collect();
    for agent in &new.agents {
        let member = Member {
            session: &new.id,
            agent,
        };
        changes.extend(agent_changes(
            known.get(agent.thread.as_str()).copied(),
            member,
        ));
    }
    if old.is_some_and(|old| old.total != new.total) {
        changes.push(BoardChange::Total(new));
    }
    let limits = |session: &WatchedSession| {
        (
            session.budget_usd,
            session.max_quota_percent,
            session.is_over_budget(),
        )
    };
    if old.map_or(new.is_over_budget(), |old| limits(old) != limits(new)) {
        changes.push(BoardChange::Budget {
            session: new,
            reached: new.is_over_budget(),
        });
    }
}

fn agent_changes<'a>(
    old: Option<&AgentRow>,
    member: Member<'a>,
) -> impl Iterator<Item = BoardChange<'a>> + use<'a> {
    fn setting(agent: &AgentRow) -> impl PartialEq {
        let sources = (agent.model_source, agent.effort_source);
        (
            &agent.model,
            &agent.effort,
            agent.tier,
            agent.history,
            sources,
        )
    }
    let new = member.agent;
    [
        (old.is_none(), BoardChange::Agent(member)),
        (
            old.is_some_and(|old| setting(old) != setting(new)),
            BoardChange::Setting(member),
        ),
        (
            old.and_then(|old| old.off_policy.as_ref()) != new.off_policy.as_ref(),
            BoardChange::OffPolicy(member),
        ),
        (
            old.is_some_and(|old| old.own != new.own),
            BoardChange::Usage(member),
        ),
        (
            old.is_some_and(|old| old.state != new.state),
            BoardChange::State(member),
        ),
    ]
    .into_iter()
    .filter_map(|(has_happened, change)| has_happened.then_some(change))
}

/// The time of a reset varies from one reading to the next, so a change in it is not an event.
fn agree(old: &QuotaReading, new: &QuotaReading) -> bool {
    let figures = |window: &QuotaWindow| (window.minutes, window.used_percent, window.has_reset);
    old.windows
        .iter()
        .map(figures)
        .eq(new.windows.iter().map(figures))
}
