//! What a person needs before merging, or before letting a stopped run go on.

use std::path::PathBuf;

use serde::Serialize;

use super::Execution;
use super::rules::Rules;
use super::state::{GateProof, TaskRecord};
use super::step::Step;
use crate::catalog::Usd;
use crate::model::Tally;
use crate::model::attempt::Attempt;
use crate::plan::Assessment;
use crate::review::{Category, ReviewFinding, ReviewVerdict, Severity};
use crate::run::Failure;

#[derive(Debug, Serialize)]
pub struct PlanSummary {
    /// Every task is done and changed only its own files, git ignores none of the new code, the
    /// final verdict is yes, and no Critical finding is open.
    pub ok: bool,
    pub stop: Option<Stop>,
    pub plan: PathBuf,
    pub branch: String,
    pub base: String,
    pub worktree: PathBuf,
    #[serde(flatten)]
    pub rules: Rules,
    pub gate_proof: GateProof,
    /// The files changed on the branch and by the current task.
    pub changed_files: Vec<String>,
    /// The changed files that hold tests from before the run.
    pub edited_tests: Vec<String>,
    /// New files that the work needs and git ignores: the gate saw them, but the branch lacks them.
    pub ignored_files: Vec<String>,
    pub verdict: Option<ReviewVerdict>,
    pub tasks: Vec<TaskSummary>,
    pub open_critical: Vec<FromTask<ReviewFinding>>,
    pub mock_only_tests: Vec<FromTask<ReviewFinding>>,
    pub compatibility_risks: Vec<FromTask<ReviewFinding>>,
    /// Open findings that none of the three lists above holds.
    pub other_findings: Vec<FromTask<ReviewFinding>>,
    pub departures: Vec<FromTask<Remark>>,
    pub decisions: Vec<FromTask<Remark>>,
    pub concerns: Vec<FromTask<Remark>>,
    pub not_examined: Vec<FromTask<Remark>>,
    pub steps: Vec<Step>,
    pub attempts: Vec<Attempt>,
    pub usage: Tally,
    pub main_model: Option<String>,
    /// The same requests at the main model's prices, if it has any.
    pub cost_on_main_model_usd: Option<Usd>,
}

/// Why a run ended before its final review.
#[derive(Debug, Serialize)]
#[serde(tag = "reason", rename_all = "kebab-case")]
pub enum Stop {
    /// The next step is irreversible, security-sensitive or outside the work tree, or would be a guess.
    Question {
        task: u32,
        question: String,
    },
    /// No useful fix round is left, and the gate still fails or nothing was done.
    Stuck {
        task: u32,
        problem: String,
        /// The last attempts changed nothing.
        no_progress: bool,
        /// The task's `Run:` lines, where the whole gate was used instead.
        own_gate: Vec<String>,
    },
    Setup {
        output: String,
    },
    /// The gate does not test the worktree, so its pass would mean nothing.
    BlindGate {
        gate: String,
        /// A file that it loaded from the user's checkout. Without one, it passed on broken code.
        imported: Option<PathBuf>,
    },
    /// The gate lacks a program or a file, and no task is to make it.
    Gate {
        output: String,
    },
    /// The gate fails on what was committed after the last task.
    BrokenAfterwards {
        problem: String,
    },
    /// The worktree holds changes that no task made, when the final review is due.
    Uncommitted {
        files: Vec<String>,
    },
    NothingChanged,
    Failure(Failure),
    Error {
        message: String,
    },
}

#[derive(Debug, Serialize)]
pub struct TaskSummary {
    pub number: u32,
    /// What the plan calls it.
    pub id: String,
    pub title: String,
    pub route: String,
    pub status: TaskStatus,
    pub fix_rounds: u32,
    pub commit: Option<String>,
    /// Changed although the task does not list them and the implementer gave no reason.
    pub unexplained_files: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum TaskStatus {
    Done,
    Begun,
    Waiting,
}

/// An item from a task, or from the final review if `task` is `None`.
#[derive(Debug, Clone, Serialize)]
pub struct FromTask<T> {
    pub task: Option<u32>,
    #[serde(flatten)]
    pub item: T,
}

#[derive(Debug, Clone, Serialize)]
pub struct Remark {
    pub text: String,
}

impl PlanSummary {
    pub fn failure(&self) -> Option<&Failure> {
        match &self.stop {
            Some(Stop::Failure(failure)) => Some(failure),
            _ => None,
        }
    }

    /// What the plan calls the task `number`.
    pub fn task_id(&self, number: u32) -> String {
        let task = self.tasks.iter().find(|task| task.number == number);
        task.map_or_else(|| number.to_string(), |task| task.id.clone())
    }
}

impl Execution<'_> {
    pub(super) fn summary(&self, stop: Option<Stop>) -> PlanSummary {
        let (saved, assessment) = (&self.saved, self.inputs.assessment);
        let state = &saved.state;
        // If git cannot read the worktree, the run has already stopped with that error.
        let change = self.worktree.change_since(&state.base).unwrap_or_default();
        let records: Vec<_> = state.begun().collect();
        let last = state.final_review.as_ref().filter(|_| stop.is_none());
        let lines = |of: fn(&TaskRecord) -> &Vec<String>| -> Vec<_> {
            records
                .iter()
                .flat_map(|record| {
                    of(record)
                        .iter()
                        .map(|text| Remark::noted(Some(record.number), text))
                })
                .collect()
        };
        let mut not_examined = lines(|record| &record.not_examined);
        not_examined.extend(
            last.iter()
                .flat_map(|review| &review.not_examined)
                .map(|text| Remark::noted(None, text)),
        );

        let open = open_findings(&records, last.map_or(&[], |review| &review.findings));
        let those = |wanted: &dyn Fn(&ReviewFinding) -> bool| -> Vec<_> {
            open.iter()
                .filter(|open| wanted(&open.item))
                .cloned()
                .collect()
        };
        let is_critical = |finding: &ReviewFinding| finding.severity == Severity::Critical;
        let open_critical = those(&is_critical);
        let verdict = last.map(|review| review.verdict);
        let ignored_files = self.ignored_files();
        PlanSummary {
            ok: verdict == Some(ReviewVerdict::Yes)
                && ignored_files.is_empty()
                && open_critical.is_empty()
                && records
                    .iter()
                    .all(|record| record.unexplained_files.is_empty()),
            stop,
            plan: assessment.plan.clone(),
            branch: state.branch.clone(),
            base: state.base.clone(),
            worktree: saved.worktree_path(),
            rules: state.rules.clone(),
            gate_proof: state.gate_proof,
            changed_files: change.paths(),
            edited_tests: change.edited_tests(),
            ignored_files,
            attempts: state.attempts.clone(),
            verdict,
            tasks: tasks(assessment, &records, state.finished.len()),
            open_critical,
            mock_only_tests: those(&|finding| finding.category == Category::MockOnlyTest),
            compatibility_risks: those(&|finding| finding.category == Category::Compatibility),
            other_findings: those(&|finding| {
                !is_critical(finding)
                    && !matches!(
                        finding.category,
                        Category::MockOnlyTest | Category::Compatibility
                    )
            }),
            departures: lines(|record| &record.departures),
            decisions: lines(|record| &record.decisions),
            concerns: lines(|record| &record.concerns),
            not_examined,
            steps: state.steps.clone(),
            usage: state.usage(),
            main_model: state.main_model.clone(),
            cost_on_main_model_usd: state.main_model.as_ref().and(
                state
                    .steps
                    .iter()
                    .map(|step| step.cost_on_main_model_usd)
                    .sum(),
            ),
        }
    }
}

impl Remark {
    fn noted(task: Option<u32>, text: &str) -> FromTask<Self> {
        FromTask {
            task,
            item: Self {
                text: text.to_owned(),
            },
        }
    }
}

/// The findings of the final review and those that tasks left open, most severe first. A finding
/// stays open even if the final reviewer does not mention it.
fn open_findings(records: &[&TaskRecord], last: &[ReviewFinding]) -> Vec<FromTask<ReviewFinding>> {
    let is_repeated = |old: &ReviewFinding| {
        last.iter().any(|new| {
            (&new.file, &new.title, new.severity) == (&old.file, &old.title, old.severity)
        })
    };
    let of_tasks = records.iter().flat_map(|record| {
        let kept = record
            .findings
            .iter()
            .filter(|finding| !is_repeated(finding));
        kept.map(|finding| (Some(record.number), finding))
    });
    let all = last.iter().map(|finding| (None, finding)).chain(of_tasks);
    let mut open: Vec<_> = all
        .map(|(task, finding)| FromTask {
            task,
            item: finding.clone(),
        })
        .collect();
    open.sort_by_key(|open| open.item.severity);
    open
}

fn tasks(assessment: &Assessment, records: &[&TaskRecord], finished: usize) -> Vec<TaskSummary> {
    let tasks = assessment.tasks.iter().enumerate();
    tasks
        .map(|(position, task)| {
            let record = records.get(position);
            TaskSummary {
                number: task.number,
                id: task.id.clone(),
                title: task.title.clone(),
                route: record.map_or(&task.route, |record| &record.route).clone(),
                status: match record {
                    Some(_) if position < finished => TaskStatus::Done,
                    Some(_) => TaskStatus::Begun,
                    None => TaskStatus::Waiting,
                },
                fix_rounds: record.map_or(0, |record| record.fix_rounds),
                commit: record.and_then(|record| record.commit.clone()),
                unexplained_files: record
                    .map(|record| record.unexplained_files.clone())
                    .unwrap_or_default(),
            }
        })
        .collect()
}
