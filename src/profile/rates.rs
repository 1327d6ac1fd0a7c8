//! What one token cost in one request.

use std::sync::Arc;

use jiff::Timestamp;
use jiff::civil::Date;

use crate::catalog::prices::{Price, TokenRates, price_day};
use crate::catalog::{BillingExtras, PriceList, Usd};
use crate::model::Request;

/// The rates of a model without a price.
pub(super) const FREE: TokenRates = TokenRates {
    input: Usd::ZERO,
    cached: Usd::ZERO,
    cache_write: Usd::ZERO,
    output: Usd::ZERO,
};

/// The price and the rates of each of `requests`. They are looked up only where they may have changed.
pub fn prices_of<'a>(
    requests: &[Request],
    prices: &'a PriceList,
) -> impl Iterator<Item = Option<(&'a Price, TokenRates)>> {
    let day = |request: &Request| request.at.as_second().div_euclid(24 * 3600);
    let runs = requests.chunk_by(move |left, right| {
        Arc::ptr_eq(&left.conditions, &right.conditions) && day(left) == day(right)
    });
    runs.flat_map(move |run| {
        let price = prices.price(run[0].model(), run[0].price_day());
        let rates = price
            .map(|price| [false, true].map(|is_long| price.token_rates(run[0].tier(), is_long)));
        run.iter().map(move |request| {
            let (price, is_long) = (price?, price?.is_long(request.tokens.input));
            Some(match request.extras == BillingExtras::default() {
                true => (price, rates?[usize::from(is_long)]),
                false => (price, request.rates_at(price, request.tier(), is_long)),
            })
        })
    })
}

/// For work that `model` did not really do. If it had no price yet on that day, today's is used.
/// An alias such as `haiku` gets the price of the newest model of that name.
pub fn hypothetical_price<'a>(prices: &'a PriceList, model: &str, day: Date) -> Option<&'a Price> {
    let priced = |model| {
        (prices.price(model, day)).or_else(|| prices.price(model, price_day(Timestamp::now())))
    };
    priced(model).or_else(|| priced(prices.newest_of_line(model)?))
}
