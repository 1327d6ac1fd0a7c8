//! The phases of one task, and the transitions between them.

use super::answer::{ImplementerReport, Status};
use super::rounds::route_of_round;
use super::state::{CurrentTask, GateProof, Phase};
use super::step::{Step, StepKind};
use super::{Execution, Halt, Stop, add_new, prompts, rules};
use crate::model::attempt::Outcome;
use crate::plan::files::is_lock_file;
use crate::plan::task::Task;
use crate::policy::Role;
use crate::review::{ReviewVerdict, Severity};
use crate::run::answer;
use crate::run::change::WorkChange;
use crate::run::gate::Gate;
use crate::run::ladder::PLAN_ATTEMPTS_ON_FIRST_ROUTE;

impl Execution<'_> {
    /// Runs the phase that `current` is in.
    pub(super) fn advance(&mut self, task: &Task, current: &mut CurrentTask) -> Result<(), Halt> {
        current.phase = match &current.phase {
            Phase::Implement => self.implement(task, current)?,
            Phase::Gate => self.pass_gates(task, current)?,
            Phase::Files => self.check_files(task, current)?,
            Phase::Review => self.review(task, current)?,
            Phase::Commit | Phase::Finished => self.commit(task, current)?,
            Phase::Asking(question) => {
                return Err(Halt::Stop(Stop::Question {
                    task: task.number,
                    question: question.clone(),
                }));
            }
        };
        Ok(())
    }

    fn implement(&mut self, task: &Task, current: &mut CurrentTask) -> Result<Phase, Halt> {
        let round = current.round();
        let first = self.inputs.policy.route(&current.record.route)?;
        let route = route_of_round(self.inputs.policy, first, round);
        let has_failed_often = round >= PLAN_ATTEMPTS_ON_FIRST_ROUTE.into();
        if has_failed_often
            || route != route_of_round(self.inputs.policy, first, round.saturating_sub(1))
        {
            current.thread = None;
        }
        self.check_not_halted()?;
        self.worktree.stage()?;
        current.tree_before = Some(self.worktree.tree()?);
        current.ignored_before = self.worktree.ignored()?;
        self.checkpoint(current)?;
        let prompt = if current.thread.is_some() {
            prompts::follow_up(current)
        } else {
            let is_begun = !self.worktree.changed_since(&current.base)?.is_empty();
            let gates = self.saved.state.rules.gates_of(task, self.inputs.plan);
            prompts::implementer(
                self.inputs.plan,
                task,
                current,
                &gates,
                &self.protected_names(task),
                is_begun,
            )
        };
        let kind = if round == 0 {
            StepKind::Implement
        } else {
            StepKind::Fix
        };
        let step = Step::new(Some(task.number), kind, current.record.fix_rounds, route);
        // If this run fails, its thread may be the cause, so the next try starts a fresh one.
        let run = self.run_implementer(task, step, current.thread.take(), prompt)?;
        let (change, protected) = self.collect_change(task, current)?;
        if let Some(failure) = run.failure {
            return Err(failure.into());
        }
        current.thread = run.thread;
        if change.paths() == protected {
            current.idle_routes.push(route.name.clone());
        } else {
            current.idle_routes.clear();
        }
        let report = ImplementerReport::of(&run.answer);
        current.note(&report);
        if let Some(question) = question_in(&report, &change) {
            self.judge(Outcome::Asked);
            return Ok(Phase::Asking(question.to_owned()));
        }
        if !protected.is_empty() {
            self.judge(Outcome::ChangedProtected);
            // If no fix round is left, the gate runs on the restored files.
            return Ok(self
                .fix(current, prompts::changed_protected(&protected))
                .unwrap_or(Phase::Gate));
        }
        Ok(Phase::Gate)
    }

    fn pass_gates(&mut self, task: &Task, current: &mut CurrentTask) -> Result<Phase, Halt> {
        self.worktree.stage()?;
        for command in self.saved.state.rules.gates_of(task, self.inputs.plan) {
            let result = self.run_gate(&command)?;
            if result.passed {
                continue;
            }
            let gate = Gate::new(&command);
            if gate
                .unstartable(&result)
                .is_some_and(|program| !self.lists(task, program))
            {
                let output = result.output;
                return Err(Halt::Stop(Stop::Gate { output }));
            }
            self.judge(Outcome::GateFailed);
            return self.fix_or_stop(task, current, prompts::gate_failed(&command, &result));
        }
        let tree = Some(self.worktree.tree()?);
        if current.problem.is_some() && current.gated_tree != tree {
            // The files changed, which is progress even if a person or a gate changed them.
            current.idle_routes.clear();
        }
        current.gated_tree = tree;
        Ok(Phase::Files)
    }

    /// Starts a fix round. If none is left, stops the run, since later tasks cannot build on this
    /// one.
    fn fix_or_stop(
        &self,
        task: &Task,
        current: &mut CurrentTask,
        problem: String,
    ) -> Result<Phase, Halt> {
        self.fix(current, problem.clone()).ok_or_else(|| {
            let has_task_gates = self.saved.state.rules.task_gates.is_some();
            Halt::Stop(Stop::Stuck {
                task: task.number,
                problem,
                no_progress: current.idle_routes.len() > 1,
                own_gate: if has_task_gates {
                    Vec::new()
                } else {
                    rules::own_gate(task)
                },
            })
        })
    }

    pub(super) fn lists(&self, task: &Task, path: &str) -> bool {
        task.files
            .iter()
            .any(|file| file.covers_in(self.worktree.path(), path))
    }

    fn check_files(&mut self, task: &Task, current: &mut CurrentTask) -> Result<Phase, Halt> {
        let changed = self.worktree.changed_since(&current.base)?;
        let departures = &mut current.record.departures;
        if changed.is_empty() {
            let is_expected = task.files.is_empty() || !departures.is_empty();
            return if is_expected {
                self.judge(Outcome::Unchecked);
                Ok(Phase::Commit)
            } else {
                self.judge(Outcome::Rejected);
                self.fix_or_stop(task, current, prompts::UNCHANGED.to_owned())
            };
        }
        let is_unlisted =
            |path: &String| !self.lists(task, path) && !current.explained.contains(path);
        let unlisted_files: Vec<_> = changed.into_iter().filter(is_unlisted).collect();
        let (tolerated, unlisted_files): (Vec<_>, Vec<_>) = unlisted_files
            .into_iter()
            .partition(|path| task.files.is_empty() || is_lock_file(path));
        if !unlisted_files.is_empty() {
            self.judge(Outcome::Rejected);
            self.inputs.runner.note(&format!(
                "changed files that the task does not list: {}",
                unlisted_files.join(", ")
            ));
            if let Some(fix) = self.fix(current, prompts::changed_unlisted(&unlisted_files)) {
                return Ok(fix);
            }
        }
        let unlisted = tolerated
            .iter()
            .chain(&unlisted_files)
            .map(|path| format!("changed `{path}`, which it does not list"));
        add_new(&mut current.record.departures, unlisted);
        current.record.unexplained_files = unlisted_files;
        Ok(Phase::Review)
    }

    fn review(&mut self, task: &Task, current: &mut CurrentTask) -> Result<Phase, Halt> {
        let route = self.inputs.policy.route_for(Role::TaskReviewer);
        let step = Step::new(
            Some(task.number),
            StepKind::Review,
            current.record.fix_rounds,
            route,
        );
        let edited_tests = self.worktree.change_since(&current.base)?.edited_tests();
        let review = self.run_review(
            step.label(&task.id),
            step,
            current.base.clone(),
            prompts::task_review(self.inputs.plan, task, current, &edited_tests),
        )?;
        let is_serious = review
            .findings
            .iter()
            .any(|finding| finding.severity != Severity::Minor);
        let is_rejected = is_serious || review.verdict == ReviewVerdict::No;
        current.record.findings = review.findings;
        current.record.not_examined = review.not_examined;
        if !is_rejected {
            let state = &self.saved.state;
            let was_gated = state.gate_proof != GateProof::Blind
                && !state.rules.gates_of(task, self.inputs.plan).is_empty();
            self.judge(if was_gated {
                Outcome::Passed
            } else {
                Outcome::Unchecked
            });
            return Ok(Phase::Commit);
        }
        self.judge(Outcome::Rejected);
        let problem = prompts::rejected(&current.record.findings);
        if let Some(fix) = self.fix(current, problem) {
            return Ok(fix);
        }
        // The gate passes, so the run continues. The findings go to the final review and the
        // report.
        let rounds = current.record.fix_rounds;
        let decision =
            format!("committed without its reviewer's approval, after fix round {rounds}");
        add_new(&mut current.record.decisions, [decision]);
        Ok(Phase::Commit)
    }

    fn commit(&self, task: &Task, current: &mut CurrentTask) -> Result<Phase, Halt> {
        let (record, state) = (&mut current.record, &self.saved.state);
        let task = format!("Task {}", task.id);
        let subject = if record.title.is_empty() {
            &task
        } else {
            &record.title
        };
        self.worktree.commit(&format!(
            "{subject}\n\n{task} of {}.\n",
            state.plan.display()
        ))?;
        record.commit = Some(self.worktree.head()?).filter(|head| *head != current.base);
        let commit = record.commit.as_ref();
        self.inputs
            .runner
            .note(&commit.map_or("nothing to commit".to_owned(), |id| {
                format!("committed {id:.8}")
            }));
        Ok(Phase::Finished)
    }
}

/// The implementer's question for a person, if any. A model that ignores the schema asks in prose
/// and changes nothing.
fn question_in<'a>(report: &'a ImplementerReport, change: &WorkChange) -> Option<&'a str> {
    let only_asked = report.status != Status::Done
        && change.is_empty()
        && answer::has_question(&report.question);
    (report.status.needs_a_person() || only_asked).then_some(&report.question)
}
