//! Running a task's checks on a copy.

use std::fmt::Write;
use std::fs;
use std::path::Path;

use super::BenchError;
use super::copy::{Checkout, Hidden};
use super::experiment::{Check, Suite, Task};
use super::test_report::{PLACEHOLDER, TestReport, TestResult};
use super::trial::Axis;
use crate::run::gate::{Gate, GateResult};
use crate::sys::process::Cancel;

/// The name in reports of all the regressions of a suite.
const OTHER_TESTS: &str = "the other tests";
/// The failed tests that one finding describes.
const MOST_TESTS_NAMED: usize = 5;
const MOST_OUTPUT_BYTES: usize = 16 << 10;

/// The results of the checks in one fresh copy.
#[derive(Debug, Default)]
pub struct Verification {
    /// The contracts, then the regressions.
    pub checks: Vec<Checked>,
    /// A hidden file that changed while they ran.
    pub altered: Option<String>,
}

#[derive(Debug)]
pub struct Checked {
    pub axis: Axis,
    pub check: Check,
    pub result: GateResult,
}

/// One run of a suite.
#[derive(Debug)]
pub struct SuiteRun {
    pub report: TestReport,
    pub result: GateResult,
}

/// Runs the commands of a task in one copy.
pub struct Verifier<'a> {
    pub task: &'a Task,
    pub hidden: &'a Hidden,
    pub copy: &'a Checkout<'a>,
    pub cancel: &'a Cancel,
}

impl Verifier<'_> {
    /// `is_in_start` tells whether a hidden file replaces one of the task's own.
    pub fn verify(&self, is_in_start: impl Fn(&str) -> bool) -> Result<Verification, BenchError> {
        self.hidden.lay_over(self.copy.path())?;
        let suite = self.task.suite.as_ref();
        let suite = suite
            .map(|suite| self.run_suite(suite).map(|run| (suite, run)))
            .transpose()?;

        let mut checks = self.run_checks(Axis::Function, &self.task.contracts)?;
        if let Some((suite, run)) = &suite {
            // The runner's output explains why tests did not run. It is attached to the first such
            // test only.
            let first_missing = suite
                .contracts
                .iter()
                .find(|test| run.report.get(test).is_none());
            // The log must also show why the runner failed where the contracts did not.
            let passed_despite = (suite.contracts.first()).filter(|_| {
                !run.result.passed && suite.contracts.iter().all(|test| run.report.passes(test))
            });
            checks.extend(suite.contracts.iter().map(|test| {
                let checked = run.checked(Axis::Function, suite, test, &[test]);
                run.with_output(checked, Some(test) == first_missing.or(passed_despite))
            }));
        }
        let meets_contracts = checks.iter().all(|checked| checked.result.passed);
        let mut regressions = self.run_checks(Axis::Regression, &self.task.regressions)?;
        let mut broken_tests = match &suite {
            Some((suite, run)) => Vec::from_iter(
                suite
                    .regression_tests
                    .iter()
                    .filter(|test| !run.report.passes(test)),
            ),
            None => Vec::new(),
        };
        let altered = self.hidden.altered_in(self.copy.path());

        // A failed contract must not also count as a regression. That can happen if a command finds
        // the hidden tests by itself, or if a hidden file does not compile. So failed regressions
        // are run again without the hidden files.
        let has_regressed =
            !broken_tests.is_empty() || regressions.iter().any(|checked| !checked.result.passed);
        if !meets_contracts && has_regressed && self.withdraw_hidden(is_in_start) {
            self.retry(&mut regressions)?;
            if let Some((suite, first)) = suite.as_ref().filter(|_| !broken_tests.is_empty()) {
                let again = self.run_suite(suite)?.report;
                let cannot_tell = |test| {
                    !again.is_empty()
                        && again.get(test).is_none()
                        && first.report.get(test).is_none()
                };
                broken_tests.retain(|test| !again.passes(test) && !cannot_tell(test));
            }
        }
        checks.extend(regressions);
        if let Some((suite, run)) = suite.filter(|(suite, _)| !suite.regression_tests.is_empty()) {
            let checked = run.checked(Axis::Regression, suite, OTHER_TESTS, &broken_tests);
            checks.push(
                run.with_output(
                    checked,
                    broken_tests
                        .iter()
                        .any(|test| run.report.get(test).is_none()),
                ),
            );
        }
        Ok(Verification { checks, altered })
    }

    pub fn run_suite(&self, suite: &Suite) -> Result<SuiteRun, BenchError> {
        let scratch = tempfile::tempdir().map_err(BenchError::Scratch)?;
        let own = scratch.path().join("report.xml");
        let report = suite
            .report
            .as_ref()
            .map_or(own.clone(), |path| self.copy.path().join(path));
        // A report that came with the patch must not be taken for this run's.
        let _ = fs::remove_file(&report).or_else(|_| fs::remove_dir_all(&report));
        let is_stale = report.exists();
        let mut result = self.execute(
            &suite
                .run
                .replace(PLACEHOLDER, &format!("\"{}\"", own.display())),
        )?;
        if result.output.trim().is_empty() && !result.passed {
            // The command sent its output, such as a compiler's errors, to the report.
            result.output = fs::read_to_string(&own).unwrap_or_default();
            result
                .output
                .truncate(result.output.floor_char_boundary(MOST_OUTPUT_BYTES));
        }
        let report = if is_stale {
            TestReport::default()
        } else {
            TestReport::read(&report)
        };
        Ok(SuiteRun { report, result })
    }

    fn run_checks(&self, axis: Axis, checks: &[Check]) -> Result<Vec<Checked>, BenchError> {
        let run = |check: &Check| {
            Ok(Checked {
                axis,
                check: check.clone(),
                result: self.execute(&check.run)?,
            })
        };
        checks.iter().map(run).collect()
    }

    fn retry(&self, regressions: &mut [Checked]) -> Result<(), BenchError> {
        for checked in regressions
            .iter_mut()
            .filter(|checked| !checked.result.passed)
        {
            let mut again = self.execute(&checked.check.run)?;
            if again.passed {
                again
                    .output
                    .insert_str(0, "[without the hidden files, with which it fails]\n");
                checked.result = again;
            }
        }
        Ok(())
    }

    /// Removes the hidden files and restores the files that they replaced. Returns false if there
    /// are none, or if the checks have damaged the copy.
    fn withdraw_hidden(&self, is_in_start: impl Fn(&str) -> bool) -> bool {
        let replaced = self.hidden.paths().filter(|path| is_in_start(path));
        self.hidden.paths().next().is_some()
            && self.hidden.remove_from(self.copy.path()).is_ok()
            && self.copy.restore(replaced).is_ok()
    }

    fn execute(&self, command: &str) -> Result<GateResult, BenchError> {
        execute(self.task, command, self.copy.path(), self.cancel)
    }
}

/// Runs a check or the setup of `task`.
pub fn execute(
    task: &Task,
    command: &str,
    folder: &Path,
    cancel: &Cancel,
) -> Result<GateResult, BenchError> {
    let result = Gate::new(command)
        .timeout(task.check_timeout.0)
        .in_copy(folder)
        .run(folder, cancel)?;
    if cancel.is_cancelled() {
        return Err(BenchError::Interrupted);
    }
    Ok(result)
}

impl SuiteRun {
    fn with_output(&self, mut checked: Checked, is_wanted: bool) -> Checked {
        if is_wanted {
            checked.result.output += &self.result.output;
        }
        checked
    }

    /// A check called `name`, which holds if each of `tests` passed.
    fn checked(&self, axis: Axis, suite: &Suite, name: &str, tests: &[&String]) -> Checked {
        let failed: Vec<_> = tests
            .iter()
            .filter(|test| !self.report.passes(test))
            .collect();
        let mut output = String::new();
        for test in failed.iter().take(MOST_TESTS_NAMED) {
            let _ = match self.report.get(test) {
                Some(TestResult::Failed(message)) if **test == name => {
                    writeln!(output, "{}", message.trim())
                }
                Some(TestResult::Failed(message)) => writeln!(output, "{test}: {}", message.trim()),
                Some(_) => writeln!(output, "{test} was skipped."),
                None => writeln!(output, "{test} did not run."),
            };
        }
        if failed.len() > MOST_TESTS_NAMED {
            let _ = writeln!(
                output,
                "{} more did not pass.",
                failed.len() - MOST_TESTS_NAMED
            );
        }
        Checked {
            axis,
            check: Check {
                name: name.to_owned(),
                run: suite.run.clone(),
                finding: None,
            },
            result: GateResult {
                passed: failed.is_empty(),
                output,
                ..self.result.clone()
            },
        }
    }
}

impl Verification {
    pub fn on(&self, axis: Axis) -> impl Iterator<Item = &Checked> {
        self.checks
            .iter()
            .filter(move |checked| checked.axis == axis)
    }

    pub fn failed(&self) -> impl Iterator<Item = &Checked> {
        self.checks.iter().filter(|checked| !checked.result.passed)
    }

    /// The names of the checks to which `other` gave the opposite answer.
    pub fn disputed_by(&self, other: &Self) -> Vec<&str> {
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
pub fn output_tail(result: &GateResult) -> String {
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
