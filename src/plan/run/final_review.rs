//! The review of the whole branch, after the last task and again after a person's fixes.

use super::state::{FinalReview, Step, StepKind};
use super::{Execution, Halt, Stop, prompts};
use crate::plan::routing;

impl Execution<'_> {
    /// Does nothing if the branch is as the last such review saw it.
    pub(super) fn review_branch(&mut self) -> Result<(), Halt> {
        let head = self.worktree.head()?;
        let state = &self.saved.state;
        if state
            .final_review
            .as_ref()
            .is_some_and(|review| review.commit == head)
        {
            return Ok(());
        }
        if head == state.base {
            return Err(Halt::Stop(Stop::NothingChanged));
        }
        // The reviewer would see them, and approve of something that the branch does not hold.
        let files = self.worktree.uncommitted()?;
        if !files.is_empty() {
            return Err(Halt::Stop(Stop::Uncommitted { files }));
        }
        let last_task = state
            .finished
            .iter()
            .rev()
            .find_map(|task| task.commit.as_ref());
        let has_later_commits = last_task != Some(&head);
        if has_later_commits {
            let gate = self.run_gate()?;
            if !gate.passed {
                let problem = prompts::gate_failed(&state.gate, &gate);
                return Err(Halt::Stop(Stop::BrokenAfterwards { problem }));
            }
        }

        let prompt = prompts::final_review(self.setup.plan, self.setup.spec, state);
        let step = Step::new(
            None,
            StepKind::FinalReview,
            0,
            routing::tier(self.setup.policy, routing::MAX),
        );
        let review = self.run_review(step, state.base.clone(), prompt)?;
        let state = &mut self.saved.state;
        if has_later_commits {
            // A person has been at work on what was open, and this review says what is left of it.
            let changed = self.worktree.changed_since(&state.base)?;
            for task in &mut state.finished {
                task.findings.clear();
                task.unexplained_files.retain(|path| changed.contains(path));
            }
        }
        state.final_review = Some(FinalReview {
            commit: head,
            verdict: review.verdict,
            findings: review.findings,
            not_examined: review.not_examined,
        });
        Ok(())
    }
}
