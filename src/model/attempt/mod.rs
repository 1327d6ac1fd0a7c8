//! One run of an agent on a task, and its outcome. `exec`, `plan` and `bench` all record this.

mod failure;
pub mod seconds;

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use failure::{Failure, FailureKind};

use super::{Request, Tally};
use crate::catalog::prices::price_day;
use crate::catalog::{PriceList, Setting, Tier, Tokens};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attempt {
    /// Recording an attempt again under the same id replaces it.
    pub id: String,
    #[serde(flatten)]
    pub task: AttemptedTask,
    /// 1 for the first attempt at a task. Only hard tasks get later attempts. An interrupted
    /// attempt is repeated with the same number.
    pub number: u32,
    /// `None` if the setting was named directly.
    pub route: Option<String>,
    #[serde(rename = "setting")]
    pub asked: Setting,
    /// What the agent's log says that it ran on.
    pub ran: Option<Setting>,
    pub thread: Option<String>,
    pub started: Timestamp,
    /// The time of the agent's run, without the gate. The first release did not time a plan's
    /// steps.
    #[serde(rename = "duration_seconds", with = "seconds::optional")]
    pub duration: Option<Duration>,
    /// A hash of the gate's command. The command is not stored, because it may hold secrets.
    pub gate_digest: Option<String>,
    /// `None` if it was not measured.
    pub change: Option<ChangeSize>,
    pub outcome: Outcome,
    pub usage: Tally,
    /// The requests behind `usage`. Only the database keeps them.
    #[serde(skip)]
    pub requests: Vec<BilledRequest>,
}

/// What the attempts at one piece of work have in common.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AttemptedTask {
    pub source: Dispatcher,
    /// Unique to one job, one task of one run of a plan, or one trial.
    #[serde(rename = "task_id")]
    pub id: String,
    /// The root of the user's own checkout.
    pub project: PathBuf,
    /// The route that the task was given to, even if its ladder skips that rung.
    pub first_route: Option<String>,
}

/// The command that made an attempt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Dispatcher {
    Exec,
    Plan,
    Bench,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChangeSize {
    pub files: u32,
    pub lines_added: u32,
    pub lines_removed: u32,
}

/// Everything that is needed to price a request.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BilledRequest {
    pub at: Timestamp,
    pub model: String,
    pub tier: Tier,
    pub tokens: Tokens,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    /// The gate passed, and so did every other check.
    Passed,
    GateFailed,
    /// The agent changed a protected file.
    ChangedProtected,
    /// A check other than the gate failed: a review, or the list of files that it could change.
    Rejected,
    /// The agent asked a question instead of doing the work.
    Asked,
    /// The work was not checked: there was no gate, or the gate proves nothing.
    Unchecked,
    /// The attempt is still running, or spawnwise was killed.
    Unfinished,
    /// The agent's run did not end normally.
    #[serde(untagged)]
    Failed(FailureKind),
}

impl AttemptedTask {
    /// Creates an attempt that starts now. `position` is its index among all attempts at the task,
    /// including interrupted ones, and makes its id unique.
    pub fn attempt(
        &self,
        position: usize,
        number: u32,
        route: Option<&str>,
        asked: &Setting,
    ) -> Attempt {
        Attempt {
            id: format!("{}#{position}", self.id),
            task: self.clone(),
            number,
            route: route.map(str::to_owned),
            asked: asked.clone(),
            ran: None,
            thread: None,
            started: Timestamp::now(),
            duration: None,
            gate_digest: None,
            change: None,
            outcome: Outcome::Unfinished,
            usage: Tally::default(),
            requests: Vec::new(),
        }
    }
}

impl Attempt {
    /// Whether the model did the task. `None` if the attempt says nothing about the model.
    pub fn passed(&self) -> Option<bool> {
        match self.outcome {
            Outcome::Passed => Some(true),
            Outcome::GateFailed | Outcome::ChangedProtected | Outcome::Rejected => Some(false),
            Outcome::Asked | Outcome::Unchecked | Outcome::Unfinished => None,
            Outcome::Failed(kind) => kind.counts_against_model(&self.usage).then_some(false),
        }
    }

    /// Recomputes the cost. An attempt whose requests are unknown keeps its recorded cost.
    pub fn reprice(&mut self, prices: &PriceList) {
        if self.requests.is_empty() {
            return;
        }
        self.usage = Tally::default();
        for request in &self.requests {
            let price = prices.price(&request.model, price_day(request.at));
            let cost = price.map(|price| price.cost(request.tokens, request.tier));
            self.usage.add(&request.model, request.tokens, cost);
        }
    }
}

impl From<&Request> for BilledRequest {
    fn from(request: &Request) -> Self {
        Self {
            at: request.at,
            model: request.model().to_owned(),
            tier: request.tier(),
            tokens: request.tokens,
        }
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Passed => "passed",
            Self::GateFailed => "gate failed",
            Self::ChangedProtected => "changed a protected file",
            Self::Rejected => "rejected",
            Self::Asked => "asked a question",
            Self::Unchecked => "finished",
            Self::Unfinished => "unfinished",
            Self::Failed(kind) => return kind.fmt(f),
        })
    }
}
