//! The totals at the head of an audit.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::Serialize;

use crate::ledger::usage::{Dimension, Groups, Order, UsageRow};
use crate::ledger::{QuotaPoints, QuotaReadings, Selection};
use crate::model::{Agent, Kind, Tally, Thread};

#[derive(Debug, Serialize)]
pub struct Overview {
    pub first_request: Option<Timestamp>,
    pub last_request: Option<Timestamp>,
    pub totals: Tally,
    /// All that threads of the kind `subagent` spent, their own compactions included.
    pub subagents: Tally,
    pub subagent_threads: usize,
    /// The totals by the kind of each request.
    pub kinds: BTreeMap<Kind, Tally>,
    /// The totals by model and effort, most expensive first.
    pub settings: Vec<UsageRow>,
    pub cache_hit_rate: Option<f64>,
    pub quota: Option<QuotaReading>,
    /// Most expensive first.
    pub sessions: Vec<SessionTotal>,
    #[serde(skip)]
    pub zone: TimeZone,
}

/// The last reading of the subscription's quota.
#[derive(Debug, Serialize)]
pub struct QuotaReading {
    pub at: Timestamp,
    pub windows: Vec<QuotaWindow>,
}

#[derive(Debug, Serialize)]
pub struct QuotaWindow {
    pub minutes: Option<u32>,
    pub used_percent: f64,
    pub resets_at: Option<Timestamp>,
    /// The reading no longer holds.
    pub has_reset: bool,
}

#[derive(Debug, Serialize)]
pub struct SessionTotal {
    pub session: String,
    pub agent: Agent,
    /// Only where the format may show words of the conversation.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    pub project: Arc<str>,
    pub repo: Arc<str>,
    pub branch: Option<String>,
    pub last_request: Timestamp,
    pub threads: usize,
    pub total: Tally,
    pub subagents: Tally,
    /// An estimate; `None` without readings.
    pub quota_points: Option<QuotaPoints>,
}

/// An [`Overview`] that is still being added up.
#[derive(Default)]
pub(super) struct Totals {
    kinds: BTreeMap<Kind, Tally>,
    first_request: Option<Timestamp>,
    subagent_threads: usize,
    settings: Groups,
    quota: Option<QuotaReading>,
    readings: QuotaReadings,
    sessions: Vec<SessionTotal>,
}

const BY_SETTING: &[Dimension] = &[Dimension::Model, Dimension::Effort];

impl Totals {
    pub fn of(selection: Selection<'_>) -> Self {
        let mut kinds: BTreeMap<Kind, Tally> = BTreeMap::new();
        for (_, request) in selection.requests() {
            *kinds.entry(request.kind).or_default() += request;
        }
        let roots = selection.ledger.threads().filter(|thread| thread.is_root());
        Self {
            kinds,
            first_request: selection
                .threads()
                .map(|thread| selection.requests_of(thread)[0].at)
                .min(),
            subagent_threads: selection
                .threads()
                .filter(|thread| thread.is_subagent())
                .count(),
            settings: Groups::of(selection, BY_SETTING),
            quota: QuotaReading::latest(selection),
            readings: QuotaReadings::of(selection),
            sessions: roots
                .filter_map(|root| SessionTotal::of(selection, root))
                .collect(),
        }
    }

    pub fn merge(&mut self, other: Self) {
        for (kind, tally) in other.kinds {
            *self.kinds.entry(kind).or_default() += tally;
        }
        self.first_request = self
            .first_request
            .into_iter()
            .chain(other.first_request)
            .min();
        self.subagent_threads += other.subagent_threads;
        self.settings.merge(other.settings);
        self.quota = self
            .quota
            .take()
            .into_iter()
            .chain(other.quota)
            .max_by_key(|reading| reading.at);
        self.readings.merge(other.readings);
        self.sessions.extend(other.sessions);
    }

    pub fn overview(self, zone: TimeZone) -> Overview {
        let (mut sessions, mut points) = (self.sessions, self.readings.points());
        for session in &mut sessions {
            session.quota_points = points.remove(&session.session);
        }
        sessions.sort_unstable_by(|left, right| {
            let size = |session: &SessionTotal| {
                Reverse((session.total.cost, session.total.tokens.total()))
            };
            (size(left), &left.session).cmp(&(size(right), &right.session))
        });
        let totals: Tally = self.kinds.values().sum();
        Overview {
            first_request: self.first_request,
            last_request: sessions.iter().map(|session| session.last_request).max(),
            subagents: sessions.iter().map(|session| &session.subagents).sum(),
            subagent_threads: self.subagent_threads,
            settings: self.settings.rows(BY_SETTING, Order::Cost),
            cache_hit_rate: totals.tokens.cache_share(),
            quota: self.quota,
            totals,
            kinds: self.kinds,
            sessions,
            zone,
        }
    }
}

impl SessionTotal {
    fn of(selection: Selection<'_>, root: &Thread) -> Option<Self> {
        let family = || {
            selection
                .ledger
                .family(root)
                .filter(|thread| !selection.positions(thread).is_empty())
        };
        let requests_of = |thread| selection.requests_of(thread);
        Some(Self {
            last_request: family()
                .filter_map(|thread| requests_of(thread).last())
                .map(|request| request.at)
                .max()?,
            session: root.id.clone(),
            agent: root.agent,
            title: None,
            project: Arc::clone(&root.project.name),
            repo: Arc::clone(&root.project.repo),
            branch: root.branch.clone(),
            threads: family().count(),
            total: family().flat_map(requests_of).sum(),
            subagents: family()
                .filter(|thread| thread.is_subagent())
                .flat_map(requests_of)
                .sum(),
            quota_points: None,
        })
    }
}

impl QuotaReading {
    /// The quota is the account's, so the reading may come from any project.
    pub fn latest(selection: Selection<'_>) -> Option<Self> {
        let readings = selection.ledger.threads().flat_map(|thread| &thread.quotas);
        let last = readings
            .filter(|reading| selection.covers(reading.at))
            .max_by_key(|reading| reading.at)?;
        let now = Timestamp::now();
        let windows = last.windows().map(|window| QuotaWindow {
            minutes: window.minutes,
            used_percent: window.used_percent,
            resets_at: window.resets_at(),
            has_reset: window.resets_at().is_some_and(|reset| reset <= now),
        });
        Some(Self {
            at: last.at,
            windows: windows.collect(),
        })
    }
}
