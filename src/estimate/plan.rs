//! A plan of tasks done three ways: alone, by subagents that inherit, and by routed subagents.

use indexmap::IndexSet;
use serde::Serialize;

use super::{Basis, Costs, Error, Need, SettingOrigin, UnitCost};
use crate::catalog::{Setting, Usd};
use crate::policy::Route;

/// The routes that do each job when the plan is routed.
pub struct Team<'a> {
    pub implementer: &'a Route,
    pub reviewer: &'a Route,
    pub final_reviewer: &'a Route,
    pub origin: SettingOrigin,
}

impl<'a> Team<'a> {
    pub fn needs(&self) -> [Need<'a>; 3] {
        [self.implementer, self.reviewer, self.final_reviewer].map(|route| self.need(route))
    }

    fn need(&self, route: &'a Route) -> Need<'a> {
        Need {
            setting: &route.setting,
            origin: self.origin,
        }
    }
}

#[derive(Debug, Serialize)]
pub struct PlanEstimate {
    pub basis: Basis,
    pub tasks: u64,
    pub main: Setting,
    /// Solo, inherited and routed.
    pub scenarios: [Scenario; 3],
    pub assumptions: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct Scenario {
    pub name: &'static str,
    #[serde(rename = "cost_usd")]
    pub cost: Usd,
    pub jobs: Vec<Job>,
}

/// The runs of one kind in a scenario.
#[derive(Debug, Serialize)]
pub struct Job {
    pub job: &'static str,
    pub runs: u64,
    pub route: Option<String>,
    pub each: UnitCost,
}

impl Scenario {
    fn new(name: &'static str, jobs: Vec<Job>) -> Self {
        let cost = jobs.iter().map(|job| job.each.cost * job.runs).sum();
        Self { name, cost, jobs }
    }
}

pub fn estimate(tasks: u64, main: Need, team: &Team, costs: &Costs) -> Result<PlanEstimate, Error> {
    let work = [
        ("implement", tasks, team.implementer),
        ("review", tasks, team.reviewer),
        ("final review", 1, team.final_reviewer),
    ];
    let jobs = |how_many: usize, routed: bool| {
        let job = |&(job, runs, route)| {
            let route = routed.then_some(route);
            let each = costs.of(route.map_or(main, |route| team.need(route)))?;
            Ok(Job {
                job,
                runs,
                route: route.map(|route| route.name.clone()),
                each,
            })
        };
        work.iter()
            .take(how_many)
            .map(job)
            .collect::<Result<Vec<_>, Error>>()
    };
    let scenarios = [
        Scenario::new("solo", jobs(1, false)?),
        Scenario::new("inherited", jobs(work.len(), false)?),
        Scenario::new("routed", jobs(work.len(), true)?),
    ];
    let limits = [
        "Each implementation and each review is one unit of work, and succeeds the first time. Working solo has no reviews.",
        "The main agent's work of directing subagents is left out, and so is the history that a \
         fork copies (see `spawnwise estimate context`).",
    ];
    let mut assumptions = vec![costs.assumption()];
    assumptions.extend(stand_ins(&scenarios, costs.basis));
    assumptions.extend(limits.map(String::from));
    Ok(PlanEstimate {
        basis: costs.basis,
        tasks,
        main: main.setting.clone(),
        scenarios,
        assumptions,
    })
}

/// One sentence for each model whose figures are those of another.
fn stand_ins(scenarios: &[Scenario], basis: Basis) -> IndexSet<String> {
    let jobs = scenarios.iter().flat_map(|scenario| &scenario.jobs);
    jobs.filter_map(|Job { each, .. }| {
        Some(format!(
            "The basis `{basis}` has no figure for {}, so the estimate uses {}, an earlier model with the same list price. The newer model may use more or fewer tokens.",
            each.setting.model,
            each.stand_in.as_ref()?.model,
        ))
    })
    .collect()
}
