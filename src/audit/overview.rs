//! The totals at the head of an audit.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::Serialize;

use crate::ledger::usage::{Dimension, Order, Row, group};
use crate::ledger::{QuotaPoints, Selection, quota_points};
use crate::model::{Kind, Tally, Thread};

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
    /// The totals by model and effort, dearest first.
    pub settings: Vec<Row>,
    pub cache_hit_rate: Option<f64>,
    pub quota: Option<QuotaReading>,
    /// Dearest first.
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
    pub project: String,
    pub last_request: Timestamp,
    pub threads: usize,
    pub total: Tally,
    pub subagents: Tally,
    /// An estimate; `None` without readings.
    pub quota_points: Option<QuotaPoints>,
}

impl Overview {
    pub(super) fn new(selection: Selection<'_>) -> Self {
        let mut kinds: BTreeMap<Kind, Tally> = BTreeMap::new();
        for (_, request) in selection.requests() {
            *kinds.entry(request.kind).or_default() += request;
        }
        let totals: Tally = kinds.values().sum();
        let sessions = sessions(selection);
        Self {
            first_request: selection.requests().map(|(_, request)| request.at).min(),
            last_request: sessions.iter().map(|session| session.last_request).max(),
            subagents: sessions.iter().map(|session| &session.subagents).sum(),
            subagent_threads: selection
                .threads()
                .filter(|thread| thread.is_subagent())
                .count(),
            settings: group(
                selection,
                &[Dimension::Model, Dimension::Effort],
                Order::Cost,
            ),
            cache_hit_rate: totals.tokens.cache_share(),
            quota: QuotaReading::latest(selection),
            totals,
            kinds,
            sessions,
            zone: selection.zone().clone(),
        }
    }
}

fn sessions(selection: Selection<'_>) -> Vec<SessionTotal> {
    let points = quota_points(selection);
    let total = |root: &Thread| {
        let family = || {
            selection
                .ledger
                .family(root)
                .filter(|thread| !selection.positions(thread).is_empty())
        };
        let requests_of = |thread| selection.requests_of(thread);
        Some(SessionTotal {
            last_request: family()
                .filter_map(|thread| requests_of(thread).last())
                .map(|request| request.at)
                .max()?,
            session: root.id.clone(),
            project: root.folder.clone(),
            threads: family().count(),
            total: family().flat_map(requests_of).sum(),
            subagents: family()
                .filter(|thread| thread.is_subagent())
                .flat_map(requests_of)
                .sum(),
            quota_points: points.get(root.id.as_str()).cloned(),
        })
    };
    let mut sessions: Vec<_> = selection
        .ledger
        .threads()
        .filter(|thread| thread.is_root())
        .filter_map(total)
        .collect();
    sessions.sort_by_key(|session| Reverse((session.total.cost, session.total.tokens.total())));
    sessions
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
