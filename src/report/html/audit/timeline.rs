//! Places the turns of a session's agents on one axis.

use jiff::{SignedDuration, Timestamp};

use crate::model::Span;

const WIDTH: f64 = 1000.0;
/// A session that is resumed the next day would otherwise be two slivers and a blank.
const LONGEST_PAUSE: SignedDuration = SignedDuration::from_mins(30);

/// An axis that leaves out the long pauses in which no agent was at work.
pub(super) struct Timeline {
    /// What is left, in order, each with the seconds of those before it.
    sittings: Vec<(Span, f64)>,
    seconds: f64,
}

impl Timeline {
    pub fn new(mut turns: Vec<Span>) -> Self {
        turns.sort_unstable();
        turns.dedup_by(|next, sitting| {
            let continues = next.start.duration_since(sitting.end) <= LONGEST_PAUSE;
            if continues {
                *sitting = sitting.union(*next);
            }
            continues
        });
        let (mut sittings, mut seconds) = (Vec::new(), 0.0);
        for sitting in turns {
            sittings.push((sitting, seconds));
            seconds += sitting.duration().as_secs_f64();
        }
        Self { sittings, seconds }
    }

    pub fn extent(&self) -> Option<Span> {
        Some(self.sittings.first()?.0.union(self.sittings.last()?.0))
    }

    /// Where pauses were left out.
    pub fn cuts(&self) -> Vec<u16> {
        let resumed = self.sittings.iter().skip(1);
        resumed
            .map(|(sitting, _)| self.place(sitting.start))
            .collect()
    }

    /// The places of `turns`, which are among those that it was made from.
    pub fn spans(&self, turns: &[Span]) -> Vec<[u16; 2]> {
        let ends = turns.iter().map(|turn| [turn.start, turn.end]);
        let mut spans: Vec<_> = ends.map(|ends| ends.map(|at| self.place(at))).collect();
        spans.dedup();
        spans
    }

    fn place(&self, at: Timestamp) -> u16 {
        let begun = self
            .sittings
            .partition_point(|(sitting, _)| sitting.start <= at);
        self.sittings[..begun]
            .last()
            .map_or(0, |(sitting, before)| {
                let seconds = before + at.duration_since(sitting.start).as_secs_f64();
                // A timeline of no length gives NaN, which the cast makes zero.
                (WIDTH * seconds / self.seconds).round() as u16
            })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn minutes([start, end]: [i64; 2]) -> Span {
        let [start, end] = [start, end].map(|minute| Timestamp::from_second(minute * 60).unwrap());
        Span { start, end }
    }

    #[test]
    fn a_short_pause_is_shown_and_a_long_one_is_cut() {
        let (root, child) = (
            [[0, 10], [30, 40], [1000, 1060]].map(minutes),
            [minutes([1010, 1020])],
        );
        let timeline = Timeline::new([&child[..], &root].concat());
        assert_eq!(timeline.spans(&root), [[0, 100], [300, 400], [400, 1000]]);
        assert_eq!(timeline.spans(&child), [[500, 600]]);
        assert_eq!(timeline.cuts(), [400]);
    }

    #[test]
    fn a_pause_is_not_cut_while_another_agent_works() {
        let timeline = Timeline::new([[0, 1], [1, 99], [2, 3], [99, 100]].map(minutes).into());
        assert!(timeline.cuts().is_empty());
    }
}
