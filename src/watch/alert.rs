//! Notices when a limit comes near, once for each limit and period.

use std::collections::BTreeSet;

use super::board::{Alert, Board, NearLimit};

/// The logged end of a period varies. Two ends within a fifth of the window are the same period.
const PERIODS_APART: i64 = 5;

#[derive(Debug)]
pub(super) struct Alerts {
    /// A limit is near from this percentage on.
    near: f64,
    /// Each limit that was near, with a number for its period: the second at which that ends, or the day.
    raised: BTreeSet<(NearLimit, i64)>,
}

impl Alerts {
    pub fn new(near: f64) -> Self {
        Self {
            near,
            raised: BTreeSet::new(),
        }
    }

    /// The limits that have come near since the last board.
    pub fn newly_near(&mut self, board: &Board) -> Vec<Alert> {
        let budgets = board.sessions.iter().filter_map(|session| {
            let share = session.total.cost.ratio(session.budget_usd?).unwrap_or(1.0);
            Some((
                NearLimit::Budget {
                    session: session.id.clone(),
                },
                100.0 * share,
                0,
                0,
            ))
        });
        let daily = board.daily_budget().map(|limit| {
            let today = jiff::tz::TimeZone::system()
                .to_datetime(jiff::Timestamp::now())
                .date();
            let share = board.account.today.ratio(limit).unwrap_or(1.0);
            (
                NearLimit::DailyBudget,
                100.0 * share,
                today.day_of_year().into(),
                0,
            )
        });
        let ceiling = board.max_quota_percent().unwrap_or(100.0);
        let windows = board.quota.iter().flat_map(|reading| &reading.windows);
        let quotas = windows.filter(|window| !window.has_reset).map(|window| {
            let end = window.resets_at.map_or(0, jiff::Timestamp::as_second);
            let jitter = i64::from(window.minutes.unwrap_or(0)) * 60 / PERIODS_APART;
            (
                NearLimit::Quota {
                    minutes: window.minutes,
                },
                100.0 * window.used_percent / ceiling,
                end,
                jitter,
            )
        });
        let mut alerts = Vec::new();
        for (limit, percent, end, jitter) in budgets.chain(daily).chain(quotas) {
            let same_period = (limit.clone(), end - jitter)..=(limit.clone(), end + jitter);
            if percent >= self.near && self.raised.range(same_period).next().is_none() {
                self.raised.insert((limit.clone(), end));
                alerts.push(Alert { limit, percent });
            }
        }
        alerts
    }
}
