//! Prepares the worktree, runs gates in it, and checks that a passing gate really tested it.

use std::path::{Path, PathBuf};

use super::state::GateProof;
use super::{Execution, Halt, Stop};
use crate::plan::PlanError;
use crate::plan::task::Task;
use crate::run::Failure;
use crate::run::files::{is_manifest, is_source, is_test};
use crate::run::gate::{Gate, GateResult};
use crate::run::gate_probe::{GateProbe, ProbeResult};
use crate::sys::process::ProcessError;

impl Execution<'_> {
    /// Runs the setup and tries the gate, unless both were done. No token is spent before this.
    pub(super) fn prepare_worktree(&mut self) -> Result<(), Halt> {
        if !self.saved.state.is_set_up {
            self.set_up()?;
            self.saved.state.is_set_up = true;
            self.saved.save()?;
        }
        let has_tasks_left = self.saved.finished_tasks() < self.inputs.plan.tasks.len();
        if has_tasks_left && self.saved.state.gate_proof == GateProof::Untried {
            self.try_gate()?;
            self.saved.save()?;
        }
        Ok(())
    }

    fn set_up(&mut self) -> Result<(), Halt> {
        let Some(command) = &self.saved.state.rules.setup else {
            return Ok(());
        };
        // Stage first, so that the work of an interrupted step or of a person is not discarded
        // below.
        self.worktree.stage()?;
        let runner = self.inputs.runner;
        let result = runner.command("setup", &self.gate(command), self.worktree.path())?;
        self.check_not_interrupted()?;
        // Even a failed setup may leave files, and they must not count as a task's work.
        let is_planned = |path: &str| {
            let mut files = self.inputs.plan.tasks.iter().flat_map(|task| &task.files);
            files.any(|file| Path::new(&file.path).starts_with(path))
        };
        self.worktree.ignore_untracked(is_planned)?;
        let edited = self.worktree.discard_unstaged()?;
        if !edited.is_empty() {
            runner.note(&format!("undid the setup's edits to {}", edited.join(", ")));
        }
        if !result.passed {
            let output = result.output;
            return Err(Halt::Stop(Stop::Setup { output }));
        }
        Ok(())
    }

    /// Runs the whole gate before any task, to find problems that no task could fix.
    fn try_gate(&mut self) -> Result<(), Halt> {
        let command = self.saved.state.rules.gate.clone();
        let gate = self.gate(&command);
        self.worktree.stage()?;
        let watched = self.run_watched(&gate);
        self.worktree.discard_unstaged()?;
        let result = watched?;

        let plan = self.inputs.plan;
        let missing = gate
            .unstartable(&result)
            .or(gate.missing_file(&result, self.worktree.path()));
        let missing = missing.or(Gate::unknown_program(&result));
        if missing.is_some_and(|name| !self.may_be_made(name)) {
            let output = result.output;
            return Err(Halt::Stop(Stop::Gate { output }));
        }
        let is_about_code = |task: &Task| {
            task.files.is_empty() || task.files.iter().any(|file| is_source(&file.path))
        };
        if !result.passed {
            self.explain_red_gate(&gate)?;
        } else if plan.tasks.iter().any(is_about_code) {
            self.prove(&gate, &result)?;
        }
        if self.saved.state.gate_proof == GateProof::Untried {
            self.saved.state.gate_proof = GateProof::Unproved;
        }
        Ok(())
    }

    /// Whether some task may provide the file or program that the gate lacks.
    fn may_be_made(&self, name: &str) -> bool {
        // `tests.test_a` is the Python module in `tests/test_a.py`.
        let paths = [
            name.trim_end_matches('/').to_owned(),
            name.replace('.', "/"),
        ];
        let is_bare_name = !name.contains(['/', '.']);
        self.inputs.plan.tasks.iter().any(|task| {
            let is_listed = |path: &String| {
                self.lists(task, path) || task.files.iter().any(|file| file.path.contains(path))
            };
            // A task that edits a manifest may add a dependency or a script of that name.
            let may_declare = task.files.is_empty()
                || (is_bare_name && task.files.iter().any(|file| is_manifest(&file.path)));
            paths.iter().any(is_listed) || (may_declare && task.text.contains(name))
        })
    }

    /// A gate that tests an installed copy would stay red whatever the tasks did.
    fn explain_red_gate(&self, gate: &Gate) -> Result<(), Halt> {
        if !self.saved.state.rules.trust_gate {
            let run = |gate: &Gate| self.run_on_altered_code(gate);
            let stale = self.with_probe(|probe| {
                let trace = probe.trace_python(gate, run);
                trace.map(|trace| trace?.from_elsewhere)
            });
            self.worktree.discard_unstaged()?;
            self.check_not_interrupted()?;
            if let Some(file) = stale? {
                return Err(blind(gate, Some(file)));
            }
        }
        let state = &self.saved.state;
        if state.steps.is_empty() && state.rules.task_gates.is_none() {
            self.inputs.runner.note(
                "warning: the gate fails before any task has run, and it must pass after each task. If it needs a later task, use --task-gates. If it needs something installed, use --setup",
            );
        }
        Ok(())
    }

    fn run_on_altered_code(&self, gate: &Gate) -> Result<GateResult, ProcessError> {
        let label = "gate with the code changed, to test the gate";
        self.inputs
            .runner
            .command(label, gate, self.worktree.path())
    }

    /// Runs `command` on the work so far, and keeps its edits, such as a formatter's.
    pub(super) fn run_gate(&mut self, command: &str) -> Result<GateResult, Halt> {
        let gate = self.gate(command);
        self.worktree.stage()?;
        let watched = self.run_watched(&gate);
        self.worktree.tidy_after_gate()?;
        let result = watched?;
        if result.passed && command == self.saved.state.rules.gate {
            let change = self.worktree.change_since(&self.saved.state.base)?;
            let mut is_due = change.files.iter().any(|file| is_source(&file.path));
            let is_at_end = self.saved.finished_tasks() + 1 >= self.inputs.plan.tasks.len();
            if is_at_end && self.saved.state.gate_proof == GateProof::Proved {
                // A task may have edited the script or the settings that the gate runs.
                self.saved.state.gate_proof = GateProof::Unproved;
                is_due = true;
            }
            if is_due {
                self.prove(&gate, &result)?;
            }
            self.saved.state.whole_gate_tree = Some(self.worktree.tree()?);
        }
        Ok(result)
    }

    /// Runs the gate and checks its Python imports. Every run is checked, because a later task may
    /// be the first to import a package.
    fn run_watched(&self, gate: &Gate) -> Result<GateResult, Halt> {
        let run = |gate: &Gate| self.inputs.runner.gate(gate, self.worktree.path());
        let (result, original_file) = if self.saved.state.rules.trust_gate {
            (run(gate)?, None)
        } else {
            self.with_probe(|probe| probe.watch(gate, run))?
        };
        self.check_not_interrupted()?;
        match original_file {
            Some(file) => Err(blind(gate, Some(file))),
            None => Ok(result),
        }
    }

    /// Checks that the whole gate, which has just passed, fails when the changed code is broken.
    fn prove(&mut self, gate: &Gate, intact: &GateResult) -> Result<(), Halt> {
        let state = &self.saved.state;
        if state.rules.trust_gate || state.gate_proof == GateProof::Proved {
            return Ok(());
        }
        let run = |gate: &Gate| self.run_on_altered_code(gate);
        let mut changed = self.worktree.change_since(&state.base)?.paths();
        changed.retain(|path| is_source(path));
        let probed = self.with_probe(|probe| probe.prove(&changed, gate, intact, run));
        self.worktree.discard_unstaged()?;
        self.check_not_interrupted()?;
        let has_tests = self.worktree.files()?.iter().any(|path| is_test(path));
        self.saved.state.gate_proof = match probed? {
            ProbeResult::SeesCopy => GateProof::Proved,
            ProbeResult::Unknown => GateProof::Unproved,
            // Without tests a gate may have nothing to fail on, and a gate such as `true` is meant
            // to pass.
            ProbeResult::Blind if !has_tests || gate.is_no_op() => GateProof::Blind,
            ProbeResult::Blind => return Err(blind(gate, None)),
            ProbeResult::LoadsOriginal(file) => return Err(blind(gate, Some(file))),
        };
        Ok(())
    }

    fn with_probe<T, E: Into<PlanError>>(
        &self,
        work: impl FnOnce(&GateProbe<'_>) -> Result<T, E>,
    ) -> Result<T, PlanError> {
        let probe = GateProbe {
            copy: self.worktree.path(),
            original: self.saved.repository(),
            files: &self.worktree.files()?,
            backup: &self.saved.probe_backup(),
        };
        work(&probe).map_err(Into::into)
    }

    pub(super) fn gate(&self, command: &str) -> Gate {
        Gate::new(command)
            .timeout(self.inputs.timeout)
            .in_copy(self.worktree.path())
    }

    /// A command that Ctrl-C stopped has no result, and must not use up a fix round.
    pub(super) fn check_not_interrupted(&self) -> Result<(), Halt> {
        if self.inputs.runner.cancellation().is_cancelled() {
            return Err(Failure::interrupted().into());
        }
        Ok(())
    }
}

fn blind(gate: &Gate, imported: Option<PathBuf>) -> Halt {
    let gate = gate.command().to_owned();
    Halt::Stop(Stop::BlindGate { gate, imported })
}
