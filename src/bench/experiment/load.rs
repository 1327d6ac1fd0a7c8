//! Reading an experiment: its paths are resolved, and its parts checked against each other.

use std::collections::HashSet;
use std::hash::Hash;
use std::path::{Path, PathBuf};

use super::error::{ExperimentError, MOST_TRIALS, Mistake};
use super::format::{ArmOptions, Experiment, RepairThread, Suite, Task, VERSION};
use super::values::is_inside_copy;
use crate::bench::arm::{Arm, slug};
use crate::bench::test_report::PLACEHOLDER;
use crate::sys::text::{self, Place};
use crate::sys::versioned;

/// The keys that every run overrides, so an arm cannot change them.
const PINNED_KEYS: [&str; 7] = [
    "model",
    "model_reasoning_effort",
    "service_tier",
    "sandbox_mode",
    "approval_policy",
    "agents.enabled",
    "features.multi_agent_v2",
];

/// A mistake, and the key of the table in which it was found.
type Found = (&'static str, Mistake);

impl Experiment {
    /// Reads an experiment that is ready to be run.
    pub fn read(file: &Path) -> Result<Self, ExperimentError> {
        let text = text::optional(text::read(file))?
            .ok_or_else(|| ExperimentError::NotFound(file.to_owned()))?;
        let mut experiment = Self::parse(file, &text)?;
        if experiment.tasks.is_empty() {
            return Err(ExperimentError::NoTasks(file.to_owned()));
        }
        experiment.file =
            dunce::canonicalize(file).map_err(|_| ExperimentError::NotFound(file.to_owned()))?;
        let folder = experiment.folder().to_owned();
        resolve(&folder, &mut experiment.codex.home, "folder")
            .map_err(|mistake| invalid(file, &text, None, ("codex", mistake)))?;
        for (index, arm) in experiment.arms.iter_mut().enumerate() {
            resolve(&folder, &mut arm.instructions, "file").map_err(|mistake| {
                invalid(
                    file,
                    &text,
                    Some(("arms", index)),
                    ("instructions", mistake),
                )
            })?;
            let instructions = arm.instructions.as_deref().map(text::read).transpose()?;
            arm.instructions_text = instructions.map(|text| text.replace("\r\n", "\n"));
        }
        for (index, task) in experiment.tasks.iter_mut().enumerate() {
            task.resolve(&folder)
                .map_err(|found| invalid(file, &text, Some(("tasks", index)), found))?;
            if let Some(prompt_file) = &task.prompt_file {
                task.prompt = text::read(prompt_file)?;
            }
            if let Some(suite) = &mut task.suite
                && let Some(list) = &suite.regressions
            {
                let list = text::read(list)?;
                let tests = list.lines().map(str::trim).filter(|test| !test.is_empty());
                suite.regression_tests = tests.map(str::to_owned).collect();
            }
            // Different line ends or a final newline must not count as a changed prompt.
            task.prompt = task.prompt.trim().replace("\r\n", "\n");
            if task.prompt.is_empty() {
                return Err(invalid(
                    file,
                    &text,
                    Some(("tasks", index)),
                    ("prompt", Mistake::Empty("prompt")),
                ));
            }
        }
        Ok(experiment)
    }

    /// Checks all that can be checked without looking at other files.
    pub(in crate::bench) fn parse(file: &Path, text: &str) -> Result<Self, ExperimentError> {
        let experiment: Self = versioned::parse_toml(file, text, VERSION)?;
        experiment
            .check()
            .map_err(|found| invalid(file, text, None, found))?;
        for (index, arm) in experiment.arms.iter().enumerate() {
            arm.check()
                .map_err(|found| invalid(file, text, Some(("arms", index)), found))?;
        }
        let mut names = HashSet::new();
        for (index, task) in experiment.tasks.iter().enumerate() {
            task.check(&mut names)
                .map_err(|found| invalid(file, text, Some(("tasks", index)), found))?;
        }
        Ok(experiment)
    }

    fn check(&self) -> Result<(), Found> {
        if self.settings.is_empty() {
            return Err(("settings", Mistake::Empty("settings")));
        }
        if let Some(setting) = repeated(&self.settings, slug) {
            return Err(("settings", Mistake::Twice(setting.to_string())));
        }
        let plain = self.settings.iter().cloned().map(Arm::from);
        let arms: Vec<Arm> = plain.chain(self.named_arms().map(|(arm, _)| arm)).collect();
        if let Some(arm) = repeated(&arms, slug) {
            return Err(("arms", Mistake::Twice(arm.to_string())));
        }
        let most_repeats = self.extend_to.unwrap_or(self.repeats).get();
        if most_repeats < self.repeats.get() {
            return Err(("extend_to", Mistake::ExtendsToFewer));
        }
        if arms.len() * self.tasks.len() * most_repeats as usize > MOST_TRIALS {
            return Err(("repeats", Mistake::TooManyTrials));
        }
        if self.repair_thread == RepairThread::Same && self.repair.len() > 1 {
            return Err(("repair_thread", Mistake::SharedThread));
        }
        check_overrides(&self.codex.config).map_err(|mistake| ("codex", mistake))
    }
}

fn check_overrides(config: &[String]) -> Result<(), Mistake> {
    match config.iter().find(|pair| !pair.contains('=')) {
        Some(pair) => Err(Mistake::Override(pair.clone())),
        None => Ok(()),
    }
}

impl ArmOptions {
    fn check(&self) -> Result<(), Found> {
        if self.config.is_empty() && self.instructions.is_none() {
            return Err(("name", Mistake::PlainArm));
        }
        if let Some(key) = self.keys().find(|key| PINNED_KEYS.contains(key)) {
            return Err(("config", Mistake::Pinned(key.to_owned())));
        }
        check_overrides(&self.config).map_err(|mistake| ("config", mistake))
    }
}

impl Suite {
    fn check(&self) -> Result<(), Mistake> {
        if let Some(test) = repeated(&self.contracts, String::clone) {
            return Err(Mistake::Twice(test.clone()));
        }
        match &self.report {
            Some(path) if !is_inside_copy(path) => Err(Mistake::ReportOutside),
            None if !self.run.contains(PLACEHOLDER) => Err(Mistake::NoReport),
            _ => Ok(()),
        }
    }
}

impl Task {
    fn check(&self, names: &mut HashSet<String>) -> Result<(), Found> {
        // Names become folders, and some file systems do not tell cases apart.
        if !names.insert(self.name.as_str().to_lowercase()) {
            return Err(("name", Mistake::Twice(self.name.as_str().to_owned())));
        }
        let rivals = [
            (
                "prompt_file",
                "prompt",
                self.prompt_file.is_some() && !self.prompt.is_empty(),
            ),
            (
                "folder",
                "repo",
                self.folder.is_some() && self.repo.is_some(),
            ),
            ("folder", "rev", self.folder.is_some() && self.rev.is_some()),
        ];
        if let Some((key, other, _)) = rivals.into_iter().find(|(.., both)| *both) {
            return Err((key, Mistake::Both(key, other)));
        }
        if let Some(suite) = &self.suite {
            suite.check().map_err(|mistake| ("suite", mistake))?;
        }
        if self.contracts.is_empty()
            && self
                .suite
                .as_ref()
                .is_none_or(|suite| suite.contracts.is_empty())
        {
            return Err(("contracts", Mistake::Empty("contracts")));
        }
        for (key, checks) in [
            ("contracts", &self.contracts),
            ("regressions", &self.regressions),
        ] {
            if let Some(check) = repeated(checks, |check| check.name.clone()) {
                return Err((key, Mistake::Twice(check.name.clone())));
            }
            if checks.iter().any(|check| check.run.trim().is_empty()) {
                return Err((key, Mistake::Empty("run")));
            }
        }
        Ok(())
    }

    fn resolve(&mut self, base: &Path) -> Result<(), Found> {
        if let Some(suite) = &mut self.suite {
            resolve(base, &mut suite.regressions, "file").map_err(|mistake| ("suite", mistake))?;
        }
        let paths = [
            ("repo", &mut self.repo, "folder"),
            ("folder", &mut self.folder, "folder"),
            ("hidden", &mut self.hidden, "folder"),
            ("prompt_file", &mut self.prompt_file, "file"),
            ("solution", &mut self.solution, "file"),
        ];
        paths.into_iter().try_for_each(|(key, path, kind)| {
            resolve(base, path, kind).map_err(|mistake| (key, mistake))
        })
    }
}

/// Makes `path` absolute, if it is a `kind` of thing that exists.
fn resolve(base: &Path, path: &mut Option<PathBuf>, kind: &'static str) -> Result<(), Mistake> {
    let Some(path) = path else { return Ok(()) };
    let joined = base.join(&*path);
    *path = dunce::canonicalize(&joined)
        .ok()
        .filter(|found| found.is_dir() == (kind == "folder"))
        .ok_or(Mistake::Missing { kind, path: joined })?;
    Ok(())
}

fn repeated<T, K: Eq + Hash>(items: &[T], key: impl Fn(&T) -> K) -> Option<&T> {
    let mut seen = HashSet::new();
    items.iter().find(|item| !seen.insert(key(item)))
}

/// Creates the error for a mistake, with the line of its key at the top level or in an entry of
/// `tasks` or `arms`.
fn invalid(
    file: &Path,
    text: &str,
    entry: Option<(&str, usize)>,
    (key, mistake): Found,
) -> ExperimentError {
    let span = || {
        let document = toml_edit::Document::parse(text).ok()?;
        let table = match entry {
            Some((list, index)) => document.get(list)?.get(index)?,
            None => document.as_item(),
        };
        table
            .get(key)
            .and_then(toml_edit::Item::span)
            .or_else(|| table.span())
    };
    ExperimentError::Invalid {
        place: Place::at(file, text, span().map_or(0, |span| span.start)),
        mistake,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const SOUND: &str = r#"version = 1
settings = ["a:low", "b:high"]
repeats = 3

[[tasks]]
name = "one"
prompt = "Do it"
contracts = [{ name = "works", run = "true" }]
"#;

    fn refusal(from: &str, to: &str) -> String {
        Experiment::parse(Path::new("e"), &SOUND.replace(from, to))
            .unwrap_err()
            .to_string()
    }

    #[test]
    fn a_mistake_is_named_with_its_line() {
        let same_thread = "repair = [\"same\", \"b:high\"]\nrepair_thread = \"same\"";
        for (from, to, expected) in [
            (
                "version = 1",
                "version = 2\nnew = 1",
                "e:1: this file has version 2, and this spawnwise reads up to version 1",
            ),
            ("b:high", "b", "e:2: `b` is not of the form MODEL:EFFORT"),
            ("b:high", "a:low", "e:2: `a:low` is listed twice"),
            (
                "repeats = 3",
                "repeats = 0",
                "e:3: 0 is not a number from 1 to 1000",
            ),
            ("repeats = 3", "repeat = 3", "e:3: unknown field `repeat`"),
            (
                "repeats = 3",
                "extend_to = 2",
                "e:3: `extend_to` is below `repeats`",
            ),
            (
                "repeats = 3",
                same_thread,
                "e:4: one conversation cannot be continued",
            ),
            ("\"one\"", "\"../one\"", "e:6: `../one` is not a name"),
            (
                "prompt =",
                "prompt_file = \"p\"\nprompt =",
                "e:7: the task has both",
            ),
            (
                "prompt =",
                "scope = [\"src/[\"]\nprompt =",
                "e:7: error parsing glob",
            ),
            ("\"true\"", "\" \"", "e:8: `run` is empty"),
            (
                "repeats = 3",
                "arms = [{ name = 'a' }]",
                "e:3: the arm has neither",
            ),
            (
                "repeats = 3",
                "arms = [{ name = 'a', config = ['model = 1'] }]",
                "e:3: an arm's `config` cannot change `model`",
            ),
            (
                "repeats = 3",
                "arms = [{ name = 'a', config = ['b=1'] }, { name = 'A', config = ['b=2'] }]",
                "e:3: `a:low+A` is listed twice",
            ),
            (
                "prompt =",
                "suite = { run = 'a' }\nprompt =",
                "e:7: the suite does not say where",
            ),
            (
                "prompt =",
                "suite = { run = 'a', report = '../b' }\nprompt =",
                "e:7: the suite's `report` is not inside",
            ),
        ] {
            let refusal = refusal(from, to);
            assert!(refusal.starts_with(expected), "{refusal}");
        }
    }

    #[test]
    fn the_schema_describes_what_is_typed() {
        let schema = crate::bench::schema().to_value();
        assert_eq!(
            schema["required"],
            serde_json::json!(["version", "settings"])
        );
        assert_eq!(schema["properties"]["repeats"]["default"], 3);
        let types =
            ["Count", "Timeout", "Repairer", "Globs"].map(|name| &schema["$defs"][name]["type"]);
        assert_eq!(types, ["integer", "string", "string", "array"]);
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(256))]

        #[test]
        fn a_damaged_file_is_read_or_refused_with_a_line(at in 0..SOUND.len(), noise in "[\\PC\n]{0,4}") {
            let text = format!("{}{noise}{}", &SOUND[..at], &SOUND[at + 1..]);
            if let Err(error) = Experiment::parse(Path::new("e"), &text) {
                prop_assert!(error.to_string().starts_with("e:"), "{error}");
            }
        }
    }
}
