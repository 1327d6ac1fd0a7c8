//! A context as a stack of segments, which charges each segment its part of every request.
//!
//! Charging a request does not loop over the segments. It adds a rate to one layer, which applies
//! to that layer and all below it. A layer's cost is worked out when it is popped. So a thread
//! takes time in proportion to its requests plus its segments, and not to their product.

use super::{BySource, CostSource};
use crate::catalog::prices::TokenRates;
use crate::catalog::{Tokens, Usd};
use crate::model::context::{Output, Part, SUBAGENT_REPORTS};

/// A run of tokens that entered the context together.
#[derive(Clone, Copy, Debug)]
pub struct Segment<'a> {
    pub origin: ContextOrigin<'a>,
    /// Its size when it entered.
    pub tokens: u64,
    /// The position in the thread of the first request that read it.
    pub first: usize,
    /// The position of the first request that no longer read it.
    pub end: usize,
    /// Its part of the selected requests.
    pub cost: Usd,
    /// Its tokens, counted once for each selected request that read them.
    pub tokens_read: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ContextOrigin<'a> {
    Instructions {
        part: Part,
        name: &'a str,
    },
    Prompt,
    Output {
        tool: &'a str,
        file: &'a str,
        logged: Output,
        bytes: u32,
    },
    Reasoning,
    /// The model's messages and calls.
    Reply,
    Inherited,
    Summary,
    Unknown,
}

impl ContextOrigin<'_> {
    /// Whether a limit on tool output applies to it. No limit cuts an image, the server's own
    /// searches or a subagent's report.
    pub fn can_be_cut(&self) -> bool {
        matches!(self, Self::Output { tool, logged, .. } if !logged.is_opaque && *tool != SUBAGENT_REPORTS)
    }

    pub fn source(&self) -> CostSource {
        match self {
            Self::Instructions { .. } => CostSource::Instructions,
            Self::Prompt => CostSource::Prompts,
            Self::Output { .. } => CostSource::ToolOutput,
            Self::Reasoning | Self::Reply => CostSource::ModelHistory,
            Self::Inherited => CostSource::Inherited,
            Self::Summary => CostSource::Summary,
            Self::Unknown => CostSource::Unattributed,
        }
    }
}

#[derive(Debug, Default)]
pub(super) struct Stack<'a> {
    /// Every segment so far, including those that have left.
    pub segments: Vec<Segment<'a>>,
    /// The tokens that are in the context now.
    pub sizes: BySource<u64>,
    /// The position of the request for which the context is being built.
    pub position: usize,
    layers: Vec<Layer>,
    /// The layers below this were searched for reasoning before.
    searched: usize,
}

#[derive(Clone, Copy, Debug)]
struct Layer {
    segment: usize,
    /// The tokens up to the end of this layer.
    end: u64,
    /// What each token of this layer and of those below it owes, and for how many requests.
    rate: Usd,
    reads: u64,
}

impl<'a> Stack<'a> {
    /// A loss of at least this part of the context is worth a search of all of it for reasoning.
    const LARGE_LOSS: u64 = 50;

    pub fn tokens(&self) -> u64 {
        self.layers.last().map_or(0, |layer| layer.end)
    }

    /// An output is recorded even if it is empty, since it was still a call.
    pub fn push(&mut self, origin: ContextOrigin<'a>, tokens: u64) {
        if tokens > 0 || matches!(origin, ContextOrigin::Output { .. }) {
            let (first, end) = (self.position, self.position);
            self.segments.push(Segment {
                origin,
                tokens,
                first,
                end,
                cost: Usd::ZERO,
                tokens_read: 0,
            });
            self.push_layer(self.segments.len() - 1, tokens);
        }
    }

    /// Charges a request whose input is this context. The cache holds a prefix: what was read from
    /// it comes first, and then what was written to it. Returns the sum of the charges.
    pub fn charge(&mut self, tokens: Tokens, rates: TokenRates) -> Usd {
        let all = self.tokens();
        let cached = tokens.cached.min(all);
        let stored = cached.saturating_add(tokens.cache_write).min(all);
        if let Some(top) = self.layers.last_mut() {
            top.reads += 1;
        }
        self.charge_prefix(all, rates.input)
            + self.charge_prefix(stored, rates.cache_write - rates.input)
            + self.charge_prefix(cached, rates.cached - rates.cache_write)
    }

    /// Takes `loss` tokens out. Older models drop their reasoning at a new prompt, so reasoning goes
    /// first. The rest comes off the top, as when a turn is rolled back.
    pub fn shrink(&mut self, mut loss: u64) {
        if loss == 0 {
            return;
        }
        let is_large = loss >= self.tokens() / Self::LARGE_LOSS;
        let floor = if is_large { 0 } else { self.searched };
        let mut kept = Vec::new();
        while loss > 0
            && self.layers.len() > floor
            && let Some((segment, tokens)) = self.pop()
        {
            let is_reasoning = self.segments[segment].origin == ContextOrigin::Reasoning;
            let dropped = if is_reasoning { tokens.min(loss) } else { 0 };
            loss -= dropped;
            kept.push((segment, tokens - dropped));
        }
        kept.into_iter()
            .rev()
            .for_each(|(segment, tokens)| self.push_layer(segment, tokens));
        while loss > 0
            && let Some((segment, tokens)) = self.pop()
        {
            self.push_layer(segment, tokens.saturating_sub(loss));
            loss = loss.saturating_sub(tokens);
        }
        self.searched = self.layers.len();
    }

    /// Empties the context, which settles every segment.
    pub fn clear(&mut self) {
        while self.pop().is_some() {}
        self.searched = 0;
    }

    fn charge_prefix(&mut self, tokens: u64, rate: Usd) -> Usd {
        let whole = self.layers.partition_point(|layer| layer.end <= tokens);
        let mut start = 0;
        if let Some(last) = self.layers[..whole].last_mut() {
            last.rate += rate;
            start = last.end;
        }
        if let Some(straddling) = self.layers.get(whole) {
            self.segments[straddling.segment].cost += rate * (tokens - start);
        }
        rate * tokens
    }

    fn push_layer(&mut self, segment: usize, tokens: u64) {
        if tokens > 0 {
            self.sizes[self.segments[segment].origin.source()] += tokens;
            self.layers.push(Layer {
                segment,
                end: self.tokens() + tokens,
                rate: Usd::ZERO,
                reads: 0,
            });
        }
    }

    /// Settles the top layer, and gives its segment and its size.
    fn pop(&mut self) -> Option<(usize, u64)> {
        let layer = self.layers.pop()?;
        let tokens = layer.end - self.tokens();
        if let Some(below) = self.layers.last_mut() {
            below.rate += layer.rate;
            below.reads += layer.reads;
        }
        let segment = &mut self.segments[layer.segment];
        segment.cost += layer.rate * tokens;
        segment.tokens_read += layer.reads * tokens;
        segment.end = self.position;
        self.sizes[segment.origin.source()] -= tokens;
        Some((layer.segment, tokens))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded(256))]

        /// The reference implementation keeps the segment of every token, and loops over all of
        /// them for each request.
        #[test]
        fn charges_match_a_count_token_by_token(
            steps in prop::collection::vec((1..30u64, 0..20u64, 0..200u64, 0..20u64, 1..5u64), 1..25),
        ) {
            let cent: Usd = "0.01".parse().unwrap();
            let mut stack = Stack::default();
            let (mut owners, mut expected) = (Vec::new(), vec![Usd::ZERO; steps.len()]);
            for (segment, (size, loss, cached, cache_write, price)) in steps.into_iter().enumerate() {
                stack.shrink(loss);
                owners.truncate(owners.len().saturating_sub(loss as usize));
                stack.push(ContextOrigin::Prompt, size);
                owners.extend((0..size).map(|_| segment));
                let rates = TokenRates { cached: cent * price, cache_write: cent * 13, input: cent * 10, output: cent };
                stack.charge(Tokens { cached, cache_write, ..Tokens::default() }, rates);
                for (token, &owner) in (0..).zip(&owners) {
                    expected[owner] += match token {
                        _ if token < cached => rates.cached,
                        _ if token < cached + cache_write => rates.cache_write,
                        _ => rates.input,
                    };
                }
            }
            stack.clear();
            prop_assert_eq!(Vec::from_iter(stack.segments.iter().map(|segment| segment.cost)), expected);
        }
    }

    #[test]
    fn reasoning_leaves_before_anything_else() {
        let mut stack = Stack::default();
        stack.push(ContextOrigin::Reasoning, 300);
        stack.push(ContextOrigin::Prompt, 500);
        stack.shrink(320);
        assert_eq!(
            (
                stack.sizes[CostSource::ModelHistory],
                stack.sizes[CostSource::Prompts]
            ),
            (0, 480)
        );
    }
}
