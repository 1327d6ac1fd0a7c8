//! What one token cost in one request.

use std::sync::Arc;

use jiff::Timestamp;
use jiff::civil::Date;

use crate::catalog::prices::{Price, TokenRates, price_day};
use crate::catalog::{PriceList, Tokens, Usd};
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
            let rates = rates?[usize::from(price?.is_long(request.tokens.input))];
            Some((
                price?,
                with_logged_writes(rates, request.tokens, request.cost?),
            ))
        })
    })
}

/// A request may mix cache writes of several prices. Their average is what its cost leaves.
fn with_logged_writes(rates: TokenRates, tokens: Tokens, cost: Usd) -> TokenRates {
    if tokens.cache_write == 0 {
        return rates;
    }
    let others = TokenRates {
        cache_write: Usd::ZERO,
        ..rates
    }
    .cost(tokens);
    TokenRates {
        cache_write: ((cost - others) / tokens.cache_write).unwrap_or_default(),
        ..rates
    }
}

/// For work that `model` did not really do. If it had no price yet on that day, today's stands in.
pub fn hypothetical_price<'a>(prices: &'a PriceList, model: &str, day: Date) -> Option<&'a Price> {
    prices
        .price(model, day)
        .or_else(|| prices.price(model, price_day(Timestamp::now())))
}
