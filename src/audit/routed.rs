//! What the children's tokens would have cost on a policy's routes.

use std::path::Path;

use serde::Serialize;

use super::configurations::Configurations;
use crate::catalog::{PriceList, Tier, Usd};
use crate::ledger::Selection;
use crate::model::SpawnRequest;
use crate::policy::SessionState;
use crate::profile::hypothetical_price;

/// A cheap model takes up to this many times the turns of an expensive one.
pub const CHEAP_MODEL_TURNS: u64 = 3;

#[derive(Debug, Default, Serialize)]
pub struct Routed {
    /// No policy was found, so the default routes were used.
    pub default_routes: bool,
    /// What the compared requests did cost.
    pub actual_usd: Usd,
    /// The same tokens on the routes, at the standard tier.
    pub low_usd: Usd,
    /// The same, if each child on a cheaper model took [`CHEAP_MODEL_TURNS`] times the tokens.
    pub high_usd: Usd,
    /// Left out, because their model or their route's has no price.
    pub unpriced_requests: u64,
}

impl Routed {
    pub(super) fn plus(self, other: Self) -> Self {
        Self {
            default_routes: self.default_routes && other.default_routes,
            actual_usd: self.actual_usd + other.actual_usd,
            low_usd: self.low_usd + other.low_usd,
            high_usd: self.high_usd + other.high_usd,
            unpriced_requests: self.unpriced_requests + other.unpriced_requests,
        }
    }

    pub(super) fn new(
        selection: Selection<'_>,
        configurations: &Configurations<'_>,
        here: &Path,
        prices: &PriceList,
    ) -> Option<Self> {
        let mut children = selection
            .threads()
            .filter(|thread| thread.is_spawned)
            .peekable();
        children.peek()?;
        let bare_spawn = SpawnRequest::default();
        let mut routed = Self {
            default_routes: true,
            ..Self::default()
        };
        for child in children {
            let configuration = configurations.of(selection.ledger.root(child));
            let here = configurations.in_folder(child.agent, here);
            routed.default_routes &= configuration.policy.is_none() && here.policy.is_none();
            let policy = configuration
                .policy
                .as_ref()
                .unwrap_or(here.policy_or_default());
            let asked = child
                .spawn
                .as_ref()
                .map_or(&bare_spawn, |spawn| &spawn.request);
            let model = configuration
                .decide(policy, asked, SessionState::default())
                .model;
            for request in selection.requests_of(child) {
                let standard = |model: &str| {
                    let model = if request.conditions.has_model(model) {
                        request.model()
                    } else {
                        model
                    };
                    let price = hypothetical_price(prices, model, request.price_day())?;
                    Some(request.cost_at(price, Tier::Standard, request.tokens))
                };
                let (Some(actual), Some(own), Some(on_route)) =
                    (request.cost, standard(request.model()), standard(&model))
                else {
                    routed.unpriced_requests += 1;
                    continue;
                };
                routed.actual_usd += actual;
                routed.low_usd += on_route;
                routed.high_usd += on_route * if on_route < own { CHEAP_MODEL_TURNS } else { 1 };
            }
        }
        Some(routed)
    }
}
