//! A results folder's record of its experiment, and the changes to the experiment that it accepts.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::arm::Arm;
use super::design::{ArmDesign, Design, TaskDesign, first_unequal};
use super::experiment::RepairThread;
use super::schedule::Grid;
use super::trial::{Slot, Trials};
use crate::catalog::PriceList;
use crate::catalog::prices::{Price, PriceFile, price_day};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Manifest {
    pub begun_at: Timestamp,
    pub design: Design,
    /// The repeats that every cell gets. `--repeats` can raise it above the design's.
    pub repeats: u32,
    /// The price of each model on the day that it joined the experiment.
    pub prices: PriceFile,
    /// The cells that the experiment started with. It is set when the design is first updated.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    first_grid: Option<Grid>,
    /// Kept so that a removed name cannot be reused for a different task or arm.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    removed_tasks: Vec<TaskDesign>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    removed_arms: Vec<ArmDesign>,
}

impl Manifest {
    pub fn new(design: Design, current: &PriceList, now: Timestamp) -> Self {
        let source = "frozen for this experiment".to_owned();
        let mut manifest = Self {
            begun_at: now,
            repeats: design.repeats,
            prices: PriceFile::new(price_day(now), source, Vec::new()),
            design,
            first_grid: None,
            removed_tasks: Vec::new(),
            removed_arms: Vec::new(),
        };
        manifest.freeze_prices(current, now, |_| true);
        manifest
    }

    /// Updates the manifest to the new `design`. If a saved trial would not be valid under it,
    /// fails with the name of the part that changed.
    pub fn follow(
        mut self,
        mut design: Design,
        trials: &Trials,
        prices: &PriceList,
        now: Timestamp,
    ) -> Result<Self, String> {
        let paid: Vec<&Slot> = trials
            .values()
            .filter(|trial| trial.has_work())
            .map(|trial| &trial.slot)
            .collect();
        let has_repairs = trials
            .values()
            .any(|trial| trial.first.is_some() && trial.all_attempts().count() > 1);
        let old = &self.design;
        let shares_thread = old.repair_thread == RepairThread::Same;
        if let Some(part) = first_unequal([
            (
                "`codex.config`",
                paid.is_empty() || old.codex_config == design.codex_config,
            ),
            (
                "`repair_thread`",
                !has_repairs || old.repair_thread == design.repair_thread,
            ),
            (
                "`repair_rounds`",
                !has_repairs || old.repair_rounds <= design.repair_rounds,
            ),
            (
                "`repair`",
                !has_repairs || !shares_thread || old.repair == design.repair,
            ),
        ]) {
            return Err(part.to_owned());
        }

        self.first_grid = Some(self.grid());
        self.removed_tasks.extend(self.design.tasks.iter().cloned());
        for task in &mut design.tasks {
            let earlier = self
                .removed_tasks
                .extract_if(.., |old| old.name == task.name)
                .next();
            if let Some(earlier) =
                earlier.filter(|_| paid.iter().any(|slot| slot.task == task.name))
            {
                if let Some(part) = earlier.difference_in_work(task) {
                    return Err(format!("{part} of the task `{}`", task.name));
                }
                task.continue_revisions(&earlier);
            }
        }
        self.removed_arms
            .extend(self.design.named_arms.iter().cloned());
        for named in &design.named_arms {
            let earlier = self
                .removed_arms
                .extract_if(.., |old| old.arm == named.arm)
                .next();
            if earlier.is_some_and(|earlier| earlier != *named)
                && paid.iter().any(|slot| slot.arm == named.arm)
            {
                return Err(format!(
                    "the `config` or `instructions` of the arm `{}`",
                    named.arm
                ));
            }
        }

        self.repeats = self.repeats.max(design.repeats);
        self.design = design;
        // A model that already ran without a price stays unpriced, so that all its trials are
        // treated the same.
        let attempts = || trials.values().flat_map(|trial| trial.all_attempts());
        self.freeze_prices(prices, now, |model| {
            attempts().all(|attempt| attempt.setting.model != model)
        });
        Ok(self)
    }

    fn freeze_prices(
        &mut self,
        current: &PriceList,
        now: Timestamp,
        is_new: impl Fn(&str) -> bool,
    ) {
        for model in self.design.models() {
            if self.price(model).is_none()
                && is_new(model)
                && let Some(price) = current.price(model, price_day(now))
            {
                self.prices.prices.push(Price {
                    models: vec![model.to_owned()],
                    from: None,
                    ..price.clone()
                });
            }
        }
    }

    /// The cells that are divided evenly among shards.
    pub fn grid(&self) -> Grid {
        self.first_grid
            .clone()
            .unwrap_or_else(|| Grid::of(&self.design))
    }

    /// Whether the task and the arm of `slot` are still in the experiment.
    pub fn includes(&self, slot: &Slot, arms: &[Arm]) -> bool {
        self.design.task(&slot.task).is_some() && arms.contains(&slot.arm)
    }

    pub fn price(&self, model: &str) -> Option<&Price> {
        self.prices
            .prices
            .iter()
            .find(|price| price.models == [model])
    }

    /// A list in which the frozen prices hold on every day.
    pub fn price_list(&self) -> PriceList {
        PriceList::new(None, Some(self.prices.clone()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bench::testing::{design, results};

    #[test]
    fn a_price_that_changes_later_stays_as_it_began() {
        let manifest = Manifest::new(
            design(&["gpt-5.6-sol:high", "local:low"], 1, 1),
            &PriceList::built_in(),
            "2026-11-30T23:00:00Z".parse().unwrap(),
        );
        let input = |list: PriceList| {
            list.price("gpt-5.6-sol", jiff::civil::date(2026, 12, 1))
                .unwrap()
                .input
                .to_string()
        };
        assert_eq!(input(PriceList::built_in()), "$5.00");
        assert_eq!(input(manifest.price_list()), "$4.00");
        assert_eq!(manifest.prices.prices.len(), 1);
    }

    #[test]
    fn a_removed_task_cannot_come_back_with_another_prompt() {
        let results = results(&[("a:low", "+", 1)]);
        let follow = |manifest: Manifest, design| {
            manifest.follow(
                design,
                &results.trials,
                &PriceList::built_in(),
                Timestamp::now(),
            )
        };
        let without = follow(results.manifest.clone(), design(&["a:low"], 0, 1)).unwrap();
        let mut reworded = design(&["a:low"], 1, 1);
        assert!(follow(without.clone(), reworded.clone()).is_ok());
        reworded.tasks[0].prompt = "other".into();
        assert_eq!(
            follow(without, reworded).unwrap_err(),
            "the prompt of the task `task0`"
        );
    }
}
