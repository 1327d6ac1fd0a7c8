//! What the ledger had to skip or could not know.

use std::path::PathBuf;

use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::Agent;
use crate::catalog::{Tier, thousands};

#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, thiserror::Error,
)]
pub enum Warning {
    #[error("found no {agent} logs in {}. If they are elsewhere, use --{}-home DIR", folders(.searched), .agent.id())]
    NoLogs {
        agent: Agent,
        searched: Vec<PathBuf>,
    },
    #[error(
        "the logs run from {first} to {last}, and --since, --until or --project leaves out all of them"
    )]
    NothingSelected { first: Date, last: Date },
    #[error("`{0}` means minutes. For months, write `{0}o`")]
    MinutesNotMonths(String),
    #[error("cannot read all of {}: {cause}. What could be read is counted", .file.display())]
    Unreadable { file: PathBuf, cause: String },
    #[error("skipped {}, which is empty", .file.display())]
    Empty { file: PathBuf },
    #[error("skipped {}, whose format holds no usage", .file.display())]
    NoUsageFormat { file: PathBuf },
    #[error("skipped {} of {}: not a valid record", lines(*.count, *.first), .file.display())]
    BrokenLines {
        file: PathBuf,
        count: u64,
        first: u64,
    },
    #[error("skipped {} of {}: too long to be a record", lines(*.count, *.first), .file.display())]
    LongLines {
        file: PathBuf,
        count: u64,
        first: u64,
    },
    #[error("skipped records of the unknown type `{name}`, first in {}", .file.display())]
    UnknownRecord { name: String, file: PathBuf },
    #[error("the log of thread {parent} is missing, so only its children are counted")]
    MissingParent { parent: String },
    #[error(
        "the parents of thread {thread} form a cycle or never end, so it is shown as a session of its own"
    )]
    ParentCycle { thread: String },
    #[error(
        "thread {thread} is a fork of {source_thread}, whose log is missing, \
         so requests that it copied may be counted as its own"
    )]
    UncertainFork {
        thread: String,
        source_thread: String,
    },
    #[error("the total is a lower bound: {}", .omission.describe(*.count))]
    LowerBound { omission: Omission, count: u64 },
    #[error(
        "`{model}` has no price, so its tokens are counted and its cost is not. Give it a price or an \
         alias in spawnwise-prices.toml in Codex's home"
    )]
    UnpricedModel { model: String },
    #[error("`{model}` has no price for the {tier} tier, so those requests are priced as standard")]
    UnpricedTier { model: String, tier: Tier },
    #[error(
        "`{model}` is priced as `{priced_as}`, which is an assumption. If you pay another rate, give it a price in spawnwise-prices.toml"
    )]
    AssumedPrice { model: String, priced_as: String },
    #[error("the cost may be wrong for {}: a faster or slower service tier was in use, and Codex did not log the tier of every request. Those requests are priced as standard", sessions(*.count))]
    UnknownTier { count: u64 },
    #[error("cannot write the ledger {}: {cause}. {}", .file.display(), if *.has_history { "The result is complete, and nothing new is stored" } else { "Only the logs on disk are counted" })]
    LedgerUnwritable {
        file: PathBuf,
        cause: String,
        has_history: bool,
    },
    #[error("the ledger was damaged ({cause}), so it was set aside as {} and a new one was made from the logs on disk and from what could still be read in it. Imports and the history of deleted logs may be incomplete", .file.display())]
    LedgerDamaged { file: PathBuf, cause: String },
    #[error(
        "the system will not report changes to the logs ({cause}), so they are polled, which takes more CPU"
    )]
    NoNotifications { cause: String },
}

/// Usage that the logs show to have happened, and do not count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Omission {
    Compaction(Agent),
    ChildLog,
    FinalOutputCount,
    WebTool,
    /// It is counted in tokens.
    Unexplained,
}

impl Omission {
    fn describe(self, count: u64) -> String {
        let cause = match self {
            Self::Compaction(Agent::Codex) => {
                "Codex before 0.153 did not log what a compaction on the server used"
            }
            Self::Compaction(Agent::Claude) => {
                "older releases of Claude Code did not log what a compaction used"
            }
            Self::WebTool => {
                "Claude Code does not log the requests and fees of its WebSearch and WebFetch tools"
            }
            Self::ChildLog => "the logs of some subagents are missing",
            Self::Unexplained => {
                return format!(
                    "Claude Code counted {} more tokens than its logs show. Prompt hooks, agent hooks, requests for a title and deleted logs can cause that",
                    thousands(count)
                );
            }
            Self::FinalOutputCount => {
                "Claude Code did not log the final output count of some requests, as happens in older releases and after an interruption"
            }
        };
        format!("{cause} ({count} here)")
    }
}

impl Warning {
    pub const LOWER_BOUND: &str = "lower-bound";

    /// The name by which a script can tell this warning.
    pub fn code(&self) -> &'static str {
        match self {
            Self::NoLogs { .. } => "no-logs",
            Self::NothingSelected { .. } => "nothing-selected",
            Self::MinutesNotMonths(_) => "minutes-not-months",
            Self::Unreadable { .. } => "unreadable-file",
            Self::Empty { .. } => "empty-file",
            Self::NoUsageFormat { .. } => "no-usage-format",
            Self::BrokenLines { .. } => "broken-line",
            Self::LongLines { .. } => "long-line",
            Self::UnknownRecord { .. } => "unknown-record",
            Self::MissingParent { .. } => "missing-parent",
            Self::ParentCycle { .. } => "parent-cycle",
            Self::UncertainFork { .. } => "uncertain-fork",
            Self::LowerBound { .. } => Self::LOWER_BOUND,
            Self::UnpricedModel { .. } => "unpriced-model",
            Self::UnpricedTier { .. } => "unpriced-tier",
            Self::AssumedPrice { .. } => "assumed-price",
            Self::UnknownTier { .. } => "unknown-tier",
            Self::LedgerUnwritable { .. } => "cache-unwritable",
            Self::LedgerDamaged { .. } => "ledger-damaged",
            Self::NoNotifications { .. } => "no-notifications",
        }
    }
}

/// A warning as reports carry it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Notice {
    pub code: &'static str,
    pub message: String,
}

impl From<&Warning> for Notice {
    fn from(warning: &Warning) -> Self {
        Self {
            code: warning.code(),
            message: warning.to_string(),
        }
    }
}

fn lines(count: u64, first: u64) -> String {
    match count {
        1 => format!("line {first}"),
        _ => format!("line {first} and {} more", count - 1),
    }
}

fn sessions(count: u64) -> String {
    match count {
        1 => "1 session".to_owned(),
        _ => format!("{count} sessions"),
    }
}

fn folders(folders: &[PathBuf]) -> String {
    let names: Vec<_> = folders
        .iter()
        .map(|folder| folder.to_string_lossy())
        .collect();
    names.join(" or ")
}
