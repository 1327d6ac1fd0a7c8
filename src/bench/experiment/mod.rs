//! The experiment file. The comments on its types are also the descriptions in its JSON Schema.

mod load;
mod values;

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use load::Mistake;
pub use values::{Count, Globs, Repairer, TaskName, Timeout};

use crate::catalog::Setting;

const VERSION: u32 = 1;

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
    /// How often each task is tried on each setting.
    #[serde(default = "Count::of::<3>")]
    pub repeats: Count,
    /// Where a task's trials on a setting end in different ways, repeat it up to this many times.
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

/// A piece of work, and how to tell that it was done.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Task {
    /// The name in reports.
    pub name: TaskName,
    /// The git repository, or the part of one, to start from. By default the folder of this file.
    pub repo: Option<PathBuf>,
    /// The commit to start from. By default HEAD.
    pub rev: Option<String>,
    /// A plain folder to start from, in place of `repo` and `rev`.
    pub folder: Option<PathBuf>,
    /// All that the agent is told.
    #[serde(default)]
    pub prompt: String,
    /// A file that holds the prompt.
    pub prompt_file: Option<PathBuf>,
    /// A folder that is laid over a copy of the result, only to verify it.
    pub hidden: Option<PathBuf>,
    /// The files that the agent may change. By default all.
    #[serde(default = "Globs::everything")]
    pub scope: Globs,
    /// Files that it is reasonable to change as well. Scope is judged with and without them.
    #[serde(default)]
    pub related: Globs,
    /// Lines of a .gitignore, for what tools leave behind. Such files are no part of a result.
    #[serde(default)]
    pub ignore: Vec<String>,
    /// A shell command that is run first in every fresh copy, such as `npm ci`.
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
    #[schemars(length(min = 1))]
    pub contracts: Vec<Check>,
    /// What must go on working.
    #[serde(default)]
    pub regressions: Vec<Check>,
}

/// A shell command that passes by exiting with status 0.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Check {
    /// The name in reports.
    pub name: String,
    /// The command, which runs at the top of the copy.
    pub run: String,
    /// What a repair is told when this fails. By default the command's output.
    pub finding: Option<String>,
}

impl CodexOptions {
    /// Whether the overrides bring in models that Codex's own catalog need not list.
    pub fn names_own_models(&self) -> bool {
        let keys = ["model_provider", "model_catalog", "openai_base_url"];
        self.config
            .iter()
            .any(|pair| keys.iter().any(|key| pair.starts_with(key)))
    }
}

impl Experiment {
    /// The folder that the file's paths are relative to.
    pub fn folder(&self) -> &Path {
        self.file.parent().unwrap_or(Path::new("."))
    }

    /// The files that give the answers away.
    pub fn secrets(&self) -> impl Iterator<Item = &Path> {
        let of_tasks = self
            .tasks
            .iter()
            .flat_map(|task| task.hidden.iter().chain(&task.solution));
        of_tasks.chain([&self.file]).map(PathBuf::as_path)
    }
}
