//! What one token cost in one request.

use std::sync::Arc;

use crate::catalog::prices::{LONG_CONTEXT_TOKENS, Price};
use crate::catalog::{PriceList, Tokens, Usd};
use crate::model::Request;

/// All are zero for a model without a price.
#[derive(Clone, Copy, Debug, Default)]
pub struct Rates {
    pub cached: Usd,
    pub cache_write: Usd,
    pub plain: Usd,
    pub output: Usd,
}

impl Rates {
    fn new(request: &Request, price: &Price) -> Self {
        let cost = |count: fn(&mut Tokens)| {
            let mut tokens = Tokens::default();
            count(&mut tokens);
            price.cost_of_part(tokens, request.tier(), is_long(request))
        };
        Self {
            cached: cost(|tokens| (tokens.input, tokens.cached) = (1, 1)),
            cache_write: cost(|tokens| (tokens.input, tokens.cache_write) = (1, 1)),
            plain: cost(|tokens| tokens.input = 1),
            output: cost(|tokens| tokens.output = 1),
        }
    }

    /// The rates of each of `requests`. Prices are looked up only where they may have changed.
    pub(super) fn of_each(requests: &[Request], prices: &PriceList) -> impl Iterator<Item = Self> {
        let day = |request: &Request| request.at.as_second().div_euclid(24 * 3600);
        let runs = requests.chunk_by(move |left, right| {
            Arc::ptr_eq(&left.conditions, &right.conditions)
                && (day(left), is_long(left), left.cost.is_some())
                    == (day(right), is_long(right), right.cost.is_some())
        });
        runs.flat_map(move |run| {
            let first = &run[0];
            let price = first
                .cost
                .and_then(|_| prices.price(first.model(), first.price_day()));
            let rates = price.map_or_else(Self::default, |price| Self::new(first, price));
            run.iter()
                .map(move |request| rates.with_logged_writes(request))
        })
    }

    /// A request may mix cache writes of several prices. Their average is what its cost leaves.
    fn with_logged_writes(self, Request { tokens, cost, .. }: &Request) -> Self {
        let Some(cost) = cost.filter(|_| tokens.cache_write > 0) else {
            return self;
        };
        let others = self.cached * tokens.cached
            + self.plain * tokens.plain_input()
            + self.output * tokens.output;
        Self {
            cache_write: ((cost - others) / tokens.cache_write).unwrap_or_default(),
            ..self
        }
    }
}

fn is_long(request: &Request) -> bool {
    request.tokens.input > LONG_CONTEXT_TOKENS
}
