//! Turns the running totals of `token_count` events into requests.
//!
//! The totals repeat, jump, restart and begin at a parent's figure. Where several processes write
//! to one thread, each has a series of its own. So neither adding up `last` nor taking differences
//! gives the truth. `docs/counting.md` lists the cases.

use serde::{Deserialize, Serialize};

use crate::catalog::Tokens;

/// Far more than there are ever writers. It bounds the search that each switch of series makes.
const MOST_PAUSED_SERIES: usize = 1000;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Counter {
    /// The latest total.
    current: Option<Tokens>,
    /// `current` was logged by this thread, and not copied from an ancestor.
    current_is_own: bool,
    /// Where the totals stood before each jump or drop, in case that series goes on.
    paused: Vec<PausedSeries>,
    /// The log has been seen to alternate between series, so a jump in the total does not mean
    /// spending.
    has_several_writers: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct PausedSeries {
    total: Tokens,
    /// The total that it jumped to, if that growth was counted as spent.
    jump: Option<Tokens>,
    /// That growth is no larger than the request beside it, as an interrupted request would be.
    is_jump_small: bool,
}

/// One `token_count` event.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Count {
    pub total: Tokens,
    pub last: Option<Tokens>,
    /// The most tokens that one request can have.
    pub context_window: Option<u64>,
}

/// What one event adds.
#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Movement {
    pub request: Option<Tokens>,
    /// Growth beyond `request`: a request that was interrupted before it had an event.
    pub unlogged: Option<Tokens>,
    /// The earlier jumps to these totals were switches of series, so their `unlogged` was never spent.
    pub retracted_jumps: Vec<Tokens>,
    /// The total was logged before. Another writer can reach it with a request of equal size.
    pub is_repeat: bool,
}

impl Counter {
    /// Notes a total that was copied from an ancestor.
    pub fn inherit(&mut self, total: Tokens) {
        self.current = Some(total);
        self.disown();
    }

    /// Notes that the totals so far were an ancestor's.
    pub fn disown(&mut self) {
        *self = Self {
            current: self.current,
            ..Self::default()
        };
    }

    pub fn has_total(&self) -> bool {
        self.current.is_some()
    }

    pub fn has_several_writers(&self) -> bool {
        self.has_several_writers
    }

    pub fn step(&mut self, count: Count) -> Movement {
        let total = count.total;
        let was_own = std::mem::replace(&mut self.current_is_own, true);
        let Some(current) = self.current else {
            self.current = Some(total);
            return Movement::spending(count.last.unwrap_or(total));
        };
        let dropped = total.input < current.input || total.output < current.output;
        let growth = total.zip(current, u64::saturating_sub);
        let last = count.last.unwrap_or(if dropped { total } else { growth });
        if total == current || (last.total() == 0 && !dropped && was_own) {
            return Movement {
                is_repeat: total == current && was_own,
                ..Movement::default()
            };
        }
        self.current = Some(total);
        let follows =
            |earlier: Tokens| earlier.total().saturating_add(last.total()) == total.total();
        if follows(current) || !was_own {
            return Movement::spending(last);
        }

        let repeated = self.paused.iter().rposition(|series| series.total == total);
        let continued = || self.paused.iter().rposition(|series| follows(series.total));
        let step = match repeated.or_else(continued) {
            Some(position) => {
                self.has_several_writers = true;
                // A writer may never log again, so a large jump from any series also counts as a
                // switch of series.
                let series = self.paused.iter_mut().enumerate();
                let switched =
                    series.filter(|(at, series)| *at == position || !series.is_jump_small);
                Movement {
                    request: spent(last).filter(|_| repeated.is_none()),
                    unlogged: None,
                    retracted_jumps: switched
                        .filter_map(|(_, series)| series.jump.take())
                        .collect(),
                    is_repeat: repeated.is_some(),
                }
            }
            None if dropped || self.has_several_writers => Movement::spending(last),
            None => {
                let fits =
                    |rest: &Tokens| count.context_window.is_none_or(|most| rest.input <= most);
                Movement {
                    unlogged: spent(growth.zip(last, u64::saturating_sub)).filter(fits),
                    ..Movement::spending(last)
                }
            }
        };
        self.pause(PausedSeries {
            total: current,
            jump: step.unlogged.map(|_| total),
            is_jump_small: step.unlogged.is_some_and(|rest| rest.input <= last.input),
        });
        step
    }

    /// Notes that a second writer may have reached the current total too.
    pub fn expect_second_series(&mut self) {
        self.pause(PausedSeries {
            total: self.current.unwrap_or_default(),
            ..PausedSeries::default()
        });
    }

    fn pause(&mut self, series: PausedSeries) {
        if self.paused.len() == MOST_PAUSED_SERIES {
            self.paused.remove(0);
        }
        self.paused.push(series);
    }
}

impl Movement {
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

    fn count(total: u64, last: Option<u64>) -> Count {
        Count {
            total: input(total),
            last: last.map(input),
            context_window: Some(500_000),
        }
    }

    /// The requests that `(total, last)` events come to.
    fn requests(mut counter: Counter, events: &[(u64, u64)]) -> Vec<u64> {
        // Each request, with the total of the jump that it stands for.
        let mut requests: Vec<(Tokens, Option<Tokens>)> = Vec::new();
        for &(total, last) in events {
            let step = counter.step(count(total, Some(last)));
            requests
                .retain(|(_, jump)| jump.is_none_or(|jump| !step.retracted_jumps.contains(&jump)));
            requests.extend(step.request.map(|tokens| (tokens, None)));
            requests.extend(step.unlogged.map(|tokens| (tokens, Some(input(total)))));
        }
        requests.iter().map(|(tokens, _)| tokens.input).collect()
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
    fn growth_beyond_the_context_window_is_another_series() {
        assert_eq!(fresh(&[(10, 10), (9_000_020, 20)]), [10, 20]);
    }

    #[test]
    fn a_series_that_never_comes_back_leaves_no_phantom_and_an_interrupted_request_stays() {
        let events = [100, 20, 200, 110, 210, 120, 220].map(|total| (total, 10));
        assert_eq!(fresh(&events), [10; 7]);
        assert_eq!(
            fresh(&[(10, 10), (41, 20), (900, 30), (71, 30)]),
            [10, 20, 11, 30, 30]
        );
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
                .step(count(total, None))
                .request
                .map(|spent| spent.input)
        });
        assert_eq!(spent, [Some(10), Some(15), None, Some(4)]);
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(512))]

        #[test]
        fn any_number_of_series_in_any_order_give_each_request_once(
            order in (2..7usize).prop_flat_map(|series| Just(Vec::from_iter(0..series)).prop_shuffle()),
            later in prop::collection::vec((any::<prop::sample::Index>(), 1..1000u64, any::<bool>()), 0..40),
        ) {
            // The series lie closer together than a context window, and the first one comes back once.
            let opening = order.iter().chain(&order[..1]).map(|&series| (series, 1001 + series as u64, false));
            let later = later.into_iter().map(|(series, size, is_repeat)| (series.index(order.len()), size, is_repeat));
            let mut heads = Vec::from_iter((0..order.len() as u64).map(|series| (series * 50_000, 0)));
            let (mut events, mut expected) = (Vec::new(), Vec::new());
            for (series, size, is_repeat) in opening.chain(later) {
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
