//! What is left to do of an experiment, and what that is likely to cost.

use std::collections::{HashMap, HashSet};
use std::ops::RangeInclusive;

use jiff::Timestamp;
use serde::Serialize;

use super::forecast;
use crate::bench::BenchError;
use crate::bench::design::Design;
use crate::bench::experiment::Count;
use crate::bench::manifest::Manifest;
use crate::bench::results_folder::ResultsFolder;
use crate::bench::schedule::{self, Shard};
use crate::bench::trial::{Slot, Trial, Trials};
use crate::catalog::{PriceList, Setting, Usd};
use crate::estimate;

/// A shard of an experiment, with the trials that its results folder already holds.
#[derive(Debug)]
pub struct Pending {
    pub manifest: Manifest,
    pub(super) trials: Trials,
    shard: Shard,
    /// The place of each planned trial in the order, from 1.
    pub(super) numbers: HashMap<String, usize>,
    /// Changed tasks for which a version 1 folder cannot show whether only the checks changed.
    pub uncertain_tasks: Vec<String>,
}

/// What `--dry-run` shows.
#[derive(Debug, Serialize)]
pub struct BenchPreview {
    /// The trials still to be run, in order.
    pub trials: Vec<PlannedTrial>,
    pub finished: usize,
    /// The number of trials whose saved diffs will be judged, which costs no tokens.
    pub to_judge: usize,
    /// The estimated cost of each trial's next attempt. Settings without an estimate are left out.
    pub estimated_cost_usd: Usd,
    /// The estimated cost if every attempt fails, so that all repairs and extra trials run.
    pub most_cost_usd: Usd,
    pub settings_without_estimate: Vec<Setting>,
    pub basis: String,
}

#[derive(Debug, Serialize)]
pub struct PlannedTrial {
    pub id: String,
    #[serde(flatten)]
    pub slot: Slot,
    pub estimated_cost_usd: Option<Usd>,
}

impl Pending {
    /// Refuses a design that the saved trials do not fit. `repeats` may raise the design's.
    pub fn open(
        design: Design,
        store: &ResultsFolder,
        prices: &PriceList,
        shard: Shard,
        repeats: Option<Count>,
    ) -> Result<Self, BenchError> {
        let begun = store
            .is_begun()?
            .then(|| store.manifest())
            .transpose()?
            .flatten();
        let trials = store.trials()?;
        let earlier_tasks = begun.iter().flat_map(|begun| &begun.design.tasks);
        let uncertain_tasks = earlier_tasks
            .filter(|old| {
                old.conditions.is_none()
                    && design
                        .task(&old.name)
                        .is_some_and(|new| new.rules != old.rules)
            })
            .map(|old| old.name.clone())
            .collect();
        let mut manifest = match begun {
            None => Manifest::new(design, prices, Timestamp::now()),
            Some(begun) => begun
                .follow(design, &trials, prices, Timestamp::now())
                .map_err(|what| BenchError::Changed {
                    folder: store.folder().to_owned(),
                    what,
                })?,
        };
        manifest.repeats = manifest.repeats.max(repeats.map_or(0, Count::get));
        let mut pending = Self {
            manifest,
            trials,
            uncertain_tasks,
            shard,
            numbers: HashMap::new(),
        };
        pending.numbers = pending.planned().iter().map(Slot::id).zip(1..).collect();
        Ok(pending)
    }

    pub fn preview(&self) -> BenchPreview {
        let design = &self.manifest.design;
        let costs: HashMap<&Setting, Usd> = design
            .all_settings()
            .into_iter()
            .filter_map(|setting| {
                Some((
                    setting,
                    forecast::from_trials(setting, &self.trials, &self.manifest)
                        .or_else(|| forecast::from_benchmark(setting, &self.manifest))?,
                ))
            })
            .collect();
        let cost = |setting: &Setting| costs.get(setting).copied();
        let rounds = u64::from(design.repair_rounds);
        let at_worst = |slot: &Slot| {
            let trial = self.trials.get(slot);
            let repair = |setting: &Setting| {
                let done = trial.map_or(0, |trial| trial.rounds_by(setting).len() as u64);
                Some(cost(setting)? * rounds.saturating_sub(done))
            };
            let repairs: Usd = design
                .repairers(&slot.arm.setting)
                .into_iter()
                .filter_map(repair)
                .sum();
            let first = cost(&slot.arm.setting).filter(|_| !trial.is_some_and(Trial::has_work));
            first.unwrap_or_default() + repairs
        };
        let all = self.all(&self.trials);
        let next = |slot: &Slot| {
            let setting = match self.trials.get(slot) {
                None => &slot.arm.setting,
                Some(trial) if trial.unverified.is_some() => return None,
                Some(trial) => trial.next_attempt(design)?.setting,
            };
            Some(PlannedTrial {
                id: slot.id(),
                estimated_cost_usd: cost(setting),
                slot: slot.clone(),
            })
        };
        let trials: Vec<_> = all.iter().filter_map(next).collect();
        let possible = self.slots(1..=self.most_repeats());

        BenchPreview {
            finished: all
                .iter()
                .filter(|slot| self.is_finished(slot, &self.trials))
                .count(),
            to_judge: self.to_judge().len(),
            estimated_cost_usd: trials
                .iter()
                .filter_map(|trial| trial.estimated_cost_usd)
                .sum(),
            most_cost_usd: possible
                .iter()
                .filter(|slot| !self.is_finished(slot, &self.trials))
                .map(at_worst)
                .sum(),
            settings_without_estimate: design
                .all_settings()
                .into_iter()
                .filter(|setting| cost(setting).is_none())
                .cloned()
                .collect(),
            basis: self.basis(costs.keys().copied()),
            trials,
        }
    }

    /// The tasks that have anything left to run or to judge.
    pub fn open_tasks(&self) -> HashSet<String> {
        let mut slots = self.all(&self.trials);
        slots.retain(|slot| !self.is_finished(slot, &self.trials));
        slots
            .into_iter()
            .chain(self.to_judge())
            .map(|slot| slot.task)
            .collect()
    }

    /// What the estimates of the `estimated` settings assume.
    fn basis<'s>(&self, mut estimated: impl Iterator<Item = &'s Setting>) -> String {
        if self.trials.values().any(|trial| trial.first.is_some()) {
            return "The estimate assumes that each attempt costs as much as the attempts so far."
                .to_owned();
        }
        let mut basis = estimate::task_cost_basis();
        if estimated.any(|setting| estimate::task_cost(setting).is_none()) {
            basis += " A model with no published cost is assumed to use as many tokens as other models at the same effort.";
        }
        basis
    }

    pub(super) fn planned(&self) -> Vec<Slot> {
        self.slots(1..=self.manifest.repeats)
    }

    /// The saved trials that have a diff without a verdict under the present rules.
    pub(super) fn to_judge(&self) -> Vec<Slot> {
        let arms = self.manifest.design.arms();
        let trials = self.trials.values();
        trials
            .filter(|trial| self.manifest.includes(&trial.slot, &arms) && self.needs_judging(trial))
            .map(|trial| trial.slot.clone())
            .collect()
    }

    fn needs_judging(&self, trial: &Trial) -> bool {
        let task = self.manifest.design.task(&trial.slot.task);
        trial.unverified.is_some() || task.is_some_and(|task| trial.needs_judging_again(task))
    }

    fn slots(&self, repeats: RangeInclusive<u32>) -> Vec<Slot> {
        schedule::slots(
            &self.manifest.design,
            &self.manifest.grid(),
            repeats,
            self.shard,
        )
    }

    /// The extra trials for cells whose planned first attempts had different results.
    pub(super) fn extra(&self, trials: &Trials) -> Vec<Slot> {
        let repeats = self.manifest.repeats;
        let mut slots = self.slots(repeats + 1..=self.most_repeats());
        slots.retain(|slot| {
            let first = |repeat| {
                trials
                    .get(&Slot {
                        repeat,
                        ..slot.clone()
                    })?
                    .first
                    .as_ref()
            };
            let cell: Vec<_> = (1..=repeats).filter_map(first).collect();
            cell.windows(2).any(|pair| !pair[0].ended_like(pair[1]))
        });
        slots
    }

    pub(super) fn all(&self, trials: &Trials) -> Vec<Slot> {
        [self.planned(), self.extra(trials)].concat()
    }

    pub(super) fn is_finished(&self, slot: &Slot, trials: &Trials) -> bool {
        trials.get(slot).is_some_and(|trial| {
            !self.needs_judging(trial) && trial.next_attempt(&self.manifest.design).is_none()
        })
    }

    fn most_repeats(&self) -> u32 {
        self.manifest
            .repeats
            .max(self.manifest.design.extend_to.unwrap_or(0))
    }
}
