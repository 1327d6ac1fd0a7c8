//! Runs a commit as a task in a temporary folder, to sort its tests and validate it.

use std::collections::BTreeSet;
use std::path::Path;

use super::commit::{Checks, Commit, NewTask, TaskOptions};
use super::prompt::PromptReview;
use crate::bench::experiment::Suite;
use crate::bench::judge::names;
use crate::bench::prepared::{CopyOptions, PreparedTask};
use crate::bench::test_report::{self, TestReport};
use crate::bench::validate::{TaskValidation, why_blind};
use crate::bench::verification::{SuiteRun, output_tail};
use crate::bench::{BenchError, Experiment, PreparedTasks};
use crate::policy::Policy;
use crate::sys::process::Cancel;

/// The result of checking a commit.
#[derive(Debug)]
pub struct CommitCheck {
    pub checks: Checks,
    pub prompt: PromptReview,
    /// Why the commit is not a valid task, if the check found a reason.
    pub problem: Option<String>,
    pub notes: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Depth {
    /// Runs no command.
    Read,
    /// Runs the tests only to sort them into contracts and regressions.
    Split,
    Validate,
}

impl CommitCheck {
    pub fn of(
        commit: &Commit,
        request: &TaskOptions,
        depth: Depth,
        cancel: &Cancel,
    ) -> Result<Self, BenchError> {
        let scratch = tempfile::tempdir().map_err(BenchError::Scratch)?;
        let file = scratch.path().join("bench.toml");
        NewTask::draft(
            commit,
            "scan",
            &file,
            request,
            &Checks::default(),
            &Policy::built_in(),
        )?
        .write()?;
        let experiment = Experiment::read(&file)?;
        let mut prepared_tasks = match PreparedTasks::prepare(&experiment, None) {
            Err(BenchError::Task { source, .. }) if !cancel.is_cancelled() => {
                return Ok(Self::failed(
                    commit,
                    format!("It cannot be prepared: {source}."),
                ));
            }
            other => other?,
        };
        let prepared = &mut prepared_tasks.all[0];

        let mut commit_check = Self {
            checks: Checks::default(),
            prompt: PromptReview::of(prepared)?,
            problem: None,
            notes: Vec::new(),
        };
        match suite_for(request) {
            None => {}
            Some(_) if depth == Depth::Read => commit_check.notes.push(
                "A dry run does not run the tests. In a real run, each test that the commit makes pass becomes a contract.".to_owned(),
            ),
            Some(suite) => match commit_check.split(prepared, suite, cancel) {
                Err(BenchError::Setup { output, .. }) => {
                    commit_check.problem = Some(format!("The setup command fails:\n{output}"))
                }
                Err(BenchError::Patch(cause)) if !cancel.is_cancelled() => {
                    commit_check.problem = Some(format!("The solution does not apply to the start: {cause}"))
                }
                other => other?,
            },
        }
        if let Some(suite) = &commit_check.checks.suite {
            (prepared.task.contracts, prepared.task.suite) = (Vec::new(), Some(suite.clone()));
        }
        if depth == Depth::Validate && commit_check.problem.is_none() {
            let validation = TaskValidation::of(prepared, cancel)?;
            commit_check.problem = validation.problems.into_iter().next();
            commit_check.checks.ignore = ignore_patterns(prepared, &validation.leftover_files);
        }
        Ok(commit_check)
    }

    /// What is known of a commit whose start cannot be prepared.
    fn failed(commit: &Commit, problem: String) -> Self {
        Self {
            checks: Checks::default(),
            prompt: PromptReview::with_names(&commit.message, &[]),
            problem: Some(problem),
            notes: Vec::new(),
        }
    }

    /// Makes a contract of each test that the commit makes pass, and a regression of each that passed before.
    fn split(
        &mut self,
        prepared: &PreparedTask,
        mut suite: Suite,
        cancel: &Cancel,
    ) -> Result<(), BenchError> {
        let solution = prepared.solution()?.unwrap_or_default();
        let run = |patch: &[u8], with_hidden: bool| -> Result<SuiteRun, BenchError> {
            let copy = prepared.copy(
                CopyOptions {
                    patch,
                    ..CopyOptions::default()
                },
                cancel,
            )?;
            if with_hidden {
                prepared.hidden.lay_over(copy.path())?;
            }
            prepared.verifier(&copy, cancel).run_suite(&suite)
        };
        let solved = run(&solution, true)?;
        if solved.report.passing().next().is_none() {
            if solved.result.passed {
                self.notes.push(
                    "The command wrote no report of single tests, so the whole command is one contract."
                        .to_owned(),
                );
            } else {
                self.problem = Some(format!(
                    "No test passes at the commit:\n{}",
                    output_tail(&solved.result)
                ));
            }
            return Ok(());
        }
        let start = run(&[], true)?.report;
        let is_complete = solved
            .report
            .passing()
            .all(|test| start.get(&test).is_some());
        let old = if is_complete {
            TestReport::default()
        } else {
            run(&[], false)?.report
        };

        // A test inside the solution's source files, as is usual in Rust, will not be in the
        // agent's copy.
        let solution = String::from_utf8_lossy(&solution);
        let is_solutions_own = |test: &str| {
            let name = test.rsplit("::").next().unwrap_or(test);
            let name = name.rsplit_once(" (").map_or(name, |(name, _)| name);
            let has_name = |text| names(text, name);
            old.get(test).is_none()
                && has_name(&solution)
                && !prepared.hidden.sources().any(has_name)
        };
        let mut blocked = Vec::new();
        for test in solved.report.passing() {
            let test = test.as_str();
            let list = match start.get(test) {
                Some(_) if start.passes(test) => &mut suite.regression_tests,
                Some(_) => &mut suite.contracts,
                None if old.passes(test) => &mut blocked,
                None if is_solutions_own(test) => continue,
                None => &mut suite.contracts,
            };
            list.push(test.to_owned());
        }
        // The `blocked` tests passed before, and fail at the start only because a hidden file does
        // not load. If no other test newly passes, as after a rename, making them load is the task.
        if suite.contracts.is_empty() {
            suite.contracts = blocked;
        } else {
            suite.regression_tests.extend(blocked);
        }
        if suite.contracts.is_empty() {
            let why_blind = why_blind(prepared, cancel)?;
            self.problem = Some(
                why_blind
                    .unwrap_or("No test fails before the commit and passes after it.".to_owned()),
            );
        } else {
            self.checks.suite = Some(suite);
        }
        Ok(())
    }
}

/// The one test command as a suite, if it can report single tests.
pub fn suite_for(request: &TaskOptions) -> Option<Suite> {
    let [command] = &request.tests[..] else {
        return None;
    };
    let run = match request.junit {
        Some(_) => command.clone(),
        None => test_report::with_report(command)?,
    };
    Some(Suite {
        run,
        report: request.junit.clone(),
        ..Suite::default()
    })
}

/// `.gitignore` lines for `leftover_files`. Each names the topmost part of a path that is not in
/// the starting files.
fn ignore_patterns(prepared: &PreparedTask, leftover_files: &[String]) -> BTreeSet<String> {
    let files = &prepared.snapshot().files;
    let is_known = |path: &str| files.iter().any(|file| Path::new(file).starts_with(path));
    let pattern = |file: &String| {
        let ends = file
            .match_indices('/')
            .map(|(end, _)| end)
            .chain([file.len()]);
        let new = ends.map(|end| &file[..end]).find(|path| !is_known(path))?;
        Some(format!("/{new}"))
    };
    leftover_files.iter().filter_map(pattern).collect()
}
