//! What a session has spent so far, for the budget and the quota limit.

use std::path::{Path, PathBuf};

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use super::warnings::Trouble;
use crate::agents::codex::Home;
use crate::catalog::{PriceList, Usd};
use crate::ledger::{self, Bound, Ledger, Reader};
use crate::policy::{Enforce, Standing};

/// Codex logs a reading with each request. One that is this much older than the latest request is
/// no longer being renewed.
const STALE_AFTER: SignedDuration = SignedDuration::from_mins(10);

/// Where and when the logs are read.
#[derive(Clone, Copy)]
pub struct Meter<'a> {
    pub home: &'a Home,
    /// Keeps what has been read, so that the next call reads only what is new.
    pub folder: Option<&'a Path>,
    pub prices: &'a PriceList,
    pub now: Timestamp,
}

pub struct Reading {
    /// The session.
    pub ledger: Ledger,
    pub standing: Standing,
    /// The limits that cannot be held to it.
    pub troubles: Vec<Trouble>,
}

impl Meter<'_> {
    pub fn read(self, session: &str, enforce: &Enforce) -> Reading {
        let ledger =
            Reader::session(&self.home.clone().into(), session, self.folder).read(self.prices);
        let (total, quota) = (ledger.total(), ledger.quota());
        let logs = || Vec::from_iter(ledger.threads().map(|thread| thread.log.clone()));
        let standing = Standing {
            spent: Some(total.cost),
            spent_today: enforce.daily_budget_usd.map(|_| self.today(&logs())),
            quota_percent: quota.and_then(|quota| quota.used_percent_at(self.now)),
            ..Standing::default()
        };

        let mut troubles = Vec::new();
        if ledger.threads().next().is_none() {
            let limit = enforce.budget_usd.map(|_| "budget_usd");
            troubles.extend(
                limit
                    .or(enforce.max_quota_percent.map(|_| "max_quota_percent"))
                    .map(Trouble::NoLog),
            );
        }
        if enforce.budget_usd.or(enforce.daily_budget_usd).is_some()
            && !total.unpriced_models.is_empty()
        {
            troubles.push(Trouble::Unpriced(
                total.unpriced_models.into_iter().collect(),
            ));
        }
        let requests = ledger.threads().filter_map(|thread| thread.requests.last());
        let is_unread = requests
            .map(|request| request.at)
            .max()
            .is_some_and(|latest| {
                quota.is_none_or(|quota| latest.duration_since(quota.at) > STALE_AFTER)
            });
        if enforce.max_quota_percent.is_some() && is_unread {
            troubles.push(Trouble::NoQuota);
        }
        Reading {
            ledger,
            standing,
            troubles,
        }
    }

    /// The cost of every session since midnight, local time.
    /// `logs` are those that are known to be growing. If the logs cannot be read, the cost is zero,
    /// so that a fault of ours stops nothing.
    pub fn today(self, logs: &[PathBuf]) -> Usd {
        let midnight = Bound::DaysBack(0).first_instant(self.now, &TimeZone::system());
        let total = ledger::recent_total(
            &self.home.clone().into(),
            self.folder,
            self.prices,
            midnight,
            logs,
        );
        total.map(|total| total.cost).unwrap_or_default()
    }
}
