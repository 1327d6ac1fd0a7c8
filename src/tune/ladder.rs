//! Advises where each ladder should start, and how many attempts each rung should get.

use std::iter::successors;
use std::time::Duration;

use serde::Serialize;

pub use super::evidence::Passes;
use super::evidence::{Evidence, Forecast, Observation, Position};
pub use super::search::{LEAST_JOBS, LadderVerdict};
use super::search::{search, start};
use super::{by_task, setting_of};
use crate::catalog::{Setting, Usd};
use crate::model::attempt::{Attempt, Dispatcher};
use crate::policy::amend::Edit;
use crate::policy::{Policy, Route};
use crate::run::ladder::{DEFAULT_ATTEMPTS, default_attempts};

/// The advice for the jobs that are given to one route.
#[derive(Debug, Serialize)]
pub struct Advice {
    pub route: String,
    pub verdict: LadderVerdict,
    /// `exec` or `plan`, whichever ran more of the jobs. The two have different default attempts.
    pub source: Dispatcher,
    /// The jobs and `bench` trials that began on one of the ladder's settings.
    pub jobs: usize,
    pub rungs: Vec<Rung>,
    /// The route to start on: the advised one, or else the current one.
    pub start: String,
    /// `None` with too few jobs.
    pub today: Option<Expectation>,
    /// With too little evidence, these are the figures of a change that is not proved yet.
    pub proposed: Option<Expectation>,
    /// The probability that `proposed` costs less than `today`.
    pub confidence: Option<f64>,
    /// The experiment that would supply the missing evidence.
    pub bench: Option<Experiment>,
    /// Attempts that could not be used: those without a price, and those without a time if time is
    /// counted.
    pub left_out: usize,
}

#[derive(Debug, Serialize)]
pub struct Rung {
    pub route: String,
    pub setting: Setting,
    pub attempts: u8,
    pub proposed_attempts: Option<u8>,
    pub first: Passes,
    /// The first attempt here of a job that had failed on a lower rung.
    pub escalated: Passes,
    pub retries: Passes,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Expectation {
    /// Includes the value of the time, if the user gave one.
    pub cost_per_pass_usd: Usd,
    pub pass_rate: f64,
}

/// The keys of a `bench.toml`.
#[derive(Debug, Serialize)]
pub struct Experiment {
    pub settings: Vec<Setting>,
    pub repair: Vec<String>,
}

/// `hour` is what an hour of an agent's running time is worth to the user.
pub fn advise(policy: &Policy, first: &Route, attempts: &[Attempt], hour: Option<Usd>) -> Advice {
    let routes: Vec<&Route> = successors(Some(first), |route| policy.escalation(route)).collect();
    let source = main_source(first, attempts);
    let configured = |rung: &&Route| {
        first
            .attempts_on(rung)
            .unwrap_or(default_attempts(source, rung.name == first.name))
    };
    let mut current: Vec<u8> = routes.iter().map(configured).collect();
    if current.iter().all(|&count| count == 0) {
        current[0] = DEFAULT_ATTEMPTS;
    }
    let (evidence, left_out) = gather(&routes, source, attempts, hour);
    let finding = search(&evidence, &current);
    let candidate = finding.candidate.as_ref();
    let rung = |(index, route): (usize, &&Route)| Rung {
        route: route.name.clone(),
        setting: route.setting.clone(),
        attempts: current[index],
        proposed_attempts: candidate.map(|candidate| candidate.attempts[index]),
        first: evidence.tally(|position| position == Position::first_on(index, false)),
        escalated: evidence.tally(|position| position == Position::first_on(index, true)),
        retries: evidence.tally(|position| position.rung == index && position.retry > 0),
    };
    let advised = candidate.filter(|_| finding.verdict == LadderVerdict::Change);
    Advice {
        route: first.name.clone(),
        verdict: finding.verdict,
        source,
        jobs: evidence.jobs(),
        rungs: routes.iter().enumerate().map(rung).collect(),
        start: routes[start(advised.map_or(&current, |advised| &advised.attempts))]
            .name
            .clone(),
        today: finding.today.map(Expectation::from),
        proposed: candidate.map(|candidate| candidate.forecast.into()),
        confidence: candidate.map(|candidate| candidate.confidence),
        bench: (finding.verdict == LadderVerdict::TooLittleEvidence && !first.read_only)
            .then(|| Experiment::for_rungs(&routes[start(&current)..])),
        left_out,
    }
}

/// The evidence on a ladder, and the number of attempts left out. Only jobs given to the first
/// route count, because other routes get other kinds of work. Trials of `bench` count too, if the
/// route may write code.
fn gather(
    routes: &[&Route],
    source: Dispatcher,
    attempts: &[Attempt],
    hour: Option<Usd>,
) -> (Evidence, usize) {
    let belongs = |attempt: &&Attempt| match attempt.task.source {
        Dispatcher::Bench => !routes[0].read_only,
        Dispatcher::Exec | Dispatcher::Plan => was_given_to(routes[0], attempt),
    };
    let rung_of = |attempt: &Attempt| {
        let on_setting =
            || (0..routes.len()).filter(|&rung| routes[rung].setting == *setting_of(attempt));
        let by_name = on_setting().find(|&rung| attempt.route.as_ref() == Some(&routes[rung].name));
        by_name.or_else(|| on_setting().next())
    };
    let (mut evidence, mut left_out) = (Evidence::new(source), 0);
    for job in by_task(
        attempts
            .iter()
            .filter(belongs)
            .filter(|attempt| attempt.passed().is_some()),
    ) {
        for attempt in &job {
            let Some(rung) = rung_of(attempt) else {
                continue;
            };
            let earlier = job.iter().filter(|earlier| earlier.number < attempt.number);
            let retry = earlier
                .filter(|earlier| rung_of(earlier) == Some(rung))
                .count();
            let position = Position {
                rung,
                escalated: attempt.number as usize > retry + 1,
                retry: retry.try_into().unwrap_or(u8::MAX),
            };
            match cost_of(attempt, hour) {
                Some(cost) => evidence.add(
                    position,
                    Observation {
                        passed: attempt.passed() == Some(true),
                        cost,
                    },
                ),
                None => left_out += 1,
            }
        }
    }
    (evidence, left_out)
}

fn was_given_to(route: &Route, attempt: &Attempt) -> bool {
    let first_route = attempt.task.first_route.as_ref();
    first_route.is_some_and(|name| route.is_called(name))
}

/// The command that gave more jobs to `route`.
fn main_source(route: &Route, attempts: &[Attempt]) -> Dispatcher {
    let jobs = by_task(
        attempts
            .iter()
            .filter(|attempt| was_given_to(route, attempt)),
    );
    let of_plans = jobs
        .iter()
        .filter(|job| job[0].task.source == Dispatcher::Plan);
    if of_plans.count() * 2 > jobs.len() {
        Dispatcher::Plan
    } else {
        Dispatcher::Exec
    }
}

fn cost_of(attempt: &Attempt, hour: Option<Usd>) -> Option<f64> {
    let time = match hour {
        Some(hour) => hour.scaled(attempt.duration?.div_duration_f64(Duration::from_hours(1))),
        None => Usd::ZERO,
    };
    let is_priced = attempt.usage.unpriced_models.is_empty();
    is_priced.then(|| (attempt.usage.cost + time).into())
}

impl Advice {
    /// The change to the first route that puts the advice into effect.
    pub fn edit(&self) -> Option<Edit> {
        let proposed = |rung: &Rung| Some((rung.route.clone(), rung.proposed_attempts?));
        let rungs = self.rungs.iter().filter_map(proposed);
        let unusual = rungs.filter(|(route, attempts)| {
            *attempts != default_attempts(self.source, *route == self.route)
        });
        (self.verdict == LadderVerdict::Change).then(|| Edit::Attempts(unusual.collect()))
    }
}

impl Experiment {
    /// First attempts on the two lowest rungs, and after a failure both a retry and an escalation.
    fn for_rungs(routes: &[&Route]) -> Self {
        let settings: Vec<_> = routes
            .iter()
            .take(2)
            .map(|route| route.setting.clone())
            .collect();
        let repair = ["same".to_owned()]
            .into_iter()
            .chain(settings.get(1).map(Setting::to_string));
        Self {
            repair: repair.collect(),
            settings,
        }
    }
}

impl From<Forecast> for Expectation {
    fn from(forecast: Forecast) -> Self {
        let dollar: Usd = "1".parse().expect("this is an amount");
        Self {
            cost_per_pass_usd: dollar.scaled(forecast.cost_per_pass()),
            pass_rate: forecast.passing,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::attempt::{AttemptedTask, Outcome};

    /// Tasks of a plan that pass on the cheap route within two attempts, or else on the next route.
    fn plan_attempts(policy: &Policy) -> Vec<Attempt> {
        let mut attempts = Vec::new();
        for (id, passes_at) in [1, 2, 5].repeat(40).into_iter().enumerate() {
            let task = AttemptedTask {
                source: Dispatcher::Plan,
                id: id.to_string(),
                project: Default::default(),
                first_route: Some("tier-cheap".into()),
            };
            for number in 1..=passes_at {
                let (name, cost) = if number <= 4 {
                    ("tier-cheap", "0.2")
                } else {
                    ("tier-standard", "1")
                };
                let setting = &policy.route(name).unwrap().setting;
                let mut attempt = task.attempt(number as usize, number, Some(name), setting);
                attempt.usage.cost = cost.parse().unwrap();
                attempt.outcome = if number == passes_at {
                    Outcome::Passed
                } else {
                    Outcome::GateFailed
                };
                attempts.push(attempt);
            }
        }
        attempts
    }

    #[test]
    fn the_tasks_of_plans_are_tuned_from_the_four_attempts_that_they_get() {
        let policy = Policy::built_in();
        let first = policy.route("tier-cheap").unwrap();
        let advice = advise(&policy, first, &plan_attempts(&policy), None);
        assert_eq!(
            (advice.rungs[0].attempts, advice.verdict),
            (4, LadderVerdict::Change)
        );
        let Some(Edit::Attempts(written)) = advice.edit() else {
            panic!("no change is advised")
        };
        assert_eq!(written["tier-cheap"], 2);
    }
}
