//! The sample for the statistics: the trials' outcomes, and the complete blocks among them.

use std::cmp::Ordering;

use serde::Serialize;

use super::arm::Arm;
use super::results::Results;
use super::trial::{ScopeRule, Slot, Trial, TrialAttempt};
use crate::catalog::{Setting, Usd};
use crate::model::Tally;
use crate::stats::{SIGNIFICANCE, sign_test};

/// A trial's first attempt, optionally followed by the rounds of one repair.
#[derive(Clone, Debug)]
pub struct TrialOutcome<'a> {
    pub trial: &'a Trial,
    /// The attempt that decides how it ended.
    pub last: &'a TrialAttempt,
    /// The first attempt, and the rounds up to the last.
    pub attempts: Vec<&'a TrialAttempt>,
    pub usage: Tally,
    pub model_seconds: f64,
    pub whole_seconds: f64,
}

impl<'a> TrialOutcome<'a> {
    pub fn of(trial: &'a Trial) -> Option<Self> {
        let last = trial.judged_first()?;
        Some(Self {
            trial,
            last,
            attempts: vec![last],
            usage: last.usage.clone(),
            model_seconds: last.model_seconds,
            whole_seconds: last.whole_seconds,
        })
    }

    pub fn repaired_by(&self, repairer: &Setting) -> Self {
        let mut outcome = self.clone();
        for round in self.trial.rounds_by(repairer) {
            outcome.last = round;
            outcome.attempts.push(round);
            outcome.usage += &round.usage;
            outcome.model_seconds += round.model_seconds;
            outcome.whole_seconds += round.whole_seconds;
        }
        outcome
    }

    pub fn complete(&self, rule: ScopeRule) -> bool {
        self.last.axes.complete(rule)
    }
}

/// The cost of a tally, unless a part of it has no price.
pub fn whole_cost(usage: &Tally) -> Option<Usd> {
    usage.unpriced_models.is_empty().then_some(usage.cost)
}

/// The outcomes of one arm. In a balanced sample, the same index in each series is the same block.
#[derive(Debug)]
pub struct Series<'a> {
    pub arm: Arm,
    pub outcomes: Vec<TrialOutcome<'a>>,
}

impl Series<'_> {
    pub fn completions(&self, rule: ScopeRule) -> usize {
        self.outcomes
            .iter()
            .filter(|outcome| outcome.complete(rule))
            .count()
    }

    pub fn usage(&self) -> Tally {
        self.outcomes.iter().map(|outcome| &outcome.usage).sum()
    }
}

impl Results {
    /// The first attempts of the trials that `wanted` picks.
    pub(in crate::bench) fn outcomes(
        &self,
        wanted: impl Fn(&Slot) -> bool,
    ) -> Vec<TrialOutcome<'_>> {
        self.trials
            .values()
            .filter(|trial| wanted(&trial.slot))
            .filter_map(TrialOutcome::of)
            .collect()
    }

    /// Whether a trial was run only because of how the others of its cell had ended.
    pub(in crate::bench) fn is_extra(&self, slot: &Slot) -> bool {
        slot.repeat > self.manifest.repeats
    }

    /// The planned blocks that every arm has finished, for one task or all. An arm that never ran
    /// is left out, because otherwise no block would be complete.
    pub(in crate::bench) fn balanced(&self, task: Option<&str>) -> Vec<Series<'_>> {
        let mut arms = self.manifest.design.arms();
        arms.retain(|arm| {
            self.trials
                .values()
                .any(|trial| trial.slot.arm == *arm && trial.judged_first().is_some())
        });
        let in_whole_block = |slot: &Slot| {
            arms.iter().all(|arm| {
                let beside = Slot {
                    arm: arm.clone(),
                    ..slot.clone()
                };
                self.trials
                    .get(&beside)
                    .and_then(Trial::judged_first)
                    .is_some()
            })
        };
        let wanted = |slot: &Slot| {
            !self.is_extra(slot)
                && task.is_none_or(|task| slot.task == task)
                && in_whole_block(slot)
        };
        arms.iter()
            .map(|arm| Series {
                arm: arm.clone(),
                outcomes: self.outcomes(|slot| slot.arm == *arm && wanted(slot)),
            })
            .collect()
    }

    pub(in crate::bench) fn planned_trials(&self) -> usize {
        let design = &self.manifest.design;
        design.tasks.len() * design.arms().len() * self.manifest.repeats as usize
    }

    /// The first attempts of the planned trials, of one task or arm or of all.
    pub(in crate::bench) fn planned(
        &self,
        task: Option<&str>,
        arm: Option<&Arm>,
    ) -> Vec<TrialOutcome<'_>> {
        self.outcomes(|slot| {
            !self.is_extra(slot)
                && task.is_none_or(|task| slot.task == task)
                && arm.is_none_or(|arm| slot.arm == *arm)
        })
    }
}

/// Every pair of series, once.
pub fn pairs_of<'s, 'a>(
    all: &'s [Series<'a>],
) -> impl Iterator<Item = (&'s Series<'a>, &'s Series<'a>)> {
    all.iter()
        .enumerate()
        .flat_map(|(index, first)| all[index + 1..].iter().map(move |second| (first, second)))
}

/// How often one side did better than the other in the same block.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Wins {
    pub wins: usize,
    pub losses: usize,
    pub ties: usize,
    /// The p-value of the two-sided sign test.
    pub p_value: f64,
}

impl Wins {
    /// Counts the blocks in which `first` has the lower `measure`. `None` if an outcome has no such
    /// value.
    pub fn by<T: PartialOrd>(
        first: &[TrialOutcome],
        second: &[TrialOutcome],
        measure: impl Fn(&TrialOutcome) -> Option<T>,
    ) -> Option<Self> {
        let order = |(ours, theirs)| measure(ours)?.partial_cmp(&measure(theirs)?);
        let orders: Vec<Ordering> = first.iter().zip(second).map(order).collect::<Option<_>>()?;
        let [wins, losses, ties] = [Ordering::Less, Ordering::Greater, Ordering::Equal]
            .map(|wanted| orders.iter().filter(|order| **order == wanted).count());
        (!orders.is_empty()).then(|| Self {
            wins,
            losses,
            ties,
            p_value: sign_test(wins, losses),
        })
    }

    pub fn on_completion(
        first: &[TrialOutcome],
        second: &[TrialOutcome],
        rule: ScopeRule,
    ) -> Option<Self> {
        Self::by(first, second, |outcome| Some(!outcome.complete(rule)))
    }

    /// Whether the difference is statistically significant.
    pub fn is_shown(&self) -> bool {
        self.p_value < SIGNIFICANCE
    }
}
