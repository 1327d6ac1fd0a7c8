//! What an attempt on a setting is likely to cost.

use crate::bench::manifest::Manifest;
use crate::bench::trial::{Trial, Trials};
use crate::catalog::benchmarks::Benchmarks;
use crate::catalog::{PriceList, Setting, Tier, Usd};
use crate::estimate;

/// The mean cost of the setting's attempts so far. If it has none, the other settings' attempts are
/// priced at its rates.
pub fn from_trials(setting: &Setting, trials: &Trials, manifest: &Manifest) -> Option<Usd> {
    let price = manifest.price(&setting.model)?;
    let attempts = || trials.values().flat_map(Trial::attempts);
    let own = attempts().filter(|attempt| attempt.setting == *setting);
    mean(own.map(|attempt| attempt.usage.cost)).or_else(|| {
        mean(
            attempts()
                .map(|attempt| price.cost_of_part(attempt.usage.tokens, Tier::Standard, false)),
        )
    })
}

/// The setting's published cost for a task. If there is none, the mean for other models at the same
/// effort, scaled by the output price.
pub fn from_benchmark(setting: &Setting, manifest: &Manifest) -> Option<Usd> {
    estimate::task_cost(setting).or_else(|| {
        let own = manifest.price(&setting.model)?;
        let (benchmark, prices) = (&Benchmarks::built_in().deepswe, PriceList::built_in());
        let peers = benchmark
            .results
            .iter()
            .filter(|peer| peer.setting.effort == setting.effort);
        mean(peers.filter_map(|peer| {
            let theirs = prices.price(&peer.setting.model, benchmark.date_of(peer))?;
            Some(peer.cost.scaled(own.output.ratio(theirs.output)?))
        }))
    })
}

fn mean(costs: impl Iterator<Item = Usd>) -> Option<Usd> {
    let (count, total) = costs.fold((0, Usd::ZERO), |(count, total), cost| {
        (count + 1, total + cost)
    });
    total / count
}
