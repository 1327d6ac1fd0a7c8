//! How each route and setting has done so far, beside its price and its published score.

use std::time::Duration;

use indexmap::IndexMap;
use serde::Serialize;

use super::{by_task, setting_of};
use crate::catalog::benchmarks::{Benchmark, Benchmarks};
use crate::catalog::successors::Offer;
use crate::catalog::{Setting, Usd};
use crate::model::Agent;
use crate::model::attempt::{Attempt, Dispatcher, seconds};
use crate::policy::{Policy, Route};
use crate::stats::Proportion;

#[derive(Debug, Serialize)]
pub struct Records {
    /// The policy's routes in its order, then the other settings that jobs have run on.
    pub routes: Vec<RouteRow>,
    /// Where `score` and `task_cost_usd` come from.
    pub benchmark: &'static Benchmark,
    pub catalog: String,
}

#[derive(Debug, Serialize)]
pub struct RouteRow {
    /// `None` for jobs that named a setting directly.
    pub route: Option<String>,
    pub model: String,
    pub effort: String,
    /// Whether the policy has the route on this setting now.
    pub current: bool,
    pub escalate_to: Option<String>,
    /// Whether Codex can run the setting here.
    pub available: bool,
    /// What `routes upgrade` would move it to.
    pub successor: Option<Setting>,
    /// This and the next two are for a million tokens.
    pub input_usd: Option<Usd>,
    pub cached_input_usd: Option<Usd>,
    pub output_usd: Option<Usd>,
    pub score: Option<f64>,
    pub task_cost_usd: Option<Usd>,
    /// The route's setting in Claude Code, if the policy is for that agent.
    pub claude: Option<Setting>,
    #[serde(flatten)]
    pub record: PassRecord,
}

/// The results of the jobs that started on one route and setting. Later attempts on it are counted
/// separately.
#[derive(Debug, Default, Serialize)]
pub struct PassRecord {
    pub first_attempts: usize,
    pub first_passes: usize,
    /// The 95% interval of the first attempts' pass rate.
    pub first_pass_interval: Option<[f64; 2]>,
    /// The jobs that went on to another route.
    pub escalations: usize,
    /// The jobs that passed in the end, on any route.
    pub passes: usize,
    /// The jobs' total cost, including failures and escalations, divided by the jobs that passed.
    pub cost_per_pass_usd: Option<Usd>,
    #[serde(with = "seconds::optional")]
    pub seconds_per_pass: Option<Duration>,
    /// Retries here, and attempts that escalated to here. These are the harder tasks.
    pub later_attempts: usize,
    pub later_passes: usize,
    /// The jobs with no verdict on the model: no gate, a question, an outage or a kill.
    pub unjudged: usize,
}

#[derive(Default)]
struct Attempts<'a> {
    jobs: Vec<Vec<&'a Attempt>>,
    later: Vec<bool>,
}

/// The trials of `bench` belong to no route, and have their own report.
pub fn records(policy: &Policy, attempts: &[Attempt], offer: Offer) -> Records {
    let key = |route: &Option<String>, attempt| {
        let current = |name: &String| policy.route(name).map_or(name, |route| &route.name).clone();
        (route.as_ref().map(current), setting_of(attempt))
    };
    let mut groups: IndexMap<_, Attempts> = IndexMap::new();
    for route in policy.routes.values() {
        groups
            .entry((Some(route.name.clone()), &route.setting))
            .or_default();
    }
    for job in by_task(
        attempts
            .iter()
            .filter(|attempt| attempt.task.source != Dispatcher::Bench),
    ) {
        for &attempt in job.iter().filter(|attempt| attempt.number > 1) {
            if let Some(passed) = attempt.passed() {
                groups
                    .entry(key(&attempt.route, attempt))
                    .or_default()
                    .later
                    .push(passed);
            }
        }
        let first = first_judged(&job).unwrap_or(job[0]);
        groups
            .entry(key(&first.task.first_route, first))
            .or_default()
            .jobs
            .push(job);
    }
    let benchmark = &Benchmarks::built_in().index_v5;
    let in_claude = policy.covers(Agent::Claude).then(|| policy.for_claude().0);
    let claude_setting =
        |route: &Route| Some(in_claude.as_ref()?.routes.get(&route.name)?.setting.clone());
    let row = |((name, setting), attempts): ((Option<String>, &Setting), Attempts)| {
        let route = name.as_ref().and_then(|name| policy.routes.get(name));
        let route: Option<&Route> = route.filter(|route| route.setting == *setting);
        let price = offer.prices.price(&setting.model, offer.day);
        let upgrade = route.and_then(|route| offer.upgrade(&route.setting));
        RouteRow {
            route: name,
            model: setting.model.clone(),
            effort: setting.effort.clone(),
            current: route.is_some(),
            escalate_to: route.and_then(|route| route.escalate_to.clone()),
            available: offer.models.can_run(&setting.model, &setting.effort),
            successor: upgrade
                .filter(|upgrade| upgrade.drawback.is_none())
                .map(|upgrade| upgrade.to),
            input_usd: price.map(|price| price.input),
            cached_input_usd: price.map(|price| price.cached.unwrap_or(price.input)),
            output_usd: price.map(|price| price.output),
            score: benchmark.get(setting).map(|result| result.score),
            task_cost_usd: benchmark.get(setting).map(|result| result.cost),
            claude: route.and_then(claude_setting),
            record: PassRecord::of(&attempts),
        }
    };
    Records {
        routes: groups.into_iter().map(row).collect(),
        benchmark,
        catalog: offer.models.source.to_string(),
    }
}

/// A first attempt that was cut short is made again under the same number.
fn first_judged<'a>(job: &[&'a Attempt]) -> Option<&'a Attempt> {
    let mut attempts = job.iter().copied();
    attempts.find(|attempt| attempt.number == 1 && attempt.passed().is_some())
}

impl PassRecord {
    fn of(Attempts { jobs, later }: &Attempts) -> Self {
        let judged: Vec<_> = jobs
            .iter()
            .filter_map(|job| Some((first_judged(job)?, job)))
            .collect();
        let count = |holds: fn(&Attempt, &[&Attempt]) -> bool| {
            judged
                .iter()
                .filter(|(first, job)| holds(first, job))
                .count()
        };
        let first_passes = count(|first, _| first.passed() == Some(true));
        let passes = count(|_, job| job.iter().any(|attempt| attempt.passed() == Some(true)));
        let all = || judged.iter().flat_map(|(_, job)| job.iter());
        // A total that leaves out an unpriced or untimed attempt would look too low.
        let is_priced = all().all(|attempt| attempt.usage.unpriced_models.is_empty());
        let cost: Usd = all().map(|attempt| attempt.usage.cost).sum();
        let time: Option<Duration> = all().map(|attempt| attempt.duration).sum();
        Self {
            first_attempts: judged.len(),
            first_passes,
            first_pass_interval: (!judged.is_empty())
                .then(|| Proportion::new(first_passes, judged.len()).interval()),
            escalations: count(|first, job| job.iter().any(|attempt| attempt.route != first.route)),
            passes,
            cost_per_pass_usd: (cost / passes as u64).filter(|_| is_priced),
            seconds_per_pass: time.and_then(|time| time.checked_div(passes as u32)),
            later_attempts: later.len(),
            later_passes: later.iter().filter(|&&passed| passed).count(),
            unjudged: jobs.len() - judged.len(),
        }
    }
}
