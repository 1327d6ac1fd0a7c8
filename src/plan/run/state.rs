//! All that a run must remember. It is saved after each step, so a kill loses at most one.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::answer::Account;
use crate::catalog::{Setting, Usd};
use crate::model::Tally;
use crate::plan::PlanError;
use crate::policy::Route;
use crate::review::{Finding, Verdict};
use crate::sys::edit;

const VERSION: u32 = 1;
pub const FILE: &str = "state.json";

#[derive(Debug, Serialize, Deserialize)]
pub struct State {
    version: u32,
    /// Relative to the repository's root, if it is inside.
    pub plan: PathBuf,
    pub started: Timestamp,
    pub branch: String,
    /// The commit at which the branch began.
    pub base: String,
    pub gate: String,
    /// The main agent's model, on which each step is priced a second time.
    pub main_model: Option<String>,
    pub finished: Vec<TaskRecord>,
    pub current: Option<Attempt>,
    pub final_review: Option<FinalReview>,
    pub steps: Vec<Step>,
    /// The step that an agent is working on. Found here at the start, it was cut short by a kill.
    pub running: Option<Step>,
}

/// What a person should know of one task.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct TaskRecord {
    pub number: u32,
    pub title: String,
    pub route: String,
    pub fix_rounds: u32,
    /// `None` until it is committed, and for a task that changed nothing.
    pub commit: Option<String>,
    /// Those of its last review.
    pub findings: Vec<Finding>,
    pub not_examined: Vec<String>,
    pub departures: Vec<String>,
    pub decisions: Vec<String>,
    pub concerns: Vec<String>,
    pub unexplained_files: Vec<String>,
}

/// The task that is under way.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Attempt {
    pub record: TaskRecord,
    /// The commit at which the task began.
    pub base: String,
    pub phase: Phase,
    /// What the next fix round must put right.
    pub problem: Option<String>,
    /// The implementer that fix rounds go back to.
    pub thread: Option<String>,
    /// The files as they were when the gate last passed.
    pub gated_tree: Option<String>,
    /// Files outside the task's list for which the implementer gave a reason.
    pub explained: BTreeSet<String>,
    /// What a person has said about the task.
    pub answers: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Phase {
    Implement,
    Gate,
    Files,
    Review,
    Commit,
    Finished,
    /// The implementer has asked this, and nothing is spent until a person answers.
    Asking(String),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct FinalReview {
    pub commit: String,
    pub verdict: Verdict,
    pub findings: Vec<Finding>,
    pub not_examined: Vec<String>,
}

/// One run of an agent.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Step {
    /// `None` for the final review.
    pub task: Option<u32>,
    pub kind: StepKind,
    /// 0 before the first fix round.
    pub round: u32,
    pub route: String,
    pub asked: Setting,
    /// What Codex's log says.
    pub ran: Option<Setting>,
    pub thread: Option<String>,
    pub started: Timestamp,
    pub result: String,
    pub usage: Tally,
    pub cost_on_main_model_usd: Option<Usd>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum StepKind {
    Implement,
    Fix,
    Review,
    FinalReview,
}

impl State {
    pub fn new(
        plan: PathBuf,
        branch: String,
        base: String,
        gate: String,
        main_model: Option<String>,
    ) -> Self {
        Self {
            version: VERSION,
            plan,
            started: Timestamp::now(),
            branch,
            base,
            gate,
            main_model,
            finished: Vec::new(),
            current: None,
            final_review: None,
            steps: Vec::new(),
            running: None,
        }
    }

    pub fn read(path: &Path) -> Result<Self, PlanError> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        let bytes = fs::read(path).map_err(|source| PlanError::Folder {
            path: path.to_owned(),
            source,
        })?;
        let damaged = |source| PlanError::DamagedState {
            path: path.to_owned(),
            source,
        };
        let Versioned { version } = serde_json::from_slice(&bytes).map_err(damaged)?;
        if version > VERSION {
            return Err(PlanError::NewerState {
                path: path.to_owned(),
                version,
            });
        }
        serde_json::from_slice(&bytes).map_err(damaged)
    }

    pub fn save(&self, folder: &Path) -> Result<(), PlanError> {
        let path = folder.join(FILE);
        match serde_json::to_vec_pretty(self) {
            Ok(json) => Ok(edit::write(&path, json)?),
            Err(source) => Err(PlanError::DamagedState { path, source }),
        }
    }

    /// The finished tasks and the one under way, in the plan's order.
    pub fn begun(&self) -> impl Iterator<Item = &TaskRecord> {
        self.finished
            .iter()
            .chain(self.current.as_ref().map(|attempt| &attempt.record))
    }

    pub fn usage(&self) -> Tally {
        self.steps.iter().map(|step| step.usage.clone()).sum()
    }
}

impl Step {
    pub(super) fn new(task: Option<u32>, kind: StepKind, round: u32, route: &Route) -> Self {
        Self {
            task,
            kind,
            round,
            route: route.name.clone(),
            asked: route.setting.clone(),
            ran: None,
            thread: None,
            started: Timestamp::now(),
            result: "killed".to_owned(),
            usage: Tally::default(),
            cost_on_main_model_usd: None,
        }
    }

    pub fn label(&self) -> String {
        let task = self
            .task
            .map(|number| format!("task {number} "))
            .unwrap_or_default();
        match self.kind {
            StepKind::Implement => format!("{task}implement"),
            StepKind::Fix => format!("{task}fix {}", self.round),
            StepKind::Review => format!("{task}review"),
            StepKind::FinalReview => "final review".to_owned(),
        }
    }
}

impl Attempt {
    pub fn new(record: TaskRecord, base: String) -> Self {
        Self {
            record,
            base,
            phase: Phase::Implement,
            problem: None,
            thread: None,
            gated_tree: None,
            explained: BTreeSet::new(),
            answers: Vec::new(),
        }
    }

    /// Hands a person's answer to a fresh implementer, in one more round if the last is over.
    pub fn hear(&mut self, answer: String) {
        self.answers.push(match &self.phase {
            Phase::Asking(question) => format!("Asked: {question}\n  Answered: {answer}"),
            _ => answer,
        });
        if !matches!(self.phase, Phase::Asking(_) | Phase::Implement) {
            self.record.fix_rounds += 1;
        }
        self.phase = Phase::Implement;
        self.thread = None;
    }

    /// Keeps what an implementer reported. A resumed one repeats itself, so each line is kept once.
    pub fn note(&mut self, account: &Account) {
        let extra = account.extra_files.iter();
        let record = &mut self.record;
        add_new(&mut record.departures, account.departures.iter().cloned());
        add_new(
            &mut record.departures,
            extra.clone().map(|file| {
                format!(
                    "changed `{}`, which it does not list: {}",
                    file.path, file.reason
                )
            }),
        );
        add_new(&mut record.decisions, account.decisions.iter().cloned());
        add_new(&mut record.concerns, account.concerns.iter().cloned());
        self.explained
            .extend(extra.map(|file| file.path.trim_start_matches("./").to_owned()));
    }
}

pub fn add_new(lines: &mut Vec<String>, more: impl IntoIterator<Item = String>) {
    for line in more {
        if !line.trim().is_empty() && !lines.contains(&line) {
            lines.push(line);
        }
    }
}
