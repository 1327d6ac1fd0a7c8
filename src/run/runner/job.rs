//! The input and the result of one run.

use std::path::PathBuf;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::agents::codex::exec::Sandbox;
use crate::catalog::Setting;
use crate::model::attempt::{Attempt, Outcome};
use crate::model::{Request, Tally};
use crate::run::{DEFAULT_TIMEOUT, Failure, answer};

#[derive(Clone, Debug)]
pub struct Job {
    /// The job's name in the live progress.
    pub label: String,
    pub setting: Setting,
    pub sandbox: Sandbox,
    /// Absolute.
    pub dir: PathBuf,
    pub prompt: String,
    /// The shape of the answer, from [`answer::schema`].
    pub schema: Option<Value>,
    /// The thread to continue.
    pub resume: Option<String>,
    pub allow_subagents: bool,
    /// Leaves web search and the user's connectors on. Otherwise only `config` can turn them on.
    pub allow_web: bool,
    pub timeout: Duration,
    /// `KEY=VALUE` overrides of Codex's config.
    pub config: Vec<String>,
    pub ignore_user_config: bool,
    /// Keeps every command in the sandbox, even one that the user's rules allow outside it.
    pub ignore_rules: bool,
    /// Keeps the project's own config, hooks, MCP servers and AGENTS.md out of the run.
    pub distrust_project: bool,
    pub standard_tier: bool,
}

impl Job {
    pub fn new(
        label: impl Into<String>,
        setting: Setting,
        sandbox: Sandbox,
        dir: impl Into<PathBuf>,
        prompt: impl Into<String>,
    ) -> Self {
        Self {
            label: label.into(),
            setting,
            sandbox,
            dir: dir.into(),
            prompt: prompt.into(),
            schema: None,
            resume: None,
            allow_subagents: false,
            allow_web: false,
            timeout: DEFAULT_TIMEOUT,
            config: Vec::new(),
            ignore_user_config: false,
            ignore_rules: sandbox == Sandbox::ReadOnly,
            distrust_project: false,
            standard_tier: false,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Run {
    pub thread: Option<String>,
    /// The agent's last message.
    pub answer: String,
    pub failure: Option<Failure>,
    /// What the log says that the thread ran on.
    pub ran: Option<Setting>,
    /// What this run spent, even if it failed.
    pub spending: Spending,
    /// The shell commands that the root agent ran.
    pub commands: Vec<String>,
    pub duration: Duration,
}

impl Run {
    /// Copies the run's details into `attempt`. The outcome is set only if the run failed.
    pub fn fill(&self, attempt: &mut Attempt) {
        attempt.thread.clone_from(&self.thread);
        attempt.ran.clone_from(&self.ran);
        attempt.duration = Some(self.duration);
        attempt.usage = self.spending.total.clone();
        attempt.requests = self.spending.requests.iter().map(Into::into).collect();
        if let Some(failure) = &self.failure {
            attempt.outcome = Outcome::Failed(failure.kind);
        }
    }

    /// The answer to a job that had a schema, or the reason why there is none.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, Failure> {
        match &self.failure {
            Some(failure) => Err(failure.clone()),
            None => answer::parse(&self.answer),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Spending {
    pub total: Tally,
    pub root: Tally,
    pub children: Tally,
    /// The requests behind `total`, for pricing them on another model.
    pub requests: Vec<Request>,
}

impl Spending {
    pub fn add(&mut self, request: &Request, is_roots: bool) {
        let share = if is_roots {
            &mut self.root
        } else {
            &mut self.children
        };
        *share += request;
        self.total += request;
        self.requests.push(request.clone());
    }
}
