//! The stored record of a trial, and what it still lacks.

use std::fmt;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::manifest::{Design, digest};
use super::schedule::Slot;
use crate::agents::codex::{Home, instructions};
use crate::catalog::Setting;
use crate::model::Tally;
use crate::run::Failure;
use crate::sys::text;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Trial {
    #[serde(flatten)]
    pub slot: Slot,
    pub first: Option<Attempt>,
    /// In the order made. Those on one setting are the rounds of one repair of the first attempt.
    pub repairs: Vec<Attempt>,
    pub setbacks: Vec<Setback>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub running: Option<Running>,
}

/// An attempt under way, noted so that its cost can be found after a kill.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Running {
    pub thread: String,
    pub since: Timestamp,
}

/// One run of the agent, and the verdict on the files that it left.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Attempt {
    pub setting: Setting,
    /// What Codex's log says that it ran on.
    pub ran: Option<Setting>,
    pub thread: Option<String>,
    pub started_at: Timestamp,
    pub conditions: Conditions,
    pub usage: Tally,
    /// The agent's run.
    pub model_seconds: f64,
    /// That, with the copies, their setup and both verifications.
    pub whole_seconds: f64,
    pub axes: Axes<bool>,
    pub contracts: Vec<CheckResult>,
    pub regressions: Vec<CheckResult>,
    /// Why axes failed: contracts by priority, then regressions, then the rest.
    pub findings: Vec<Finding>,
    /// Against the task's start, for a repair too.
    pub changes: DiffSize,
    /// The files that hold the diff and the checks' output. They are stored as names in the trial's
    /// folder, and are whole paths in a report.
    pub diff: PathBuf,
    pub log: PathBuf,
}

/// What an attempt ran under that the experiment cannot fix.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Conditions {
    pub codex_version: Option<String>,
    pub global_instructions: Option<Instructions>,
}

/// The global AGENTS.md, which no Codex option keeps out.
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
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
pub struct Finding {
    pub axis: Axis,
    pub message: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct DiffSize {
    pub files: Vec<String>,
    pub lines_added: u64,
    pub lines_removed: u64,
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
pub struct Step<'a> {
    pub setting: &'a Setting,
    /// The attempt to repair, unless this is the first.
    pub after: Option<&'a Attempt>,
}

impl Attempt {
    /// The finding that best explains a failure. A broken run or lost integrity voids the rest.
    pub fn main_finding(&self) -> Option<&Finding> {
        let voids = |finding: &&Finding| matches!(finding.axis, Axis::Process | Axis::Integrity);
        self.findings.iter().find(voids).or(self.findings.first())
    }

    /// What a repair would be told. Only a failed check earns one.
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
        }
    }

    pub fn attempts(&self) -> impl Iterator<Item = &Attempt> {
        self.first.iter().chain(&self.repairs)
    }

    pub fn rounds_by<'a>(&'a self, repairer: &Setting) -> Vec<&'a Attempt> {
        self.repairs
            .iter()
            .filter(|round| round.setting == *repairer)
            .collect()
    }

    /// Everything that was spent, with the first attempt counted once.
    pub fn usage(&self) -> Tally {
        let lost = self.setbacks.iter().map(|setback| &setback.usage);
        self.attempts()
            .map(|attempt| &attempt.usage)
            .chain(lost)
            .sum()
    }

    /// `None` once the trial is finished.
    pub fn next_step<'a>(&'a self, design: &'a Design) -> Option<Step<'a>> {
        let Some(first) = &self.first else {
            return Some(Step {
                setting: &self.slot.setting,
                after: None,
            });
        };
        design
            .repairers(&self.slot.setting)
            .into_iter()
            .find_map(|setting| {
                let rounds = self.rounds_by(setting);
                let latest = rounds.last().copied().unwrap_or(first);
                let goes_on = rounds.len() < design.repair_rounds as usize
                    && latest.finding_to_repair().is_some();
                goes_on.then_some(Step {
                    setting,
                    after: Some(latest),
                })
            })
    }
}
