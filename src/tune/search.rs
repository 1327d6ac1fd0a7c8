//! Finds the numbers of attempts with the lowest expected cost to a pass.

use std::cmp::Ordering;

use fastrand::Rng;
use serde::Serialize;

use super::evidence::{Evidence, Forecast, Position, Rates};
use crate::run::ladder::default_attempts;

/// The fewest jobs on which anything is advised.
pub const LEAST_JOBS: usize = 15;
/// A smaller saving is not worth a change to the policy.
const LEAST_SAVING: f64 = 0.03;
/// The probability with which a change must save something, and keep enough passes.
const LEAST_CONFIDENCE: f64 = 0.9;
/// Giving up early is always cheap, so the share of jobs that pass may fall by no more than this.
pub const MOST_PASSES_LOST: f64 = 0.02;
const MOST_ATTEMPTS: u8 = 3;
/// The candidates multiply with each rung, and few jobs climb this far.
const MOST_RUNGS_VARIED: usize = 5;
/// Between two candidates that cost nearly the same, the one that changes fewer rungs wins.
const COST_OF_A_CHANGE: f64 = 0.005;
/// Few jobs reach the top rung, so it needs fewer observations. The limit on lost passes is the
/// main check there.
const FEWEST_ON_TOP: usize = 3;
const DRAWS: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum LadderVerdict {
    Keep,
    Change,
    TooLittleEvidence,
}

#[derive(Debug)]
pub struct LadderAdvice {
    pub verdict: LadderVerdict,
    /// `None` with too few jobs.
    pub today: Option<Forecast>,
    /// The best candidate. With `TooLittleEvidence`, it looks better but is not proved.
    pub candidate: Option<CandidateLadder>,
}

#[derive(Clone, Debug)]
pub struct CandidateLadder {
    pub attempts: Vec<u8>,
    pub forecast: Forecast,
    /// The probability that it costs less than the current numbers.
    pub confidence: f64,
}

/// What a candidate is compared with.
struct Baseline {
    cost_per_pass: f64,
    least_passing: f64,
}

impl Baseline {
    fn new(rates: &Rates, current: &[u8]) -> Self {
        let today = rates.forecast(current);
        // Also compare with the default ladder, so that repeated tuning cannot add up small losses.
        let defaults = (0..current.len()).map(|rung| default_attempts(rates.source, rung == 0));
        let untuned = rates.forecast(&Vec::from_iter(defaults));
        let least_passing = untuned.passing.max(today.passing) - MOST_PASSES_LOST;
        Self {
            cost_per_pass: today.cost_per_pass(),
            least_passing: least_passing.min(today.passing),
        }
    }
}

/// The same evidence always gives the same finding.
pub fn search(evidence: &Evidence, current: &[u8]) -> LadderAdvice {
    if evidence.jobs() < LEAST_JOBS || !evidence.is_known(Position::first_on(start(current), false))
    {
        return LadderAdvice {
            verdict: LadderVerdict::TooLittleEvidence,
            today: None,
            candidate: None,
        };
    }
    let rates = evidence.rates();
    let promising = promising(evidence, &rates, current);
    let mut rng = Rng::with_seed(0);
    let draws = (0..if promising.is_empty() { 0 } else { DRAWS }).map(|_| {
        let draw = evidence.draw(&mut rng);
        (Baseline::new(&draw, current), draw)
    });
    let draws: Vec<_> = draws.collect();
    let mut candidates = promising.into_iter().filter_map(|attempts| {
        let (mut cheaper, mut passing) = (0.0, 0.0);
        for (baseline, draw) in &draws {
            let forecast = draw.forecast(&attempts);
            cheaper += f64::from(forecast.cost_per_pass() < baseline.cost_per_pass);
            passing += f64::from(forecast.passing >= baseline.least_passing);
        }
        (passing / DRAWS as f64 >= LEAST_CONFIDENCE).then(|| CandidateLadder {
            confidence: cheaper / DRAWS as f64,
            forecast: rates.forecast(&attempts),
            attempts,
        })
    });
    let cheapest = candidates.clone().next();
    let (verdict, candidate) = match candidates.find(|one| one.confidence >= LEAST_CONFIDENCE) {
        Some(proved) => (LadderVerdict::Change, Some(proved)),
        None if cheapest.is_some() || lacks_evidence_on_next_rung(evidence, &rates, current) => {
            (LadderVerdict::TooLittleEvidence, cheapest)
        }
        None => (LadderVerdict::Keep, None),
    };
    LadderAdvice {
        verdict,
        today: Some(rates.forecast(current)),
        candidate,
    }
}

/// The first rung that gets an attempt.
pub fn start(attempts: &[u8]) -> usize {
    attempts.iter().position(|&count| count > 0).unwrap_or(0)
}

/// The candidates that look cheaper by enough, the cheapest first.
fn promising(evidence: &Evidence, rates: &Rates, current: &[u8]) -> Vec<Vec<u8>> {
    let baseline = Baseline::new(rates, current);
    let scored = variations(current).into_iter().filter_map(|attempts| {
        let forecast = rates.forecast(&attempts);
        let ratio = forecast.cost_per_pass() / baseline.cost_per_pass;
        let changes = attempts
            .iter()
            .zip(current)
            .filter(|(new, old)| new != old)
            .count();
        let is_promising = ratio <= 1.0 - LEAST_SAVING
            && forecast.passing >= baseline.least_passing
            && is_supported(evidence, &attempts, current);
        is_promising.then_some((ratio + changes as f64 * COST_OF_A_CHANGE, attempts))
    });
    let mut scored: Vec<_> = scored.collect();
    scored.sort_by(|a, b| a.0.total_cmp(&b.0));
    scored.into_iter().map(|(_, attempts)| attempts).collect()
}

/// Every way to give the rungs their attempts. The top rung always keeps one.
pub(super) fn variations(current: &[u8]) -> Vec<Vec<u8>> {
    let mut all = vec![current.to_vec()];
    for rung in 0..current.len().min(MOST_RUNGS_VARIED) {
        let least = u8::from(rung + 1 == current.len());
        let others = (least..=MOST_ATTEMPTS).filter(|&count| count != current[rung]);
        let with = |count| {
            all.iter().cloned().map(move |mut attempts| {
                attempts[rung] = count;
                attempts
            })
        };
        let varied: Vec<_> = others.flat_map(with).collect();
        all.extend(varied);
    }
    all
}

/// Whether each change is backed by enough attempts: at the position that it removes or extends,
/// and on the rung that takes over the work.
fn is_supported(evidence: &Evidence, new: &[u8], old: &[u8]) -> bool {
    let is_known = |attempts: &[u8], rung, retry| {
        let escalated = start(attempts) < rung;
        evidence.is_known(Position {
            rung,
            escalated,
            retry,
        })
    };
    (0..new.len()).all(|rung| {
        let next = (rung + 1..new.len()).find(|&later| new[later] > 0);
        match new[rung].cmp(&old[rung]) {
            Ordering::Equal => true,
            Ordering::Greater => is_known(new, rung, new[rung].saturating_sub(2)),
            Ordering::Less => match next {
                Some(next) => is_known(old, rung, new[rung]) && is_known(new, next, 0),
                None => {
                    evidence
                        .tally(|position| position == Position::first_on(rung, position.escalated))
                        .attempts
                        >= FEWEST_ON_TOP
                }
            },
        }
    })
}

/// Whether many jobs fail on the first rung while too few have been tried on the next.
fn lacks_evidence_on_next_rung(evidence: &Evidence, rates: &Rates, current: &[u8]) -> bool {
    const MANY: f64 = 0.25;
    let next = (start(current) + 1..current.len()).find(|&rung| current[rung] > 0);
    next.is_some_and(|next| {
        rates.forecast_exactly(&current[..next]).passing < 1.0 - MANY
            && !evidence.is_known(Position::first_on(next, true))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tune::evidence::tests::evidence;

    fn advice(
        positions: &[(usize, bool, u8, usize, usize, f64)],
    ) -> (LadderVerdict, Option<Vec<u8>>) {
        let finding = search(&evidence(positions), &[2, 2]);
        (
            finding.verdict,
            finding.candidate.map(|found| found.attempts),
        )
    }

    #[test]
    fn a_rung_that_seldom_passes_is_skipped() {
        let positions = [
            (0, false, 0, 2, 40, 0.3),
            (0, false, 1, 0, 38, 0.3),
            (1, true, 0, 35, 38, 1.0),
        ];
        assert_eq!(
            advice(&positions),
            (LadderVerdict::Change, Some(vec![0, 2]))
        );
    }

    #[test]
    fn a_retry_that_never_passes_is_dropped() {
        let positions = [
            (0, false, 0, 30, 60, 0.2),
            (0, false, 1, 0, 30, 0.2),
            (1, true, 0, 27, 30, 1.0),
        ];
        assert_eq!(
            advice(&positions),
            (LadderVerdict::Change, Some(vec![1, 2]))
        );
    }

    #[test]
    fn a_cheap_retry_that_often_passes_gets_another() {
        let positions = [
            (0, false, 0, 40, 80, 0.02),
            (0, false, 1, 18, 40, 0.02),
            (1, true, 0, 20, 22, 1.0),
        ];
        let (verdict, attempts) = advice(&positions);
        assert_eq!((verdict, attempts.unwrap()[0]), (LadderVerdict::Change, 3));
    }

    #[test]
    fn a_strong_rung_is_not_blamed_for_getting_the_hard_tasks() {
        let positions = [
            (0, false, 0, 70, 100, 0.1),
            (0, false, 1, 3, 30, 0.1),
            (1, true, 0, 9, 27, 1.0),
            (1, true, 1, 6, 18, 1.0),
        ];
        assert_eq!(advice(&positions), (LadderVerdict::Keep, None));
    }

    #[test]
    fn few_jobs_or_an_unseen_rung_decide_nothing() {
        let few = [
            (0, false, 0, 0, 5, 0.3),
            (0, false, 1, 0, 5, 0.3),
            (1, true, 0, 5, 5, 1.0),
        ];
        assert_eq!(advice(&few), (LadderVerdict::TooLittleEvidence, None));
        let unseen = [(0, false, 0, 2, 40, 0.3), (0, false, 1, 0, 38, 0.3)];
        assert_eq!(advice(&unseen), (LadderVerdict::TooLittleEvidence, None));
    }
}
