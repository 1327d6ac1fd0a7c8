//! The result of `plan check`: a plan's faults, routes, order and cost.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::assertions::Tests;
use super::lint::{Coverage, Fault};
use super::routing::RouteProposal;
use super::task::{PersonStep, RunLine};
use super::{Plan, PlanError, Spec, lint, routing, waves};
use crate::catalog::{Setting, Usd};
use crate::estimate;
use crate::policy::{Policy, Role};
use crate::rule::Severity;

#[derive(Debug, Serialize)]
pub struct Assessment {
    /// No diagnostic is an error.
    pub ok: bool,
    pub plan: PathBuf,
    pub title: Option<String>,
    pub spec: Option<PathBuf>,
    /// Absent without a spec.
    pub coverage: Option<Coverage>,
    pub tasks: Vec<RoutedTask>,
    /// The tasks of one wave share no file or interface, and wait only for earlier waves.
    pub waves: Vec<Vec<u32>>,
    pub estimate: Estimate,
    pub diagnostics: Vec<Fault>,
}

#[derive(Debug, Serialize)]
pub struct RoutedTask {
    pub number: u32,
    pub id: String,
    pub title: String,
    pub line: usize,
    pub files: Vec<String>,
    pub tests: Tests,
    pub runs: Vec<RunLine>,
    pub existing_tests: Vec<String>,
    pub needs_a_person: Vec<PersonStep>,
    pub depends_on: Vec<u32>,
    pub route: String,
    pub setting: Setting,
    pub reason: String,
    /// The cost of the implementer, without the review.
    pub cost_usd: Option<Usd>,
}

/// The cost of one implementer and one review for each task, and of the final review.
#[derive(Debug, Serialize)]
pub struct Estimate {
    /// Leaves out the runs on `unestimated_settings`.
    pub cost_usd: Usd,
    pub unestimated_settings: BTreeSet<Setting>,
    pub task_review: Setting,
    pub final_review: Setting,
    pub basis: String,
}

/// `root` is the project in which the plan's files and names are looked up.
pub fn assess(
    plan: &Plan,
    spec: Option<&Spec>,
    root: &Path,
    policy: &Policy,
) -> Result<Assessment, PlanError> {
    let (diagnostics, coverage) = lint::lint(plan, spec, root);
    let dependencies = waves::dependencies(&plan.tasks);
    let numbers =
        |positions: &Vec<usize>| positions.iter().map(|&at| plan.tasks[at].number).collect();
    let mut tasks = Vec::new();
    for (task, earlier) in plan.tasks.iter().zip(&dependencies) {
        let RouteProposal { route, reason } =
            routing::propose(task, lint::leaves_open(task), policy)?;
        if route.read_only {
            return Err(PlanError::ReadOnlyRoute {
                task: task.number,
                route: route.name.clone(),
            });
        }
        tasks.push(RoutedTask {
            number: task.number,
            id: task.id.clone(),
            title: task.title.clone(),
            line: task.line,
            files: task.paths(),
            tests: task.tests(),
            runs: task.runs.clone(),
            existing_tests: task
                .existing_tests()
                .map(|test| test.path.clone())
                .collect(),
            needs_a_person: task.person_steps.clone(),
            depends_on: numbers(earlier),
            route: route.name.clone(),
            setting: route.setting.clone(),
            reason,
            cost_usd: estimate::task_cost(&route.setting),
        });
    }
    Ok(Assessment {
        ok: diagnostics
            .iter()
            .all(|found| found.severity != Severity::Error),
        plan: plan.path.clone(),
        title: plan.title.clone(),
        spec: spec.map(|spec| spec.path.clone()),
        coverage,
        waves: waves::waves(&dependencies).iter().map(numbers).collect(),
        estimate: Estimate::of(&tasks, policy),
        tasks,
        diagnostics,
    })
}

impl Assessment {
    pub fn count(&self, severity: Severity) -> usize {
        self.diagnostics
            .iter()
            .filter(|fault| fault.severity == severity)
            .count()
    }
}

impl Estimate {
    fn of(tasks: &[RoutedTask], policy: &Policy) -> Self {
        let task_review = &policy.route_for(Role::TaskReviewer).setting;
        let final_review = &policy.route_for(Role::FinalReviewer).setting;
        let runs = tasks
            .iter()
            .flat_map(|task| [&task.setting, task_review])
            .chain([final_review]);
        Self {
            cost_usd: runs.clone().filter_map(estimate::task_cost).sum(),
            unestimated_settings: runs
                .filter(|setting| estimate::task_cost(setting).is_none())
                .cloned()
                .collect(),
            task_review: task_review.clone(),
            final_review: final_review.clone(),
            basis: format!(
                "{} Fix rounds are not included.",
                estimate::task_cost_basis()
            ),
        }
    }
}
