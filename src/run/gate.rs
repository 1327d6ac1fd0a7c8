//! A gate: the user's own command, whose exit status decides whether work is done.

use std::ffi::OsString;
use std::path::Path;
use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::build_folder;
use crate::error::Hinted;
use crate::sys::process::{self, Cancel, Ending, ProcessError, Supervised};
use crate::sys::shell;

/// About 4,000 tokens: the output goes into the next attempt's prompt.
const OUTPUT_LIMIT: usize = 16 << 10;

#[derive(Debug, Clone)]
pub struct Gate {
    command: String,
    /// What the shell is given, if that is not the command as the user typed it.
    script: Option<String>,
    timeout: Duration,
    env: Vec<(&'static str, OsString)>,
}

/// Why a gate can never work.
#[derive(Debug, thiserror::Error)]
pub enum GateError {
    #[error("the gate is empty")]
    Empty,
    #[error("the command starts with `{0}`, which the shell does not know")]
    UnknownProgram(String),
}

impl Hinted for GateError {
    fn hint(&self) -> Option<String> {
        Some("give a command that works here, such as \"cargo test\"".into())
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct GateResult {
    pub passed: bool,
    /// `None` if the gate was stopped or killed.
    pub exit_code: Option<i32>,
    pub timed_out: bool,
    /// Both streams in the order written. Long output keeps its start and its end.
    pub output: String,
    #[serde(rename = "duration_seconds", with = "super::seconds")]
    pub duration: Duration,
}

impl GateResult {
    /// Whether the shell could not find or start the command, which is seldom an agent's fault.
    pub fn could_not_start(&self) -> bool {
        matches!(self.exit_code, Some(126 | 127 | 9009)) || self.unknown_to_cmd().is_some()
    }

    /// The program that Windows' shell could not find, if that two-line message ends the output.
    fn unknown_to_cmd(&self) -> Option<&str> {
        let message = self.output.lines().nth_back(1).filter(|_| !self.passed)?;
        shell::windows::unrecognized_program(message)
    }
}

impl Gate {
    pub fn new(command: impl Into<String>) -> Self {
        Self {
            command: command.into(),
            script: None,
            timeout: super::DEFAULT_TIMEOUT,
            env: Vec::new(),
        }
    }

    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    pub fn env(mut self, variable: &'static str, value: impl Into<OsString>) -> Self {
        self.env.push((variable, value.into()));
        self
    }

    /// For a gate that runs in `copy`, and must not use what was built from other files.
    pub fn in_copy(self, copy: &Path) -> Self {
        let variables = build_folder::prepare(copy).into_iter();
        variables.fold(self, |gate, (name, folder)| gate.env(name, folder))
    }

    /// Runs `script`, and still shows the command.
    pub fn running(mut self, script: String) -> Self {
        self.script = Some(script);
        self
    }

    /// A hash that identifies the gate without revealing its command.
    pub fn digest(&self) -> String {
        format!("{:016x}", xxh3_64(self.command.trim().as_bytes()))
    }

    /// Catches a mistyped command before any attempt is paid for. A path is not checked, because
    /// the job may create it.
    pub fn check(&self) -> Result<(), GateError> {
        let first = self
            .command
            .split_whitespace()
            .next()
            .ok_or(GateError::Empty)?;
        let is_plain_name = first
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
        if is_plain_name && !process::shell_knows(first) {
            return Err(GateError::UnknownProgram(first.to_owned()));
        }
        Ok(())
    }

    /// The gate's first word, if `result` shows only that the shell could not start it. More
    /// attempts cannot fix that, unless the job is meant to write that script.
    pub fn unstartable(&self, result: &GateResult) -> Option<&str> {
        let program = self.command.split_whitespace().next()?;
        let lines = result.output.lines().count();
        let is_sole_complaint = match result.unknown_to_cmd() {
            // cmd ends a program's name at a slash.
            Some(unknown) => lines == 2 && program.split('/').next() == Some(unknown),
            None => lines == 1 && result.output.contains(&format!("{program}:")),
        };
        (result.could_not_start() && is_sole_complaint).then(|| program.trim_start_matches("./"))
    }

    /// A program that the gate needs and the shell could not find, such as a test runner that is
    /// not installed.
    pub fn unknown_program(result: &GateResult) -> Option<&str> {
        if let Some(program) = result.unknown_to_cmd() {
            return Some(program);
        }
        let complaint = result.output.lines().rev().find_map(|line| {
            let ending = |words| line.strip_suffix(words);
            ending(": not found").or_else(|| ending(": command not found"))
        })?;
        let program = complaint.rsplit(' ').next()?.trim_start_matches("./");
        result.could_not_start().then_some(program)
    }

    /// Whether the gate is obviously meant to always pass.
    pub fn is_no_op(&self) -> bool {
        ["true", ":", "exit 0"].contains(&self.command.trim())
    }

    /// A file, module or target that the command names and that is missing according to `result`.
    pub fn missing_file(&self, result: &GateResult, dir: &Path) -> Option<&str> {
        static COMPLAINT: LazyLock<Regex> = LazyLock::new(|| {
            let phrases = "not found|no such file|no module named|no test target|does not exist|no rule to make\
                           |missing script|(can.?t|cannot|could not) (find|open)";
            Regex::new(&format!("(?i){phrases}")).expect("the pattern is a valid literal")
        });
        let complaints = result
            .output
            .lines()
            .filter(|line| COMPLAINT.is_match(line));
        // A line that quotes the command, or gives a place in a file, is about something else.
        let subjects: Vec<_> = complaints
            .filter(|line| !line.contains(&self.command))
            .flat_map(|line| line.split([' ', '\'', '"', '`']))
            .map(|word| word.trim_end_matches([':', '.', ',']))
            .collect();
        let is_named = |word: &str| {
            subjects.iter().any(|subject| {
                subject
                    .strip_suffix(word)
                    .is_some_and(|rest| rest.is_empty() || rest.ends_with('/'))
            })
        };
        let words: Vec<_> = self.words().collect();
        let mut names = words.windows(2).filter_map(|pair| {
            let name = pair[1].trim_start_matches("./");
            let is_path = name.contains(['/', '.']) && !name.starts_with('-') && name != ".";
            (is_path || ["-m", "--test", "make"].contains(&pair[0])).then_some(name)
        });
        names.find(|name| !result.passed && is_named(name) && !dir.join(name).exists())
    }

    /// The command's words, roughly as the shell would split them.
    pub fn words(&self) -> impl Iterator<Item = &str> {
        let is_separator = |c: char| c.is_whitespace() || "'\";&|()".contains(c);
        self.command
            .split(is_separator)
            .filter(|word| !word.is_empty())
    }

    pub fn command(&self) -> &str {
        &self.command
    }

    pub fn run(&self, dir: &Path, cancel: &Cancel) -> Result<GateResult, ProcessError> {
        let mut command = process::shell(self.script.as_ref().unwrap_or(&self.command));
        command.current_dir(dir).envs(self.env.clone());
        let finished = Supervised::new(command)
            .merge_streams()
            .output_limit(OUTPUT_LIMIT)
            .timeout(self.timeout)
            .cancel(cancel)
            .run()?;
        Ok(GateResult {
            passed: finished.ending.success(),
            exit_code: finished.ending.code(),
            timed_out: finished.ending == Ending::TimedOut,
            output: anstream::adapter::strip_str(&finished.stdout).to_string(),
            duration: finished.elapsed,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn failure(output: &str) -> GateResult {
        GateResult {
            passed: false,
            exit_code: Some(1),
            timed_out: false,
            output: output.to_owned(),
            duration: Duration::ZERO,
        }
    }

    fn missing(command: &str, output: &str) -> Option<String> {
        Gate::new(command)
            .missing_file(&failure(output), Path::new("nowhere"))
            .map(str::to_owned)
    }

    #[test]
    fn a_gate_that_cmd_does_not_know_is_told_from_a_failing_test() {
        let message = "'pytset' is not recognized as an internal or external command,\r\n\
                       operable program or batch file.\r\n";
        let mistyped = failure(message);
        assert_eq!(
            Gate::new("pytset -q").unstartable(&mistyped),
            Some("pytset")
        );
        assert_eq!(Gate::new("npm test").unstartable(&mistyped), None);
        assert_eq!(Gate::unknown_program(&mistyped), Some("pytset"));
        assert!(!failure(&format!("{message}1 test failed\r\n")).could_not_start());
    }

    #[test]
    fn a_file_that_the_gate_cannot_find_is_named() {
        for (command, output) in [
            (
                "pytest -q tests/tset.py",
                "ERROR: file or directory not found: tests/tset.py",
            ),
            (
                "python3 tset.py",
                "python3: can't open file '/app/tset.py': [Errno 2] No such file or directory",
            ),
            (
                "python3 -m unittest tests.tset",
                "ModuleNotFoundError: No module named 'tests.tset'",
            ),
            (
                "python3 -m pytest",
                "/usr/bin/python3: No module named pytest",
            ),
            (
                "cd tests && node tset.js",
                "Error: Cannot find module '/app/tests/tset.js'",
            ),
            (
                "cargo test --test my_tset",
                "error: no test target named `my_tset` in default-run packages",
            ),
        ] {
            assert_eq!(
                missing(command, output).as_deref(),
                command.rsplit(' ').next()
            );
        }
    }

    #[test]
    fn a_test_that_cannot_find_something_else_is_an_ordinary_failure() {
        for (command, output) in [
            (
                "pytest tests/test_a.py",
                "FAILED tests/test_a.py::test_load - No such file or directory",
            ),
            (
                "node a.test.js",
                "Error: Cannot find module './a'\n- /app/a.test.js",
            ),
            (
                "pytest tests/test_a.py",
                "tests/test_a.py:3: No module named 'a'",
            ),
            ("npm test", "test: user not found"),
        ] {
            assert_eq!(missing(command, output), None, "{output}");
        }
    }
}
