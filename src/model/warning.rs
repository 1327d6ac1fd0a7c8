//! What the ledger had to skip or could not know.

use std::path::PathBuf;

use jiff::civil::Date;
use serde::Serialize;

use crate::catalog::Tier;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum Warning {
    #[error("found no Codex logs in {}. Name Codex's home with --codex-home", folders(.searched))]
    NoLogs { searched: Vec<PathBuf> },
    #[error(
        "the logs run from {first} to {last}, and --since, --until or --project leaves out all of them"
    )]
    NothingSelected { first: Date, last: Date },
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
    #[error("skipped {} of {}: longer than 8 MiB", lines(*.count, *.first), .file.display())]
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
        "thread {thread} is a fork of {source_thread}, whose log is missing, and its turns have no ids: \
         requests that it copied may be counted as its own"
    )]
    UncertainFork {
        thread: String,
        source_thread: String,
    },
    #[error(
        "the total is a lower bound: Codex before 0.153 did not log what a compaction on the server used \
         ({count} here)"
    )]
    UnloggedCompactions { count: u64 },
    #[error(
        "`{model}` has no price, so its tokens are counted and its cost is not. Give it a price or an \
         alias in spawnwise-prices.toml in Codex's home"
    )]
    UnpricedModel { model: String },
    #[error("`{model}` has no price for the {tier} tier, so those requests are priced as standard")]
    UnpricedTier { model: String, tier: Tier },
    #[error("cannot write the cache {}: {cause}. Every run will read all the logs", .file.display())]
    CacheUnwritable { file: PathBuf, cause: String },
    #[error(
        "the system will not report changes to the logs ({cause}), so they are polled, which takes more CPU"
    )]
    NoNotifications { cause: String },
}

impl Warning {
    /// The name by which a script can tell this warning.
    pub fn code(&self) -> &'static str {
        match self {
            Self::NoLogs { .. } => "no-logs",
            Self::NothingSelected { .. } => "nothing-selected",
            Self::Unreadable { .. } => "unreadable-file",
            Self::Empty { .. } => "empty-file",
            Self::NoUsageFormat { .. } => "no-usage-format",
            Self::BrokenLines { .. } => "broken-line",
            Self::LongLines { .. } => "long-line",
            Self::UnknownRecord { .. } => "unknown-record",
            Self::MissingParent { .. } => "missing-parent",
            Self::ParentCycle { .. } => "parent-cycle",
            Self::UncertainFork { .. } => "uncertain-fork",
            Self::UnloggedCompactions { .. } => "lower-bound",
            Self::UnpricedModel { .. } => "unpriced-model",
            Self::UnpricedTier { .. } => "unpriced-tier",
            Self::CacheUnwritable { .. } => "cache-unwritable",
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

fn folders(folders: &[PathBuf]) -> String {
    let names: Vec<_> = folders
        .iter()
        .map(|folder| folder.to_string_lossy())
        .collect();
    names.join(" or ")
}
