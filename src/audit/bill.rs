//! Shares a thread's cost out between rules.
//!
//! A rule does not name a sum. It names a change that would have avoided what it found, and its
//! claim is what that change takes off the bill as the earlier rules have left it. Claims therefore
//! never overlap, and never add up to more than was spent.

use foldhash::HashMap;

use crate::catalog::prices::Price;
use crate::catalog::{PriceList, Tier, Tokens, Usd};
use crate::model::Thread;

/// A change to some requests.
#[derive(Clone, Copy, Debug)]
pub(super) enum Relief {
    ShortContext,
    OnTier(Tier),
    /// The input from `start` on, for `length` tokens, is not sent.
    WithoutInput {
        start: u64,
        length: u64,
    },
    /// So many more input tokens come from the cache.
    Cached(u64),
    NotMade,
}

/// What a rule may count.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Claim {
    /// What no earlier rule has claimed.
    pub net: Usd,
    /// What it would claim if it were the only rule.
    pub gross: Usd,
}

pub(super) struct Bill<'a> {
    thread: &'a Thread,
    prices: &'a PriceList,
    /// What is left of the requests that some rule has touched, by position.
    left: HashMap<usize, Charge>,
}

#[derive(Clone, Copy)]
struct Charge {
    tokens: Tokens,
    tier: Tier,
    is_long: bool,
}

impl<'a> Bill<'a> {
    pub fn new(thread: &'a Thread, prices: &'a PriceList) -> Self {
        Self {
            thread,
            prices,
            left: HashMap::default(),
        }
    }

    pub fn claim(&mut self, positions: &[usize], relief: Relief) -> Claim {
        let mut claim = Claim::default();
        for &position in positions {
            let request = &self.thread.requests[position];
            let Some(price) = self.prices.price(request.model(), request.price_day()) else {
                continue;
            };
            let is_long = price.is_long(request.tokens.input);
            let mut whole = Charge {
                tokens: request.tokens,
                tier: request.tier(),
                is_long,
            };
            claim.net += self
                .left
                .entry(position)
                .or_insert(whole)
                .relieve(relief, price);
            claim.gross += whole.relieve(relief, price);
        }
        claim
    }
}

impl Charge {
    fn cost(&self, price: &Price) -> Usd {
        price.cost_of_part(self.tokens, self.tier, self.is_long)
    }

    /// Makes the change, unless it would cost more, and says what it saves.
    fn relieve(&mut self, relief: Relief, price: &Price) -> Usd {
        let mut after = *self;
        let tokens = &mut after.tokens;
        match relief {
            Relief::ShortContext => after.is_long = false,
            Relief::OnTier(tier) => after.tier = tier,
            Relief::WithoutInput { start, length } => {
                // A cache holds a prefix: what was read comes first, then what was written.
                let within =
                    |prefix: u64| prefix.min(tokens.input).saturating_sub(start).min(length);
                let (cached, stored) = (
                    within(tokens.cached),
                    within(tokens.cached.saturating_add(tokens.cache_write)),
                );
                tokens.input -= within(tokens.input);
                tokens.cached -= cached;
                tokens.cache_write -= stored - cached;
            }
            Relief::Cached(more) => {
                tokens.cached = tokens.cached.saturating_add(more).min(tokens.input);
                tokens.cache_write = tokens.cache_write.saturating_sub(more);
            }
            Relief::NotMade => *tokens = Tokens::default(),
        }
        let saved = (self.cost(price) - after.cost(price)).max(Usd::ZERO);
        if saved > Usd::ZERO {
            *self = after;
        }
        saved
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn reliefs() -> impl Strategy<Value = Relief> {
        prop_oneof![
            Just(Relief::ShortContext),
            prop::sample::select(&[Tier::Flex, Tier::Standard, Tier::Ultrafast])
                .prop_map(Relief::OnTier),
            (0..400_000u64, 0..400_000u64)
                .prop_map(|(start, length)| Relief::WithoutInput { start, length }),
            (0..400_000u64).prop_map(Relief::Cached),
        ]
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(512))]

        #[test]
        fn claims_add_up_to_the_cost_and_no_more(
            (input, cached, cache_write) in (0..400_000u64, 0..400_000u64, 0..50_000u64),
            reliefs in prop::collection::vec(reliefs(), 0..6),
        ) {
            let prices = PriceList::built_in();
            let price = prices.price("gpt-6.1-sol", jiff::civil::date(2026, 12, 25)).unwrap();
            let tokens = Tokens { input, cached, cache_write, output: 700, reasoning: 0 };
            let mut charge = Charge { tokens, tier: Tier::Fast, is_long: price.is_long(input) };
            let claims = reliefs.into_iter().chain([Relief::NotMade]).map(|relief| charge.relieve(relief, price));
            prop_assert_eq!(claims.sum::<Usd>(), price.cost(tokens, Tier::Fast));
        }
    }
}
