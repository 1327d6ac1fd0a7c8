//! The prices that hold on one day, each with its source.

use indexmap::IndexSet;
use jiff::civil::Date;
use serde::Serialize;

use super::Error;
use crate::catalog::prices::Price;
use crate::catalog::{Factor, PriceList, Tier, Usd};

/// New models and price cuts come every few weeks, so data of this age has missed some.
const OLD_AFTER_DAYS: i32 = 60;

#[derive(Debug, Serialize)]
pub struct Rates {
    pub date: Date,
    pub rows: Vec<Rate>,
    pub notices: Vec<String>,
}

/// One model's prices for a million tokens.
#[derive(Clone, Debug, Serialize)]
pub struct Rate {
    pub model: String,
    pub input_usd: Usd,
    pub cached_input_usd: Usd,
    pub cache_write_usd: Usd,
    pub output_usd: Usd,
    pub long_context: bool,
    pub fast: Option<Factor>,
    pub flex: Option<Factor>,
    pub ultrafast: Option<Factor>,
    /// The day on which this price began, if it has not always held.
    pub from: Option<Date>,
    pub source: String,
    pub as_of: Option<Date>,
    pub cache_write_1h_usd: Option<Usd>,
    pub us_only: Option<Factor>,
    /// For one search.
    pub web_search_usd: Option<Usd>,
    #[serde(skip)]
    pub price: Price,
}

impl Rate {
    pub fn find(prices: &PriceList, model: &str, day: Date) -> Option<Self> {
        let quote = prices.quote(model, day)?;
        let price = quote.price;
        Some(Self {
            model: model.to_owned(),
            input_usd: price.input,
            cached_input_usd: price.cached.unwrap_or(price.input),
            cache_write_usd: price.cache_write.unwrap_or(price.input),
            output_usd: price.output,
            long_context: price.surcharge().is_some(),
            fast: price.factor(Tier::Fast),
            flex: price.factor(Tier::Flex),
            ultrafast: price.factor(Tier::Ultrafast),
            from: price.from,
            source: quote
                .file
                .source
                .as_deref()
                .unwrap_or("your own price file")
                .to_owned(),
            as_of: quote.file.as_of,
            cache_write_1h_usd: price.cache_write_1h,
            us_only: price.us_only,
            web_search_usd: price.web_search,
            price: price.clone(),
        })
    }

    pub fn require(prices: &PriceList, model: &str, day: Date) -> Result<Self, Error> {
        Self::find(prices, model, day).ok_or_else(|| Error::Unpriced {
            model: model.to_owned(),
            priced: names(prices)
                .filter(|name| prices.price(name, day).is_some())
                .cloned()
                .collect(),
        })
    }

    pub fn citation(&self) -> String {
        match self.as_of {
            Some(day) => format!("{} (as of {day})", self.source),
            None => self.source.clone(),
        }
    }
}

impl Rates {
    /// The rates of `models` on `date`, or of every model if none is named.
    pub fn on(
        date: Date,
        models: &[String],
        prices: &PriceList,
        today: Date,
    ) -> Result<Self, Error> {
        let rows = if models.is_empty() {
            names(prices)
                .filter_map(|model| Rate::find(prices, model, date))
                .collect()
        } else {
            models
                .iter()
                .map(|model| Rate::require(prices, model, date))
                .collect::<Result<_, _>>()?
        };
        Ok(Self {
            date,
            rows,
            notices: dead_aliases(prices, date)
                .chain(old_prices(prices, today))
                .collect(),
        })
    }
}

fn names(prices: &PriceList) -> impl Iterator<Item = &String> {
    let names = prices.files().flat_map(|file| {
        file.prices
            .iter()
            .flat_map(|price| &price.models)
            .chain(file.aliases.keys())
    });
    IndexSet::<_>::from_iter(names).into_iter()
}

/// Without this notice, a typo in an alias's target would show only as an unpriced model.
fn dead_aliases(prices: &PriceList, day: Date) -> impl Iterator<Item = String> {
    let aliases = prices.files().flat_map(|file| &file.aliases);
    aliases
        .filter(move |(alias, _)| prices.price(alias, day).is_none())
        .map(|(alias, target)| format!("`{alias}` is an alias of `{target}`, which has no price."))
}

/// The age of data from `day`, if it is old enough to mention.
pub(super) fn days_old(day: Date, today: Date) -> Option<i32> {
    Some((today - day).get_days()).filter(|days| *days > OLD_AFTER_DAYS)
}

pub(super) fn old_prices(prices: &PriceList, today: Date) -> Option<String> {
    let days = days_old(prices.files().filter_map(|file| file.as_of).max()?, today)?;
    Some(format!(
        "The prices were last checked {days} days ago. Run `spawnwise prices update`."
    ))
}

#[cfg(test)]
mod tests {
    use jiff::ToSpan;

    use super::*;

    #[test]
    fn prices_grow_old() {
        let prices = PriceList::built_in();
        let checked = prices.files().find_map(|file| file.as_of).unwrap();
        assert_eq!(old_prices(&prices, checked + 60.days()), None);
        assert!(
            old_prices(&prices, checked + 61.days())
                .unwrap()
                .contains("61 days ago")
        );
    }
}
