//! The state of a run. It is saved after each step, so a kill loses at most one step.

use std::collections::BTreeSet;

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::add_new;
use super::answer::ImplementerReport;
use super::rules::Rules;
use super::step::Step;
use crate::model::Tally;
use crate::model::attempt::Attempt;
use crate::plan::PlanError;
use crate::review::{ReviewFinding, ReviewVerdict};
use crate::run::history::first_release;
use crate::run::project_folder::{PLAN_STATE, PLAN_STATE_FORMAT};

#[derive(Debug, Serialize, Deserialize)]
pub struct PlanState {
    /// Relative to the repository's root, if it is inside.
    pub plan: PathBuf,
    pub started: Timestamp,
    pub branch: String,
    /// The commit at which the branch began.
    pub base: String,
    #[serde(flatten)]
    pub rules: Rules,
    #[serde(default)]
    pub is_set_up: bool,
    #[serde(default)]
    pub gate_proof: GateProof,
    /// The files as they were when the whole gate last passed.
    #[serde(default)]
    pub whole_gate_tree: Option<String>,
    /// The files and folders that implementers made and git ignores.
    #[serde(default)]
    pub ignored_work: Vec<String>,
    /// The whole gate fails without `ignored_work`.
    #[serde(default)]
    pub gate_needs_ignored: bool,
    /// The main agent's model, on which each step is priced a second time.
    pub main_model: Option<String>,
    pub finished: Vec<TaskRecord>,
    pub current: Option<CurrentTask>,
    pub final_review: Option<FinalReview>,
    pub steps: Vec<Step>,
    /// One for each step of an implementer.
    #[serde(default)]
    pub attempts: Vec<Attempt>,
    /// The step in progress. If one is here when a run starts, a kill interrupted it.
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
    /// The findings of the task's last review.
    pub findings: Vec<ReviewFinding>,
    pub not_examined: Vec<String>,
    pub departures: Vec<String>,
    pub decisions: Vec<String>,
    pub concerns: Vec<String>,
    pub unexplained_files: Vec<String>,
}

/// The task in progress.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CurrentTask {
    pub record: TaskRecord,
    /// The commit at which the task began.
    pub base: String,
    pub phase: Phase,
    /// The problem that the next fix round must fix.
    pub problem: Option<String>,
    /// The implementer's thread, which fix rounds continue.
    pub thread: Option<String>,
    /// The files as they were when the gate last passed.
    pub gated_tree: Option<String>,
    /// The git tree before the latest implementer ran, until its change has been measured.
    #[serde(default)]
    pub tree_before: Option<String>,
    /// The ignored files and folders at that time.
    #[serde(default)]
    pub ignored_before: BTreeSet<String>,
    /// The route of each recent attempt that changed nothing, back to the last one that did.
    #[serde(default)]
    pub idle_routes: Vec<String>,
    /// The fix rounds that were skipped to reach a stronger route.
    #[serde(default)]
    pub skipped_rounds: u32,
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
    pub verdict: ReviewVerdict,
    pub findings: Vec<ReviewFinding>,
    pub not_examined: Vec<String>,
}

/// What is known of whether the whole gate tests the worktree.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum GateProof {
    #[default]
    Untried,
    /// It has not passed yet, or there was no code to break.
    Unproved,
    /// It failed when the worktree's code was broken.
    Proved,
    /// It passed with broken code, in a project without tests.
    Blind,
}

impl PlanState {
    pub fn new(plan: PathBuf, branch: String, base: String, main_model: Option<String>) -> Self {
        Self {
            plan,
            started: Timestamp::now(),
            branch,
            base,
            rules: Rules::default(),
            is_set_up: false,
            gate_proof: GateProof::Untried,
            whole_gate_tree: None,
            ignored_work: Vec::new(),
            gate_needs_ignored: false,
            attempts: Vec::new(),
            main_model,
            finished: Vec::new(),
            current: None,
            final_review: None,
            steps: Vec::new(),
            running: None,
        }
    }

    /// `project` is the root of the checkout in which the run was started.
    pub fn read(path: &Path, project: &Path) -> Result<Self, PlanError> {
        let file = PLAN_STATE_FORMAT.read::<Self>(path)?;
        let mut state = file.body;
        if file.version == 1 {
            state.attempts = first_release::plan_attempts(path, project)?;
        }
        Ok(state)
    }

    pub fn save(&self, folder: &Path) -> Result<(), PlanError> {
        Ok(PLAN_STATE_FORMAT.write(&folder.join(PLAN_STATE), self)?)
    }

    /// The finished tasks and the one under way, in the plan's order.
    pub fn begun(&self) -> impl Iterator<Item = &TaskRecord> {
        self.finished
            .iter()
            .chain(self.current.as_ref().map(|current| &current.record))
    }

    /// Adds `attempt`, or replaces what was known of it.
    pub fn put_attempt(&mut self, attempt: &Attempt) {
        self.attempts.retain(|known| known.id != attempt.id);
        self.attempts.push(attempt.clone());
    }

    /// Whether no task has begun, so that the run holds nothing worth keeping.
    pub fn is_unused(&self) -> bool {
        self.begun().next().is_none() && self.steps.is_empty()
    }

    pub fn usage(&self) -> Tally {
        self.steps.iter().map(|step| step.usage.clone()).sum()
    }
}

impl CurrentTask {
    pub fn new(record: TaskRecord, base: String) -> Self {
        Self {
            record,
            base,
            phase: Phase::Implement,
            problem: None,
            thread: None,
            gated_tree: None,
            tree_before: None,
            ignored_before: BTreeSet::new(),
            idle_routes: Vec::new(),
            skipped_rounds: 0,
            explained: BTreeSet::new(),
            answers: Vec::new(),
        }
    }

    /// The task's place on its ladder. Round 0 is the implementation.
    pub fn round(&self) -> u32 {
        self.record.fix_rounds + self.skipped_rounds
    }

    /// Passes a person's answer to a new implementer. If the last round has ended, this adds a
    /// round.
    pub fn take_answer(&mut self, answer: String) {
        self.answers.push(match &self.phase {
            Phase::Asking(question) => format!("Asked: {question}\n  Answered: {answer}"),
            _ => answer,
        });
        if !matches!(self.phase, Phase::Asking(_) | Phase::Implement) {
            self.record.fix_rounds += 1;
        }
        self.phase = Phase::Implement;
        self.thread = None;
        self.idle_routes.clear();
    }

    /// Keeps what an implementer reported. A resumed one repeats itself, so each line is kept once.
    pub fn note(&mut self, report: &ImplementerReport) {
        let extra = report.extra_files.iter();
        let record = &mut self.record;
        add_new(&mut record.departures, report.departures.iter().cloned());
        add_new(
            &mut record.departures,
            extra.clone().map(|file| {
                format!(
                    "changed `{}`, which it does not list: {}",
                    file.path, file.reason
                )
            }),
        );
        add_new(&mut record.decisions, report.decisions.iter().cloned());
        add_new(&mut record.concerns, report.concerns.iter().cloned());
        self.explained
            .extend(extra.map(|file| file.path.trim_start_matches("./").to_owned()));
    }
}
