//! Reading an experiment: its paths are resolved, and its parts checked against each other.

use std::collections::HashSet;
use std::hash::Hash;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::{Experiment, RepairThread, Task, VERSION};
use crate::bench::{BenchError, schedule};
use crate::sys::text::{self, Place};

/// Far above what anybody could pay for.
const MOST_TRIALS: usize = 100_000;

/// What is wrong with an experiment that parses.
#[derive(Debug, thiserror::Error)]
pub enum Mistake {
    #[error("this spawnwise reads experiments of version {VERSION}, not {0}")]
    Version(u32),
    #[error("`{0}` is empty")]
    Empty(&'static str),
    #[error("`{0}` is there twice")]
    Twice(String),
    #[error("`extend_to` is below `repeats`")]
    ExtendsToFewer,
    #[error("that makes more than {MOST_TRIALS} trials")]
    TooManyTrials,
    #[error("one conversation cannot be continued by several repairs")]
    SharedThread,
    #[error("`{0}` is not of the form KEY=VALUE")]
    Override(String),
    #[error("the task has both `{0}` and `{1}`")]
    Both(&'static str, &'static str),
    #[error("there is no {kind} {}", .path.display())]
    Missing { kind: &'static str, path: PathBuf },
}

impl Mistake {
    pub fn remedy(&self) -> &'static str {
        match self {
            Self::Version(_) => "upgrade spawnwise, or correct the version",
            Self::Empty(_) => "fill it in; `spawnwise bench init --dry-run` shows an example",
            Self::Twice(_) => "remove or rename one of them",
            Self::ExtendsToFewer => "raise it, or leave it out",
            Self::TooManyTrials => "lower `repeats`",
            Self::SharedThread => "keep one entry in `repair`, or set `repair_thread = \"fresh\"`",
            Self::Override(_) => "write it as you would after `codex -c`",
            Self::Both(..) => "keep one of them",
            Self::Missing { .. } => "paths are relative to the experiment's file",
        }
    }
}

/// A mistake, and the key of the table in which it was found.
type Found = (&'static str, Mistake);

impl Experiment {
    /// Reads an experiment that is ready to be run.
    pub fn read(file: &Path) -> Result<Self, BenchError> {
        let text = text::optional(text::read(file))?
            .ok_or_else(|| BenchError::NoExperiment(file.to_owned()))?;
        let mut experiment = Self::parse(file, &text)?;
        if experiment.tasks.is_empty() {
            return Err(BenchError::NoTasks(file.to_owned()));
        }
        experiment.file = dunce::canonicalize(file).map_err(BenchError::at(file))?;
        let folder = experiment.folder().to_owned();
        resolve(&folder, &mut experiment.codex.home, "folder")
            .map_err(|mistake| invalid(file, &text, None, ("codex", mistake)))?;
        for (index, task) in experiment.tasks.iter_mut().enumerate() {
            task.resolve(&folder)
                .map_err(|found| invalid(file, &text, Some(index), found))?;
            if let Some(prompt_file) = &task.prompt_file {
                task.prompt = text::read(prompt_file)?;
            }
            // An editor's line ends and final newline do not make another experiment.
            task.prompt = task.prompt.trim().replace("\r\n", "\n");
            if task.prompt.is_empty() {
                return Err(invalid(
                    file,
                    &text,
                    Some(index),
                    ("prompt", Mistake::Empty("prompt")),
                ));
            }
        }
        Ok(experiment)
    }

    /// Checks all that can be checked without looking at other files.
    pub(in crate::bench) fn parse(file: &Path, text: &str) -> Result<Self, BenchError> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        // The version comes first, because a newer file may have keys that we would refuse.
        let Versioned { version } = text::parse_toml(file, text)?;
        if version != VERSION {
            return Err(invalid(
                file,
                text,
                None,
                ("version", Mistake::Version(version)),
            ));
        }
        let experiment: Self = text::parse_toml(file, text)?;
        experiment
            .check()
            .map_err(|found| invalid(file, text, None, found))?;
        let mut names = HashSet::new();
        for (index, task) in experiment.tasks.iter().enumerate() {
            task.check(&mut names)
                .map_err(|found| invalid(file, text, Some(index), found))?;
        }
        Ok(experiment)
    }

    fn check(&self) -> Result<(), Found> {
        if self.settings.is_empty() {
            return Err(("settings", Mistake::Empty("settings")));
        }
        if let Some(setting) = repeated(&self.settings, schedule::slug) {
            return Err(("settings", Mistake::Twice(setting.to_string())));
        }
        let most_repeats = self.extend_to.unwrap_or(self.repeats).get();
        if most_repeats < self.repeats.get() {
            return Err(("extend_to", Mistake::ExtendsToFewer));
        }
        if self.settings.len() * self.tasks.len() * most_repeats as usize > MOST_TRIALS {
            return Err(("repeats", Mistake::TooManyTrials));
        }
        if self.repair_thread == RepairThread::Same && self.repair.len() > 1 {
            return Err(("repair_thread", Mistake::SharedThread));
        }
        match self.codex.config.iter().find(|pair| !pair.contains('=')) {
            Some(pair) => Err(("codex", Mistake::Override(pair.clone()))),
            None => Ok(()),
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
        if self.contracts.is_empty() {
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

/// Places a mistake at its key, in the file itself or in one of its tasks.
fn invalid(file: &Path, text: &str, task: Option<usize>, (key, mistake): Found) -> BenchError {
    let span = || {
        let document = toml_edit::Document::parse(text).ok()?;
        let table = match task {
            Some(index) => document.get("tasks")?.get(index)?,
            None => document.as_item(),
        };
        table
            .get(key)
            .and_then(toml_edit::Item::span)
            .or_else(|| table.span())
    };
    BenchError::Invalid {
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
                "e:1: this spawnwise reads experiments of version 1, not 2",
            ),
            ("b:high", "b", "e:2: `b` is not of the form MODEL:EFFORT"),
            ("b:high", "a:low", "e:2: `a:low` is there twice"),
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
