//! What the trials of an experiment add up to.

mod conclusions;
mod figures;
pub(super) mod sample;
#[cfg(test)]
mod tests;
mod warnings;

use jiff::civil::Date;
use serde::Serialize;

pub use conclusions::Conclusions;
pub use figures::{Conversions, Efficiency, Figures, Paired, Weights};
pub use sample::Wins;
pub use warnings::{Warning, instructions_warning};

use super::schedule::Slot;
use super::store::Results;
use super::trial::{ScopeRule, Trial};
use crate::catalog::Setting;
use crate::model::Tally;
use sample::{Arm, Outcome};

/// The data of `bench report`. Settings, tasks and cells are of the planned first attempts.
#[derive(Debug, Serialize)]
pub struct Summary<'a> {
    pub prices_as_of: Option<Date>,
    pub planned_trials: usize,
    /// The size of the balanced sample, on which all comparisons are made.
    pub blocks: usize,
    /// All that was spent, each request once: repairs, extra trials and setbacks too.
    pub usage: Tally,
    pub settings: Vec<SettingRow<'a>>,
    pub pairs: Vec<Pair<'a>>,
    pub strategies: Vec<Strategy<'a>>,
    pub tasks: Vec<TaskRow<'a>>,
    pub cells: Vec<CellRow<'a>>,
    pub conclusions: Conclusions,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exploratory: Option<Exploratory<'a>>,
    pub warnings: Vec<Warning>,
    /// Those whose first attempt has a verdict.
    pub trials: Vec<TrialRow<'a>>,
    /// Those that were begun and have none, because of their setbacks or a kill.
    pub left_out: Vec<TrialRow<'a>>,
}

#[derive(Debug, Serialize)]
pub struct SettingRow<'a> {
    pub setting: &'a Setting,
    #[serde(flatten)]
    pub figures: Figures,
    pub repairs: Conversions,
    pub efficiency: Efficiency,
}

#[derive(Debug, Serialize)]
pub struct TaskRow<'a> {
    pub task: &'a str,
    #[serde(flatten)]
    pub figures: Figures,
    pub repairs: Conversions,
    pub pairs: Vec<Pair<'a>>,
}

#[derive(Debug, Serialize)]
pub struct CellRow<'a> {
    pub task: &'a str,
    /// Its efficiency is among the settings on this task.
    #[serde(flatten)]
    pub row: SettingRow<'a>,
    /// The cell with its extra trials, if it has any.
    pub extended: Option<Figures>,
}

#[derive(Debug, Serialize)]
pub struct Pair<'a> {
    pub first: &'a Setting,
    pub second: &'a Setting,
    #[serde(flatten)]
    pub paired: Paired,
}

/// A first attempt on one setting and, where it fails, a repair on another. It is charged for both.
#[derive(Debug, Serialize)]
pub struct Strategy<'a> {
    pub first: &'a Setting,
    pub repair: &'a Setting,
    #[serde(flatten)]
    pub figures: Figures,
    pub repairs: Conversions,
    /// Against first attempts on the repairing setting, where the experiment has those.
    pub versus_at_once: Option<Paired>,
}

/// A weighted total. Other weights give another order, so it is never a conclusion.
#[derive(Debug, Serialize)]
pub struct Exploratory<'a> {
    pub weights: Weights,
    pub totals: Vec<WeightedTotal<'a>>,
}

#[derive(Debug, Serialize)]
pub struct WeightedTotal<'a> {
    pub setting: &'a Setting,
    pub total: Option<f64>,
}

#[derive(Debug, Serialize)]
pub struct TrialRow<'a> {
    pub id: String,
    pub extra: bool,
    /// Of the first attempt.
    pub complete: bool,
    pub complete_with_related: bool,
    /// Of all its attempts and setbacks.
    pub usage: Tally,
    /// Each attempt holds its findings and the path of its diff.
    #[serde(flatten)]
    pub trial: &'a Trial,
}

impl Results {
    pub fn summary(&self, weights: Option<Weights>) -> Summary<'_> {
        let design = &self.manifest.design;
        let balanced = self.balanced(None);
        let (trials, left_out) = self
            .trials
            .values()
            .map(|trial| self.trial_row(trial))
            .partition(|row| row.trial.first.is_some());
        let (mut tasks, mut cells) = (Vec::new(), Vec::new());
        for task in &design.tasks {
            let balanced = self.balanced(Some(&task.name));
            tasks.push(self.task_row(&task.name, &balanced));
            cells.extend(
                design
                    .settings
                    .iter()
                    .map(|setting| self.cell_row(&task.name, setting, &balanced)),
            );
        }
        let pairs = pairs(&balanced);
        let strategies: Vec<_> = design
            .settings
            .iter()
            .flat_map(|first| self.strategies(first, &balanced))
            .collect();
        Summary {
            prices_as_of: self.manifest.prices.as_of,
            planned_trials: self.planned_trials(),
            blocks: balanced.first().map_or(0, |arm| arm.outcomes.len()),
            usage: self.trials.values().map(Trial::usage).sum(),
            settings: design
                .settings
                .iter()
                .map(|setting| self.setting_row(setting, None, &balanced))
                .collect(),
            conclusions: Conclusions::draw(&pairs, &strategies, design.tasks.len()),
            exploratory: weights.map(|weights| exploratory(weights, &balanced)),
            warnings: self.warnings(&balanced),
            pairs,
            strategies,
            tasks,
            cells,
            trials,
            left_out,
        }
    }

    fn planned_trials(&self) -> usize {
        let design = &self.manifest.design;
        design.tasks.len() * design.settings.len() * self.manifest.repeats as usize
    }

    fn planned(&self, task: Option<&str>, setting: Option<&Setting>) -> Vec<Outcome<'_>> {
        self.outcomes(|slot| {
            !self.is_extra(slot)
                && task.is_none_or(|task| slot.task == task)
                && setting.is_none_or(|setting| slot.setting == *setting)
        })
    }

    fn conversions(&self, outcomes: &[Outcome]) -> Conversions {
        Conversions::of(outcomes, self.manifest.design.all_settings())
    }

    fn setting_row<'a>(
        &self,
        setting: &'a Setting,
        task: Option<&str>,
        balanced: &[Arm],
    ) -> SettingRow<'a> {
        let outcomes = self.planned(task, Some(setting));
        SettingRow {
            setting,
            figures: Figures::of(&outcomes),
            repairs: self.conversions(&outcomes),
            efficiency: Efficiency::among(setting, balanced),
        }
    }

    fn task_row<'a>(&self, task: &'a str, balanced: &[Arm<'a>]) -> TaskRow<'a> {
        let outcomes = self.planned(Some(task), None);
        TaskRow {
            task,
            figures: Figures::of(&outcomes),
            repairs: self.conversions(&outcomes),
            pairs: pairs(balanced),
        }
    }

    fn cell_row<'a>(&self, task: &'a str, setting: &'a Setting, balanced: &[Arm]) -> CellRow<'a> {
        let row = self.setting_row(setting, Some(task), balanced);
        let all = self.outcomes(|slot: &Slot| slot.task == task && slot.setting == *setting);
        CellRow {
            task,
            extended: (all.len() > row.figures.trials).then(|| Figures::of(&all)),
            row,
        }
    }

    fn strategies<'a>(&'a self, first: &'a Setting, balanced: &[Arm<'a>]) -> Vec<Strategy<'a>> {
        let outcomes = self.planned(None, Some(first));
        let arm = |setting: &Setting| {
            balanced
                .iter()
                .find(|arm| arm.setting == setting)
                .map(|arm| &arm.outcomes)
        };
        let strategy = |repair: &'a Setting| {
            let repaired = |outcomes: &[Outcome<'a>]| {
                outcomes
                    .iter()
                    .map(|outcome| outcome.repaired_by(repair))
                    .collect::<Vec<_>>()
            };
            let rivals = arm(first).zip(arm(repair)).filter(|_| first != repair);
            Strategy {
                first,
                repair,
                figures: Figures::of(&repaired(&outcomes)),
                repairs: Conversions::of(&outcomes, [repair]),
                versus_at_once: rivals
                    .and_then(|(ours, theirs)| Paired::of(&repaired(ours), theirs)),
            }
        };
        self.manifest
            .design
            .repairers(first)
            .into_iter()
            .map(strategy)
            .collect()
    }

    fn trial_row<'a>(&self, trial: &'a Trial) -> TrialRow<'a> {
        let complete = |rule| {
            trial
                .first
                .as_ref()
                .is_some_and(|first| first.axes.complete(rule))
        };
        TrialRow {
            id: trial.slot.id(),
            extra: self.is_extra(&trial.slot),
            complete: complete(ScopeRule::Strict),
            complete_with_related: complete(ScopeRule::Related),
            usage: trial.usage(),
            trial,
        }
    }
}

/// Every two arms, once.
fn couples<'s, 'a>(arms: &'s [Arm<'a>]) -> impl Iterator<Item = (&'s Arm<'a>, &'s Arm<'a>)> {
    arms.iter()
        .enumerate()
        .flat_map(|(index, first)| arms[index + 1..].iter().map(move |second| (first, second)))
}

fn pairs<'a>(balanced: &[Arm<'a>]) -> Vec<Pair<'a>> {
    couples(balanced)
        .filter_map(|(first, second)| {
            Some(Pair {
                first: first.setting,
                second: second.setting,
                paired: Paired::of(&first.outcomes, &second.outcomes)?,
            })
        })
        .collect()
}

fn exploratory<'a>(weights: Weights, balanced: &[Arm<'a>]) -> Exploratory<'a> {
    let total = |arm: &Arm<'a>| WeightedTotal {
        setting: arm.setting,
        total: weights.total(
            &Figures::of(&arm.outcomes),
            Efficiency::among(arm.setting, balanced),
        ),
    };
    Exploratory {
        totals: balanced.iter().map(total).collect(),
        weights,
    }
}
