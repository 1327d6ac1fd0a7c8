//! The figures of a group of outcomes, and comparisons between settings.

use std::str::FromStr;

use serde::Serialize;

use crate::bench::arm::Arm;
use crate::bench::sample::{Series, TrialOutcome, Wins, whole_cost};
use crate::bench::trial::{Axes, ScopeRule, TrialAttempt};
use crate::catalog::prices::Surcharge;
use crate::catalog::{Setting, Usd};
use crate::model::Tally;
use crate::run::files::is_test;
use crate::stats::{Proportion, Spread};

/// The figures that are reported for each setting, task, cell and strategy.
#[derive(Debug, Serialize)]
pub struct TrialFigures {
    pub trials: usize,
    pub complete: usize,
    pub complete_with_related: usize,
    /// Jeffreys, 95%.
    pub interval: [f64; 2],
    pub interval_with_related: [f64; 2],
    /// The trials in which each axis held.
    pub axes: Axes<usize>,
    /// The mean share of a trial's contracts that were met.
    pub contract_share: Option<f64>,
    pub contracts_met: usize,
    pub contracts: usize,
    /// Runs of the agent.
    pub agent_calls: usize,
    /// `None` if an attempt from version 1, which did not count these, may have had one.
    pub long_context_requests: Option<u64>,
    /// New test files, summed over the trials. `None` if a version 1 diff is missing.
    pub tests_added: Option<usize>,
    /// Existing test files that were changed or deleted.
    pub tests_edited: Option<usize>,
    pub total_model_seconds: f64,
    pub total_whole_seconds: f64,
    pub model_seconds: Option<Spread>,
    pub whole_seconds: Option<Spread>,
    pub files_changed: Option<Spread>,
    pub lines_changed: Option<Spread>,
    pub usage: Tally,
    pub cache_share: Option<f64>,
    pub cost_per_trial_usd: Option<Usd>,
    pub cost_per_completion_usd: Option<Usd>,
    pub cost_per_completion_with_related_usd: Option<Usd>,
}

impl TrialFigures {
    pub fn of(outcomes: &[TrialOutcome]) -> Self {
        let trials = outcomes.len();
        let count = |holds: fn(Axes<bool>) -> bool| {
            outcomes
                .iter()
                .filter(|outcome| holds(outcome.last.axes))
                .count()
        };
        let spread = |measure: fn(&TrialOutcome) -> f64| Spread::of(outcomes.iter().map(measure));
        let complete = count(|axes| axes.complete(ScopeRule::Strict));
        let complete_with_related = count(|axes| axes.complete(ScopeRule::Related));
        let usage: Tally = outcomes.iter().map(|outcome| &outcome.usage).sum();
        let cost_per = |count: usize| whole_cost(&usage)? / count as u64;
        let shares: f64 = outcomes
            .iter()
            .map(|outcome| contract_share(outcome.last))
            .sum();
        let attempts = || outcomes.iter().flat_map(|outcome| &outcome.attempts);
        let contracts = || outcomes.iter().flat_map(|outcome| &outcome.last.contracts);
        let tests = |is_new| {
            outcomes
                .iter()
                .map(|outcome| changed_tests(outcome.last, is_new))
                .sum()
        };
        Self {
            trials,
            complete,
            complete_with_related,
            interval: Proportion::new(complete, trials).interval(),
            interval_with_related: Proportion::new(complete_with_related, trials).interval(),
            axes: Axes {
                function: count(|axes| axes.function),
                regression: count(|axes| axes.regression),
                scope: count(|axes| axes.scope),
                scope_with_related: count(|axes| axes.scope_with_related),
                process: count(|axes| axes.process),
                integrity: count(|axes| axes.integrity),
            },
            contract_share: (trials > 0).then(|| shares / trials as f64),
            contracts_met: contracts().filter(|contract| contract.passed).count(),
            contracts: contracts().count(),
            agent_calls: attempts().count(),
            long_context_requests: attempts()
                .map(|attempt| long_context_requests(attempt))
                .sum(),
            tests_added: tests(true),
            tests_edited: tests(false),
            total_model_seconds: outcomes
                .iter()
                .fold(0.0, |sum, outcome| sum + outcome.model_seconds),
            total_whole_seconds: outcomes
                .iter()
                .fold(0.0, |sum, outcome| sum + outcome.whole_seconds),
            model_seconds: spread(|outcome| outcome.model_seconds),
            whole_seconds: spread(|outcome| outcome.whole_seconds),
            files_changed: spread(|outcome| outcome.last.changes.files.len() as f64),
            lines_changed: spread(|outcome| {
                outcome.last.changes.lines_added as f64 + outcome.last.changes.lines_removed as f64
            }),
            cache_share: usage.tokens.cache_share(),
            cost_per_trial_usd: cost_per(trials),
            cost_per_completion_usd: cost_per(complete),
            cost_per_completion_with_related_usd: cost_per(complete_with_related),
            usage,
        }
    }
}

fn long_context_requests(attempt: &TrialAttempt) -> Option<u64> {
    let is_too_small = attempt.usage.tokens.input <= Surcharge::usual().above;
    attempt.long_context_requests.or(is_too_small.then_some(0))
}

fn changed_tests(attempt: &TrialAttempt, is_new: bool) -> Option<usize> {
    let tests = attempt.changes.files.iter().filter(|file| is_test(file));
    tests
        .map(|file| {
            Some(usize::from(
                attempt.changes.created.as_ref()?.contains(file) == is_new,
            ))
        })
        .sum()
}

fn contract_share(attempt: &TrialAttempt) -> f64 {
    let met = attempt
        .contracts
        .iter()
        .filter(|contract| contract.passed)
        .count();
    met as f64 / attempt.contracts.len().max(1) as f64
}

/// The repairs that were made, and those that ended complete.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Conversions {
    pub tried: usize,
    pub converted: usize,
    pub converted_with_related: usize,
}

impl Conversions {
    /// Counts the repairs of `outcomes` by each of `repairers`.
    pub fn of<'a>(
        outcomes: &[TrialOutcome],
        repairers: impl IntoIterator<Item = &'a Setting>,
    ) -> Self {
        let ends: Vec<&TrialAttempt> = repairers
            .into_iter()
            .flat_map(|repairer| {
                outcomes
                    .iter()
                    .filter_map(|outcome| outcome.trial.rounds_by(repairer).pop())
            })
            .collect();
        let converted = |rule| ends.iter().filter(|end| end.axes.complete(rule)).count();
        Self {
            tried: ends.len(),
            converted: converted(ScopeRule::Strict),
            converted_with_related: converted(ScopeRule::Related),
        }
    }
}

/// Two arms compared on the same blocks. A win means that the first arm completed and the second
/// did not, or that it used less.
#[derive(Debug, Serialize)]
pub struct Paired {
    pub blocks: usize,
    pub completion: Wins,
    pub completion_with_related: Wins,
    pub model_time: Wins,
    pub whole_time: Wins,
    pub tokens: Wins,
    /// `None` if a model has no price.
    pub cost: Option<Wins>,
}

impl Paired {
    /// `None` without a block.
    pub fn of(first: &[TrialOutcome], second: &[TrialOutcome]) -> Option<Self> {
        Some(Self {
            blocks: first.len(),
            completion: Wins::on_completion(first, second, ScopeRule::Strict)?,
            completion_with_related: Wins::on_completion(first, second, ScopeRule::Related)?,
            model_time: Wins::by(first, second, |outcome| Some(outcome.model_seconds))?,
            whole_time: Wins::by(first, second, |outcome| Some(outcome.whole_seconds))?,
            tokens: Wins::by(first, second, |outcome| Some(outcome.usage.tokens.total()))?,
            cost: Wins::by(first, second, |outcome| whole_cost(&outcome.usage)),
        })
    }
}

/// 100 times the best setting's value, divided by this setting's value.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Efficiency {
    /// Based on the median whole time.
    pub time: Option<f64>,
    pub tokens: Option<f64>,
    pub cost: Option<f64>,
}

impl Efficiency {
    pub fn among(own: &Arm, balanced: &[Series]) -> Self {
        let score = |measure: fn(&Series) -> Option<f64>| {
            // A setting that never got an answer used nothing, and would make every other score zero.
            let measured = |arm| measure(arm).filter(|measure| *measure > 0.0);
            let own = measured(balanced.iter().find(|arm| arm.arm == *own)?)?;
            Some(100.0 * (balanced.iter().filter_map(measured).fold(own, f64::min) / own))
        };
        Self {
            time: score(|arm| {
                Some(Spread::of(arm.outcomes.iter().map(|outcome| outcome.whole_seconds))?.median)
            }),
            tokens: score(|arm| Some(arm.usage().tokens.total() as f64)),
            cost: score(|arm| whole_cost(&arm.usage()).map(f64::from)),
        }
    }
}

/// The weights of the exploratory total.
#[derive(Clone, Debug, Serialize)]
#[serde(transparent)]
pub struct Weights(pub indexmap::IndexMap<&'static str, u16>);

#[derive(Debug, thiserror::Error)]
#[error(
    "`{0}` is not NAME=NUMBER, where NAME is function, regression, scope, completion, time, tokens or cost"
)]
pub struct NotAWeight(String);

impl Default for Weights {
    fn default() -> Self {
        Self(
            [
                ("function", 25),
                ("regression", 15),
                ("scope", 15),
                ("completion", 15),
                ("time", 10),
                ("tokens", 10),
                ("cost", 10),
            ]
            .into(),
        )
    }
}

impl FromStr for Weights {
    type Err = NotAWeight;

    /// Reads changes to the default, such as `cost=30,time=0`.
    fn from_str(text: &str) -> Result<Self, NotAWeight> {
        let mut weights = Self::default();
        for pair in text.split(',') {
            let mut change = || {
                let (name, number) = pair.split_once('=')?;
                *weights.0.get_mut(name.trim())? = number.trim().parse().ok()?;
                Some(())
            };
            change().ok_or_else(|| NotAWeight(pair.to_owned()))?;
        }
        Ok(weights)
    }
}

impl Weights {
    /// From 0 to 100. `None` if a score that has weight is missing.
    pub fn total(&self, figures: &TrialFigures, efficiency: Efficiency) -> Option<f64> {
        let rate = |count: usize| {
            (figures.trials > 0).then(|| 100.0 * count as f64 / figures.trials as f64)
        };
        let scores = [
            figures.contract_share.map(|share| 100.0 * share),
            rate(figures.axes.regression),
            rate(figures.axes.scope),
            rate(figures.complete),
            efficiency.time,
            efficiency.tokens,
            efficiency.cost,
        ];
        let weights = || self.0.values().map(|weight| f64::from(*weight));
        let counted = weights().zip(scores).filter(|(weight, _)| *weight > 0.0);
        let sum: f64 = counted
            .map(|(weight, score)| Some(weight * score?))
            .sum::<Option<_>>()?;
        Some(sum / weights().sum::<f64>()).filter(|total| total.is_finite())
    }
}
