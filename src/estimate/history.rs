//! The user's own subagents as the unit of an estimate.

use indexmap::IndexSet;
use jiff::civil::Date;

use super::{Error, UnitCost};
use crate::catalog::models::Models;
use crate::catalog::{PriceList, Setting, Tier, Tokens, Usd};
use crate::ledger::Ledger;
use crate::model::Kind;

/// Past subagents, to be priced at today's rates.
pub struct ChildHistory<'a> {
    /// Never empty, and from the cheapest to the most expensive.
    children: Vec<Child>,
    models: Models,
    prices: &'a PriceList,
    today: Date,
}

struct Child {
    setting: Setting,
    /// Each request separately, since the long-context rate applies to single requests.
    requests: Vec<Tokens>,
}

impl Child {
    fn cost_on(&self, model: &str, prices: &PriceList, day: Date) -> Option<Usd> {
        let price = prices.price(model, day)?;
        Some(
            self.requests
                .iter()
                .map(|&tokens| price.cost(tokens, Tier::Standard))
                .sum(),
        )
    }
}

impl<'a> ChildHistory<'a> {
    pub fn new(
        ledger: &Ledger,
        models: Models,
        prices: &'a PriceList,
        today: Date,
    ) -> Result<Self, Error> {
        let subagents = ledger
            .threads()
            .filter(|thread| thread.kind == Kind::Subagent);
        let children = subagents.filter_map(|thread| {
            Some(Child {
                setting: thread.setting()?,
                requests: thread
                    .requests
                    .iter()
                    .map(|request| request.tokens)
                    .collect(),
            })
        });
        Self::of(children.collect(), models, prices, today)
    }

    fn of(
        mut children: Vec<Child>,
        models: Models,
        prices: &'a PriceList,
        today: Date,
    ) -> Result<Self, Error> {
        let cost = |child: &Child| child.cost_on(&child.setting.model, prices, today);
        children.retain(|child| cost(child) > Some(Usd::ZERO));
        children.sort_by_cached_key(cost);
        if children.is_empty() {
            return Err(Error::NoHistory);
        }
        Ok(Self {
            children,
            models,
            prices,
            today,
        })
    }

    /// The cost of the median subagent on `setting`. A user who has never routed has none on cheap
    /// settings. In that case the median of all subagents is repriced, if Codex offers the setting.
    pub fn cost(&self, setting: &Setting) -> Option<UnitCost> {
        let mut sample: Vec<_> = self
            .children
            .iter()
            .filter(|child| child.setting == *setting)
            .collect();
        let mut source = format!("your median of {} on this setting", sample.len());
        if sample.is_empty() {
            self.models
                .get(&setting.model)
                .filter(|model| model.supports(&setting.effort))?;
            sample = self.children.iter().collect();
            source = format!("your median of all {}, repriced", sample.len());
        }
        let cost = |at: usize| {
            sample
                .get(at)?
                .cost_on(&setting.model, self.prices, self.today)
        };
        let middle = cost((sample.len() - 1) / 2)? + cost(sample.len() / 2)?;
        Some(UnitCost {
            setting: setting.clone(),
            cost: (middle / 2)?,
            solved: None,
            source,
            stand_in: None,
        })
    }

    /// The settings for which a cost can be given.
    pub fn settings(&self) -> Vec<Setting> {
        let priced = self
            .models
            .iter()
            .filter(|model| model.listed && self.prices.price(&model.name, self.today).is_some());
        let offered = priced.flat_map(|model| {
            model
                .efforts
                .iter()
                .map(|effort| Setting::new(&model.name, effort))
        });
        let used = self.children.iter().map(|child| child.setting.clone());
        let mut settings = Vec::from_iter(IndexSet::<_>::from_iter(offered.chain(used)));
        settings.sort_by(|a, b| a.model.cmp(&b.model));
        settings
    }

    pub fn assumption(&self) -> String {
        format!(
            "These figures come from your own history, not from a benchmark. The unit of work is \
             your median subagent, at the API list prices of {}. Your past subagents on different \
             settings may have had different kinds of work. A repriced figure uses the same token counts, so it shows the effect of the model but not of the effort.",
            self.today
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cost(children: &[(&str, u64)], setting: &str) -> Option<String> {
        let child = |&(setting, output): &(&str, u64)| Child {
            setting: setting.parse().unwrap(),
            requests: vec![Tokens {
                output,
                ..Tokens::default()
            }],
        };
        let prices = PriceList::built_in();
        let today = jiff::civil::date(2026, 12, 25);
        let history = ChildHistory::of(
            children.iter().map(child).collect(),
            Models::built_in(),
            &prices,
            today,
        )
        .ok()?;
        Some(history.cost(&setting.parse().unwrap())?.cost.to_string())
    }

    #[test]
    fn takes_the_median_on_the_setting_or_reprices_the_median_of_all() {
        let children = [
            ("gpt-6.1-sol:high", 9_000_000),
            ("gpt-6.1-sol:high", 100_000),
            ("gpt-6.1-sol:high", 200_000),
            ("gpt-6.1-sol:low", 10_000),
            ("unpriced:low", 1),
        ];
        assert_eq!(cost(&children, "gpt-6.1-sol:high").unwrap(), "$2.00");
        assert_eq!(cost(&children, "gpt-6-luna:high").unwrap(), "$0.075");
        assert_eq!(cost(&children, "unpriced:low"), None);
        assert_eq!(cost(&children, "gpt-6-luna:hgih"), None);
        assert_eq!(cost(&children[4..], "gpt-6-luna:high"), None);
    }
}
