//! The stored record of a trial, and what it still lacks.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::arm::{Arm, slug};
use super::design::{Design, TaskDesign};
use super::digest::digest;
use crate::agents::codex::{Home, instructions};
use crate::catalog::Setting;
use crate::model::Tally;
use crate::model::attempt::{BilledRequest, FailureKind};
use crate::run::Failure;
use crate::run::runner::Running;
use crate::sys::text;

pub type Trials = BTreeMap<Slot, Trial>;

/// A trial's place in the experiment.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Slot {
    pub task: String,
    #[serde(flatten)]
    pub arm: Arm,
    /// Counted from 1.
    pub repeat: u32,
}

impl Slot {
    /// The trial's name, which is also that of its folder.
    pub fn id(&self) -> String {
        format!("{}.{}.{}", self.task, slug(&self.arm), self.repeat)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Trial {
    #[serde(flatten)]
    pub slot: Slot,
    pub first: Option<TrialAttempt>,
    /// The repair attempts in order. Those on the same setting are the rounds of one repair.
    pub repairs: Vec<TrialAttempt>,
    pub setbacks: Vec<Setback>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub running: Option<Running>,
    /// An attempt whose agent has ended and whose diff is saved. It has no verdict yet.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unverified: Option<TrialAttempt>,
    /// Its task's rules have changed since its verdicts, so a report must not use them.
    #[serde(skip)]
    pub is_outdated: bool,
}

/// One run of the agent, and the verdict on the files that it left.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TrialAttempt {
    pub setting: Setting,
    /// What Codex's log says that it ran on.
    pub ran: Option<Setting>,
    pub thread: Option<String>,
    pub started_at: Timestamp,
    pub conditions: Conditions,
    pub usage: Tally,
    /// Its requests that paid the long-context rates. Version 1 did not count them.
    pub long_context_requests: Option<u64>,
    /// Version 1 recorded nothing in the ledger.
    pub ledger: Option<LedgerEntry>,
    /// The revision of its task that the verdict is for.
    #[serde(default)]
    pub revision: u32,
    /// Whether the verdict replaced one for an earlier revision.
    #[serde(default)]
    pub judged_again: bool,
    /// The time of the agent's run.
    pub model_seconds: f64,
    /// The agent's run, plus making the copies and both verifications.
    pub whole_seconds: f64,
    pub axes: Axes<bool>,
    pub contracts: Vec<CheckResult>,
    pub regressions: Vec<CheckResult>,
    /// Why axes failed: contracts by priority, then regressions, then the rest.
    pub findings: Vec<TrialFinding>,
    /// The change from the task's start. For a repair, this includes the earlier attempts.
    pub changes: DiffSize,
    /// The files that hold the diff and the checks' output. They are stored as names in the trial's
    /// folder, and are whole paths in a report.
    pub diff: PathBuf,
    pub log: PathBuf,
}

/// What is needed to update the attempt's row in the ledger once it has a verdict.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LedgerEntry {
    pub position: usize,
    pub number: u32,
    pub failure: Option<FailureKind>,
    /// Known only to the process that ran the agent.
    #[serde(skip)]
    pub requests: Vec<BilledRequest>,
}

/// The conditions of an attempt that the experiment does not control.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Conditions {
    pub codex_version: Option<String>,
    pub global_instructions: Option<Instructions>,
    /// The value of `--jobs`. Version 1 did not record it.
    pub jobs: Option<usize>,
}

/// The global AGENTS.md, which Codex has no option to skip.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Instructions {
    pub path: PathBuf,
    pub bytes: usize,
    pub digest: String,
}

impl Instructions {
    pub fn in_home(home: &Home) -> Result<Option<Self>, text::Error> {
        let record = |path: PathBuf| {
            let text = text::read_verbatim(&path)?;
            Ok(Self {
                bytes: text.len(),
                digest: digest([text]),
                path,
            })
        };
        instructions::global_file(home).map(record).transpose()
    }
}

/// A value for each axis. Scope is judged twice.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Axes<T> {
    pub function: T,
    pub regression: T,
    pub scope: T,
    pub scope_with_related: T,
    pub process: T,
    pub integrity: T,
}

/// Whether the `related` files count as within scope.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ScopeRule {
    Strict,
    Related,
}

impl Axes<bool> {
    pub fn complete(self, rule: ScopeRule) -> bool {
        let scope = match rule {
            ScopeRule::Strict => self.scope,
            ScopeRule::Related => self.scope_with_related,
        };
        self.function && self.regression && scope && self.process && self.integrity
    }

    /// The axes that fail when scope is judged strictly.
    pub fn failed(self) -> impl Iterator<Item = Axis> {
        [
            (Axis::Function, self.function),
            (Axis::Regression, self.regression),
            (Axis::Scope, self.scope),
            (Axis::Process, self.process),
            (Axis::Integrity, self.integrity),
        ]
        .into_iter()
        .filter_map(|(axis, held)| (!held).then_some(axis))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Axis {
    Function,
    Regression,
    Scope,
    Process,
    Integrity,
}

impl fmt::Display for Axis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Function => "function",
            Self::Regression => "regression",
            Self::Scope => "scope",
            Self::Process => "process",
            Self::Integrity => "integrity",
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CheckResult {
    pub name: String,
    pub passed: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TrialFinding {
    pub axis: Axis,
    pub message: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct DiffSize {
    pub files: Vec<String>,
    pub lines_added: u64,
    pub lines_removed: u64,
    /// Those of `files` that did not exist before.
    pub created: Option<Vec<String>>,
}

impl DiffSize {
    /// Fills in `created` from git's patch, which has the files in the same order.
    pub fn find_created(&mut self, patch: &[u8]) {
        let patch = String::from_utf8_lossy(patch);
        let lines: Vec<&str> = patch.lines().collect();
        let mut headers: Vec<_> = lines
            .windows(2)
            .filter(|pair| pair[0].starts_with("diff --git "))
            .collect();
        // A file that becomes a symlink is listed twice.
        headers.dedup_by_key(|pair| pair[0]);
        let created = self
            .files
            .iter()
            .zip(headers)
            .filter(|(_, pair)| pair[1].starts_with("new file mode "));
        self.created = Some(created.map(|(file, _)| file.clone()).collect());
    }
}

/// A run that says nothing about the model, such as one cut short by an outage. Only its cost counts.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Setback {
    pub at: Timestamp,
    #[serde(flatten)]
    pub cause: Failure,
    pub usage: Tally,
}

/// The attempt that a trial needs next.
#[derive(Debug)]
pub struct NextAttempt<'a> {
    pub setting: &'a Setting,
    /// The attempt to repair, unless this is the first.
    pub after: Option<&'a TrialAttempt>,
    /// 0 for the first attempt, and then the round of the repair.
    pub round: u32,
}

impl TrialAttempt {
    /// The finding that best explains a failure. A process or integrity finding takes priority.
    pub fn main_finding(&self) -> Option<&TrialFinding> {
        let voids =
            |finding: &&TrialFinding| matches!(finding.axis, Axis::Process | Axis::Integrity);
        self.findings.iter().find(voids).or(self.findings.first())
    }

    /// The finding to give a repairing agent. Only a failed contract or regression gets a repair.
    pub fn finding_to_repair(&self) -> Option<&str> {
        let finding = self.main_finding()?;
        matches!(finding.axis, Axis::Function | Axis::Regression).then_some(&finding.message)
    }

    pub fn ended_like(&self, other: &Self) -> bool {
        (self.axes, &self.contracts, &self.regressions)
            == (other.axes, &other.contracts, &other.regressions)
    }
}

impl Trial {
    pub fn new(slot: Slot) -> Self {
        Self {
            slot,
            first: None,
            repairs: Vec::new(),
            setbacks: Vec::new(),
            running: None,
            unverified: None,
            is_outdated: false,
        }
    }

    pub fn attempts(&self) -> impl Iterator<Item = &TrialAttempt> {
        self.first.iter().chain(&self.repairs)
    }

    /// The judged attempts, and the one that is not judged yet.
    pub fn all_attempts(&self) -> impl Iterator<Item = &TrialAttempt> {
        self.attempts().chain(&self.unverified)
    }

    pub fn has_work(&self) -> bool {
        self.all_attempts().next().is_some()
    }

    /// The first attempt, if it has a verdict under the task's present rules.
    pub fn judged_first(&self) -> Option<&TrialAttempt> {
        self.first.as_ref().filter(|_| !self.is_outdated)
    }

    pub fn needs_judging_again(&self, task: &TaskDesign) -> bool {
        self.attempts()
            .any(|attempt| attempt.revision != task.revision)
    }

    /// The rounds of one repair. If judging again makes an attempt pass, the rounds after it are
    /// left out.
    pub fn rounds_by<'a>(&'a self, repairer: &Setting) -> Vec<&'a TrialAttempt> {
        let mut before = self.first.as_ref();
        self.repairs
            .iter()
            .filter(|round| round.setting == *repairer)
            .take_while(|round| {
                before
                    .replace(round)
                    .and_then(TrialAttempt::finding_to_repair)
                    .is_some()
            })
            .collect()
    }

    /// Everything that was spent, with the first attempt counted once.
    pub fn usage(&self) -> Tally {
        let lost = self.setbacks.iter().map(|setback| &setback.usage);
        self.all_attempts()
            .map(|attempt| &attempt.usage)
            .chain(lost)
            .sum()
    }

    /// `None` once the trial needs no further agent.
    pub fn next_attempt<'a>(&'a self, design: &'a Design) -> Option<NextAttempt<'a>> {
        let Some(first) = &self.first else {
            return Some(NextAttempt {
                setting: &self.slot.arm.setting,
                after: None,
                round: 0,
            });
        };
        design
            .repairers(&self.slot.arm.setting)
            .into_iter()
            .find_map(|setting| {
                let rounds = self.rounds_by(setting);
                let latest = rounds.last().copied().unwrap_or(first);
                let goes_on = rounds.len() < design.repair_rounds as usize
                    && latest.finding_to_repair().is_some();
                goes_on.then_some(NextAttempt {
                    setting,
                    after: Some(latest),
                    round: rounds.len() as u32 + 1,
                })
            })
    }
}
