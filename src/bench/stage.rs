//! A task made ready: fresh copies to work in, and the verification of a patch.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use serde_json::json;
use tempfile::TempDir;

use super::checkout::Checkout;
use super::experiment::{Check, Count, Task};
use super::hidden::Hidden;
use super::manifest::{Design, TaskDesign, digest};
use super::snapshot::{Snapshot, Source};
use super::trial::{Axis, ScopeRule};
use super::{BenchError, Experiment};
use crate::run::gate::{Gate, GateError, GateResult};
use crate::sys::process::Cancel;

/// Every task of an experiment, ready to be run.
#[derive(Debug)]
pub struct Stages<'a> {
    pub experiment: &'a Experiment,
    pub(super) all: Vec<Stage<'a>>,
    /// Outside any project, or tools that look upwards for their config would find the user's.
    _scratch: TempDir,
}

impl<'a> Stages<'a> {
    /// `results` is kept out of the snapshots, as are the experiment's own files and its login.
    pub fn prepare(experiment: &'a Experiment, results: Option<&Path>) -> Result<Self, BenchError> {
        let scratch = TempDir::with_prefix("spawnwise-bench-")
            .map_err(BenchError::at(Path::new("the temporary folder")))?;
        let root = dunce::canonicalize(scratch.path()).map_err(BenchError::at(scratch.path()))?;
        let results = results.and_then(|folder| dunce::canonicalize(folder).ok());
        let folders = results
            .iter()
            .chain(&experiment.codex.home)
            .map(PathBuf::as_path);
        let secrets: Vec<&Path> = experiment.secrets().chain(folders).collect();
        let prepare = |task: &'a Task| {
            let name = task.name.as_str();
            Stage::prepare(experiment, task, &secrets, root.join(name)).map_err(|error| {
                BenchError::Task {
                    task: name.to_owned(),
                    source: error.into(),
                }
            })
        };
        Ok(Self {
            experiment,
            all: experiment
                .tasks
                .iter()
                .map(prepare)
                .collect::<Result<_, _>>()?,
            _scratch: scratch,
        })
    }

    /// Refuses a check whose program is not installed, unless a `setup` may yet install it.
    pub fn check_commands(&self) -> Result<(), BenchError> {
        let tasks = self.experiment.tasks.iter();
        for task in tasks.filter(|task| task.setup.is_none()) {
            for check in task.contracts.iter().chain(&task.regressions) {
                if let Err(GateError::UnknownProgram(program)) = Gate::new(&check.run).check() {
                    let task = task.name.as_str().to_owned();
                    return Err(BenchError::UnknownProgram { task, program });
                }
            }
        }
        Ok(())
    }

    pub(super) fn named(&self, task: &str) -> &Stage<'a> {
        let found = self
            .all
            .iter()
            .find(|stage| stage.task.name.as_str() == task);
        found.expect("trials are scheduled from these tasks")
    }

    pub fn design(&self) -> Design {
        let experiment = self.experiment;
        Design {
            settings: experiment.settings.clone(),
            repeats: experiment.repeats.get(),
            extend_to: experiment.extend_to.map(Count::get),
            seed: experiment.seed,
            repair: experiment.repair.clone(),
            repair_rounds: experiment.repair_rounds.get(),
            repair_thread: experiment.repair_thread,
            codex_config: digest(&experiment.codex.config),
            tasks: self.all.iter().map(Stage::design).collect(),
        }
    }
}

#[derive(Debug)]
pub struct Stage<'a> {
    pub task: &'a Task,
    pub snapshot: Snapshot,
    pub hidden: Hidden,
    scratch: PathBuf,
}

/// What the checks made of one fresh copy.
#[derive(Debug)]
pub struct Verification<'a> {
    /// The contracts, then the regressions.
    pub checks: Vec<Checked<'a>>,
    /// A hidden file that changed while they ran.
    pub altered: Option<String>,
}

#[derive(Debug)]
pub struct Checked<'a> {
    pub axis: Axis,
    pub check: &'a Check,
    pub result: GateResult,
}

impl<'a> Stage<'a> {
    fn prepare(
        experiment: &Experiment,
        task: &'a Task,
        secrets: &[&Path],
        scratch: PathBuf,
    ) -> Result<Self, BenchError> {
        let source = match &task.folder {
            Some(folder) => Source::Folder(folder),
            None => Source::Commit {
                folder: task.repo.as_deref().unwrap_or(experiment.folder()),
                rev: task.rev.as_deref().unwrap_or("HEAD"),
            },
        };
        Ok(Self {
            task,
            snapshot: Snapshot::take(source, secrets, &task.ignore, &scratch.join("start"))?,
            hidden: Hidden::read(task.hidden.as_deref())?,
            scratch,
        })
    }

    fn design(&self) -> TaskDesign {
        let Task {
            scope,
            related,
            ignore,
            setup,
            timeout,
            check_timeout,
            contracts,
            regressions,
            ..
        } = self.task;
        let rules = json!([
            scope,
            related,
            ignore,
            setup,
            timeout,
            check_timeout,
            contracts,
            regressions
        ]);
        TaskDesign {
            name: self.task.name.as_str().to_owned(),
            start: self.snapshot.tree.clone(),
            prompt: digest([&self.task.prompt]),
            hidden: self.hidden.digest(),
            rules: digest([rules.to_string()]),
        }
    }

    /// A fresh copy of the start, set up, with `patch` applied.
    ///
    /// Each copy is set up on its own: a copied virtual environment would still run the code that
    /// it was made beside.
    pub fn copy(
        &self,
        purpose: &str,
        patch: &[u8],
        cancel: &Cancel,
    ) -> Result<Checkout<'_>, BenchError> {
        // A continued conversation remembers its paths, so one purpose always gets one folder. Its
        // name tells the agent nothing.
        let mut copy = self
            .snapshot
            .check_out(self.scratch.join(&digest([purpose])[..12]))?;
        if let Some(setup) = &self.task.setup {
            let result = self.execute(setup, &copy, cancel)?;
            if !result.passed {
                let task = self.task.name.as_str().to_owned();
                return Err(BenchError::Setup {
                    task,
                    output: last_words(&result),
                });
            }
            copy.settle()?;
        }
        copy.apply(patch)?;
        Ok(copy)
    }

    /// Verifies `patch` in a copy of its own, so that nothing but the patch can make it pass.
    pub fn verify(
        &self,
        purpose: &str,
        patch: &[u8],
        cancel: &Cancel,
    ) -> Result<Verification<'a>, BenchError> {
        self.check(&self.copy(purpose, patch, cancel)?, cancel)
    }

    pub fn check(&self, copy: &Checkout, cancel: &Cancel) -> Result<Verification<'a>, BenchError> {
        self.hidden.lay_over(copy.path())?;
        let mut verification = Verification {
            checks: Vec::new(),
            altered: None,
        };
        for (axis, checks) in [
            (Axis::Function, &self.task.contracts),
            (Axis::Regression, &self.task.regressions),
        ] {
            for check in checks {
                let result = self.execute(&check.run, copy, cancel)?;
                verification.checks.push(Checked {
                    axis,
                    check,
                    result,
                });
            }
        }
        verification.altered = self.hidden.altered_in(copy.path());
        if verification
            .on(Axis::Function)
            .any(|checked| !checked.result.passed)
        {
            self.retry_regressions(&mut verification, copy, cancel)?;
        }
        Ok(verification)
    }

    /// A suite that finds its tests by itself runs the hidden ones too, and would turn every unmet
    /// contract into a regression. So one that failed is tried again without them.
    fn retry_regressions(
        &self,
        verification: &mut Verification,
        copy: &Checkout,
        cancel: &Cancel,
    ) -> Result<(), BenchError> {
        let failed: Vec<_> = verification
            .checks
            .iter_mut()
            .filter(|checked| checked.axis == Axis::Regression && !checked.result.passed)
            .collect();
        if failed.is_empty() || !self.withdraw_hidden(copy) {
            return Ok(());
        }
        for checked in failed {
            let mut again = self.execute(&checked.check.run, copy, cancel)?;
            if again.passed {
                again
                    .output
                    .insert_str(0, "[without the hidden files, with which it fails]\n");
                checked.result = again;
            }
        }
        Ok(())
    }

    /// Puts back what the start had in place of the hidden files. False if there are none, or if
    /// the checks have wrecked the copy.
    fn withdraw_hidden(&self, copy: &Checkout) -> bool {
        let replaced = self
            .hidden
            .paths()
            .filter(|path| self.snapshot.files.contains(path));
        self.hidden.paths().next().is_some()
            && self.hidden.remove_from(copy.path()).is_ok()
            && copy.restore(replaced).is_ok()
    }

    /// Those of `files` that the task does not allow to be changed.
    pub fn outside<'f>(&self, rule: ScopeRule, files: &'f [String]) -> Vec<&'f str> {
        let allowed = |file: &str| {
            self.task.scope.cover(file)
                || (rule == ScopeRule::Related && self.task.related.cover(file))
        };
        files
            .iter()
            .map(String::as_str)
            .filter(|file| !allowed(file))
            .collect()
    }

    fn execute(
        &self,
        command: &str,
        copy: &Checkout,
        cancel: &Cancel,
    ) -> Result<GateResult, BenchError> {
        let result = Gate::new(command)
            .timeout(self.task.check_timeout.0)
            .run(copy.path(), cancel)?;
        if cancel.is_cancelled() {
            Err(BenchError::Interrupted)
        } else {
            Ok(result)
        }
    }
}

impl<'a> Verification<'a> {
    pub fn on(&self, axis: Axis) -> impl Iterator<Item = &Checked<'a>> {
        self.checks
            .iter()
            .filter(move |checked| checked.axis == axis)
    }

    /// The names of the checks to which `other` gave the opposite answer.
    pub fn disputed_by(&self, other: &Self) -> Vec<&'a str> {
        let pairs = self.checks.iter().zip(&other.checks);
        let disputed = pairs.filter(|(ours, theirs)| ours.result.passed != theirs.result.passed);
        disputed.map(|(ours, _)| ours.check.name.as_str()).collect()
    }

    pub fn transcript(&self, title: &str) -> String {
        let mut text = format!("==== {title}\n");
        for Checked {
            axis,
            check,
            result,
        } in &self.checks
        {
            let verdict = if result.passed { "passed" } else { "FAILED" };
            let (name, command, output) = (&check.name, &check.run, result.output.trim_end());
            let _ = writeln!(
                text,
                "---- {axis}, {name}: {verdict}\n$ {command}\n{output}\n[{}]",
                ending(result)
            );
        }
        text
    }
}

/// The end of a command's output, and how it ended.
pub fn last_words(result: &GateResult) -> String {
    const LINES: usize = 12;
    let lines: Vec<_> = result.output.trim().lines().collect();
    let last = lines[lines.len().saturating_sub(LINES)..].join("\n");
    format!("{last}\n[{}]", ending(result))
        .trim_start()
        .to_owned()
}

fn ending(result: &GateResult) -> String {
    match result.exit_code {
        _ if result.timed_out => "timed out".to_owned(),
        Some(code) => format!("exit status {code}"),
        None => "killed".to_owned(),
    }
}
