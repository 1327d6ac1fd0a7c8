//! What the trials of an experiment add up to.

mod answer;
mod conclusions;
mod figures;
mod rows;
#[cfg(test)]
mod tests;

use jiff::civil::Date;
use serde::Serialize;

pub use super::sample::Wins;
pub use answer::BenchAnswer;
pub use conclusions::Conclusions;
pub use figures::{Conversions, Efficiency, Paired, TrialFigures, Weights};
pub use rows::{CellRow, Pair, SettingRow, TaskRow, TrialRow};

use super::arm::Arm;
use super::recommend::{DEFAULT_LEAST_PERCENT, DEFAULT_MARGIN_POINTS, Standard};
use super::results::Results;
use super::sample::{Series, TrialOutcome, pairs_of};
use super::trial::{ScopeRule, Slot, Trial};
use super::warnings::Warning;
use crate::catalog::Setting;
use crate::model::Tally;
use rows::{Exploratory, Strategy, WeightedTotal};

/// The data of `bench report`. Settings, tasks and cells are of the planned first attempts.
#[derive(Debug, Serialize)]
pub struct BenchSummary<'a> {
    pub answer: BenchAnswer,
    pub prices_as_of: Option<Date>,
    pub planned_trials: usize,
    /// The size of the balanced sample, on which all comparisons are made.
    pub blocks: usize,
    /// All that was spent, each request once: repairs, extra trials and setbacks too.
    pub usage: Tally,
    /// The number of agent runs, counted in the same way.
    pub agent_calls: usize,
    /// Summed over all attempts. Setbacks are not timed.
    pub model_seconds: f64,
    pub whole_seconds: f64,
    pub settings: Vec<SettingRow>,
    pub pairs: Vec<Pair>,
    pub strategies: Vec<Strategy>,
    pub tasks: Vec<TaskRow<'a>>,
    pub cells: Vec<CellRow<'a>>,
    pub conclusions: Conclusions,
    /// The conclusions about the best arm only. The full list grows with the square of the number
    /// of arms.
    #[serde(skip)]
    pub main_conclusions: Conclusions,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exploratory: Option<Exploratory>,
    pub warnings: Vec<Warning>,
    /// The trials whose first attempt has a verdict.
    pub trials: Vec<TrialRow<'a>>,
    /// The trials that started but have no verdict, because of outages or a kill.
    pub left_out: Vec<TrialRow<'a>>,
}

impl Results {
    pub fn summary(&self, weights: Option<Weights>) -> BenchSummary<'_> {
        let design = &self.manifest.design;
        let (arms, balanced) = (design.arms(), self.balanced(None));
        let recommendation = self.recommend(Standard::new(
            ScopeRule::Related,
            DEFAULT_MARGIN_POINTS,
            DEFAULT_LEAST_PERCENT,
        ));
        // `max_by_key` returns the last of equals, which after `rev` is the cheapest.
        let most_complete = recommendation
            .candidates
            .iter()
            .rev()
            .max_by_key(|candidate| candidate.complete);
        let best = recommendation
            .winner
            .as_ref()
            .or(most_complete.map(|candidate| &candidate.arm));
        let attempts = || self.all_trials().flat_map(Trial::all_attempts);
        let setbacks = self.all_trials().map(|trial| trial.setbacks.len());
        let (trials, left_out) = self
            .trials
            .values()
            .map(|trial| self.trial_row(trial))
            .partition(|row| row.trial.judged_first().is_some());
        let (mut tasks, mut cells) = (Vec::new(), Vec::new());
        for task in &design.tasks {
            let balanced = self.balanced(Some(&task.name));
            tasks.push(self.task_row(&task.name, &balanced));
            cells.extend(
                arms.iter()
                    .map(|arm| self.cell_row(&task.name, arm, &balanced)),
            );
        }
        let pairs = pairs(&balanced);
        let strategies: Vec<_> = arms
            .iter()
            .flat_map(|first| self.strategies(first, &balanced))
            .collect();
        BenchSummary {
            answer: BenchAnswer::of(&recommendation, &balanced),
            prices_as_of: self.manifest.prices.as_of,
            planned_trials: self.planned_trials(),
            blocks: balanced.first().map_or(0, |arm| arm.outcomes.len()),
            usage: self.all_trials().map(Trial::usage).sum(),
            agent_calls: attempts().count() + setbacks.sum::<usize>(),
            model_seconds: attempts().fold(0.0, |sum, attempt| sum + attempt.model_seconds),
            whole_seconds: attempts().fold(0.0, |sum, attempt| sum + attempt.whole_seconds),
            settings: arms
                .iter()
                .map(|arm| self.setting_row(arm, None, &balanced))
                .collect(),
            conclusions: Conclusions::draw(&pairs, &strategies, design.tasks.len(), None),
            main_conclusions: Conclusions::draw(&pairs, &strategies, design.tasks.len(), best),
            exploratory: weights.map(|weights| exploratory(weights, &balanced)),
            warnings: recommendation.warnings,
            pairs,
            strategies,
            tasks,
            cells,
            trials,
            left_out,
        }
    }

    fn conversions(&self, outcomes: &[TrialOutcome]) -> Conversions {
        Conversions::of(outcomes, self.manifest.design.all_settings())
    }

    fn setting_row(&self, arm: &Arm, task: Option<&str>, balanced: &[Series]) -> SettingRow {
        let outcomes = self.planned(task, Some(arm));
        SettingRow {
            arm: arm.clone(),
            figures: TrialFigures::of(&outcomes),
            repairs: self.conversions(&outcomes),
            efficiency: Efficiency::among(arm, balanced),
        }
    }

    fn task_row<'a>(&self, task: &'a str, balanced: &[Series]) -> TaskRow<'a> {
        let outcomes = self.planned(Some(task), None);
        TaskRow {
            task,
            figures: TrialFigures::of(&outcomes),
            repairs: self.conversions(&outcomes),
            pairs: pairs(balanced),
        }
    }

    fn cell_row<'a>(&self, task: &'a str, arm: &Arm, balanced: &[Series]) -> CellRow<'a> {
        let row = self.setting_row(arm, Some(task), balanced);
        let all = self.outcomes(|slot: &Slot| slot.task == task && slot.arm == *arm);
        CellRow {
            task,
            extended: (all.len() > row.figures.trials).then(|| TrialFigures::of(&all)),
            row,
        }
    }

    fn strategies<'a>(&'a self, first: &Arm, balanced: &[Series<'a>]) -> Vec<Strategy> {
        let outcomes = self.planned(None, Some(first));
        let outcomes_of = |arm: &Arm| {
            balanced
                .iter()
                .find(|series| series.arm == *arm)
                .map(|series| &series.outcomes)
        };
        let strategy = |repair: &Setting| {
            let repaired = |outcomes: &[TrialOutcome<'a>]| {
                outcomes
                    .iter()
                    .map(|outcome| outcome.repaired_by(repair))
                    .collect::<Vec<_>>()
            };
            let rivals = outcomes_of(first)
                .zip(outcomes_of(&first.on(repair)))
                .filter(|_| first.setting != *repair);
            Strategy {
                first: first.clone(),
                repair: repair.clone(),
                figures: TrialFigures::of(&repaired(&outcomes)),
                repairs: Conversions::of(&outcomes, [repair]),
                versus_at_once: rivals
                    .and_then(|(ours, theirs)| Paired::of(&repaired(ours), theirs)),
            }
        };
        self.manifest
            .design
            .repairers(&first.setting)
            .into_iter()
            .map(strategy)
            .collect()
    }

    fn trial_row<'a>(&self, trial: &'a Trial) -> TrialRow<'a> {
        let complete = |rule| {
            trial
                .judged_first()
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

fn pairs(balanced: &[Series]) -> Vec<Pair> {
    pairs_of(balanced)
        .filter_map(|(first, second)| {
            Some(Pair {
                first: first.arm.clone(),
                second: second.arm.clone(),
                paired: Paired::of(&first.outcomes, &second.outcomes)?,
            })
        })
        .collect()
}

fn exploratory(weights: Weights, balanced: &[Series]) -> Exploratory {
    let total = |arm: &Series| WeightedTotal {
        arm: arm.arm.clone(),
        total: weights.total(
            &TrialFigures::of(&arm.outcomes),
            Efficiency::among(&arm.arm, balanced),
        ),
    };
    Exploratory {
        totals: balanced.iter().map(total).collect(),
        weights,
    }
}
