//! The figures of one short line: a session's cost, today's, and the quota's forecast.

use std::ops::ControlFlow;

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use super::forecast::{Forecast, RECENT, forecasts};
use crate::ledger::{Bound, Filter, Ledger, QuotaReadings, Selection, View};
use crate::model::{Quota, Tally, Thread};
use crate::store::StoreError;

/// If there is no recent reading, one up to this old may still be valid.
const WEEK: SignedDuration = SignedDuration::from_hours(7 * 24);

#[derive(Debug, Default, Serialize)]
pub struct Status {
    pub session: Option<String>,
    /// Of the session, with its children.
    pub total: Tally,
    pub subagents: Tally,
    /// The session spent more than its logs count.
    pub total_is_lower_bound: bool,
    #[serde(skip)]
    pub subagents_are_lower_bound: bool,
    /// The size of the root's context.
    pub context_tokens: Option<u64>,
    /// Of all the user's own sessions.
    pub today: Tally,
    /// A thread that worked today spent more than its log counts.
    pub today_is_lower_bound: bool,
    pub quota: Vec<Forecast>,
    #[serde(skip)]
    pub at: Timestamp,
}

impl Status {
    /// `new_reading` is one that the ledger does not have yet, with the id of its session.
    pub fn new(
        view: &View<'_>,
        session: Option<(&Ledger, &Thread)>,
        new_reading: Option<(&str, Quota)>,
        zone: &TimeZone,
        now: Timestamp,
    ) -> Result<Self, StoreError> {
        let midnight = Bound::DaysBack(0).first_instant(now, zone);
        let (mut today, mut quota) = (Tally::default(), Vec::new());
        let mut today_is_lower_bound = false;
        for age in [RECENT, WEEK] {
            let filter = Filter {
                since: now.checked_sub(age).ok(),
                ..Filter::everything()
            };
            let gather = |selection: Selection<'_>| {
                let own = selection
                    .requests()
                    .filter(|(thread, request)| thread.is_users_own() && request.at >= midnight);
                let mut threads = selection.threads();
                let has_gap = threads.any(|thread| {
                    let worked_today = thread
                        .requests
                        .last()
                        .is_some_and(|last| last.at >= midnight);
                    thread.is_users_own() && worked_today && thread.has_unlogged_usage()
                });
                (
                    own.map(|(_, request)| request).sum(),
                    has_gap,
                    QuotaReadings::of(selection),
                )
            };
            let (mut spent, mut readings) = (Tally::default(), QuotaReadings::default());
            view.each(&filter, gather, |(tally, has_gap, more): (Tally, _, _)| {
                today_is_lower_bound |= has_gap;
                spent += tally;
                readings.merge(more);
                ControlFlow::Continue(())
            })?;
            if let Some((session, reading)) = new_reading {
                readings.merge(QuotaReadings::of_session(session, [reading].into_iter()));
            }
            (today, quota) = (spent, forecasts(&readings.periods(), now));
            if !quota.is_empty() {
                break;
            }
        }
        let family = || {
            session
                .into_iter()
                .flat_map(|(ledger, root)| ledger.family(root))
        };
        Ok(Self {
            session: session.map(|(_, root)| root.id.clone()),
            total: family().flat_map(|thread| &thread.requests).sum(),
            subagents: family()
                .filter(|thread| thread.is_subagent())
                .flat_map(|thread| &thread.requests)
                .sum(),
            total_is_lower_bound: family().any(Thread::has_unlogged_usage),
            subagents_are_lower_bound: family().any(|thread| {
                thread.missing_children > 0 || (thread.is_subagent() && thread.has_unlogged_usage())
            }),
            context_tokens: session.and_then(|(_, root)| root.context_tokens()),
            today,
            today_is_lower_bound,
            quota,
            at: now,
        })
    }
}
