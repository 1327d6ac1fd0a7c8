//! What a session has spent so far, for the budget and the quota limit.

use std::path::Path;

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use super::warnings::HookProblem;
use crate::agents::{Home, claude, codex};
use crate::catalog::{PriceList, Usd};
use crate::ledger::{Bound, Ledger, Recent, SessionReader};
use crate::model::{Agent, LONGEST_SILENCE, Quota};
use crate::policy::{Policy, SessionState};

/// Codex logs a reading with each request. One that is this much older than the latest request is
/// no longer being renewed.
const STALE_AFTER: SignedDuration = SignedDuration::from_mins(10);
/// A weekly limit's reading holds for up to this long.
const OLDEST_QUOTA: SignedDuration = SignedDuration::from_hours(7 * 24);

/// Where and when the logs are read.
#[derive(Clone, Copy)]
pub struct SpendingReader<'a> {
    /// The agent whose session is read.
    pub agent: Agent,
    pub codex_home: &'a codex::Home,
    pub claude_home: &'a claude::Home,
    /// Keeps what has been read, so that the next call reads only what is new.
    pub folder: Option<&'a Path>,
    pub prices: &'a PriceList,
    pub now: Timestamp,
}

pub struct SessionSpending {
    /// The session.
    pub ledger: Ledger,
    pub state: SessionState,
    /// The quota is from another session's reading, and the account may have changed since.
    pub has_old_quota: bool,
    /// Why a limit cannot be enforced in this session.
    pub problems: Vec<HookProblem>,
}

impl SpendingReader<'_> {
    pub fn read(self, session: &str, policy: &Policy) -> SessionSpending {
        // Claude Code logs no quota, which `setup` and `probe` say once.
        let mut enforce = policy.enforce;
        enforce
            .max_quota_percent
            .take_if(|_| self.agent == Agent::Claude);
        let ledger =
            SessionReader::session(&self.home(self.agent), session, self.folder).read(self.prices);
        let (total, quota) = (ledger.total(), ledger.quota());
        // A reading is logged only after the tools of its response have been asked for.
        let is_new = enforce.max_quota_percent.is_some() && quota.is_none() && total.requests <= 1;
        let borrowed = is_new.then(|| self.latest_quota()).flatten();
        let state = SessionState {
            spent: Some(total.cost),
            spent_today: enforce
                .daily_budget_usd
                .map(|_| self.today(policy, &ledger)),
            quota_percent: (quota.or(borrowed)).and_then(|quota| quota.used_percent_at(self.now)),
            ..SessionState::default()
        };

        let mut problems = Vec::new();
        if ledger.threads().next().is_none() {
            let limit = enforce.budget_usd.map(|_| "budget_usd");
            problems.extend(
                limit
                    .or(enforce.max_quota_percent.map(|_| "max_quota_percent"))
                    .map(HookProblem::NoLog),
            );
        }
        if enforce.budget_usd.or(enforce.daily_budget_usd).is_some()
            && !total.unpriced_models.is_empty()
        {
            problems.push(HookProblem::Unpriced(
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
            problems.push(HookProblem::NoQuota);
        }
        SessionSpending {
            ledger,
            state,
            has_old_quota: borrowed
                .is_some_and(|quota| self.now.duration_since(quota.at) > LONGEST_SILENCE),
            problems,
        }
    }

    /// The account's quota as any recent session last logged it.
    pub fn latest_quota(self) -> Option<Quota> {
        let since = self.now.checked_sub(OLDEST_QUOTA).ok()?;
        let home = self.home(self.agent);
        self.recent(&home, since).latest_quota().ok()?
    }

    /// The cost of every session since midnight, local time, in each agent that the policy is for.
    /// `session` has been read already. If the logs cannot be read, the cost is zero,
    /// so that our own failure does not block the user.
    pub fn today(self, policy: &Policy, session: &Ledger) -> Usd {
        let midnight = Bound::DaysBack(0).first_instant(self.now, &TimeZone::system());
        let cost = |agent| {
            let none = &Ledger::default();
            let known = if agent == self.agent { session } else { none };
            let total = self.recent(&self.home(agent), midnight).total(known);
            total.map(|total| total.cost).unwrap_or_default()
        };
        [Agent::Codex, Agent::Claude]
            .into_iter()
            .filter(|agent| *agent == self.agent || policy.covers(*agent))
            .map(cost)
            .sum()
    }

    fn recent<'a>(&'a self, home: &'a Home, since: Timestamp) -> Recent<'a> {
        Recent {
            home,
            data_folder: self.folder,
            prices: self.prices,
            since,
        }
    }

    fn home(self, agent: Agent) -> Home {
        match agent {
            Agent::Codex => self.codex_home.clone().into(),
            Agent::Claude => self.claude_home.clone().into(),
        }
    }
}
