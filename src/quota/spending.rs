//! The requests that drew on the quota, kept small, since all must be put in order of time.

use std::collections::BTreeMap;

use super::SessionShare;
use crate::catalog::Usd;
use crate::ledger::Selection;

#[derive(Debug, Default)]
pub(super) struct QuotaSpending {
    pub models: Vec<String>,
    sessions: Vec<SessionCosts>,
    pub spends: Vec<Spend>,
}

#[derive(Debug)]
struct SessionCosts {
    id: String,
    repo: String,
    branch: Option<String>,
}

/// One request.
#[derive(Clone, Copy, Debug)]
pub(super) struct Spend {
    pub millisecond: i64,
    /// Estimates need no exact money. Zero if the model has no price.
    pub usd: f64,
    pub tokens: u32,
    pub model: u16,
    pub session: u32,
}

impl QuotaSpending {
    /// A session without readings ran on an API key, on another provider or in another account.
    pub fn of(selection: Selection<'_>) -> Self {
        let (ledger, mut all) = (selection.ledger, Self::default());
        let roots = ledger.threads().filter(|thread| thread.is_root());
        for root in roots.filter(|root| ledger.family(root).any(|thread| !thread.quotas.is_empty()))
        {
            for request in ledger.family(root).flat_map(|thread| &thread.requests) {
                let spend = Spend {
                    millisecond: request.at.as_millisecond(),
                    usd: request
                        .cost
                        .and_then(|cost| cost.ratio(Usd::DOLLAR))
                        .unwrap_or(0.0),
                    tokens: request.tokens.total().try_into().unwrap_or(u32::MAX),
                    model: all.number_of(request.model()),
                    session: all.sessions.len() as u32,
                };
                all.spends.push(spend);
            }
            all.sessions.push(SessionCosts {
                id: root.id.clone(),
                repo: root.project.repo.to_string(),
                branch: root.branch.clone(),
            });
        }
        all
    }

    pub fn number_of(&mut self, model: &str) -> u16 {
        let known = self.models.iter().position(|known| known == model);
        known.unwrap_or_else(|| {
            self.models.push(model.to_owned());
            self.models.len() - 1
        }) as u16
    }

    pub fn merge(&mut self, other: Self) {
        let models: Vec<u16> = other
            .models
            .iter()
            .map(|model| self.number_of(model))
            .collect();
        let offset = self.sessions.len() as u32;
        self.sessions.extend(other.sessions);
        self.spends
            .extend(other.spends.into_iter().map(|spend| Spend {
                model: models[usize::from(spend.model)],
                session: spend.session + offset,
                ..spend
            }));
    }

    pub fn sort(&mut self) {
        self.spends
            .sort_unstable_by_key(|spend| (spend.millisecond, spend.session));
    }

    /// The requests after one millisecond, up to and including another.
    pub fn between(&self, after: i64, until: i64) -> &[Spend] {
        let place = |at| self.spends.partition_point(|spend| spend.millisecond <= at);
        &self.spends[place(after)..place(until.max(after))]
    }

    /// The cost of `spends` in each session, by its id.
    pub fn by_session(&self, spends: &[Spend]) -> BTreeMap<&str, SessionShare> {
        let mut shares = BTreeMap::new();
        for spend in spends {
            let SessionCosts { id, repo, branch } = &self.sessions[spend.session as usize];
            let share = shares.entry(id.as_str()).or_insert_with(|| SessionShare {
                session: id.clone(),
                title: None,
                repo: repo.clone(),
                branch: branch.clone(),
                points: 0.0,
                cost_usd: Usd::ZERO,
            });
            share.cost_usd += cost(std::slice::from_ref(spend));
        }
        shares
    }
}

/// To a billionth of a dollar a request, which takes the noise of floats out again.
pub(super) fn cost(spends: &[Spend]) -> Usd {
    let billionths = spends
        .iter()
        .map(|spend| (spend.usd * 1e9).round() as u64)
        .fold(0, u64::saturating_add);
    (Usd::DOLLAR * billionths / 1_000_000_000).unwrap_or_default()
}

/// Whether so much of `spends` has a price that their cost says what they took from the quota.
pub(super) fn are_priced(spends: &[Spend]) -> bool {
    const MOST_UNPRICED_SHARE: f64 = 0.1;
    let tokens = |spend: &Spend| f64::from(spend.tokens);
    let unpriced: f64 = spends
        .iter()
        .filter(|spend| spend.usd == 0.0)
        .map(tokens)
        .sum();
    unpriced <= MOST_UNPRICED_SHARE * spends.iter().map(tokens).sum::<f64>()
}
