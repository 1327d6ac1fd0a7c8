//! Adds a download to the earlier ones, as prices that begin today.

use jiff::civil::Date;
use serde::Serialize;

use super::{Error, PriceSource, parse};
use crate::catalog::prices::{Price, PriceFile, undated};
use crate::catalog::{PriceList, Usd};

/// The deepest real cut was fivefold. A wrong unit moves a price by a thousand or more.
const MOST_CHANGE: u64 = 20;

/// What a download changes.
#[derive(Debug, Serialize)]
pub struct Update {
    pub source: String,
    /// The day on which the new prices begin.
    pub from: Date,
    pub changes: Vec<PriceChange>,
    pub unchanged: usize,
    /// Models outside the built-in list whose entries cannot be believed.
    pub skipped: Vec<String>,
    /// Every download so far, this one included.
    #[serde(skip)]
    pub file: PriceFile,
}

#[derive(Debug, Serialize)]
pub struct PriceChange {
    pub model: String,
    pub old: Option<Price>,
    pub new: Price,
}

impl Update {
    /// Compares `json` with the prices that hold `today`. One absurd price for a model of the
    /// built-in list discredits the whole file.
    pub fn new(
        json: &str,
        source: &PriceSource,
        earlier: Option<PriceFile>,
        today: Date,
    ) -> Result<Self, Error> {
        let source = format!("LiteLLM, {source}");
        let kept = earlier.map(|file| file.prices).unwrap_or_default();
        let mut update = Self {
            file: PriceFile::new(today, source.clone(), kept),
            source,
            from: today,
            changes: Vec::new(),
            unchanged: 0,
            skipped: Vec::new(),
        };
        let (built_in, before) = (PriceList::built_in(), update.list());
        // A dated name takes its plain name's price, so the plain names must be settled first.
        let (plain, dated): (Vec<_>, Vec<_>) = parse(json)?
            .into_iter()
            .partition(|(model, _)| undated(model) == model);
        for entries in [plain, dated] {
            let settled = update.list();
            for (model, new) in entries {
                let old = before.price(&model, today);
                match believed(&model, old, new) {
                    Err(error) if built_in.price(&model, today).is_some() => return Err(error),
                    Err(_) => update.skipped.push(model),
                    Ok(new)
                        if settled
                            .price(&model, today)
                            .is_some_and(|held| same_rates(held, &new)) =>
                    {
                        update.unchanged += 1
                    }
                    Ok(new) => update.record(model, old, new),
                }
            }
        }
        if update.changes.is_empty() && update.unchanged == 0 {
            return Err(Error::Empty);
        }
        Ok(update)
    }

    fn list(&self) -> PriceList {
        PriceList::new(Some(self.file.clone()), None)
    }

    /// A second download on one day replaces the first.
    fn record(&mut self, model: String, old: Option<&Price>, mut new: Price) {
        new.from = Some(self.from);
        self.file
            .prices
            .retain(|price| (price.from, &price.models) != (new.from, &new.models));
        self.file.prices.push(new.clone());
        self.changes.push(PriceChange {
            model,
            old: old.cloned(),
            new,
        });
    }
}

fn believed(model: &str, old: Option<&Price>, new: Option<Price>) -> Result<Price, Error> {
    let new = new.ok_or_else(|| Error::Absurd(model.to_owned()))?;
    let mut rates = old
        .into_iter()
        .flat_map(|old| [(old.input, new.input), (old.output, new.output)]);
    match rates.find(|&(old, new)| old.max(new) > old.min(new) * MOST_CHANGE) {
        Some((old, new)) => Err(Error::Leap {
            model: model.to_owned(),
            old,
            new,
        }),
        None => Ok(match old {
            Some(old) => completed_from(old, new),
            None => new,
        }),
    }
}

/// LiteLLM's entries often leave out a rate that is still charged. So each that is left out stays,
/// and a cache's rate keeps its ratio to the input's.
fn completed_from(old: &Price, new: Price) -> Price {
    let ratio = new.input.ratio(old.input).unwrap_or(1.0);
    let rate = |new: Option<Usd>, old: Option<Usd>| new.or(old.map(|old| old.scaled(ratio)));
    let surcharged = if new.long_context { &new } else { old };
    Price {
        cached: rate(new.cached, old.cached),
        cache_write: rate(new.cache_write, old.cache_write),
        cache_write_1h: rate(new.cache_write_1h, old.cache_write_1h),
        us_only: new.us_only.or(old.us_only),
        web_search: new.web_search.or(old.web_search),
        long_context: surcharged.long_context,
        long_context_rates: surcharged.long_context_rates,
        tiers: old.tiers.clone().into_iter().chain(new.tiers).collect(),
        ..new
    }
}

fn same_rates(old: &Price, new: &Price) -> bool {
    let bare = Price {
        models: new.models.clone(),
        from: new.from,
        ..old.clone()
    };
    bare == *new
}

#[cfg(test)]
mod tests {
    use jiff::civil::date;
    use serde_json::json;

    use super::*;

    fn update(
        earlier: Option<PriceFile>,
        day: i8,
        inputs: &[(&str, f64)],
    ) -> Result<Update, Error> {
        let entry = |input: f64| json!({"litellm_provider": "openai", "input_cost_per_token": input / 1e6, "output_cost_per_token": 15e-6});
        let file: serde_json::Map<_, _> = inputs
            .iter()
            .map(|&(model, input)| (model.to_owned(), entry(input)))
            .collect();
        let source = PriceSource::File("prices.json".into());
        Update::new(
            &json!(file).to_string(),
            &source,
            earlier,
            date(2027, 1, day),
        )
    }

    #[test]
    fn each_download_holds_from_its_own_day() {
        let mut file = None;
        for (day, input) in [(10, 3.0), (20, 9.0), (20, 4.0)] {
            file = Some(update(file, day, &[("gpt-5.4", input)]).unwrap().file);
        }
        assert_eq!(file.as_ref().unwrap().prices.len(), 2);
        let list = PriceList::new(file, None);
        let on = |day| {
            list.price("gpt-5.4", date(2027, 1, day))
                .unwrap()
                .input
                .to_string()
        };
        assert_eq!(
            [9, 10, 19, 20].map(on),
            ["$2.50", "$3.00", "$3.00", "$4.00"]
        );
    }

    #[test]
    fn a_rate_that_the_file_leaves_out_or_gives_as_zero_stays() {
        let (model, today) = ("claude-opus-4-6", date(2027, 1, 1));
        let old = PriceList::built_in().price(model, today).unwrap().clone();
        let file = json!({model: {
            "litellm_provider": "anthropic",
            "input_cost_per_token": f64::from(old.input) * 2e-6,
            "output_cost_per_token": f64::from(old.output) * 1e-6,
            "cache_creation_input_token_cost_above_1hr": 0,
        }});
        let source = PriceSource::File("prices.json".into());
        let update = Update::new(&file.to_string(), &source, None, today).unwrap();
        let new = &update.changes[0].new;
        assert!(!old.tiers.is_empty());
        assert_eq!((&new.tiers, new.us_only), (&old.tiers, old.us_only));
        assert_eq!(
            [new.cached, new.cache_write_1h],
            [old.cached, old.cache_write_1h].map(|rate| Some(rate.unwrap() * 2))
        );
    }

    #[test]
    fn a_dated_name_is_stored_only_if_it_differs_from_the_plain_one() {
        let inputs = [("m", 2.0), ("m-2026-01-01", 2.0), ("m-2026-02-01", 3.0)];
        let changes = update(None, 1, &inputs).unwrap().changes;
        let stored: Vec<_> = changes.iter().map(|change| change.model.as_str()).collect();
        assert_eq!(stored, ["m", "m-2026-02-01"]);
        assert!(changes.iter().all(|change| change.old.is_none()));
    }

    #[test]
    fn an_absurd_price_for_a_known_model_discredits_the_file() {
        for input in [0.0, -1.0, 2.5e6, 0.0025, 250.0] {
            let result = update(None, 1, &[("new", 1.0), ("gpt-5.4", input)]);
            assert!(
                matches!(result, Err(Error::Absurd(_) | Error::Leap { .. })),
                "{input}"
            );
        }
        let update = update(None, 1, &[("free", 0.0), ("gpt-5.4", 2.0)]).unwrap();
        assert_eq!(update.skipped, ["free"]);
    }
}
