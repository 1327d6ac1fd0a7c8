//! The attempts on one ladder, grouped by their position in the job.
//!
//! A task that reaches a later position has failed the earlier ones, so it is a harder task. Each
//! position therefore has its own pass rate, and attempts at different positions are never pooled.

use std::collections::BTreeMap;
use std::f64::consts::TAU;

use fastrand::Rng;
use serde::Serialize;

use crate::model::attempt::Dispatcher;
use crate::run::ladder::effective_attempts;

/// Where an attempt is in a job's sequence of attempts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    pub rung: usize,
    /// Whether the job had failed on another rung before it came to this one.
    pub escalated: bool,
    /// The earlier attempts on this rung.
    pub retry: u8,
}

#[derive(Clone, Copy, Debug)]
pub struct Observation {
    pub passed: bool,
    /// In dollars, including the value of the time if the user gave one.
    pub cost: f64,
}

#[derive(Clone, Debug)]
pub struct Evidence {
    /// The command whose way of climbing the ladder is forecast.
    source: Dispatcher,
    observations: BTreeMap<Position, Vec<Observation>>,
}

#[derive(Debug, Serialize)]
pub struct Passes {
    pub passes: usize,
    pub attempts: usize,
}

/// The probability that an attempt at one position passes, and its mean cost.
#[derive(Clone, Copy, Debug)]
pub struct Rate {
    pub pass: f64,
    pub cost: f64,
}

/// The rates of the positions that have been observed.
pub struct Rates {
    pub source: Dispatcher,
    /// Each rate with the number of observations behind it.
    known: BTreeMap<Position, (usize, Rate)>,
}

/// A job's expected cost and pass rate, for given numbers of attempts.
#[derive(Clone, Copy, Debug)]
pub struct Forecast {
    pub cost: f64,
    /// The share of jobs that pass in the end.
    pub passing: f64,
}

/// The fewest observations that a rate needs before it can justify a change.
pub const LEAST_OBSERVATIONS: usize = 8;

impl Position {
    pub fn first_on(rung: usize, escalated: bool) -> Self {
        Self {
            rung,
            escalated,
            retry: 0,
        }
    }

    fn escalated(self) -> Self {
        Self {
            escalated: true,
            ..self
        }
    }
}

impl Evidence {
    pub fn new(source: Dispatcher) -> Self {
        Self {
            source,
            observations: BTreeMap::new(),
        }
    }

    pub fn add(&mut self, position: Position, observation: Observation) {
        self.observations
            .entry(position)
            .or_default()
            .push(observation);
    }

    /// Counts the attempts and passes at the `chosen` positions.
    pub fn tally(&self, chosen: impl Fn(Position) -> bool) -> Passes {
        let seen = || {
            self.observations
                .iter()
                .filter(|(position, _)| chosen(**position))
                .flat_map(|(_, seen)| seen)
        };
        Passes {
            passes: seen().filter(|seen| seen.passed).count(),
            attempts: seen().count(),
        }
    }

    pub fn jobs(&self) -> usize {
        self.tally(|position| position == Position::first_on(position.rung, false))
            .attempts
    }

    /// Whether `position` has enough observations, either its own or from escalated (harder) tasks.
    pub fn is_known(&self, position: Position) -> bool {
        let has_enough = |position| {
            self.observations
                .get(position)
                .is_some_and(|seen| seen.len() >= LEAST_OBSERVATIONS)
        };
        [position, position.escalated()].iter().any(has_enough)
    }

    /// The means under the Jeffreys prior, which adds half a pass and half a failure.
    pub fn rates(&self) -> Rates {
        self.weighted(|_| 1.0, 0.5)
    }

    /// One draw from the posterior, by the Bayesian bootstrap (Rubin, 1981): each observation has
    /// a Gamma(1) weight, and each half of the prior a Gamma(1/2) weight.
    pub fn draw(&self, rng: &mut Rng) -> Rates {
        let weight = |is_prior| {
            let exponential = -(1.0 - rng.f64()).ln();
            let halving = if is_prior {
                (TAU * rng.f64()).cos().powi(2)
            } else {
                1.0
            };
            exponential * halving
        };
        self.weighted(weight, 1.0)
    }

    fn weighted(&self, mut weight: impl FnMut(bool) -> f64, prior: f64) -> Rates {
        let rate = |(&position, seen): (&Position, &Vec<Observation>)| {
            let (mut total, mut passes, mut cost) = (0.0, 0.0, 0.0);
            for observation in seen {
                let weight = weight(false);
                total += weight;
                passes += if observation.passed { weight } else { 0.0 };
                cost += weight * observation.cost;
            }
            let (prior_pass, prior_failure) = (prior * weight(true), prior * weight(true));
            let rate = Rate {
                pass: (passes + prior_pass) / (total + prior_pass + prior_failure),
                cost: cost / total,
            };
            (position, (seen.len(), rate))
        };
        Rates {
            source: self.source,
            known: self.observations.iter().map(rate).collect(),
        }
    }
}

impl Rates {
    /// The forecast for a policy that gives each rung these `attempts`.
    pub fn forecast(&self, attempts: &[u8]) -> Forecast {
        self.forecast_exactly(&effective_attempts(self.source, attempts))
    }

    /// The forecast for a job that makes up to `attempts` on each rung, and stops at its first pass.
    pub fn forecast_exactly(&self, attempts: &[u8]) -> Forecast {
        let (mut cost, mut failing, mut escalated) = (0.0, 1.0, false);
        let mut previous = Rate {
            pass: 0.5,
            cost: 0.0,
        };
        for (rung, &attempts) in attempts.iter().enumerate() {
            // Without observations, assume that a retry does worse than the attempt before it, and
            // that a higher rung passes half the time at the same cost.
            let mut decay = 0.5;
            for retry in 0..attempts {
                let position = Position {
                    rung,
                    escalated,
                    retry,
                };
                let pass = if retry == 0 {
                    0.5
                } else {
                    previous.pass * decay
                };
                let (count, mut rate) =
                    (self.observed(position)).unwrap_or((0, Rate { pass, ..previous }));
                if retry > 0 {
                    // With few observations, the prior alone could make a later retry look better.
                    if count < LEAST_OBSERVATIONS {
                        rate.pass = rate.pass.min(previous.pass);
                    }
                    decay = (rate.pass / previous.pass).min(1.0);
                }
                cost += failing * rate.cost;
                failing *= 1.0 - rate.pass;
                previous = rate;
            }
            escalated |= attempts > 0;
        }
        Forecast {
            cost,
            passing: 1.0 - failing,
        }
    }

    /// The rate at `position`, after its number of observations. If few jobs started on a rung, its escalated attempts are used as a
    /// lower bound, since easier tasks do at least as well. First attempts are never used for
    /// escalated ones.
    fn observed(&self, position: Position) -> Option<(usize, Rate)> {
        let own = self.known.get(&position);
        let floor = self.known.get(&position.escalated());
        let best = [floor, own]
            .into_iter()
            .flatten()
            .max_by_key(|(count, _)| (*count).min(LEAST_OBSERVATIONS));
        best.copied()
    }
}

impl Forecast {
    pub fn cost_per_pass(self) -> f64 {
        self.cost / self.passing
    }
}

#[cfg(test)]
pub mod tests {
    use super::*;

    /// Each entry is a rung, whether it was escalated to, the retry, passes, attempts and a cost.
    pub fn evidence(positions: &[(usize, bool, u8, usize, usize, f64)]) -> Evidence {
        let mut evidence = Evidence::new(Dispatcher::Exec);
        for &(rung, escalated, retry, passes, attempts, cost) in positions {
            for attempt in 0..attempts {
                let passed = attempt < passes;
                evidence.add(
                    Position {
                        rung,
                        escalated,
                        retry,
                    },
                    Observation { passed, cost },
                );
            }
        }
        evidence
    }

    #[test]
    fn a_forecast_weighs_each_step_by_the_jobs_that_reach_it() {
        let rates = evidence(&[(0, false, 0, 20, 40, 1.0), (1, true, 0, 10, 20, 10.0)]).rates();
        let forecast = rates.forecast(&[1, 1]);
        assert_eq!((forecast.cost, forecast.passing), (6.0, 0.75));
        // The retry that nobody has seen passes half as often as the first attempt.
        assert_eq!(rates.forecast(&[2, 1]).cost, 1.0 + 0.5 + 0.375 * 10.0);
    }

    #[test]
    fn first_attempts_say_nothing_about_escalated_ones() {
        let hard = [(0, false, 0, 20, 40, 1.0), (1, true, 0, 2, 20, 10.0)];
        let with_easy = evidence(&[hard[0], hard[1], (1, false, 0, 99, 99, 3.0)]).rates();
        let without = evidence(&hard).rates();
        assert_eq!(
            with_easy.forecast(&[1, 1]).passing,
            without.forecast(&[1, 1]).passing
        );
        assert_eq!(with_easy.forecast(&[0, 1]).cost, 3.0);
    }

    #[test]
    fn draws_follow_the_jeffreys_posterior() {
        let (evidence, mut rng) = (evidence(&[(0, false, 0, 4, 5, 1.0)]), Rng::with_seed(1));
        let draws = (0..4000).map(|_| evidence.draw(&mut rng).forecast(&[1]).passing);
        let outside = draws.filter(|rate| !(0.371..0.977).contains(rate)).count();
        assert!(
            (160..240).contains(&outside),
            "{outside} of 4000 are outside the 95% interval"
        );
    }
}
