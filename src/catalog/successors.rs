//! Which later model could take the place of another, and which earlier one may stand in for it.

use std::cmp::Reverse;

use indexmap::IndexSet;
use jiff::civil::Date;
use serde::Serialize;

use super::benchmarks::{Benchmark, Benchmarks, Measurement};
use super::models::{Model, Models};
use super::spelling::lineage;
use super::{PriceList, Setting};

/// The models on offer, with the prices of one day.
#[derive(Clone, Copy)]
pub struct Offer<'a> {
    pub models: &'a Models,
    pub prices: &'a PriceList,
    pub day: Date,
}

/// A later model at the same effort.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Upgrade {
    pub to: Setting,
    pub drawback: Option<Drawback>,
}

/// Why a successor is not plainly better, from the mildest reason to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Drawback {
    CostsMore,
    Unpriced,
    ScoresLower,
    LacksEffort,
}

impl<'a> Offer<'a> {
    /// The upgrade that Codex names, and the newest and the cheapest later model of the same line.
    pub fn successors(&self, model: &str) -> Vec<&'a str> {
        let price = |name: &str| {
            let price = self.prices.price(name, self.day)?;
            Some(price.input + price.output)
        };
        let later = self.later_in_line(model);
        let cheapest = later
            .iter()
            .filter(|other| price(&other.name).is_some() && price(&other.name) < price(model))
            .min_by_key(|other| price(&other.name));
        let found = [
            self.named_upgrade(model),
            later.first().copied(),
            cheapest.copied(),
        ];
        let names = found.into_iter().flatten().map(|found| found.name.as_str());
        Vec::from_iter(IndexSet::<_>::from_iter(names))
    }

    /// The successor with the mildest drawback. Among equals it is the newest of the same line, so
    /// that one upgrade does not lead to another.
    pub fn upgrade(&self, setting: &Setting) -> Option<Upgrade> {
        let mut candidates = self.later_in_line(&setting.model);
        if let Some(named) = self.named_upgrade(&setting.model) {
            candidates.extend(self.later_in_line(&named.name));
            candidates.push(named);
        }
        let upgrades = candidates.into_iter().map(|model| Upgrade {
            to: Setting::new(&model.name, &setting.effort),
            drawback: self.drawback(setting, model),
        });
        upgrades.min_by_key(|upgrade| upgrade.drawback)
    }

    fn drawback(&self, setting: &Setting, successor: &Model) -> Option<Drawback> {
        let next = Setting::new(&successor.name, &setting.effort);
        let price = |model| self.prices.price(model, self.day);
        let results = Benchmarks::built_in().comparing(setting, &next);
        if !successor.supports(&setting.effort) {
            Some(Drawback::LacksEffort)
        } else if results.is_some_and(|(_, old, new)| new.score < old.score) {
            Some(Drawback::ScoresLower)
        } else if let Some((old, new)) = price(&setting.model).zip(price(&next.model)) {
            (new.input > old.input || new.output > old.output).then_some(Drawback::CostsMore)
        } else {
            Some(Drawback::Unpriced)
        }
    }

    /// The newest first.
    fn later_in_line(&self, model: &str) -> Vec<&'a Model> {
        let is_later = |other: &&Model| other.listed && precedes(model, &other.name);
        let mut later: Vec<_> = self.models.iter().filter(is_later).collect();
        later.sort_by_key(|model| Reverse(lineage(&model.name).1));
        later
    }

    fn named_upgrade(&self, model: &str) -> Option<&'a Model> {
        self.models.get(self.models.get(model)?.upgrade.as_ref()?)
    }
}

/// The result that stands in for a setting that `benchmark` did not measure: that of the latest
/// earlier model of the same line, at the same effort and the same list price.
pub fn stand_in<'a>(
    benchmark: &'a Benchmark,
    setting: &Setting,
    prices: &PriceList,
    day: Date,
) -> Option<&'a Measurement> {
    let rates = |model| {
        let price = prices.price(model, day)?;
        Some((price.input, price.cached, price.output))
    };
    let own = rates(&setting.model)?;
    let results = benchmark.results.iter();
    results
        .filter(|result| result.setting.effort == setting.effort)
        .filter(|result| precedes(&result.setting.model, &setting.model))
        .filter(|result| rates(&result.setting.model) == Some(own))
        .max_by_key(|result| lineage(&result.setting.model).1)
}

/// Whether the names differ only in their versions, and `earlier` has the lower one.
fn precedes(earlier: &str, later: &str) -> bool {
    let (earlier, later) = (lineage(earlier), lineage(later));
    earlier.0 == later.0 && earlier.1 < later.1
}

#[cfg(test)]
mod tests {
    use super::*;

    const DAY: Date = jiff::civil::date(2026, 12, 25);

    fn with_offer<T>(ask: impl FnOnce(Offer) -> T) -> T {
        ask(Offer {
            models: &Models::built_in(),
            prices: &PriceList::built_in(),
            day: DAY,
        })
    }

    #[test]
    fn successors_are_later_models_of_the_same_line_or_named_by_codex() {
        with_offer(|offer| {
            assert_eq!(offer.successors("gpt-6.1-sol"), ["gpt-6.2-sol"]);
            assert_eq!(offer.successors("gpt-6-astra"), ["gpt-6.3-astra"]);
            assert_eq!(
                offer.successors("gpt-5.6-terra"),
                ["gpt-6-sol", "gpt-6.1-terra"]
            );
            assert!(offer.successors("gpt-6-luna").is_empty());
        });
    }

    #[test]
    fn one_upgrade_reaches_the_last_model() {
        with_offer(|offer| {
            let upgrade = |setting: &str| offer.upgrade(&setting.parse().unwrap());
            for (old, new) in [
                ("gpt-6-sol:high", "gpt-6.2-sol:high"),
                ("gpt-5.5:low", "gpt-6.2-sol:low"),
                ("gpt-5.6-terra:max", "gpt-6.1-terra:max"),
            ] {
                let Upgrade { to, drawback } = upgrade(old).unwrap();
                assert_eq!((to.to_string().as_str(), drawback), (new, None));
                assert_eq!(upgrade(new), None);
            }
            let drawback = |setting| upgrade(setting).unwrap().drawback;
            assert_eq!(drawback("gpt-6.1-sol:minimal"), Some(Drawback::LacksEffort));
            assert_eq!(drawback("gpt-1-sol:low"), Some(Drawback::Unpriced));
        });
    }

    #[test]
    fn only_a_model_of_the_same_price_stands_in() {
        let (benchmarks, prices) = (Benchmarks::built_in(), PriceList::built_in());
        let of = |setting: &str| {
            let found = stand_in(&benchmarks.deepswe, &setting.parse().unwrap(), &prices, DAY);
            found.map(|result| result.setting.to_string())
        };
        assert_eq!(of("gpt-6.2-sol:high").unwrap(), "gpt-6.1-sol:high");
        assert_eq!(of("gpt-6.2-astra:high"), None);
    }
}
