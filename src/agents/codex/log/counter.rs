//! Turns the running totals of `token_count` events into requests.
//!
//! The totals repeat, jump, restart, begin at a parent's figure and even flip between two series,
//! so neither adding up `last` nor taking differences gives the truth. `docs/counting.md` lists
//! the cases.

use serde::{Deserialize, Serialize};

use crate::catalog::Tokens;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Counter {
    /// The latest total.
    current: Option<Tokens>,
    /// `current` was logged by this thread, and not copied from an ancestor.
    current_is_own: bool,
    /// Where the totals stood before their last jump or drop, in case that series goes on.
    other: Option<Tokens>,
    /// Two series have been seen to take turns, so a jump says nothing of what was spent.
    flips: bool,
}

/// What one event adds.
#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Step {
    pub request: Option<Tokens>,
    /// Growth beyond `request`: a request that was interrupted before it had an event.
    pub unlogged: Option<Tokens>,
    /// The last jump has turned out to be a flip, so its `unlogged` tokens were never spent.
    pub retracts_jump: bool,
}

impl Counter {
    /// Notes a total that was copied from an ancestor.
    pub fn inherit(&mut self, total: Tokens) {
        *self = Self {
            current: Some(total),
            ..Self::default()
        };
    }

    /// Notes that the totals so far were an ancestor's.
    pub fn disown(&mut self) {
        *self = Self {
            current: self.current,
            ..Self::default()
        };
    }

    pub fn step(&mut self, total: Tokens, last: Option<Tokens>) -> Step {
        let was_own = std::mem::replace(&mut self.current_is_own, true);
        let Some(current) = self.current else {
            self.current = Some(total);
            return Step::spending(last.unwrap_or(total));
        };
        let dropped = total.input < current.input || total.output < current.output;
        let growth = total.zip(current, u64::saturating_sub);
        let last = last.unwrap_or(if dropped { total } else { growth });
        if total == current || (last.total() == 0 && !dropped && was_own) {
            return Step::default();
        }
        self.current = Some(total);
        let follows =
            |earlier: Tokens| earlier.total().saturating_add(last.total()) == total.total();
        if follows(current) || !was_own {
            return Step::spending(last);
        }
        match self.other.replace(current) {
            Some(other) if other == total || follows(other) => Step {
                retracts_jump: !std::mem::replace(&mut self.flips, true)
                    && other.total() < current.total(),
                ..if other == total {
                    Step::default()
                } else {
                    Step::spending(last)
                }
            },
            _ if dropped || self.flips => Step::spending(last),
            _ => Step {
                unlogged: spent(growth.zip(last, u64::saturating_sub)),
                ..Step::spending(last)
            },
        }
    }
}

impl Step {
    fn spending(tokens: Tokens) -> Self {
        Self {
            request: spent(tokens),
            ..Self::default()
        }
    }
}

/// After a compaction or an overflow Codex logs an estimate in which every part is zero.
fn spent(tokens: Tokens) -> Option<Tokens> {
    (tokens.total() > 0).then_some(tokens)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn input(input: u64) -> Tokens {
        Tokens {
            input,
            ..Tokens::default()
        }
    }

    /// The requests that `(total, last)` events come to.
    fn requests(mut counter: Counter, events: &[(u64, u64)]) -> Vec<u64> {
        let (mut requests, mut jump) = (Vec::new(), None);
        for &(total, last) in events {
            let step = counter.step(input(total), Some(input(last)));
            if step.retracts_jump {
                requests.remove(jump.unwrap());
            }
            requests.extend(step.request.map(|tokens| tokens.input));
            if let Some(unlogged) = step.unlogged {
                jump = Some(requests.len());
                requests.push(unlogged.input);
            }
        }
        requests
    }

    fn fresh(events: &[(u64, u64)]) -> Vec<u64> {
        requests(Counter::default(), events)
    }

    #[test]
    fn a_repeat_is_worth_nothing_and_an_equal_request_counts() {
        assert_eq!(fresh(&[(10, 10), (10, 10), (20, 10), (20, 0)]), [10, 10]);
    }

    #[test]
    fn growth_without_an_event_is_an_interrupted_request() {
        assert_eq!(fresh(&[(10, 10), (45, 20)]), [10, 20, 15]);
    }

    #[test]
    fn an_inherited_baseline_is_not_spent() {
        assert_eq!(fresh(&[(510, 10), (530, 20)]), [10, 20]);
        let mut forked = Counter::default();
        forked.inherit(input(400));
        assert_eq!(requests(forked.clone(), &[(400, 90), (410, 10)]), [10]);
        assert_eq!(requests(forked, &[(510, 10)]), [10]);
    }

    #[test]
    fn a_restart_or_an_overflow_counts_the_last_request() {
        assert_eq!(
            fresh(&[(10, 10), (20, 10), (10, 10), (20, 10)]),
            [10, 10, 10, 10]
        );
        assert_eq!(fresh(&[(10, 10), (30, 20), (0, 0), (7, 7)]), [10, 20, 7]);
    }

    #[test]
    fn totals_without_a_last_request_are_differenced() {
        let mut counter = Counter::default();
        let spent = [10, 25, 25, 4].map(|total| {
            counter
                .step(input(total), None)
                .request
                .map(|spent| spent.input)
        });
        assert_eq!(spent, [Some(10), Some(15), None, Some(4)]);
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(512))]

        #[test]
        fn two_series_in_any_order_give_each_request_once(
            first in 0..2usize,
            later in prop::collection::vec((0..2usize, 1..1000u64, any::<bool>()), 0..30),
        ) {
            let opening = [(first, 1001, false), (1 - first, 1002, false), (first, 1003, false)];
            let mut heads = [(0, 0), (1_000_000, 0)];
            let (mut events, mut expected) = (Vec::new(), Vec::new());
            for (series, size, is_repeat) in opening.into_iter().chain(later) {
                if !is_repeat {
                    heads[series] = (heads[series].0 + size, size);
                    expected.push(size);
                }
                events.push(heads[series]);
            }
            prop_assert_eq!(fresh(&events), expected);
        }
    }
}
