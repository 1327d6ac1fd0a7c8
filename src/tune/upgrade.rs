//! The later models that a policy's routes could move to, with the evidence for each.

use std::path::Path;

use indexmap::IndexSet;
use serde::Serialize;

use crate::catalog::benchmarks::Benchmarks;
use crate::catalog::models::Provider;
use crate::catalog::successors::{Drawback, Offer};
use crate::catalog::{Setting, Usd};
use crate::policy::{Policy, Route};

const OWN_PROVIDER: &str = "You use a provider of your own. Neither the catalog nor the probe shows which models it \
                            serves, so check that it has these.";

#[derive(Debug, Default, Serialize)]
pub struct UpgradeProposal {
    pub upgrades: Vec<Move>,
    /// The routes whose successor is not proposed, because it has a drawback.
    pub held_back: Vec<Move>,
    /// The routes with a successor that another policy file defines.
    pub inherited: Vec<String>,
    pub cautions: IndexSet<&'static str>,
    pub catalog: String,
}

#[derive(Debug, Serialize)]
pub struct Move {
    pub route: String,
    pub from: Side,
    pub to: Side,
    /// The one benchmark that both scores come from.
    pub benchmark: Option<String>,
    pub drawback: Option<Drawback>,
}

#[derive(Debug, Serialize)]
pub struct Side {
    pub setting: Setting,
    /// This and the next are for a million tokens.
    pub input_usd: Option<Usd>,
    pub output_usd: Option<Usd>,
    /// This and the next are `None` unless one benchmark measured both sides.
    pub score: Option<f64>,
    pub benchmark_cost_usd: Option<Usd>,
}

/// The upgrades for the routes of `file`. With `any_price`, a higher or unknown price is accepted.
pub fn propose(policy: &Policy, file: &Path, offer: Offer, any_price: bool) -> UpgradeProposal {
    let mut proposal = UpgradeProposal {
        catalog: offer.models.source.to_string(),
        ..UpgradeProposal::default()
    };
    for route in policy.routes.values() {
        let Some(found) = Move::of(route, offer) else {
            continue;
        };
        let is_accepted = match found.drawback {
            None => true,
            Some(Drawback::CostsMore | Drawback::Unpriced) => any_price,
            Some(Drawback::ScoresLower | Drawback::LacksEffort) => false,
        };
        if !is_accepted {
            proposal.held_back.push(found);
        } else if route.file.as_ref().is_some_and(|own| own != file) {
            proposal.inherited.push(found.route);
        } else {
            let caution = Benchmarks::built_in().cautions.get(&found.to.setting.model);
            proposal.cautions.extend(caution.map(String::as_str));
            proposal.upgrades.push(found);
        }
    }
    if offer.models.provider != Provider::OpenAi && !proposal.upgrades.is_empty() {
        proposal.cautions.insert(OWN_PROVIDER);
    }
    proposal
}

impl Move {
    fn of(route: &Route, offer: Offer) -> Option<Self> {
        let upgrade = offer.upgrade(&route.setting)?;
        let compared = Benchmarks::built_in().comparing(&route.setting, &upgrade.to);
        let benchmark = compared.map(|(benchmark, ..)| benchmark);
        let side = |setting: &Setting| {
            let price = offer.prices.price(&setting.model, offer.day);
            let result = benchmark.and_then(|benchmark| benchmark.get(setting));
            Side {
                setting: setting.clone(),
                input_usd: price.map(|price| price.input),
                output_usd: price.map(|price| price.output),
                score: result.map(|result| result.score),
                benchmark_cost_usd: result.map(|result| result.cost),
            }
        };
        Some(Self {
            route: route.name.clone(),
            from: side(&route.setting),
            to: side(&upgrade.to),
            benchmark: benchmark
                .map(|benchmark| format!("{}, with {}", benchmark.citation(), benchmark.cost_is)),
            drawback: upgrade.drawback,
        })
    }
}
