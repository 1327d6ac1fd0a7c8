//! What is left to do of an experiment, and what that is likely to cost.

use std::collections::HashMap;

use jiff::Timestamp;
use serde::Serialize;

use super::forecast;
use crate::bench::experiment::Count;
use crate::bench::manifest::Manifest;
use crate::bench::schedule::{self, Shard, Slot};
use crate::bench::store::{Store, Trials};

use crate::bench::{BenchError, Stages};
use crate::catalog::{PriceList, Setting, Usd};
use crate::estimate;

/// A shard of an experiment, beside what its results folder already holds.
#[derive(Debug)]
pub struct Pending<'a> {
    pub(super) stages: &'a Stages<'a>,
    pub manifest: Manifest,
    pub(super) trials: Trials,
    shard: Shard,
    /// The place of each planned trial in the order, from 1.
    pub(super) numbers: HashMap<String, usize>,
}

/// What `--dry-run` shows.
#[derive(Debug, Serialize)]
pub struct Preview {
    /// The trials still to be run, in order.
    pub trials: Vec<PlannedTrial>,
    pub finished: usize,
    /// Of their first attempts, as far as there is a figure for them.
    pub estimated_cost_usd: Usd,
    /// The same if every attempt failed, so that all repairs and extra trials were run.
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

impl<'a> Pending<'a> {
    /// Refuses a folder that was begun with another design. `repeats` may raise the design's.
    pub fn open(
        stages: &'a Stages<'a>,
        store: &Store,
        prices: &PriceList,
        shard: Shard,
        repeats: Option<Count>,
    ) -> Result<Self, BenchError> {
        let design = stages.design();
        let begun = store.is_begun()?.then(|| store.manifest()).transpose()?;
        let mut manifest = match begun.flatten() {
            None => Manifest::new(design, prices, Timestamp::now()),
            Some(begun) => match begun.design.difference(&design) {
                None => begun,
                Some(what) => {
                    return Err(BenchError::Changed {
                        folder: store.folder().to_owned(),
                        what,
                    });
                }
            },
        };
        manifest.repeats = manifest.repeats.max(repeats.map_or(0, Count::get));
        let mut pending = Self {
            stages,
            manifest,
            trials: store.trials()?,
            shard,
            numbers: HashMap::new(),
        };
        pending.numbers = pending.planned().iter().map(Slot::id).zip(1..).collect();
        Ok(pending)
    }

    pub fn preview(&self) -> Preview {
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
        let at_worst = |slot: &Slot| {
            let round: Usd = design
                .repairers(&slot.setting)
                .into_iter()
                .filter_map(cost)
                .sum();
            cost(&slot.setting).unwrap_or_default() + round * u64::from(design.repair_rounds)
        };
        let (finished, left): (Vec<_>, Vec<_>) = self
            .all(&self.trials)
            .into_iter()
            .partition(|slot| self.is_finished(slot, &self.trials));
        let possible = schedule::slots(design, 1..=self.most_repeats(), self.shard);

        Preview {
            finished: finished.len(),
            estimated_cost_usd: left.iter().filter_map(|slot| cost(&slot.setting)).sum(),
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
            trials: left
                .into_iter()
                .map(|slot| PlannedTrial {
                    id: slot.id(),
                    estimated_cost_usd: cost(&slot.setting),
                    slot,
                })
                .collect(),
        }
    }

    /// What the estimates of the `estimated` settings assume.
    fn basis<'s>(&self, mut estimated: impl Iterator<Item = &'s Setting>) -> String {
        if self.trials.values().any(|trial| trial.first.is_some()) {
            return "An estimate: each attempt is taken to cost as much as those so far."
                .to_owned();
        }
        let mut basis = estimate::task_cost_basis();
        if estimated.any(|setting| estimate::task_cost(setting).is_none()) {
            basis += " A model with no published figure is taken to use as many tokens as others at its effort.";
        }
        basis
    }

    pub(super) fn planned(&self) -> Vec<Slot> {
        schedule::slots(&self.manifest.design, 1..=self.manifest.repeats, self.shard)
    }

    /// The further trials of the cells whose planned first attempts did not all end alike.
    pub(super) fn extra(&self, trials: &Trials) -> Vec<Slot> {
        let repeats = self.manifest.repeats;
        let mut slots = schedule::slots(
            &self.manifest.design,
            repeats + 1..=self.most_repeats(),
            self.shard,
        );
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
        trials
            .get(slot)
            .is_some_and(|trial| trial.next_step(&self.manifest.design).is_none())
    }

    fn most_repeats(&self) -> u32 {
        self.manifest
            .repeats
            .max(self.manifest.design.extend_to.unwrap_or(0))
    }
}
