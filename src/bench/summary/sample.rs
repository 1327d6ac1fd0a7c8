//! The trials as the statistics see them: outcomes, and the whole blocks among them.

use std::cmp::Ordering;

use serde::Serialize;

use crate::bench::schedule::Slot;
use crate::bench::store::Results;
use crate::bench::trial::{Attempt, ScopeRule, Trial};
use crate::catalog::{Setting, Usd};
use crate::model::Tally;
use crate::stats::{SIGNIFICANCE, sign_test};

/// A first attempt, with the rounds of one repair if it is seen as part of a strategy.
#[derive(Clone, Debug)]
pub struct Outcome<'a> {
    pub trial: &'a Trial,
    /// The attempt that decides how it ended.
    pub last: &'a Attempt,
    pub usage: Tally,
    pub model_seconds: f64,
    pub whole_seconds: f64,
}

impl<'a> Outcome<'a> {
    pub fn of(trial: &'a Trial) -> Option<Self> {
        let last = trial.first.as_ref()?;
        Some(Self {
            trial,
            last,
            usage: last.usage.clone(),
            model_seconds: last.model_seconds,
            whole_seconds: last.whole_seconds,
        })
    }

    pub fn repaired_by(&self, repairer: &Setting) -> Self {
        let mut outcome = self.clone();
        for round in self.trial.rounds_by(repairer) {
            outcome.last = round;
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

/// The outcomes of one setting. In a balanced sample, those at one index are of one block.
#[derive(Debug)]
pub struct Arm<'a> {
    pub setting: &'a Setting,
    pub outcomes: Vec<Outcome<'a>>,
}

impl Arm<'_> {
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
    pub(in crate::bench) fn outcomes(&self, wanted: impl Fn(&Slot) -> bool) -> Vec<Outcome<'_>> {
        self.trials
            .values()
            .filter(|trial| wanted(&trial.slot))
            .filter_map(Outcome::of)
            .collect()
    }

    /// Whether a trial was run only because of how the others of its cell had ended.
    pub(in crate::bench) fn is_extra(&self, slot: &Slot) -> bool {
        slot.repeat > self.manifest.repeats
    }

    /// The planned blocks that every setting has finished, of one task or of all. A setting that
    /// never ran is left out, so that it does not take the others' sample with it.
    pub(in crate::bench) fn balanced(&self, task: Option<&str>) -> Vec<Arm<'_>> {
        let has_run = |setting: &&Setting| {
            self.trials
                .values()
                .any(|trial| trial.slot.setting == **setting && trial.first.is_some())
        };
        let settings: Vec<&Setting> = self
            .manifest
            .design
            .settings
            .iter()
            .filter(has_run)
            .collect();
        let in_whole_block = |slot: &Slot| {
            settings.iter().all(|&setting| {
                let beside = Slot {
                    setting: setting.clone(),
                    ..slot.clone()
                };
                self.trials
                    .get(&beside)
                    .is_some_and(|trial| trial.first.is_some())
            })
        };
        let wanted = |slot: &Slot| {
            !self.is_extra(slot)
                && task.is_none_or(|task| slot.task == task)
                && in_whole_block(slot)
        };
        settings
            .iter()
            .map(|&setting| Arm {
                setting,
                outcomes: self.outcomes(|slot| slot.setting == *setting && wanted(slot)),
            })
            .collect()
    }
}

/// How often one side did better than the other in the same block.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Wins {
    pub wins: usize,
    pub losses: usize,
    pub ties: usize,
    /// Of the two-sided sign test.
    pub p_value: f64,
}

impl Wins {
    /// Counts the blocks in which `first` has the lower `burden`. `None` if one has no such figure.
    pub fn by<T: PartialOrd>(
        first: &[Outcome],
        second: &[Outcome],
        burden: impl Fn(&Outcome) -> Option<T>,
    ) -> Option<Self> {
        let order = |(ours, theirs)| burden(ours)?.partial_cmp(&burden(theirs)?);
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

    pub fn on_completion(first: &[Outcome], second: &[Outcome], rule: ScopeRule) -> Option<Self> {
        Self::by(first, second, |outcome| Some(!outcome.complete(rule)))
    }

    /// Whether chance alone would seldom split the blocks so unevenly.
    pub fn is_shown(&self) -> bool {
        self.p_value < SIGNIFICANCE
    }
}
