//! Tasks that are ready to run: each has a snapshot of its starting files, and copies to work in.

use std::path::{Path, PathBuf};

use serde_json::json;
use tempfile::TempDir;

use super::arm::slug;
use super::copy::{Checkout, Copies, Hidden, Snapshot, SnapshotSource};
use super::design::{ArmDesign, Design, TaskDesign};
use super::digest::digest;
use super::experiment::{Count, Task};
use super::trial::ScopeRule;
use super::verification::{Verification, Verifier, execute, output_tail};
use super::{BenchError, Experiment};
use crate::run::gate::{Gate, GateError};
use crate::sys::process::Cancel;

/// The folder of a task's snapshot.
const START: &str = "start";

/// Every task of an experiment, ready to be run.
#[derive(Debug)]
pub struct PreparedTasks<'a> {
    pub experiment: &'a Experiment,
    pub(super) all: Vec<PreparedTask>,
    /// This is outside any project, so that tools that search parent folders do not find the user's
    /// config.
    _scratch: TempDir,
}

#[derive(Debug)]
pub struct PreparedTask {
    pub task: Task,
    pub hidden: Hidden,
    pub copies: Copies,
    /// The user's folder that the start was taken from.
    pub origin: PathBuf,
    /// The folder with this task's snapshot and copies. It is next to those of the other tasks.
    scratch: PathBuf,
}

/// Which worker's copy to use, and what to add to the starting files.
#[derive(Clone, Copy, Debug, Default)]
pub struct CopyOptions<'a> {
    pub worker: usize,
    /// An arm's AGENTS.md.
    pub instructions: Option<&'a str>,
    pub patch: &'a [u8],
}

impl<'a> PreparedTasks<'a> {
    /// `results` is kept out of the snapshots, as are the experiment's own files and its login.
    pub fn prepare(experiment: &'a Experiment, results: Option<&Path>) -> Result<Self, BenchError> {
        // The ledger recognises a trial's thread, and its experiment, by this name in the path.
        let name = slug(&experiment.file.file_stem().unwrap_or_default().display());
        let scratch = TempDir::with_prefix(format!("spawnwise-bench-{name}-"))
            .map_err(BenchError::Scratch)?;
        let root = dunce::canonicalize(scratch.path()).map_err(BenchError::at(scratch.path()))?;
        let results = results.and_then(|folder| dunce::canonicalize(folder).ok());
        let folders = results
            .iter()
            .chain(&experiment.codex.home)
            .map(PathBuf::as_path);
        let secrets: Vec<&Path> = experiment.secrets().chain(folders).collect();
        let prepare = |task: &Task| {
            let name = task.name.as_str();
            PreparedTask::prepare(experiment, task, &secrets, root.join(name)).map_err(|error| {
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
            for command in task.commands() {
                if let Err(GateError::UnknownProgram(program)) = Gate::new(command).check() {
                    let task = task.name.as_str().to_owned();
                    return Err(BenchError::UnknownProgram { task, program });
                }
            }
        }
        Ok(())
    }

    pub(super) fn named(&self, task: &str) -> &PreparedTask {
        let found = self.all.iter().find(|prepared| prepared.name() == task);
        found.expect("trials are scheduled from these tasks")
    }

    pub fn design(&self) -> Design {
        let experiment = self.experiment;
        let named_arms = experiment.named_arms().map(|(arm, options)| ArmDesign {
            arm,
            options: digest([json!([options.config, options.instructions_text]).to_string()]),
        });
        Design {
            settings: experiment.settings.clone(),
            named_arms: named_arms.collect(),
            repeats: experiment.repeats.get(),
            extend_to: experiment.extend_to.map(Count::get),
            seed: experiment.seed,
            repair: experiment.repair.clone(),
            repair_rounds: experiment.repair_rounds.get(),
            repair_thread: experiment.repair_thread,
            codex_config: digest(&experiment.codex.config),
            tasks: self.all.iter().map(PreparedTask::design).collect(),
        }
    }
}

impl PreparedTask {
    fn prepare(
        experiment: &Experiment,
        task: &Task,
        secrets: &[&Path],
        scratch: PathBuf,
    ) -> Result<Self, BenchError> {
        let source = match &task.folder {
            Some(folder) => SnapshotSource::Folder(folder),
            None => SnapshotSource::Commit {
                folder: task.repo.as_deref().unwrap_or(experiment.folder()),
                rev: task.rev.as_deref().unwrap_or("HEAD"),
            },
        };
        let snapshot = Snapshot::take(source, secrets, &task.ignore, &scratch.join(START))?;
        let (SnapshotSource::Folder(origin) | SnapshotSource::Commit { folder: origin, .. }) =
            source;
        Ok(Self {
            origin: origin.to_owned(),
            task: task.clone(),
            hidden: Hidden::read(task.hidden.as_deref())?,
            copies: Copies::new(snapshot, scratch.clone(), experiment.reuse_setup),
            scratch,
        })
    }

    pub fn name(&self) -> &str {
        self.task.name.as_str()
    }

    pub fn snapshot(&self) -> &Snapshot {
        &self.copies.snapshot
    }

    /// Whether `path` is in another worker's copy, or in the files of another task. The start of a
    /// task from a later commit holds the solution of this one.
    pub fn is_in_another_copy(&self, path: &Path, own: &Path) -> bool {
        let root = self.scratch.parent().unwrap_or(&self.scratch);
        let place = path
            .ancestors()
            .find(|place| place.parent().and_then(Path::parent) == Some(root));
        place.is_some_and(|place| !own.starts_with(place) && place != self.scratch.join(START))
    }

    pub fn design(&self) -> TaskDesign {
        let Task {
            scope,
            related,
            ignore,
            setup,
            timeout,
            check_timeout,
            contracts,
            regressions,
            suite,
            ..
        } = &self.task;
        let suite = suite.as_ref().map(|suite| {
            json!([
                suite.run,
                suite.report,
                suite.contracts,
                suite.regression_tests
            ])
            .to_string()
        });
        // Stored results hold this digest, so its form must not change.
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
            name: self.name().to_owned(),
            start: self.snapshot().tree.clone(),
            prompt: digest([&self.task.prompt]),
            hidden: self.hidden.digest(),
            rules: digest([&rules.to_string()].into_iter().chain(&suite)),
            conditions: Some(digest([json!([ignore, setup, timeout]).to_string()])),
            checks: Some(digest([json!([
                check_timeout,
                contracts,
                regressions,
                suite
            ])
            .to_string()])),
            revision: 0,
            checks_revision: 0,
        }
    }

    /// Creates the worker's copy in advance, so that the setup does not count in any trial's time.
    pub fn prepare_copy(&self, worker: usize, cancel: &Cancel) -> Result<(), BenchError> {
        let set_up = self.set_up(cancel);
        self.copies
            .prepare(worker, set_up.as_ref().map(|set_up| set_up as _))
    }

    /// The starting files after the setup, with `contents` added. A worker holds one copy at a
    /// time.
    pub fn copy(&self, contents: CopyOptions, cancel: &Cancel) -> Result<Checkout<'_>, BenchError> {
        let set_up = self.set_up(cancel);
        let mut copy = self
            .copies
            .check_out(contents.worker, set_up.as_ref().map(|set_up| set_up as _))?;
        if let Some(text) = contents.instructions {
            copy.replace_instructions(text)?;
        }
        copy.apply(contents.patch)?;
        Ok(copy)
    }

    fn set_up(&self, cancel: &Cancel) -> Option<impl Fn(&Path) -> Result<(), BenchError>> {
        let command = self.task.setup.as_ref()?;
        Some(move |folder: &Path| {
            let result = execute(&self.task, command, folder, cancel)?;
            if result.passed {
                return Ok(());
            }
            Err(BenchError::Setup {
                task: self.name().to_owned(),
                output: output_tail(&result),
            })
        })
    }

    /// Verifies a patch in a fresh copy, so that nothing but the patch can make it pass.
    pub fn verify(
        &self,
        contents: CopyOptions,
        cancel: &Cancel,
    ) -> Result<Verification, BenchError> {
        self.check(&self.copy(contents, cancel)?, cancel)
    }

    pub fn check(&self, copy: &Checkout, cancel: &Cancel) -> Result<Verification, BenchError> {
        self.verifier(copy, cancel)
            .verify(|path| self.snapshot().files.contains(path))
    }

    pub fn verifier<'a>(&'a self, copy: &'a Checkout, cancel: &'a Cancel) -> Verifier<'a> {
        Verifier {
            task: &self.task,
            hidden: &self.hidden,
            copy,
            cancel,
        }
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
}
