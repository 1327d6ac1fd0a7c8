//! Proves, without any agent, that a task can tell a solution from its start.

use std::fs;

use serde::Serialize;

use super::stage::{Stage, Verification, last_words};
use super::trial::{Axis, ScopeRule};
use super::{BenchError, Stages};
use crate::sys::process::Cancel;

#[derive(Debug, Serialize)]
pub struct Validation {
    pub ok: bool,
    pub tasks: Vec<TaskValidation>,
}

#[derive(Debug, Serialize)]
pub struct TaskValidation {
    pub name: String,
    pub ok: bool,
    #[serde(flatten)]
    pub proofs: Proofs,
    /// Why a proof failed.
    pub problems: Vec<String>,
    /// What leaves the task usable, but could mislead.
    pub notes: Vec<String>,
}

/// Each is `None` if it could not be tried.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Proofs {
    pub fails_at_start: Option<bool>,
    pub passes_with_solution: Option<bool>,
    pub repeatable: Option<bool>,
    pub within_scope: Option<bool>,
}

/// Validates every task, and tells `begin` the name of each as its turn comes.
pub fn validate(
    stages: &Stages,
    cancel: &Cancel,
    begin: impl Fn(&str),
) -> Result<Validation, BenchError> {
    let mut tasks = Vec::new();
    for stage in &stages.all {
        let name = stage.task.name.as_str().to_owned();
        begin(&name);
        let mut task = TaskValidation {
            name,
            ok: false,
            proofs: Proofs::default(),
            problems: Vec::new(),
            notes: Vec::new(),
        };
        match task
            .try_start(stage, cancel)
            .and_then(|()| task.try_solution(stage, cancel))
        {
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
        tasks.push(task);
    }
    Ok(Validation {
        ok: tasks.iter().all(|task| task.ok),
        tasks,
    })
}

impl TaskValidation {
    fn try_start(&mut self, stage: &Stage, cancel: &Cancel) -> Result<(), BenchError> {
        let start = stage.verify("start", &[], cancel)?;
        let vacuous = start.on(Axis::Function).filter_map(|checked| {
            let name = &checked.check.name;
            if checked.result.passed {
                Some(format!("The contract \"{name}\" passes before any work is done. Tighten it, or make it a regression."))
            } else {
                let unprovable = checked.result.could_not_start() && stage.task.solution.is_none();
                unprovable.then(|| format!("The contract \"{name}\" cannot be started:\n{}", last_words(&checked.result)))
            }
        });
        self.proofs.fails_at_start = Some(self.prove(vacuous));
        for checked in start
            .on(Axis::Regression)
            .filter(|checked| !checked.result.passed)
        {
            self.notes.push(format!(
                "The regression \"{}\" fails before any work is done. Correct it, or make it a contract.",
                checked.check.name
            ));
        }
        self.compare(
            &start,
            &stage.verify("start again", &[], cancel)?,
            "at the start",
        );
        Ok(())
    }

    fn try_solution(&mut self, stage: &Stage, cancel: &Cancel) -> Result<(), BenchError> {
        let Some(file) = &stage.task.solution else {
            self.notes
                .push("Without a `solution`, nothing shows that the checks can pass.".to_owned());
            return Ok(());
        };
        let patch = as_git_wrote(&fs::read(file).map_err(BenchError::at(file))?);
        let copy = stage.copy("solution", &patch, cancel)?;
        let changed = copy.diff()?.size.files;
        let strays = stage.outside(ScopeRule::Related, &changed);
        let strays = strays
            .iter()
            .map(|file| format!("The solution changes {file}, which is outside the scope."));
        let within_scope = self.prove(strays);
        self.proofs.within_scope = Some(within_scope);
        if within_scope && let Some(file) = stage.outside(ScopeRule::Strict, &changed).first() {
            self.notes.push(format!("The solution changes the related file {file}, so it would itself fail the strict scope."));
        }

        let solved = stage.check(&copy, cancel)?;
        let failed = solved
            .checks
            .iter()
            .filter(|checked| !checked.result.passed)
            .map(|checked| {
                format!(
                    "\"{}\" fails with the solution:\n{}",
                    checked.check.name,
                    last_words(&checked.result)
                )
            });
        let altered = solved.altered.iter().map(|file| {
            format!(
                "The checks change the hidden file {file}, so every trial would lose its integrity."
            )
        });
        self.proofs.passes_with_solution = Some(self.prove(failed.chain(altered)));

        let mut litter = copy.diff()?.size.files;
        litter.retain(|file| {
            !changed.contains(file) && stage.hidden.paths().all(|hidden| hidden != *file)
        });
        if let Some(file) = stage.outside(ScopeRule::Strict, &litter).first() {
            self.notes.push(format!(
                "The checks leave files such as {file} behind, so an agent that runs them would be out of scope. List them under `ignore`."
            ));
        }
        drop(copy);
        self.compare(
            &solved,
            &stage.verify("solution again", &patch, cancel)?,
            "with the solution",
        );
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

    /// Notes the objections to a proof, and says whether there were none.
    fn prove(&mut self, objections: impl Iterator<Item = String>) -> bool {
        let before = self.problems.len();
        self.problems.extend(objections);
        self.problems.len() == before
    }
}

/// Undoes what editors do to a patch. git ends its own header lines with LF, so if the first has
/// a CR, every line was given one. Any other CR belongs to the patched file.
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
