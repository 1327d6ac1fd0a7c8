//! Divides a thread's cost between the rules.
//!
//! A rule does not return an amount. It returns the changes to requests that would have avoided
//! what it found. Its *claim* is what those changes save, after the changes of the earlier rules.
//! Claims therefore never overlap, and never add up to more than was spent.

use crate::catalog::prices::{Price, TokenRates};
use crate::catalog::{BillingExtras, PriceList, Tier, Tokens, Usd};
use crate::model::Thread;
use crate::profile::prices_of;

/// A change to one request.
#[derive(Clone, Copy, Debug)]
pub(super) enum Repricing {
    ShortContext,
    OnTier(Tier),
    /// The input from `start` on, for `length` tokens, is not sent.
    WithoutSpan {
        start: u64,
        length: u64,
    },
    /// Some input is not sent: `new` tokens of the `growth` since the last request, and `old` tokens
    /// from anywhere before that.
    Without {
        old: u64,
        new: u64,
        growth: u64,
    },
    /// Of each kind of token, there are no more than these.
    AtMost(Tokens),
    /// So many more input tokens come from the cache.
    Cached(u64),
    /// It costs this part of what it did.
    Scaled(f64),
    NotMade,
}

/// What would have avoided a finding.
#[derive(Clone, Debug, Default)]
pub(super) struct Alternative {
    /// By the position of the request.
    pub changes: Vec<(usize, Repricing)>,
    /// What it would have cost in requests of its own, such as compactions.
    pub overhead: Usd,
}

/// What a rule may count.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Claim {
    /// What no earlier rule has claimed.
    pub net: Usd,
    /// What it would claim if it were the only rule.
    pub gross: Usd,
}

/// A thread's requests as they were charged, and as the claims so far have left them.
pub(super) struct Bill<'a> {
    /// `None` for a request without a price.
    lines: Vec<Option<BillLine<'a>>>,
}

#[derive(Clone, Copy)]
struct BillLine<'a> {
    tariff: Tariff<'a>,
    whole: Charge,
    left: Charge,
}

/// What gives a request its rates on another tier, or without the surcharge.
#[derive(Clone, Copy)]
struct Tariff<'a> {
    price: &'a Price,
    logged: Tokens,
    extras: BillingExtras,
}

#[derive(Clone, Copy)]
struct Charge {
    tokens: Tokens,
    tier: Tier,
    is_long: bool,
    rates: TokenRates,
    cost: Usd,
}

impl<'a> Bill<'a> {
    pub fn new(thread: &Thread, prices: &'a PriceList) -> Self {
        let requests = thread
            .requests
            .iter()
            .zip(prices_of(&thread.requests, prices));
        let lines = requests.map(|(request, priced)| {
            let ((price, rates), tokens) = (priced?, request.tokens);
            let whole = Charge {
                tokens,
                tier: request.tier(),
                is_long: price.is_long(tokens.input),
                rates,
                cost: request.cost? - price.fees(request.extras),
            };
            Some(BillLine {
                tariff: Tariff {
                    price,
                    logged: tokens,
                    extras: request.extras,
                },
                whole,
                left: whole,
            })
        });
        Self {
            lines: lines.collect(),
        }
    }

    pub fn is_surcharged(&self, position: usize) -> bool {
        self.lines[position]
            .as_ref()
            .is_some_and(|line| line.whole.is_long)
    }

    /// What `alternative` would save if it were the only one.
    pub fn saving(&self, alternative: &Alternative) -> Usd {
        let saving = |&(position, change): &(usize, Repricing)| {
            let BillLine {
                tariff, mut whole, ..
            } = self.lines[position]?;
            Some(whole.apply(change, tariff))
        };
        (alternative.changes.iter().filter_map(saving).sum::<Usd>() - alternative.overhead)
            .max(Usd::ZERO)
    }

    pub fn claim(&mut self, alternative: &Alternative) -> Claim {
        let saving = |&(position, change): &(usize, Repricing)| {
            let line = self.lines[position].as_mut()?;
            Some(line.left.apply(change, line.tariff))
        };
        let net = alternative.changes.iter().filter_map(saving).sum::<Usd>() - alternative.overhead;
        let gross = self.saving(alternative);
        Claim {
            net: net.clamp(Usd::ZERO, gross),
            gross,
        }
    }
}

impl Charge {
    /// Makes the change, unless it would cost more, and says what it saves.
    fn apply(&mut self, change: Repricing, tariff: Tariff<'_>) -> Usd {
        let mut after = *self;
        let tokens = &mut after.tokens;
        match change {
            Repricing::ShortContext => after.is_long = false,
            Repricing::OnTier(tier) => after.tier = tier,
            Repricing::WithoutSpan { start, length } => {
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
            Repricing::Without { old, new, growth } => {
                let uncached = uncached(*tokens);
                let missed = uncached.saturating_sub(growth);
                let old_missed =
                    scaled(old, missed as f64 / (missed as f64 + tokens.cached as f64));
                let cached = tokens.cached.saturating_sub(old.saturating_sub(old_missed));
                *tokens = with_input(*tokens, cached, uncached.saturating_sub(new + old_missed));
            }
            Repricing::AtMost(limit) => *tokens = at_most(*tokens, limit),
            Repricing::Cached(more) => {
                tokens.cached = tokens.cached.saturating_add(more).min(tokens.input);
                tokens.cache_write = tokens.cache_write.saturating_sub(more);
            }
            Repricing::Scaled(part) => {
                *tokens = with_input(
                    *tokens,
                    scaled(tokens.cached, part),
                    scaled(uncached(*tokens), part),
                );
                tokens.output = scaled(tokens.output, part);
            }
            Repricing::NotMade => *tokens = Tokens::default(),
        }
        if (after.tier, after.is_long) != (self.tier, self.is_long) {
            after.rates =
                (tariff.price).rates_with(after.tier, after.is_long, tariff.logged, tariff.extras);
        }
        after.cost = after.rates.cost(after.tokens);
        let saved = (self.cost - after.cost).max(Usd::ZERO);
        if saved > Usd::ZERO {
            *self = after;
        }
        saved
    }
}

/// `tokens`, with no more cached input, uncached input or output than `limit` has.
pub(super) fn at_most(tokens: Tokens, limit: Tokens) -> Tokens {
    let input = with_input(
        tokens,
        tokens.cached.min(limit.cached),
        uncached(tokens).min(uncached(limit)),
    );
    Tokens {
        output: tokens.output.min(limit.output),
        ..input
    }
}

fn uncached(tokens: Tokens) -> u64 {
    tokens.input.saturating_sub(tokens.cached)
}

/// The same share of the uncached input is written to the cache.
fn with_input(tokens: Tokens, cached: u64, uncached_input: u64) -> Tokens {
    let cache_write = scaled(
        tokens.cache_write,
        uncached_input as f64 / uncached(tokens).max(1) as f64,
    );
    Tokens {
        input: cached.saturating_add(uncached_input),
        cached,
        cache_write,
        ..tokens
    }
}

fn scaled(count: u64, by: f64) -> u64 {
    (count as f64 * by).round() as u64
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn changes() -> impl Strategy<Value = Repricing> {
        let size = || 0..400_000u64;
        prop_oneof![
            Just(Repricing::ShortContext),
            prop::sample::select(&[Tier::Flex, Tier::Standard, Tier::Ultrafast])
                .prop_map(Repricing::OnTier),
            (size(), size()).prop_map(|(start, length)| Repricing::WithoutSpan { start, length }),
            (size(), size(), size()).prop_map(|(old, new, growth)| Repricing::Without {
                old,
                new,
                growth
            }),
            (size(), size()).prop_map(|(input, cached)| Repricing::AtMost(Tokens {
                input,
                cached,
                ..Tokens::default()
            })),
            size().prop_map(Repricing::Cached),
            (0.0..1.0).prop_map(Repricing::Scaled),
        ]
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(512))]

        #[test]
        fn claims_add_up_to_the_cost_and_no_more(
            (input, cached, cache_write) in (0..400_000u64, 0..400_000u64, 0..50_000u64),
            changes in prop::collection::vec(changes(), 0..6),
        ) {
            let prices = PriceList::built_in();
            let price = prices.price("gpt-6.1-sol", jiff::civil::date(2026, 12, 25)).unwrap();
            let tokens = Tokens { input, cached, cache_write, output: 700, reasoning: 0 };
            let (tier, is_long) = (Tier::Fast, price.is_long(input));
            let cost = price.cost(tokens, tier);
            let mut charge = Charge { tokens, tier, is_long, rates: price.token_rates(tier, is_long), cost };
            let claims = changes.into_iter().chain([Repricing::NotMade]).map(|change| charge.apply(change, Tariff { price, logged: tokens, extras: BillingExtras::default() }));
            prop_assert_eq!(claims.sum::<Usd>(), cost);
        }
    }
}
