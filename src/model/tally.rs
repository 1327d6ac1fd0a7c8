//! Sums of requests.

use std::collections::BTreeSet;
use std::iter::Sum;
use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use super::Request;
use crate::catalog::{ExactUsd, Tokens, Usd};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "Fields", from = "Fields")]
pub struct Tally {
    pub requests: u64,
    pub tokens: Tokens,
    /// The cost of the requests that have a price.
    pub cost: Usd,
    /// The models that `cost` leaves out.
    pub unpriced_models: BTreeSet<String>,
}

impl Tally {
    /// Counts one request.
    pub fn add(&mut self, model: &str, tokens: Tokens, cost: Option<Usd>) {
        self.requests += 1;
        self.tokens += tokens;
        match cost {
            Some(cost) => self.cost += cost,
            None if self.unpriced_models.contains(model) => {}
            None => drop(self.unpriced_models.insert(model.to_owned())),
        }
    }
}

impl AddAssign<&Request> for Tally {
    fn add_assign(&mut self, request: &Request) {
        self.add(request.model(), request.tokens, request.cost);
    }
}

impl AddAssign<&Tally> for Tally {
    fn add_assign(&mut self, other: &Tally) {
        self.requests += other.requests;
        self.tokens += other.tokens;
        self.cost += other.cost;
        self.unpriced_models
            .extend(other.unpriced_models.iter().cloned());
    }
}

impl AddAssign for Tally {
    fn add_assign(&mut self, other: Tally) {
        *self += &other;
    }
}

impl<T> Sum<T> for Tally
where
    Tally: AddAssign<T>,
{
    fn sum<I: Iterator<Item = T>>(parts: I) -> Self {
        let mut sum = Self::default();
        parts.for_each(|part| sum += part);
        sum
    }
}

/// For `#[serde(with)]`, where a tally is to be added to later. The JSON form rounds the cost.
#[derive(Serialize, Deserialize)]
#[serde(remote = "Tally")]
pub struct ExactTally {
    requests: u64,
    tokens: Tokens,
    #[serde(with = "ExactUsd")]
    cost: Usd,
    unpriced_models: BTreeSet<String>,
}

/// A tally as the JSON contract has it.
#[derive(Serialize, Deserialize)]
struct Fields {
    requests: u64,
    #[serde(flatten)]
    tokens: Tokens,
    #[serde(default)]
    total_tokens: u64,
    cost_usd: Usd,
    #[serde(default)]
    unpriced_models: BTreeSet<String>,
}

impl From<Tally> for Fields {
    fn from(
        Tally {
            requests,
            tokens,
            cost,
            unpriced_models,
        }: Tally,
    ) -> Self {
        Self {
            requests,
            tokens,
            total_tokens: tokens.total(),
            cost_usd: cost,
            unpriced_models,
        }
    }
}

impl From<Fields> for Tally {
    fn from(
        Fields {
            requests,
            tokens,
            cost_usd,
            unpriced_models,
            ..
        }: Fields,
    ) -> Self {
        Self {
            requests,
            tokens,
            cost: cost_usd,
            unpriced_models,
        }
    }
}
