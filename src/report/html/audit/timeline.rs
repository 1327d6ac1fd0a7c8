//! Places the turns of a session's agents on one axis.

use jiff::{SignedDuration, Timestamp};

use crate::model::Span;

const WIDTH: f64 = 1000.0;
/// A session that is resumed the next day would otherwise be two slivers and a blank.
const LONGEST_PAUSE: SignedDuration = SignedDuration::from_mins(30);

/// An axis that leaves out the long pauses in which no agent was at work.
pub(super) struct Timeline {
    /// What is left, in order, each with the seconds of those before it.
    stretches: Vec<(Span, f64)>,
    seconds: f64,
}

impl Timeline {
    pub fn new(mut turns: Vec<Span>) -> Self {
        turns.sort_unstable();
        turns.dedup_by(|next, stretch| {
            let continues = next.start.duration_since(stretch.end) <= LONGEST_PAUSE;
            if continues {
                *stretch = stretch.union(*next);
            }
            continues
        });
        let (mut stretches, mut seconds) = (Vec::new(), 0.0);
        for stretch in turns {
            stretches.push((stretch, seconds));
            seconds += stretch.duration().as_secs_f64();
        }
        Self { stretches, seconds }
    }

    pub fn extent(&self) -> Option<Span> {
        Some(self.stretches.first()?.0.union(self.stretches.last()?.0))
    }

    /// The time at `fraction` of the axis.
    pub fn time_at(&self, fraction: f64) -> Option<Timestamp> {
        let seconds = self.seconds * fraction;
        let (stretch, before) = self
            .stretches
            .iter()
            .rfind(|(_, before)| *before <= seconds)?;
        let elapsed = SignedDuration::try_from_secs_f64(seconds - before).ok()?;
        stretch.start.checked_add(elapsed).ok()
    }

    /// Where pauses were left out.
    pub fn cuts(&self) -> Vec<u16> {
        let resumed = self.stretches.iter().skip(1);
        resumed
            .map(|(stretch, _)| self.place(stretch.start))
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
            .stretches
            .partition_point(|(stretch, _)| stretch.start <= at);
        self.stretches[..begun]
            .last()
            .map_or(0, |(stretch, before)| {
                let seconds = before + at.duration_since(stretch.start).as_secs_f64();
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
        let minute_at = |fraction| timeline.time_at(fraction).unwrap().as_second() / 60;
        assert_eq!([0.0, 0.5, 1.0].map(minute_at), [0, 1010, 1060]);
    }

    #[test]
    fn a_pause_is_not_cut_while_another_agent_works() {
        let timeline = Timeline::new([[0, 1], [1, 99], [2, 3], [99, 100]].map(minutes).into());
        assert!(timeline.cuts().is_empty());
    }
}
