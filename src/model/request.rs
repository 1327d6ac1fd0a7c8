//! One response of a model, and what it ran on.

use std::sync::Arc;

use jiff::Timestamp;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::Kind;
use crate::catalog::prices::{self, Price, TokenRates};
use crate::catalog::{BillingExtras, Setting, Tier, Tokens, Usd};

/// One response of a model.
#[derive(Clone, Debug)]
pub struct Request {
    /// When it ended.
    pub at: Timestamp,
    pub tokens: Tokens,
    pub extras: BillingExtras,
    /// `None` if its model has no price.
    pub cost: Option<Usd>,
    pub conditions: Arc<Conditions>,
    /// Its thread's kind, unless it was a compaction or a consultation.
    pub kind: Kind,
    /// It only waited for a child, and the wait timed out.
    pub is_idle_poll: bool,
    /// The context was replaced between the previous request and this one.
    pub follows_compaction: bool,
    /// The total that the agent prints for the thread does not include this request.
    pub is_outside_total: bool,
    /// The request is not logged, and is inferred from the growth of a running total.
    pub is_inferred: bool,
    /// The log has only the output count from the start of the response.
    pub is_undercounted: bool,
    pub provenance: Provenance,
    /// `None` for a [`SideRequest`](super::SideRequest).
    pub place: Option<LogPlace>,
}

/// The source of a request. If it has several, the first in this order counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Provenance {
    #[default]
    LogOnDisk,
    DeletedLog,
    Import,
}

/// Where a request stands in its thread's logs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LogPlace {
    /// The position of its log in `Thread::contexts`.
    pub log: u32,
    /// The number of requests before it in that log.
    pub position: u32,
}

impl Request {
    pub fn model(&self) -> &str {
        self.conditions.model()
    }

    pub fn effort(&self) -> &str {
        self.conditions.effort()
    }

    pub fn tier(&self) -> Tier {
        self.conditions.tier()
    }

    /// What `tokens` cost at `price` and `tier`, if they are otherwise charged as this request is.
    pub fn cost_at(&self, price: &Price, tier: Tier, tokens: Tokens) -> Usd {
        let rates = self.rates_at(price, tier, price.is_long(tokens.input));
        rates.cost(tokens) + price.fees(self.extras)
    }

    pub fn rates_at(&self, price: &Price, tier: Tier, is_long: bool) -> TokenRates {
        price.rates_with(tier, is_long, self.tokens, self.extras)
    }

    /// The day whose prices apply.
    pub fn price_day(&self) -> Date {
        prices::price_day(self.at)
    }
}

/// What a request ran on, as far as the log says.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Conditions {
    pub model: Option<String>,
    pub effort: Option<String>,
    pub tier: Option<Tier>,
}

impl Conditions {
    pub fn model(&self) -> &str {
        self.model.as_deref().unwrap_or("unknown")
    }

    /// A log that names no effort ran on the model's default, whatever that was at the time.
    pub fn effort(&self) -> &str {
        self.effort.as_deref().unwrap_or("default")
    }

    pub fn tier(&self) -> Tier {
        self.tier.unwrap_or_default()
    }

    /// Whether `name` is its model, or a one-word alias of it such as `haiku`.
    pub fn has_model(&self, name: &str) -> bool {
        let is_alias = name.bytes().all(|byte| byte.is_ascii_alphabetic());
        self.model() == name || (is_alias && self.model().split('-').any(|word| word == name))
    }

    pub fn setting(&self) -> Setting {
        Setting::new(self.model(), self.effort())
    }
}
