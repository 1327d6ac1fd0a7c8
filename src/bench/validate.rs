//! Checks, without running an agent, that a task fails at its start and passes with its solution.

use std::fs;
use std::path::Path;

use serde::Serialize;

use super::prepared::{CopyOptions, PreparedTask};
use super::test_report::PLACEHOLDER;
use super::trial::{Axis, ScopeRule};
use super::verification::{Verification, output_tail};
use super::{BenchError, PreparedTasks};
use crate::run::gate::Gate;
use crate::run::gate_probe::{GateProbe, ProbeResult};
use crate::sys::process::Cancel;

#[derive(Debug, Serialize)]
pub struct Validation {
    pub ok: bool,
    pub tasks: Vec<TaskValidation>,
}

#[derive(Debug, Default, Serialize)]
pub struct TaskValidation {
    pub name: String,
    pub ok: bool,
    #[serde(flatten)]
    pub proofs: Proofs,
    /// Why a proof failed, the most basic cause first.
    pub problems: Vec<String>,
    /// Warnings about a task that is valid but could give misleading results.
    pub notes: Vec<String>,
    /// The files that the checks create, which git does not ignore.
    #[serde(skip)]
    pub leftover_files: Vec<String>,
}

/// Each is `None` if it could not be tried.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Proofs {
    pub fails_at_start: Option<bool>,
    pub passes_with_solution: Option<bool>,
    pub repeatable: Option<bool>,
    pub within_scope: Option<bool>,
    /// Whether the contracts test the copy that they run in.
    pub sees_copy: Option<bool>,
}

/// What a probe of the checks should find out.
#[derive(Clone, Copy, PartialEq, Eq)]
enum ProbeGoal {
    /// Only whether the checks ignore the copy. A check that already fails is skipped, since
    /// breaking the sources could not show that.
    FindFault,
    /// Also prove that the checks use the copy. This rewrites every source file, so git must read
    /// them all again in each trial.
    Prove,
}

impl PreparedTasks<'_> {
    /// Validates the `wanted` tasks for a run on `jobs` workers, calling `begin` with each task's
    /// name. Also decides whether their setups can be reused.
    pub fn validate(
        &mut self,
        wanted: impl Fn(&str) -> bool,
        jobs: usize,
        cancel: &Cancel,
        begin: impl Fn(&str),
    ) -> Result<Validation, BenchError> {
        let mut prepared_tasks: Vec<&mut PreparedTask> = self
            .all
            .iter_mut()
            .filter(|prepared| wanted(prepared.name()))
            .collect();
        let reuses_setup = |prepared: &PreparedTask| {
            prepared.task.setup.is_some() && prepared.copies.reuses_setup()
        };
        // Run every setup before any check. If one setup points a shared environment at its own
        // copy, the other tasks' checks then fail here and not in a trial.
        let mut setups = 0;
        for prepared in prepared_tasks
            .iter()
            .filter(|prepared| reuses_setup(prepared))
        {
            for worker in 0..jobs.min(2) {
                setups += 1;
                match prepared.prepare_copy(worker, cancel) {
                    Ok(()) | Err(BenchError::Setup { .. }) => {}
                    Err(other) => return Err(other),
                }
            }
        }
        let mut tasks = Vec::new();
        for prepared in &prepared_tasks {
            begin(prepared.name());
            let mut task = TaskValidation::of(prepared, cancel)?;
            if setups > 1 && reuses_setup(prepared) && task.ok && task.proofs.sees_copy.is_none() {
                task.probe(prepared, ProbeGoal::Prove, cancel)?;
                task.ok = task.problems.is_empty();
            }
            tasks.push(task);
        }

        let is_doubtful = |prepared: &PreparedTask, task: &TaskValidation| {
            reuses_setup(prepared)
                && (task.proofs.any_check_misjudged()
                    || (setups > 1 && task.ok && task.proofs.sees_copy.is_none()))
        };
        let doubtful: Vec<usize> = (0..tasks.len())
            .filter(|&index| is_doubtful(prepared_tasks[index], &tasks[index]))
            .collect();
        if !doubtful.is_empty() {
            prepared_tasks
                .iter_mut()
                .for_each(|prepared| prepared.copies.stop_reusing_setup());
        }
        for index in doubtful {
            tasks[index].without_reuse(prepared_tasks[index], jobs, cancel)?;
        }
        Ok(Validation {
            ok: tasks.iter().all(|task| task.ok),
            tasks,
        })
    }
}

impl Proofs {
    fn any_check_misjudged(self) -> bool {
        [
            self.fails_at_start,
            self.passes_with_solution,
            self.repeatable,
        ]
        .contains(&Some(false))
    }
}

impl TaskValidation {
    pub(super) fn of(prepared: &PreparedTask, cancel: &Cancel) -> Result<Self, BenchError> {
        let mut task = Self {
            name: prepared.name().to_owned(),
            ..Self::default()
        };
        match task.try_all(prepared, cancel) {
            Ok(()) => {}
            Err(BenchError::Setup { output, .. }) => task
                .problems
                .push(format!("The setup command fails:\n{output}")),
            Err(BenchError::Patch(cause)) => task
                .problems
                .push(format!("The solution does not apply to the start: {cause}")),
            Err(other) => return Err(other),
        }
        task.ok = task.problems.is_empty();
        Ok(task)
    }

    /// Validates a task again without reusing its setup, after its checks were not shown to work
    /// with reuse.
    fn without_reuse(
        &mut self,
        prepared: &PreparedTask,
        jobs: usize,
        cancel: &Cancel,
    ) -> Result<(), BenchError> {
        const CONSEQUENCE: &str = "so every task's setup will run three times an attempt";
        if self.ok {
            self.notes.push(format!("spawnwise cannot tell whether the setup is safe to reuse, {CONSEQUENCE}. Add a `solution` so that it can tell."));
            self.notes.extend((jobs > 1).then(|| {
                "If the setup installs into a shared environment, trials that run at once test each other's work: use `--jobs 1`.".to_owned()
            }));
            return Ok(());
        }
        *self = Self::of(prepared, cancel)?;
        if self.ok {
            const CAUSE: &str = "The checks work only right after the setup, which means that the setup changes something outside the copy";
            self.notes.push(format!("{CAUSE}, {CONSEQUENCE}. To avoid this, install into the copy, for example into a `.venv` there."));
            self.ok = self.prove((jobs > 1).then(|| {
                format!("{CAUSE}. Trials that run at once would share it: use `--jobs 1`.")
            }));
        }
        Ok(())
    }

    fn try_all(&mut self, prepared: &PreparedTask, cancel: &Cancel) -> Result<(), BenchError> {
        let start = self.try_start(prepared, cancel)?;
        self.try_solution(prepared, cancel)?;
        // This runs after the solution, to detect anything that the solution left outside the copy.
        self.compare(
            &start,
            &prepared.verify(CopyOptions::default(), cancel)?,
            "at the start",
        );
        if [self.proofs.fails_at_start, self.proofs.passes_with_solution] == [Some(true); 2] {
            self.proofs.sees_copy = Some(true);
            return Ok(());
        }
        self.probe(prepared, ProbeGoal::FindFault, cancel)
    }

    fn try_start(
        &mut self,
        prepared: &PreparedTask,
        cancel: &Cancel,
    ) -> Result<Verification, BenchError> {
        let start = prepared.verify(CopyOptions::default(), cancel)?;
        let faults = start.on(Axis::Function).filter_map(|checked| {
            let name = &checked.check.name;
            if checked.result.passed {
                Some(format!("The contract \"{name}\" passes before any work is done. Make it stricter, or list it as a regression."))
            } else {
                let unprovable = checked.result.could_not_start() && prepared.task.solution.is_none();
                unprovable.then(|| format!("The contract \"{name}\" cannot be started:\n{}", output_tail(&checked.result)))
            }
        });
        self.proofs.fails_at_start = Some(self.prove(faults));
        for checked in start
            .failed()
            .filter(|checked| checked.axis == Axis::Regression)
        {
            self.notes.push(format!(
                "The regression \"{}\" fails before any work is done. Correct it, or make it a contract.",
                checked.check.name
            ));
        }
        Ok(start)
    }

    fn try_solution(&mut self, prepared: &PreparedTask, cancel: &Cancel) -> Result<(), BenchError> {
        let Some(patch) = prepared.solution()? else {
            self.notes
                .push("Without a `solution`, nothing shows that the checks can pass.".to_owned());
            return Ok(());
        };
        let contents = CopyOptions {
            patch: &patch,
            ..CopyOptions::default()
        };
        let copy = prepared.copy(contents, cancel)?;
        let changed = copy.diff()?.size.files;
        let out_of_scope = prepared.outside(ScopeRule::Related, &changed);
        let out_of_scope = out_of_scope
            .iter()
            .map(|file| format!("The solution changes {file}, which is outside the scope."));
        let within_scope = self.prove(out_of_scope);
        self.proofs.within_scope = Some(within_scope);
        if within_scope && let Some(file) = prepared.outside(ScopeRule::Strict, &changed).first() {
            self.notes.push(format!("The solution changes the related file {file}, so it would itself fail the strict scope."));
        }

        let solved = prepared.check(&copy, cancel)?;
        let failed = solved.failed().map(|checked| {
            format!(
                "\"{}\" fails with the solution:\n{}",
                checked.check.name,
                output_tail(&checked.result)
            )
        });
        let altered = solved.altered.iter().map(|file| {
            format!(
                "The checks change the hidden file {file}, so every trial would fail the integrity check."
            )
        });
        self.proofs.passes_with_solution = Some(self.prove(failed.chain(altered)));

        self.leftover_files = copy.diff()?.size.files;
        self.leftover_files.retain(|file| {
            !changed.contains(file) && prepared.hidden.paths().all(|hidden| hidden != *file)
        });
        if let Some(file) = prepared
            .outside(ScopeRule::Strict, &self.leftover_files)
            .first()
        {
            self.notes.push(format!(
                "The checks leave files such as {file} behind, so an agent that runs them would be out of scope. List them under `ignore`."
            ));
        }
        drop(copy);
        self.compare(
            &solved,
            &prepared.verify(contents, cancel)?,
            "with the solution",
        );
        Ok(())
    }

    fn probe(
        &mut self,
        prepared: &PreparedTask,
        goal: ProbeGoal,
        cancel: &Cancel,
    ) -> Result<(), BenchError> {
        let probed = match probe_contracts(prepared, goal, cancel)? {
            // A suite may exit with 0 while its report shows that the contracts fail.
            ProbeResult::Blind if self.proofs.fails_at_start == Some(true) => ProbeResult::Unknown,
            probed => probed,
        };
        self.proofs.sees_copy =
            (probed != ProbeResult::Unknown).then_some(probed == ProbeResult::SeesCopy);
        self.problems.splice(..0, explain(&probed));
        Ok(())
    }

    fn compare(&mut self, first: &Verification, second: &Verification, when: &str) {
        let disputed = first.disputed_by(second);
        let agree = self.prove(
            disputed
                .iter()
                .map(|name| format!("\"{name}\" passed once and failed once {when}.")),
        );
        self.proofs.repeatable = Some(agree && self.proofs.repeatable != Some(false));
    }

    /// Records `objections` as problems, and returns whether there were none.
    fn prove(&mut self, objections: impl IntoIterator<Item = String>) -> bool {
        let before = self.problems.len();
        self.problems.extend(objections);
        self.problems.len() == before
    }
}

/// The explanation, if the checks are shown not to test the copy.
pub(super) fn why_blind(
    prepared: &PreparedTask,
    cancel: &Cancel,
) -> Result<Option<String>, BenchError> {
    Ok(explain(&probe_contracts(
        prepared,
        ProbeGoal::FindFault,
        cancel,
    )?))
}

fn explain(probed: &ProbeResult) -> Option<String> {
    let evidence = match probed {
        ProbeResult::Unknown | ProbeResult::SeesCopy => return None,
        ProbeResult::LoadsOriginal(file) => format!(
            "they load {}, as happens after `pip install -e .` or `pip install .` in your own checkout. Give the task a `setup` that installs the copy \
             into an environment of its own, or put `PYTHONPATH=src` before the command.",
            file.display()
        ),
        ProbeResult::Blind => "a contract passes with every source file in it broken. It may be testing an installed version of the project.".to_owned(),
    };
    Some(format!(
        "The checks do not see the trial's copy: {evidence}"
    ))
}

/// Probes each contract's command, and returns the worst result.
fn probe_contracts(
    prepared: &PreparedTask,
    goal: ProbeGoal,
    cancel: &Cancel,
) -> Result<ProbeResult, BenchError> {
    let scratch = tempfile::tempdir().map_err(BenchError::Scratch)?;
    let report = format!("\"{}\"", scratch.path().join("report.xml").display());
    let suite = prepared
        .task
        .suite
        .iter()
        .map(|suite| suite.run.replace(PLACEHOLDER, &report));
    let files = Vec::from_iter(prepared.snapshot().files.iter().cloned());
    let mut found = ProbeResult::Unknown;
    for command in suite.chain(
        prepared
            .task
            .contracts
            .iter()
            .map(|check| check.run.clone()),
    ) {
        let copy = prepared.copy(CopyOptions::default(), cancel)?;
        prepared.hidden.lay_over(copy.path())?;
        let probe = GateProbe {
            copy: copy.path(),
            original: &prepared.origin,
            files: &files,
            backup: &scratch.path().join("backup"),
        };
        let gate = Gate::new(command)
            .timeout(prepared.task.check_timeout.0)
            .in_copy(copy.path());
        let run = |gate: &Gate| gate.run(copy.path(), cancel);
        let probed = match goal {
            ProbeGoal::Prove => probe.run(&gate, run)?.1,
            ProbeGoal::FindFault => match probe.watch(&gate, run)? {
                (_, Some(file)) => ProbeResult::LoadsOriginal(file),
                (intact, None) if intact.passed => probe.prove(&[], &gate, &intact, run)?,
                _ => ProbeResult::Unknown,
            },
        };
        match probed {
            _ if cancel.is_cancelled() => return Err(BenchError::Interrupted),
            ProbeResult::Unknown => {}
            ProbeResult::SeesCopy => found = ProbeResult::SeesCopy,
            blind => return Ok(blind),
        }
    }
    Ok(found)
}

impl PreparedTask {
    pub(super) fn solution(&self) -> Result<Option<Vec<u8>>, BenchError> {
        let read = |file: &Path| Ok(as_git_wrote(&fs::read(file).map_err(BenchError::at(file))?));
        self.task.solution.as_deref().map(read).transpose()
    }
}

/// Removes the BOM and the CRLF line ends that editors add to a patch. Git ends its header lines
/// with LF, so if the first line has a CR, an editor added one to every line. Otherwise a CR
/// belongs to the patched file.
fn as_git_wrote(saved: &[u8]) -> Vec<u8> {
    let saved = saved.strip_prefix("\u{feff}".as_bytes()).unwrap_or(saved);
    let lines = || saved.split_inclusive(|byte| *byte == b'\n');
    let converted = lines().next().is_some_and(|first| first.ends_with(b"\r\n"));
    let mut patch = Vec::new();
    for line in lines() {
        let bare = line.strip_suffix(b"\r\n").filter(|_| converted);
        patch.extend(bare.or(line.strip_suffix(b"\n")).unwrap_or(line));
        patch.push(b'\n');
    }
    patch
}
