//! The keys of the experiment file. The comments on these types are also the descriptions in its JSON Schema.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::values::{Count, Globs, Name, Repairer, Timeout};
use crate::bench::arm::Arm;
use crate::catalog::Setting;

pub const VERSION: u32 = 1;

/// An experiment for `spawnwise bench`: tasks, and the settings to try them on. Its paths are
/// relative to its file.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Experiment {
    /// The version of this format.
    #[schemars(range(min = 1, max = VERSION))]
    #[serde(rename = "version")]
    _version: u32,
    /// The models and efforts to compare.
    #[schemars(length(min = 1))]
    pub settings: Vec<Setting>,
    /// Further things to compare: a setting with other Codex settings or another AGENTS.md.
    #[serde(default)]
    pub arms: Vec<ArmOptions>,
    /// How often each task is tried on each setting.
    #[serde(default = "Count::of::<3>")]
    pub repeats: Count,
    /// If a task's trials on one setting have different results, it is repeated up to this many
    /// times.
    pub extend_to: Option<Count>,
    /// Decides the order of the trials.
    #[serde(default)]
    pub seed: u64,
    /// Who repairs a first attempt that fails a check. Each entry starts from that same attempt.
    #[serde(default)]
    pub repair: Vec<Repairer>,
    /// The most attempts that each repair may take.
    #[serde(default = "Count::of::<1>")]
    pub repair_rounds: Count,
    /// The conversation in which a repair is made.
    #[serde(default)]
    pub repair_thread: RepairThread,
    /// Whether a task's `setup` runs only once. Its copy is then restored to that state for every
    /// use.
    #[serde(default = "yes")]
    pub reuse_setup: bool,
    /// How Codex is run.
    #[serde(default)]
    pub codex: CodexOptions,
    /// The work to be done.
    #[serde(default)]
    pub tasks: Vec<Task>,
    #[serde(skip)]
    pub file: PathBuf,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum RepairThread {
    /// A new conversation for each attempt.
    #[default]
    Fresh,
    /// The conversation of the first attempt, continued.
    Same,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CodexOptions {
    /// Overrides of the form KEY=VALUE, such as a provider. Your own config.toml is ignored.
    #[serde(default)]
    pub config: Vec<String>,
    /// A Codex home with its own login, to keep your global AGENTS.md out of the trials.
    pub home: Option<PathBuf>,
}

/// The Codex settings and instructions of an arm.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ArmOptions {
    /// Reports call the arm MODEL:EFFORT+NAME.
    pub name: Name,
    /// The model and effort. By default there is one such arm for each entry of `settings`.
    pub setting: Option<Setting>,
    /// Overrides of the form KEY=VALUE, which come after those under [codex].
    #[serde(default)]
    pub config: Vec<String>,
    /// A file that replaces the AGENTS.md at the root of each task.
    pub instructions: Option<PathBuf>,
    #[serde(skip)]
    pub instructions_text: Option<String>,
}

/// A piece of work, and the checks that decide whether it was done.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Task {
    /// The name in reports.
    pub name: Name,
    /// The git repository, or the part of one, to start from. By default the folder of this file.
    pub repo: Option<PathBuf>,
    /// The commit to start from. By default HEAD.
    pub rev: Option<String>,
    /// A plain folder to start from, in place of `repo` and `rev`.
    pub folder: Option<PathBuf>,
    /// Everything that the agent is told.
    #[serde(default)]
    pub prompt: String,
    /// A file that holds the prompt.
    pub prompt_file: Option<PathBuf>,
    /// A folder of tests that the agent does not see. It is copied over the result to verify it.
    pub hidden: Option<PathBuf>,
    /// The files that the agent may change. By default all.
    #[serde(default = "Globs::everything")]
    pub scope: Globs,
    /// Other files that it is reasonable to change. Results are reported both with and without
    /// them.
    #[serde(default)]
    pub related: Globs,
    /// `.gitignore` lines for files that tools leave behind. Such files do not count as changes.
    #[serde(default)]
    pub ignore: Vec<String>,
    /// A shell command that makes a fresh copy ready, such as `npm ci`.
    pub setup: Option<String>,
    /// A patch that solves the task, for `bench validate`.
    pub solution: Option<PathBuf>,
    /// The time that the agent has for each attempt.
    #[serde(default = "Timeout::minutes::<20>")]
    pub timeout: Timeout,
    /// The time that `setup` and each check have.
    #[serde(default = "Timeout::minutes::<10>")]
    pub check_timeout: Timeout,
    /// What the task must achieve, the most important first.
    #[serde(default)]
    pub contracts: Vec<Check>,
    /// What must keep working.
    #[serde(default)]
    pub regressions: Vec<Check>,
    /// A test runner that reports single tests, each of which is a check.
    pub suite: Option<Suite>,
}

/// One command that runs many tests, and writes JUnit XML or the output of `cargo test` to a file.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Suite {
    /// The command. {report} in it stands for the file to write.
    pub run: String,
    /// The file, or the folder of XML files, that a command without {report} writes in the copy.
    pub report: Option<PathBuf>,
    /// The tests that the task must make pass, the most important first.
    #[serde(default)]
    pub contracts: Vec<String>,
    /// A file that lists the tests that must go on passing, one on each line.
    pub regressions: Option<PathBuf>,
    #[serde(skip)]
    pub regression_tests: Vec<String>,
}

/// A shell command that passes by exiting with status 0.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Check {
    /// The name in reports.
    pub name: String,
    /// The command, which runs at the top of the copy.
    pub run: String,
    /// What the repairing agent is told when this check fails. By default, the command's output
    /// without lines that quote the hidden files.
    pub finding: Option<String>,
}

fn yes() -> bool {
    true
}

impl ArmOptions {
    /// The keys that `config` sets.
    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.config
            .iter()
            .filter_map(|pair| Some(pair.split_once('=')?.0.trim()))
    }
}

impl Task {
    /// The shell commands of its checks.
    pub fn commands(&self) -> impl Iterator<Item = &str> {
        let checks = self.contracts.iter().chain(&self.regressions);
        let suite = self.suite.iter().map(|suite| suite.run.as_str());
        suite.chain(checks.map(|check| check.run.as_str()))
    }
}

impl Experiment {
    /// The arms that `arms` adds to the bare settings.
    pub fn named_arms(&self) -> impl Iterator<Item = (Arm, &ArmOptions)> {
        self.arms.iter().flat_map(|options| {
            let settings = match &options.setting {
                Some(setting) => std::slice::from_ref(setting),
                None => &self.settings,
            };
            settings.iter().map(move |setting| {
                let name = Some(options.name.as_str().to_owned());
                (
                    Arm {
                        setting: setting.clone(),
                        name,
                    },
                    options,
                )
            })
        })
    }

    pub fn options_of(&self, arm: &Arm) -> Option<&ArmOptions> {
        self.named_arms()
            .find_map(|(named, options)| (named == *arm).then_some(options))
    }

    /// Whether any override adds models that Codex's own catalog may not list.
    pub fn names_own_models(&self) -> bool {
        let keys = ["model_provider", "model_catalog", "openai_base_url"];
        let mut pairs = self
            .arms
            .iter()
            .flat_map(|arm| &arm.config)
            .chain(&self.codex.config);
        pairs.any(|pair| keys.iter().any(|key| pair.starts_with(key)))
    }

    /// The folder that the file's paths are relative to.
    pub fn folder(&self) -> &Path {
        self.file.parent().unwrap_or(Path::new("."))
    }

    /// The files that would reveal the solutions to an agent.
    pub fn secrets(&self) -> impl Iterator<Item = &Path> {
        let of_tasks = self.tasks.iter().flat_map(|task| {
            let tests = task.suite.iter().flat_map(|suite| &suite.regressions);
            task.hidden.iter().chain(&task.solution).chain(tests)
        });
        of_tasks.chain([&self.file]).map(PathBuf::as_path)
    }
}
