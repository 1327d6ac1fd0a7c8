//! The phases of one task, and the way from each to the next.

use super::state::{Attempt, Phase, Step, StepKind, add_new};
use super::{Execution, FIRST_ESCALATED_ROUND, FIX_ROUNDS, Halt, Stop, prompts};
use crate::plan::files::is_lock_file;
use crate::plan::routing;
use crate::plan::task::Task;
use crate::review::{Severity, Verdict};
use crate::run::gate::Gate;

impl Execution<'_> {
    /// Does the phase that `attempt` is in.
    pub(super) fn advance(&mut self, task: &Task, attempt: &mut Attempt) -> Result<(), Halt> {
        attempt.phase = match &attempt.phase {
            Phase::Implement => self.implement(task, attempt)?,
            Phase::Gate => self.gate(task, attempt)?,
            Phase::Files => self.check_files(task, attempt)?,
            Phase::Review => self.review(task, attempt)?,
            Phase::Commit | Phase::Finished => self.commit(attempt)?,
            Phase::Asking(question) => {
                return Err(Halt::Stop(Stop::Question {
                    task: task.number,
                    question: question.clone(),
                }));
            }
        };
        Ok(())
    }

    fn implement(&mut self, task: &Task, attempt: &mut Attempt) -> Result<Phase, Halt> {
        let round = attempt.record.fix_rounds;
        let mut route = self.setup.policy.route(&attempt.record.route)?;
        if round >= FIRST_ESCALATED_ROUND {
            route = self.setup.policy.escalation(route).unwrap_or(route);
            attempt.thread = None;
        }
        let prompt = if attempt.thread.is_some() {
            prompts::follow_up(attempt)
        } else {
            self.worktree.stage()?;
            let is_begun = !self.worktree.changed_since(&attempt.base)?.is_empty();
            prompts::implementer(
                self.setup.plan,
                task,
                attempt,
                &self.saved.state.gate,
                is_begun,
            )
        };
        let kind = if round == 0 {
            StepKind::Implement
        } else {
            StepKind::Fix
        };
        let step = Step::new(Some(task.number), kind, round, route);
        // If this run fails, its thread may be the cause, so the next try starts a fresh one.
        let (thread, account) = self.run_implementer(step, attempt.thread.take(), prompt)?;
        attempt.thread = thread;
        attempt.note(&account);
        Ok(if account.status.needs_a_person() {
            Phase::Asking(account.question)
        } else {
            Phase::Gate
        })
    }

    fn gate(&self, task: &Task, attempt: &mut Attempt) -> Result<Phase, Halt> {
        let result = self.run_gate()?;
        let command = &self.saved.state.gate;
        if result.passed {
            attempt.gated_tree = Some(self.worktree.git()?.snapshot()?);
            return Ok(Phase::Files);
        }
        let gate = Gate::new(command);
        if gate
            .unstartable(&result)
            .is_some_and(|program| !self.lists(task, program))
        {
            return Err(Halt::Stop(Stop::Gate {
                output: result.output,
            }));
        }
        attempt.fix_or_stop(prompts::gate_failed(command, &result))
    }

    fn lists(&self, task: &Task, path: &str) -> bool {
        task.files
            .iter()
            .any(|file| file.covers_in(self.worktree.path(), path))
    }

    fn check_files(&self, task: &Task, attempt: &mut Attempt) -> Result<Phase, Halt> {
        let changed = self.worktree.changed_since(&attempt.base)?;
        let departures = &mut attempt.record.departures;
        if changed.is_empty() {
            let is_expected = task.files.is_empty() || !departures.is_empty();
            return if is_expected {
                Ok(Phase::Commit)
            } else {
                attempt.fix_or_stop(prompts::UNCHANGED.to_owned())
            };
        }
        let is_stray = |path: &String| !self.lists(task, path) && !attempt.explained.contains(path);
        let strays: Vec<_> = changed.into_iter().filter(is_stray).collect();
        let (tolerated, strays): (Vec<_>, Vec<_>) = strays
            .into_iter()
            .partition(|path| task.files.is_empty() || is_lock_file(path));
        if !strays.is_empty() {
            self.setup
                .runner
                .note(&format!("changed outside its files: {}", strays.join(", ")));
            if let Some(fix) = attempt.fix(prompts::strayed(&strays)) {
                return Ok(fix);
            }
        }
        let unlisted = tolerated
            .iter()
            .chain(&strays)
            .map(|path| format!("changed `{path}`, which it does not list"));
        add_new(&mut attempt.record.departures, unlisted);
        attempt.record.unexplained_files = strays;
        Ok(Phase::Review)
    }

    fn review(&mut self, task: &Task, attempt: &mut Attempt) -> Result<Phase, Halt> {
        let route = routing::tier(self.setup.policy, routing::STANDARD);
        let step = Step::new(
            Some(task.number),
            StepKind::Review,
            attempt.record.fix_rounds,
            route,
        );
        let review = self.run_review(
            step,
            attempt.base.clone(),
            prompts::task_review(self.setup.plan, task, attempt),
        )?;
        let is_serious = review
            .findings
            .iter()
            .any(|finding| finding.severity != Severity::Minor);
        let is_rejected = is_serious || review.verdict == Verdict::No;
        attempt.record.findings = review.findings;
        attempt.record.not_examined = review.not_examined;
        if !is_rejected {
            return Ok(Phase::Commit);
        }
        if let Some(fix) = attempt.fix(prompts::rejected(&attempt.record.findings)) {
            return Ok(fix);
        }
        // The gate passes, so the work goes on, and the findings go to the final review and the report.
        let decision =
            format!("committed without its reviewer's approval, after {FIX_ROUNDS} fix rounds");
        add_new(&mut attempt.record.decisions, [decision]);
        Ok(Phase::Commit)
    }

    fn commit(&self, attempt: &mut Attempt) -> Result<Phase, Halt> {
        let (record, state) = (&mut attempt.record, &self.saved.state);
        let task = format!("Task {}", record.number);
        let subject = if record.title.is_empty() {
            &task
        } else {
            &record.title
        };
        self.worktree.commit(&format!(
            "{subject}\n\n{task} of {}.\n",
            state.plan.display()
        ))?;
        record.commit = Some(self.worktree.head()?).filter(|head| *head != attempt.base);
        let commit = record.commit.as_ref();
        self.setup
            .runner
            .note(&commit.map_or("nothing to commit".to_owned(), |id| {
                format!("committed {id:.8}")
            }));
        Ok(Phase::Finished)
    }
}

impl Attempt {
    /// Begins a fix round for `problem`, if there is one left.
    fn fix(&mut self, problem: String) -> Option<Phase> {
        self.problem = Some(problem);
        (self.record.fix_rounds < FIX_ROUNDS).then(|| {
            self.record.fix_rounds += 1;
            Phase::Implement
        })
    }

    /// For a problem that no later task could be built on.
    fn fix_or_stop(&mut self, problem: String) -> Result<Phase, Halt> {
        self.fix(problem.clone()).ok_or(Halt::Stop(Stop::Stuck {
            task: self.record.number,
            problem,
        }))
    }
}
