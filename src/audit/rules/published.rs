//! The main agent's setting, against published results.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use crate::audit::bill::{Alternative, Repricing};
use crate::audit::case::Case;
use crate::audit::observation::{About, Observation, Topic};
use crate::catalog::Setting;
use crate::catalog::benchmarks::Benchmarks;
use crate::catalog::models::Models;
use crate::model::{Agent, Kind};

/// Published costs are too rough to advise a change for less than a fifth.
const MOST_COST_SHARE: f64 = 0.8;

pub(super) fn outclassed_setting(case: &Case<'_>) -> Vec<Observation> {
    let requests = &case.thread.requests;
    let own = case.requests_where(|request| request.kind == Kind::Main && request.cost.is_some());
    let mut by_setting: BTreeMap<(&str, &str), Vec<usize>> = BTreeMap::new();
    for run in own.chunk_by(|&left, &right| {
        Arc::ptr_eq(&requests[left].conditions, &requests[right].conditions)
    }) {
        let first = &requests[run[0]];
        by_setting
            .entry((first.model(), first.effort()))
            .or_default()
            .extend(run);
    }
    let observe = |((model, effort), positions): ((&str, &str), Vec<usize>)| {
        let setting = Setting::new(model, effort);
        let (cost_share, detail) = better_than(&setting, case.thread.agent)?;
        let topic = Topic {
            name: setting.to_string(),
            count: positions.len() as u64,
            tokens: 0,
            detail,
        };
        Some(Observation::new(
            About::Topic(topic),
            Alternative::each(positions, Repricing::Scaled(cost_share)),
        ))
    };
    by_setting.into_iter().filter_map(observe).collect()
}

/// The part of the cost at which another setting scores as well, and the evidence. Only the most
/// recent benchmark that measured `setting` counts.
fn better_than(setting: &Setting, agent: Agent) -> Option<(f64, String)> {
    static MODELS: LazyLock<Models> = LazyLock::new(Models::built_in);
    let mut benchmarks = Benchmarks::built_in().all().into_iter();
    let (benchmark, own) =
        benchmarks.find_map(|benchmark| Some((benchmark, benchmark.get(setting)?)))?;
    let can_run = |other: &Setting| match agent {
        Agent::Codex => {
            (MODELS.get(&other.model)).is_some_and(|model| model.supports(&other.effort))
        }
        // Claude Code runs one maker's models, whose names all begin with the same word.
        Agent::Claude => other.model.split('-').next() == setting.model.split('-').next(),
    };
    let better = benchmark.outclassing(setting, can_run)?;
    let cost_share = better
        .cost
        .ratio(own.cost)
        .filter(|share| *share <= MOST_COST_SHARE)?;
    let evidence = format!(
        "{} scores {} to its {} at {:.0}% of the cost on {}",
        better.setting,
        better.score,
        own.score,
        cost_share * 100.0,
        benchmark.title
    );
    Some((cost_share, evidence))
}
