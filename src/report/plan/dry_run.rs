//! What `plan run` would do.

use std::path::PathBuf;

use serde::Serialize;

use crate::plan::run::Rules;
use crate::plan::{Assessment, Plan};
use crate::report::exec::file_list;
use crate::report::words::count;
use crate::report::{Document, Report};

#[derive(Serialize)]
pub struct PlanPreview<'a> {
    pub branch: &'a str,
    pub worktree: PathBuf,
    #[serde(flatten)]
    pub rules: &'a Rules,
    pub finished_tasks: usize,
    #[serde(flatten)]
    pub assessment: &'a Assessment,
    #[serde(skip)]
    pub plan: &'a Plan,
}

impl Report for PlanPreview<'_> {
    fn document(&self) -> Document {
        let mut document = self.assessment.document();
        let (rules, tasks) = (self.rules, self.assessment.tasks.len());
        if rules.task_gates.is_some() {
            document.heading("The gates of the tasks, which run outside the sandbox");
            document.code(describe_task_gates(rules, self.plan).join("\n"));
        }
        document
            .heading("Dry run: nothing was created or spent")
            .fact("Branch", self.branch)
            .fact("Worktree", format!("`{}`", self.worktree.display()));
        if let Some(setup) = &rules.setup {
            document.fact("Setup", format!("`{setup}`"));
        }
        document.fact("Gate", format!("`{}`", rules.gate));
        let existing_tests = self
            .assessment
            .tasks
            .iter()
            .flat_map(|task| &task.existing_tests);
        let protected: indexmap::IndexSet<_> = rules
            .protect
            .iter()
            .chain(existing_tests)
            .cloned()
            .collect();
        if !protected.is_empty() {
            document.fact("Protected", file_list(&Vec::from_iter(protected)));
        }
        let left = tasks.saturating_sub(self.finished_tasks);
        document.fact("To do", format!("{left} of {}", count(tasks, "task")));
        if rules.task_gates.is_none()
            && self
                .plan
                .tasks
                .iter()
                .any(|task| !task.passing_commands().is_empty())
        {
            document.note("If the gate cannot pass until a later task, --task-gates uses each task's own `Run:` lines.");
        }
        document
    }
}

/// A line for each command that would run.
pub fn describe_task_gates(rules: &Rules, plan: &Plan) -> Vec<String> {
    let mut lines = Vec::new();
    for task in &plan.tasks {
        let (id, gates) = (&task.id, rules.gates_of(task, plan));
        let script = gates.iter().flat_map(|command| command.lines());
        lines.extend(script.map(|line| format!("Task {id} gate: {line}")));
        if gates.is_empty() {
            lines.push(format!("Task {id} has no usable `Run:` line, so only a review checks it until the last task"));
        }
    }
    lines
}
