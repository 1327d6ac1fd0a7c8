//! What a session has spent so far, for the budget and the quota limit.

use std::path::Path;

use jiff::{SignedDuration, Timestamp};

use super::warnings::Trouble;
use crate::agents::codex::Home;
use crate::catalog::PriceList;
use crate::ledger::Reader;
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

impl Meter<'_> {
    /// The session's cost and quota, and which limits of `enforce` cannot be held to them.
    pub fn read(self, session: &str, enforce: &Enforce) -> (Standing, Vec<Trouble>) {
        let ledger = Reader::session(self.home, session, self.folder).read(self.prices);
        let (total, quota) = (ledger.total(), ledger.quota());
        let standing = Standing {
            spent: Some(total.cost),
            quota_percent: quota
                .as_ref()
                .and_then(|quota| quota.used_percent_at(self.now)),
            ..Standing::default()
        };
        if ledger.threads().next().is_none() {
            let limit = enforce
                .budget_usd
                .map_or("max_quota_percent", |_| "budget_usd");
            return (standing, vec![Trouble::NoLog(limit)]);
        }

        let mut troubles = Vec::new();
        if enforce.budget_usd.is_some() && !total.unpriced_models.is_empty() {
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
        (standing, troubles)
    }
}
