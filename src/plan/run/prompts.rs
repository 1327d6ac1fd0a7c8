//! What the implementers and the reviewers are told.

use super::state::{CurrentTask, PlanState, TaskRecord};
use crate::plan::task::Task;
use crate::plan::{Plan, Spec};
use crate::review::ReviewFinding;
use crate::run::answer::fenced;
use crate::run::gate::GateResult;

const IMPLEMENTER: &str = "\
Implement the one task below, in the current folder. Earlier tasks of its plan are committed; later
ones are not yours. Nobody is watching, so do not wait for replies.

- Change only the files that the task lists. If it cannot be done without another, name that file
  in `extra_files`. Leave no scratch files, and no caches that git does not ignore.
- Write its tests first and see them fail. Never weaken, skip or delete a test to get a pass.
- Do not stage or commit, whatever the steps say: that is done for you. Never merge or push.
- Where the task leaves a choice open or is slightly wrong, take the way that best fits the code,
  and record it in `decisions` or `departures`.
- Stop for a person in two cases only, and put your question in `question`. Answer BLOCKED before a
  step that is irreversible, is security-sensitive or acts outside this folder. Answer NEEDS_CONTEXT
  when every way on would be a guess.
- Otherwise finish, and answer DONE, or DONE_WITH_CONCERNS if you have doubts.";

const TASK_REVIEWER: &str = "\
This change is one task of a longer plan, so do not ask for what later tasks may bring. Judge first
whether it does all that the task says and no more, then whether it is well made. Any gate that it has
was run and passes; check that its tests would fail if the code were wrong.";

const FINAL_REVIEWER: &str = "\
This is the last review before a person merges the branch. Each task was reviewed alone, so look
above all at how they fit together, and at what the plan or the spec asks for and no task delivered.
Report each test that only checks a mock, and each migration or break of compatibility, as a finding
of that category, even if it is Minor. List all that you decline to judge as not examined.";

pub struct ReviewPrompt {
    pub instructions: &'static str,
    /// What the work had to achieve.
    pub brief: String,
}

/// The whole brief, for an implementer with a fresh context.
pub fn implementer(
    plan: &Plan,
    task: &Task,
    current: &CurrentTask,
    gates: &[String],
    protected: &[String],
    is_begun: bool,
) -> String {
    let gate = |command: &String| {
        format!(
            "The task is done only when this command passes:\n\n{}",
            fenced(command)
        )
    };
    let begun =
        "Another implementer began this task. `git diff HEAD` shows its work: keep what is right.";
    sections([
        ("Your job", IMPLEMENTER.to_owned()),
        (
            "The gate",
            gates.iter().map(gate).collect::<Vec<_>>().join("\n\n"),
        ),
        (
            "Protected files: an attempt that changes one fails",
            bullets(protected),
        ),
        ("Global constraints", constraints(plan)),
        ("The task", task.text.clone()),
        ("A person's answers", bullets(&current.answers)),
        (
            "Work so far",
            if is_begun {
                begun.to_owned()
            } else {
                String::new()
            },
        ),
        (
            "What is left to fix",
            current.problem.clone().unwrap_or_default(),
        ),
    ])
}

/// For an implementer that has the task in its context already.
pub fn follow_up(current: &CurrentTask) -> String {
    let problem = current.problem.as_deref().unwrap_or_default();
    format!("{problem}\n\nPut this right under the same rules, run the gate, and answer as before.")
}

pub fn gate_failed(gate: &str, result: &GateResult) -> String {
    let how = if result.timed_out {
        "timed out"
    } else {
        "failed"
    };
    format!(
        "The gate `{gate}` {how}. Its output:\n\n{}",
        fenced(&result.output)
    )
}

pub fn changed_unlisted(paths: &[String]) -> String {
    format!(
        "These files were changed, but the task does not list them. Restore or remove each, or give \
         the reason in `extra_files` if the task needs it.\n\n{}",
        bullets(paths)
    )
}

pub fn changed_protected(paths: &[String]) -> String {
    format!(
        "These files are protected, so your changes to them have been undone. Make the gate pass \
         without changing them, or answer BLOCKED if that cannot be done.\n\n{}",
        bullets(paths)
    )
}

pub const UNCHANGED: &str =
    "No file has changed. Implement the task, or say in `departures` why it needs no change.";

pub fn rejected(findings: &[ReviewFinding]) -> String {
    let found = bullets(findings.iter().map(finding));
    format!(
        "A reviewer did not accept the work. Fix what it found, or say in `decisions` why it is wrong.\n\n{found}"
    )
}

pub fn task_review(
    plan: &Plan,
    task: &Task,
    current: &CurrentTask,
    edited_tests: &[String],
) -> ReviewPrompt {
    let record = &current.record;
    let brief = sections([
        ("Global constraints", constraints(plan)),
        ("The task", task.text.clone()),
        ("A person's answers", bullets(&current.answers)),
        (
            "Existing tests that were edited: check that none was weakened",
            bullets(edited_tests),
        ),
        (
            "The implementer's own account, unverified",
            bullets(report(record)),
        ),
        (
            "Findings of the last review: report again each that remains",
            bullets(record.findings.iter().map(finding)),
        ),
    ]);
    ReviewPrompt {
        instructions: TASK_REVIEWER,
        brief,
    }
}

pub fn final_review(plan: &Plan, spec: Option<&Spec>, state: &PlanState) -> ReviewPrompt {
    let tasks = &state.finished;

    let of_task = |task: &TaskRecord, line: &str| {
        let written = plan
            .tasks
            .iter()
            .find(|written| written.number == task.number);
        format!(
            "Task {}: {line}",
            written.map_or("?", |written| &written.id)
        )
    };
    let accounts = tasks
        .iter()
        .flat_map(|task| report(task).map(move |line| of_task(task, line)));
    let open = tasks.iter().flat_map(|task| {
        task.findings
            .iter()
            .map(move |open| of_task(task, &finding(open)))
    });
    let last = state
        .final_review
        .iter()
        .flat_map(|review| &review.findings);
    let brief = sections([
        (
            "The spec",
            spec.map(|spec| spec.text.clone()).unwrap_or_default(),
        ),
        ("The plan", plan.text.clone()),
        (
            "Look hardest at these",
            plan.review_focus
                .as_ref()
                .map(|focus| focus.text.clone())
                .unwrap_or_default(),
        ),
        (
            "The implementers' own accounts, unverified",
            bullets(accounts),
        ),
        (
            "Findings that earlier reviews left open: report again each that remains",
            bullets(open.chain(last.map(finding))),
        ),
    ]);
    ReviewPrompt {
        instructions: FINAL_REVIEWER,
        brief,
    }
}

fn constraints(plan: &Plan) -> String {
    plan.constraints
        .as_ref()
        .map(|section| section.text.clone())
        .unwrap_or_default()
}

fn report(record: &TaskRecord) -> impl Iterator<Item = &String> {
    record
        .departures
        .iter()
        .chain(&record.decisions)
        .chain(&record.concerns)
}

fn finding(finding: &ReviewFinding) -> String {
    let ReviewFinding {
        severity,
        title,
        evidence,
        fix,
        ..
    } = finding;
    let place = finding
        .place()
        .map(|place| format!(" ({place})"))
        .unwrap_or_default();
    format!("{severity}: {title}{place}\n  Evidence: {evidence}\n  Fix: {fix}")
}

fn bullets(lines: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    lines
        .into_iter()
        .map(|line| format!("- {}", line.as_ref()))
        .collect::<Vec<_>>()
        .join("\n")
}

fn sections<const N: usize>(sections: [(&str, String); N]) -> String {
    let filled = sections.into_iter().filter(|(_, text)| !text.is_empty());
    filled
        .map(|(title, text)| format!("# {title}\n\n{text}\n"))
        .collect::<Vec<_>>()
        .join("\n")
}
