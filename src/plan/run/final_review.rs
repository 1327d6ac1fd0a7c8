//! The review of the whole branch, after the last task and again after a person's fixes.

use super::state::FinalReview;
use super::step::{Step, StepKind};
use super::{Execution, Halt, Stop, prompts};
use crate::policy::Role;

impl Execution<'_> {
    /// Runs the whole gate and the final review, unless they have already seen the branch as it is.
    pub(super) fn review_branch(&mut self) -> Result<(), Halt> {
        let head = self.worktree.head()?;
        let state = &self.saved.state;
        let is_reviewed = state
            .final_review
            .as_ref()
            .is_some_and(|review| review.commit == head);
        let tree = self.worktree.git()?.run(["rev-parse", "HEAD^{tree}"])?;
        let is_gated = state.whole_gate_tree == Some(tree);
        if is_reviewed && is_gated {
            return Ok(());
        }
        if head == state.base {
            return Err(Halt::Stop(Stop::NothingChanged));
        }
        // The reviewer would see uncommitted files, and approve work that is not on the branch.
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
        if !is_gated {
            let command = state.rules.gate.clone();
            let gate = self.run_gate(&command)?;
            if !gate.passed {
                let problem = prompts::gate_failed(&command, &gate);
                return Err(Halt::Stop(Stop::BrokenAfterwards { problem }));
            }
        }
        self.try_gate_without_ignored()?;
        if is_reviewed {
            return Ok(());
        }

        let state = &self.saved.state;
        let prompt = prompts::final_review(self.inputs.plan, self.inputs.spec, state);
        let step = Step::new(
            None,
            StepKind::FinalReview,
            0,
            self.inputs.policy.route_for(Role::FinalReviewer),
        );
        let review = self.run_review(step.label(""), step, state.base.clone(), prompt)?;
        let state = &mut self.saved.state;
        if has_later_commits {
            // A person has committed fixes, so this review replaces the findings that were open.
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
